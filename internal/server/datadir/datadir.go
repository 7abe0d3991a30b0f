// Package datadir owns the data directory: its format stamp, its lock, and what it remembers.
package datadir

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/gofrs/flock"
)

// Format is the version of everything that this release stores. A change to it needs a migration.
const Format = 2

const stateFile = "state.json"

// ErrInUse means that another process has the state open.
var ErrInUse = errors.New("in use by another yoda-proxy process")

// State is what a data directory remembers between runs.
type State struct {
	Format   int    `json:"format"`
	SyncMode string `json:"sync_mode,omitempty"`
	// SQLitePath and MirrorPath are set for files that lie outside the directory, relative to it.
	SQLitePath string `json:"sqlite_path,omitempty"`
	MirrorPath string `json:"mirror_path,omitempty"`
	// Mode is the way of serving that the directory was last used for.
	Mode string `json:"mode,omitempty"`
	// Database is the name under which clients reach it, in the modes with their own catalog.
	Database string `json:"database,omitempty"`
	// Slot names the replication slot and publication that this directory keeps on its source.
	Slot string `json:"slot,omitempty"`
	// AuthorKey is the secret with which the proxy signs its notes of who wrote, in the source's WAL.
	AuthorKey string `json:"author_key,omitempty"`
}

// StateForBackup returns the state of a copy that has all of its files inside. The copy gets a slot of its own, since
// starting on it must not take changes away from the original.
func (d *Dir) StateForBackup() State {
	d.serving.Lock()
	defer d.serving.Unlock()
	s := d.State
	s.SQLitePath, s.MirrorPath, s.Slot, s.AuthorKey = "", "", "", ""
	return s
}

// Name stores the database's name.
func (d *Dir) Name(database string) error {
	d.serving.Lock()
	defer d.serving.Unlock()
	d.State.Database = database
	return d.Save()
}

// Dir is an open, locked data directory.
type Dir struct {
	State State
	// serving guards State once clients are served.
	serving sync.Mutex
	path    string
	locks   []*flock.Flock
}

// Open creates the directory if need be, locks it, and reads its state.
func Open(path string) (*Dir, error) {
	path, err := filepath.Abs(path)
	if err == nil {
		err = checkMirrorPath(path)
	}
	if err == nil {
		err = os.MkdirAll(path, 0o700)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot create the data directory: %w", err)
	}
	dir := &Dir{path: path, State: State{Format: Format}}
	if err = dir.Lock(path, dir.Path("lock")); err == nil {
		err = dir.read()
	}
	if err != nil {
		return nil, errors.Join(err, dir.Close())
	}
	return dir, nil
}

// checkMirrorPath refuses a path at which DuckDB would put its log elsewhere. It follows links, as DuckDB does.
func checkMirrorPath(path string) error {
	resolved := path
	for known := path; known != filepath.Dir(known); known = filepath.Dir(known) {
		if target, err := filepath.EvalSymlinks(known); err == nil {
			resolved = target + strings.TrimPrefix(path, known)
			break
		}
	}
	if strings.Contains(resolved, "?") {
		return fmt.Errorf(`DuckDB cannot keep the mirror at a path that has a "?", as %s does: choose another with --data, --to or olap_path`, resolved)
	}
	return nil
}

// Lock claims something else for this process, by a lock file, until Close.
func (d *Dir) Lock(what, lockPath string) error {
	lock := flock.New(lockPath)
	switch locked, err := lock.TryLock(); {
	case err != nil:
		return fmt.Errorf("cannot lock %s: %w", what, err)
	case !locked:
		return fmt.Errorf("%s is %w", what, ErrInUse)
	}
	d.locks = append(d.locks, lock)
	return nil
}

// Peek reads the state of a directory that may be open elsewhere.
func Peek(path string) (State, error) {
	dir := &Dir{path: path}
	err := dir.read()
	return dir.State, err
}

func (d *Dir) read() error {
	text, err := os.ReadFile(d.Path(stateFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		err = json.Unmarshal(text, &d.State)
	}
	if d.State.Format > Format {
		return fmt.Errorf("%s has format version %d, and this release reads up to %d: use a newer yoda-proxy", d.path, d.State.Format, Format)
	}
	if err != nil {
		return fmt.Errorf("cannot read %s: %w", d.Path(stateFile), err)
	}
	return nil
}

// Save stores State, all of it or none.
func (d *Dir) Save() error {
	text, err := json.MarshalIndent(d.State, "", "  ")
	if err != nil {
		return err
	}
	text = append(text, '\n')
	if stored, err := os.ReadFile(d.Path(stateFile)); err == nil && string(stored) == string(text) {
		return nil
	}
	file, err := os.OpenFile(d.Path(stateFile+".new"), os.O_CREATE|os.O_TRUNC|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(text)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), d.Path(stateFile))
}

// Path returns the absolute path of something in the directory.
func (d *Dir) Path(name string) string { return filepath.Join(d.path, name) }

// Locate returns the path of a file that may lie elsewhere: the given one, which it remembers, else the
// remembered one, else the default name in the directory.
func (d *Dir) Locate(given string, remembered *string, name string) (string, error) {
	if given == "" {
		if *remembered == "" {
			return d.Path(name), nil
		}
		return d.Path(*remembered), nil
	}
	path, err := filepath.Abs(given)
	if err == nil && filepath.Ext(name) == ".duckdb" {
		err = checkMirrorPath(path)
	}
	if err == nil {
		*remembered, err = filepath.Rel(d.path, path)
	}
	return path, err
}

// Close releases the locks.
func (d *Dir) Close() (err error) {
	for _, lock := range d.locks {
		err = errors.Join(err, lock.Unlock())
	}
	return err
}
