package ddl

import (
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
)

// listKeyParts gives each foreign key a part for every partition that it refers to now, and none for any other.
func (r *runner) listKeyParts() {
	for _, table := range r.cat.Relations() {
		var wanted []catalog.KeyPart
		for _, key := range table.Constraints {
			if key.Kind == catalog.ForeignKey && key.Parent == 0 {
				wanted = r.appendKeyParts(wanted, key, r.cat.Relation(key.RefTable))
			}
		}
		if len(wanted)+len(table.KeyParts) > 0 {
			r.nameKeyParts(table, wanted)
		}
	}
}

func (r *runner) appendKeyParts(parts []catalog.KeyPart, key *catalog.Constraint, referenced *catalog.Relation) []catalog.KeyPart {
	if referenced == nil || referenced.PartitionBy == nil {
		return parts
	}
	for _, partition := range r.cat.Children(referenced) {
		parts = r.appendKeyParts(append(parts, catalog.KeyPart{Key: key.OID, Partition: partition.OID}), key, partition)
	}
	return parts
}

func (r *runner) nameKeyParts(old *catalog.Relation, wanted []catalog.KeyPart) {
	among := func(parts []catalog.KeyPart, part catalog.KeyPart) bool {
		return slices.ContainsFunc(parts, func(other catalog.KeyPart) bool { return other.Key == part.Key && other.Partition == part.Partition })
	}
	table := old.Clone()
	table.KeyParts = slices.DeleteFunc(slices.Clone(old.KeyParts), func(part catalog.KeyPart) bool { return !among(wanted, part) })
	for _, part := range wanted {
		if among(table.KeyParts, part) {
			continue
		}
		key := table.Constraints[slices.IndexFunc(table.Constraints, func(key *catalog.Constraint) bool { return key.OID == part.Key })]
		part.OID = r.newOID()
		part.Name, _ = r.nameConstraint(table, "", columnNames(table, key.Columns), "fkey") // A name that is made up is free.
		table.KeyParts = append(table.KeyParts, part)
	}
	if !slices.Equal(table.KeyParts, old.KeyParts) {
		r.put(table)
	}
}

func hasKeyPart(table *catalog.Relation, name string) bool {
	return slices.ContainsFunc(table.KeyParts, func(part catalog.KeyPart) bool { return part.Name == name })
}
