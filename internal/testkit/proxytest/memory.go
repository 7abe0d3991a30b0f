package proxytest

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/prometheus/procfs"
)

// PeakMemory adds up the most bytes that each of the running server's processes has had resident. They share the program's
// file, which counts once. It skips the test where there is no /proc.
func (s *Server) PeakMemory() (bytes int64) {
	s.t.Helper()
	var program int64
	for _, pid := range s.processes() {
		process, err := procfs.NewProc(pid)
		if err != nil {
			s.t.Fatal(err)
		}
		status, err := process.NewStatus()
		if err != nil {
			s.t.Fatal(err)
		}
		bytes, program = bytes+int64(status.VmHWM-status.RssFile), max(program, int64(status.RssFile))
	}
	return bytes + program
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
