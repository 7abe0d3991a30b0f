package catalog

import "github.com/yoda-proxy/yoda/internal/pg/pgtypes"

// Wanted says that a query uses only those rows of a virtual relation that have a value in one column. Others may be left out.
type Wanted struct {
	Column int
	Value  pgtypes.Value
	// ByName is set if Value is not the column's own, but the name of the relation or index whose OID the column has.
	ByName bool
}
