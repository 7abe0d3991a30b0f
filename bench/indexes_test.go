package bench

import (
	"fmt"
	"slices"
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

// BenchmarkEmbeddedIndexes times reads through the indexes that SQLite has no equal of, and the load that fills those.
func BenchmarkEmbeddedIndexes(b *testing.B) {
	embedded, postgres := embeddedAndPostgres(b)
	ours, theirs := pgtest.Connect(b, embedded), pgtest.Connect(b, postgres)
	load := fmt.Sprintf(`CREATE TABLE item (id int PRIMARY KEY, price numeric(12,2), doc jsonb, tags text[]);
		CREATE INDEX ON item (price); CREATE INDEX ON item USING gin (doc); CREATE INDEX ON item USING gin (tags);
		INSERT INTO item SELECT n, n * 7919::bigint %% 1000003 / 100.0, jsonb_build_object('customer', n %% 20000, 'paid', true), ARRAY['t' || n %% 20000, 'all']
		FROM generate_series(1, %d) n; ANALYZE item`, scaled(200_000))
	recordTimes("load with gin indexes, embedded", "Postgres", fetch(b, ours, load)(), fetch(b, theirs, load)(), 0.25)
	pgtest.Exec(b, ours, "SELECT yoda.sync()")
	pgtest.Exec(b, theirs, "VACUUM item")
	for _, read := range [][2]string{
		{"order of a numeric", "ORDER BY price DESC LIMIT 10"}, {"range of a numeric", "WHERE price BETWEEN 500 AND 500.50"},
		{"jsonb lookup", `WHERE doc @> '{"paid": true, "customer": 77}'`}, {"array lookup", "WHERE tags @> '{all,t77}'"},
	} {
		sql := "SELECT * FROM item " + read[1]
		if got, want := sortedAnswer(b, ours, sql), sortedAnswer(b, theirs, sql); !slices.Equal(got, want) {
			b.Errorf("%s: got %v, want %v", sql, got, want)
		}
		times := paired(fetch(b, ours, sql), fetch(b, theirs, sql))
		recordTimes(read[0]+", embedded", "Postgres", times[0], times[1], 0.25)
	}
}
