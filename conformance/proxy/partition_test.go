package proxy

import (
	"strings"
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

// onBothVersions runs a test on a database of Postgres 15, and on one of 18.
func onBothVersions(t *testing.T, test func(t *testing.T, url string)) {
	t.Run("15", func(t *testing.T) { test(t, pgtest.Shared(t).NewDatabase(t)) })
	t.Run("18", func(t *testing.T) { test(t, startPostgres18(t).NewDatabase(t)) })
}

// forced returns a client whose reads run on the mirror or fail.
func (s *sidecar) forced() client {
	c := s.client()
	c.exec("SET yoda.route = olap")
	return c
}

// agreesOnMirror compares the mirror's answers with those of a judge, which is connected to Postgres itself.
func (c client) agreesOnMirror(judge client, queries ...string) {
	c.t.Helper()
	for _, query := range queries {
		c.givesOn("olap", query, judge.exec(query))
	}
}

// neverDiffers allows the mirror to refuse, as it must not be allowed to give another answer than the judge.
func (c client) neverDiffers(judge client, query string) (answered bool) {
	c.t.Helper()
	results, err := c.Exec(c.t.Context(), query).ReadAll()
	if codeOf(err) == "0A000" {
		return false
	} else if err != nil {
		c.t.Fatalf("%s: %v", query, err)
	}
	var rows []string
	for _, row := range results[0].Rows {
		var values []string
		for _, value := range row {
			if value == nil {
				value = []byte("NULL")
			}
			values = append(values, string(value))
		}
		rows = append(rows, strings.Join(values, "|"))
	}
	if got, want := strings.Join(rows, " "), judge.exec(query); got != want {
		c.t.Errorf("%s\n got %s\nwant %s", query, got, want)
	}
	return true
}

const partitionedSchema = `CREATE TYPE shade AS ENUM ('red', 'green', 'blue');
	CREATE TABLE visits (id int, gone int, at timestamptz, shade shade, note text, PRIMARY KEY (id, at, shade)) PARTITION BY RANGE (at);
	ALTER TABLE visits DROP gone;
	CREATE TABLE early PARTITION OF visits FOR VALUES FROM (MINVALUE) TO ('2025-02-01 00:00+00');
	CREATE TABLE spring PARTITION OF visits FOR VALUES FROM ('2025-02-01 00:00+00') TO ('2025-04-01 00:00+00') PARTITION BY LIST (shade);
	CREATE TABLE spring_red (note text, shade shade NOT NULL, at timestamptz NOT NULL, id int NOT NULL);
	ALTER TABLE spring ATTACH PARTITION spring_red FOR VALUES IN ('red');
	CREATE TABLE spring_rest PARTITION OF spring DEFAULT;
	CREATE TABLE other PARTITION OF visits DEFAULT;
	INSERT INTO visits SELECT i, timestamptz '2025-01-01 00:00+00' + i * interval '1 hour', (enum_range(NULL::shade))[1 + i % 3],
		CASE WHEN i < 744 THEN 'secret' ELSE i::text END FROM generate_series(1, 3000) i;
	CREATE VIEW reds AS SELECT id, note FROM spring_red;

	CREATE TABLE grid (a int, b varchar(5), v int) PARTITION BY RANGE (a, b);
	CREATE TABLE grid_low PARTITION OF grid FOR VALUES FROM (0, 'b') TO (2, 'C');
	CREATE TABLE grid_high PARTITION OF grid FOR VALUES FROM (2, 'C') TO (3, MAXVALUE);
	CREATE TABLE grid_rest PARTITION OF grid DEFAULT;
	CREATE TABLE tags (LIKE grid) PARTITION BY LIST (lower(b));
	CREATE TABLE tags_a PARTITION OF tags FOR VALUES IN ('a', NULL);
	CREATE TABLE tags_rest PARTITION OF tags DEFAULT;
	CREATE TABLE bytewise (LIKE grid) PARTITION BY RANGE (b COLLATE "en-US-x-icu");
	CREATE TABLE bytewise_low PARTITION OF bytewise FOR VALUES FROM ('A') TO ('c');
	CREATE TABLE bytewise_rest PARTITION OF bytewise DEFAULT;
	CREATE TABLE spread (LIKE grid) PARTITION BY HASH (a, b);
	CREATE TABLE spread_0 PARTITION OF spread FOR VALUES WITH (MODULUS 2, REMAINDER 0);
	CREATE TABLE spread_1 PARTITION OF spread FOR VALUES WITH (MODULUS 2, REMAINDER 1);
	INSERT INTO grid SELECT a, b, row_number() OVER () FROM unnest('{-1,0,1,2,3,4,NULL}'::int[]) a, unnest('{a,A,b,B,c,C,d,NULL}'::text[]) b;
	INSERT INTO tags TABLE grid; INSERT INTO bytewise TABLE grid; INSERT INTO spread TABLE grid`

func TestPartitionsNamedDirectly(t *testing.T) {
	onBothVersions(t, func(t *testing.T, url string) {
		s := startOn(t, url, partitionedSchema)
		c, judge := s.forced(), s.upstream()
		var visits []string
		for _, name := range []string{"early", "spring", "spring_red", "spring_rest", "other", "ONLY early"} {
			visits = append(visits, "SELECT count(*), sum(id), min(at), max(shade) FROM "+name)
		}
		c.agreesOnMirror(judge, visits...)
		c.agreesOnMirror(judge, "SELECT * FROM spring_red ORDER BY id LIMIT 3", "SELECT r::text, tableoid FROM spring_red r ORDER BY id LIMIT 2",
			"SELECT count(*) FROM other", "SELECT sum(id) FROM reds", "SELECT id, note FROM early GROUP BY id, at, shade ORDER BY 1 LIMIT 2",
			"SELECT count(*), count(e.id), count(r.id) FROM visits v LEFT JOIN early e USING (id) LEFT JOIN spring_red r ON r.id = v.id",
			"WITH w AS (SELECT id FROM other) SELECT count(*) FROM w WHERE id - 1000 IN (SELECT id FROM spring_rest UNION SELECT id FROM early)")
		// These conditions would fail on the rows of other partitions.
		c.agreesOnMirror(judge, "SELECT count(*) FROM spring WHERE note::int > 800", "SELECT count(*) FROM other WHERE note::int > 0",
			"SELECT count(*) FROM tags_rest WHERE 10 / (v - (SELECT min(v) FROM tags_a)) > 0", "SELECT count(*) FROM tags_rest WHERE 10 / (v - 1) > 0",
			"SELECT count(*) FROM grid_rest WHERE 10 / (a - 1) > 0 AND b IS NOT NULL")
		for _, name := range []string{"grid_low", "grid_high", "grid_rest", "tags_a", "tags_rest"} {
			c.agreesOnMirror(judge, "SELECT array_agg(v ORDER BY v) FROM "+name)
		}
		for _, query := range []string{"SELECT sum(v) FROM bytewise_low", "SELECT sum(v) FROM bytewise_rest", "SELECT sum(v) FROM spread_0",
			"SELECT count(*) FROM ONLY spring", "SELECT count(DISTINCT tableoid) FROM spring", "SELECT count(DISTINCT tableoid) FROM visits"} {
			c.neverDiffers(judge, query)
		}
		c.fails("0A000", "SELECT count(*) FROM early FOR SYSTEM_TIME AS OF now()")
		s.client().givesOn("olap", visits[1], judge.exec(visits[1]))

		for _, change := range []string{
			"UPDATE visits SET at = at + interval '40 days' WHERE id % 7 = 0",
			"CREATE TABLE late PARTITION OF visits FOR VALUES FROM ('2026-01-01') TO (MAXVALUE); INSERT INTO late VALUES (9000, '2026-06-01', 'red')",
			"ALTER TABLE visits DETACH PARTITION spring; INSERT INTO visits VALUES (9001, '2025-03-01', 'red')",
			"DELETE FROM other WHERE id = 9001; ALTER TABLE visits ATTACH PARTITION spring FOR VALUES FROM ('2025-02-01 00:00+00') TO ('2025-04-01 00:00+00')",
			"TRUNCATE spring_red",
		} {
			judge.exec(change)
			auto := s.client()
			for _, query := range visits {
				auto.gives(query, judge.exec(query))
			}
			s.sync()
			c.agreesOnMirror(judge, visits...)
		}
	})
}

func TestAPartitionHasItsOwnRights(t *testing.T) {
	s := start(t, partitionedSchema+`; CREATE ROLE springtime LOGIN; GRANT SELECT ON spring, other TO springtime;
		ALTER TABLE visits ENABLE ROW LEVEL SECURITY; CREATE POLICY nothing ON visits USING (false);
		ALTER TABLE other ENABLE ROW LEVEL SECURITY; CREATE POLICY odd ON other USING (id % 2 = 1)`)
	c, judge := connect(t, asUser(s.proxied, "springtime")), connect(t, asUser(s.direct, "springtime"))
	c.exec("SET yoda.route = olap")
	c.agreesOnMirror(judge, "SELECT count(*), sum(id) FROM spring")
	c.neverDiffers(judge, "SELECT count(*), sum(id) FROM other")
	c.fails("42501", "SELECT count(*) FROM spring_red")
	c.fails("42501", "SELECT count(*) FROM visits")
}

func TestAPartitionThatIsBeingDetached(t *testing.T) {
	s := start(t, `CREATE TABLE bag (n int) PARTITION BY LIST (n); CREATE TABLE one PARTITION OF bag FOR VALUES IN (1); CREATE TABLE two PARTITION OF bag FOR VALUES IN (2);
		ALTER TABLE one REPLICA IDENTITY FULL; ALTER TABLE two REPLICA IDENTITY FULL; INSERT INTO bag VALUES (1), (2)`)
	c, judge, reader := s.forced(), s.upstream(), s.upstream()
	reader.exec("BEGIN; TABLE bag")
	judge.exec("SET lock_timeout = '50ms'")
	judge.fails("55P03", "ALTER TABLE bag DETACH PARTITION two CONCURRENTLY")
	judge.exec("RESET lock_timeout")
	reader.exec("COMMIT")
	judge.gives("SELECT count(*) FROM pg_inherits WHERE inhdetachpending", "1")
	s.sync()
	judge.exec("INSERT INTO two VALUES (2)")
	c.neverDiffers(judge, "SELECT sum(n) FROM bag")
	c.neverDiffers(judge, "SELECT sum(n) FROM two")
	judge.exec("ALTER TABLE bag DETACH PARTITION two FINALIZE")
	s.sync()
	c.agreesOnMirror(judge, "SELECT sum(n) FROM bag", "SELECT sum(n) FROM one", "SELECT sum(n) FROM two")
}
