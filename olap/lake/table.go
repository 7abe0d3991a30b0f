package lake

import (
	"context"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/engine/duck"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/bind"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/olap"
)

// layout is how one table's versions are written.
type layout struct {
	id                int
	dir, schema, name string
	columns           []column
	// key names the columns by which the views work out where each version ends, so that a file never changes
	// when its versions are superseded. If it is empty, the files hold the ends.
	key []string
	// shape changes whenever the files must be written again.
	shape string
	// remarks say where the columns are not just the table's.
	remarks []string
}

func (l *layout) storesEnds() bool { return len(l.key) == 0 }

func (l *layout) stamp() string {
	return fmt.Sprintf("%08x", crc32.ChecksumIEEE(append(fmt.Append(nil, l.shape, l.storesEnds()), strings.Repeat("!", len(l.remarks))...)))
}

func shapeOf(t *olap.Table) string {
	shape := fmt.Sprint(t.ID, t.Key, t.Stored)
	for _, c := range t.Relation.Columns {
		shape += fmt.Sprint(c.Name, c.Type.OID, c.Type.Mod)
		if c.Type.Def != nil {
			shape += fmt.Sprint(c.Type.Def.Labels)
		}
		if t.Excludes(c.Num) { // Its values have been erased, though no version has.
			shape += " excluded"
		}
	}
	return shape
}

// history reads one table's versions in a snapshot of the mirror.
type history struct {
	ctx      context.Context
	snapshot *olap.Snapshot
	table    *olap.Table
}

// query runs SQL in which the table is called t.
func (h history) query(format string, args ...any) (pgtypes.Rows, error) {
	relation, only := h.table.Relation.Clone(), catalog.New(nil)
	relation.Schema, relation.Name = catalog.PublicSchema, "t"
	for _, c := range relation.Columns {
		c.Collation = "" // Nothing here depends on the order of text.
	}
	only.PutRelation(relation)
	parsed, err := parse.One(fmt.Sprintf(format, args...))
	if err != nil {
		return nil, err
	}
	bound, err := bind.Context{Catalog: only, Env: pgtypes.Canonical}.Statement(parsed, nil)
	if err != nil {
		return nil, err
	}
	return h.snapshot.Query(&eval.Frame{Ctx: h.ctx, Env: pgtypes.Canonical}, bound.Query)
}

func (h history) collect(format string, args ...any) ([][]pgtypes.Value, error) {
	rows, err := h.query(format, args...)
	if err != nil {
		return nil, err
	}
	return pgtypes.Collect(rows)
}

// newLayout lays a table out. Its ends are left to the views if that is allowed and gives the mirror's own.
func (h history) newLayout(dir, name string, deriveEnds bool) (*layout, error) {
	t := h.table
	l := &layout{id: t.ID, dir: dir, schema: t.Relation.Schema, name: name, shape: shapeOf(t)}
	l.addColumns(t)
	if deriveEnds && len(t.Key) > 0 && !t.DeferredKey {
		var key []string
		for _, position := range t.KeyPositions() {
			key = append(key, t.Relation.Columns[position].Name)
		}
		agrees, err := h.endsFollowFrom(key)
		if err != nil {
			return nil, err
		}
		if agrees {
			for _, position := range t.KeyPositions() {
				l.key = append(l.key, l.columns[position].name)
			}
		}
	}
	for i, field := range catalog.HistoryColumns[:catalog.HistoryTxn] { // The copy has no transactions to refer to.
		if l.storesEnds() || i != catalog.HistoryValidTo && i != catalog.HistoryTo {
			l.columns = append(l.columns, newColumn(field.Name, field.Name, field.Type))
		}
	}
	return l, nil
}

// addColumns adds the table's own, in their order. The mirror holds a column as text once a value has not fitted its type.
// Here it keeps that type, and such values go into another column.
func (l *layout) addColumns(t *olap.Table) {
	taken := names{}
	for _, c := range t.Relation.Columns {
		name := taken.claim(c.Name, "")
		if l.columns = append(l.columns, newColumn(name, c.Name, c.Type)); name != c.Name {
			l.remarks = append(l.remarks, fmt.Sprintf("column %q is called %q, since another's name differs only in case", c.Name, name))
		}
	}
	for i, c := range t.Relation.Columns {
		if t.Stored[i].Rep != duck.RepOf(c.Type) {
			name := taken.claim(textPrefix+l.columns[i].name, "")
			l.columns = append(l.columns, newTextColumn(name, c.Name, c.Type))
			l.remarks = append(l.remarks, fmt.Sprintf("column %q is NULL where Parquet cannot hold its value, such as NaN, and %q has that as text", c.Name, name))
		}
	}
}

