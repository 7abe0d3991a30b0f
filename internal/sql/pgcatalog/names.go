package pgcatalog

import (
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/deparse"
)

// historyOffset is added to the OID of a table or schema to get that of its counterpart for history.
const historyOffset pgtypes.OID = 1 << 29

func isHistory(oid pgtypes.OID) bool { return oid&historyOffset != 0 }

var withHistoryCache, _ = lru.New[*catalog.Catalog, *catalog.Catalog](8)

// withHistory returns a catalog in which each table's versions appear as a view, which is how tools find them.
func withHistory(c *catalog.Catalog) *catalog.Catalog {
	if known, found := withHistoryCache.Get(c); found {
		return known
	}
	extended := c.Clone()
	for _, table := range c.Relations() {
		schema := c.Schema(table.Schema)
		if table.Kind != catalog.Table || schema == nil || table.IsTemporary() || table.PartitionBy != nil {
			continue
		}
		view := &catalog.Relation{
			OID: table.OID + historyOffset, Kind: catalog.View, Schema: catalog.HistorySchema(table.Schema), Name: table.Name,
			Query: " SELECT *\n   FROM " + deparse.Qualified(table.Schema, table.Name) + " FOR SYSTEM_TIME ALL;", Adopted: table.Adopted,
		}
		add := func(name string, t pgtypes.Type) {
			view.LastColumnNum++
			view.Columns = append(view.Columns, &catalog.Column{Num: view.LastColumnNum, Name: name, Type: t})
		}
		for _, column := range table.Columns {
			add(column.Name, column.Type)
		}
		for _, column := range catalog.HistoryColumns {
			add(column.Name, column.Type)
		}
		extended.PutSchema(&catalog.Schema{OID: schema.OID + historyOffset, Name: view.Schema})
		extended.PutRelation(view)
	}
	withHistoryCache.Add(c, extended)
	return extended
}

func printerFor(session pgfunc.Session, env *pgtypes.Env) deparse.Printer {
	return deparse.Printer{Names: deparse.Names{Catalog: withHistory(session.Catalog()), SearchPath: session.SearchPath(), Authority: authorityOf(session)}, Env: env}
}

// objectNames adds what only this package knows to the names of the catalog's objects.
type objectNames struct{ plain deparse.Names }

// Names gives the reg* types their names, as a session with that search path sees them.
func Names(c *catalog.Catalog, searchPath []string, who *catalog.Authority) pgtypes.ObjectNames {
	return objectNames{deparse.Names{Catalog: c, SearchPath: searchPath, Authority: who}}
}

// all is put off until a name is needed, which most statements never do.
func (n objectNames) all() deparse.Names {
	n.plain.Catalog = withHistory(n.plain.Catalog)
	return n.plain
}

// ObjectName also knows the functions that cannot be called from SQL, and so have no signature in pgsig.
func (n objectNames) ObjectName(regType, object pgtypes.OID) string {
	name := n.all().ObjectName(regType, object)
	if name == "" && regType == pgtypes.RegProcOID {
		if proc, found := builtinByOID("pg_proc", object); found {
			return proc.get("proname").Text()
		}
	}
	return name
}

func (n objectNames) ObjectOID(regType pgtypes.OID, name string) (pgtypes.OID, error) {
	oid, err := n.all().ObjectOID(regType, name)
	if regType == pgtypes.RegProcOID && pgerr.Is(err, codes.UndefinedFunction) {
		if oid := builtinNamed("pg_proc", strings.TrimPrefix(name, catalog.SystemSchema+".")); oid != 0 {
			return oid, nil
		}
	}
	return oid, err
}
