package proxytest

import (
	"fmt"
	"os"
	"strings"
	"time"
)

// PeakMemory returns the most bytes that the running server has had resident. It skips the test where there is no /proc.
func (s *Server) PeakMemory() int64 {
	s.t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.process.Process.Pid))
	if err != nil {
		s.t.Skipf("cannot measure memory here: %v", err)
	}
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	var kilobytes int64
	if _, err := fmt.Sscan(peak, &kilobytes); err != nil {
		s.t.Fatal(err)
	}
	return kilobytes << 10
}

// CPUTime returns the processor time that the running server has used. It skips the test where there is no /proc.
func (s *Server) CPUTime() time.Duration {
	s.t.Helper()
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", s.process.Process.Pid))
	if err != nil {
		s.t.Skipf("cannot measure processor time here: %v", err)
	}
	const userField, tick = 11, 10 * time.Millisecond // after the program's name; the system's time is next
	fields := strings.Fields(string(stat)[strings.LastIndexByte(string(stat), ')')+1:])
	var user, system time.Duration
	if _, err := fmt.Sscan(fields[userField]+" "+fields[userField+1], &user, &system); err != nil {
		s.t.Fatal(err)
	}
	return (user + system) * tick
}
