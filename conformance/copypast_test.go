package conformance

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/yoda-proxy/yoda/internal/testkit/parity"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

const stockSchema = `CREATE TYPE mood AS ENUM ('sad', 'glad');
	CREATE TABLE "Stock" (id int PRIMARY KEY, "select" char(3), price numeric(6,2), at timestamptz, span interval, data bytea, tags text[], m mood, note varchar(9));
	CREATE TABLE target (id int PRIMARY KEY, boss int REFERENCES target DEFERRABLE INITIALLY DEFERRED, day date, n bigint DEFAULT 7, note text);
	INSERT INTO "Stock" VALUES (1, 'a', 1.5, '2024-03-04 05:06:07.000008+02', '-1 day 2 hours', '\x00ff', '{"x,y",NULL}', 'glad', 'é"\ it''s'),
		(2, NULL, NULL, 'infinity', '1 month', '', '{}', NULL, ''), (3, '', 0, NULL, NULL, NULL, NULL, 'sad', '<日本>')`

// Postgres judges each statement with a plain table of the earlier rows in the place of history.
func TestWritesCopyFromThePast(t *testing.T) {
	withHistory(t, func(t *testing.T, url string) {
		c, judge := travel(t, url), travel(t, pgtest.Shared(t).NewDatabase(t))
		c.define(stockSchema)
		pgtest.Exec(t, judge.conn, stockSchema+`; CREATE TABLE earlier AS TABLE "Stock"`)
		past := `"Stock" FOR SYSTEM_TIME AS OF ` + c.now()
		both := func(sql string) {
			c.rows("%s", sql)
			judge.rows("%s", sql)
		}
		both(`DELETE FROM "Stock" WHERE id < 3; UPDATE "Stock" SET note = 'later'`)
		both("SET datestyle = 'SQL, DMY'; SET timezone = 'Asia/Tokyo'")
		agree := func(protocol parity.Protocol, sql string) {
			t.Helper()
			want, got := parity.Ask(judge.conn, protocol, strings.ReplaceAll(sql, "@", "earlier")), parity.Ask(c.conn, protocol, strings.ReplaceAll(sql, "@", past))
			if !got.Equal(want) {
				t.Errorf("%s (%s)\n%s", sql, protocol, got.Against(want))
			}
		}
		for _, sql := range []string{
			`INSERT INTO "Stock" SELECT * FROM @ WHERE id NOT IN (SELECT id FROM "Stock") RETURNING id, price * 2 AS twice`,
			`INSERT INTO "Stock" SELECT * FROM @ ON CONFLICT (id) DO UPDATE SET note = excluded.note`,
			`INSERT INTO "Stock" SELECT * FROM @`,
			"INSERT INTO target (id, boss, day, note) SELECT id, NULL, '03/04/2024', note FROM @ RETURNING *",
			"INSERT INTO target (day, id, note, boss) SELECT NULL, s.*, '1' FROM (SELECT id, note FROM @) s",
			"INSERT INTO target (id, boss) SELECT id, id % 3 + 1 FROM @",
			"INSERT INTO target (id) SELECT id FROM @ WHERE false RETURNING id",
			"INSERT INTO target (id) SELECT at FROM @",
			"INSERT INTO target (id) SELECT 6 / (id - 3) FROM @",
			"WITH old AS (SELECT id FROM @) INSERT INTO target (id) SELECT id FROM old UNION SELECT 9",
			"WITH old AS (SELECT id FROM @) INSERT INTO target (id) WITH twice AS (SELECT id * 2 FROM old) TABLE twice",
			"CREATE TABLE made AS SELECT * FROM @", "CREATE TABLE made (a, b) AS SELECT m, sum(price), 'x' AS c FROM @ GROUP BY 1",
			"CREATE TABLE made AS SELECT * FROM @ WITH NO DATA", "SELECT id, note INTO made FROM @", "CREATE TABLE target AS SELECT id FROM @",
		} {
			for _, protocol := range []parity.Protocol{parity.Simple, parity.ExtendedBinary} {
				both("BEGIN")
				agree(protocol, sql)
				for _, check := range []string{
					`SELECT id, "select", price, at, span, data, tags, m::text, note FROM "Stock" ORDER BY id`, "SELECT * FROM target ORDER BY id",
					"SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = to_regclass('made') AND attnum > 0 ORDER BY attnum",
					"SELECT made::text FROM made ORDER BY 1",
				} {
					agree(parity.Simple, check)
				}
				both("ROLLBACK")
			}
		}
		for _, script := range []string{"INSERT INTO target (id, boss) SELECT id, 9 FROM %s", "INSERT INTO target (id, boss) SELECT id, 9 FROM %s; -- deferred"} {
			c.fails("23503", script, past)
		}
		c.fails("23505", `INSERT INTO target (id) VALUES (8); INSERT INTO "Stock" SELECT * FROM %s; INSERT INTO target (id) VALUES (9)`, past)
		c.gives("[[0]]", "SELECT count(*) FROM target")
		c.rows(`SET yoda.route = oltp; INSERT INTO target (id, note) SELECT id, _yoda_operation FROM "Stock" WHERE _yoda_operation = 'D'; RESET yoda.route`)
		c.gives("[[1 D] [2 D]]", "SELECT id, note FROM target ORDER BY id")
		c.rows("SET yoda.as_of = %s", c.now())
		c.fails("25006", "INSERT INTO target (id) SELECT id + 10 FROM %s", past)
	})
}

func TestPreparedWriteCopiesFromThePast(t *testing.T) {
	withHistory(t, func(t *testing.T, url string) {
		c := travel(t, url)
		c.define(stockSchema)
		before := strings.Trim(c.now(), "'")
		c.rows(`DELETE FROM "Stock"`)
		conn, err := pgx.Connect(t.Context(), url)
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close(t.Context())
		for round := range int64(3) {
			rows, _ := conn.Query(t.Context(), `INSERT INTO target (id, n) SELECT id, $2 FROM "Stock" FOR SYSTEM_TIME AS OF $4 WHERE id <= $3
				ON CONFLICT (id) DO UPDATE SET n = excluded.n + $1 RETURNING n`, 100, round, round+1, before)
			got, err := pgx.CollectRows(rows, pgx.RowTo[int64])
			expect(t, "the rows returned", fmt.Sprint(got, err), []string{"[0] <nil>", "[101 1] <nil>", "[102 102 2] <nil>"}[round])
		}
	})
}
