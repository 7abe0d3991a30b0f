package conformance

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/yoda-proxy/yoda/internal/base/crashpoint"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

var (
	faultCount  = flag.Int("faults", 6, "how many faults TestTorture causes in each mode")
	tortureSeed = flag.Uint64("torture-seed", 1, "the seed of TestTorture")
	crashpoints = flag.Bool("crashpoints", false, "the binary was built with the tag crashpoints")
)

// bank is a server on which clients move money between accounts, and read the mirror, until they are stopped.
type bank struct {
	t        *testing.T
	server   *proxytest.Server
	flags    []string
	upstream *pgtest.Server
	link     *proxytest.Link
	random   *rand.Rand

	acknowledged   sync.Map
	commits, reads atomic.Int64
	stop           func()
}

// inBothModes runs a test on an embedded server, and on one in front of Postgres.
func inBothModes(t *testing.T, test func(*bank)) {
	for _, mode := range []string{"embedded", "sidecar"} {
		t.Run(mode, func(t *testing.T) {
			b := &bank{t: t, flags: []string{"--sync-mode", "temporal"}, random: rand.New(rand.NewPCG(*tortureSeed, 0))}
			if mode == "sidecar" {
				b.upstream = pgtest.Start(t, pgtest.Options{})
				b.link = proxytest.NewLink(t, fmt.Sprintf("127.0.0.1:%d", b.upstream.Port))
				b.flags = append(b.flags, "--upstream", "postgres://postgres@"+b.link.Address+"/postgres?sslmode=disable")
			}
			b.server = proxytest.Serve(t, t.TempDir(), b.flags...)
			conn := b.server.Connect()
			pgtest.Exec(t, conn, `CREATE TABLE accounts (id int PRIMARY KEY, balance int NOT NULL, moves int NOT NULL);
				CREATE TABLE transfers (id serial PRIMARY KEY); INSERT INTO accounts SELECT n, 100, 0 FROM generate_series(1, 10) n`)
			pgtest.Exec(t, conn, "SELECT yoda.sync()")
			test(b)
		})
	}
}

// open starts the clients. Each connects again after whatever goes wrong.
func (b *bank) open() {
	ctx, cancel := context.WithCancel(b.t.Context())
	var clients sync.WaitGroup
	for client := range 4 {
		random := rand.New(rand.NewPCG(*tortureSeed, uint64(client)))
		step := func(conn *pgconn.PgConn) bool { return b.transfer(conn, random) }
		if client == 0 {
			step = b.read
		}
		clients.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
				if conn, err := pgconn.Connect(ctx, b.server.URL("postgres")); err == nil {
					for ctx.Err() == nil && step(conn) {
					}
					_ = conn.Close(ctx)
				}
			}
		})
	}
	b.stop = func() {
		cancel()
		clients.Wait()
	}
	b.t.Cleanup(b.stop)
	b.progress()
}

// transfer takes its rows in order, so that no two deadlock.
func (b *bank) transfer(conn *pgconn.PgConn, random *rand.Rand) bool {
	const move = "UPDATE accounts SET balance = balance + %d, moves = moves + 1 WHERE id = %d;"
	amount := random.IntN(40) - 20
	sql := fmt.Sprintf("INSERT INTO transfers DEFAULT VALUES RETURNING id;"+move+move, amount, 1+random.IntN(5), -amount, 6+random.IntN(5))
	results, err := conn.Exec(context.Background(), sql).ReadAll()
	if err != nil {
		return false
	}
	if _, reused := b.acknowledged.LoadOrStore(string(results[0].Rows[0][0]), true); reused {
		b.t.Errorf("transfer %s was acknowledged twice", results[0].Rows[0][0])
	}
	b.commits.Add(1)
	return true
}

// read checks that the mirror is not stale, and shows no half of a transfer.
func (b *bank) read(conn *pgconn.PgConn) bool {
	before := b.commits.Load()
	results, err := conn.Exec(context.Background(), `SET yoda.route = olap; SET statement_timeout = '3s';
		SELECT sum(balance), sum(moves) / 2, (SELECT count(*) FROM transfers) FROM accounts`).ReadAll()
	if err != nil {
		return false
	}
	row := results[2].Rows[0]
	if count, _ := strconv.ParseInt(string(row[2]), 10, 64); string(row[0]) != "1000" || string(row[1]) != string(row[2]) || count < before {
		b.t.Errorf("after %d commits the mirror has total, moves and transfers %q", before, row)
	}
	b.reads.Add(1)
	return true
}

// progress waits until both writes and reads of the mirror work.
func (b *bank) progress() {
	b.t.Helper()
	commits, reads := b.commits.Load()+int64(5+b.random.IntN(100)), b.reads.Load()
	proxytest.Eventually(b.t, "commits and reads", func() bool { return b.commits.Load() > commits && b.reads.Load() > reads })
}

func (b *bank) pause() { time.Sleep(time.Duration(b.random.IntN(400)) * time.Millisecond) }

