package lake

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Store holds a copy's files, under names with forward slashes.
type Store interface {
	// URL is where the files are, for Spark and Trino.
	URL() string
	List(ctx context.Context) ([]string, error)
	// Read fails with fs.ErrNotExist if there is no such file.
	Read(ctx context.Context, name string) ([]byte, error)
	// Put shows readers the whole file or none of it.
	Put(ctx context.Context, name string, content io.Reader, size int64) error
	Move(ctx context.Context, from, to string) error
	Remove(ctx context.Context, name string) error
}

// OpenStore returns the store at a local path or an s3:// URL.
func OpenStore(location string) (Store, error) {
	if strings.HasPrefix(location, "s3://") {
		return openBucket(location)
	}
	if strings.Contains(location, "://") {
		return nil, errors.New("a Parquet copy needs a local path or an s3:// URL")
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

func (f folder) List(context.Context) (names []string, err error) {
	if err := os.MkdirAll(string(f), 0o700); err != nil {
		return nil, err
	}
	err = fs.WalkDir(os.DirFS(string(f)), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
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

func (f folder) Put(ctx context.Context, name string, content io.Reader, _ int64) error {
	file, err := os.Create(f.path(partialName))
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return f.Move(ctx, partialName, name)
}

func (f folder) Move(_ context.Context, from, to string) error {
	if err := os.MkdirAll(filepath.Dir(f.path(to)), 0o755); err != nil {
		return err
	}
	defer f.prune(from)
	return os.Rename(f.path(from), f.path(to))
}

func (f folder) Remove(_ context.Context, name string) error {
	defer f.prune(name)
	return os.Remove(f.path(name))
}

// prune removes the folders that a file's going has left empty.
func (f folder) prune(name string) {
	for dir := filepath.Dir(name); dir != "." && os.Remove(f.path(dir)) == nil; {
		dir = filepath.Dir(dir)
	}
}
