package trinosql

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// block is a FROM with its WHERE. Either may be empty.
type block struct {
	from, where string
	// order has the numbers of the versions that each row is made of, as far as they are known.
	order []string
}

func (b block) selecting(list []string) string {
	sql := "SELECT " + choose(len(list) > 0, strings.Join(list, ", "), "true")
	if b.from != "" {
		sql += " FROM " + b.from
	}
	if b.where != "" {
		sql += " WHERE " + b.where
	}
	return sql
}

// stage is the select list of a subquery in FROM.
type stage struct {
	alias string
	list  []string
}

func (p *printer) newStage() *stage {
	p.aliases++
	return &stage{alias: fmt.Sprint("t", p.aliases)}
}

// add returns how the query around it reads some SQL.
func (s *stage) add(sql string) string {
	name := fmt.Sprint("c", len(s.list)+1)
	s.list = append(s.list, sql+" AS "+name)
	return s.alias + "." + name
}

func (s *stage) put(v value) value {
	if v.refusal != nil {
		return v
	}
	if v.sql = s.add(v.sql); v.shown != "" {
		v.shown = s.add(v.shown)
	}
	return v
}

func (s *stage) around(sql string) string { return "(" + sql + ") " + s.alias }

// filtered prints FROM and WHERE, and puts their columns in scope. Only the terms of WHERE may read those of an outer query.
func (p *printer) filtered(q *plan.Select, outer scope) (b block) {
	own := scope{}
	if q.From != nil {
		b, own = p.source(q.From)
	}
	if q.Where != nil {
		p.columns, p.subqueries = maps.Clone(own), outer == nil
		maps.Copy(p.columns, outer)
		b.where = p.expr(q.Where).sql
	}
	p.columns, p.subqueries = own, false
	return b
}

// relation is a printed query, as an item of FROM.
type relation struct {
	block
	outputs []value
}

func (r relation) as(columns []*plan.Column) (block, scope) {
	provided := scope{}
	for i, v := range r.outputs {
		provided[columns[i]] = v
	}
	return r.block, provided
}

// query leaves the scope as it was.
func (p *printer) query(q plan.Query, outer scope) relation {
	defer func(columns scope, subqueries bool) { p.columns, p.subqueries = columns, subqueries }(p.columns, p.subqueries)
	if p.err == nil {
		switch q := q.(type) {
		case *plan.With:
			return p.query(q.Body, nil)
		case *plan.Select:
			return p.selection(q, outer)
		case *plan.SetOp:
			return p.setOp(q)
		}
	}
	return relation{outputs: slices.Repeat([]value{p.refuse("VALUES")}, len(q.Outputs()))}
}

func (p *printer) selection(q *plan.Select, outer scope) (r relation) {
	isDistinct := q.DistinctOn != nil
	if offset, is := q.Offset.(*plan.Const); is && offset.Value == pgtypes.IntValue(0) {
		p.fenced = true
	} else if q.Offset != nil {
		p.refuse("OFFSET in a subquery")
	}
	if len(q.Windows)+len(q.Expand)+len(q.OrderBy) > 0 || q.Limit != nil || isDistinct && !slices.Equal(q.DistinctOn, q.Outputs()) {
		p.refuse("a subquery with a window, an order, a limit or a set-returning function")
	}
	b := p.filtered(q, outer)
	if q.Group != nil {
		if b = p.grouped(b, q.Group, false); q.Group.Having != nil {
			p.subqueries = true
			b.where = p.expr(q.Group.Having).sql
		}
	}
	s := p.newStage()
	p.subqueries = outer == nil
	for _, target := range q.Targets {
		v := p.lazily(func() value { return p.expr(target.Expr) })
		if isDistinct && (v.refusal != nil || !isOwnKey(v)) || v.refusal != nil && plan.IsVolatile(target.Expr) {
			p.refuse("this select list of a subquery")
		}
		r.outputs = append(r.outputs, s.put(v))
	}
	if isDistinct && len(s.list) > 0 {
		s.list[0] = "DISTINCT " + s.list[0]
	} else if outer == nil {
		r.order = each(b.order, s.add)
	}
	r.from = s.around(b.selecting(s.list))
	return r
}

