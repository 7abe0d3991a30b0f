package olap

import (
	"context"
	"errors"

	"github.com/yoda-proxy/yoda/internal/engine/duck"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// backupMemory is what writing a backup may use beside the mirror's own limit.
const backupMemory = 256 << 20

// Backup writes the mirror's present state to a new file, row by row, so that it holds nothing that has been erased.
func (m *Mirror) Backup(ctx context.Context, path string) error {
	snapshot, err := m.Snapshot(ctx)
	if err != nil {
		return err
	}
	defer snapshot.Close()
	db, err := duck.Open(duck.Options{Path: path, Engine: m.options.Engine, MemoryLimit: backupMemory, Threads: 1})
	if err != nil {
		return err
	}
	defer db.Close()
	target, err := db.Connect()
	if err != nil {
		return err
	}
	tables, err := snapshot.conn.All(ctx, "SELECT table_name, sql FROM duckdb_tables() WHERE NOT starts_with(table_name, '"+copyPrefix+"')",
		pgtypes.Text, pgtypes.Text)
	if err != nil {
		return err
	}
	if err := target.Exec(ctx, "BEGIN"); err != nil {
		return err
	}
	for _, table := range tables {
		if err := target.Exec(ctx, table[1].Text()); err != nil {
			return err
		}
		if err := snapshot.conn.Transfer(ctx, table[0].Text(), target); err != nil {
			return err
		}
	}
	views, err := snapshot.conn.All(ctx, "SELECT sql FROM duckdb_views() WHERE NOT internal AND NOT temporary", pgtypes.Text)
	for _, view := range views {
		err = errors.Join(err, target.Exec(ctx, view[0].Text()))
	}
	if err != nil {
		return err
	}
	return target.Exec(ctx, "COMMIT; CHECKPOINT")
}
