package proxy

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

// These make each transaction of a client likely to get another backend than the last.
var transactionMode = []string{"pool_mode = transaction", "default_pool_size = 3", "min_pool_size = 3", "server_round_robin = 1"}

func throughPooler(t *testing.T, port int, database string) string {
	return fmt.Sprintf("postgres://postgres@127.0.0.1:%d/%s?sslmode=disable", pgtest.StartPgBouncer(t, port, transactionMode...), database)
}

func startBehindPooler(t *testing.T, direct string) *sidecar {
	pooled := throughPooler(t, pgtest.Shared(t).Port, databaseOf(direct))
	filling := []client{connect(t, pooled), connect(t, pooled), connect(t, pooled)}
	for _, sql := range []string{"BEGIN", "COMMIT"} {
		for _, c := range filling {
			c.exec(sql)
		}
	}
	server := proxytest.Serve(t, proxytest.WriteConfig(t, fmt.Sprintf("[engine]\nsync_mode = 'temporal'\n"+
		"[sidecar]\nsource = %q\ncapture_source = %q\nforward_writes = true\n", pooled, direct)))
	s := &sidecar{Server: server, t: t, direct: direct, proxied: server.URL(databaseOf(direct))}
	s.sync()
	return s
}

func TestAPoolerBehindTheProxy(t *testing.T) {
	direct := pgtest.Shared(t).NewDatabase(t)
	connect(t, direct).exec(salesSchema)
	s := startBehindPooler(t, direct)
	c, other := s.client(), s.client()
	const count = "SELECT count(*) FROM sales"
	then := c.exec("SELECT now()")
	c.exec(`SET yoda.context = '{"user": 7}'`)
	c.exec("DELETE FROM sales WHERE id > 2000")
	other.exec("DELETE FROM sales WHERE id > 1000")
	c.gives("SELECT context FROM yoda.transactions ORDER BY txn DESC LIMIT 2", `NULL {"user": 7}`)

	// Yoda's settings stay with their client, on whichever backend.
	c.exec("SET yoda.route = olap")
	c.exec("BEGIN; SET yoda.as_of = '" + then + "'; COMMIT")
	past := connect(t, s.URL(databaseOf(direct)+"@"+strings.Replace(strings.TrimSuffix(then, "+00"), " ", "T", 1)+"Z"))
	for range 4 {
		c.givesOn("olap", count, "3000")
		past.gives(count, "3000")
		other.givesOn("oltp", "SELECT id FROM sales WHERE id = 1000", "1000")
		other.gives("SELECT current_setting('yoda.route'), ("+count+")", "auto|1000")
	}
	c.exec("BEGIN")
	c.exec("RESET yoda.as_of")
	c.gives(count, "1000")
	c.exec("ROLLBACK")
	c.gives(count, "3000")
	for _, step := range [][2]string{
		{"BEGIN; SAVEPOINT a; RESET yoda.as_of", "1000"}, {"SAVEPOINT b", "1000"}, {"SET yoda.as_of = '" + then + "'", "3000"},
		{"ROLLBACK TO b", "1000"}, {"ROLLBACK TO a", "3000"}, {"COMMIT", "3000"},
	} {
		c.exec(step[0])
		c.gives(count, step[1])
	}
	c.exec("RESET ALL")
	c.gives("SHOW yoda.route", "auto")
	c.gives("BEGIN; SET LOCAL yoda.route = olap; "+count, "1000")
	c.gives("SHOW yoda.last_route", "olap")
	c.gives("COMMIT; SHOW yoda.route", "auto")
	c.fails("0A000", "SELECT set_config('yoda.as_of', '"+then+"', false)")
	c.fails("22023", "SET yoda.route = nowhere")

	// Both clients give different statements the same names.
	for i, each := range []client{c, other} {
		each.exec(fmt.Sprintf("PREPARE by_sql (int) AS SELECT $1 + %d", i))
		if _, err := each.Prepare(t.Context(), "named", fmt.Sprintf("SELECT count(*) + %d FROM sales WHERE id > $1", i), nil); err != nil {
			t.Fatal(err)
		}
	}
	for round := range 6 {
		for i, each := range []client{c, other} {
			each.exec("SET yoda.route = " + []string{"oltp", "olap"}[round%2])
			result := each.ExecPrepared(t.Context(), "named", [][]byte{[]byte("990")}, nil, nil).Read()
			if result.Err != nil || string(result.Rows[0][0]) != fmt.Sprint(10+i) {
				t.Fatalf("client %d got %s, %v", i, result.Rows, result.Err)
			}
			each.exec("RESET yoda.route")
			each.gives("EXECUTE by_sql (5)", fmt.Sprint(5+i))
		}
	}
	c.exec("DEALLOCATE named; DEALLOCATE by_sql")
	c.fails("26000", "EXECUTE by_sql (5)")
	if result := c.ExecPrepared(t.Context(), "named", [][]byte{[]byte("1")}, nil, nil).Read(); codeOf(result.Err) != "26000" {
		t.Errorf("a statement that was deallocated gave %v", result.Err)
	}

	driver, err := pgx.Connect(t.Context(), s.proxied+"&yoda.route=olap")
	if err != nil {
		t.Fatal(err)
	}
	defer driver.Close(t.Context())
	for id := range 5 {
		var now, before int
		err := driver.QueryRow(t.Context(), "SELECT (SELECT count(*) FROM sales WHERE id > $1), count(*) FROM sales FOR SYSTEM_TIME AS OF $2", id, then).Scan(&now, &before)
		if err != nil || now != 1000-id || before != 3000 {
			t.Errorf("pgx got %d and %d, %v", now, before, err)
		}
	}
	for _, args := range [][]string{{"-i"}, {"-n", "-c", "8", "-t", "30", "-M", "extended"}, {"-n", "-c", "8", "-j", "8", "-t", "30", "-M", "prepared"}} {
		if report, err := exec.Command(pgtest.Program(t, "pgbench"), append(args, s.proxied)...).CombinedOutput(); err != nil {
			t.Errorf("pgbench %v: %v\n%s", args, err, report)
		}
	}
	proxytest.MustRun(t, s.Dir, "verify")
}

