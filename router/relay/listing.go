package relay

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"

	pg "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/olap"
	"github.com/yoda-proxy/yoda/router/skim"
	"github.com/yoda-proxy/yoda/temporal"
)

// The source has no yoda_history schemas, and none may be added to it. To list them, a catalog query is relayed with
// each of these relations replaced by itself and the rows below, which are altered copies of its own.
// $1 is the OIDs of the tables with history, and $2 describes the history columns.
var listings = map[string]string{
	"pg_catalog.pg_namespace": `SELECT h.* FROM pg_catalog.pg_namespace n,
		` + altered("n", `'oid', `+twinOID("n.oid")+`, 'nspname', `+twinSchema("n.nspname")) + `
		WHERE n.oid IN (SELECT relnamespace FROM pg_catalog.pg_class WHERE oid = ANY ($1::pg_catalog.oid[]))`,
	"pg_catalog.pg_class": `SELECT h.* FROM pg_catalog.pg_class c,
		` + altered("c", `'oid', `+twinOID("c.oid")+`, 'relnamespace', `+twinOID("c.relnamespace")+`, 'relkind', 'v', 'relam', 0, 'reltype', 0,
			'relhasindex', false, 'relhastriggers', false, 'relhassubclass', false, 'relchecks', 0, 'relreplident', 'n'`) + `
		WHERE c.oid = ANY ($1::pg_catalog.oid[])`,
	"pg_catalog.pg_attribute": `SELECT h.* FROM pg_catalog.pg_attribute a,
		` + altered("a", `'attrelid', `+twinOID("a.attrelid")+`, 'attnotnull', false, 'atthasdef', false, 'attidentity', '', 'attgenerated', ''`) + `
		WHERE a.attrelid = ANY ($1::pg_catalog.oid[]) AND a.attnum > 0
		UNION ALL SELECT h.* FROM pg_catalog.pg_class c JOIN pg_catalog.pg_attribute a ON a.attrelid = c.oid AND a.attname = 'tableoid', ` + addedColumns + `,
		` + altered("a", `'attrelid', `+twinOID("c.oid")+`, 'attname', added.name, 'atttypid', t.oid, 'attlen', t.typlen,
			'attnum', c.relnatts + added.n, 'attnotnull', false, 'attcollation', t.typcollation`) + `
		WHERE c.oid = ANY ($1::pg_catalog.oid[])`,
	"information_schema.schemata": `SELECT h.* FROM information_schema.schemata s, ` + altered("s", `'schema_name', `+twinSchema("s.schema_name")) + `
		WHERE s.schema_name IN (SELECT nspname FROM ` + listedTables + `)`,
	"information_schema.tables": `SELECT h.* FROM information_schema.tables s,
		` + altered("s", `'table_schema', `+twinSchema("s.table_schema")+`, 'table_type', 'VIEW', 'is_insertable_into', 'NO'`) + `
		WHERE (s.table_schema, s.table_name) IN (SELECT nspname, relname FROM ` + listedTables + `)`,
	"information_schema.columns": `SELECT h.* FROM information_schema.columns s,
		` + altered("s", `'table_schema', `+twinSchema("s.table_schema")+`, 'column_default', NULL, 'is_nullable', 'YES', 'is_updatable', 'NO',
			'is_identity', 'NO', 'is_generated', 'NEVER'`) + `
		WHERE (s.table_schema, s.table_name) IN (SELECT nspname, relname FROM ` + listedTables + `)
		UNION ALL SELECT h.* FROM information_schema.tables s JOIN ` + listedTables + ` ON (nspname, relname) = (s.table_schema, s.table_name), ` + addedColumns + `,
		` + altered("NULL::information_schema.columns", `'table_catalog', s.table_catalog, 'table_schema', `+twinSchema("s.table_schema")+`,
			'table_name', s.table_name, 'column_name', added.name, 'ordinal_position', relnatts + added.n, 'is_nullable', 'YES',
			'data_type', pg_catalog.format_type(t.oid, NULL), 'udt_catalog', s.table_catalog, 'udt_schema', 'pg_catalog', 'udt_name', t.typname,
			'is_updatable', 'NO', 'is_identity', 'NO', 'is_generated', 'NEVER'`),
}

const (
	listedTables = `(SELECT nspname, relname, relnatts FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace
		WHERE c.oid = ANY ($1::pg_catalog.oid[])) listed`
	addedColumns = `pg_catalog.json_to_recordset($2) added (n int, name text, type oid) JOIN pg_catalog.pg_type t ON t.oid = added.type`
)

func altered(row, fields string) string {
	return "pg_catalog.jsonb_populate_record(" + row + ", pg_catalog.jsonb_build_object(" + fields + ")) h"
}

// twinOID is far from the OIDs that the source has in use, and stays below 2^31 where they do.
func twinOID(oid string) string { return "(" + oid + "::int8 # " + strconv.Itoa(1<<30) + ")" }

func twinSchema(name string) string {
	return "CASE " + name + " WHEN 'public' THEN '" + catalog.HistorySchema(catalog.PublicSchema) + "' ELSE '" + catalog.HistorySchema("") + "' || " + name + " END"
}

var historyColumnsJSON = func() string {
	type column struct {
		N    int         `json:"n"`
		Name string      `json:"name"`
		Type pgtypes.OID `json:"type"`
	}
	var columns []column
	for i, field := range catalog.HistoryColumns {
		columns = append(columns, column{i + 1, field.Name, field.Type.OID})
	}
	text, _ := json.Marshal(columns) // Numbers and strings never fail.
	return string(text)
}()

// withHistoryListed returns a catalog query as the upstream must get it to list history, or "" if it is to stay as it is.
func (s *session) withHistoryListed(c *command) string {
	if !c.AsksForListing || c.parsed == nil || c.Verb != skim.Read || c.uses.writes || s.unmirrored != "" || s.Mirror.Mode() != temporal.Temporal {
		return ""
	}
	var tables []pgtypes.OID
	for _, t := range s.Mirror.Tables() {
		if (t.State == olap.Ready || t.State == olap.Copying) && !t.IsCopied() {
			tables = append(tables, t.Relation.OID)
		}
	}
	query, listed := proto.CloneOf(c.parsed.Node), false
	var items []*pg.Node
	parse.Walk(query, func(node *pg.Node) {
		if name := node.GetRangeVar(); name != nil && (name.Schemaname != "" || !slices.Contains(c.uses.ctes, name.Relname)) {
			items = append(items, node)
		}
	})
	for _, item := range items {
		name := item.GetRangeVar()
		if listing := listingOf(cmp.Or(name.Schemaname, catalog.SystemSchema)+"."+name.Relname, oidArray(tables), historyColumnsJSON); listing != nil {
			item.Node, listed = subquery(listing, cmp.Or(name.Alias, &pg.Alias{Aliasname: name.Relname})).Node, true
		}
	}
	if !listed {
		return ""
	}
	sql, _ := parse.Print(&parse.Statement{Node: query}) // What cannot be printed stays as it is.
	return s.encode(sql)
}

// listingOf returns the query that takes a relation's place, with its parameters filled in, or nil.
func listingOf(relation string, arguments ...string) *pg.Node {
	if listings[relation] == "" {
		return nil
	}
	listing, err := parse.One("TABLE " + relation + " UNION ALL " + listings[relation])
	if err != nil {
		return nil
	}
	parse.Walk(listing.Node, func(node *pg.Node) {
		if parameter := node.GetParamRef(); parameter != nil {
			node.Node = pg.MakeAConstStrNode(arguments[parameter.Number-1], -1).Node
		}
	})
	return listing.Node
}
