//go:build !linux

package socket

import "net"

// Direct returns conn, since only Linux keeps its system calls' numbers stable.
func Direct(conn net.Conn) net.Conn { return conn }
