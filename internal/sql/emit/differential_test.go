package emit_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/yoda-proxy/yoda/internal/engine/duck/duckquery"
	"github.com/yoda-proxy/yoda/internal/engine/sqlite/litequery"
	"github.com/yoda-proxy/yoda/internal/pg/datetime"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/bind"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

var (
	schemaFile = flag.String("schema", "testdata/schema.sql", "the script that makes the tables")
	queryFiles = flag.String("queries", "testdata/queries/*.sql", "the files of queries")
)

// TestQueries runs each line of the query files on Postgres and on both engines. A line may also be
// SET TIME ZONE, for the next query. A query ending in "-- refused by NAME" must fail with 0A000 on that engine.
func TestQueries(t *testing.T) {
	f := newFixture(t, *schemaFile)
	for _, path := range must(filepath.Glob(*queryFiles)) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			zone := "UTC"
			for line := range strings.Lines(string(must(os.ReadFile(path)))) {
				line = strings.TrimSpace(line)
				if name, sets := strings.CutPrefix(line, "SET TIME ZONE "); sets {
					zone = strings.Trim(name, "';")
				} else if line != "" && !strings.HasPrefix(line, "--") {
					env := *pgtypes.Canonical
					env.Zone = must(datetime.ParseTimeZone(zone))
					pgtest.Exec(t, f.postgres, "SET TIME ZONE '"+zone+"'")
					f.compare(t, &env, line)
					zone = "UTC"
				}
			}
		})
	}
}

// outcome is a query's rows as text, or its SQLSTATE.
type outcome struct {
	rows   []string
	code   string
	detail string
}

func (o outcome) String() string {
	if o.code != "" {
		return o.code + " " + o.detail
	}
	return strings.Join(o.rows, " ; ")
}

func (f *fixture) askPostgres(sql string, params []string) outcome {
	var values [][]byte
	for _, param := range params {
		values = append(values, []byte(param))
	}
	result := f.postgres.ExecParams(context.Background(), sql, values, nil, nil, nil).Read()
	if failure, failed := errors.AsType[*pgconn.PgError](result.Err); failed {
		return outcome{code: failure.Code, detail: failure.Message}
	}
	check(result.Err)
	var o outcome
	for _, row := range result.Rows {
		texts := make([]string, len(row))
		for i, text := range row {
			if texts[i] = string(text); text == nil {
				texts[i] = "<null>"
			}
		}
		o.rows = append(o.rows, strings.Join(texts, "|"))
	}
	return o
}

type engine func(*eval.Frame, plan.Query) (pgtypes.Rows, error)

func (f *fixture) onSQLite(frame *eval.Frame, q plan.Query) (pgtypes.Rows, error) {
	program, err := litequery.Compile(q, nil)
	if err != nil {
		return nil, err
	}
	return f.runner.Query(frame, program, nil, nil)
}

func (f *fixture) onDuckDB(frame *eval.Frame, q plan.Query) (pgtypes.Rows, error) {
	return duckquery.Query(frame, f.mirror, q, f.layout)
}

func (f *fixture) bind(env *pgtypes.Env, sql string) (*plan.Statement, error) {
	statements, err := parse.Script(sql)
	if err != nil {
		return nil, err
	}
	return bind.Context{Catalog: f.catalog, SearchPath: []string{"public"}, Env: env}.Statement(statements[0], nil)
}

func (f *fixture) ask(run engine, env *pgtypes.Env, sql string, params []string) outcome {
	failed := func(err error) outcome {
		failure := pgerr.From(err)
		return outcome{code: failure.SQLState(), detail: failure.Message + " " + failure.Detail}
	}
	statement, err := f.bind(env, sql)
	if err != nil {
		return failed(err)
	}
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second) // in case a recursion never ends
	defer cancel()
	frame := &eval.Frame{Ctx: ctx, Env: env}
	for i, param := range params {
		frame.Params = append(frame.Params, must(pgtypes.Parse(env, statement.Params[i], param)))
	}
	stream, err := run(frame, statement.Query)
	if err != nil {
		return failed(err)
	}
	rows, err := pgtypes.Collect(stream)
	if err != nil {
		return failed(err)
	}
	var o outcome
	for _, row := range rows {
		texts := make([]string, len(row))
		for i, v := range row {
			if texts[i] = "<null>"; !v.IsNull() {
				texts[i] = pgtypes.Format(env, statement.Outputs()[i].T, v)
			}
		}
		o.rows = append(o.rows, strings.Join(texts, "|"))
	}
	return o
}

// compare checks both engines against Postgres. Rows must come in its order if the query has an ORDER BY.
func (f *fixture) compare(t *testing.T, env *pgtypes.Env, sql string, params ...string) {
	t.Helper()
	want := f.askPostgres(sql, params)
	_, refusers, _ := strings.Cut(sql, "-- refused by ")
	for name, run := range map[string]engine{"SQLite": f.onSQLite, "DuckDB": f.onDuckDB} {
		got, want := f.ask(run, env, sql, params), want
		if strings.Contains(refusers, name) {
			want = outcome{code: "0A000"}
		}
		if !strings.Contains(sql, "ORDER BY") {
			slices.Sort(got.rows)
			want.rows = slices.Sorted(slices.Values(want.rows))
		}
		if got.code != want.code || !slices.Equal(got.rows, want.rows) {
			t.Errorf("%.600s\n%8s: %.500s\nPostgres: %.500s", sql, name, got, want)
			if testing.Verbose() {
				t.Log(f.printed(name, env, sql))
			}
		}
	}
}

// printed returns an engine's SQL and plan for a query.
func (f *fixture) printed(name string, env *pgtypes.Env, sql string) string {
	statement, err := f.bind(env, sql)
	if err != nil {
		return err.Error()
	}
	if name == "DuckDB" {
		frame := &eval.Frame{Ctx: context.Background(), Env: env, Params: make([]pgtypes.Value, len(statement.Params))}
		sql, _, err := duckquery.Explain(frame, f.mirror, statement.Query, f.layout)
		return fmt.Sprintln(sql, err)
	}
	program, err := litequery.Compile(statement.Query, nil)
	if err != nil {
		return err.Error()
	}
	steps, err := f.runner.Explain(context.Background(), program)
	return fmt.Sprintln(program.SQL(), "\n"+steps, err)
}
