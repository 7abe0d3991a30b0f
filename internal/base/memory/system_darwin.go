package memory

import "golang.org/x/sys/unix"

func available() int64 {
	total, _ := unix.SysctlUint64("hw.memsize") // Every release has it.
	return int64(total)
}

// resident is not needed here, since the C allocator gives memory back by itself.
func resident() int64 { return 0 }
