// Package watermark keeps, in Badger, how far each polled table has been read.
//
// A mark is only a shortcut: without one the table is read again, which adds no versions. A mark that claims more than
// its mirror holds would lose rows, so each records the state of the mirror that it was made for.
package watermark

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"
)

// Mirror is one committed state of one mirror.
type Mirror struct {
	// Lineage is chosen at random for each new mirror, and Offset grows with its commits.
	Lineage string
	Offset  uint64
}

// ErrAhead means that a mark was made for another mirror, or for a later state of this one.
var ErrAhead = errors.New("the watermark is ahead of the mirror")

// Store holds a mark of type M for each table. It is safe for concurrent use.
type Store[M any] struct {
	db  *badger.DB
	dir string
}

type record[M any] struct {
	Mirror Mirror
	Mark   M
}

// Open opens or creates a store in a folder.
func Open[M any](dir string) (*Store[M], error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("cannot create the folder for watermarks: %w", err)
	}
	if err := reserveRoom(dir); err != nil {
		return nil, err
	}
	removeEmptyLogs(dir)
	// Badger's defaults reserve hundreds of megabytes, and this store holds a few small values.
	db, err := badger.Open(badger.DefaultOptions(dir).WithLogger(nil).WithMetricsEnabled(false).WithSyncWrites(true).
		WithMemTableSize(1 << 20).WithNumMemtables(2).WithValueThreshold(64 << 10).WithValueLogFileSize(1 << 20).
		WithCompression(options.None).WithBlockCacheSize(0).WithNumCompactors(2).WithDetectConflicts(false))
	if err != nil {
		return nil, fmt.Errorf("cannot open the watermarks in %s (if they are damaged, remove them: that costs only a replay): %w", dir, err)
	}
	return &Store[M]{db, dir}, nil
}

// removeEmptyLogs clears away files that a crash left between their creation and their first write. Badger refuses them.
func removeEmptyLogs(dir string) {
	entries, _ := os.ReadDir(dir) // Badger reports a folder that cannot be read.
	for _, entry := range entries {
		extension := filepath.Ext(entry.Name())
		if info, err := entry.Info(); err == nil && info.Size() == 0 && (extension == ".mem" || extension == ".vlog") {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}

// Close closes the store.
func (s *Store[M]) Close() error { return errors.Join(freeReserve(s.dir), s.db.Close()) }

func (s *Store[M]) update(change func(*badger.Txn) error) error {
	if err := checkRoom(s.dir); err != nil {
		return err
	}
	return s.db.Update(change)
}

// Load returns a table's mark, or nil. If the mirror is not what the mark was made for or a later state of that, the
// mark is erased, so that it cannot look right again once the mirror has moved on, and the error is ErrAhead.
func (s *Store[M]) Load(table string, mirror Mirror) (*M, error) {
	var stored record[M]
	var unreadable error
	err := s.db.View(func(txn *badger.Txn) error {
		item, err := txn.Get(key(table))
		if err != nil {
			return err
		}
		return item.Value(func(value []byte) error {
			unreadable = json.Unmarshal(value, &stored)
			return nil
		})
	})
	switch {
	case errors.Is(err, badger.ErrKeyNotFound) || unreadable != nil:
		return nil, nil
	case err != nil:
		return nil, err
	case stored.Mirror.Lineage == mirror.Lineage && stored.Mirror.Offset <= mirror.Offset:
		return &stored.Mark, nil
	}
	if err := s.update(func(txn *badger.Txn) error { return txn.Delete(key(table)) }); err != nil {
		return nil, err
	}
	return nil, ErrAhead
}

// Save stores a table's mark. The mirror must have committed that state.
func (s *Store[M]) Save(table string, mirror Mirror, mark M) error {
	value, err := json.Marshal(record[M]{mirror, mark})
	if err != nil {
		return err
	}
	return s.update(func(txn *badger.Txn) error { return txn.Set(key(table), value) })
}

func key(table string) []byte { return []byte("table/" + table) }
