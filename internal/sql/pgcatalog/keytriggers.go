package pgcatalog

import (
	"fmt"
	"iter"
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// Postgres enforces foreign keys and deferrable keys by triggers. Here none exist, but pg_trigger lists those that would.

// firstKeyTriggerOID starts their OIDs, of which each constraint has a few.
const firstKeyTriggerOID, triggersPerKey = 2 * firstDerivedOID, 4

var actionFunctions = map[catalog.Action]string{
	catalog.NoAction: "noaction", catalog.Restrict: "restrict", catalog.Cascade: "cascade", catalog.SetNull: "setnull", catalog.SetDefault: "setdefault",
}

// keyTriggers yields each with the table that it is on.
func keyTriggers(c *catalog.Catalog) iter.Seq2[*catalog.Relation, *catalog.Trigger] {
	return func(yield func(*catalog.Relation, *catalog.Trigger) bool) {
		for _, table := range c.Relations() {
			for i, key := range slices.Concat(table.Constraints, c.ReferringParts(table)) {
				for n, t := range triggersOfKey(c, table, key, i >= len(table.Constraints)) {
					if t.on != nil && !yield(t.on, t.spell(c, table, key, pgtypes.OID(n))) {
						return
					}
				}
			}
		}
	}
}

// keyTrigger is what tells one of a constraint's triggers from the others.
type keyTrigger struct {
	on, from       *catalog.Relation
	name, function string
	events         []catalog.Event
	defers         bool
}

func triggersOfKey(c *catalog.Catalog, table *catalog.Relation, key *catalog.Constraint, isReferringPart bool) (triggers []keyTrigger) {
	insert, update := []catalog.Event{catalog.Insert}, []catalog.Event{catalog.Update}
	if key.Kind != catalog.ForeignKey && key.Deferrable {
		name := map[bool]string{true: "PK_ConstraintTrigger", false: "Unique_ConstraintTrigger"}[key.Kind == catalog.PrimaryKey]
		return []keyTrigger{{table, nil, name, "unique_key_recheck", slices.Concat(insert, update), true}}
	}
	referenced := c.Relation(key.RefTable)
	if referenced == nil {
		return nil
	}
	if triggers = make([]keyTrigger, 2); !isReferringPart { // Those that it lacks keep their places.
		triggers = []keyTrigger{
			{table, referenced, "RI_ConstraintTrigger_c", "RI_FKey_check_ins", insert, true},
			{table, referenced, "RI_ConstraintTrigger_c", "RI_FKey_check_upd", update, true},
		}
	}
	if key.Parent != 0 && !isReferringPart {
		return triggers
	}
	return append(triggers,
		keyTrigger{referenced, table, "RI_ConstraintTrigger_a", "RI_FKey_" + actionFunctions[key.OnDelete] + "_del", []catalog.Event{catalog.Delete}, key.OnDelete == catalog.NoAction},
		keyTrigger{referenced, table, "RI_ConstraintTrigger_a", "RI_FKey_" + actionFunctions[key.OnUpdate] + "_upd", update, key.OnUpdate == catalog.NoAction})
}

func (k keyTrigger) spell(c *catalog.Catalog, table *catalog.Relation, key *catalog.Constraint, n pgtypes.OID) *catalog.Trigger {
	t := &catalog.Trigger{
		OID: firstKeyTriggerOID + key.OID*triggersPerKey + n, Timing: catalog.After, Events: k.events, ForEachRow: true, Fires: catalog.OnOrigin,
		Function: pgsig.Procs(catalog.SystemSchema, k.function)[0].OID, FunctionName: k.function,
		Constraint: &catalog.Constraint{OID: key.OID, Index: key.Index, Deferrable: k.defers && key.Deferrable, InitiallyDeferred: k.defers && key.InitiallyDeferred},
	}
	if t.Name = fmt.Sprintf("%s_%d", k.name, t.OID); k.from != nil {
		t.Constraint.RefTable = k.from.OID
	}
	if k.on.TriggersDisabled {
		t.Fires = catalog.Disabled
	}
	if whole := c.ParentOf(table, key); whole != 0 {
		t.Parent = firstKeyTriggerOID + whole*triggersPerKey + n
	}
	return t
}
