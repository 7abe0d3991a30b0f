package olap

import (
	"math"

	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// mostRows bounds a query's result by its tables' present sizes. It is infinite where it cannot tell.
func (s *tableSet) mostRows(q plan.Query) float64 {
	switch q := q.(type) {
	case *plan.With:
		return s.mostRows(q.Body)
	case *plan.SetOp:
		return s.mostRows(q.Left) + s.mostRows(q.Right)
	case *plan.Select:
		rows := s.mostRowsOf(q.From)
		switch {
		case q.Expand != nil:
			rows = math.Inf(1)
		case q.Group != nil && len(q.Group.Keys) == 0:
			rows = float64(max(len(q.Group.Sets), 1))
		case q.Group != nil:
			rows *= float64(max(len(q.Group.Sets), 1))
		}
		if limit, known := constantOf(q.Limit); known && !q.WithTies {
			return min(rows, limit)
		}
		return rows
	}
	return math.Inf(1)
}

// mostRowsOf is never zero, which times infinity would be no number.
func (s *tableSet) mostRowsOf(source plan.Source) float64 {
	switch source := source.(type) {
	case nil:
		return 1
	case *plan.Scan:
		if t := s.byOID[source.Relation.OID]; t != nil && source.Period != nil {
			return float64(t.Versions() + 1)
		} else if t != nil {
			return float64(t.Rows + 1)
		}
	case *plan.Derived:
		return s.mostRows(source.Query) + 1
	case *plan.Join:
		return s.mostRowsOf(source.Left) * s.mostRowsOf(source.Right)
	}
	return math.Inf(1)
}

func constantOf(e plan.Expr) (value float64, known bool) {
	if cast, is := e.(*plan.Cast); is && cast.Arg.Type().IsInteger() {
		return constantOf(cast.Arg)
	}
	if constant, is := e.(*plan.Const); is && !constant.Value.IsNull() {
		return float64(constant.Value.Int()), true
	}
	return 0, false
}
