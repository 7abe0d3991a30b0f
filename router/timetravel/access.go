package timetravel

import (
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/bind"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/router"
)

// Access is a caller's right to a table's history.
type Access struct {
	Table pgtypes.OID
	// Policies is nil if the caller may read every version.
	Policies *Policies
}

// Policies decide which versions of a table a caller may read. They hold for one statement.
type Policies struct {
	// Binder has the caller's role, and the definitions that the source has just confirmed.
	Binder bind.Context
	// Frame has the clock and the settings that the policies may ask for.
	Frame *eval.Frame
}

// unrestricted is the same table with the versions that policies hide. Nothing of those may reach the caller.
func (s *subject) unrestricted() *subject {
	all := *s
	if s.policies != nil {
		all.policies = new(*s.policies)
		all.policies.Binder.Role = ""
	}
	return &all
}

// query reads the table's versions that the caller may see. The parameters are the instants, and then the key's values.
func (s *subject) query(sql string, key []pgtypes.Value, instants ...pgtypes.Value) (pgtypes.Rows, error) {
	types := slices.Repeat([]pgtypes.Type{pgtypes.TimestampTZ}, len(instants))
	for i := range key {
		types = append(types, storedType(s.columns[s.key[i]].Type).Bare())
	}
	return s.queryWith(sql, types, append(instants, key...))
}

// queryWith runs a SELECT of the table under the caller's policies. Its columns have no collation there, and one of a type
// that the mirror cannot compute on is text, as it is stored.
func (s *subject) queryWith(sql string, types []pgtypes.Type, parameters []pgtypes.Value) (pgtypes.Rows, error) {
	stmt, err := parse.One(sql)
	if err != nil {
		return nil, err
	}
	binder, frame := s.surroundings()
	binder.Stored = s.table.Clone()
	for _, column := range binder.Stored.Columns {
		column.Collation, column.Type = "", storedType(column.Type)
	}
	tree, err := binder.Statement(stmt, types)
	if err != nil {
		return nil, err
	}
	if tree.Denied != nil {
		return nil, tree.Denied
	}
	for _, scan := range tree.Scans {
		if scan.Relation == binder.Stored {
			scan.Relation = s.table
		}
	}
	frame.Ctx, frame.Params = s.call.Ctx, parameters
	rows, err := s.host.Archive().Mirror.Query(&frame, tree.Query)
	if tree.HidesRows {
		return router.Discreetly(rows, err)
	}
	return rows, err
}

// surroundings are what a query of the table is bound and run in.
func (s *subject) surroundings() (bind.Context, eval.Frame) {
	if s.policies != nil {
		return s.policies.Binder, *s.policies.Frame
	}
	env := *pgtypes.Canonical
	if slices.ContainsFunc(s.key, s.ignoresCase) {
		env.Upstream = s.call.Env.Upstream // It says which letters have another case.
	}
	known := catalog.Empty()
	if slices.ContainsFunc(s.columns, func(c *catalog.Column) bool { return c.Type.IsContrib() }) {
		known = s.host.Catalog() // It has the extension's operators.
	}
	return bind.Context{Catalog: known, Env: &env}, eval.Frame{Env: &env}
}

func storedType(t pgtypes.Type) pgtypes.Type {
	if t.IsOpaque() {
		return pgtypes.Text
	}
	return t
}

// Grant is what a caller may read of one table's history. The zero value is nothing.
type Grant struct {
	// Whole is set for all of its columns. Otherwise Columns has the Nums of those that may be read.
	Whole   bool
	Columns []int16
	// Restricted is set if policies hide some of its rows.
	Restricted bool
}

// Any reports whether the caller may read anything of the table.
func (g Grant) Any() bool { return g.Whole || len(g.Columns) > 0 }
