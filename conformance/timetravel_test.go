package conformance

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

// site is an empty database, in one of the modes that take writes.
type site struct {
	// flags choose the mode, and database is the name that clients give.
	flags    []string
	database string
}

func inEachMode(t *testing.T, test func(t *testing.T, at site)) {
	t.Run("embedded", func(t *testing.T) { test(t, site{database: "postgres"}) })
	t.Run("sidecar", func(t *testing.T) {
		upstream := pgtest.Shared(t).NewDatabase(t)
		database, _, _ := strings.Cut(path.Base(upstream), "?")
		test(t, site{[]string{"--upstream", upstream}, database})
	})
}

func (s site) with(args ...string) []string { return slices.Concat(args, s.flags) }

// serve starts a server in a folder, and returns it with its URL.
func (s site) serve(t *testing.T, dir string, flags ...string) (*proxytest.Server, string) {
	t.Helper()
	server := proxytest.Serve(t, dir, s.with(flags...)...)
	url := server.URL(s.database)
	travel(t, url).rows("SELECT yoda.sync()")
	return server, url
}

// withHistory runs a test on an empty database with history, in each mode that takes writes.
func withHistory(t *testing.T, test func(t *testing.T, url string)) {
	inEachMode(t, func(t *testing.T, at site) {
		_, url := at.serve(t, t.TempDir(), "--sync-mode", "temporal")
		test(t, url)
	})
}

// traveller is a connection with shorthands.
type traveller struct {
	t    *testing.T
	conn *pgconn.PgConn
}

func travel(t *testing.T, url string) traveller { return traveller{t, pgtest.Connect(t, url)} }

func (c traveller) rows(sql string, args ...any) string {
	c.t.Helper()
	return fmt.Sprint(pgtest.Exec(c.t, c.conn, fmt.Sprintf(sql, args...)))
}

// define runs DDL, and waits until the mirror has the new tables.
func (c traveller) define(sql string) {
	c.t.Helper()
	pgtest.Exec(c.t, c.conn, sql)
	pgtest.Exec(c.t, c.conn, "SELECT yoda.sync()")
}

// now returns the present instant as a literal.
func (c traveller) now() string {
	c.t.Helper()
	return "'" + pgtest.Exec(c.t, c.conn, "SELECT clock_timestamp()")[0][0] + "'"
}

func (c traveller) gives(want, sql string, args ...any) {
	c.t.Helper()
	expect(c.t, fmt.Sprintf(sql, args...), c.rows(sql, args...), want)
}

func (c traveller) fails(code, sql string, args ...any) {
	c.t.Helper()
	_, err := c.conn.Exec(context.Background(), fmt.Sprintf(sql, args...)).ReadAll()
	if failure, failed := errors.AsType[*pgconn.PgError](err); !failed || failure.Code != code {
		c.t.Errorf("%s: got %v, want SQLSTATE %s", fmt.Sprintf(sql, args...), err, code)
	}
}

func TestAsOfReproducesEveryState(t *testing.T) {
	withHistory(t, func(t *testing.T, url string) {
		c := travel(t, url)
		c.define("CREATE TABLE t (id int PRIMARY KEY, v int)")
		random, model := rand.New(rand.NewPCG(7, 0)), historyModel{map[int]int{}, map[int][]string{}}
		var instants, states []string
		for range 200 {
			var sql string
			sql, model = model.transaction(random)
			pgtest.Exec(t, c.conn, sql)
			instants, states = append(instants, c.now()), append(states, inKeyOrder(model.rows))
		}
		for i, instant := range instants {
			c.gives(states[i], "SELECT * FROM t FOR SYSTEM_TIME AS OF %s ORDER BY id", instant)
		}
		for range 10 {
			i := random.IntN(len(instants))
			c.rows("SELECT * FROM yoda.restore('t', %s)", instants[i])
			c.gives(states[i], "SELECT * FROM t ORDER BY id")
			c.gives("[]", "SELECT * FROM yoda.diff('t', %s, %s)", instants[i], c.now())
		}
	})
}

