package olap

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/base/crashpoint"
	"github.com/yoda-proxy/yoda/internal/engine/duck"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/temporal"
)

// A merge works through two temporary tables. Stage has the new versions. Held has the live rows that they
// supersede, each with its rowid (_row), the version that claims it (_by), and that version's start (_to).
const stageColumns = versionColumns + ", _to TIMESTAMP, _claims BOOLEAN, _missing VARCHAR, _base BIGINT"

var stageTypes = slices.Concat(versionTypes, []pgtypes.Type{pgtypes.TimestampTZ, pgtypes.Bool, pgtypes.Text, pgtypes.Int8})

// contents says what the stage holds, so that statements with nothing to do are not run.
type contents struct {
	claims, arrivals, live, tombstones, superseded bool
	// missing marks the columns in which some version lacks its value. It is nil if none does.
	missing []bool
	// large are the columns whose values are to be shared in history.
	large []duck.Column
	// derived are the derived columns that it has.
	derived []*computation
}

func survey(versions []temporal.Version) (c contents) {
	for i := range versions {
		v := &versions[i]
		c.claims = c.claims || v.Claims
		c.arrivals = c.arrivals || v.Claims && v.Op != temporal.Update
		c.superseded = c.superseded || v.To != temporal.Forever
		c.tombstones = c.tombstones || v.To == temporal.Forever && v.Op == temporal.Delete
		c.live = c.live || v.To == temporal.Forever && v.Op != temporal.Delete
		if v.Missing != "" && c.missing == nil {
			c.missing = make([]bool, len(v.Missing))
		}
		for position := range len(v.Missing) {
			c.missing[position] = c.missing[position] || v.Missing[position] == temporal.MissingMark
		}
	}
	return c
}

// Merge adds a batch's versions to a table. Like Latest, it clears the excluded values of the rows that it is given.
func (w *Writer) Merge(ctx context.Context, t *Table, versions []temporal.Version) error {
	if len(versions) == 0 {
		return nil
	}
	for i := range versions {
		if versions[i].Txn == 0 {
			versions[i].Txn = w.Txn(t, w.transactions.clock)
		}
	}
	s, c := w.script(ctx, t), survey(versions)
	w.mirror.deriver.noteMerge(len(versions))
	defer w.mirror.deriver.noteMerge(len(versions))
	s.prepare(t, versions)
	u := s.computeDerived(t, versions, c.missing)
	c.derived = u.computations
	s.stageWith(t, versions, u)
	if w.mirror.keepsHistory() {
		c.large = t.largeColumns(versions)
	}
	crashpoint.Reach(crashpoint.Staged)
	switch {
	case !c.claims || t.Rows == 0 && c.missing == nil:
	case len(t.Key) == 0:
		s.holdEqualRows(t)
		s.supersedeHeld(t, c.large)
	case !w.mirror.keepsHistory() && c.missing == nil:
		t.Rows -= s.run("DELETE FROM %s l USING stage s WHERE s._claims AND %s", t.live(), t.sameIdentity("l", "s"))
	default:
		s.run(`CREATE OR REPLACE TEMP TABLE held AS SELECT l.*%s, l.rowid AS _row, s._seq AS _by, s._from AS _to
			FROM %s l JOIN stage s ON s._claims AND %s`, u.unheld(c.missing), t.live(), t.sameIdentity("l", "s"))
		s.supersedeHeld(t, c.large)
	}
	crashpoint.Reach(crashpoint.Superseded)
	s.addStaged(t, c)
	crashpoint.Reach(crashpoint.Merged)
	return s.err
}

func (s *script) prepare(t *Table, versions []temporal.Version) {
	for i := range versions {
		t.Blank(versions[i].Row)
		s.makeRoom(t, versions[i].Row)
	}
}

func (s *script) stage(t *Table, versions []temporal.Version) {
	s.prepare(t, versions)
	s.stageWith(t, versions, upkeep{})
}

func (s *script) stageWith(t *Table, versions []temporal.Version, u upkeep) {
	derived, types := storedBy(u.computations)
	s.run("CREATE OR REPLACE TEMP TABLE stage (%s%s%s)", declarations(t.Stored), declarations(derived), stageColumns)
	if s.err == nil {
		s.err = s.writer.fillStage(slices.Concat(t.types(), types, stageTypes), versions, u)
	}
}

func (w *Writer) fillStage(types []pgtypes.Type, versions []temporal.Version, u upkeep) error {
	appender, err := w.conn.Append("stage", types)
	if err != nil {
		return err
	}
	defer appender.Close()
	for i := range versions {
		v := &versions[i]
		to := v.To.Value()
		if v.To == temporal.Forever {
			to = pgtypes.Null
		}
		err := appender.Row(v.Row, u.of(i), []pgtypes.Value{
			pgtypes.TextValue(string(v.Op)), pgtypes.IntValue(v.Seq), v.From.Value(), pgtypes.IntValue(v.Txn), to,
			pgtypes.BoolValue(v.Claims), pgtypes.TextValue(v.Missing), pgtypes.IntValue(v.Base),
		})
		if err != nil {
			return err
		}
	}
	return appender.Flush()
}

// holdEqualRows pairs each claim on a table without a key with one equal row, the oldest first.
func (s *script) holdEqualRows(t *Table) {
	s.run(`CREATE OR REPLACE TEMP TABLE held AS SELECT l.* EXCLUDE (_nth), s._seq AS _by, s._from AS _to
		FROM (SELECT l.*, l.rowid AS _row, %s AS _nth FROM %s l SEMI JOIN stage s ON s._claims AND %s) l
		JOIN (SELECT s.*, %s AS _nth FROM stage s WHERE s._claims) s ON %[3]s AND l._nth = s._nth`,
		t.ordinal("l"), t.live(), t.sameIdentity("l", "s"), t.ordinal("s"))
}

