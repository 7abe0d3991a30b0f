package olap

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/yoda-proxy/yoda/internal/engine/duck"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/temporal"
)

// Part is one of the three kinds of a table's versions.
type Part string

// The parts, as Table describes them.
const (
	Live   Part = "live"
	Graves Part = "graves"
	Past   Part = "past"
)

// Place orders the versions of a part by their ends, and then by their numbers. New ones mostly come last.
type Place struct {
	// To is Forever outside Past.
	To  temporal.Instant
	Seq int64
}

// Every version comes after FirstPlace and before LastPlace.
var (
	FirstPlace = Place{temporal.Beginning, -1}
	LastPlace  = Place{temporal.Forever, math.MaxInt64}
)

// Range is the versions of a part after one place, up to and including another.
type Range struct {
	Part        Part
	After, Last Place
}

func (r Range) condition() string {
	if r.Part != Past {
		return fmt.Sprintf("_seq > %d AND _seq <= %d", r.After.Seq, r.Last.Seq)
	}
	return fmt.Sprintf("_to >= %s AND _to <= %s AND (_to > %[1]s OR _seq > %[3]d) AND (_to < %[2]s OR _seq <= %[4]d)",
		instant(r.After.To), instant(r.Last.To), r.After.Seq, r.Last.Seq)
}

// Tally tells one set of versions from another, by their numbers and bounds. Those of two sets add up.
type Tally struct{ Rows, Sum int64 }

// Plus returns the tally of two sets together.
func (t Tally) Plus(other Tally) Tally { return Tally{t.Rows + other.Rows, t.Sum + other.Sum} }

// termSQL is what a version that has not ended adds to Tally.Sum. Lakes store such sums, so it must never change.
const termSQL = "xor(_seq % 2147483647 * 48271 % 2147483647, coalesce(epoch_us(_from), 0) & 2147483647)"

// Versions reads a table's versions as they are stored, whatever its state. It is for those who keep a copy of them.
type Versions struct {
	ctx      context.Context
	snapshot *Snapshot
	table    *Table
}

// ExactSnapshot is a Snapshot in which a table has the same versions as in another if it is the same *Table.
func (m *Mirror) ExactSnapshot(ctx context.Context) (*Snapshot, error) {
	m.seam.RLock()
	defer m.seam.RUnlock()
	s, err := m.Snapshot(ctx)
	if err == nil {
		s.exact = true
	}
	return s, err
}

// Versions reads one of the snapshot's tables.
func (s *Snapshot) Versions(ctx context.Context, t *Table) Versions { return Versions{ctx, s, t} }

// narrow has a part's versions with their ends, but not the values that they share.
func (v Versions) narrow(part Part) string {
	const open = "(SELECT *, NULL::TIMESTAMP AS _to FROM %s)"
	switch part {
	case Live:
		return fmt.Sprintf(open, v.table.live())
	case Graves:
		return fmt.Sprintf(open, v.table.graves())
	}
	return v.table.past()
}

func (v Versions) whole(part Part) string {
	if part == Past {
		return v.table.superseded()
	}
	return v.narrow(part)
}

