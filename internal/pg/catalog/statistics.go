package catalog

import "github.com/yoda-proxy/yoda/internal/pg/pgtypes"

// Statistics are those of CREATE STATISTICS. They are recorded, in their table's schema, and change nothing.
type Statistics struct {
	OID  pgtypes.OID
	Name string
	// Kinds are some of StatisticsKinds, or none for all.
	Kinds []string `json:",omitempty"`
	// Columns are the Nums of those that are keys, and Reads of those that any key reads.
	Columns, Reads []int16
	Exprs          []string `json:",omitempty"`
	Target         *int32   `json:",omitempty"`
}

// StatisticsKinds are in Postgres's order.
var StatisticsKinds = []string{"ndistinct", "dependencies", "mcv"}
