package catalog

import (
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// KeyPart is the constraint that Postgres lists for one partition of the table that a foreign key refers to.
// It enforces nothing here: the whole Key does.
type KeyPart struct {
	OID            pgtypes.OID
	Name           string
	Key, Partition pgtypes.OID
}

// ReferringParts spells out a table's KeyParts.
func (c *Catalog) ReferringParts(table *Relation) (parts []*Constraint) {
	for _, part := range table.KeyParts {
		at, partition := slices.IndexFunc(table.Constraints, func(key *Constraint) bool { return key.OID == part.Key }), c.Relation(part.Partition)
		if at < 0 || partition == nil || !c.IsPartOf(partition, table.Constraints[at].RefTable) {
			continue // The schema change that has removed it is not over yet.
		}
		key := *table.Constraints[at]
		whole := c.Relation(key.RefTable)
		if index := c.IndexFor(partition, whole, whole.Index(key.Index)); index != nil {
			key.Index = index.OID
		}
		key.OID, key.Name, key.Comment, key.Parent = part.OID, part.Name, "", part.Key
		key.RefTable, key.RefColumns = partition.OID, whole.NumsIn(partition, key.RefColumns)
		for _, other := range table.KeyParts {
			if other.Key == part.Key && slices.Contains(partition.Parents, other.Partition) {
				key.Parent = other.OID
			}
		}
		parts = append(parts, &key)
	}
	return parts
}
