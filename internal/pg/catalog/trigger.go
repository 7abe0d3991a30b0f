package catalog

import (
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// Timing is when a trigger fires.
type Timing string

// The timings.
const (
	Before    Timing = "BEFORE"
	After     Timing = "AFTER"
	InsteadOf Timing = "INSTEAD OF"
)

// Event is a kind of write.
type Event string

// The events.
const (
	Insert   Event = "INSERT"
	Delete   Event = "DELETE"
	Update   Event = "UPDATE"
	Truncate Event = "TRUNCATE"
)

// EventBits are the events' bits in pg_trigger.tgtype, and in the parser's trees.
var EventBits = map[Event]int32{Insert: 1 << 2, Delete: 1 << 3, Update: 1 << 4, Truncate: 1 << 5}

// Firing is pg_trigger.tgenabled: under which session_replication_role a trigger fires.
type Firing string

// The values of tgenabled.
const (
	OnOrigin  Firing = "O"
	OnReplica Firing = "R"
	Always    Firing = "A"
	Disabled  Firing = "D"
)

// Trigger is a trigger on a table or view.
type Trigger struct {
	OID        pgtypes.OID
	Name       string
	Timing     Timing
	Events     []Event
	ForEachRow bool `json:",omitempty"`
	// Columns are the Nums after UPDATE OF.
	Columns []int16 `json:",omitempty"`
	// When is the condition, over old and new.
	When     string `json:",omitempty"`
	Function pgtypes.OID
	// FunctionName is the name that it had when the trigger was made. For a user's function it only speeds the search.
	FunctionName       string
	Arguments          []string `json:",omitempty"`
	OldTable, NewTable string   `json:",omitempty"`
	Fires              Firing
	// Parent is the trigger of which a partition's is a part.
	Parent pgtypes.OID `json:",omitempty"`
	// Constraint is set for a constraint trigger. It is not among the relation's.
	Constraint *Constraint `json:",omitempty"`
	Comment    string      `json:",omitempty"`
}

// Level is the word after FOR EACH.
func (t *Trigger) Level() string {
	if t.ForEachRow {
		return "ROW"
	}
	return "STATEMENT"
}

// Trigger returns the relation's trigger of that name, or nil.
func (r *Relation) Trigger(name string) *Trigger {
	for _, trigger := range r.Triggers {
		if trigger.Name == name {
			return trigger
		}
	}
	return nil
}

// IsWrittenByTrigger reports whether a trigger takes the place of that kind of write.
func (r *Relation) IsWrittenByTrigger(event Event) bool {
	return slices.ContainsFunc(r.Triggers, func(t *Trigger) bool { return t.Timing == InsteadOf && slices.Contains(t.Events, event) })
}

// AllConstraints lists the relation's constraints, and then those of its triggers.
func (r *Relation) AllConstraints() []*Constraint {
	all := slices.Clip(r.Constraints)
	for _, trigger := range r.Triggers {
		if trigger.Constraint != nil {
			all = append(all, trigger.Constraint)
		}
	}
	return all
}
