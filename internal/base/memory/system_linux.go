package memory

import (
	"fmt"
	"os"
	"path"
	"strings"
	"syscall"
)

// available is the machine's memory, or less if a control group of the process sets a limit.
func available() int64 {
	var info syscall.Sysinfo_t
	_ = syscall.Sysinfo(&info) // It fails only on a bad pointer.
	total := int64(info.Totalram) * int64(info.Unit)
	files := []string{"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}
	groups, _ := os.ReadFile("/proc/self/cgroup")
	for line := range strings.Lines(string(groups)) {
		group, unified := strings.CutPrefix(strings.TrimSpace(line), "0::")
		for ; unified && len(group) > 1; group = path.Dir(group) {
			files = append(files, path.Join("/sys/fs/cgroup", group, "memory.max"))
		}
	}
	for _, file := range files {
		if limit := int64(0); scanFile(file, &limit) && limit > 0 {
			total = min(total, limit)
		}
	}
	return total
}

// resident is the size of the process in memory, or zero if that is not known.
func resident() int64 {
	var mapped, pages int64
	scanFile("/proc/self/statm", &mapped, &pages)
	return pages * int64(os.Getpagesize())
}

func scanFile(name string, numbers ...any) (found bool) {
	text, err := os.ReadFile(name)
	if err == nil {
		_, err = fmt.Sscan(string(text), numbers...)
	}
	return err == nil
}
