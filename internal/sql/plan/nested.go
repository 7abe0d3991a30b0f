package plan

// EachQuery calls visit on q and on every query in it, at any depth, the outer ones first.
func EachQuery(q Query, visit func(Query)) {
	eachInFrom(q, visit)
	WalkQuery(q, func(e Expr) bool {
		if subquery, is := e.(*Subquery); is {
			eachInFrom(subquery.Query, visit)
		}
		return true
	})
}

// eachInFrom is EachQuery without the subqueries in expressions.
func eachInFrom(q Query, visit func(Query)) {
	if q == nil {
		return
	}
	switch visit(q); q := q.(type) {
	case *Select:
		EachSource(&q.From, func(source *Source) {
			if derived, is := (*source).(*Derived); is {
				eachInFrom(derived.Query, visit)
			}
		})
	case *SetOp:
		eachInFrom(q.Left, visit)
		eachInFrom(q.Right, visit)
	case *With:
		for _, cte := range q.CTEs {
			eachInFrom(cte.Query, visit)
		}
		eachInFrom(q.Body, visit)
	}
}

// EachSource calls visit on each field that holds an item of one FROM, or a join of them. Only the binder may store into those.
func EachSource(from *Source, visit func(*Source)) {
	if join, is := (*from).(*Join); is {
		EachSource(&join.Left, visit)
		EachSource(&join.Right, visit)
	}
	if *from != nil {
		visit(from)
	}
}
