package oltp

import (
	"context"
	"errors"
	"reflect"
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/oltp/litecapture"
	"github.com/yoda-proxy/yoda/oltp/liteschema"
)

// Follow makes these the catalog's followed tables, with their schemas and types. It takes the write lock only if that
// changes anything. A table whose name, or whose type's name, a local object has is left out, with the error 42P07.
func (s *Store) Follow(ctx context.Context, tables []*catalog.Relation) error {
	current := s.Catalog()
	after, clashes := withFollowed(current, tables)
	if after == current {
		return clashes
	}
	err := s.update(ctx, func(tx *writeTx) error {
		before := tx.schema.catalog
		if after, clashes = withFollowed(before, tables); after == before {
			return nil
		}
		tx.schema = newSchema(after, tx.schema.counters)
		for _, change := range liteschema.ChangedTables(before, after) {
			if err := litecapture.TableChanging(ctx, tx.conn.Conn, change.Before); err != nil {
				return err
			}
			if err := litecapture.TableChanged(ctx, tx.conn.Conn, change.Before, change.After, false); err != nil {
				return err
			}
		}
		return liteschema.Save(ctx, tx.conn.Conn, before, after)
	})
	if err != nil {
		return err
	}
	return clashes
}

// withFollowed returns before itself if it has these tables already.
func withFollowed(before *catalog.Catalog, tables []*catalog.Relation) (after *catalog.Catalog, clashes error) {
	after = before.Clone()
	for _, relation := range before.Relations() {
		if relation.Followed {
			after.DropRelation(relation.OID)
		}
	}
	for _, def := range before.Types() {
		if def.OID >= catalog.FirstFollowedOID && !slices.ContainsFunc(after.Relations(), hasColumnOf(def)) {
			after.DropType(def)
		}
	}
	for _, table := range tables {
		if known := before.Relation(table.OID); reflect.DeepEqual(known, table) {
			table = known
		}
		clashes = errors.Join(clashes, addFollowed(after, table))
	}
	if slices.Equal(before.Relations(), after.Relations()) && reflect.DeepEqual(before.Types(), after.Types()) && before.NextOID == after.NextOID {
		return before, clashes
	}
	return after, clashes
}

func hasColumnOf(def *pgtypes.Def) func(*catalog.Relation) bool {
	return func(r *catalog.Relation) bool {
		return slices.ContainsFunc(r.Columns, func(c *catalog.Column) bool { return c.Type.Def != nil && c.Type.Def.OID == def.OID })
	}
}

func addFollowed(to *catalog.Catalog, table *catalog.Relation) error {
	clash := func(kind, schema, name string) error {
		return pgerr.New(codes.DuplicateRelation, `cannot follow table "%s.%s": there is a local %s "%s.%s"; rename or drop that one`,
			table.Schema, table.Name, kind, schema, name)
	}
	if other := to.FindRelation(table.Schema, table.Name, nil); other != nil {
		return clash(string(other.Kind), other.Schema, other.Name)
	}
	var defs []*pgtypes.Def
	for _, column := range table.Columns {
		def := column.Type.Def
		if def == nil || def.OID < catalog.FirstFollowedOID {
			continue
		}
		if other, taken := to.FindType(def.Schema, def.Name, nil); taken && other.OID < catalog.FirstFollowedOID {
			return clash("type", def.Schema, def.Name)
		}
		defs = append(defs, def)
	}
	needSchema := func(name string) {
		if to.Schema(name) == nil {
			to.PutSchema(&catalog.Schema{OID: to.NewOID(), Name: name})
		}
	}
	for _, def := range defs {
		needSchema(def.Schema)
		putFollowedType(to, def)
	}
	needSchema(table.Schema)
	to.PutRelation(table)
	return nil
}

// putFollowedType also gives the type to the local columns that have it. Their rows may hold labels that the source has
// since renamed, so those stay.
func putFollowedType(to *catalog.Catalog, def *pgtypes.Def) {
	known, found := to.TypeByOID(def.OID)
	if found {
		merged := *def
		for i, label := range known.Def.Labels {
			if !slices.Contains(merged.Labels, label) {
				merged.Labels = slices.Insert(slices.Clone(merged.Labels), min(i, len(merged.Labels)), label)
			}
		}
		if def = &merged; reflect.DeepEqual(def, known.Def) {
			return
		}
		to.DropType(known.Def)
	}
	to.PutType(def)
	for _, relation := range to.Relations() {
		if relation.Followed || !hasColumnOf(def)(relation) {
			continue
		}
		relation = relation.Clone()
		for _, column := range relation.Columns {
			if column.Type.Def != nil && column.Type.Def.OID == def.OID {
				column.Type.Def = def
			}
		}
		to.PutRelation(relation)
	}
}
