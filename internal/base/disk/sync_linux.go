package disk

import (
	"errors"
	"os"
	"syscall"
)

// syncData skips the file's times, which would cost a second write.
func syncData(file *os.File) error {
	for {
		if err := syscall.Fdatasync(int(file.Fd())); !errors.Is(err, syscall.EINTR) {
			return os.NewSyscallError("fdatasync "+file.Name(), err)
		}
	}
}
