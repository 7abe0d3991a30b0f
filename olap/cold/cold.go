// Package cold keeps files in a store that only a mirror reads, and a bounded cache of them on the local disk.
package cold

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/jeroenrinzema/psql-wire/codes"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/olap/lake/store"
)

const (
	parallelFetches = 4
	// stallLimit is how long a download may go without a byte.
	stallLimit = 20 * time.Second

	ioError codes.Code = "58030"
)

// File is one in the store. It never changes.
type File struct {
	Name string
	Size int64
	// Digest is the SHA-256 of its content.
	Digest string
}

var namePattern = regexp.MustCompile(`^[0-9a-f-]{36}\.parquet$`)

// NewName returns one that no file has had, in any copy of the mirror.
func NewName() string { return uuid.NewString() + ".parquet" }

// Tier is a store with its cache. It is safe for concurrent use, but only one Put or Remove may run at a time.
type Tier struct {
	store store.Store
	dir   string
	limit int64

	mu     sync.Mutex
	cached map[string]*entry
}

type entry struct {
	size     int64
	users    int
	lastUsed time.Time
	// loading is held by whoever looks whether the file is there, and downloads it if not.
	loading *semaphore.Weighted
}

// Open empties the cache's folder. The files that nobody reads take at most limit bytes there.
func Open(files store.Store, dir string, limit int64) (*Tier, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	return &Tier{store: files, dir: dir, limit: limit, cached: map[string]*entry{}}, os.RemoveAll(dir)
}

// Dir is the cache's folder.
func (t *Tier) Dir() string { return t.dir }

// Path is where a file is while it is fetched.
func (t *Tier) Path(name string) string { return filepath.Join(t.dir, name) }

// IsUnavailable reports whether an error says that a file could not be fetched.
func IsUnavailable(err error) bool {
	var marked unavailable
	return errors.As(err, &marked)
}

type unavailable struct{ error }

func (u unavailable) Unwrap() error { return u.error }

var errDiffers = errors.New("its content is not what was written")

func (t *Tier) explain(f File, err error) error {
	problem := "which cannot be read"
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, errDiffers) {
		problem = "where their file is missing or damaged"
	}
	return unavailable{pgerr.New(ioError, "this needs versions that are only in the lake, %s: %s/%s: %v", problem, t.store.URL(), f.Name, err)}
}

// Fetch has the files at their Paths until release. A nil Tier has none.
func (t *Tier) Fetch(ctx context.Context, files ...File) (release func(), err error) {
	if len(files) == 0 {
		return func() {}, nil
	}
	if t == nil {
		return nil, unavailable{pgerr.New(ioError, "this needs versions that are only in the lake, and none is configured").
			WithHint("Set storage_mode and storage_path as they were.")}
	}
	entries := t.hold(files)
	release = sync.OnceFunc(func() { t.release(entries) })
	group, fetching := errgroup.WithContext(ctx)
	group.SetLimit(parallelFetches)
	for i, f := range files {
		group.Go(func() error {
			if err := t.load(fetching, f, entries[i]); err != nil {
				return t.explain(f, err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		release()
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	return release, nil
}

func (t *Tier) hold(files []File) (entries []*entry) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, f := range files {
		if t.cached[f.Name] == nil {
			t.cached[f.Name] = &entry{size: f.Size, loading: semaphore.NewWeighted(1)}
		}
		t.cached[f.Name].users++
		entries = append(entries, t.cached[f.Name])
	}
	t.trim(time.Time{})
	return entries
}

func (t *Tier) release(entries []*entry) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, e := range entries {
		e.users, e.lastUsed = e.users-1, time.Now()
	}
	t.trim(time.Time{})
}

// Trim frees the files that have not been read since a time.
func (t *Tier) Trim(since time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.trim(since)
}

func (t *Tier) trim(since time.Time) {
	var total int64
	for _, e := range t.cached {
		total += e.size
	}
	for _, name := range slices.SortedFunc(maps.Keys(t.cached), func(a, b string) int { return t.cached[a].lastUsed.Compare(t.cached[b].lastUsed) }) {
		if e := t.cached[name]; e.users == 0 && (total > t.limit || e.lastUsed.Before(since)) {
			if err := os.RemoveAll(t.Path(name)); err == nil {
				total -= e.size
				delete(t.cached, name)
			}
		}
	}
}

func (t *Tier) load(ctx context.Context, f File, e *entry) error {
	if err := e.loading.Acquire(ctx, 1); err != nil {
		return err
	}
	defer e.loading.Release(1)
	if _, err := os.Stat(t.Path(f.Name)); err == nil {
		return nil
	}
	if err := os.MkdirAll(t.dir, 0o700); err != nil {
		return err
	}
	partial, err := os.CreateTemp(t.dir, "partial-")
	if err != nil {
		return err
	}
	defer os.Remove(partial.Name())
	if err := errors.Join(t.download(ctx, f, partial), partial.Close()); err != nil {
		return err
	}
	return os.Rename(partial.Name(), t.Path(f.Name))
}

// watchdog is put off by whatever is written to it.
type watchdog struct{ *time.Timer }

func (w watchdog) Write(p []byte) (int, error) {
	w.Reset(stallLimit)
	return len(p), nil
}

// download fails unless the store has the file exactly.
func (t *Tier) download(ctx context.Context, f File, to io.Writer) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stalled := watchdog{time.AfterFunc(stallLimit, func() { cancel(errors.New("the store does not answer")) })}
	defer stalled.Stop()
	content, err := t.store.Open(ctx, f.Name)
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	defer content.Close()
	digest := sha256.New()
	if _, err := io.Copy(io.MultiWriter(to, digest, stalled), io.LimitReader(content, f.Size+1)); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	if hex.EncodeToString(digest.Sum(nil)) != f.Digest {
		return errDiffers
	}
	return nil
}

// Check reads a file from the store, whether or not it is cached.
func (t *Tier) Check(ctx context.Context, f File) error {
	if t == nil {
		_, err := t.Fetch(ctx, f)
		return err
	}
	if err := t.download(ctx, f, io.Discard); err != nil {
		return cmp.Or(context.Cause(ctx), t.explain(f, err))
	}
	return nil
}

// Put has write make a new file at a path, puts that into the store, and reads it back.
func (t *Tier) Put(ctx context.Context, name string, write func(path string) error) (File, error) {
	f, path := File{Name: name}, t.Path("new-"+name)
	if err := os.MkdirAll(t.dir, 0o700); err != nil {
		return f, err
	}
	defer os.Remove(path)
	if err := write(path); err != nil {
		return f, err
	}
	content, err := os.Open(path)
	if err != nil {
		return f, err
	}
	defer content.Close()
	digest := sha256.New()
	if f.Size, err = io.Copy(digest, io.NewSectionReader(content, 0, math.MaxInt64)); err != nil {
		return f, err
	}
	f.Digest = hex.EncodeToString(digest.Sum(nil))
	if err := t.store.Put(ctx, name, content, f.Size); err != nil {
		return f, err
	}
	if err := t.store.Sync(); err != nil {
		return f, err
	}
	return f, t.download(ctx, f, io.Discard)
}

// Remove takes files out of the store and the cache, and so also what a crash has left of any.
func (t *Tier) Remove(ctx context.Context, names []string) error {
	for _, name := range names {
		if err := errors.Join(t.store.Remove(ctx, name), os.RemoveAll(t.Path(name))); err != nil {
			return err
		}
	}
	_, err := t.store.List(ctx, namePattern.MatchString)
	return errors.Join(err, t.store.Sync())
}