func (v Versions) query(sql string, types ...pgtypes.Type) (*duck.Rows, error) {
	release, err := v.snapshot.mirror.takeSlot(v.ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	return v.snapshot.conn.Query(v.ctx, sql, types)
}

func (v Versions) all(sql string, types ...pgtypes.Type) ([][]pgtypes.Value, error) {
	release, err := v.snapshot.mirror.takeSlot(v.ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	return v.snapshot.conn.All(v.ctx, sql, types...)
}

const tallySQL = "count(*), coalesce(sum(" + termSQL + " + (coalesce(epoch_us(_to), 0) & 1048575)), 0)::BIGINT"

// reaching runs some work on a range's versions in the mirror, and on those in some cold files.
func (v Versions) reaching(local, list string, files []ColdFile, work func(from string) error) error {
	older, err := v.snapshot.mirror.fetch(v.ctx, v.table, files...)
	if err != nil {
		return err
	}
	defer older.release()
	return work(older.with(local, list))
}

const placeColumns = "_seq, _from, _to"

// Tally counts a range's versions. It fetches only the cold files that the range cuts through.
func (v Versions) Tally(r Range) (tally Tally, err error) {
	cut := v.table.coldWhere(func(f ColdFile) bool { return r.overlaps(f) && !r.covers(f) })
	err = v.reaching(v.narrow(r.Part), placeColumns, cut, func(from string) (err error) {
		tally, err = v.tally(r, from)
		return err
	})
	for _, f := range v.table.coldWhere(r.covers) {
		tally = tally.Plus(f.Tally)
	}
	return tally, err
}

func (v Versions) tally(r Range, from string) (Tally, error) {
	rows, err := v.all(fmt.Sprintf("SELECT %s FROM %s WHERE %s", tallySQL, from, r.condition()), pgtypes.Int8, pgtypes.Int8)
	if err != nil {
		return Tally{}, err
	}
	return Tally{rows[0][0].Int(), rows[0][1].Int()}, nil
}

// HasValues reports whether some version of a range is not NULL in the column at a position.
func (v Versions) HasValues(r Range, position int) (has bool, err error) {
	column := v.table.Stored[position]
	files := v.table.coldWhere(func(f ColdFile) bool { return r.overlaps(f) && !v.table.lacks(f, column) })
	err = v.reaching(v.whole(r.Part), column.Name+", "+placeColumns, files, func(from string) error {
		rows, err := v.all(fmt.Sprintf("SELECT 1 FROM %s WHERE %s AND %s IS NOT NULL LIMIT 1", from, r.condition(), column.Name), pgtypes.Int4)
		has = len(rows) > 0
		return err
	})
	return has, err
}

// Slice is a range that ends with a version.
type Slice struct {
	Range
	Tally
}

// Cut divides a range into slices of at most so many versions, which ended in one month.
func (v Versions) Cut(r Range, most int64) (cut []Slice, err error) {
	var ends []Place
	var rows int64
	for _, f := range v.table.coldWhere(r.covers) { // So that the cache need not hold all of them at once.
		if rows += f.Rows; rows > most-coldFileRows {
			ends, rows = append(ends, f.Last), 0
		}
	}
	for _, r.Last = range append(ends, r.Last) {
		err := v.reaching(v.narrow(r.Part), placeColumns, v.table.coldWhere(r.overlaps), func(from string) error {
			more, err := v.cut(r, from, most)
			cut = append(cut, more...)
			return err
		})
		if err != nil {
			return nil, err
		}
		r.After = r.Last
	}
	return cut, nil
}

func (v Versions) cut(r Range, from string, most int64) (cut []Slice, err error) {
	rows, err := v.all(fmt.Sprintf(`SELECT coalesce(max(_to), 'infinity'), arg_max(_seq, nth), %s
		FROM (SELECT _seq, _from, _to, date_trunc('month', _to) AS month, row_number() OVER (PARTITION BY month ORDER BY _to, _seq) - 1 AS nth FROM %s WHERE %s)
		GROUP BY month, nth // %d ORDER BY 1, 2`, tallySQL, from, r.condition(), most), pgtypes.TimestampTZ, pgtypes.Int8, pgtypes.Int8, pgtypes.Int8)
	for _, row := range rows {
		r.Last = Place{temporal.Instant(row[0].Int()), row[1].Int()}
		cut = append(cut, Slice{r, Tally{row[2].Int(), row[3].Int()}})
		r.After = r.Last
	}
	return cut, err
}

// Read gives read a range's versions in any order, with the table's columns and then catalog.HistoryColumns.
func (v Versions) Read(r Range, read func(pgtypes.Rows) error) error {
	own := each(v.table.Stored, "@")
	list, types := own, slices.Clip(v.table.types())
	for i, column := range catalog.HistoryColumns {
		list, types = list+historyExpressions[i]+", ", append(types, column.Type)
	}
	return v.reaching(v.whole(r.Part), own+supersededColumns, v.table.coldWhere(r.overlaps), func(from string) error {
		rows, err := v.query(fmt.Sprintf("SELECT %s FROM %s WHERE %s", list, from, r.condition()), types...)
		if err != nil {
			return err
		}
		defer rows.Close()
		return read(rows)
	})
}

// Ended visits the versions that have left a range of Live or Graves for Past, at an instant or later, unless they are cold.
// It gives each one's number, and the tally that it had there.
func (v Versions) Ended(r Range, since temporal.Instant, visit func(seq int64, had Tally)) error {
	rows, err := v.query(fmt.Sprintf("SELECT _seq, %s FROM %s WHERE %s AND _to >= %s", termSQL, v.table.past(), r.condition(), instant(since)), pgtypes.Int8, pgtypes.Int8)
	if err != nil {
		return err
	}
	defer rows.Close()
	for {
		row, err := rows.Next()
		if row == nil {
			return err
		}
		visit(row[0].Int(), Tally{1, row[1].Int()})
	}
}
