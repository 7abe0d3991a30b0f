package proxytest

import (
	"fmt"
	"os"
	"strings"
	"time"
)

// PeakMemory adds up the most bytes that each of the running server's processes has had resident, so the code that they
// share counts twice. It skips the test where there is no /proc.
func (s *Server) PeakMemory() (bytes int64) {
	s.t.Helper()
	for _, pid := range s.processes() {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		_, peak, _ := strings.Cut(string(status), "VmHWM:")
		var kilobytes int64
		if err == nil {
			_, err = fmt.Sscan(peak, &kilobytes)
		}
		if err != nil {
			s.t.Fatal(err)
		}
		bytes += kilobytes << 10
	}
	return bytes
}

// CPUTime returns the processor time that the running server's processes have used. It skips the test where there is no /proc.
func (s *Server) CPUTime() (used time.Duration) {
	s.t.Helper()
	for _, pid := range s.processes() {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		if err != nil {
			s.t.Fatal(err)
		}
		const userField, tick = 11, 10 * time.Millisecond // after the program's name; the system's time is next
		fields := strings.Fields(string(stat)[strings.LastIndexByte(string(stat), ')')+1:])
		var user, system time.Duration
		if _, err := fmt.Sscan(fields[userField]+" "+fields[userField+1], &user, &system); err != nil {
			s.t.Fatal(err)
		}
		used += (user + system) * tick
	}
	return used
}
