package proxytest

import "syscall"

// Signal sends the running server a signal that it is expected to survive.
func (s *Server) Signal(signal syscall.Signal) {
	s.t.Helper()
	if err := s.process.Process.Signal(signal); err != nil {
		s.t.Fatal(err)
	}
}
