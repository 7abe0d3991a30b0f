package emit

import (
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// join prints a join. where holds the conditions that its rows must pass; it may take some to apply earlier.
func (p *printer) join(join *plan.Join, where *[]plan.Expr) *block {
	keepsLeft := join.Kind == plan.InnerJoin || join.Kind == plan.LeftJoin
	var left *block
	if nested, is := join.Left.(*plan.Join); is && keepsLeft {
		left = p.join(nested, where)
	} else {
		left = p.source(join.Left)
	}
	lateral, on := readsAny(join.Right, left.scope), plan.Conjuncts(join.On)
	scan, isFunction := join.Right.(*plan.FuncScan)
	if lateral && p.reordersFilters {
		left = p.filterFirst(left, where)
	}
	if lateral && isFunction && join.Kind == plan.InnerJoin && !p.hostsGo {
		b := p.expand(p.filterFirst(left, &on), scan)
		b.where = p.conditions(on)
		return p.newStage().close(b, true)
	}

	restore := func() {}
	if derived, is := join.Right.(*plan.Derived); is && lateral {
		restore = p.guardOuterZeros(derived.Query)
	}
	p.level += flag(lateral)
	right := p.source(join.Right)
	restore()
	p.level -= flag(lateral)
	switch {
	case lateral && isFunction && p.hostsGo:
	case lateral:
		right.where, on = p.conditions(on), nil
		right = p.lateral(right)
	case right.joined || isFunction:
		s := p.newStage()
		s.fenced = isFunction // so that it runs once, and SQLite can index its rows
		right = s.close(right, true)
	}
	b := &block{from: p.joinSQL(join.Kind, left, right, on), joined: true, scope: slices.Concat(left.scope, right.scope)}
	if join.Kind == plan.LeftJoin || join.Kind == plan.FullJoin {
		p.makeNullable(right)
	}
	switch {
	case !keepsLeft:
		p.makeNullable(left)
	case lateral:
		b.order = ordering{left.order.kind, slices.Concat(left.order.terms, right.order.whole())}
	case left.order.kind != orderAsMade:
		b.order = left.order
	}
	return b
}

func (p *printer) joinSQL(kind plan.JoinKind, left, right *block, on []plan.Expr) string {
	conditions := p.conditions(on)
	switch kind {
	case plan.InnerJoin:
		conditions = append(p.lookups(on, nil), conditions...)
	case plan.LeftJoin:
		conditions = append(p.lookups(on, right), conditions...)
	}
	if len(conditions) == 0 {
		if kind == plan.InnerJoin {
			return left.from + p.freeJoin + right.from
		}
		conditions = []string{p.boolean(true)}
	}
	return left.from + " " + string(kind) + " JOIN " + right.from + " ON " + joinBalanced(conditions, " AND ")
}

// filterFirst takes the conditions that read only b, and applies them. Postgres does so before a lateral item,
// which may fail on the rows that they reject.
func (p *printer) filterFirst(b *block, conditions *[]plan.Expr) *block {
	var early, late []plan.Expr
	for _, condition := range *conditions {
		confined := true
		plan.Walk(condition, func(e plan.Expr) bool {
			switch e := e.(type) {
			case *plan.Column:
				confined = confined && slices.Contains(b.scope, e)
			case *plan.Call:
				confined = confined && e.Proc.Volatility != pgsig.Volatile
			}
			return confined
		})
		if confined {
			early = append(early, condition)
		} else {
			late = append(late, condition)
		}
	}
	if len(early) == 0 {
		return b
	}
	*conditions, b.where = late, p.conditions(early)
	return p.newStage().close(b, true)
}

func (p *printer) makeNullable(b *block) {
	nullable := func(v value) value {
		v.notNull, v.outer = false, true
		return p.withoutDoubtfulLineage(v)
	}
	for _, column := range b.scope {
		p.bound[column] = nullable(p.bound[column])
	}
	b.order.terms = carryTerms(b.order.terms, nullable)
}

func readsAny(source plan.Source, columns []*plan.Column) (found bool) {
	if derived, is := source.(*plan.Derived); is && !derived.Lateral {
		return false
	}
	plan.WalkQuery(&plan.Select{From: source}, func(e plan.Expr) bool {
		column, is := e.(*plan.Column)
		found = found || is && slices.Contains(columns, column)
		return !found
	})
	return found
}

// lateral turns a block that reads the items to its left into one more item.
func (p *printer) lateral(inner *block) *block {
	if p.lateralJoins {
		b := p.newStage().close(inner, true)
		b.from = "LATERAL " + b.from
		return b
	}
	// SQLite lets only a function's argument read them, so a subquery there packs the rows and the function unpacks them.
	inner = p.newStage().close(inner, true)
	values := each(inner.scope, func(column *plan.Column) value { return p.bound[column] })
	packed := p.aggregateInGo(&aggregateCall{args: values, order: inner.order.whole(), result: pgtypes.Bytea, from: inner}, newRowPacker)
	columns := append(typesOf(inner.scope), pgtypes.Int8)
	from, outputs := p.rowsCall(&Site{Args: []Input{{Type: pgtypes.Bytea}}, Columns: columns, Rows: rowUnpacker(len(values))}, packed.sql)
	p.bind(inner.scope, outputs)
	b := &block{from: from, scope: inner.scope}
	if len(inner.order.whole()) > 0 {
		b.order = madeOrder(outputs)
	}
	return b
}
