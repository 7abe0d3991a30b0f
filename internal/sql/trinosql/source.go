package trinosql

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// source prints an item of FROM, and returns its columns.
func (p *printer) source(source plan.Source) (block, scope) {
	switch source := source.(type) {
	case *plan.Scan:
		return p.scan(source)
	case *plan.Join:
		return p.join(source)
	case *plan.Derived:
		return p.query(source.Query, nil).as(source.Provides())
	case *plan.CTEScan:
		if p.ReadsCTEs = true; source.CTE.Query != nil && !source.CTE.Recursive {
			return p.query(source.CTE.Query, nil).as(source.Columns)
		}
	}
	p.refuse("a function in FROM, or a recursive query")
	return block{}, scope{}
}

func (p *printer) join(join *plan.Join) (block, scope) {
	left, columns := p.source(join.Left)
	right, more := p.source(join.Right)
	maps.Copy(columns, more)
	on := "true"
	if join.On != nil {
		p.columns, p.subqueries = columns, false
		on = p.expr(join.On).sql
	}
	return block{from: fmt.Sprintf("(%s %s JOIN %s ON %s)", left.from, join.Kind, right.from, on), order: slices.Concat(left.order, right.order)}, columns
}

func (p *printer) scan(scan *plan.Scan) (block, scope) {
	if p.Scans = append(p.Scans, scan); len(p.Scans) > maxScans {
		p.refuse("a query of so many tables")
	}
	table, err := p.Tables(scan)
	if err != nil || scan.RowID != nil {
		p.fail(err)
		p.refuse("a read that locks rows")
		return block{}, scope{}
	}
	s, columns := p.newStage(), scope{}
	for i, column := range scan.Provides() {
		columns[column] = p.lazily(func() value { return p.stored(column.T, s.alias, table.Columns[i]) })
	}
	history := table.Columns[len(scan.Columns):]
	rows := block{from: fmt.Sprintf("%s FOR VERSION AS OF %d", Name(table.Name[:]...), table.Snapshot), where: p.visible(table, history)}
	return block{from: s.around(rows.selecting([]string{"*"})), order: []string{s.alias + "." + history[catalog.HistorySeq].Name}}, columns
}

func (p *printer) stored(t pgtypes.Type, alias string, c Column) value {
	v := p.of(t, alias+"."+Name(c.Name))
	switch v.isStored = true; {
	case c.IsAbsent:
		return p.literal(t, pgtypes.Null)
	case c.HasExtremes, c.Overflow != "" && c.Precision == 0, c.Scale > maxScale:
		return p.refuse("some values of column %q", c.Name)
	case c.Overflow != "":
		v.sql = fmt.Sprintf("coalesce(%s.%s, %s)", alias, Name(c.Overflow), cast(v.sql, string(text)))
	case c.Precision > 0:
		v.form, v.digits = decimal, digits{c.Precision - c.Scale, c.Scale}
	case t.OID == pgtypes.Float4OID:
		v.sql = cast(v.sql, string(double))
	}
	return v
}

// visible is the condition for the versions that a scan shows.
func (p *printer) visible(table Table, history []Column) string {
	from, to := history[catalog.HistoryFrom], history[catalog.HistoryTo]
	var terms []string
	if table.Present || table.Period != nil {
		terms = append(terms, history[catalog.HistoryOperation].Name+" <> 'D'")
	}
	switch period := table.Period; {
	case table.Present:
		terms = append(terms, to.Name+" IS NULL")
	case period == nil:
	case period.Last < period.First:
		terms = append(terms, "false")
	default:
		first, last := min(max(period.First, firstTime), lastTime), min(max(period.Last, firstTime), lastTime)
		if to.HasExtremes || from.HasExtremes && last != period.Last {
			p.refuse("a period of versions whose times are so far away")
		}
		ends := to.Name + " > " + timeLiteral(zoned, first)
		terms = append(terms, from.Name+" <= "+timeLiteral(zoned, last), "("+to.Name+" IS NULL OR "+ends+")")
		if period.First != period.Last {
			terms = append(terms, fmt.Sprintf("(%s IS NULL OR %[1]s > %s)", to.Name, from.Name))
		}
	}
	if len(table.Without) > 0 {
		numbers := each(table.Without, func(seq int64) string { return strconv.FormatInt(seq, 10) })
		terms = append(terms, history[catalog.HistorySeq].Name+" NOT IN ("+strings.Join(numbers, ", ")+")")
	}
	return strings.Join(terms, " AND ")
}
