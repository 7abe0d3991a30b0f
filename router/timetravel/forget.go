package timetravel

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/yoda-proxy/yoda/internal/base/disk"
	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func forget(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	s, err := open(call, args, Forget)
	if err != nil {
		return pgtypes.Null, err
	}
	key, err := s.readKey(args[1])
	if err != nil {
		return pgtypes.Null, err
	}
	spellings, err := s.spellings(key)
	if err != nil {
		return pgtypes.Null, err
	}
	var dependents []dependent
	if len(args) > 2 && args[2].Bool() {
		if dependents, err = s.dependents(spellings); err != nil {
			return pgtypes.Null, err
		}
	}
	// Once asked for, the erasure may happen whether or not the caller still waits, and it must not go unrecorded.
	ctx, pipeline, total := context.WithoutCancel(call.Ctx), s.host.Archive().Pipeline, int64(0)
	// The farthest go first, so that after a failure another call still finds the rest.
	for _, d := range slices.Backward(dependents) {
		erased, err := pipeline.ForgetMatching(ctx, d.table.OID, d.match)
		if total += erased; err == nil {
			err = s.record(d.table, erased)
		}
		if err != nil {
			return pgtypes.Null, err
		}
	}
	versions := int64(0)
	for _, key := range spellings {
		erased, err := pipeline.Forget(ctx, s.table.OID, key)
		if versions += erased; err != nil {
			return pgtypes.Null, err
		}
	}
	return pgtypes.IntValue(total + versions), s.record(s.table, versions)
}

func (s *subject) record(table *catalog.Relation, versions int64) error {
	erasure := Erasure{At: time.Now().UTC(), Role: s.host.User(), Schema: table.Schema, Table: table.Name, Versions: versions}
	if err := s.host.Archive().Ledger.add(erasure); err != nil {
		return fmt.Errorf("the versions were erased, but that could not be recorded: %w", err)
	}
	return nil
}

// spellings lists the keys that the mirror tells apart, and the source takes for this one.
func (s *subject) spellings(key []pgtypes.Value) ([][]pgtypes.Value, error) {
	if !slices.ContainsFunc(s.key, s.ignoresCase) {
		return [][]pgtypes.Value{key}, nil
	}
	var names []string
	for _, at := range s.key {
		names = append(names, postgres.Quote(s.columns[at].Name))
	}
	rows, err := s.query(fmt.Sprintf("SELECT DISTINCT %s FROM %s FOR SYSTEM_TIME ALL WHERE %s", strings.Join(names, ", "), s.name(), s.isKeySQL(1)), key)
	if err != nil {
		return nil, err
	}
	return pgtypes.Collect(rows)
}

// Erasure records what one call of yoda.forget did to one table. It leaves the key out, since that is part of what was to be forgotten.
type Erasure struct {
	At       time.Time `json:"at"`
	Role     string    `json:"role"`
	Schema   string    `json:"schema"`
	Table    string    `json:"table"`
	Versions int64     `json:"versions"`
}

// Ledger is a file of erasures, one to a line. It is safe for concurrent use.
type Ledger struct {
	Path string
	mu   sync.Mutex
	// added counts the erasures since the ledger was opened, and settling is held by one call of Settle.
	added    int
	settling sync.Mutex
}

// pending is a file that exists from an erasure until its bytes have left the disk.
func (l *Ledger) pending() string { return l.Path + ".pending" }

// Settle calls scrub if there has been an erasure since it last succeeded, in this process or an earlier one.
func (l *Ledger) Settle(scrub func() error) error {
	l.settling.Lock()
	defer l.settling.Unlock()
	l.mu.Lock()
	covered := l.added
	_, err := os.Stat(l.pending())
	l.mu.Unlock()
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := scrub(); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.added != covered {
		return nil
	}
	return os.Remove(l.pending())
}

func (l *Ledger) add(erasure Erasure) error {
	line, err := json.Marshal(erasure)
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.added++
	if err := os.WriteFile(l.pending(), nil, 0o600); err != nil {
		return err
	}
	file, err := os.OpenFile(l.Path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	// The line break comes first, so that a line which a crash cut short spoils no later one.
	_, err = file.Write(append([]byte{'\n'}, line...))
	return errors.Join(err, file.Sync(), file.Close(), disk.SyncDirectory(filepath.Dir(l.Path)))
}

// Erasures lists the records, oldest first.
func (l *Ledger) Erasures() (erasures []Erasure, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	text, err := os.ReadFile(l.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for line := range bytes.Lines(text) {
		var erasure Erasure
		if json.Unmarshal(line, &erasure) == nil {
			erasures = append(erasures, erasure)
		}
	}
	return erasures, err
}
