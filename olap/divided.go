package olap

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/yoda-proxy/yoda/internal/engine/duck"
	"github.com/yoda-proxy/yoda/internal/engine/duck/duckquery"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/emit"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/temporal"
)

// Divided is a query in a snapshot, of which another engine computes parts from a copy of the tables.
type Divided struct {
	snapshot *Snapshot
	frame    *eval.Frame
	query    plan.Query
	// rewinds is set if it has a Rewind, and earlier is what that has returned.
	rewinds bool
	earlier map[pgtypes.OID]temporal.Instant
	// follows remembers, by table ID, whether the snapshot has only gone on from the copy.
	follows map[int]bool
}

// Divide takes a rewind that may be nil.
func (s *Snapshot) Divide(frame *eval.Frame, q plan.Query, rewind Rewind) (d *Divided, err error) {
	if err := emit.CheckZone(frame, q); err != nil { // What is left for DuckDB may no longer show it.
		return nil, err
	}
	d = &Divided{snapshot: s, frame: frame, query: q, rewinds: rewind != nil, follows: map[int]bool{}}
	if err = s.renew(frame.Ctx); err == nil && rewind != nil {
		d.earlier, err = rewind(s)
	}
	return d, err
}

// Reading is the versions that a scan shows: the current rows, or else those of a period, or else all.
type Reading struct {
	Table   *Table
	Present bool
	Period  *temporal.Period
}

// Cold lists the files that the mirror would need for it.
func (r Reading) Cold() []ColdFile {
	if r.Present {
		return nil
	}
	return r.Table.coldIn(r.Period)
}

// Lacks reports whether a column is NULL whatever is stored, since it was added after the period.
func (r Reading) Lacks(position int) bool { return r.Table.addedAfter(position, r.Period) }

// Reading fails as the mirror would on that scan.
func (d *Divided) Reading(scan *plan.Scan) (_ Reading, err error) {
	if d.rewinds {
		if scan, err = d.snapshot.rewound(scan, d.earlier); err != nil {
			return Reading{}, err
		}
	}
	return d.snapshot.reading(d.frame, d.query, scan)
}

// Holding is what a copy has of a table: all its versions in an earlier state of the mirror.
type Holding struct {
	Table *Table
	Tally
	// LastSeq is the highest number of a version, and LastPast the place of the last superseded one.
	LastSeq  int64
	LastPast Place
}

// Tail is how a reading differs from the same one of a copy.
type Tail struct {
	// Stale has the numbers of the versions that the copy shows wrongly, since they have ended.
	Stale []int64
	// HasRows is set if the reading has versions which the copy lacks, or which are stale there.
	HasRows bool
	layout  duck.Layout
}

// maxStale bounds a list that goes into the other engine's SQL.
const maxStale = 5_000

// ErrFarBehind says that a copy lacks more than can be made up for, such as an erasure or a change of columns.
var ErrFarBehind = errors.New("the lake is too far from the state that the read must see")

// Tail compares a reading with a copy. Unless the query reads the ends of versions, most that have ended since make no difference.
func (d *Divided) Tail(r Reading, h Holding, readsEnds bool) (tail Tail, err error) {
	t, v := r.Table, d.snapshot.Versions(d.frame.Ctx, r.Table)
	if d.snapshot.exact && h.Table == t {
		return tail, nil
	}
	if _, known := d.follows[t.ID]; !known {
		if d.follows[t.ID], err = v.follow(h); err != nil {
			return tail, err
		}
	}
	if !d.follows[t.ID] {
		return tail, ErrFarBehind
	}
	ended, err := v.all(fmt.Sprintf("SELECT _seq FROM %s WHERE _seq <= %d AND %s AND %s ORDER BY 1 LIMIT %d",
		t.past(), h.LastSeq, Range{Past, h.LastPast, LastPlace}.condition(), r.differsIfEnded(readsEnds), maxStale+1), pgtypes.Int8)
	if err != nil {
		return tail, err
	} else if len(ended) > maxStale {
		return tail, ErrFarBehind
	}
	numbers := []string{"NULL"}
	for _, row := range ended {
		tail.Stale, numbers = append(tail.Stale, row[0].Int()), append(numbers, strconv.FormatInt(row[0].Int(), 10))
	}
	seq := "_seq"
	if tail.layout = t.presentLayout(nil); !r.Present {
		tail.layout, seq = t.historyLayout(r.Period, nil, fetched{}), catalog.HistoryColumns[catalog.HistorySeq].Name
	}
	tail.layout.Relation = fmt.Sprintf("(FROM %s WHERE %s > %d OR %[2]s IN (%[4]s))", tail.layout.Relation, seq, h.LastSeq, strings.Join(numbers, ", "))
	some, err := v.all("SELECT 1 FROM "+tail.layout.Relation+" LIMIT 1", pgtypes.Int4)
	tail.HasRows = len(some) > 0
	return tail, err
}

// differsIfEnded is the condition for a superseded version that the reading would show otherwise if it had no end.
func (r Reading) differsIfEnded(readsEnds bool) string {
	switch {
	case r.Present:
		return "_op <> 'D'"
	case r.Period == nil:
		return strconv.FormatBool(readsEnds)
	}
	return fmt.Sprintf("_op <> 'D' AND _from <= %s AND (%t OR _to <= %s OR _to <= _from)", instant(r.Period.Last), readsEnds, instant(r.Period.First))
}

