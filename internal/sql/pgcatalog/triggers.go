package pgcatalog

import (
	"cmp"
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func init() {
	listers["pg_trigger"], listers["triggers"] = (*listing).triggers, (*listing).standardTriggers
	listers["triggered_update_columns"] = (*listing).triggeredColumns
	register(pretty(triggerDefinition), "pg_get_triggerdef")
}

func triggerDefinition(in invocation) (pgtypes.Value, error) {
	table, trigger := in.Trigger(in.oid(0))
	if in.oid(0) >= firstKeyTriggerOID {
		for table, trigger = range keyTriggers(in.Catalog) {
			if trigger.OID == in.oid(0) {
				break
			}
		}
	}
	if trigger == nil || trigger.OID != in.oid(0) {
		return pgtypes.Null, nil
	}
	definition, err := in.TriggerDef(table, trigger)
	return text(definition), err
}

func (l *listing) triggers() {
	for _, table := range l.relations() {
		for _, t := range table.Triggers {
			l.trigger(table, t)
		}
	}
	for table, t := range keyTriggers(l.Catalog) {
		l.trigger(table, t)
	}
}

func (l *listing) trigger(table *catalog.Relation, t *catalog.Trigger) {
	const forEachRow, before, insteadOf = 1, 2, 64
	bits := map[catalog.Timing]int32{catalog.Before: before, catalog.InsteadOf: insteadOf}[t.Timing]
	if t.ForEachRow {
		bits |= forEachRow
	}
	for _, event := range t.Events {
		bits |= catalog.EventBits[event]
	}
	constraint := cmp.Or(t.Constraint, &catalog.Constraint{})
	l.add(cells{
		"oid": number(t.OID), "tgrelid": number(table.OID), "tgname": text(t.Name), "tgfoid": number(t.Function), "tgtype": number(bits),
		"tgparentid": number(t.Parent), "tgenabled": text(t.Fires), "tgconstrrelid": number(constraint.RefTable), "tgconstraint": number(constraint.OID),
		"tgdeferrable": flag(constraint.Deferrable), "tginitdeferred": flag(constraint.InitiallyDeferred), "tgnargs": number(len(t.Arguments)),
		"tgattr": vector(t.Columns), "tgargs": text(strings.Join(append(slices.Clip(t.Arguments), ""), "\x00")), "tgqual": optional(t.When),
		"tgisinternal": flag(t.OID >= firstKeyTriggerOID), "tgconstrindid": number(constraint.Index), "tgoldtable": optional(t.OldTable), "tgnewtable": optional(t.NewTable),
	})
}

func (l *listing) triggerNames(table *catalog.Relation, t *catalog.Trigger) cells {
	return l.named("trigger", table.Schema, t.Name).with(l.named("event_object", table.Schema, "")).with(cells{"event_object_table": text(table.Name)})
}

func (l *listing) standardTriggers() {
	for _, table := range l.relations() {
		order := map[[3]string]int{}
		for _, t := range slices.SortedFunc(slices.Values(table.Triggers), func(a, b *catalog.Trigger) int { return cmp.Compare(a.Name, b.Name) }) {
			row := cells{
				"action_statement": text(l.TriggerAction(t)), "action_orientation": text(t.Level()), "action_timing": text(t.Timing),
				"action_reference_old_table": optional(t.OldTable), "action_reference_new_table": optional(t.NewTable),
			}
			if t.When != "" {
				row["action_condition"] = l.printed(l.When(table, t))
			}
			for _, event := range t.Events {
				if kind := [3]string{string(event), string(t.Timing), t.Level()}; event != catalog.Truncate {
					order[kind]++
					l.add(l.triggerNames(table, t), row, cells{"event_manipulation": text(event), "action_order": number(order[kind])})
				}
			}
		}
	}
}

func (l *listing) triggeredColumns() {
	for _, table := range l.relations() {
		for _, t := range table.Triggers {
			for _, num := range t.Columns {
				l.add(l.triggerNames(table, t), cells{"event_object_column": text(table.Column(num).Name)})
			}
		}
	}
}
