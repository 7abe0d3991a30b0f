package depend

import (
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/sql/deparse"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// viewReader finds the relations and columns that a view's own text names, leaving out those of the views that it reads.
type viewReader struct {
	*Graph
	rule Object
	// inside holds the expression slots of the views that it reads.
	inside  map[*plan.Expr]bool
	columns map[*plan.Column]Object
	read    []*plan.Column
}

func (g *Graph) addView(view *catalog.Relation) {
	rule := Object{Class: RuleClass, OID: view.OID}
	g.add(rule, Relation(view.OID), Internal)
	g.addText(rule, view.Query, func() ([]int16, error) {
		stmt, err := deparse.BindView(g.catalog, view)
		if err == nil {
			r := &viewReader{Graph: g, rule: rule, inside: map[*plan.Expr]bool{}, columns: map[*plan.Column]Object{}}
			r.query(stmt.Query)
			r.addColumnsRead()
		}
		return nil, err
	})
}

func (r *viewReader) addColumnsRead() {
	for _, column := range r.read {
		if object, isStored := r.columns[column]; isStored {
			r.add(r.rule, object, Normal)
		}
	}
}

func (r *viewReader) query(q plan.Query) {
	r.sourcesOf(q)
	plan.EachSlot(q, func(slot *plan.Expr) {
		if !r.inside[slot] {
			r.expr(*slot)
		}
	})
}

func (r *viewReader) expr(e plan.Expr) {
	r.addMention(r.rule, e)
	switch e := e.(type) {
	case *plan.Column:
		r.read = append(r.read, e)
	case *plan.Subquery:
		r.query(e.Query)
	}
	for _, operand := range plan.Operands(e) {
		r.expr(operand)
	}
}

func (r *viewReader) sourcesOf(q plan.Query) {
	switch q := q.(type) {
	case *plan.Select:
		r.source(q.From)
		for _, window := range q.Windows {
			r.addMention(r.rule, &plan.Call{Proc: window.Proc})
		}
		for i := 0; q.Group != nil && i < len(q.Group.Aggregates); i++ {
			r.addMention(r.rule, &plan.Call{Proc: q.Group.Aggregates[i].Proc})
		}
	case *plan.SetOp:
		r.sourcesOf(q.Left)
		r.sourcesOf(q.Right)
	case *plan.With:
		for _, cte := range q.CTEs {
			r.sourcesOf(cte.Query)
		}
		r.sourcesOf(q.Body)
	}
}

func (r *viewReader) source(source plan.Source) {
	switch source := source.(type) {
	case *plan.Join:
		r.source(source.Left)
		r.source(source.Right)
	case *plan.Scan:
		r.relation(source.Relation, source.Columns)
	case *plan.Derived:
		if source.View == nil {
			r.sourcesOf(source.Query)
			return
		}
		r.relation(source.View, source.Provides())
		plan.EachSlot(source.Query, func(slot *plan.Expr) { r.inside[slot] = true })
	}
}

func (r *viewReader) relation(relation *catalog.Relation, columns []*plan.Column) {
	if relation.Kind == catalog.Virtual {
		return
	}
	r.add(r.rule, Relation(relation.OID), Normal)
	for i, column := range relation.Columns {
		r.columns[columns[i]] = Column(relation.OID, column.Num)
	}
}
