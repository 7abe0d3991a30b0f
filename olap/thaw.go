package olap

import (
	"context"
	"fmt"

	"github.com/yoda-proxy/yoda/internal/engine/duck"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/temporal"
)

// Prefetch has some files in the cache until release, so that a writer which needs them does not wait for the lake.
func (m *Mirror) Prefetch(ctx context.Context, t *Table, files ...ColdFile) (release func(), err error) {
	f, err := m.fetch(ctx, t, files...)
	return f.release, err
}

// Thaw takes a file's versions back into past, if the table still lists it. If the lake is unavailable, the writer can go on.
func (w *Writer) Thaw(ctx context.Context, t *Table, name string) error {
	s := w.script(ctx, t)
	s.thaw(t, t.coldWhere(func(f ColdFile) bool { return f.Name == name }))
	return s.err
}

func (s *script) thaw(t *Table, files []ColdFile) { s.thawWhere(t, files, "") }

// thawWhere thaws those of the files in which some version v meets a condition, or all if that is empty.
func (s *script) thawWhere(t *Table, files []ColdFile, condition string) {
	for _, name := range namesOf(files) {
		if s.err == nil {
			s.err = s.thawOne(t, t.coldWhere(func(f ColdFile) bool { return f.Name == name })[0], condition)
		}
	}
}

func (s *script) thawOne(t *Table, file ColdFile, condition string) error {
	f, err := s.writer.mirror.fetch(s.ctx, t, file)
	if err != nil {
		return err
	}
	defer f.release()
	if condition != "" {
		found, err := s.writer.conn.All(s.ctx, fmt.Sprintf("SELECT 1 FROM %s v WHERE %s LIMIT 1", f.relation, condition), pgtypes.Int4)
		if len(found) == 0 {
			return err
		}
	}
	if thawed := s.run("INSERT INTO %s BY NAME FROM %s", t.past(), f.relation); s.err == nil && thawed != file.Rows {
		return fmt.Errorf("%s has %d versions, and should have %d", file.Name, thawed, file.Rows)
	}
	t.Superseded += file.Rows
	s.unlist(t, []ColdFile{file})
	columns := s.derivedOf(t)
	for i := range columns {
		columns[i].WholePast, s.writer.derived[t.ID] = false, columns
	}
	return s.err
}

// PartlyExpired lists the files that Expire must thaw.
func (t *Table) PartlyExpired(horizon temporal.Instant) []ColdFile {
	return t.coldWhere(func(f ColdFile) bool { return f.First.To <= horizon && f.Last.To > horizon })
}

// expireCold gives up the files whose versions have all ended, and adds their transactions to the temporary table erased.
func (s *script) expireCold(t *Table, horizon temporal.Instant) {
	if files := t.coldWhere(func(f ColdFile) bool { return f.Last.To <= horizon }); len(files) > 0 {
		s.run("INSERT INTO erased SELECT _txn FROM yoda_cold WHERE %s", t.indexOf(files))
		s.unlist(t, files)
	}
}

// BackupWhole is Backup for a file that needs no lake. No Sweep may run meanwhile.
func (m *Mirror) BackupWhole(ctx context.Context, path string) error {
	if err := m.Backup(ctx, path); err != nil || m.options.Cold == nil && len(m.published.Load().listed()) == 0 {
		return err
	}
	backup, err := Open(ctx, Options{
		Path: path, Engine: m.options.Engine, Memory: &duck.Pool{Bytes: backupMemory}, Exclusions: m.options.Exclusions, Cold: m.options.Cold,
	})
	if err != nil {
		return err
	}
	defer backup.Close()
	for _, t := range backup.Tables() {
		if err := backup.thawAll(ctx, t); err != nil {
			return err
		}
	}
	// The files belong to this mirror, so one that is started on the backup must never remove them.
	return backup.execAlone(ctx, "DELETE FROM yoda_loose; CHECKPOINT")
}

func (m *Mirror) thawAll(ctx context.Context, t *Table) error {
	if len(t.Cold) == 0 {
		return nil
	}
	w, err := m.Writer(ctx, t.Source)
	if err != nil {
		return err
	}
	defer w.Close()
	for _, name := range namesOf(t.Cold) {
		if err := w.Thaw(ctx, w.tables[t.ID], name); err != nil {
			return err
		}
		if err := w.Commit(ctx, w.Progress()); err != nil {
			return err
		}
	}
	return nil
}
