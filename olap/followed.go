package olap

import (
	"cmp"
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// A followed table's OID comes from its ID, so it outlasts a source that was restored or replaced. It is followed by
// the OIDs of its row type and the like, and then by those of its indexes and keys.
const (
	oidsPerTable      = 256
	firstIndexOID     = 16
	maxIndexes        = (oidsPerTable - firstIndexOID) / 2
	firstFollowedType = catalog.FirstFollowedOID + 1<<29
	followedTypes     = 1 << 28
)

// publishable returns a copy of a writer's table, as queries are to see it. Former is the copy before, or nil.
func (m *Mirror) publishable(t, former *Table, lastTxn int64) *Table {
	shown := t.clone()
	shown.LastTxn = lastTxn
	if !slices.Contains(m.options.Followed, t.Source) {
		return shown
	}
	if shown.own = t.Relation; former != nil && former.own == t.Relation {
		shown.Relation = former.Relation
	} else {
		shown.Relation = followedRelation(t)
	}
	return shown
}

// SourceRelation is the table as its source defines it, with the source's own OIDs.
func (t *Table) SourceRelation() *catalog.Relation { return cmp.Or(t.own, t.Relation) }

// writable is the inverse of publishable.
func (t *Table) writable() *Table {
	clone := t.clone()
	if t.own != nil {
		clone.Relation, clone.own = t.own, nil
	}
	return clone
}

// followedRelation leaves out all that refers to the source's other objects, or to its storage.
func followedRelation(t *Table) *catalog.Relation {
	own := t.Relation
	r := &catalog.Relation{
		OID: catalog.FirstFollowedOID + pgtypes.OID(t.ID)*oidsPerTable, Kind: catalog.Table, Schema: own.Schema, Name: own.Name,
		LastColumnNum: own.LastColumnNum, Comment: own.Comment, Adopted: own.Adopted, Followed: true,
	}
	for _, c := range own.Columns {
		r.Columns = append(r.Columns, &catalog.Column{
			Num: c.Num, Name: c.Name, Type: followedType(c.Type), NotNull: c.NotNull, Collation: c.Collation, Comment: c.Comment,
		})
	}
	missing := func(key catalog.IndexKey) bool { return own.Column(key.Column) == nil }
	for _, index := range own.Indexes {
		if len(r.Indexes) == maxIndexes || slices.ContainsFunc(index.Keys, missing) {
			continue
		}
		oid := r.OID + firstIndexOID + 2*pgtypes.OID(len(r.Indexes))
		keys := slices.Clone(index.Keys)
		for i := range keys {
			keys[i].Name = own.Column(keys[i].Column).Name
		}
		r.Indexes = append(r.Indexes, &catalog.Index{
			OID: oid, Name: index.Name, Method: index.Method, Keys: keys, Unique: index.Unique, NullsNotDistinct: index.NullsNotDistinct,
		})
		if key := own.ConstraintOf(index); key != nil {
			r.Constraints = append(r.Constraints, &catalog.Constraint{
				OID: oid + 1, Name: key.Name, Kind: key.Kind, Columns: key.Columns, Index: oid, Deferrable: key.Deferrable,
			})
		}
	}
	return r
}

func followedType(t pgtypes.Type) pgtypes.Type {
	if t.Def == nil || t.Def.OID < catalog.FirstUserOID {
		return t
	}
	move := func(oid pgtypes.OID) pgtypes.OID { return firstFollowedType + oid%followedTypes }
	def := *t.Def
	def.OID, def.ArrayOID = move(def.OID), move(def.ArrayOID)
	return pgtypes.Type{OID: move(t.OID), Mod: t.Mod, Def: &def}
}