// follow reports whether the table is the copy's, but for later versions and later ends. Without those, its tally must be the copy's.
func (v Versions) follow(h Holding) (bool, error) {
	t, was := v.table, h.Table
	if t.Revisions != was.Revisions || t.Erasures != was.Erasures || !slices.Equal(t.Stored, was.Stored) || !slices.Equal(t.Added, was.Added) ||
		!sameColumns(t.Relation, was.Relation) {
		return false, nil
	}
	rows, err := v.all(fmt.Sprintf(`SELECT %s FROM (SELECT %s FROM %s UNION ALL SELECT %[2]s FROM %[4]s
		UNION ALL SELECT _seq, _from, CASE WHEN NOT (%s) THEN _to END FROM %s) WHERE _seq <= %d`,
		tallySQL, placeColumns, v.narrow(Live), v.narrow(Graves), Range{Past, h.LastPast, LastPlace}.condition(), t.past(), h.LastSeq), pgtypes.Int8, pgtypes.Int8)
	if err != nil {
		return false, err
	}
	tally := Tally{rows[0][0].Int(), rows[0][1].Int()}
	for _, f := range t.Cold {
		if tally = tally.Plus(f.Tally); f.Last.compare(h.LastPast) > 0 {
			return false, nil
		}
	}
	return tally == h.Tally, nil
}

// Lent is the rows of a scan that stands for a part of the query.
type Lent interface {
	// Rows starts at the first each time.
	Rows() pgtypes.Rows
}

// Inputs are what some scans read in the place of their tables.
type Inputs struct {
	Lent  map[*plan.Scan]Lent
	Tails map[*plan.Scan]Tail
}

// Query runs a piece of the query, or what is left of it. Its rows must be closed before the next.
func (d *Divided) Query(q plan.Query, inputs Inputs) (pgtypes.Rows, error) {
	release, err := d.snapshot.mirror.takeSlot(d.frame.Ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	query := duckquery.Query
	// A second attempt would lose the snapshot, which is the state that the other parts have been computed for.
	if !d.snapshot.exact || slices.ContainsFunc(plan.Scans(q), func(scan *plan.Scan) bool { return inputs.Lent[scan] == nil }) {
		query = duckquery.QueryCarefully
	}
	return query(d.frame, d.snapshot.conn, q, d.layouts(inputs))
}

// Explain is Mirror.Explain for the same.
func (d *Divided) Explain(q plan.Query, inputs Inputs) (sql, enginePlan string, err error) {
	release, err := d.snapshot.mirror.takeSlot(d.frame.Ctx)
	if err != nil {
		return "", "", err
	}
	defer release()
	return duckquery.Explain(d.frame, d.snapshot.conn, q, d.layouts(inputs))
}

func (d *Divided) layouts(inputs Inputs) duckquery.Layouts {
	own := d.snapshot.layouts(d.frame, d.query)
	return func(scan *plan.Scan) (_ duck.Layout, err error) {
		if tail, has := inputs.Tails[scan]; has {
			return tail.layout, nil
		} else if lent := inputs.Lent[scan]; lent != nil {
			return d.lend(scan, lent)
		} else if d.rewinds {
			if scan, err = d.snapshot.rewound(scan, d.earlier); err != nil {
				return duck.Layout{}, err
			}
		}
		return own(scan)
	}
}

// lend reads the rows twice, since a column's form depends on all its values.
func (d *Divided) lend(scan *plan.Scan, lent Lent) (layout duck.Layout, err error) {
	s, types := d.snapshot, make([]pgtypes.Type, len(scan.Columns))
	for i, column := range scan.Columns {
		layout.Columns, types[i] = append(layout.Columns, duck.Column{Name: fmt.Sprint("c", i)}), column.T
	}
	err = eachRow(lent, func(row []pgtypes.Value) error {
		for i, v := range row {
			layout.Columns[i].Rep = widened(layout.Columns[i].Rep, types[i], v)
		}
		layout.Rows++
		return nil
	})
	for i, column := range layout.Columns {
		if column.Rep == (duck.Rep{}) {
			layout.Columns[i].Rep = duck.RepOf(types[i])
		}
	}
	s.lent++
	if layout.Relation = fmt.Sprint("cluster", s.lent); err == nil {
		err = s.conn.Exec(d.frame.Ctx, fmt.Sprintf("CREATE OR REPLACE TEMP TABLE %s (%s)", layout.Relation, declarations(layout.Columns)))
	}
	if err != nil {
		return layout, err
	}
	appender, err := s.conn.Append(layout.Relation, types)
	if err != nil {
		return layout, err
	}
	defer appender.Close()
	if err := eachRow(lent, func(row []pgtypes.Value) error { return errors.Join(appender.Row(row), d.frame.Ctx.Err()) }); err != nil {
		return layout, err
	}
	return layout, appender.Flush()
}

// widened returns a form that holds one more value. The zero form has had only NULLs.
func widened(rep duck.Rep, t pgtypes.Type, v pgtypes.Value) duck.Rep {
	switch {
	case v.IsNull():
		return rep
	case rep == duck.Rep{}:
		return repOfColumn(t, [][]pgtypes.Value{{v}}, 0)
	case rep.Holds(v):
		return rep
	}
	if widest := duck.Decimal(duck.MaxDecimalWidth, rep.Scale); rep.Form == duck.FormDecimal && widest.Holds(v) {
		return widest
	}
	return duck.Text
}

func eachRow(lent Lent, visit func([]pgtypes.Value) error) error {
	rows := lent.Rows()
	defer rows.Close()
	for {
		row, err := rows.Next()
		if row == nil {
			return err
		} else if err := visit(row); err != nil {
			return err
		}
	}
}
