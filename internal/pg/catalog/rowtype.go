package catalog

import "github.com/yoda-proxy/yoda/internal/pg/pgtypes"

// A relation's OID is followed by those of its row type's array, and of that type.
const (
	RowArrayOffset = 1 + iota
	RowTypeOffset
)

// HasRowType reports whether the relation's OID is followed by that of a composite type.
func (r *Relation) HasRowType() bool {
	return r.Kind == Table && !r.Followed || r.Kind == View || r.Kind == Composite
}

// RowType is the type of the relation's rows.
func (r *Relation) RowType() pgtypes.Type {
	fields := make([]pgtypes.Field, len(r.Columns))
	for i, column := range r.Columns {
		fields[i] = pgtypes.Field{Name: column.Name, Type: column.Type}
	}
	t := pgtypes.RecordOf(fields)
	if t.Def.Schema, t.Def.Name = r.Schema, r.Name; r.HasRowType() {
		t.Def.RowType = r.OID + RowTypeOffset
	}
	return t
}

// TypeOf is TypeByOID that also finds a relation's row type, and the array of that.
func (c *Catalog) TypeOf(oid pgtypes.OID) (pgtypes.Type, bool) {
	if oid >= FirstUserOID {
		if relation := c.Relation(oid - RowTypeOffset); relation != nil && relation.HasRowType() {
			return relation.RowType(), true
		}
		if relation := c.Relation(oid - RowArrayOffset); relation != nil && relation.HasRowType() {
			return relation.RowType().Array()
		}
	}
	return c.TypeByOID(oid)
}
