// Package disk flushes files, and gives file errors their SQLSTATE.
package disk

import (
	"errors"
	"os"
	"syscall"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

// Error gives the failure of a file operation its SQLSTATE. It leaves nil alone.
func Error(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return pgerr.New(codes.DiskFull, "%v", err).WithHint("Check free disk space.")
	}
	return pgerr.New(codes.Io, "%v", err)
}

// Sync makes a file's contents durable.
func Sync(file *os.File) error { return Error(syncData(file)) }

// SyncDirectory makes the names in a directory durable.
func SyncDirectory(path string) error {
	directory, err := os.Open(path)
	if err != nil {
		return Error(err)
	}
	defer directory.Close()
	return Error(directory.Sync())
}
