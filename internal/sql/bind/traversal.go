package bind

import (
	"slices"
	"strconv"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// SEARCH and CYCLE add columns to a recursive query. The recursive term hands on those of the row that it came from,
// and a query above each term computes the new row's.

// depthField is the first field of a breadth-first order.
const depthField = "*DEPTH*"

// handedOn names an added column of the recursive reference, as no query can.
func handedOn(at int) string { return "\x00" + strconv.Itoa(at) }

// traversedUnion binds the rest of a recursive UNION that has either clause.
func (b *binder) traversedUnion(s *scope, entry *cteEntry, stmt *pg.SelectStmt, left plan.Query) *plan.SetOp {
	location, names := entry.node.Location, entry.columnNames()
	if stmt.Larg.Op != pg.SetOperation_SETOP_NONE {
		failAt(location, codes.FeatureNotSupported, "with a SEARCH or CYCLE clause, the left side of the UNION must be a SELECT")
	} else if stmt.Rarg.Op != pg.SetOperation_SETOP_NONE {
		failAt(location, codes.Syntax, "with a SEARCH or CYCLE clause, the right side of the UNION must be a SELECT")
	}
	t := b.traversal(s, entry.node, names)
	start := b.traversalStep(t, names, left)
	entry.outputs, entry.added = start.Outputs(), len(start.Targets)-len(names)
	self := recursiveReference(entry.cte.Name, stmt.Rarg.FromClause...)
	if self == "" || b.Printed {
		union := b.setOp(s, stmt, left)
		if self == "" && entry.selfUses > 0 {
			failAt(location, codes.FeatureNotSupported,
				`with a SEARCH or CYCLE clause, the recursive reference to WITH query "%s" must be at the top level of its right-hand SELECT`, entry.cte.Name)
		}
		entry.cte.Traversal = t
		return union
	}
	term := parse.ShallowCopy(stmt.Rarg)
	for i := range entry.added {
		column := pg.MakeColumnRefNode([]*pg.Node{pg.MakeStrNode(self), pg.MakeStrNode(handedOn(i))}, location)
		term.TargetList = append(slices.Clip(term.TargetList), pg.MakeResTargetNodeWithVal(column, location))
	}
	whole := parse.ShallowCopy(stmt)
	whole.Rarg = term
	union := b.setOp(s, whole, start)
	checkRecursiveTerm(union.Right, location)
	union.Right = b.traversalStep(t, names, union.Right)
	return union
}

// recursiveReference returns the name under which a FROM list has a WITH query, or nothing.
func recursiveReference(name string, from ...*pg.Node) string {
	for _, node := range from {
		if join := node.GetJoinExpr(); join != nil && join.Alias == nil {
			if found := recursiveReference(name, join.Larg, join.Rarg); found != "" {
				return found
			}
		} else if table := node.GetRangeVar(); table.GetRelname() == name && table.Schemaname == "" {
			if table.Alias != nil {
				return table.Alias.Aliasname
			}
			return name
		}
	}
	return ""
}

// traversal checks the clauses against the query's own columns.
func (b *binder) traversal(s *scope, written *pg.CommonTableExpr, names []string) *plan.Traversal {
	t, taken := &plan.Traversal{}, slices.Clone(names)
	add := func(what, name string, location int32) string {
		if slices.Contains(taken, name) {
			failAt(location, codes.Syntax, `%s column name "%s" already used in WITH query column list`, what, name)
		}
		taken = append(taken, name)
		return name
	}
	if search := written.SearchClause; search != nil {
		t.BreadthFirst, t.SearchBy = search.SearchBreadthFirst, positionsOf("search", search.SearchColList, names, search.Location)
		t.Order = add("search sequence", search.SearchSeqColumn, search.Location)
	}
	if cycle := written.CycleClause; cycle != nil {
		constants := s.in(&clause{name: "CYCLE"})
		marks := []plan.Expr{b.expr(constants, cycle.CycleMarkValue), b.expr(constants, cycle.CycleMarkDefault)}
		b.unify(marks, "CYCLE")
		b.requireOrder(marks[0], "equality")
		t.CycleOf, t.Cyclic, t.Acyclic = positionsOf("cycle", cycle.CycleColList, names, cycle.Location), marks[0], marks[1]
		t.Mark, t.Path = add("cycle mark", cycle.CycleMarkColumn, cycle.Location), add("cycle path", cycle.CyclePathColumn, cycle.Location)
	}
	return t
}

func positionsOf(clause string, listed []*pg.Node, names []string, location int32) (positions []int) {
	for _, name := range parse.Names(listed) {
		at := slices.Index(names, name)
		if at < 0 {
			failAt(location, codes.Syntax, `%s column "%s" not in WITH query column list`, clause, name)
		} else if slices.Contains(positions, at) {
			failAt(location, codes.DuplicateColumn, `%s column "%s" specified more than once`, clause, name)
		}
		positions = append(positions, at)
	}
	return positions
}

// traversalStep computes the added columns above a term. The recursive one has the earlier row's after its own.
func (b *binder) traversalStep(t *plan.Traversal, names []string, term plan.Query) *plan.Select {
	s, step := &scope{level: &level{}, clause: &targetClause}, &plan.Select{From: &plan.Derived{Query: term}}
	own, earlier := term.Outputs()[:len(names)], term.Outputs()[len(names):]
	isFirst := len(earlier) == 0
	yield := func(name string, e plan.Expr) { step.Targets = append(step.Targets, b.project(s, e, name)) }
	row := func(positions []int, fields ...namedExpr) plan.Expr {
		for _, at := range positions {
			fields = append(fields, namedExpr{name: names[at], expr: own[at]})
		}
		return b.noteRow(rowOf(fields))
	}
	for i, column := range own {
		yield(names[i], column)
	}
	switch {
	case t.SearchBy == nil:
	case !t.BreadthFirst && isFirst:
		yield(t.Order, b.formula(s, "ARRAY[$1]", row(t.SearchBy)))
	case !t.BreadthFirst:
		yield(t.Order, b.formula(s, "$2 || $1", row(t.SearchBy), earlier[0]))
	case isFirst:
		yield(t.Order, row(t.SearchBy, namedExpr{name: depthField, expr: &plan.Const{Value: pgtypes.IntValue(0), T: pgtypes.Int8}}))
	default:
		yield(t.Order, row(t.SearchBy, namedExpr{name: depthField, expr: b.formula(s, `($1)."`+depthField+`" + 1`, earlier[0])}))
	}
	switch {
	case t.CycleOf == nil:
	case isFirst:
		yield(t.Mark, t.Acyclic)
		yield(t.Path, b.formula(s, "ARRAY[$1]", row(t.CycleOf)))
	default:
		mark, path := earlier[len(earlier)-2], earlier[len(earlier)-1]
		step.Where = b.formula(s, "$1 <> $2", mark, t.Cyclic)
		yield(t.Mark, b.formula(s, "CASE WHEN $1 = ANY ($2) THEN $3 ELSE $4 END", row(t.CycleOf), path, t.Cyclic, t.Acyclic))
		yield(t.Path, b.formula(s, "$2 || $1", row(t.CycleOf), path))
	}
	return step
}

// formula binds an expression of the binder's own, whose parameters stand for values.
func (b *binder) formula(s *scope, sql string, values ...plan.Expr) plan.Expr {
	node, err := parse.Expr(sql)
	if err != nil {
		fail(err)
	}
	variables := &Variables{Params: map[*pg.ParamRef]Variable{}}
	parse.Walk(node, func(node *pg.Node) {
		if ref := node.GetParamRef(); ref != nil {
			variables.Params[ref] = Variable{Value: values[ref.Number-1]}
		}
	})
	defer func(outer *Variables, call *inlinedCall) { b.Variables, b.parameters = outer, call }(b.Variables, b.parameters)
	b.Variables, b.parameters = variables, nil
	return b.expr(s, node)
}
