package datetime_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/yoda-proxy/yoda/internal/pg/datetime"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	_ "github.com/yoda-proxy/yoda/internal/pg/pgfunc/formatfn"
	_ "github.com/yoda-proxy/yoda/internal/pg/pgfunc/timefn"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/pgversion"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

// judge compares this code with a Postgres session that has the same settings.
type judge struct {
	t        *testing.T
	conn     *pgconn.PgConn
	env      pgtypes.Env
	prepared map[string]string
}

func newJudge(t *testing.T) *judge {
	conn := pgtest.Connect(t, pgtest.Shared(t).URL("postgres"))
	return &judge{t: t, conn: conn, env: *pgversion.Env(conn), prepared: map[string]string{}}
}

func describe(err error) string {
	var theirs *pgconn.PgError
	if errors.As(err, &theirs) {
		return strings.Join([]string{theirs.Code, theirs.Message, theirs.Detail, theirs.Hint}, ": ")
	}
	ours := pgerr.From(err)
	return strings.Join([]string{ours.SQLState(), ours.Message, ours.Detail, ours.Hint}, ": ")
}

// ask runs an expression of text parameters, and adopts the statement's time as the present.
func (j *judge) ask(expression string, format int16, args ...string) string {
	ctx := context.Background()
	if j.prepared[expression] == "" {
		j.prepared[expression] = fmt.Sprint("s", len(j.prepared))
		if _, err := j.conn.Prepare(ctx, j.prepared[expression], "select (extract(epoch from now())*1e6)::int8, "+expression, nil); err != nil {
			j.t.Fatalf("%s: %v", expression, err)
		}
	}
	params := make([][]byte, len(args))
	for i, arg := range args {
		if arg != "NULL" {
			params[i] = []byte(arg)
		}
	}
	result := j.conn.ExecPrepared(ctx, j.prepared[expression], params, nil, []int16{0, format}).Read()
	if result.Err != nil {
		j.env.TransactionStart = pgtypes.TimestampOf(time.Now())
		return describe(result.Err)
	}
	now, _ := pgtypes.Parse(&j.env, pgtypes.Int8, string(result.Rows[0][0]))
	j.env.TransactionStart = now.Int() - pgtypes.EpochMicros
	j.env.StatementStart = j.env.TransactionStart
	if result.Rows[0][1] == nil {
		return "NULL"
	}
	return string(result.Rows[0][1])
}

func (j *judge) show(t pgtypes.Type, v pgtypes.Value, err error) string {
	switch {
	case err != nil:
		return describe(err)
	case v.IsNull():
		return "NULL"
	}
	return pgtypes.Format(&j.env, t, v)
}

func (j *judge) expect(what, got, want string) {
	j.t.Helper()
	if !pgversion.Agree(&j.env, got, want) {
		j.t.Errorf("%s [%v %s %v]: got %q, want %q", what, j.env.Zone,
			datetime.ShowDateStyle(j.env.DateStyle, j.env.DateOrder), j.env.IntervalStyle, got, want)
	}
}

// set changes a setting on both sides, and compares how they report it.
func (j *judge) set(name, value string) {
	j.t.Helper()
	want := j.ask("set_config($1, $2, false)", 0, name, value)
	env := j.env
	var got string
	var err error
	switch name {
	case "TimeZone":
		env.Zone, err = datetime.ParseTimeZone(value)
		got = env.Zone.String()
	case "DateStyle":
		env.DateStyle, env.DateOrder, err = datetime.ParseDateStyle(value, env.DateStyle, env.DateOrder)
		got = datetime.ShowDateStyle(env.DateStyle, env.DateOrder)
	default:
		env.IntervalStyle, err = datetime.ParseIntervalStyle(value)
		got = env.IntervalStyle.String()
	}
	if err != nil {
		got = describe(err)
	} else {
		j.env = env
	}
	j.expect(name+" = "+value, got, want)
}

// input compares how text is read, printed and sent.
func (j *judge) input(t pgtypes.Type, text string) {
	j.t.Helper()
	info, _ := pgtypes.Builtin(t.OID)
	expression := fmt.Sprintf("%s_in($1::cstring, 0, %d)", info.Name, t.Mod)
	if t.OID == pgtypes.DateOID {
		expression = "$1::date"
	}
	want := j.ask(expression, 0, text)
	v, err := pgtypes.Parse(&j.env, t, text)
	j.expect(fmt.Sprintf("%q::%s(%x)", text, info.Name, t.Mod), j.show(t, v, err), want)
	if err != nil || j.t.Failed() {
		return
	}
	sent := j.ask(expression, 1, text)
	v, _ = pgtypes.Parse(&j.env, t, text)
	j.expect("binary of "+text, string(pgtypes.AppendBinary(nil, t, v)), sent)
	if back, err := pgtypes.Decode(&j.env, t, []byte(sent)); err == nil && back != v {
		j.t.Errorf("%s decodes to %v, not %v", text, back, v)
	}
}

// wrapsAround has the errors that stand in for results that Postgres 15 lets overflow.
var wrapsAround = map[string]string{
	"timestamp_mi(timestamp,timestamp)":       "interval out of range",
	"timestamptz_mi(timestamptz,timestamptz)": "interval out of range",
	"to_char(int4,text)":                      "integer out of range",
}

// call compares a scalar function's result.
func (j *judge) call(signature string, args ...string) {
	j.t.Helper()
	proc := procOf(j.t, signature)
	call := &pgfunc.Call{Ctx: context.Background(), Env: &j.env, Result: pgtypes.Of(proc.Result)}
	params := make([]string, len(args))
	values := make([]pgtypes.Value, len(args))
	for i, oid := range proc.Args {
		params[i] = fmt.Sprintf("$%d::%s", i+1, pgtypes.Of(oid))
		values[i] = j.value(pgtypes.Of(oid), args[i])
	}
	want := j.ask(fmt.Sprintf("%q(%s)", proc.Name, strings.Join(params, ",")), 0, args...)
	v, err := pgfunc.ScalarFor(proc)(call, values)
	if err != nil && wrapsAround[signature] == err.Error() {
		return
	}
	j.expect(fmt.Sprintf("%s%q", signature, args), j.show(call.Result, v, err), want)
}

func (j *judge) value(t pgtypes.Type, text string) pgtypes.Value {
	if text == "NULL" {
		return pgtypes.Null
	}
	own := j.env
	own.Upstream = nil
	v, err := pgtypes.Parse(&own, t, text)
	if err != nil {
		j.t.Fatal(err)
	}
	return v
}

func procOf(t *testing.T, signature string) *pgsig.Proc {
	proc := pgsig.BySignature(signature)
	if proc == nil {
		t.Fatalf("Postgres has no %s", signature)
	}
	return proc
}

// samples reads a file of testdata, in which line ends and " | " separate the values.
func samples(t *testing.T, name string) []string {
	data, err := os.ReadFile("testdata/" + name + ".txt")
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.ReplaceAll(strings.TrimSuffix(string(data), "\n"), " | ", "\n"), "\n")
}
