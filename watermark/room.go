package watermark

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

// Badger writes through memory maps of sparse files, where a full disk is no error but a SIGBUS that ends the process.
// So it writes only while there is room for all its files, and closes in the room that a reserve has kept for that.
const (
	neededRoom  = 8 << 20
	reserveSize = 2 << 20
	reserveName = "reserve"
)

func checkRoom(dir string) error {
	var disk unix.Statfs_t
	if err := unix.Statfs(dir, &disk); err != nil {
		return err
	}
	if disk.Blocks > 0 && disk.Bavail < neededRoom/uint64(disk.Bsize) {
		return fmt.Errorf("the watermarks in %s need %d MB free: %w", dir, neededRoom>>20, syscall.ENOSPC)
	}
	return nil
}

func reserveRoom(dir string) error {
	if err := checkRoom(dir); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, reserveName), make([]byte, reserveSize), 0o600)
}

func freeReserve(dir string) error { return os.RemoveAll(filepath.Join(dir, reserveName)) }
