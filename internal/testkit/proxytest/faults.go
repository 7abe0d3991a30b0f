package proxytest

import (
	"io"
	"net"
	"sync"
	"testing"
)

// Exited reports whether the server has ended by itself.
func (s *Server) Exited() bool {
	select {
	case <-s.exited:
		return true
	default:
		return false
	}
}

// Link forwards a loopback port to a server that the test has started, and can be cut.
type Link struct {
	Address string

	mu    sync.Mutex
	cut   bool
	conns []net.Conn
}

// NewLink forwards to target until the test ends.
func NewLink(t testing.TB, target string) *Link {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	l := &Link{Address: listener.Addr().String()}
	t.Cleanup(func() {
		_ = listener.Close()
		l.SetCut(true)
	})
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go l.forward(client, target)
		}
	}()
	return l
}

func (l *Link) forward(client net.Conn, target string) {
	defer client.Close()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer server.Close()
	l.mu.Lock()
	cut := l.cut
	l.conns = append(l.conns, client, server)
	l.mu.Unlock()
	if cut {
		return
	}
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.Close()
	}()
	_, _ = io.Copy(client, server)
}

// SetCut drops every connection, and while cut is set, each new one too.
func (l *Link) SetCut(cut bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, conn := range l.conns {
		_ = conn.Close()
	}
	l.cut, l.conns = cut, nil
}
