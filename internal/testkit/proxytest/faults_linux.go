package proxytest

import "golang.org/x/sys/unix"

// LimitFiles makes the server's writes fail past that offset of any file, as on a full disk. Zero lifts the limit.
func (s *Server) LimitFiles(bytes uint64) (supported bool) {
	s.t.Helper()
	limit := unix.Rlimit{Cur: bytes, Max: unix.RLIM_INFINITY}
	if bytes == 0 {
		limit.Cur = limit.Max
	}
	for _, pid := range s.processes() {
		if err := unix.Prlimit(pid, unix.RLIMIT_FSIZE, &limit, nil); err != nil && pid == s.process.Process.Pid {
			s.t.Fatalf("limiting the server (%v): %v", s.process.ProcessState, err)
		}
	}
	return true
}
