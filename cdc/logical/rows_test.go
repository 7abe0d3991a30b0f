package logical

import (
	"strings"
	"sync/atomic"
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/olap"
)

const keyed = "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b');"

func TestRowEvents(t *testing.T) {
	onBothVersions(t, keyed+`CREATE TABLE bag (a int, b text); ALTER TABLE bag REPLICA IDENTITY FULL;
		CREATE TABLE doc (id int PRIMARY KEY, n int, body text); ALTER TABLE doc ALTER body SET STORAGE EXTERNAL;
		CREATE TABLE swap (id int PRIMARY KEY DEFERRABLE, v text); ALTER TABLE swap REPLICA IDENTITY FULL;
		INSERT INTO swap VALUES (1, 'a'), (2, 'b');
		CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE DOMAIN price AS numeric(8,2); CREATE TYPE pair AS (a int, b text);
		CREATE TABLE odd (id uuid PRIMARY KEY, m mood, ms mood[], p price, n numeric, at timestamptz, d date, j jsonb, h inet, c pair, b bytea, f float8);
		CREATE TABLE made (id int PRIMARY KEY, title text COLLATE "C", body text, n int, twice numeric(6,1) GENERATED ALWAYS AS (id * 2.26) STORED,
			words tsvector GENERATED ALWAYS AS (to_tsvector('simple', title || ' ' || left(body, 5))) STORED);
		ALTER TABLE made ALTER body SET STORAGE EXTERNAL`, func(p *pgRig) {
		p.exec("UPDATE t SET id = 1001 WHERE id = 1", "UPDATE t SET v = NULL WHERE id = 2", "DELETE FROM t WHERE id = 1001",
			"INSERT INTO t VALUES (3, 'c'); TRUNCATE t; INSERT INTO t VALUES (4, 'd')",
			"INSERT INTO bag VALUES (1, 'x'), (1, 'x'), (2, NULL)", "DELETE FROM bag WHERE ctid = '(0,1)'", "UPDATE bag SET a = 3 WHERE b IS NULL",
			"INSERT INTO doc VALUES (1, 0, repeat('x', 20000)); UPDATE doc SET n = 1", "UPDATE swap SET id = 3 - id",
			`INSERT INTO odd VALUES (gen_random_uuid(), 'sad', '{glad,NULL}', 1.5, 'NaN', 'infinity', '4000-01-01 BC', '{"a": 1.0}', '::1', (1, 'a b'), '\x00ff', 0.1),
				(gen_random_uuid(), NULL, '{}', NULL, 1e60, now(), '5000000-01-01', 'null', NULL, NULL, '', '-Infinity')`,
			"INSERT INTO made (id, title, body) VALUES (1, 'one', repeat('x', 20000)), (2, NULL, '')")
		p.agree("t", "bag", "doc", "swap", "odd", "made")
		p.exec("UPDATE doc SET id = 2", "UPDATE made SET title = 'uno' WHERE id = 1", "UPDATE made SET n = 1, id = id + 10")
		p.agree("doc", "made")
		for _, table := range []string{"t", "bag", "doc", "swap", "odd", "made"} {
			p.expectGaps(table, 0)
		}
		p.Expect("SELECT id, v, _yoda_operation FROM t", "1 a I", "2 b I", "1 a D", "1001 a I", "2 NULL U", "1001 a D", "3 c I", "2 NULL D", "3 c D", "4 d I")
		if p.logical.Watcher().Latest().Survey.Version >= 180000 {
			p.exec("ALTER TABLE t ADD next int GENERATED ALWAYS AS (id + 1) VIRTUAL", "ALTER TABLE bag ADD next int GENERATED ALWAYS AS (a + 1) VIRTUAL")
			p.agree("t")
			p.exec("INSERT INTO t VALUES (5, 'e')", "UPDATE bag SET a = 9")
			p.agree("t")
			p.expectState("bag", olap.Unmirrored, "generated column")
		}
	})
}

