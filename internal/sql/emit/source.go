package emit

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// source prints an item of FROM, as a block that has nothing else.
func (p *printer) source(source plan.Source) *block {
	if join, is := source.(*plan.Join); is {
		return p.join(join, new([]plan.Expr))
	}
	for _, column := range source.Provides() {
		p.origins[column] = source
	}
	switch source := source.(type) {
	case *plan.Scan:
		if source.Relation.Kind != catalog.Table {
			return p.virtualScan(source)
		}
		return p.scan(source)
	case *plan.Derived:
		return p.derived(source.Query)
	case *plan.CTEScan:
		return p.readNamed(p.cte(source.CTE), source.Columns)
	case *plan.FuncScan:
		return p.funcScan(source)
	}
	panic(fmt.Sprintf("unknown source %T", source))
}

func (p *printer) scan(scan *plan.Scan) *block {
	alias := p.fresh("t")
	table, err := p.backend.Table(scan)
	if err != nil {
		p.fail(err)
		return &block{}
	}
	p.noteIndexes(scan.Relation)
	b := &block{from: table.Name + " AS " + alias}
	p.large = p.large || table.Large
	lineages := p.storedLineages(scan, table, alias)
	for i, column := range scan.Provides() {
		stored := table.Columns[i]
		v := storedValue(column.T, stored, alias+"."+stored.Name)
		v.notNull = !p.typed && i < len(scan.Columns) && scan.Relation.Columns[i].NotNull && !stored.Raw
		v.orderIndexed = !p.typed && i < len(scan.Columns) && hasOrderIndex(scan.Relation, scan.Relation.Columns[i])
		p.provide(b, column, v.following(lineages[i]))
	}
	if table.RowID != "" {
		p.searchable = append(p.searchable, searchable{scan, table, alias})
	}
	return b
}

func storedValue(t pgtypes.Type, stored StoredColumn, sql string) value {
	if stored.Presence {
		sql = fill("CASE WHEN $1 IS NOT NULL THEN 1 END", sql)
	}
	if stored.Raw || stored.Scale > maxScale {
		return rawValue(t, sql)
	}
	return value{t: t, sql: sql, decimal: decimal{precision: stored.Precision, scale: stored.Scale}}
}

// virtualScan reads a relation whose rows come from the session. The scans that want all of them share one copy, which SQLite can index.
func (p *printer) virtualScan(scan *plan.Scan) *block {
	relation := scan.Relation
	if p.threaded {
		p.refuse("reading %s.%s", relation.Schema, relation.Name)
		return &block{}
	}
	if site := p.wantedRows(scan); site != nil {
		return p.readNamed(p.copyOf(site), scan.Columns)
	}
	if p.virtual[relation] == nil {
		p.virtual[relation] = p.copyOf(&Site{
			Columns: typesOf(scan.Columns),
			Rows:    func(frame *eval.Frame, _ []pgtypes.Value) (pgtypes.Rows, error) { return allRows(frame, relation) },
		})
	}
	return p.readNamed(p.virtual[relation], scan.Columns)
}

func typesOf(columns []*plan.Column) []pgtypes.Type { return each(columns, (*plan.Column).Type) }

// derived prints a subquery in FROM. An output that nothing reads is left out, unless it is volatile.
func (p *printer) derived(q plan.Query) *block {
	p.onDemand++
	defer func() { p.onDemand-- }()
	inner, values := p.query(q)
	s := p.newStage()
	var effects []string
	for i, column := range q.Outputs() {
		if v := values[i]; p.read[column] || v.volatile {
			if values[i] = s.compute(v); !p.read[column] {
				effects = append(effects, fill("$1 IS NOT DISTINCT FROM $1", values[i].sql))
			}
		}
	}
	b := s.close(inner, false)
	for i, column := range q.Outputs() {
		p.provide(b, column, values[i])
	}
	if b.where = effects; len(effects) > 0 { // Reading them keeps the engine from dropping them.
		return p.newStage().close(b, true)
	}
	return b
}

// rowsCall spells the call of a site that yields rows, as an item of SQLite's FROM, and returns its columns.
func (p *printer) rowsCall(site *Site, args ...string) (from string, columns []value) {
	fits := slices.IndexFunc(RowsWidths, func(width int) bool { return width >= len(site.Columns) })
	if fits < 0 || len(args) > maxRowsArgs {
		p.refuse("a function in FROM with this many columns or arguments")
		fits = 0
	}
	alias := p.fresh("t")
	for i, t := range site.Columns {
		columns = append(columns, native(t, alias+".c"+strconv.Itoa(i)))
	}
	return call(RowsFunction(RowsWidths[fits]), append([]string{strconv.Itoa(p.site(site))}, args...)...) + " AS " + alias, columns
}

// madeOrder is the order of rows whose last column numbers them.
func madeOrder(columns []value) ordering {
	return ordering{orderAsMade, []term{{value: columns[len(columns)-1], use: forOrder}}}
}