func TestTotalIsTheSameAtEveryInstant(t *testing.T) {
	withHistory(t, func(t *testing.T, url string) {
		c := travel(t, url)
		c.define("CREATE TABLE debit (id int PRIMARY KEY, balance int); CREATE TABLE credit (id int PRIMARY KEY, balance int)")
		c.rows("INSERT INTO debit SELECT generate_series(0, 4), 100; INSERT INTO credit SELECT generate_series(0, 4), 100")
		var writers sync.WaitGroup
		for seed := range 4 {
			conn, random := pgtest.Connect(t, url), rand.New(rand.NewPCG(uint64(seed), 1))
			writers.Go(func() {
				for range 20 {
					sql := fmt.Sprintf("UPDATE debit SET balance = balance - %d WHERE id = %d; UPDATE credit SET balance = balance + %[1]d WHERE id = %[3]d",
						1+random.IntN(9), random.IntN(5), random.IntN(5))
					if err := conn.Exec(context.Background(), sql).Close(); err != nil {
						t.Error(err)
					}
				}
			})
		}
		writers.Wait()
		instants := pgtest.Exec(t, c.conn, "SELECT _yoda_from FROM yoda_history.debit UNION SELECT _yoda_from FROM yoda_history.credit")
		if len(instants) < 20 {
			t.Fatalf("history has only %d instants", len(instants))
		}
		for _, instant := range instants {
			c.rows("SET yoda.as_of = '%s'", instant[0])
			c.gives("[[1000]]", "SELECT (SELECT sum(balance) FROM debit) + (SELECT sum(balance) FROM credit)")
		}
	})
}

func TestChinookUpdateIsFoundAndUndone(t *testing.T) {
	script := chinookFile(t, "chinook.sql")
	withHistory(t, func(t *testing.T, url string) {
		runScript(t, url, script)
		c := travel(t, url)
		c.rows("SELECT yoda.sync()")
		const everything = "SELECT md5(string_agg(to_jsonb(t)::text, '' ORDER BY track_id)) FROM track t"
		before, original := c.now(), c.rows(everything)
		c.rows("UPDATE track SET unit_price = 0.99")
		c.gives("[[U 1.99 0.99 213]]", `SELECT change, before ->> 'unit_price', after ->> 'unit_price', count(*)
			FROM yoda.diff('track', %s, now()) GROUP BY 1, 2, 3`, before)
		c.gives("[[0 213 0]]", "SELECT * FROM yoda.restore('track', %s)", before)
		c.gives(original, everything)
		c.gives("[[1.99] [0.99] [1.99]]", "SELECT unit_price FROM yoda_history.track WHERE track_id = 2820 ORDER BY _yoda_seq")
	})
}

func TestRestoreBringsBackEveryKindOfValue(t *testing.T) {
	withHistory(t, func(t *testing.T, url string) {
		c := travel(t, url)
		c.define(`CREATE SCHEMA "My Shop"; CREATE TYPE mood AS ENUM ('sad', 'glad');
			CREATE TABLE "My Shop"."Things" (region text, n int GENERATED ALWAYS AS IDENTITY, "select" char(3), price numeric, at timestamptz,
				span interval, ratio float8, data bytea, doc json, tags text[], m mood, twice int GENERATED ALWAYS AS (n * 2) STORED, PRIMARY KEY (region, n))`)
		const table = `"My Shop"."Things"`
		c.rows(`INSERT INTO %s (region, "select", price, at, span, ratio, data, doc, tags, m) VALUES
			('it''s', 'a', 1.50, '2024-03-04 05:06:07.000008+02', '-1 day 2 hours', 0.1, '\x00ff', '{"a" : 1}', '{"x,y",NULL}', 'glad'),
			('é"\', NULL, 'NaN', 'infinity', '1 month', '-infinity', '', 'null', '{}', NULL), ('c', '', 0, NULL, NULL, NULL, NULL, NULL, NULL, 'sad')`, table)
		before, original := c.now(), c.rows("SELECT * FROM %s ORDER BY n", table)
		c.rows(`DELETE FROM %s WHERE n < 3; UPDATE %[1]s SET price = 0.0; INSERT INTO %[1]s (region) VALUES ('new')`, table)
		c.gives(`[[U {"n": 3, "region": "c"} f f] [D {"n": 1, "region": "it's"} f t] [I {"n": 4, "region": "new"} t f] [D {"n": 2, "region": "é\"\\"} f t]]`,
			"SELECT change, key, before IS NULL, after IS NULL FROM yoda.diff('%s', %s, now())", table, before)

		other := travel(t, url)
		other.rows("SET datestyle = 'SQL, DMY'; SET intervalstyle = sql_standard; SET timezone = 'Asia/Tokyo'; SET extra_float_digits = -3; SET search_path = ''")
		other.gives("[[2 1 1]]", "BEGIN; SELECT * FROM yoda.restore('%s', %s)", table, before)
		other.rows("ROLLBACK")
		result := other.conn.ExecParams(t.Context(), "SELECT yoda.restore($1, $2, $3)",
			[][]byte{[]byte(table), []byte(strings.Trim(before, "'")), []byte(`{"region": "it's", "n": 1}`)}, nil, nil, nil).Read()
		expect(t, "one key's counts", fmt.Sprintf("%s %v", result.Rows, result.Err), "[[(1,0,0)]] <nil>")
		other.gives("[[1 1 1]]", "SELECT * FROM yoda.restore('%s', %s)", table, before)
		c.gives(original, "SELECT * FROM %s ORDER BY n", table)
	})
}

