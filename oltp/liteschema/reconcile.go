package liteschema

import (
	"context"
	"log/slog"
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/deparse"
	"github.com/yoda-proxy/yoda/internal/sql/depend"
)

// Reconcile adopts the tables that other programs have made, follows their changes to known ones, and saves
// the resulting catalog. It never writes to the tables. If nothing has changed, it returns cat itself.
func Reconcile(ctx context.Context, conn *sqlite.Conn, cat *catalog.Catalog) (*catalog.Catalog, []Change, error) {
	r := newReconciler(file{ctx, conn, cat})
	tables, err := r.listAll()
	if err != nil {
		return nil, nil, err
	}
	byName := map[string]listedTable{}
	for _, listed := range tables {
		byName[folded(listed.name)] = listed
	}
	known, missing := map[string]pgtypes.OID{}, []depend.Object{}
	for _, table := range cat.Relations() {
		if listed, found := byName[folded(table.StoredAs)]; found && isLocalTable(table) {
			known[listed.name] = table.OID
		} else if isLocalTable(table) {
			missing = append(missing, depend.Relation(table.OID))
		}
	}
	if missing, err = r.followRenames(tables, known, missing); err != nil {
		return nil, nil, err
	}
	r.drop(missing)
	for _, listed := range tables {
		if err := r.reconcileTable(listed, r.cat.Relation(known[listed.name])); err != nil {
			return nil, nil, err
		}
	}
	if r.cat == cat {
		return cat, nil, nil
	}
	if err := r.adoptForeignKeys(byName); err != nil {
		return nil, nil, err
	}
	return r.cat, ChangedTables(cat, r.cat), Save(ctx, conn, cat, r.cat)
}

// followRenames takes an unknown table for a missing one if it has the same columns, and returns those still missing.
func (r *reconciler) followRenames(tables []listedTable, known map[string]pgtypes.OID, missing []depend.Object) ([]depend.Object, error) {
	for _, listed := range tables {
		name := listed.name
		if known[name] != 0 || len(missing) == 0 {
			continue
		}
		stored, err := r.inspectListed(listed)
		if err != nil {
			return nil, err
		}
		at := slices.IndexFunc(missing, func(object depend.Object) bool {
			return slices.EqualFunc(r.cat.Relation(object.OID).Columns, stored.columns, func(c *catalog.Column, s liteColumn) bool { return c.StoredAs == s.name })
		})
		if at < 0 {
			continue
		}
		before, table := r.shared(), r.cat.Relation(missing[at].OID).Clone()
		table.Name = r.freeRelationName(table.Schema, name)
		r.put(table)
		r.cat = deparse.Respell(before, r.shared())
		known[name], missing = table.OID, slices.Delete(missing, at, at+1)
	}
	return missing, nil
}

// reconcileTable adopts a table, or follows its changes if known is its entry in the catalog.
func (r *reconciler) reconcileTable(listed listedTable, known *catalog.Relation) error {
	name, digest := listed.name, listed.digest
	if known != nil && known.StoredSchema == digest {
		return nil
	}
	stored, err := r.inspectListed(listed)
	if err != nil {
		return err
	}
	if at := slices.IndexFunc(stored.columns, func(c liteColumn) bool { return strings.HasPrefix(folded(c.name), ownPrefix) }); at >= 0 {
		slog.Warn("a table is not served, because one of its columns has a reserved name", "table", name, "column", stored.columns[at].name)
		if known != nil {
			r.drop([]depend.Object{depend.Relation(known.OID)})
		}
		return nil
	}
	var table *catalog.Relation
	if known == nil {
		table = r.newTable(name)
	} else {
		r.followColumnRenames(known, stored)
		r.drop(vanishedParts(r.cat.Relation(known.OID), stored))
		table = r.cat.Relation(known.OID).Clone()
	}
	table.StoredAs, table.StoredSchema, table.WithoutRowID = name, digest, stored.withoutRowID
	hasNull, err := r.adoptColumns(table, stored)
	if err != nil {
		return err
	}
	r.adoptIndexes(table, stored, hasNull)
	r.put(table)
	return nil
}

func (r *reconciler) newTable(name string) *catalog.Relation {
	table := &catalog.Relation{OID: r.cat.NextOID, Kind: catalog.Table, Schema: catalog.PublicSchema, Adopted: true}
	table.Name = r.freeRelationName(table.Schema, name)
	r.edit(func(c *catalog.Catalog) {
		c.NextOID += deparse.OIDsPerRelation
		if c.Schema(table.Schema) == nil {
			c.PutSchema(&catalog.Schema{OID: c.NewOID(), Name: table.Schema})
		}
	})
	return table
}

// followColumnRenames takes a new name in the place of a missing one for a rename, where the table has as many
// columns as before. SQLite adds columns at the end, so only in the last place could it be a drop and an add.
func (r *reconciler) followColumnRenames(known *catalog.Relation, stored *liteTable) {
	if len(known.Columns) != len(stored.columns) {
		return
	}
	table, renamed := known.Clone(), false
	for i, column := range table.Columns {
		if now := stored.columns[i].name; stored.column(column.StoredAs).name == "" && storedColumn(table, now) == nil {
			column.Name, column.StoredAs, renamed = freeColumnName(table, now), now, true
		}
	}
	if renamed {
		before := r.shared()
		r.put(table)
		r.cat = deparse.Respell(before, r.shared())
	}
}

// vanishedParts lists the columns, indexes and keys that the catalog has and the file no longer does.
func vanishedParts(table *catalog.Relation, stored *liteTable) []depend.Object {
	var gone []depend.Object
	for _, column := range table.Columns {
		if stored.column(column.StoredAs).name == "" {
			gone = append(gone, depend.Column(table.OID, column.Num))
		}
	}
	for _, index := range table.Indexes {
		var present bool
		switch {
		case index.RowID:
			present = sameName(stored.rowID, table.Column(index.Keys[0].Column).StoredAs)
		case isForeign(index):
			present = slices.ContainsFunc(stored.indexes, func(s liteIndex) bool { return sameIndex(table, index, s) })
		default:
			present = index.StoredAs == "" || slices.Contains(stored.indexNames, index.StoredAs)
		}
		if key := table.ConstraintOf(index); !present && key != nil {
			gone = append(gone, depend.Constraint(table.OID, key.OID))
		} else if !present {
			gone = append(gone, depend.Index(table.OID, index.OID))
		}
	}
	return gone
}

func sameIndex(table *catalog.Relation, index *catalog.Index, stored liteIndex) bool {
	return index.StoredAs == stored.name && index.Unique == stored.unique &&
		slices.EqualFunc(index.Keys, stored.columns, func(key catalog.IndexKey, name string) bool { return sameName(table.Column(key.Column).StoredAs, name) })
}
