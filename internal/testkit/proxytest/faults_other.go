//go:build !linux

package proxytest

// LimitFiles does nothing here: only Linux can change the limits of a running process.
func (s *Server) LimitFiles(uint64) (supported bool) { return false }
