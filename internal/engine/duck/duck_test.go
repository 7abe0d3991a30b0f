package duck

import (
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/engine/duck/driver"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// engine is where the tests run DuckDB.
var engine driver.Engine

func connect(t *testing.T) *Conn {
	t.Helper()
	db, err := Open(Options{Engine: engine, Path: filepath.Join(t.TempDir(), "test.duckdb"), MemoryLimit: 256 << 20})
	must(t, err)
	t.Cleanup(db.Close)
	conn, err := db.Connect()
	must(t, err)
	t.Cleanup(conn.Close)
	return conn
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func each[T any](wrap func(T) pgtypes.Value, raw ...T) []pgtypes.Value {
	values := []pgtypes.Value{pgtypes.Null}
	for _, r := range raw {
		values = append(values, wrap(r))
	}
	return values
}

func numeric(precision, scale int) pgtypes.Type {
	return pgtypes.Type{OID: pgtypes.NumericOID, Mod: pgtypes.NumericMod(precision, scale)}
}

var samples = []struct {
	t      pgtypes.Type
	values []pgtypes.Value
}{
	{pgtypes.Bool, each(pgtypes.BoolValue, true, false)},
	{pgtypes.Int2, each(pgtypes.IntValue, math.MinInt16, math.MaxInt16)},
	{pgtypes.Int4, each(pgtypes.IntValue, math.MinInt32, math.MaxInt32)},
	{pgtypes.Int8, each(pgtypes.IntValue, math.MinInt64, math.MaxInt64)},
	{pgtypes.Float4, each(pgtypes.FloatValue, float64(float32(0.1)), math.Inf(1))},
	{pgtypes.Float8, each(pgtypes.FloatValue, 0.1, 5e-324, math.Inf(-1), 0, math.Copysign(0, -1))},
	{pgtypes.Date, each(pgtypes.IntValue, 0, -2451545, 2145031948, pgtypes.DateInfinity, pgtypes.DateNegInfinity)},
	{pgtypes.Time, each(pgtypes.IntValue, 0, 3723000004, 86400e6)},
	{pgtypes.TimestampTZ, each(pgtypes.IntValue, 1, -211813488000000000, pgtypes.TimestampInfinity, pgtypes.TimestampNegInfinity)},
	{pgtypes.Interval, []pgtypes.Value{pgtypes.IntervalValue(1, 0, 0), pgtypes.IntervalValue(0, 30, 0), pgtypes.IntervalValue(-1, 2, -3)}},
	{pgtypes.UUID, each(pgtypes.TextValue, "00000000-0000-0000-0000-000000000001", "fedcba98-7654-3210-0123-456789abcdef")},
	{pgtypes.Bytea, each(pgtypes.TextValue, "", "\x00\xff", strings.Repeat("\xfe", 40))},
	{pgtypes.Text, each(pgtypes.TextValue, "", "it's", "twelve bytes", "thirteen bytes", "é\\")},
	{pgtypes.Numeric, each(pgtypes.TextValue, "NaN", "1.500")},
	{numeric(2, 2), each(pgtypes.TextValue, "0.00", "-0.05", "0.99")},
	{numeric(3, -2), each(pgtypes.TextValue, "0", "-99900")},
	{numeric(18, 4), each(pgtypes.TextValue, "-99999999999999.9999", "1.0000")},
	{numeric(38, 2), each(pgtypes.TextValue, "-"+strings.Repeat("9", 36)+".99", "1"+strings.Repeat("0", 30)+".01")},
}

func TestValuesSurviveStorageAndLiterals(t *testing.T) {
	conn, ctx := connect(t), t.Context()
	for _, sample := range samples {
		rep := RepOf(sample.t)
		must(t, conn.Exec(ctx, "CREATE OR REPLACE TABLE t (v "+rep.SQL()+")"))
		appender, err := conn.Append("t", []pgtypes.Type{sample.t})
		must(t, err)
		const count = 2*ChunkRows + 5
		for i := range count {
			must(t, appender.Row([]pgtypes.Value{sample.values[i%len(sample.values)]}))
		}
		must(t, appender.Flush())
		appender.Close()
		must(t, conn.Exec(ctx, "CHECKPOINT"))
		rows, err := conn.All(ctx, "FROM t", sample.t)
		must(t, err)
		for i := range count {
			if want := sample.values[i%len(sample.values)]; rows[i][0] != want {
				t.Fatalf("%s row %d: got %v, want %v", rep.SQL(), i, rows[i][0], want)
			}
		}
		for _, want := range sample.values {
			rows, err := conn.All(ctx, "SELECT "+rep.Literal(sample.t, want), sample.t)
			if err != nil || rows[0][0] != want {
				t.Errorf("%s: got %v, %v", rep.Literal(sample.t, want), rows, err)
			}
		}
	}
}

func TestHoldsRefusesWhatWouldChange(t *testing.T) {
	for _, text := range []string{"NaN", "-Infinity", "1.5", "100.00"} {
		if Decimal(4, 2).Holds(pgtypes.TextValue(text)) {
			t.Errorf("DECIMAL(4,2) holds %s", text)
		}
	}
	if RepOf(pgtypes.Timestamp).Holds(pgtypes.IntValue(9223371331199999999)) {
		t.Error("TIMESTAMP holds the end of the year 294276")
	}
}

func TestErrorsHavePostgresCodes(t *testing.T) {
	conn := connect(t)
	for sql, want := range map[string]codes.Code{
		"SELECT (2147483640 + i)::INTEGER FROM range(10) t(i)":                     codes.NumericValueOutOfRange,
		"SELECT 2147483640 + i::INTEGER FROM range(10) t(i)":                       codes.NumericValueOutOfRange,
		"SELECT (SELECT i FROM range(2) t(i))":                                     codes.CardinalityViolation,
		"SELECT " + Raise(pgerr.New(codes.DivisionByZero, "it's zero")):            codes.DivisionByZero,
		"SELECT (i * 1e17)::DECIMAL(38,20) * 100::DECIMAL(5,0) FROM range(9) t(i)": codes.FeatureNotSupported,
		"FROM read_text('duck_test.go')":                                           codes.InsufficientPrivilege,
	} {
		if _, err := conn.All(t.Context(), sql); !pgerr.Is(err, want) {
			t.Errorf("%s: got %v, want %s", sql, err, want)
		}
	}
	if err := conn.Exec(t.Context(), "SET enable_external_access = true"); err == nil {
		t.Error("the settings are not locked")
	}
}

func TestEqualIntervalsStayApart(t *testing.T) {
	rows, err := connect(t).All(t.Context(), `SELECT d + INTERVAL 1 MONTH, d + INTERVAL 30 DAY
		FROM (SELECT TIMESTAMP '2024-01-31' + to_seconds(i) AS d FROM range(2) t(i))`, pgtypes.Timestamp, pgtypes.Timestamp)
	if err != nil || rows[0][0] == rows[0][1] {
		t.Errorf("got %v, %v", rows, err)
	}
}

func TestFunctionSeesNullsAndFailsLateInAStream(t *testing.T) {
	conn := connect(t)
	refusal := pgerr.New(codes.InvalidParameterValue, "too far").WithHint("Stop sooner.")
	must(t, conn.DB().Register(Func{Name: "label", Result: Text, Call: func(rows int, args []Vector, out *Vector) error {
		values := make([]pgtypes.Value, rows)
		err := args[0].Read(pgtypes.Int8, values)
		for row, v := range values {
			if v.Int() == 900_000 {
				return refusal
			}
			err = errors.Join(err, out.Set(row, pgtypes.Text, pgtypes.TextValue(fmt.Sprint(v.IsNull(), v.Int()))))
		}
		return err
	}}))
	stream, err := conn.Query(t.Context(), "SELECT label(nullif(i, 0)) FROM range(1000000) t(i)", []pgtypes.Type{pgtypes.Text})
	must(t, err)
	rows, err := pgtypes.Collect(stream)
	if err == nil || *pgerr.From(err) != *refusal {
		t.Fatalf("got %v, want %v", err, refusal)
	}
	if rows[0][0].Text() != "true 0" || rows[1][0].Text() != "false 1" {
		t.Errorf("got %v", rows[:2])
	}
}

func TestContextInterrupts(t *testing.T) {
	conn := connect(t)
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := conn.All(ctx, "SELECT sum(hash(i)) FROM range(1000000000000) t(i)"); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("got %v", err)
	}
	must(t, conn.Exec(t.Context(), "SELECT 1"))
}
