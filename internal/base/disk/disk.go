// Package disk flushes files, and measures their space.
package disk

import "os"

// Sync makes a file's contents durable.
func Sync(file *os.File) error { return syncData(file) }

// SyncDirectory makes the names in a directory durable.
func SyncDirectory(path string) error {
	directory, err := os.Open(path)
	if err != nil {
		return err
	}
	defer directory.Close()
	return directory.Sync()
}
