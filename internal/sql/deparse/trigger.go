package deparse

import (
	"fmt"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/bind"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// BindCondition binds a trigger's stored WHEN.
func BindCondition(c *catalog.Catalog, text string, table *catalog.Relation) (bind.Condition, error) {
	node, err := parse.Expr(text)
	if err != nil {
		return bind.Condition{}, withoutPosition(err)
	}
	when, err := Binder(c).TriggerCondition(node, table)
	return when, withoutPosition(err)
}

// Condition prints a trigger's WHEN.
func (p Printer) Condition(when bind.Condition, table *catalog.Relation) string {
	w := p.newWriter()
	for name, columns := range map[string][]*plan.Column{"old": when.Old, "new": when.New} {
		for i, column := range columns {
			w.define(column, name+"."+pgtypes.QuoteIdent(w.columnName(table, i)))
		}
	}
	var withWholeRows func(e plan.Expr) plan.Expr
	withWholeRows = func(e plan.Expr) plan.Expr {
		if row, is := e.(*plan.Row); is && row.T.Def.RowType != 0 && len(row.Fields) > 0 {
			whole := &plan.Column{T: row.T}
			w.define(whole, choose(row.Fields[0] == plan.Expr(when.Old[0]), "old.*", "new.*"))
			return whole
		}
		return plan.Map(e, withWholeRows)
	}
	w.bare(withWholeRows(when.Expr))
	return string(w.out)
}

// When prints the stored WHEN of a trigger that has one.
func (p Printer) When(table *catalog.Relation, trigger *catalog.Trigger) (string, error) {
	when, err := BindCondition(p.Catalog, trigger.When, table)
	if err != nil {
		return "", err
	}
	return p.Condition(when, table), nil
}

// TriggerAction is the EXECUTE FUNCTION clause.
func (p Printer) TriggerAction(trigger *catalog.Trigger) string {
	arguments := make([]string, len(trigger.Arguments))
	for i, argument := range trigger.Arguments {
		arguments[i] = literal(argument)
	}
	name := pgtypes.QuoteIdent(trigger.FunctionName)
	if f := p.Catalog.Routine(trigger.Function, trigger.FunctionName); f != nil {
		name = p.RoutineName(f)
	}
	return "EXECUTE FUNCTION " + name + "(" + strings.Join(arguments, ", ") + ")"
}

// TriggerDef is pg_get_triggerdef.
func (p Printer) TriggerDef(table *catalog.Relation, trigger *catalog.Trigger) (string, error) {
	var events, columns []string
	for _, num := range trigger.Columns {
		columns = append(columns, table.Column(num).Name)
	}
	for _, event := range trigger.Events {
		events = append(events, string(event)+choose(event == catalog.Update && columns != nil, " OF "+quoteAll(columns), ""))
	}
	text := fmt.Sprintf("CREATE %sTRIGGER %s %s %s ON %s ", choose(trigger.Constraint != nil, "CONSTRAINT ", ""), pgtypes.QuoteIdent(trigger.Name),
		trigger.Timing, strings.Join(events, " OR "), choose(p.Pretty, p.Relation(table.Schema, table.Name), Qualified(table.Schema, table.Name)))
	if c := trigger.Constraint; c != nil {
		if other := p.Catalog.Relation(c.RefTable); other != nil {
			text += "FROM " + p.Relation(other.Schema, other.Name) + " "
		}
		text += choose(c.Deferrable, "", "NOT ") + "DEFERRABLE INITIALLY " + choose(c.InitiallyDeferred, "DEFERRED ", "IMMEDIATE ")
	}
	if trigger.OldTable+trigger.NewTable != "" {
		text += "REFERENCING " + choose(trigger.OldTable != "", "OLD TABLE AS "+pgtypes.QuoteIdent(trigger.OldTable)+" ", "") +
			choose(trigger.NewTable != "", "NEW TABLE AS "+pgtypes.QuoteIdent(trigger.NewTable)+" ", "")
	}
	if text += "FOR EACH " + trigger.Level() + " "; trigger.When != "" {
		when, err := p.When(table, trigger)
		if err != nil {
			return "", err
		}
		text += "WHEN (" + when + ") "
	}
	return text + p.TriggerAction(trigger), nil
}

// Trigger finds a trigger, with its relation, by its OID or by that of its constraint.
func (n Names) Trigger(oid pgtypes.OID) (*catalog.Relation, *catalog.Trigger) {
	if table := n.directory().owners[oid]; table != nil {
		for _, trigger := range table.Triggers {
			if trigger.OID == oid || trigger.Constraint != nil && trigger.Constraint.OID == oid {
				return table, trigger
			}
		}
	}
	return nil, nil
}
