// Package store holds a lake's files, in a folder or in S3.
package store

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/yoda-proxy/yoda/internal/base/disk"
)

// Store holds a copy's files, under names with forward slashes.
type Store interface {
	// URL is where the files are, for other engines.
	URL() string
	// List also removes what a crash has left of files that were being put, if their names are ours.
	List(ctx context.Context, isOurs func(name string) bool) ([]string, error)
	// Read and Open fail with fs.ErrNotExist if there is no such file.
	Read(ctx context.Context, name string) ([]byte, error)
	Open(ctx context.Context, name string) (Content, error)
	// Put and Copy show readers the whole file or none of it. Only one may run at a time.
	Put(ctx context.Context, name string, content io.Reader, size int64) error
	Copy(ctx context.Context, from, to string) error
	// Sync makes what has been put at the top, or removed from there, outlast a loss of power.
	Sync() error
	// Remove does not mind if there is no such file.
	Remove(ctx context.Context, name string) error
}

// Content is an open file.
type Content interface {
	io.Reader
	io.ReaderAt
	io.Closer
}

// Open returns the store at a local path or an s3:// URL.
func Open(location string) (Store, error) {
	if strings.HasPrefix(location, "s3://") {
		return openBucket(location)
	}
	if strings.Contains(location, "://") {
		return nil, errors.New("a lake needs a local path or an s3:// URL")
	}
	path, err := filepath.Abs(location)
	return folder(path), err
}

// folder is a store in the file system.
type folder string

// partialName is where a file grows until it is whole. Readers skip names that start with a dot.
const partialName = ".yoda-partial"

func (f folder) path(name string) string { return filepath.Join(string(f), filepath.FromSlash(name)) }

func (f folder) URL() string { return "file://" + filepath.ToSlash(string(f)) }

func (f folder) List(context.Context, func(string) bool) (names []string, err error) {
	if err := os.MkdirAll(string(f), 0o700); err != nil {
		return nil, err
	}
	err = fs.WalkDir(os.DirFS(string(f)), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case errors.Is(err, fs.ErrNotExist): // The lake of another database may lie below, and be changing.
			return nil
		case err != nil || entry.IsDir():
			return err
		case name == partialName:
			return os.Remove(f.path(name))
		}
		names = append(names, name)
		return nil
	})
	return names, err
}

func (f folder) Read(_ context.Context, name string) ([]byte, error) {
	return os.ReadFile(f.path(name))
}

func (f folder) Open(_ context.Context, name string) (Content, error) { return os.Open(f.path(name)) }

func (f folder) Put(_ context.Context, name string, content io.Reader, _ int64) error {
	if err := os.MkdirAll(string(f), 0o700); err != nil {
		return err
	}
	file, err := os.Create(f.path(partialName))
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	if err = errors.Join(err, file.Sync(), file.Close(), os.MkdirAll(filepath.Dir(f.path(name)), 0o755)); err != nil {
		return err
	}
	return os.Rename(f.path(partialName), f.path(name))
}

// Copy links where the file system can, since files never change.
func (f folder) Copy(ctx context.Context, from, to string) error {
	if os.MkdirAll(filepath.Dir(f.path(to)), 0o755) == nil && os.Link(f.path(from), f.path(to)) == nil {
		return nil
	}
	content, err := os.Open(f.path(from))
	if err != nil {
		return err
	}
	defer content.Close()
	return f.Put(ctx, to, content, -1)
}

func (f folder) Remove(_ context.Context, name string) error {
	defer f.prune(name)
	if err := os.Remove(f.path(name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Sync includes the folders above, which may be new too.
func (f folder) Sync() error {
	for dir := string(f); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if err := disk.SyncDirectory(dir); err != nil && dir == string(f) {
			return err
		}
	}
	return nil
}

// prune removes the folders that a file's going has left empty.
func (f folder) prune(name string) {
	for dir := filepath.Dir(name); dir != "." && os.Remove(f.path(dir)) == nil; {
		dir = filepath.Dir(dir)
	}
}
