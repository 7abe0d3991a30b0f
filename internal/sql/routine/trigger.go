package routine

import (
	"context"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/pg/spool"
)

// Firing is one call of a trigger's function.
type Firing struct {
	Trigger *catalog.Trigger
	Table   *catalog.Relation
	// RowType is that of the table.
	RowType pgtypes.Type
	Event   catalog.Event
	// Old and New are nil where the event has no such row.
	Old, New []pgtypes.Value
	// Assigned has the positions of the columns that an UPDATE sets.
	Assigned []int
	Tables   []Transition
	// InAction is set within a foreign key's action, which in Postgres is a trigger too.
	InAction bool
}

// Transition is a transition table. Its relation is virtual, and in TransitionSchema.
type Transition struct {
	*catalog.Relation
	Rows *spool.Spool
}

// TransitionSchema marks transition tables. No statement can name it.
const TransitionSchema = "\x00"

// Firer is a session that runs triggers.
type Firer interface {
	// Fire returns the row that the function has returned, or nil for NULL.
	Fire(ctx context.Context, firing *Firing) ([]pgtypes.Value, error)
}

var textArray, _ = pgtypes.Text.Array()

var triggerVariables = []pgtypes.Field{
	{Name: "new"}, {Name: "old"}, {Name: "tg_name", Type: pgtypes.Name}, {Name: "tg_when", Type: pgtypes.Text}, {Name: "tg_level", Type: pgtypes.Text},
	{Name: "tg_op", Type: pgtypes.Text}, {Name: "tg_relid", Type: pgtypes.Oid}, {Name: "tg_relname", Type: pgtypes.Name},
	{Name: "tg_table_name", Type: pgtypes.Name}, {Name: "tg_table_schema", Type: pgtypes.Name}, {Name: "tg_nargs", Type: pgtypes.Int4},
	{Name: "tg_argv", Type: textArray},
}

// Fire implements Firer.
func (m *Machine) Fire(ctx context.Context, firing *Firing) ([]pgtypes.Value, error) {
	trigger, table, text := firing.Trigger, firing.Table, pgtypes.TextValue
	if trigger.Function < catalog.FirstUserOID {
		return builtinTriggers[trigger.FunctionName].fire(ctx, m, firing)
	}
	f, err := m.find(trigger.Function, trigger.FunctionName)
	if err != nil {
		return nil, err
	}
	in, err := m.instance(instanceKey{f, uint64(trigger.OID)})
	if err != nil {
		return nil, err
	}
	if len(firing.Tables) > 0 && in.catalog != m.host.Catalog() {
		clear(in.queries) // They were bound to the transition tables of that catalog.
	}
	a := m.activate(ctx, in, firing.RowType)
	a.firing = firing
	first := in.code.Found.Slot + 1
	for i, row := range [][]pgtypes.Value{firing.New, firing.Old} {
		if a.declare(first+i, firing.RowType); row != nil {
			a.values[first+i] = rowDatum(firing.RowType, row)
		}
	}
	for i, v := range []pgtypes.Value{
		text(trigger.Name), text(string(trigger.Timing)), text(trigger.Level()), text(string(firing.Event)), pgtypes.IntValue(int64(table.OID)),
		text(table.Name), text(table.Name), text(table.Schema), pgtypes.IntValue(int64(len(trigger.Arguments))), argumentsOf(trigger),
	} {
		a.declare(first+2+i, triggerVariables[2+i].Type)
		a.values[first+2+i].v = v
	}
	if err := m.run(a); err != nil {
		return nil, err
	}
	return a.result.fields, nil
}

// argumentsOf is TG_ARGV, which counts from zero.
func argumentsOf(trigger *catalog.Trigger) pgtypes.Value {
	if len(trigger.Arguments) == 0 {
		return pgtypes.Null
	}
	array := pgtypes.Array{Dims: []pgtypes.Dim{{Length: len(trigger.Arguments)}}}
	for _, argument := range trigger.Arguments {
		array.Elems = append(array.Elems, pgtypes.TextValue(argument))
	}
	return array.Pack(textArray)
}

// TriggerDepth is pg_trigger_depth().
func (m *Machine) TriggerDepth() (depth int) {
	for a := m.innermost; a != nil; a = a.caller {
		if a.firing != nil {
			if depth++; a.firing.InAction {
				depth++
			}
		}
	}
	return depth
}

// TransitionRows reads a transition table of the innermost trigger that has one of that name.
func (m *Machine) TransitionRows(name string) (pgtypes.Rows, error) {
	for a := m.innermost; a != nil; a = a.caller {
		for i := 0; a.firing != nil && i < len(a.firing.Tables); i++ {
			if table := a.firing.Tables[i]; table.Name == name {
				return table.Rows.Read(), nil
			}
		}
	}
	return nil, pgerr.Unsupported(`reading the transition table "%s" after its trigger has returned`, name)
}
