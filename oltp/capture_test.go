package oltp_test

import (
	"slices"
	"testing"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/oltp/litecapture"
)

// loggedInserts reads the new rows of the whole change log.
func loggedInserts(t *testing.T, conn *sqlite.Conn) (rows [][]sqlite.Value) {
	log, err := litecapture.Read(t.Context(), conn, 0, map[pgtypes.OID]*catalog.Relation{})
	must(t, err)
	defer log.Close()
	for {
		event, err := log.Next()
		must(t, err)
		if event.Table == nil {
			_, found, err := log.NextTransaction()
			if must(t, err); !found {
				return rows
			}
		} else if event.Kind == litecapture.Insert {
			rows = append(rows, slices.Clone(event.New))
		}
	}
}

func TestLoadsThatBypassTriggersAreLoggedExactly(t *testing.T) {
	const load = `INSERT INTO t SELECT n, nullif(n % 3 - 1, 0) * 9223372036854775807, (n % 5) * -0.1::float8, repeat('é', n % 4),
		decode(repeat('00', n % 3), 'hex') FROM generate_series(`
	path := newPath(t)
	c := connect(t, open(t, path))
	c.do("CREATE TABLE t (id int PRIMARY KEY, i bigint, f float8, s text, b bytea)", load+"1, 1500) n")
	c.expect(load+"3000, 1, -1) n", "23505")
	c.do(load + "1501, 1501) n")
	other := otherProgram(t, path, "CREATE TRIGGER guard BEFORE INSERT ON t WHEN new.id = 2500 BEGIN SELECT RAISE(ABORT, 'no'); END")
	c.expect(load+"1502, 3000) n", "P0001")

	stored, err := other.Query(t.Context(), "SELECT * FROM t ORDER BY id")
	must(t, err)
	logged := loggedInserts(t, other)
	if len(logged) != 1501 {
		t.Fatalf("%d rows were logged", len(logged))
	}
	for i, row := range logged {
		if !slices.Equal(row, stored[i]) {
			t.Fatalf("logged %v, stored %v", row, stored[i])
		}
	}
}