func TestRestoreKeepsTheSourcesRules(t *testing.T) {
	withHistory(t, func(t *testing.T, url string) {
		c := travel(t, url)
		c.define(`CREATE TABLE staff (id int PRIMARY KEY, boss int REFERENCES staff ON DELETE CASCADE);
			CREATE TABLE badge (id int PRIMARY KEY REFERENCES staff ON DELETE CASCADE); CREATE TABLE loose (n int);
			ALTER TABLE loose REPLICA IDENTITY FULL`)
		c.rows("INSERT INTO staff VALUES (2, NULL), (1, 2), (3, 2); INSERT INTO badge VALUES (1)")
		before := c.now()
		c.rows("INSERT INTO staff VALUES (9, NULL); UPDATE staff SET boss = 9 WHERE id = 3; DELETE FROM staff WHERE id = 2")
		c.fails("23503", "SELECT * FROM yoda.restore('badge', %s)", before)
		c.fails("0A000", "BEGIN; DELETE FROM badge; DELETE FROM staff; SELECT * FROM yoda.restore('staff', %s)", before)
		c.fails("25006", "ROLLBACK; BEGIN READ ONLY; SELECT * FROM yoda.restore('staff', %s)", before)
		c.rows("ROLLBACK")
		c.fails("0A000", "SELECT * FROM yoda.restore('staff', %s) WHERE false", before)
		c.fails("22004", "SELECT * FROM yoda.restore('staff', %s, NULL)", before)
		c.fails("22023", `SELECT * FROM yoda.restore('staff', %s, '{"boss": 1}')`, before)
		c.fails("42P01", "SELECT * FROM yoda.restore('nothing', %s)", before)
		c.fails("55000", "SELECT * FROM yoda.restore('loose', %s)", before)
		c.gives("[[2 1 1]]", "SELECT * FROM yoda.restore('staff', %s)", before)
		c.gives("[[1 0 0]]", "SELECT * FROM yoda.restore('badge', %s)", before)
		c.gives("[[1 2] [2 NULL] [3 2]]", "SELECT * FROM staff ORDER BY id")
	})
}

func TestForget(t *testing.T) {
	withHistory(t, func(t *testing.T, url string) {
		c := travel(t, url)
		c.define("CREATE TABLE people (id numeric(5,1) PRIMARY KEY, name text)")
		c.rows("INSERT INTO people VALUES (1, 'Ann'), (2, 'Bob'), (3, 'Cy')")
		c.rows("UPDATE people SET name = name || ' Lee'")
		c.rows("DELETE FROM people WHERE id = 1")
		c.fails("22023", `SELECT yoda.forget('people', '{"id": 2.96}')`)
		c.fails("25006", `BEGIN READ ONLY; SELECT yoda.forget('people', '{"id": 1}')`)
		c.rows("ROLLBACK")
		c.gives("[[3] [1]]", "SELECT yoda.forget('people', jsonb_build_object('id', n)) FROM generate_series(1, 2) n")
		c.gives("[[Bob Lee] [Cy] [Cy Lee]]", "SELECT name FROM yoda_history.people ORDER BY id, _yoda_seq")
		c.gives("[[postgres people 3] [postgres people 1]]", "SELECT role_name, table_name, versions FROM yoda.erasures ORDER BY erased_at")
	})
}

func TestDroppedTablesKeepTheirPast(t *testing.T) { inEachMode(t, droppedTablesKeepTheirPast) }

