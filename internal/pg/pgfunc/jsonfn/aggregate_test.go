package jsonfn_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	_ "github.com/yoda-proxy/yoda/internal/pg/pgfunc/arrayfn"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/pgversion"
)

// TestCollectingAggregates checks the result after each row, since a window asks for it that often.
func TestCollectingAggregates(t *testing.T) {
	conn := pgtest.Connect(t, pgtest.Shared(t).URL("postgres"))
	ints, _ := pgtypes.Int4.Array()
	for _, c := range []struct {
		signature    string
		arg, result  pgtypes.Type
		spacedValues string
	}{
		{"json_agg(anyelement)", pgtypes.Text, pgtypes.JSON, `a NULL "`},
		{"json_agg(anyelement)", ints, pgtypes.JSON, "{1} NULL {2,3} {}"},
		{"jsonb_agg(anyelement)", pgtypes.JSON, pgtypes.JSONB, `{"b":1,"a":1e1} NULL`},
		{"json_object_agg(any,any)", pgtypes.Int4, pgtypes.JSON, "10 2 10 NULL"},
		{"jsonb_object_agg(any,any)", pgtypes.Int4, pgtypes.JSONB, "10 2 10 NULL"},
		{"json_object_agg(any,any)", ints, pgtypes.JSON, "{1}"},
		{"array_agg(anynonarray)", pgtypes.Int4, ints, "1 NULL 2"},
		{"array_agg(anyarray)", ints, ints, "[0:1]={1,2} [0:1]={3,NULL} {5,6}"},
		{"array_agg(anyarray)", ints, ints, "{1} NULL"},
		{"array_agg(anyarray)", ints, ints, "{}"},
	} {
		proc := pgsig.BySignature(c.signature)
		call := &pgfunc.Call{Env: pgversion.Env(conn), Args: []pgtypes.Type{c.arg, c.arg}[:len(proc.Args)], Result: c.result}
		group := pgfunc.AggregateFor(proc)(call)
		if v, err := group.Result(); !v.IsNull() || err != nil {
			t.Errorf("%s of no rows: got %s, %v", c.signature, v.Text(), err)
		}
		var rows []string
		for text := range strings.FieldsSeq(c.spacedValues) {
			rows = append(rows, fmt.Sprintf("(nullif('%s', 'NULL')::%s)", text, c.arg))
			var v pgtypes.Value
			if text != "NULL" {
				v, _ = pgtypes.Parse(pgtypes.Canonical, c.arg, text)
			}
			err := group.Add([]pgtypes.Value{v, v}[:len(proc.Args)])
			if err == nil {
				v, err = group.Result()
			}
			got := v.Text()
			if err != nil {
				got = pgerr.From(err).SQLState() + err.Error()
			}
			sql := fmt.Sprintf("SELECT %s(v%s) FROM (VALUES %s) t(v)", proc.Name, strings.Repeat(", v", len(proc.Args)-1), strings.Join(rows, ", "))
			if want := answer(t, conn, sql); got != want {
				t.Errorf("%s: got %q, want %q", sql, got, want)
			}
		}
	}
}

func answer(t *testing.T, conn *pgconn.PgConn, sql string) string {
	result := conn.ExecParams(t.Context(), sql, nil, nil, nil, nil).Read()
	if failure, failed := errors.AsType[*pgconn.PgError](result.Err); failed {
		return failure.Code + failure.Message
	}
	return string(result.Rows[0][0])
}
