package bind

import (
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// place is what changes when the binder goes into a stored definition: a view, a policy or a function.
type place struct {
	viewpoint
	periods map[*pg.RangeVar]*parse.Period
	// period applies to the tables of the view being expanded, or to all under AsOf.
	period    *plan.Period
	openViews []*catalog.Relation
	// parameters is the call whose function's body this is, or nil.
	parameters *inlinedCall
	// writingThrough is set in the FROM of a view that is flattened into a write.
	writingThrough bool
}

// viewpoint is how the part being bound was reached.
type viewpoint struct {
	// owner is as in plan.Access.
	owner pgtypes.OID
	// policyOf is the innermost scan whose policy was passed on the way, and call the innermost function. Either may be nil.
	policyOf *securedScan
	call     *inlinedCall
}

// enter goes into a definition whose names are looked up along path, and returns the way back.
func (b *binder) enter(inner place, path []string) (leave func()) {
	outer, outerPath := b.place, b.SearchPath
	b.place, b.SearchPath = inner, path
	return func() { b.place, b.SearchPath = outer, outerPath }
}

// failInDefinition reports that a policy or a function could not be bound. Postgres has accepted it, so the lack is ours.
func failInDefinition(err error, location int32, what string) {
	const dataException = "22"
	if failure := pgerr.From(err); failure.SQLState()[:2] == dataException { // Its message would quote a value.
		unsupported(location, "a literal in %s", what)
	}
	unsupported(location, "%s (%v)", what, err)
}
