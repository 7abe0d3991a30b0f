package disk

import (
	"io/fs"
	"path/filepath"
	"syscall"
)

// Space returns the bytes that are free, for any user, on the file system of a path, and those that it has in all.
func Space(path string) (free, size uint64, err error) {
	var stat syscall.Statfs_t
	err = syscall.Statfs(path, &stat)
	return stat.Bavail * uint64(stat.Bsize), stat.Blocks * uint64(stat.Bsize), err
}

// Used adds up the sizes of the files under a directory. It passes over those that vanish meanwhile.
func Used(dir string) (bytes int64) {
	_ = filepath.WalkDir(dir+"/", func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if info, err := entry.Info(); err == nil {
				bytes += info.Size()
			}
		}
		return nil
	})
	return bytes
}
