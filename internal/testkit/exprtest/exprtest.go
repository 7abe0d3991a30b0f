// Package exprtest checks expressions, bound and evaluated in Go, against real Postgres.
package exprtest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/engine/postgres/traits"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/bind"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/pgversion"
)

// Run checks the lines of a file, as Check does. The package's TestMain must call pgtest.Main.
func Run(t *testing.T, path string) {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	Check(t, strings.Split(string(text), "\n")...)
}

// install makes a database with an extension, and returns it with the catalog that the proxy would bind its reads to.
// An extension without types is computed only where the catalog is our own.
func install(t *testing.T, statement string) (*pgconn.PgConn, *catalog.Catalog) {
	t.Helper()
	must := func(err error) {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
	}
	url := pgtest.Shared(t).NewDatabase(t)
	conn := pgtest.Connect(t, url)
	pgtest.Exec(t, conn, statement)
	name := strings.Fields(strings.TrimSuffix(statement, ";"))[2]
	if !slices.ContainsFunc(pgtypes.ContribTypes, func(c pgtypes.ContribType) bool { return c.Extension == name }) {
		own := catalog.New(nil)
		public := *own.Schema(catalog.PublicSchema)
		public.Extensions = []catalog.Extension{{Name: name}}
		own.PutSchema(&public)
		return conn, own
	}
	source, err := postgres.Parse(url)
	must(err)
	surveyor, err := source.Connect(t.Context())
	must(err)
	defer surveyor.Close()
	survey, err := surveyor.Survey(t.Context(), nil)
	must(err)
	rules, err := traits.Learn(t.Context(), source)
	must(err)
	completed := survey.Catalog.Clone()
	rules.Complete(completed, survey)
	return conn, completed
}

// Check compares each line's types, text, binary form or SQLSTATE with Postgres's. A line is a comment (--),
// a SET of a setting that pgtypes.Env holds, or what follows SELECT: a select list, which may call one
// set-returning function, or "* FROM" such a function. The first line may be a CREATE EXTENSION.
func Check(t *testing.T, lines ...string) {
	t.Helper()
	conn, known := pgtest.Connect(t, pgtest.Shared(t).URL("postgres")), catalog.New(nil)
	if len(lines) > 0 && strings.HasPrefix(lines[0], "CREATE EXTENSION ") {
		conn, known = install(t, lines[0])
		lines = lines[1:]
	}
	env := *pgversion.Env(conn)
	binder := bind.Context{Catalog: known, SearchPath: []string{catalog.PublicSchema}, Env: &env}
	env.TransactionStart = pgtypes.TimestampOf(time.Now())
	env.StatementStart = env.TransactionStart
	for _, line := range lines {
		switch line = strings.TrimSpace(line); {
		case line == "" || strings.HasPrefix(line, "--"):
		case strings.HasPrefix(line, "SET "):
			pgtest.Exec(t, conn, line)
			copySettings(t, conn, &env)
		default:
			for _, binary := range []bool{false, true} {
				if got, want := evaluate(binder, "SELECT "+line, binary), ask(conn, "SELECT "+line, binary); !got.agrees(want) &&
					!pgversion.Agree(&env, got.String(), want.String()) {
					t.Errorf("%s\n   got %s\n  want %s", line, got, want)
					break
				}
			}
		}
	}
}

// answer is a result or an error, as a client sees it.
type answer struct {
	types         []uint32
	values        []string
	code, message string
}

func (a answer) agrees(other answer) bool {
	return a.code == other.code && slices.Equal(a.types, other.types) && slices.Equal(a.values, other.values)
}

func (a answer) String() string {
	if a.code != "" {
		return a.code + ": " + a.message
	}
	return fmt.Sprintf("%s of types %v", a.values, a.types)
}

func show(value []byte) string {
	if value == nil {
		return "NULL"
	}
	return fmt.Sprintf("%q", value)
}

func ask(conn *pgconn.PgConn, sql string, binary bool) (a answer) {
	formats := []int16{0}
	if binary {
		formats[0] = 1
	}
	reader := conn.ExecParams(context.Background(), sql, nil, nil, nil, formats)
	for _, field := range reader.FieldDescriptions() {
		a.types = append(a.types, field.DataTypeOID)
	}
	for reader.NextRow() {
		for _, value := range reader.Values() {
			a.values = append(a.values, show(value))
		}
	}
	_, err := reader.Close()
	if failure, is := errors.AsType[*pgconn.PgError](err); is {
		return answer{code: failure.Code, message: failure.Message}
	} else if err != nil {
		return answer{code: "lost", message: err.Error()}
	}
	return a
}

func evaluate(binder bind.Context, sql string, binary bool) answer {
	a, err := compute(binder, sql, binary)
	if err != nil {
		return answer{code: pgerr.From(err).SQLState(), message: err.Error()}
	}
	return a
}

func compute(binder bind.Context, sql string, binary bool) (a answer, err error) {
	env := binder.Env
	parsed, err := parse.One(sql)
	if err != nil {
		return a, err
	}
	stmt, err := binder.Statement(parsed, nil)
	if err != nil {
		return a, err
	}
	query, frame := stmt.Query.(*plan.Select), &eval.Frame{Ctx: context.Background(), Env: env}
	inputs, rows, err := inputRows(frame, query)
	if err != nil {
		return a, err
	}
	for _, column := range query.Outputs() {
		a.types = append(a.types, uint32(column.T.OID))
	}
	for _, row := range rows {
		for _, target := range query.Targets {
			program, err := eval.Compile(target.Expr, inputs)
			if err != nil {
				return a, err
			}
			v, err := program(frame, row)
			switch {
			case err != nil:
				return a, err
			case v.IsNull():
				a.values = append(a.values, show(nil))
			case binary && !pgtypes.HasBinary(target.Column.T):
				return a, pgerr.Unsupported("binary output of type %s", target.Column.T)
			case binary:
				a.values = append(a.values, show(pgtypes.AppendBinary([]byte{}, target.Column.T, v)))
			default:
				a.values = append(a.values, show(pgtypes.AppendText([]byte{}, env, target.Column.T, v)))
			}
		}
	}
	return a, nil
}

// inputRows runs the query's set-returning function, if it has one.
func inputRows(frame *eval.Frame, query *plan.Select) ([]*plan.Column, [][]pgtypes.Value, error) {
	scan, _ := query.From.(*plan.FuncScan)
	if len(query.Expand) > 0 {
		scan = query.Expand[0]
	}
	if scan == nil {
		return nil, [][]pgtypes.Value{{}}, nil
	}
	call := scan.Funcs[0].Expr.(*plan.Call)
	args := make([]pgtypes.Value, len(call.Args))
	for i, arg := range call.Args {
		var err error
		if args[i], err = eval.Value(frame, arg); err != nil {
			return nil, nil, err
		}
	}
	site := frame.Call(eval.Types(call.Args), call.T)
	site.ASCII = call.ASCII
	stream, err := pgfunc.SetFor(call.Proc)(site, args)
	if err != nil {
		return nil, nil, err
	}
	rows, err := pgtypes.Collect(stream)
	return scan.Funcs[0].Columns, rows, err
}
