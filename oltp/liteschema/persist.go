package liteschema

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// The catalog is stored as one JSON document for each object. The row with OID zero holds the next OID.
const (
	createCatalog = `CREATE TABLE IF NOT EXISTS _yoda_catalog (oid INTEGER PRIMARY KEY, kind TEXT NOT NULL, definition TEXT NOT NULL)`
	readCatalog   = `SELECT kind, definition FROM _yoda_catalog ORDER BY kind = 'relation', oid`
	writeObject   = `INSERT OR REPLACE INTO _yoda_catalog VALUES (?1, ?2, ?3)`
	deleteObject  = `DELETE FROM _yoda_catalog WHERE oid = ?1`

	counterKind, schemaKind, typeKind, relationKind, routineKind = "next oid", "schema", "type", "relation", "routine"
)

// Load reads the file's catalog. A file that has none gets that of a new database.
func Load(ctx context.Context, conn *sqlite.Conn, system *catalog.Catalog) (*catalog.Catalog, error) {
	if err := conn.Exec(ctx, createCatalog); err != nil {
		return nil, err
	}
	rows, err := conn.Query(ctx, readCatalog)
	if err != nil {
		return nil, err
	}
	if len(rows) == 0 {
		fresh := catalog.New(system)
		return fresh, Save(ctx, conn, catalog.Empty(), fresh)
	}
	loaded := catalog.Empty()
	loaded.System = system
	for _, row := range rows {
		if err := loadObject(loaded, row[0].Text(), []byte(row[1].Text())); err != nil {
			return nil, fmt.Errorf("reading the catalog: %w", err)
		}
	}
	return loaded, nil
}

func loadObject(into *catalog.Catalog, kind string, definition []byte) error {
	switch kind {
	case counterKind:
		return json.Unmarshal(definition, &into.NextOID)
	case schemaKind:
		return decode(definition, into.PutSchema)
	case typeKind:
		return decode(definition, into.PutType)
	case protectionKind:
		return decode(definition, func(p *storedProtection) { into.PutProtection(p.Object, p.Protection) })
	case clusterKind:
		return decode(definition, into.PutCluster)
	case defaultsKind:
		return json.Unmarshal(definition, &into.DefaultACLs)
	case routineKind:
		return decode(definition, into.AddRoutine)
	case relationKind:
		return decode(definition, func(relation *catalog.Relation) {
			for _, column := range relation.Columns {
				if shared, found := into.TypeByOID(column.Type.OID); found && shared.Def != nil {
					column.Type.Def = shared.Def
				}
			}
			into.PutRelation(relation)
		})
	}
	return fmt.Errorf("unknown kind of object %q", kind)
}

func decode[T any](definition []byte, put func(*T)) error {
	object := new(T)
	if err := json.Unmarshal(definition, object); err != nil {
		return err
	}
	put(object)
	return nil
}

// Save stores the difference between the catalog that the file has and a later one.
func Save(ctx context.Context, conn *sqlite.Conn, before, after *catalog.Catalog) error {
	if err := saveAll(ctx, conn, schemaKind, before.Schemas(), after.Schemas(), func(s *catalog.Schema) pgtypes.OID { return s.OID }); err != nil {
		return err
	}
	if err := saveAll(ctx, conn, typeKind, before.Types(), after.Types(), func(d *pgtypes.Def) pgtypes.OID { return d.OID }); err != nil {
		return err
	}
	if err := saveAll(ctx, conn, relationKind, before.Relations(), after.Relations(), func(r *catalog.Relation) pgtypes.OID { return r.OID }); err != nil {
		return err
	}
	if err := saveAll(ctx, conn, routineKind, before.AllRoutines(), after.AllRoutines(), func(f *catalog.Routine) pgtypes.OID { return f.OID }); err != nil {
		return err
	}
	if err := saveRights(ctx, conn, before, after); err != nil {
		return err
	}
	return save(ctx, conn, 0, counterKind, after.NextOID)
}

// saveAll tells changed objects by their addresses, since a catalog's objects are replaced and never changed.
func saveAll[T any](ctx context.Context, conn *sqlite.Conn, kind string, before, after []*T, oidOf func(*T) pgtypes.OID) error {
	old := make(map[pgtypes.OID]*T, len(before))
	for _, object := range before {
		old[oidOf(object)] = object
	}
	for _, object := range after {
		if old[oidOf(object)] != object {
			if err := save(ctx, conn, int64(oidOf(object)), kind, object); err != nil {
				return err
			}
		}
		delete(old, oidOf(object))
	}
	for oid := range old {
		if err := conn.Run(ctx, deleteObject, sqlite.Int(int64(oid))); err != nil {
			return err
		}
	}
	return nil
}

func save[T any](ctx context.Context, conn *sqlite.Conn, key int64, kind string, object T) error {
	definition, err := json.Marshal(object)
	if err != nil {
		return err
	}
	return conn.Run(ctx, writeObject, sqlite.Int(key), sqlite.Text(kind), sqlite.Text(string(definition)))
}
