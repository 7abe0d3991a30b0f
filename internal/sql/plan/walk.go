package plan

// Map returns a copy of e in which f has replaced each direct operand, or e itself if it has none.
// It does not enter a subquery's Query, nor the Test of an AnyOf, which is closed.
func Map(e Expr, f func(Expr) Expr) Expr {
	switch e := e.(type) {
	case *Call:
		c := *e
		c.Args = mapEach(e.Args, f)
		return &c
	case *Cast:
		return &Cast{f(e.Arg), e.T, e.Explicit, e.Comparing, e.Domains}
	case *Compare:
		return &Compare{e.Op, f(e.Left), f(e.Right)}
	case *Collate:
		return &Collate{f(e.Arg), e.Name}
	case *Logic:
		return &Logic{e.Or, mapEach(e.Args, f)}
	case *Not:
		return &Not{f(e.Arg)}
	case *IsNull:
		return &IsNull{f(e.Arg), e.Negate}
	case *Case:
		whens := make([]When, len(e.Whens))
		for i, when := range e.Whens {
			whens[i] = When{f(when.Cond), f(when.Then)}
		}
		return &Case{whens, f(e.Else), e.T}
	case *Coalesce:
		return &Coalesce{mapEach(e.Args, f), e.T}
	case *NullIf:
		return &NullIf{f(e.Left), f(e.Right)}
	case *MinMax:
		return &MinMax{e.Greatest, mapEach(e.Args, f), e.T}
	case *In:
		return &In{f(e.Arg), mapEach(e.List, f)}
	case *AnyOf:
		return &AnyOf{e.All, f(e.Left), f(e.Array), e.Operand, e.Elem, e.Test}
	case *Subquery:
		return &Subquery{e.Kind, e.Query, mapOptional(e.Test, f), e.T}
	case *Array:
		return &Array{mapEach(e.Elems, f), e.T}
	case *Row:
		return &Row{mapEach(e.Fields, f), e.T}
	case *Field:
		return &Field{f(e.Arg), e.Index}
	case *Subscript:
		arg, bounds := f(e.Arg), make([]Bounds, len(e.Bounds))
		for i, b := range e.Bounds {
			bounds[i] = Bounds{mapOptional(b.Lower, f), mapOptional(b.Upper, f)}
		}
		return &Subscript{arg, bounds, e.Slice, e.T}
	}
	return e
}

func mapOptional(e Expr, f func(Expr) Expr) Expr {
	if e == nil {
		return nil
	}
	return f(e)
}

func mapEach(exprs []Expr, f func(Expr) Expr) []Expr {
	mapped := make([]Expr, len(exprs))
	for i, e := range exprs {
		mapped[i] = mapOptional(e, f)
	}
	return mapped
}

// Operands returns the expressions that Map would visit, in order.
func Operands(e Expr) []Expr {
	var operands []Expr
	Map(e, func(operand Expr) Expr {
		operands = append(operands, operand)
		return operand
	})
	return operands
}

// Walk calls visit on e and everything in it, subqueries included. Where visit returns false it goes no deeper.
func Walk(e Expr, visit func(Expr) bool) {
	if e == nil || !visit(e) {
		return
	}
	if subquery, is := e.(*Subquery); is {
		WalkQuery(subquery.Query, visit)
	}
	for _, operand := range Operands(e) {
		Walk(operand, visit)
	}
}

// WalkQuery walks every expression in q.
func WalkQuery(q Query, visit func(Expr) bool) {
	EachSlot(q, func(slot *Expr) { Walk(*slot, visit) })
}

// EachSlot calls visit on each field that holds an expression, in q and in the queries of its FROM and WITH.
// Only the binder, which still owns the tree, may store into the slots.
func EachSlot(q Query, visit func(*Expr)) {
	slots(func(slot *Expr) {
		if *slot != nil {
			visit(slot)
		}
	}).query(q)
}

type slots func(*Expr)

func (visit slots) query(q Query) {
	switch q := q.(type) {
	case *Select:
		visit.selection(q)
	case *SetOp:
		visit.query(q.Left)
		visit.query(q.Right)
	case *Values:
		for _, row := range q.Rows {
			visit.list(row)
		}
	case *With:
		for _, cte := range q.CTEs {
			visit.query(cte.Query)
		}
		visit.query(q.Body)
	}
}

func (visit slots) selection(q *Select) {
	visit.source(q.From)
	visit(&q.Where)
	if q.Group != nil {
		visit.projections(q.Group.Keys)
		for _, aggregate := range q.Group.Aggregates {
			visit.list(aggregate.Args)
			visit(&aggregate.Filter)
			visit.sortKeys(aggregate.OrderBy)
		}
		visit(&q.Group.Having)
	}
	for _, window := range q.Windows {
		visit.list(window.Args)
		visit(&window.Filter)
		visit.list(window.PartitionBy)
		visit.sortKeys(window.OrderBy)
		visit(&window.Frame.Start.Offset)
		visit(&window.Frame.End.Offset)
	}
	for _, scan := range q.Expand {
		visit.source(scan)
	}
	visit.projections(q.Targets)
	visit.projections(q.Extras)
	visit.sortKeys(q.OrderBy)
	visit(&q.Offset)
	visit(&q.Limit)
}

func (visit slots) source(s Source) {
	switch s := s.(type) {
	case *Scan:
		if s.Period != nil {
			visit(&s.Period.From)
			visit(&s.Period.To)
		}
	case *Derived:
		visit.query(s.Query)
	case *FuncScan:
		for i := range s.Funcs {
			visit(&s.Funcs[i].Expr)
		}
	case *Join:
		visit.source(s.Left)
		visit.source(s.Right)
		visit(&s.On)
	}
}

func (visit slots) list(exprs []Expr) {
	for i := range exprs {
		visit(&exprs[i])
	}
}

func (visit slots) projections(projections []Projection) {
	for i := range projections {
		visit(&projections[i].Expr)
	}
}

func (visit slots) sortKeys(keys []SortKey) {
	for i := range keys {
		visit(&keys[i].Expr)
	}
}

// Conjuncts splits a condition at its ANDs. A nil condition has none.
func Conjuncts(e Expr) []Expr {
	logic, isLogic := e.(*Logic)
	switch {
	case e == nil:
		return nil
	case !isLogic || logic.Or:
		return []Expr{e}
	}
	var all []Expr
	for _, arg := range logic.Args {
		all = append(all, Conjuncts(arg)...)
	}
	return all
}
