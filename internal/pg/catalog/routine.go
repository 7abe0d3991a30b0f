package catalog

import (
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// Routine is a function, aggregate or procedure that a user has made.
type Routine struct {
	*pgsig.Proc
	// Body is its SQL. If Resolved, that is RETURN or BEGIN ATOMIC, spelled as the expressions of a Relation are.
	// Otherwise its names are looked up along the caller's search path.
	Body     string
	Resolved bool
	// TakesDomain is set if a parameter is of a domain or a row type, which values do not carry here.
	TakesDomain bool
	// RowOf is the table or view whose rows it returns, or zero.
	RowOf pgtypes.OID
	// Obstacle says why its body cannot take the place of a call, or is empty.
	Obstacle string
}

// Routines lists those of a name, in all schemas.
func (c *Catalog) Routines(name string) []*Routine { return c.routines[name] }

// AddRoutine adds a function.
func (c *Catalog) AddRoutine(f *Routine) {
	c.routines[f.Name] = append(slices.Clip(c.routines[f.Name]), f)
}
