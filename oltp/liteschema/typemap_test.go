package liteschema_test

import (
	"fmt"
	"testing"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/oltp/liteschema"
)

func TestAdoptedTypeHoldsEveryValue(t *testing.T) {
	for _, c := range []struct {
		declared, values, want string
		loose                  bool
	}{
		{"INTEGER", "(1), (NULL)", "bigint", false},
		{"INT", "(1), (1.5)", "numeric", true},
		{"INT", "(1), ('n/a')", "text", true},
		{"NVARCHAR(3)", "('äöü')", "character varying(3)", false},
		{"VARCHAR(3)", "('four')", "text", false},
		{"TEXT", "('a'), (x'ff')", "bytea", true},
		{"NUMERIC(10,2)", "(0.99), (3)", "numeric(10,2)", true},
		{"DECIMAL(10, 2)", "(0.995)", "numeric", true},
		{"NUMERIC(3,2)", "(100)", "numeric", true},
		{"DOUBLE", "(1), (0.1)", "double precision", false},
		{"BOOLEAN", "(0), (1)", "boolean", false},
		{"BOOLEAN", "('t'), (1)", "boolean", true},
		{"BOOLEAN", "(2)", "bigint", false},
		{"DATETIME", "('2020-01-02 03:04:05')", "timestamp without time zone", false},
		{"DATETIME", "('2020-01-02T03:04:05+02:00')", "timestamp with time zone", true},
		{"DATETIME", "('2020-01-02 03:04:05.123456789')", "text", true},
		{"DATETIME", "(1700000000)", "bigint", false},
		{"DATETIME", "(1700000000), ('2020-01-02 03:04:05')", "timestamp without time zone", true},
		{"DATETIME", "(1700000000), ('soon')", "text", true},
		{"DATE", "('2020-01-02')", "date", false},
		{"DATE", "('2020-01-02 10:00:00')", "timestamp without time zone", false},
		{"DATE", "('01/02/2020')", "text", true},
		{"BLOB", "(x'00')", "bytea", false},
		{"JSON", `('{"a": 1}')`, "json", true},
		{"", "(NULL)", "text", false},
		{"", "(1)", "bigint", false},
		{"", "(1), (0.5)", "double precision", true},
		{"", "(9007199254740993), (0.5)", "numeric", true},
		{"", "(1), ('007')", "text", true},
		{"", "(x'61')", "bytea", false},
	} {
		t.Run(c.declared+" "+c.values, func(t *testing.T) {
			conn, err := sqlite.Open(":memory:", sqlite.OpenCreate)
			if err != nil {
				t.Fatal(err)
			}
			defer conn.Close()
			if err := conn.Exec(t.Context(), fmt.Sprintf("CREATE TABLE t (c %s); INSERT INTO t VALUES %s", c.declared, c.values)); err != nil {
				t.Fatal(err)
			}
			empty, err := liteschema.Load(t.Context(), conn, nil)
			if err != nil {
				t.Fatal(err)
			}
			adopted, changes, err := liteschema.Reconcile(t.Context(), conn, empty)
			if err != nil {
				t.Fatal(err)
			}
			column := changes[0].After.Columns[0]
			if got := pgtypes.FormatType(column.Type, nil); got != c.want || column.Loose != c.loose {
				t.Errorf("got %s, loose %t; want %s, loose %t", got, column.Loose, c.want, c.loose)
			}
			if again, _, err := liteschema.Reconcile(t.Context(), conn, adopted); again != adopted || err != nil {
				t.Errorf("a second pass changed the catalog, or failed: %v", err)
			}
		})
	}
}