func TestTransactionLargerThanABatch(t *testing.T) {
	p := prepareRig(t, pgtest.Shared(t), keyed)
	p.Tuning.Batch.Total = 1 << 20
	p.Open()
	p.Sync()
	p.exec("INSERT INTO t SELECT n, 'v' FROM generate_series(3, 30000) n; UPDATE t SET v = 'w' WHERE id % 2 = 0")
	p.eventually("the transaction is seen", func() bool {
		got, err := p.Query("SELECT count(*), count(*) FILTER (WHERE v = 'w') FROM t")
		if p.Must(err); got[0] != "2 0" && got[0] != "30000 15000" {
			t.Fatalf("a reader saw half of a transaction: %s", got[0])
		}
		return got[0] != "2 0"
	})
}

// keepWriting runs a transaction again and again, until stop is called.
func (p *pgRig) keepWriting(sql string) (stop func()) {
	writer, stopped := pgtest.Connect(p.T, p.url), make(chan error, 1)
	var enough atomic.Bool
	go func() {
		var err error
		for err == nil && !enough.Load() {
			err = writer.Exec(p.T.Context(), sql).Close()
		}
		stopped <- err
	}()
	return func() {
		enough.Store(true)
		p.Must(<-stopped)
	}
}

func TestKeepsEveryVersionAcrossARewrite(t *testing.T) {
	p := newPGRig(t, "CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 0), (2, 0)")
	stop := p.keepWriting("UPDATE t SET n = n + 1 WHERE id = 1; SELECT pg_sleep(0.001)")
	for _, change := range []string{"ADD tier int DEFAULT 4 + floor(random())", "ALTER tier TYPE bigint USING tier + 1"} {
		p.exec("ALTER TABLE t " + change)
		p.Sync()
	}
	stop()
	p.agree("t")
	p.Expect("SELECT count(DISTINCT n) - 1 FROM t WHERE id = 1 AND _yoda_seq > 0", p.exec("SELECT n FROM t WHERE id = 1")[0][0])
	p.Expect(operations("tier", "t WHERE id = 2"), "NULL I", "4 U", "5 U")
}

func TestCopyHandsOverWhileWritten(t *testing.T) {
	p := newPGRig(t, keyed)
	p.exec("CREATE TABLE b (id int, n int, pad char(400)); INSERT INTO b SELECT n, 0, 'x' FROM generate_series(1, 50000) n; CREATE INDEX ON b (id)")
	stop := p.keepWriting("UPDATE b SET n = n + 1 WHERE id = (SELECT (random() * 50000)::int); UPDATE t SET v = 'a'")
	p.exec("ALTER TABLE b ADD PRIMARY KEY (id)")
	p.Sync()
	stop()
	p.Sync()
	const sums = "SELECT count(*), sum(n), sum(id * n) FROM b"
	p.Expect(sums, strings.Join(p.exec(sums)[0], " "))
	p.Expect("SELECT count(*) FROM (SELECT id FROM b WHERE _yoda_seq > 0 GROUP BY id, n HAVING count(*) > 1) twice", "0")
}

