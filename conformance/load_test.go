package conformance

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

func TestPgbench(t *testing.T) {
	server := proxytest.Serve(t, t.TempDir(), "--sync-mode", "temporal")
	runTool(t, "pgbench", "-i", server.URL("bench"))
	for _, mode := range []string{"simple", "extended", "prepared"} {
		report := runTool(t, "pgbench", "-c", "8", "-j", "2", "-t", "100", "-M", mode, "--no-vacuum", server.URL("bench"))
		if !strings.Contains(report, "processed: 800/800") || !strings.Contains(report, "failed transactions: 0 ") {
			t.Errorf("%s mode:\n%s", mode, report)
		}
	}
	conn := server.Connect()
	total := pgtest.Exec(t, conn, "SELECT sum(delta) FROM pgbench_history")[0][0]
	for _, route := range []string{"oltp", "olap"} {
		sums := pgtest.Exec(t, conn, "SET yoda.route = "+route+`; SELECT (SELECT sum(abalance) FROM pgbench_accounts),
			(SELECT sum(tbalance) FROM pgbench_tellers), (SELECT sum(bbalance) FROM pgbench_branches), sum(delta), count(*) FROM pgbench_history`)
		expect(t, "sums on "+route, fmt.Sprint(sums[0]), fmt.Sprint([]string{total, total, total, total, "2400"}))
	}
	expect(t, "versions", pgtest.Exec(t, conn, "SELECT count(*) FROM yoda_history.pgbench_branches")[0][0], "2401")
}

// TestKillLosesAndDoublesNothing moves money between accounts while the server is killed.
func TestKillLosesAndDoublesNothing(t *testing.T) {
	server := proxytest.Serve(t, t.TempDir(), "--sync-mode", "temporal")
	pgtest.Exec(t, server.Connect(), `CREATE TABLE accounts (id int PRIMARY KEY, balance int NOT NULL, moves int NOT NULL);
		CREATE TABLE transfers (id serial PRIMARY KEY); INSERT INTO accounts SELECT n, 100, 0 FROM generate_series(1, 10) n`)
	var acknowledged sync.Map
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 5 {
		var commits atomic.Int64
		var clients sync.WaitGroup
		for client := range 4 {
			conn, random := server.Connect(), rand.New(rand.NewPCG(uint64(round), uint64(client)))
			clients.Go(func() {
				for id, ok := transfer(conn, random); ok; id, ok = transfer(conn, random) {
					if _, reused := acknowledged.LoadOrStore(id, true); reused {
						t.Errorf("transfer id %s was given out twice", id)
					}
					commits.Add(1)
				}
			})
		}
		reader, enough := server.Connect(), int64(100+random.IntN(400))
		proxytest.Eventually(t, "commits", func() bool {
			expect(t, "total on the mirror", pgtest.Exec(t, reader, "SET yoda.route = olap; SELECT sum(balance) FROM accounts")[0][0], "1000")
			return commits.Load() >= enough
		})
		server.Stop(syscall.SIGKILL)
		clients.Wait()
		server.Resume()
	}

	conn, stored := server.Connect(), map[string]bool{}
	for _, row := range pgtest.Exec(t, conn, "SELECT id FROM transfers") {
		stored[row[0]] = true
	}
	for id := range acknowledged.Range {
		if !stored[id.(string)] {
			t.Errorf("acknowledged transfer %s is lost", id)
		}
	}
	expect(t, "versions, and distinct ones",
		fmt.Sprint(pgtest.Exec(t, conn, "SELECT count(*), count(DISTINCT (id, moves)) FROM yoda_history.accounts")[0]),
		fmt.Sprint([]int{10 + 2*len(stored), 10 + 2*len(stored)}))
	expect(t, "transfer versions", pgtest.Exec(t, conn, "SELECT count(*) FROM yoda_history.transfers")[0][0], strconv.Itoa(len(stored)))
	mirrorEqualsSource(t, server.URL("postgres"))
}

// transfer commits one transfer and returns its id, until the server is gone.
func transfer(conn *pgconn.PgConn, random *rand.Rand) (id string, ok bool) {
	const move = "UPDATE accounts SET balance = balance + %d, moves = moves + 1 WHERE id = %d;"
	amount := random.IntN(20)
	sql := fmt.Sprintf("INSERT INTO transfers DEFAULT VALUES RETURNING id;"+move+move, amount, 1+random.IntN(10), -amount, 1+random.IntN(10))
	results, err := conn.Exec(context.Background(), sql).ReadAll()
	if err != nil {
		return "", false
	}
	return string(results[0].Rows[0][0]), true
}
