package proxytest

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// children lists the server's living child processes. It skips the test where there is no /proc.
func (s *Server) children() (pids []int) {
	s.t.Helper()
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", s.process.Process.Pid))
	if len(lists) == 0 {
		s.t.Skip("cannot list a process's children here")
	}
	for _, list := range lists {
		text, _ := os.ReadFile(list) // Its thread may have ended.
		for field := range strings.FieldsSeq(string(text)) {
			if pid, err := strconv.Atoi(field); err == nil && IsAlive(pid) {
				pids = append(pids, pid)
			}
		}
	}
	return pids
}

// processes lists the server and its children.
func (s *Server) processes() []int { return append(s.children(), s.process.Process.Pid) }

// IsAlive is false for a process that only waits to be reaped.
func IsAlive(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return err == nil && !strings.Contains(string(stat), ") Z ")
}

// MirrorPID waits for the mirror's process to run, and returns its ID.
func (s *Server) MirrorPID() (pid int) {
	s.t.Helper()
	Eventually(s.t, "the mirror's process", func() bool {
		for _, pid = range s.children() {
			return true
		}
		return false
	})
	return pid
}

// SignalMirror signals the mirror's process, and waits for it to end.
func (s *Server) SignalMirror(signal syscall.Signal) {
	s.t.Helper()
	pid := s.MirrorPID()
	if err := syscall.Kill(pid, signal); err != nil {
		s.t.Fatal(err)
	}
	Eventually(s.t, "the mirror's process to end", func() bool { return !IsAlive(pid) })
}
