package olap

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/yoda-proxy/yoda/internal/base/disk"
)

const (
	rewriteSuffix = ".rewritten"
	// queryPatience is how long running queries may go on before the file is exchanged under them.
	queryPatience = 10 * time.Second
)

// Rewrite replaces the mirror's file by one that has only what can still be read. DuckDB leaves deleted rows in their
// blocks, in free ones and in its log. No writer may commit until it returns, and then all have been lost, as have open results.
func (m *Mirror) Rewrite(ctx context.Context) error {
	if m.options.Path == "" {
		return nil
	}
	fresh := m.options.Path + rewriteSuffix
	discard := func() error { return errors.Join(os.RemoveAll(fresh), os.RemoveAll(fresh+logSuffix)) }
	err := discard()
	if err == nil {
		err = m.Backup(ctx, fresh)
	}
	if err == nil {
		err = os.Chmod(fresh, 0o600)
	}
	if err == nil {
		err = m.exchange(context.WithoutCancel(ctx), fresh)
	}
	if err != nil {
		return fmt.Errorf("writing the mirror's file again: %w", errors.Join(err, discard()))
	}
	return nil
}

func (m *Mirror) exchange(ctx context.Context, fresh string) error {
	defer m.holdQueries()()
	m.stopWatching()
	defer func() { m.stopWatching = inBackground(ctx, m.watch) }()
	m.db.Load().Close()
	var err error
	if _, absent := os.Stat(m.options.Path + logSuffix); absent == nil {
		err = errors.New("DuckDB could not empty its log") // It belongs to the old file.
	} else if err = os.Rename(fresh, m.options.Path); err == nil {
		err = disk.SyncDirectory(filepath.Dir(m.options.Path))
	}
	return errors.Join(err, m.start(ctx))
}

// holdQueries lets running queries finish, and has new ones wait.
func (m *Mirror) holdQueries() (release func()) {
	held := 0
	for timeout, waiting := time.After(queryPatience), true; waiting && held < cap(m.slots); {
		select {
		case m.slots <- struct{}{}:
			held++
		case <-timeout:
			waiting = false
		}
	}
	return func() {
		for range held {
			<-m.slots
		}
	}
}
