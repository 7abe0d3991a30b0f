package emit_test

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/yoda-proxy/yoda/internal/engine/duck"
	"github.com/yoda-proxy/yoda/internal/engine/duck/duckquery"
	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/internal/engine/sqlite/litecodec"
	"github.com/yoda-proxy/yoda/internal/engine/sqlite/litequery"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	_ "github.com/yoda-proxy/yoda/internal/pg/pgfunc/builtin"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

// fixture is one database in Postgres, with copies of it in both engines.
type fixture struct {
	postgres *pgconn.PgConn
	catalog  *catalog.Catalog
	lite     *sqlite.Conn
	runner   *litequery.Runner
	mirror   *duck.Conn
	layouts  map[pgtypes.OID]duck.Layout
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func newFixture(t *testing.T, schemaPath string) *fixture {
	f := &fixture{
		postgres: pgtest.Connect(t, pgtest.Shared(t).NewDatabase(t)), catalog: catalog.New(nil),
		lite: must(sqlite.Open(":memory:", sqlite.OpenCreate)), layouts: map[pgtypes.OID]duck.Layout{},
	}
	f.runner = must(litequery.Attach(f.lite))
	db := must(duck.Open(duck.Options{}))
	check(duckquery.Register(db))
	f.mirror = must(db.Connect())
	t.Cleanup(func() {
		f.mirror.Close()
		db.Close()
		check(f.lite.Close())
	})
	pgtest.Exec(t, f.postgres, string(must(os.ReadFile(schemaPath))))
	for _, row := range pgtest.Exec(t, f.postgres, `SELECT t.oid, typarray, typname, string_agg(enumlabel, ',' ORDER BY enumsortorder)
		FROM pg_type t JOIN pg_enum ON enumtypid = t.oid GROUP BY 1, 2, 3`) {
		f.catalog.PutType(&pgtypes.Def{OID: oid(row[0]), ArrayOID: oid(row[1]), Schema: "public", Name: row[2], Labels: strings.Split(row[3], ",")})
	}
	for _, row := range pgtest.Exec(t, f.postgres, `SELECT oid, relname FROM pg_class WHERE relkind = 'r' AND relnamespace = 2200`) {
		table := f.describe(t, row[0], row[1])
		f.catalog.PutRelation(table)
		rows := f.read(table)
		f.copyToSQLite(table, rows)
		f.copyToDuckDB(table, rows)
	}
	return f
}

func oid(text string) pgtypes.OID { return pgtypes.OID(must(strconv.Atoi(text))) }

func (f *fixture) describe(t *testing.T, id, name string) *catalog.Relation {
	table := &catalog.Relation{OID: oid(id), Kind: catalog.Table, Schema: "public", Name: name, StoredAs: name}
	key := &catalog.Constraint{Kind: catalog.PrimaryKey}
	for i, row := range pgtest.Exec(t, f.postgres, `SELECT attname, atttypid, atttypmod, attnotnull,
			EXISTS (SELECT FROM pg_constraint WHERE conrelid = attrelid AND contype = 'p' AND attnum = ANY (conkey))
		FROM pg_attribute WHERE attnum > 0 AND attrelid = `+id+` ORDER BY attnum`) {
		column := &catalog.Column{Num: int16(i + 1), Name: row[0], StoredAs: row[0], NotNull: row[3] == "t"}
		column.Type, _ = f.catalog.TypeByOID(oid(row[1]))
		column.Type.Mod = int32(must(strconv.Atoi(row[2])))
		column.Loose = strings.HasPrefix(name, "raw_") // and held as text in DuckDB
		table.Columns = append(table.Columns, column)
		if row[4] == "t" {
			key.Columns = append(key.Columns, column.Num)
		}
	}
	if key.Columns != nil {
		table.Constraints = append(table.Constraints, key)
	}
	return table
}

func (f *fixture) read(table *catalog.Relation) (rows [][]pgtypes.Value) {
	result := f.postgres.ExecParams(context.Background(), "TABLE "+table.Name, nil, nil, nil, nil).Read()
	check(result.Err)
	for _, texts := range result.Rows {
		row := make([]pgtypes.Value, len(texts))
		for i, text := range texts {
			if text != nil {
				row[i] = must(pgtypes.Parse(pgtypes.Canonical, table.Columns[i].Type, string(text)))
			}
		}
		rows = append(rows, row)
	}
	return rows
}

func (f *fixture) copyToSQLite(table *catalog.Relation, rows [][]pgtypes.Value) {
	var definitions []string
	for _, column := range table.Columns {
		definitions = append(definitions, sqlite.Quote(column.Name)+" "+litecodec.Declared(column.Type))
	}
	ctx := context.Background()
	check(f.lite.Exec(ctx, fmt.Sprintf("CREATE TABLE %s (%s)", table.Name, strings.Join(definitions, ", "))))
	for _, row := range rows {
		stored := make([]sqlite.Value, len(row))
		for i, v := range row {
			stored[i] = litecodec.Store(table.Columns[i].Type, v)
		}
		check(f.lite.Run(ctx, fmt.Sprintf("INSERT INTO %s VALUES (?%s)", table.Name, strings.Repeat(", ?", len(row)-1)), stored...))
	}
}

func (f *fixture) copyToDuckDB(table *catalog.Relation, rows [][]pgtypes.Value) {
	layout := duck.Layout{Relation: table.Name}
	var definitions []string
	var types []pgtypes.Type
	for i, column := range table.Columns {
		rep := duck.RepOf(column.Type)
		for _, row := range rows {
			if column.Loose || !rep.Holds(row[i]) {
				rep = duck.Text
			}
		}
		name := fmt.Sprintf("a%d", i)
		layout.Columns = append(layout.Columns, duck.Column{Name: name, Rep: rep})
		definitions, types = append(definitions, name+" "+rep.SQL()), append(types, column.Type)
	}
	f.layouts[table.OID] = layout
	check(f.mirror.Exec(context.Background(), fmt.Sprintf("CREATE TABLE %s (%s)", table.Name, strings.Join(definitions, ", "))))
	appender := must(f.mirror.Append(table.Name, types))
	defer appender.Close()
	for _, row := range rows {
		check(appender.Row(row))
	}
	check(appender.Flush())
}

func (f *fixture) layout(scan *plan.Scan) (duck.Layout, error) {
	return f.layouts[scan.Relation.OID], nil
}
