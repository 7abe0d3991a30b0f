package plan

// ReplaceScans puts what replace returns in the place of each scan in q, subqueries included. That must provide the
// scan's columns that are read. Only the owner of a tree that is not shared yet may call it.
func ReplaceScans(q Query, replace func(*Scan) Source) {
	queries := []Query{q}
	WalkQuery(q, func(e Expr) bool {
		if subquery, is := e.(*Subquery); is {
			queries = append(queries, subquery.Query)
		}
		return true
	})
	for _, query := range queries {
		scanReplacer(replace).query(query)
	}
}

type scanReplacer func(*Scan) Source

func (r scanReplacer) query(q Query) {
	switch q := q.(type) {
	case *Select:
		q.From = r.source(q.From)
	case *SetOp:
		r.query(q.Left)
		r.query(q.Right)
	case *With:
		for _, cte := range q.CTEs {
			r.query(cte.Query)
		}
		r.query(q.Body)
	}
}

func (r scanReplacer) source(s Source) Source {
	switch s := s.(type) {
	case *Scan:
		return r(s)
	case *Derived:
		r.query(s.Query)
	case *Join:
		s.Left, s.Right = r.source(s.Left), r.source(s.Right)
	}
	return s
}
