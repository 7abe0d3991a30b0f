package olap

import (
	"context"
	"fmt"
	"slices"

	"github.com/yoda-proxy/yoda/internal/engine/duck"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/temporal"
)

const (
	copyPrefix = "copy"
	// copyCommitRows keeps a long copy from holding checkpoints back. It is a whole number of DuckDB's row groups.
	copyCommitRows = 16 * 122880
)

// Copy gathers all of a table's rows beside the table, until Install compares them with it.
type Copy struct {
	writer *Writer
	// background copies have a writer, and so a transaction, of their own.
	background bool
	name       string
	// shape is the table when the copy began. Its columns are demoted apart from the table's.
	shape         *Table
	appender      *duck.Appender
	rest, blanked []pgtypes.Value
	// txn is the number that its rows have. A reserved one is its own transaction, which holder keeps open.
	txn      int64
	reserved bool
	holder   holder
}

// Copy starts a copy within the writer's transaction.
func (w *Writer) Copy(t *Table) *Copy {
	return &Copy{
		writer: w, name: fmt.Sprintf("%s%d", copyPrefix, w.mirror.lastCopy.Add(1)), shape: t.clone(),
		rest: make([]pgtypes.Value, len(versionTypes)+len(t.Retired)),
	}
}

// BackgroundCopy starts a copy that another goroutine can fill. The writer must commit between its Load and Install.
func (w *Writer) BackgroundCopy(t *Table) *Copy {
	c := w.Copy(t)
	c.writer, c.background = newWriter(w.mirror, nil, w.source), true
	return c
}

// Reserve makes a background copy a transaction of its own, which comes before those that follow the call.
func (c *Copy) Reserve() {
	if c.reserved = c.writer.mirror.keepsHistory() && !c.shape.IsCopied(); c.reserved {
		c.txn = c.writer.mirror.numbering.take(&c.holder)
	}
}

// Release gives up the transaction of a copy that will not be installed.
func (c *Copy) Release() { c.writer.mirror.numbering.release(&c.holder) }

// Load reads all rows from next, which returns a nil row at their end, and may reuse the row.
func (c *Copy) Load(ctx context.Context, next func() (temporal.Observation, error)) (err error) {
	if c.background {
		if c.writer.conn, err = c.writer.mirror.db.Load().Connect(); err != nil {
			return err
		}
		defer c.writer.Close()
	}
	defer c.closeAppender()
	err = c.create(ctx)
	for c.shape.Rows = 0; err == nil; {
		var o temporal.Observation
		if o, err = next(); err == nil && o.Row == nil {
			return c.pause(ctx)
		}
		if err == nil {
			err = c.add(ctx, o)
		}
	}
	return err
}

func (c *Copy) create(ctx context.Context) error {
	return c.writer.exec(ctx, "CREATE TABLE %s (%s%s, %s)", c.name, declarations(c.shape.Stored), versionColumns, declarations(c.shape.Retired))
}

func (c *Copy) add(ctx context.Context, o temporal.Observation) (err error) {
	if c.shape.Exclusions != nil {
		c.blanked = append(c.blanked[:0], o.Row...)
		c.shape.Blank(c.blanked)
		o.Row = c.blanked
	}
	for position, v := range o.Row {
		if !c.shape.Stored[position].Rep.Holds(v) {
			s := &script{ctx: ctx, writer: c.writer, err: c.pause(ctx)}
			if s.demote(c.shape, []string{c.name}, position); s.err != nil {
				return s.err
			}
		}
	}
	if c.appender == nil {
		types := slices.Concat(c.shape.types(), versionTypes, make([]pgtypes.Type, len(c.shape.Retired)))
		if err = c.writer.begin(ctx); err == nil {
			c.appender, err = c.writer.conn.Append(c.name, types)
		}
		if err != nil {
			return err
		}
	}
	if c.txn == 0 && !c.background && c.writer.mirror.keepsHistory() {
		c.txn = c.writer.numbered(o.At).number
	}
	c.rest[3] = pgtypes.IntValue(c.txn)
	c.rest[0], c.rest[1], c.rest[2] = pgtypes.TextValue(string(o.Op)), pgtypes.IntValue(c.writer.mirror.counter.Next()), o.At.Value()
	if err := c.appender.Row(o.Row, c.rest); err != nil {
		return err
	}
	if c.shape.Rows++; c.shape.Rows%copyCommitRows == 0 {
		return c.pause(ctx)
	}
	return nil
}

// pause writes out the rows so far.
func (c *Copy) pause(ctx context.Context) error {
	if c.appender != nil {
		if err := c.appender.Flush(); err != nil {
			return err
		}
		c.closeAppender()
	}
	if c.background {
		return c.writer.exec(ctx, "COMMIT")
	}
	return nil
}

func (c *Copy) closeAppender() {
	if c.appender != nil {
		c.appender.Close()
		c.appender = nil
	}
}

// Discard frees a copy that will not be installed. What it cannot free, the next Open does.
func (c *Copy) Discard(ctx context.Context) error {
	if !c.background {
		return c.writer.exec(ctx, "DROP TABLE IF EXISTS %s", c.name)
	}
	conn, err := c.writer.mirror.db.Load().Connect()
	if err != nil {
		return err
	}
	defer conn.Close()
	return conn.Exec(ctx, "DROP TABLE IF EXISTS "+c.name)
}

