//go:build !linux

package child

import (
	"os"
	"os/exec"
	"syscall"
)

// start runs this program. A terminal's signals are for the parent alone.
func start(command *exec.Cmd) (err error) {
	if command.Path, err = os.Executable(); err != nil {
		return err
	}
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return command.Start()
}

func introduce() {}

func wantsToRun(int) bool { return false }
