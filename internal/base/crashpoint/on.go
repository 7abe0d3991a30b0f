//go:build crashpoints

package crashpoint

import (
	"os"
	"syscall"
)

// Reach kills the process if File names that step.
func Reach(step Step) {
	if wanted, _ := os.ReadFile(File); Step(wanted) == step && os.Remove(File) == nil {
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		select {}
	}
}
