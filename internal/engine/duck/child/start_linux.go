package child

import (
	"os"
	"os/exec"
	"slices"
	"syscall"

	"github.com/prometheus/procfs"
)

// start runs this very program, even if an upgrade has replaced its file. A terminal's signals are for the parent alone.
func start(command *exec.Cmd) error {
	command.Path, command.SysProcAttr = "/proc/self/exe", &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	return command.Start()
}

// introduce names this process for ps, and offers it to the kernel before its parent when memory runs out.
func introduce() {
	_ = os.WriteFile("/proc/self/comm", []byte("yoda-mirror"), 0)
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0)
}

// wantsToRun reports whether a thread of a process is running, or waits for a processor or the disk.
func wantsToRun(pid int) bool {
	threads, _ := procfs.AllThreads(pid) // Without them, it has gone.
	return slices.ContainsFunc(threads, func(thread procfs.Proc) bool {
		stat, err := thread.Stat()
		return err == nil && (stat.State == "R" || stat.State == "D")
	})
}