func (p *printer) setOp(q *plan.SetOp) (r relation) {
	onlyAppends := q.Kind == plan.Union && q.All
	if q.All && !onlyAppends {
		p.refuse("%s ALL", q.Kind)
	}
	left, right := p.query(q.Left, nil), p.query(q.Right, nil)
	s, other := p.newStage(), &stage{}
	for i, column := range q.Columns {
		v := p.lazily(func() value {
			both := []value{left.outputs[i], right.outputs[i]}
			if both[0].refusal != nil || both[1].refusal != nil {
				return p.refuse("a column of %s", q.Kind)
			}
			v, both := p.unified(column.T, both)
			if v.sql = s.add(both[0].sql); hasShown(both...) {
				v.shown = s.add(both[0].shownScale())
			}
			if other.add(both[1].sql); v.shown != "" {
				other.add(both[1].shownScale())
			}
			return v
		})
		if r.outputs = append(r.outputs, v); !onlyAppends && (v.refusal != nil || !isOwnKey(v)) {
			p.refuse("%s of values of type %s", q.Kind, column.T)
		}
	}
	r.from = s.around(left.selecting(s.list) + " " + string(q.Kind) + choose(q.All, " ALL ", " ") + right.selecting(other.list))
	return r
}

func (p *printer) subquery(e *plan.Subquery) value {
	if !p.subqueries || p.Careful {
		return p.refuse("a subquery in this place")
	}
	var outer scope
	if plan.Reads(&plan.Subquery{Query: e.Query}, func(column *plan.Column) bool { _, is := p.columns[column]; return is }) {
		if outer = p.columns; !joinsPlainly(e) {
			return p.refuse("this correlated subquery")
		}
	}
	r := p.query(e.Query, outer)
	if e.Kind == plan.ExistsSubquery {
		return truth("EXISTS (" + r.selecting(nil) + ")")
	}
	test, compares := e.Test.(*plan.Compare)
	switch isAll := e.Kind == plan.AllSubquery; {
	case e.Kind == plan.ScalarSubquery && r.outputs[0].shown == "":
		v := r.outputs[0]
		if v.refusal != nil {
			return p.fail(v.refusal)
		} else if !hasOneRow(e.Query) {
			p.mayFail()
		}
		v.sql = "(" + r.selecting([]string{v.sql}) + ")"
		return v
	case compares && isMembership(test.Op, isAll):
		left, around := p.expr(test.Left), p.columns
		_, p.columns = r.as(e.Query.Outputs())
		keys := p.keys(equality, left, p.expr(test.Right))
		p.columns = around
		return truth(keys[0] + choose(isAll, " NOT", "") + " IN (" + r.selecting(keys[1:]) + ")")
	}
	return p.refuse("this subquery")
}

func hasOneRow(q plan.Query) bool {
	s, is := q.(*plan.Select)
	return is && (s.From == nil || s.Group != nil && len(s.Group.Keys) == 0)
}

// joinsPlainly reports whether a correlated subquery is of the two kinds that Trino is known to turn into joins rightly.
func joinsPlainly(e *plan.Subquery) bool {
	q, is := e.Query.(*plan.Select)
	if !is || q.DistinctOn != nil || q.From == nil {
		return false
	} else if q.Group == nil {
		return e.Kind == plan.ExistsSubquery
	}
	return e.Kind == plan.ScalarSubquery && hasOneRow(q) && q.Group.Having == nil &&
		!slices.ContainsFunc(q.Group.Aggregates, func(a *plan.Aggregate) bool { return a.Distinct || a.Filter != nil })
}