func TestAPoolerWithoutCaptureSourceIsNamed(t *testing.T) {
	direct := pgtest.Shared(t).NewDatabase(t)
	connect(t, direct).exec(salesSchema)
	pooled := throughPooler(t, pgtest.Shared(t).Port, databaseOf(direct))
	s := serve(t, t.TempDir(), pooled)
	c := s.client()
	c.gives("SELECT count(*) FROM sales", "3000")
	for _, sql := range []string{"SELECT yoda.sync()", "SELECT * FROM yoda_history.sales"} {
		_, err := c.Exec(t.Context(), sql).ReadAll()
		expectAll(t, fmt.Sprint(err), "pooler", "capture_source")
	}
	proxytest.Eventually(t, "the log to name the key", func() bool { return strings.Contains(s.Log(), "capture_source") })
	stdout, _, err := proxytest.Run(t, t.TempDir(), "check", "--upstream", pooled)
	if expectAll(t, stdout, "pooler", "capture_source"); err == nil {
		t.Error("check passed")
	}
	for range 4 { // The proxy's own settings have reached none of the pool's backends.
		connect(t, pooled).gives("SHOW search_path", `"$user", public`)
	}
}

func TestAPoolerInFrontOfTheProxy(t *testing.T) {
	s := start(t, salesSchema)
	pooled := throughPooler(t, s.Port, databaseOf(s.direct))
	c, other := connect(t, pooled), connect(t, pooled)
	then := c.exec("SELECT now()")
	for i := range 4 {
		other.exec(fmt.Sprint("DELETE FROM sales WHERE id = ", i+1))
		c.gives("BEGIN; SET LOCAL yoda.route = olap; SELECT count(*) FROM sales", fmt.Sprint(2999-i))
		c.exec("COMMIT")
		other.gives("SELECT count(*) FROM sales FOR SYSTEM_TIME AS OF '"+then+"'", "3000")
	}
}