func droppedTablesKeepTheirPast(t *testing.T, at site) {
	server, url := at.serve(t, t.TempDir(), "--sync-mode", "temporal")
	c := travel(t, url)
	c.define("CREATE TABLE t (id int PRIMARY KEY, name text); INSERT INTO t VALUES (1, 'one'), (2, 'two')")
	before := c.now()
	c.rows("DROP TABLE t")
	c.gives("[[2]]", `SELECT yoda.forget('t', '{"id": 2}')`)
	server.Stop(syscall.SIGKILL)
	server.Resume()

	c = travel(t, url)
	c.fails("42P01", "SELECT * FROM t")
	c.fails("42P01", "SELECT * FROM yoda.restore('t', %s)", before)
	c.gives("[[1 one]]", "SELECT * FROM t FOR SYSTEM_TIME AS OF %s", before)
	if at.flags == nil { // An upstream would have to know the name.
		c.gives("[[1 one]]", "SET LOCAL yoda.as_of = %s; SELECT * FROM public.t", before)
	}
	c.gives("[[I] [D]]", "SELECT _yoda_operation FROM yoda_history.t ORDER BY _yoda_seq")
	c.gives("[[D]]", "SELECT change FROM yoda.diff('t', %s, now())", before)
	c.gives("[[2]]", "SELECT versions FROM yoda.erasures")
	c.rows("CREATE TABLE t (id int PRIMARY KEY, name text)")
	c.gives("[[1 0 0]]", "SELECT * FROM yoda.restore('t', %s)", before)
	c.gives("[[1 one]]", "SELECT * FROM t")
}

func TestEveryFormOfTimeTravel(t *testing.T) {
	withHistory(t, func(t *testing.T, url string) {
		c := travel(t, url)
		c.define(`CREATE SCHEMA shop; CREATE TABLE shop.t (id int PRIMARY KEY, v text); CREATE VIEW loud AS SELECT id, upper(v) AS v FROM shop.t`)
		var at []string
		for _, sql := range []string{"INSERT INTO shop.t VALUES (1, 'a'), (2, 'b')", "UPDATE shop.t SET v = 'c' WHERE id = 1", "DELETE FROM shop.t WHERE id = 2"} {
			c.rows("%s", sql)
			at = append(at, c.now())
		}
		const versions = "SELECT string_agg(v, '' ORDER BY v) FROM "
		c.gives("[[ab]]", versions+"shop.t FOR SYSTEM_TIME AS OF %s", at[0])
		c.gives("[[BC]]", versions+"loud FOR SYSTEM_TIME AS OF timestamptz %s + interval '0 s'", at[1])
		c.gives("[[abc]]", versions+"shop.t FOR SYSTEM_TIME FROM %s TO %s", at[0], at[2])
		c.gives("[[bc]]", versions+"shop.t FOR SYSTEM_TIME BETWEEN %s AND now()", at[1])
		c.gives("[[abbc]]", versions+"shop.t FOR SYSTEM_TIME ALL")
		c.gives("[[abbc]]", versions+"yoda_history_shop.t")
		c.gives("[[a c]]", "SELECT old.v, t.v FROM shop.t JOIN shop.t FOR SYSTEM_TIME AS OF %s old USING (id)", at[0])
		c.fails("22004", versions+"shop.t FOR SYSTEM_TIME AS OF NULL")
		instant := strings.Trim(at[0], "'")
		result := c.conn.ExecParams(t.Context(), versions+"loud FOR SYSTEM_TIME AS OF $1 WHERE id < $2", [][]byte{[]byte(instant), []byte("2")}, nil, nil, nil).Read()
		expect(t, "with parameters", fmt.Sprintf("%s %v", result.Rows, result.Err), "[[A]] <nil>")

		past := travel(t, url+"&options=-c%20yoda.as_of%3D"+strings.NewReplacer(" ", "T", "+", "%2B").Replace(instant))
		past.gives("[[AB]]", versions+"loud")
		past.fails("25006", "DELETE FROM shop.t")

		c.gives("[[t VIEW]]", "SELECT table_name, table_type FROM information_schema.tables WHERE table_schema = 'yoda_history_shop'")
		c.gives("[[id integer] [v text] [_yoda_valid_from bigint]]", `SELECT column_name, data_type FROM information_schema.columns c
			WHERE c.table_schema = 'yoda_history_shop' AND table_name = 't' ORDER BY ordinal_position LIMIT 3`)
	})
}

func TestTimeTravelNeedsHistory(t *testing.T) { inEachMode(t, timeTravelNeedsHistory) }

func timeTravelNeedsHistory(t *testing.T, at site) {
	_, url := at.serve(t, t.TempDir())
	c := travel(t, url)
	c.rows("CREATE TABLE t (id int PRIMARY KEY)")
	for _, sql := range []string{
		"SELECT * FROM t FOR SYSTEM_TIME AS OF now()", "SELECT * FROM yoda.diff('t', now(), now())",
		"SELECT * FROM yoda.restore('t', now())", `SELECT yoda.forget('t', '{"id": 1}')`,
	} {
		_, err := c.conn.Exec(t.Context(), sql).ReadAll()
		if failure, failed := errors.AsType[*pgconn.PgError](err); !failed || !strings.Contains(failure.Hint, "temporal") {
			t.Errorf("%s: got %v", sql, err)
		}
	}
}