// Install makes a table's current rows those of a loaded copy. Only rows that differ get new versions, and
// rows that the copy lacks are deleted at that instant. The table's shape must not have changed since the copy began.
func (w *Writer) Install(ctx context.Context, t *Table, c *Copy, at temporal.Instant) error {
	s := w.script(ctx, t)
	w.described[t.ID] = true
	if !w.mirror.keepsHistory() || t.Versions() == 0 {
		s.dropAllDerived(t)
	}
	if !w.mirror.keepsHistory() {
		s.run("DROP TABLE %s; ALTER TABLE %s RENAME TO %[1]s", t.live(), c.name)
		t.Stored, t.Retired, t.Rows, t.KeyUnchecked = c.shape.Stored, c.shape.Retired, c.shape.Rows, false
		return s.err
	}
	if c.reserved {
		w.mirror.numbering.pass(&c.holder, &w.transactions.holder)
		defer func(outer *transaction) { w.transactions.current = outer }(w.transactions.current)
		w.transactions.current = &transaction{number: c.txn, at: at}
		if last := len(t.Gaps) - 1; last >= 0 && t.Gaps[last].After != temporal.Beginning && t.Gaps[last].Until == temporal.Forever {
			w.Txn(t, at) // Even if no row differs, it is where a reader of changes can go on after the gap.
		}
	}
	s.alignForms(t, c.shape, []string{c.name})
	if t.Versions() == 0 {
		if c.shape.Rows > 0 && w.Txn(t, at) != c.txn {
			s.run("UPDATE %s SET _txn = %d", c.name, w.Txn(t, at))
		}
		s.run("DROP TABLE %s; ALTER TABLE %s RENAME TO %[1]s", t.live(), c.name)
		t.Rows = c.shape.Rows
	} else {
		s.mergeDifferences(t, c.name, at)
	}
	if t.KeyUnchecked {
		s.closeStrayGraves(t, at)
	}
	t.KeyUnchecked = false
	return s.err
}

// alignForms demotes, in a table or in the parts of its twin, the columns that the other has had to.
func (s *script) alignForms(t, twin *Table, twinParts []string) {
	for position := range t.Stored {
		switch t.Stored[position].Rep {
		case twin.Stored[position].Rep:
		case duck.Text:
			s.demote(twin, twinParts, position)
		default:
			s.dropDerivedFrom(t, t.Stored[position])
			s.demote(t, s.writer.mirror.parts(t), position)
			s.writer.described[t.ID] = true
		}
	}
}

func (s *script) mergeDifferences(t *Table, copied string, at temporal.Instant) {
	// Where rows can share an identity, the nth on one side is paired with the nth on the other.
	liveOrdinal, copiedOrdinal := "1", "1"
	if len(t.Key) == 0 || t.KeyUnchecked {
		liveOrdinal, copiedOrdinal = t.ordinal("l"), t.ordinal("n")
	}
	s.run("CREATE OR REPLACE TEMP TABLE stage (%s%s, _row BIGINT)", declarations(t.Stored), stageColumns)
	differences := s.run(`INSERT INTO stage BY NAME SELECT %s
			CASE WHEN n._op IS NULL THEN 'D' WHEN l._op IS NULL THEN n._op ELSE 'U' END AS _op, row_number() OVER () AS _seq,
			greatest(coalesce(n._from, %s), l._from) AS _from, true AS _claims, l._row
		FROM (SELECT *, rowid AS _row, %s AS _nth FROM %s l) l
		FULL JOIN (SELECT *, %s AS _nth FROM %s n) n ON %s AND l._nth = n._nth
		WHERE l._op IS NULL OR n._op IS NULL OR NOT (%s)`,
		each(t.Stored, "CASE WHEN n._op IS NULL THEN l.@ ELSE n.@ END AS @"), instant(at), liveOrdinal, t.live(),
		copiedOrdinal, copied, t.sameIdentity("l", "n"), compare(t.Stored, "l", "IS NOT DISTINCT FROM", "n"))
	s.run("DROP TABLE %s", copied)
	if differences > 0 {
		s.run("UPDATE stage SET _seq = _seq + %d, _txn = %d", s.writer.mirror.counter.Reserve(differences), s.writer.Txn(t, at))
	}
	if len(t.Key) > 0 {
		s.run("UPDATE stage s SET _op = 'I', _from = greatest(s._from, g._from) FROM %s g WHERE s._row IS NULL AND %s",
			t.graves(), t.sameIdentity("g", "s"))
	}
	s.run(`CREATE OR REPLACE TEMP TABLE held AS SELECT l.*, s._row, s._seq AS _by, s._from AS _to
		FROM %s l JOIN stage s ON l.rowid = s._row`, t.live())
	s.supersedeHeld(t, nil)
	if differences > 0 {
		s.leaveDerived(t)
	}
	s.addStaged(t, contents{arrivals: true, live: true, tombstones: true})
}
