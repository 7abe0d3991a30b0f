package deparse_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/deparse"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/testkit/parity"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

const suite parity.Suite = "../../../conformance/testdata"

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// database returns a connection to the conformance schemas, and a function that reads their catalog.
func database(t *testing.T) (*pgconn.PgConn, func() *catalog.Catalog) {
	url := pgtest.Shared(t).NewDatabase(t)
	judge := pgtest.Connect(t, url)
	pgtest.Exec(t, judge, suite.Schema(t))
	conn := must(must(postgres.Parse(url)).Connect(t.Context()))
	t.Cleanup(conn.Close)
	return judge, func() *catalog.Catalog { return must(conn.Survey(t.Context(), nil)).Catalog }
}

func TestExpressionsPrintAsInPostgres(t *testing.T) {
	judge, survey := database(t)
	c := survey()
	table := c.FindRelation("clinic", "staff", nil)
	for line := range strings.Lines(parity.ReadFile(t, "testdata/expressions.sql")) {
		if line = strings.TrimSpace(line); strings.HasPrefix(line, "--") {
			continue
		}
		want := pgtest.Exec(t, judge, "BEGIN; ALTER TABLE clinic.staff ADD CONSTRAINT c CHECK ("+line+`) NOT VALID;
			SELECT pg_get_expr(conbin, conrelid), pg_get_expr(conbin, conrelid, true) FROM pg_constraint WHERE conname = 'c'`)[0]
		pgtest.Exec(t, judge, "ROLLBACK")
		for i, pretty := range []bool{false, true} {
			printer := deparse.Printer{Names: deparse.Names{Catalog: c, SearchPath: []string{"public"}}, Env: pgtypes.Canonical, Pretty: pretty}
			if got, err := printer.Stored(line, table); err != nil || got != want[i] {
				t.Errorf("%s\n got %s, %v\nwant %s", line, got, err, want[i])
			}
		}
	}
}

// printQuery returns the text that a view of the query is stored as.
func printQuery(c *catalog.Catalog, sql string) (string, error) {
	binder := deparse.Binder(c)
	binder.SearchPath, binder.Printed = []string{"public"}, true
	stmt, err := binder.Statement(must(parse.One(sql)), nil)
	if err != nil {
		return "", err
	}
	view := &catalog.Relation{}
	for _, column := range stmt.Outputs() {
		view.Columns = append(view.Columns, &catalog.Column{Name: column.Name})
	}
	return deparse.ForCatalog(c).Query(stmt.Query, view)
}

func TestPrintedQueriesMeanTheSame(t *testing.T) {
	judge, survey := database(t)
	c := survey()
	var refused []string
	for _, read := range suite.Cases(t, "reads") {
		for i, sql := range read.Statements {
			if _, fails := read.Errors[i]; fails || must(parse.One(sql)).Node.GetSelectStmt() == nil {
				continue
			}
			printed, err := printQuery(c, sql)
			if pgerr.Is(err, codes.FeatureNotSupported) {
				refused = append(refused, read.Name)
				continue
			}
			if got, want := parity.Ask(judge, parity.Simple, printed), parity.Ask(judge, parity.Simple, sql); err != nil || !got.Equal(want) {
				t.Errorf("%s\nis printed as %s, %v\n got %s\nwant %s", sql, printed, err, got, want)
			}
		}
	}
	want := []string{
		"aggregate-hypothetical", "clinic-whole-row-result",
		"corner-grouping-sets-of-one-expression", "corner-whole-row-under-aliases",
	}
	if got := slices.Compact(refused); !slices.Equal(got, want) {
		t.Errorf("refused %s, want %s", got, want)
	}
}

func TestStoredTextFollowsRenames(t *testing.T) {
	judge, survey := database(t)
	before := survey()
	want := parity.Ask(judge, parity.Simple, "TABLE clinic.workload")
	pgtest.Exec(t, judge, `ALTER TABLE clinic.visits RENAME charge TO "Fee"; ALTER TABLE clinic.visits RENAME TO "select"; ALTER SCHEMA clinic RENAME TO ward`)
	after := survey().Clone()
	view := after.FindRelation("ward", "workload", nil).Clone()
	view.Query, view.Followed = before.Relation(view.OID).Query, false
	after.PutRelation(view)
	respelled := deparse.Respell(before, after).Relation(view.OID).Query
	if got := parity.Ask(judge, parity.Simple, respelled); len(want.Rows) == 0 || !got.Equal(want) {
		t.Errorf("%s\n got %s\nwant %s", respelled, got, want)
	}
}