func (b *bank) kill() {
	b.server.Stop(syscall.SIGKILL)
	b.server.Resume()
}

func (b *bank) killAtAStep() {
	step := crashpoint.Steps[b.random.IntN(len(crashpoint.Steps))]
	if err := os.WriteFile(filepath.Join(b.server.Dir, crashpoint.File), []byte(step), 0o600); err != nil {
		b.t.Fatal(err)
	}
	proxytest.Eventually(b.t, "the crash at step "+string(step), b.server.Exited)
	b.server.Resume()
}

func (b *bank) terminate() {
	if code := b.server.Stop(syscall.SIGTERM); code != 0 {
		b.t.Errorf("SIGTERM ended the server with code %d", code)
	}
	b.server.Resume()
}

// fillDisk fails the writes of the larger files for a while.
func (b *bank) fillDisk() {
	if b.server.LimitFiles(1 << (10 + b.random.IntN(10))) {
		time.Sleep(300 * time.Millisecond)
		b.pause()
		b.server.LimitFiles(0)
	}
}

func (b *bank) restartUpstream() {
	b.upstream.Stop([]syscall.Signal{syscall.SIGINT, syscall.SIGQUIT}[b.random.IntN(2)])
	if err := b.upstream.Resume(); err != nil {
		b.t.Fatal(err)
	}
}

func (b *bank) cutOffUpstream() {
	b.link.SetCut(true)
	b.pause()
	b.link.SetCut(false)
}

func (b *bank) mirrorFile() string { return filepath.Join(b.server.Dir, "yoda-data", "mirror.duckdb") }

// damageMirror overwrites a little of every block but the headers.
func (b *bank) damageMirror() {
	file, err := os.OpenFile(b.mirrorFile(), os.O_WRONLY, 0)
	if err != nil {
		b.t.Fatal(err)
	}
	defer file.Close()
	size, err := file.Seek(0, 2)
	for offset := int64(16 << 10); offset < size && err == nil; offset += 64 << 10 {
		_, err = file.WriteAt([]byte("damage"), offset)
	}
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b *bank) verb(args ...string) string {
	b.t.Helper()
	stdout, stderr, err := proxytest.Run(b.t, b.server.Dir, append(args, b.flags...)...)
	if err != nil {
		b.t.Fatalf("%q: %v\n%s%s", args, err, stdout, stderr)
	}
	return stdout
}

// audit checks that nothing acknowledged is lost, and that history has each change once.
func (b *bank) audit() {
	t, conn, stored := b.t, b.server.Connect(), map[string]bool{}
	for _, row := range pgtest.Exec(t, conn, "SELECT id FROM transfers") {
		stored[row[0]] = true
	}
	for id := range b.acknowledged.Range {
		if !stored[id.(string)] {
			t.Errorf("acknowledged transfer %s is lost", id)
		}
	}
	pgtest.Exec(t, conn, "SELECT yoda.sync()")
	expect(t, "versions, and distinct ones",
		fmt.Sprint(pgtest.Exec(t, conn, "SELECT count(*), count(DISTINCT (id, moves)) FROM yoda_history.accounts")[0]),
		fmt.Sprint([]int{10 + 2*len(stored), 10 + 2*len(stored)}))
	expect(t, "transfer versions", pgtest.Exec(t, conn, "SELECT count(*) FROM yoda_history.transfers")[0][0], strconv.Itoa(len(stored)))
	b.verb("verify")
}

type fault struct {
	name  string
	cause func()
}

// TestTorture fails if any one fault leaves a trace.
func TestTorture(t *testing.T) {
	inBothModes(t, func(b *bank) {
		kill := fault{"kill", b.kill}
		faults := []fault{kill, {"full disk", b.fillDisk}, {"SIGTERM", b.terminate}}
		if b.upstream != nil {
			faults = append(faults, fault{"upstream restart", b.restartUpstream}, fault{"upstream cut off", b.cutOffUpstream})
		}
		if *crashpoints {
			// Seven faults in ten are then kills.
			for others := len(faults) - 1; len(faults) < others*10/3+1; {
				faults = append(faults, fault{"kill at a step", b.killAtAStep}, kill)
			}
		}
		b.open()
		caused := map[string]int{}
		for i := range *faultCount {
			next := faults[i%len(faults)]
			next.cause()
			caused[next.name]++
			b.progress()
		}
		b.stop()
		b.audit()

		// History goes with a damaged file, so this comes last.
		b.open()
		b.server.Stop(syscall.SIGTERM)
		b.damageMirror()
		b.server.Resume()
		b.progress()
		b.verb("verify")
		if aside, _ := filepath.Glob(b.mirrorFile() + ".damaged-*"); len(aside) == 0 {
			b.t.Error("the damaged mirror was not kept")
		}
		b.t.Logf("%d faults, by kind %v; %d commits, %d reads", *faultCount, caused, b.commits.Load(), b.reads.Load())
	})
}
