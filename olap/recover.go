package olap

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/engine/duck"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

const (
	logSuffix = ".wal"
	// A database that keeps failing, as on a full disk, is opened again after a pause that doubles between these.
	firstReopen, maxReopen = 100 * time.Millisecond, 5 * time.Second
)

func isDamage(err error) bool { return pgerr.Is(err, codes.DataCorrupted) }

// start opens the database. What turns out to be damaged is set aside: the log alone if that is enough, since the file
// then still has all history up to its last checkpoint.
func (m *Mirror) start(ctx context.Context) error {
	err := m.openDatabase(ctx, false)
	if _, statErr := os.Stat(m.options.Path + logSuffix); errors.Is(err, duck.ErrReplay) && isDamage(err) && statErr == nil {
		if err = m.setAside(err, logSuffix); err == nil {
			err = m.openDatabase(ctx, true)
		}
	}
	if isDamage(err) {
		if err = m.setAside(err, logSuffix, ""); err == nil {
			err = m.openDatabase(ctx, true)
		}
	}
	return err
}

func (m *Mirror) openDatabase(ctx context.Context, renewID bool) error {
	options := duck.Options{Path: m.options.Path, Engine: m.options.Engine, TempDir: m.options.TempDir, Pool: m.options.Memory}
	if m.options.Cold != nil {
		options.AllowedDirs = []string{m.options.Cold.Dir()}
	}
	db, err := duck.Open(options)
	if err != nil {
		return err
	}
	if err = m.registerFunctions(db); err == nil {
		err = m.load(ctx, db, renewID)
	}
	if err != nil {
		db.Close()
		return err
	}
	m.db.Store(db)
	return nil
}

// setAside renames files of the mirror. They are never deleted, since they hold the only copy of history.
func (m *Mirror) setAside(damage error, suffixes ...string) error {
	if m.options.Path == "" {
		return nil
	}
	aside := fmt.Sprintf("%s.damaged-%s", m.options.Path, time.Now().UTC().Format("20060102T150405.000000Z"))
	for _, suffix := range suffixes {
		if err := os.Rename(m.options.Path+suffix, aside+suffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("setting the damaged mirror aside: %w", err)
		}
	}
	m.options.Logger.Error("the mirror is damaged, so it has been set aside and is being rebuilt from its source",
		"kept_as", aside+suffixes[len(suffixes)-1], "error", damage)
	return nil
}

// watch opens the database again whenever DuckDB gives up on it, until ctx ends. Meanwhile its tables are still listed,
// but queries fail.
func (m *Mirror) watch(ctx context.Context) {
	var pause time.Duration
	for {
		db, opened := m.db.Load(), time.Now()
		select {
		case <-ctx.Done():
			return
		case <-db.Failed():
		}
		db.Close()
		m.summaries.Discard()
		err := db.Failure()
		switch {
		case time.Since(opened) > maxReopen:
			pause = 0
		case errors.Is(err, ErrLost):
			pause = min(pause, firstReopen)
		}
		if !isDamage(err) && !errors.Is(err, ErrLost) {
			m.options.Logger.Warn("the mirror failed, and will be opened again", "error", err)
		}
		for damage := err; err != nil; {
			select {
			case <-ctx.Done():
				return
			case <-time.After(pause):
			}
			pause = min(max(2*pause, firstReopen), maxReopen)
			if isDamage(damage) {
				if err = m.setAside(damage, logSuffix, ""); err != nil {
					continue
				}
			}
			if damage, err = nil, m.start(ctx); !errors.Is(err, ErrLost) {
				m.reopening.conclude()
			}
		}
	}
}

// Err says why the mirror cannot be used now, if it cannot.
func (m *Mirror) Err() error { return m.db.Load().Failure() }
