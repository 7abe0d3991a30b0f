package write

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/oltp/litecapture"
)

const (
	// A load starts with single rows, so that a short one that fails uses as many sequence values as in Postgres.
	singleRows = 512
	// A batch has at most this many values, and is cut short at about this many bytes.
	batchValues = 1024
	batchBytes  = 1 << 20
)

// loader inserts rows whose fate nobody asks about. It gives SQLite many in one statement,
// whose overhead is more than that of a row.
type loader struct {
	run   *run
	table *table
	// count includes the waiting rows, which are laid end to end.
	count   int64
	waiting []pgtypes.Value
	bytes   int
	// sql inserts a whole batch. With packs, batches bypass the capture triggers and log themselves.
	sql   string
	packs bool
	// copying is set for COPY, whose reader has moved on by the time a waiting row fails.
	copying bool
}

// batchRows is how many rows go in one statement. It is zero if each needs attention once it is written.
func (t *table) batchRows() int {
	if t.Adopted || t.triggers != nil || t.callsRoutines || len(t.Columns) == 0 || slices.ContainsFunc(t.uniqueKeys, (*uniqueKey).checkedInGo) {
		return 0
	}
	return batchValues / len(t.Columns)
}

// add takes a completed row.
func (l *loader) add(m *member, row []pgtypes.Value) error {
	// A batch switches SQLite's triggers off, which would end a query that has called the routine which loads.
	if r := l.run; l.count < singleRows || m.table != l.table || l.table.batchRows() == 0 || r.callsRoutines || r.tx.runner.InCallback() {
		stored, err := l.run.insertInto(m, row)
		if stored != nil {
			l.count++
		}
		return err
	}
	if _, err := l.run.lockWrite(l.table.insertion, nil, row); err != nil {
		return err
	}
	l.count++
	l.waiting = append(l.waiting, row...)
	for _, v := range row {
		l.bytes += len(v.Text())
	}
	if len(l.waiting) < l.table.batchRows()*len(row) && l.bytes < batchBytes {
		return nil
	}
	return l.flush()
}

// finish writes the waiting rows. They came before whatever ended the load, so their error has precedence.
func (l *loader) finish(loadErr error) error {
	if len(l.waiting) > 0 {
		if err := l.flush(); err != nil {
			return err
		}
	}
	return loadErr
}

func (l *loader) flush() error {
	r, t, rows := l.run, l.table, l.waiting
	l.waiting, l.bytes = l.waiting[:0], 0
	written := len(rows) == t.batchRows()*len(t.Columns)
	if written {
		// SQLite undoes a statement that breaks a constraint. Going row by row then finds the culprit.
		err := l.writeBatch(rows)
		if written = err == nil; !written && (!sqlite.Is(err, sqlite.Constraint) || !r.tx.conn.InTransaction()) {
			return err
		}
	}
	number := l.count - int64(len(rows)/len(t.Columns))
	for row := range slices.Chunk(rows, len(t.Columns)) {
		var err error
		if written {
			err = r.checkReferences(t, nil, row)
		} else {
			_, err = r.insert(t, row)
		}
		if number++; err != nil {
			return l.locate(err, number)
		}
	}
	return nil
}

func (l *loader) locate(err error, number int64) error {
	if !l.copying {
		return err
	}
	located := *pgerr.From(err)
	located.Where = fmt.Sprintf("COPY %s, row %d", l.table.Name, number)
	return &located
}

func (l *loader) writeBatch(rows []pgtypes.Value) (err error) {
	r, t, ctx := l.run, l.table, context.Background()
	if l.sql == "" {
		l.sql = t.insertion.sql + strings.Repeat(", "+placeholders(len(t.insertion.columns)), t.batchRows()-1)
		if l.packs, err = litecapture.CanPack(ctx, r.tx.conn, t.Relation); err != nil {
			return err
		}
	}
	r.args = r.args[:0]
	for row := range slices.Chunk(rows, len(t.Columns)) {
		r.args = t.appendStored(r.args, t.insertion.columns, row)
	}
	if err := r.tx.noteWrite(t); err != nil {
		return err
	}
	r.wrote = true
	r.bypassTriggers(l.packs)
	stmt, err := r.tx.conn.Cached(l.sql)
	if err == nil {
		_, err = stmt.First(ctx, r.args...)
	}
	if err != nil {
		return err
	}
	if l.journalBatch(rows, stmt.InsertedRowID()); !l.packs {
		return nil
	}
	return litecapture.LogInserts(ctx, r.tx.conn, t.Relation, r.args)
}

// journalBatch counts on SQLite to number the rows of one statement in turn.
func (l *loader) journalBatch(rows []pgtypes.Value, lastID int64) {
	t, id := l.table, lastID-int64(l.table.batchRows())
	for row := range slices.Chunk(rows, len(t.Columns)) {
		if id++; t.rowIDColumn >= 0 {
			id = row[t.rowIDColumn].Int()
		}
		l.run.tx.journal.add(entry{table: t, change: t.insertion, row: row, id: id})
	}
}

// bypassTriggers holds until the next single row is written, or the statement ends.
func (r *run) bypassTriggers(bypass bool) {
	if r.bypassing != bypass {
		r.bypassing = bypass
		r.tx.conn.EnableTriggers(!bypass)
	}
}
