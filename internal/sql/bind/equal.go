package bind

import (
	"reflect"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// equal reports whether two expressions say the same, as GROUP BY and DISTINCT need to know.
func (b *binder) equal(x, y plan.Expr) bool {
	if x == y {
		return true
	}
	if reflect.TypeOf(x) != reflect.TypeOf(y) {
		return false
	}
	return (&matcher{binder: b}).match(reflect.ValueOf(x), reflect.ValueOf(y))
}

// matcher compares trees. Each binding of a subquery makes columns of its own, so inside a pair of
// subqueries, columns match if they were made in the same turn.
type matcher struct {
	*binder
	inside         bool
	firstX, firstY int
}

func (m *matcher) sameID(x, y int) bool {
	return x == y || m.inside && x >= m.firstX && x-m.firstX == y-m.firstY
}

func (m *matcher) match(x, y reflect.Value) bool {
	switch x.Kind() {
	case reflect.Interface:
		return x.IsNil() == y.IsNil() && (x.IsNil() || x.Elem().Type() == y.Elem().Type() && m.match(x.Elem(), y.Elem()))
	case reflect.Pointer:
		return x.Pointer() == y.Pointer() || !x.IsNil() && !y.IsNil() && m.matchNodes(x, y)
	case reflect.Slice:
		if x.Len() != y.Len() {
			return false
		}
		for i := range x.Len() {
			if !m.match(x.Index(i), y.Index(i)) {
				return false
			}
		}
		return true
	case reflect.Struct:
		if x.Type() == reflect.TypeFor[pgtypes.Value]() {
			return x.Equal(y)
		}
		for i := range x.NumField() {
			if !m.match(x.Field(i), y.Field(i)) {
				return false
			}
		}
		return true
	}
	return x.Equal(y)
}

func (m *matcher) matchNodes(x, y reflect.Value) bool {
	switch node := x.Interface().(type) {
	case *pgsig.Proc, *catalog.Relation:
		return false
	case *plan.Column:
		return m.sameID(node.ID, y.Interface().(*plan.Column).ID)
	case *plan.CTE:
		other := y.Interface().(*plan.CTE)
		return node.Name == other.Name && !node.Recursive && m.sameID(node.ID, other.ID) &&
			m.match(reflect.ValueOf(&node.Query).Elem(), reflect.ValueOf(&other.Query).Elem())
	case *plan.Cast:
		// Whether a cast was written matters only where it may cut a string short.
		other := y.Interface().(*plan.Cast)
		return node.T.OID == other.T.OID && node.T.Mod == other.T.Mod && (node.Explicit == other.Explicit || node.T.Mod == pgtypes.NoMod) &&
			m.match(x.Elem().FieldByName("Arg"), y.Elem().FieldByName("Arg"))
	case *plan.AnyOf:
		other := y.Interface().(*plan.AnyOf)
		test := &matcher{m.binder, true, node.Operand.ID, other.Operand.ID}
		return node.All == other.All && test.match(x.Elem().FieldByName("Test"), y.Elem().FieldByName("Test")) &&
			m.match(reflect.ValueOf(plan.Operands(node)), reflect.ValueOf(plan.Operands(other)))
	case *plan.Subquery:
		if !m.inside {
			m = &matcher{m.binder, true, m.firstIDs[node.Query], m.firstIDs[y.Interface().(*plan.Subquery).Query]}
		}
	}
	return m.match(x.Elem(), y.Elem())
}

// equalCalls compares two aggregate or window calls that have no result column yet, or the same one.
func equalCalls[T plan.Aggregate | plan.Window](b *binder, x, y *T) bool {
	return (&matcher{binder: b}).match(reflect.ValueOf(x), reflect.ValueOf(y))
}
