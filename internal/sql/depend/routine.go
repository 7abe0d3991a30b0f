package depend

import (
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/deparse"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// Routine identifies a function or procedure.
func Routine(oid pgtypes.OID) Object { return Object{Class: RoutineClass, OID: oid} }

// Trigger identifies a trigger.
func Trigger(table, oid pgtypes.OID) Object {
	return Object{Class: TriggerClass, OID: table, Part: oid}
}

// addRoutine leaves a quoted body out, as Postgres does.
func (g *Graph) addRoutine(f *catalog.Routine) {
	self := Routine(f.OID)
	g.addSchema(self, f.Schema)
	types := []pgtypes.OID{f.Definition.Returns}
	for _, parameter := range f.Definition.Parameters {
		types = append(types, parameter.Type)
		g.addExpr(self, nil, parameter.Default)
	}
	for _, oid := range slices.Concat(types, f.Definition.Uses) {
		if t, isType := g.catalog.TypeOf(oid); isType {
			g.addType(self, t)
		} else if g.catalog.Relation(oid) != nil {
			g.add(self, Relation(oid), Normal)
		} else if oid != f.OID && g.catalog.Routine(oid, "") != nil {
			g.add(self, Routine(oid), Normal)
		}
	}
	for _, column := range f.Definition.Columns {
		if relation := g.catalog.Relation(column.Relation); relation != nil && relation.Kind != catalog.Virtual {
			g.add(self, Column(column.Relation, column.Num), Normal)
		}
	}
}

func (g *Graph) addTriggers(table *catalog.Relation) {
	for _, trigger := range table.Triggers {
		self := Trigger(table.OID, trigger.OID)
		g.add(self, Relation(table.OID), Auto)
		if trigger.Function >= catalog.FirstUserOID {
			g.add(self, Routine(trigger.Function), Normal)
		}
		if trigger.Constraint != nil && trigger.Constraint.RefTable != 0 {
			g.add(self, Relation(trigger.Constraint.RefTable), Auto)
		}
		for _, num := range trigger.Columns {
			g.add(self, Column(table.OID, num), Normal)
		}
		if trigger.When == "" {
			continue
		}
		if when, err := deparse.BindCondition(g.catalog, trigger.When, table); err == nil {
			plan.Walk(when.Expr, func(e plan.Expr) bool {
				if column, is := e.(*plan.Column); is && column.Num != 0 {
					g.add(self, Column(table.OID, column.Num), Normal)
				}
				g.addMention(self, e)
				row, isRow := e.(*plan.Row)
				return !isRow || row.T.Def.RowType == 0
			})
		}
	}
}