func TestSchemaChanges(t *testing.T) {
	onBothVersions(t, keyed+"CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE TABLE e (id int PRIMARY KEY, m mood); INSERT INTO e VALUES (1, 'sad')", func(p *pgRig) {
		for _, quiet := range [][]string{
			{"ALTER TABLE t ADD note varchar(2)", "UPDATE t SET note = 'n1' WHERE id = 1", "UPDATE t SET note = 'n2' WHERE id = 1"},
			{"ALTER TABLE t ALTER note TYPE varchar(9); INSERT INTO t VALUES (3, 'c', 'longer')"},
			{"ALTER TABLE t RENAME v TO w", "UPDATE t SET w = 'z' WHERE id = 2"},
			{"VACUUM FULL t", "CREATE INDEX ON t (w)", "GRANT SELECT ON t TO public"},
			{"ALTER TYPE mood ADD VALUE 'calm' BEFORE 'glad'", "INSERT INTO e VALUES (2, 'calm')"},
		} {
			p.exec(quiet...)
			p.agree("t", "e")
			p.expectGaps("t", 0)
			p.expectGaps("e", 0)
		}
		for _, silent := range []string{
			"ALTER TABLE t ADD tier int NOT NULL DEFAULT 4; INSERT INTO t VALUES (4, 'd', NULL, 5)",
			"ALTER TABLE t ALTER tier TYPE int USING tier * 2",
			"ALTER TABLE t ALTER id TYPE bigint, ADD serial serial",
			"ALTER TABLE t DROP serial, ADD serial int; UPDATE t SET serial = 7 WHERE id = 4",
			"ALTER TABLE t RENAME tier TO x; ALTER TABLE t RENAME serial TO tier; ALTER TABLE t RENAME x TO serial; UPDATE t SET tier = 1 WHERE id = 3",
			"ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (w, id); UPDATE t SET id = 3 WHERE id = 4",
			"ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'; INSERT INTO e VALUES (3, 'blue')",
		} {
			p.exec(silent)
			p.agree("t", "e")
		}
		p.Expect("SELECT note, _yoda_operation FROM t WHERE id = 1 ORDER BY _yoda_seq LIMIT 3", "NULL I", "n1 U", "n2 U")
		p.Expect(operations("id, m", "e"), "1 blue I", "2 calm I", "3 blue I")

		p.exec("ALTER TABLE e RENAME TO f", "DROP TABLE t", "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (9)")
		p.agree("f", "t")
		p.Expect("SELECT count(*) > 0 FROM t WHERE _yoda_operation = 'D' AND id = 2", "t")
	})
}

func TestKeepsVersionsAcrossUnseenSchemaChanges(t *testing.T) {
	p := newPGRig(t, keyed)
	p.offline("ALTER TABLE t ADD a int", "UPDATE t SET a = 1 WHERE id = 1", "ALTER TABLE t ADD gone int", "UPDATE t SET a = 2, gone = 1 WHERE id = 1",
		"ALTER TABLE t DROP gone, ADD b int", "UPDATE t SET a = 3, b = 3 WHERE id = 1")
	p.agree("t")
	p.Expect(operations("a, b", "t WHERE id = 1"), "NULL NULL I", "1 NULL U", "2 NULL U", "3 3 U")
	p.offline("ALTER TABLE t ADD c int", "UPDATE t SET c = 1", "ALTER TABLE t DROP c, ADD c int")
	p.agree("t")
}

func TestPartitions(t *testing.T) {
	onBothVersions(t, `CREATE TABLE t (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);
		CREATE TABLE t1 PARTITION OF t FOR VALUES FROM (0) TO (10); INSERT INTO t VALUES (1, 'a');
		CREATE TABLE t2 (v text, id int PRIMARY KEY); INSERT INTO t2 VALUES ('b', 11);
		CREATE TABLE bag (n int) PARTITION BY LIST (n); CREATE TABLE bag1 PARTITION OF bag FOR VALUES IN (1);
		ALTER TABLE bag1 REPLICA IDENTITY FULL`, func(p *pgRig) {
		p.exec("CREATE TABLE t3 PARTITION OF t FOR VALUES FROM (20) TO (30)")
		p.Sync()
		p.exec("INSERT INTO t VALUES (21, 'c'), (2, 'd')", "UPDATE t SET id = 22 WHERE id = 2", "INSERT INTO bag VALUES (1), (1)")
		p.agree("t", "t2", "bag")
		p.expectGaps("t", 0)
		for _, change := range []string{
			"ALTER TABLE t ATTACH PARTITION t2 FOR VALUES FROM (10) TO (20)", "INSERT INTO t VALUES (12, 'e'); UPDATE t2 SET v = 'f'",
			"TRUNCATE t3", "ALTER TABLE t DETACH PARTITION t2", "ALTER TABLE t ADD n int DEFAULT 3", "DROP TABLE t1",
			"TRUNCATE t; INSERT INTO t VALUES (25)",
		} {
			p.exec(change)
			p.agree("t")
		}
		p.agree("t2")
		p.exec("CREATE TABLE bag2 PARTITION OF bag DEFAULT; INSERT INTO bag VALUES (2); UPDATE bag SET n = 3 WHERE n = 2")
		p.Sync()
		p.expectState("bag", olap.Unmirrored, "public.bag2 has no replica identity")
	})
}