// endsFollowFrom reports whether each version ends where the next of its key begins. That fails if the key was once another.
func (h history) endsFollowFrom(key []string) (bool, error) {
	for _, position := range h.table.KeyPositions() {
		// Spark and Trino would compare these as text, and 1.0 and 1.00 are one key.
		t := h.table.Relation.Columns[position].Type
		if rep := h.table.Stored[position].Rep; rep.Form == duck.FormInterval || rep == duck.Text && !t.IsString() && !t.IsEnum() {
			return false, nil
		}
	}
	rows, err := h.collect(`SELECT 1 FROM (SELECT _yoda_to, lead(_yoda_from) OVER (PARTITION BY %s ORDER BY _yoda_seq) AS next
		FROM yoda_history.t) v WHERE _yoda_to IS DISTINCT FROM next LIMIT 1`, quoteAll(key, pgtypes.QuoteIdent))
	return len(rows) == 0, err
}

func quoteAll(names []string, quote func(string) string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = quote(name)
	}
	return strings.Join(quoted, ", ")
}

func (l *layout) sources() []string {
	names := make([]string, len(l.columns))
	for i, c := range l.columns {
		names[i] = c.source
	}
	return names
}

// span is the versions of one month in a range of _yoda_seq.
type span struct {
	start       pgtypes.Value
	month       string
	first, last int64
	tally
}

const monthOfVersion = "date_trunc('month', _yoda_from)"

// spans counts the versions of each month, apart for those up to a _yoda_seq and for each file's worth after it.
func (h history) spans(l *layout, upTo int64) (old, fresh []span, err error) {
	rows, err := h.collect(`SELECT %s, CASE WHEN _yoda_seq > %d THEN (_yoda_seq - %[2]d) / %d ELSE -1 END, min(_yoda_seq), max(_yoda_seq),
		count(*), count(_yoda_to) FROM yoda_history.t GROUP BY 1, 2 ORDER BY 1, 2`, monthOfVersion, upTo, maxFileRows)
	for _, row := range rows {
		month, _, _ := strings.Cut(pgtypes.Format(pgtypes.Canonical, pgtypes.TimestampTZ, row[0]), "-01 ")
		s := span{row[0], month, row[2].Int(), row[3].Int(), l.tallyOf(row[4:])}
		if row[1].Int() < 0 {
			old = append(old, s)
		} else {
			fresh = append(fresh, s)
		}
	}
	return old, fresh, err
}

func (l *layout) tallyOf(counts []pgtypes.Value) tally {
	if l.storesEnds() {
		return tally{counts[0].Int(), counts[1].Int()}
	}
	return tally{rows: counts[0].Int()}
}

func (s span) condition() string {
	start := pgtypes.QuoteLiteral(pgtypes.Format(pgtypes.Canonical, pgtypes.TimestampTZ, s.start))
	return fmt.Sprintf("%s = %s AND _yoda_seq BETWEEN %d AND %d", monthOfVersion, start, s.first, s.last)
}

// recount returns a span with its tally as it is now.
func (h history) recount(l *layout, s span) (span, error) {
	rows, err := h.collect("SELECT count(*), count(_yoda_to) FROM yoda_history.t WHERE %s", s.condition())
	if err == nil {
		s.tally = l.tallyOf(rows[0])
	}
	return s, err
}

func (h history) read(l *layout, s span) (pgtypes.Rows, error) {
	return h.query("SELECT %s FROM yoda_history.t WHERE %s", quoteAll(l.sources(), pgtypes.QuoteIdent), s.condition())
}

func findMonth(spans []span, month string) (span, bool) {
	at := slices.IndexFunc(spans, func(s span) bool { return s.month == month })
	if at < 0 {
		return span{}, false
	}
	return spans[at], true
}