func (s *script) supersedeHeld(t *Table, large []duck.Column) {
	deleted := s.run("DELETE FROM %s WHERE rowid IN (SELECT _row FROM held)", t.live())
	t.Rows -= deleted
	if large != nil {
		s.shareHeld(t, large)
	} else if deleted > 0 && s.writer.mirror.keepsHistory() {
		t.Superseded += s.run("INSERT INTO %s BY NAME SELECT * EXCLUDE (_row, _by) FROM held", t.past())
	}
}

// addStaged closes the tombstones of keys that came back, and moves each staged version to where it belongs.
func (s *script) addStaged(t *Table, c contents) {
	staged, history := stagedVersions(t, c, "stage", ""), s.writer.mirror.keepsHistory()
	if c.arrivals && t.Tombstones > 0 && len(t.Key) > 0 {
		returned := "s._claims AND " + t.sameIdentity("g", "s")
		closed := s.run("INSERT INTO %s BY NAME SELECT g.*, s._from AS _to FROM %s g JOIN stage s ON %s", t.past(), t.graves(), returned)
		if t.Superseded += closed; closed > 0 {
			t.Tombstones -= s.run("DELETE FROM %s g USING stage s WHERE %s", t.graves(), returned)
		}
	}
	if c.live {
		t.Rows += s.run("INSERT INTO %s BY NAME SELECT * EXCLUDE (_to) FROM %s WHERE _to IS NULL AND _op IN ('I', 'U')", t.live(), staged)
	}
	if c.tombstones && history {
		t.Tombstones += s.run("INSERT INTO %s BY NAME SELECT * EXCLUDE (_to) FROM %s WHERE _to IS NULL AND _op = 'D'", t.graves(), staged)
	}
	if c.superseded && c.large != nil {
		s.shareStaged(t, c)
	} else if c.superseded && history {
		t.Superseded += s.run("INSERT INTO %s BY NAME FROM %s WHERE _to IS NOT NULL", t.past(), staged)
	}
	s.run("DROP TABLE stage; DROP TABLE IF EXISTS held")
	if c.large != nil {
		s.run("DROP TABLE IF EXISTS digests")
	}
}

// stagedVersions is a stage with its missing values filled in, and with more of its columns if they are listed.
func stagedVersions(t *Table, c contents, stage, more string) string {
	var list strings.Builder
	add := func(name string, position int) {
		if c.missing != nil && c.missing[position] {
			fmt.Fprintf(&list, "CASE WHEN s._missing[%d] = '%c' THEN h.%s ELSE s.%[3]s END AS %[3]s, ", position+1, temporal.MissingMark, name)
		} else {
			list.WriteString("s." + name + ", ")
		}
	}
	for position, column := range t.Stored {
		add(column.Name, position)
	}
	for _, derived := range c.derived {
		add(derived.Name, derived.positions[0])
		add(derived.Note(), derived.positions[0])
	}
	from := stage + " s"
	if c.missing != nil {
		from += " LEFT JOIN held h ON h._by = s._base"
	}
	return fmt.Sprintf("(SELECT %ss._op, s._seq, s._from, s._txn, s._to FROM %s)", list.String()+more, from)
}

// Truncate deletes every row.
func (w *Writer) Truncate(ctx context.Context, t *Table, at temporal.Instant) error {
	s := w.script(ctx, t)
	if w.mirror.keepsHistory() && t.Rows > 0 {
		end := "greatest(_from, " + instant(at) + ")"
		t.Superseded += s.run("INSERT INTO %s BY NAME SELECT *, %s AS _to FROM %s", t.past(), end, t.live())
		t.Tombstones += s.run("INSERT INTO %s BY NAME SELECT * REPLACE ('D' AS _op, %d + row_number() OVER () AS _seq, %s AS _from, %d AS _txn) FROM %s",
			t.graves(), w.mirror.counter.Reserve(t.Rows), end, w.Txn(t, at), t.live())
	}
	s.run("DELETE FROM %s", t.live())
	t.Rows = 0
	return s.err
}

// Latest finds the latest version of each row's key, a tombstone or not. It is nil for a key that was never seen.
func (w *Writer) Latest(ctx context.Context, t *Table, rows [][]pgtypes.Value) ([]*temporal.Version, error) {
	latest := make([]*temporal.Version, len(rows))
	if len(rows) == 0 || t.Rows+t.Tombstones == 0 {
		return latest, nil
	}
	wanted := make([]temporal.Version, len(rows))
	for i, row := range rows {
		wanted[i] = temporal.Version{Row: row, Seq: int64(i)}
	}
	s := w.script(ctx, t)
	if s.stage(t, wanted); s.err != nil {
		return nil, s.err
	}
	var selects []string
	for _, part := range w.mirror.parts(t) {
		if part == t.live() || part == t.graves() {
			selects = append(selects, fmt.Sprintf("SELECT %sl._op, s._seq, l._from, l._txn FROM %s l JOIN stage s ON %s",
				each(t.Stored, "l.@"), part, t.sameIdentity("l", "s")))
		}
	}
	found, err := w.conn.All(ctx, strings.Join(selects, " UNION ALL "), append(t.types(), versionTypes...)...)
	if err != nil {
		return nil, err
	}
	for _, row := range found {
		own, op, index, from := row[:len(t.Stored)], row[len(t.Stored)], row[len(t.Stored)+1], row[len(t.Stored)+2]
		latest[index.Int()] = &temporal.Version{Row: own, Op: temporal.Op(op.Text()), From: temporal.Instant(from.Int()), To: temporal.Forever}
	}
	return latest, w.exec(ctx, "DROP TABLE stage")
}
