package emit

import (
	"context"
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// Tools ask the catalog about one table at a time. So that this costs little however many tables there are,
// a virtual relation is told which of its rows the query's equalities leave.

// Sifter is a session that can make use of that.
type Sifter interface {
	WantedRows(ctx context.Context, relation *catalog.Relation, wanted []catalog.Wanted) (pgtypes.Rows, error)
}

// pin is the value that a column has in each row of a query's FROM that passes its WHERE, unless an outer join has made it NULL.
type pin struct {
	value  plan.Expr
	byName bool
}

// equality lets what is known of one expression hold for a column.
type equality struct {
	from plan.Expr
	to   *plan.Column
}

// pinsOf looks at a chain of inner and left joins.
func pinsOf(q *plan.Select) map[*plan.Column]pin {
	equalities, scans := equalitiesIn(q.Where, nil), []*plan.Scan(nil)
	for source := q.From; source != nil; {
		item := source
		if join, is := source.(*plan.Join); !is {
			source = nil
		} else if item, source = join.Right, join.Left; join.Kind == plan.InnerJoin {
			equalities = append(equalities, equalitiesIn(join.On, nil)...)
		} else if join.Kind == plan.LeftJoin {
			equalities = append(equalities, equalitiesIn(join.On, join.Right)...)
		} else {
			return nil
		}
		if scan, is := item.(*plan.Scan); is && scan.Relation.Kind == catalog.Virtual {
			scans = append(scans, scan)
		}
	}
	if scans == nil {
		return nil
	}
	all := map[*plan.Column]pin{}
	for known := -1; known < len(all); {
		known = len(all)
		for _, e := range equalities {
			from, isColumn := e.from.(*plan.Column)
			if _, settled := all[e.to]; !settled && !isColumn {
				all[e.to] = pin{value: e.from}
			} else if other, follows := all[from]; !settled && follows {
				all[e.to] = other
			}
		}
		for _, scan := range scans {
			const oid, name = 0, 1
			if scan.Relation.Schema != catalog.SystemSchema || scan.Relation.Name != "pg_class" {
				continue
			}
			if named, has := all[scan.Columns[name]]; has && all[scan.Columns[oid]].value == nil {
				all[scan.Columns[oid]] = pin{named.value, true}
			}
		}
	}
	own := map[*plan.Column]pin{}
	for _, scan := range scans {
		for _, column := range scan.Columns {
			if p, has := all[column]; has {
				own[column] = p
			}
		}
	}
	return own
}

// equalitiesIn lists those of a condition. If only is not nil, they must be about its columns.
func equalitiesIn(condition plan.Expr, only plan.Source) (found []equality) {
	for _, term := range plan.Conjuncts(condition) {
		compare, is := term.(*plan.Compare)
		if !is || compare.Op != plan.Equal || sameness(compare.Left.Type()) == unlike {
			continue
		}
		left, right := bareColumn(compare.Left), bareColumn(compare.Right)
		for _, pair := range [][2]plan.Expr{{left, right}, {right, left}} {
			to, isColumn := pair[1].(*plan.Column)
			if _, fromColumn := pair[0].(*plan.Column); isColumn && (fromColumn || eval.Constant(pair[0])) && (only == nil || slices.Contains(only.Provides(), to)) {
				found = append(found, equality{pair[0], to})
			}
		}
	}
	return found
}

// Within each of these groups of types, values are equal only if they are identical, and a cast changes none.
const (
	unlike = iota
	texts
	integers
	oids
)

func sameness(t pgtypes.Type) int {
	switch t.OID {
	case pgtypes.TextOID, pgtypes.NameOID, pgtypes.CharOID, pgtypes.VarcharOID:
		return texts
	case pgtypes.Int2OID, pgtypes.Int4OID, pgtypes.Int8OID:
		return integers
	case pgtypes.OidOID, pgtypes.RegClassOID:
		return oids
	}
	return unlike
}

// bareColumn takes such a cast off a column.
func bareColumn(e plan.Expr) plan.Expr {
	if cast, is := e.(*plan.Cast); is && sameness(cast.T) == sameness(cast.Arg.Type()) && (sameness(cast.T) != texts || cast.T.OID == pgtypes.TextOID) {
		if column, is := cast.Arg.(*plan.Column); is {
			return column
		}
	}
	return e
}

// wantedRows returns nil unless something is known of a scan's columns.
func (p *printer) wantedRows(scan *plan.Scan) *Site {
	var wanted []catalog.Wanted
	var values []eval.Program
	for i, column := range scan.Columns {
		if known, has := p.pins[column]; has && p.inputs == 0 {
			if value, err := eval.Compile(known.value, nil); err == nil {
				wanted, values = append(wanted, catalog.Wanted{Column: i, ByName: known.byName}), append(values, value)
			}
		}
	}
	if wanted == nil {
		return nil
	}
	return &Site{Columns: typesOf(scan.Columns), Rows: func(frame *eval.Frame, _ []pgtypes.Value) (pgtypes.Rows, error) {
		sifter, sifts := frame.Session.(Sifter)
		now := slices.Clone(wanted)
		for i := 0; sifts && i < len(now); i++ {
			var err error
			now[i].Value, err = values[i](frame, nil)
			sifts = err == nil // Whether that fails the query is for the query to find.
		}
		if !sifts {
			return allRows(frame, scan.Relation)
		}
		return sifter.WantedRows(frame.Ctx, scan.Relation, now)
	}}
}

func allRows(frame *eval.Frame, relation *catalog.Relation) (pgtypes.Rows, error) {
	if frame.Session == nil {
		return nil, pgerr.Unsupported("reading %s outside a session", relation.Name)
	}
	return frame.Session.VirtualRows(frame.Ctx, relation)
}
