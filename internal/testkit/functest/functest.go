// Package functest calls registered functions directly, on many seeded arguments, and compares with a real Postgres.
package functest

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/pgversion"
)

var effort = flag.Int("functest.effort", 1, "multiplies the number of cases that each function is tried on")

// Null is the text that stands for a NULL argument or result.
const Null = "NULL"

// A Source draws the text of a value.
type Source func(*rand.Rand) string

// OneOf draws from a list.
func OneOf(texts ...string) Source {
	return func(r *rand.Rand) string { return texts[r.IntN(len(texts))] }
}

// Mix draws from any of several sources.
func Mix(sources ...Source) Source {
	return func(r *rand.Rand) string { return sources[r.IntN(len(sources))](r) }
}

// Joined strings up to limit draws together.
func Joined(limit int, part Source) Source {
	return func(r *rand.Rand) string {
		var text strings.Builder
		for range r.IntN(limit + 1) {
			text.WriteString(part(r))
		}
		return text.String()
	}
}

// Decimals draws numbers with up to the given numbers of digits before and after the point.
func Decimals(whole, fraction int) Source {
	digit := OneOf(strings.Split("000123455678999", "")...)
	return func(r *rand.Rand) string {
		return OneOf("0", "0", "-0")(r) + Joined(whole, digit)(r) + strings.TrimSuffix("."+Joined(fraction, digit)(r), ".")
	}
}

// Judge holds a connection to Postgres and a seeded generator.
type Judge struct {
	Rand *rand.Rand
	// Env computes as that server's version does.
	Env  *pgtypes.Env
	t    *testing.T
	conn *pgconn.PgConn
}

// NewJudge connects to the shared server.
func NewJudge(t *testing.T) *Judge {
	conn := pgtest.Connect(t, pgtest.Shared(t).URL("postgres"))
	return &Judge{Rand: rand.New(rand.NewPCG(1, 2)), Env: pgversion.Env(conn), t: t, conn: conn}
}

// Repeat runs a check up to that many times, and stops at its first failure.
func (j *Judge) Repeat(cases int, check func() bool) {
	for range cases * *effort {
		if !check() {
			return
		}
	}
}

// Agrees reports whether a query that gives one value has the given outcome, and fails the test if not.
func (j *Judge) Agrees(sql string, t pgtypes.Type, v pgtypes.Value, err error) bool {
	j.t.Helper()
	got := Null
	if err != nil {
		e := pgerr.From(err)
		got = fmt.Sprintf("%s: %s (%s) (%s)", e.Code, e.Message, e.Detail, e.Hint)
	} else if !v.IsNull() {
		got = pgtypes.Format(pgtypes.Canonical, t, v)
	}
	want := Null
	results, err := j.conn.Exec(j.t.Context(), sql).ReadAll()
	var e *pgconn.PgError
	switch {
	case errors.As(err, &e):
		want = fmt.Sprintf("%s: %s (%s) (%s)", e.Code, e.Message, e.Detail, e.Hint)
	case err != nil:
		j.t.Fatal(err)
	case results[0].Rows[0][0] != nil:
		want = string(results[0].Rows[0][0])
	}
	agrees := pgversion.Agree(j.Env, got, want)
	if !agrees {
		j.t.Errorf("%s\n got %.200q\nwant %.200q", sql, got, want)
	}
	return agrees
}

// Draw returns a value of type t, and the SQL for it.
func (j *Judge) Draw(t pgtypes.Type, source Source) (v pgtypes.Value, sql string) {
	j.t.Helper()
	text, cast := source(j.Rand), "::"+pgtypes.FormatType(t, nil)
	if text == Null {
		return pgtypes.Null, Null + cast
	}
	v, err := pgtypes.Parse(pgtypes.Canonical, t, text)
	if err != nil {
		j.t.Fatal(err)
	}
	return v, pgtypes.QuoteLiteral(text) + cast
}

// Call builds the context of a call, taking every polymorphic type as text.
func (j *Judge) Call(proc *pgsig.Proc) *pgfunc.Call {
	resolve := func(oid pgtypes.OID) pgtypes.Type {
		t := pgtypes.Of(oid)
		if t.String() == "anyarray" {
			t, _ = pgtypes.Text.Array()
		} else if category, _ := t.Category(); category == pgtypes.CategoryPseudo {
			t = pgtypes.Text
		}
		return t
	}
	call := &pgfunc.Call{Ctx: j.t.Context(), Env: j.Env, Result: resolve(proc.Result), ASCII: slices.Contains(proc.Args, pgtypes.NameOID)}
	for _, oid := range proc.Args {
		call.Args = append(call.Args, resolve(oid))
	}
	return call
}

// Scalar tries one function, with a source for each argument.
func (j *Judge) Scalar(signature string, cases int, sources ...Source) {
	j.t.Helper()
	proc := pgsig.BySignature(signature)
	call, f := j.Call(proc), pgfunc.ScalarFor(proc)
	for len(call.Args) < len(sources) {
		call.Args = append(call.Args, call.Args[len(call.Args)-1])
	}
	j.Repeat(cases, func() bool {
		args, texts := make([]pgtypes.Value, len(sources)), make([]string, len(sources))
		for i, source := range sources {
			args[i], texts[i] = j.Draw(call.Args[i], source)
		}
		v, err := f(call, args)
		return j.Agrees(fmt.Sprintf("SELECT pg_catalog.%s(%s)", proc.Name, strings.Join(texts, ", ")), call.Result, v, err)
	})
}

// Sources maps types, by their names in pg_type, to their sources.
type Sources map[string]Source

// Each visits every registered function that is not volatile and has a source for each of its arguments.
func (s Sources) Each(t *testing.T, visit func(*pgsig.Proc, []Source)) {
	for _, signature := range pgfunc.Signatures() {
		proc := pgsig.BySignature(signature)
		if proc == nil {
			t.Errorf("Postgres has no function %s", signature)
			continue
		}
		var sources []Source
		for _, oid := range proc.Args {
			if info, _ := pgtypes.Builtin(oid); s[info.Name] != nil {
				sources = append(sources, s[info.Name])
			}
		}
		if len(sources) == len(proc.Args) && proc.Volatility != pgsig.Volatile {
			visit(proc, sources)
		}
	}
}
