package bench

import (
	"fmt"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

const (
	ordersTable = "CREATE TABLE orders (id bigint PRIMARY KEY, customer int, total numeric(10,2), placed timestamptz, note text)"
	orderRows   = `INSERT INTO orders SELECT n, n * 7919 %% 100000, n %% 90000 / 100.0, timestamptz '2024-01-01' + n * interval '7 s',
		'order number ' || n FROM generate_series(1::bigint, %d) n`
	orderTotals = "SELECT count(*), sum(customer), sum(total), extract(epoch FROM max(placed)), max(note) FROM orders"
)

// replicas are a source, a logical subscriber and a mirror. Only one of the two followers runs at a time.
type replicas struct {
	b                  *testing.B
	url                string
	source, subscriber *pgconn.PgConn
	proxy              *proxytest.Server
}

func newReplicas(b *testing.B, rows int) *replicas {
	r := &replicas{b: b, url: startPostgres(b, "C.UTF-8").URL("postgres")}
	r.source, r.subscriber = pgtest.Connect(b, r.url), pgtest.Connect(b, startPostgres(b, "C.UTF-8").URL("postgres"))
	pgtest.Exec(b, r.source, ordersTable+";"+fmt.Sprintf(orderRows, rows)+"; CREATE PUBLICATION peer FOR TABLE orders")
	pgtest.Exec(b, r.source, "VACUUM ANALYZE orders")
	pgtest.Exec(b, r.source, "CHECKPOINT")
	// Postgres would otherwise wait five seconds between starts of a subscription's worker.
	pgtest.Exec(b, r.subscriber, "ALTER SYSTEM SET wal_retrieve_retry_interval = '10ms'")
	pgtest.Exec(b, r.subscriber, "SELECT pg_reload_conf(); "+ordersTable)
	return r
}

func (r *replicas) await(conn *pgconn.PgConn, condition string) {
	for pgtest.Exec(r.b, conn, "SELECT "+condition)[0][0] != "t" {
		time.Sleep(10 * time.Millisecond)
	}
}

// copyToSubscriber times a first copy, and leaves the subscription disabled.
func (r *replicas) copyToSubscriber() time.Duration {
	for _, sql := range []string{"DROP SUBSCRIPTION IF EXISTS peer", "TRUNCATE orders"} {
		pgtest.Exec(r.b, r.subscriber, sql)
	}
	defer r.stopSubscriber()
	return timed(func() {
		pgtest.Exec(r.b, r.subscriber, "CREATE SUBSCRIPTION peer CONNECTION '"+r.url+"' PUBLICATION peer")
		r.await(r.subscriber, "bool_and(srsubstate IN ('f', 's', 'r')) FROM pg_subscription_rel")
	})()
}

func (r *replicas) stopSubscriber() {
	r.await(r.subscriber, "bool_and(srsubstate = 'r') FROM pg_subscription_rel")
	pgtest.Exec(r.b, r.subscriber, "ALTER SUBSCRIPTION peer DISABLE")
	r.await(r.source, "NOT bool_or(active) FROM pg_replication_slots")
	pgtest.Exec(r.b, r.subscriber, "CHECKPOINT")
}

// copyToMirror times a first copy from the start of the process, and leaves the process stopped.
func (r *replicas) copyToMirror() time.Duration {
	pgtest.Exec(r.b, r.source, "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name <> 'peer'")
	return r.timeMirror(func() { r.proxy = proxytest.Serve(r.b, r.b.TempDir(), "--upstream", r.url, "--sync-mode", "temporal") })
}

func (r *replicas) timeMirror(start func()) time.Duration {
	var client *pgconn.PgConn
	took := timed(func() {
		start()
		client = r.proxy.Connect()
		pgtest.Exec(r.b, client, "SELECT yoda.sync()")
	})()
	checkMirror(r.b, client, r.source, orderTotals)
	r.proxy.Stop(syscall.SIGTERM)
	return took
}

// checkMirror compares the mirror's answer with the source's. The two connections may be the same.
func checkMirror(b *testing.B, client, source *pgconn.PgConn, sql string) {
	b.Helper()
	got := sortedAnswer(b, client, "SET yoda.route = olap; "+sql)
	pgtest.Exec(b, client, "SET yoda.route = oltp")
	if want := sortedAnswer(b, source, sql); !slices.Equal(got, want) {
		b.Fatalf("the mirror has %v, and the source %v", got, want)
	}
	pgtest.Exec(b, client, "RESET yoda.route")
}

func BenchmarkCaptureFirstCopy(b *testing.B) {
	r := newReplicas(b, scaled(3_000_000))
	times := paired(r.copyToMirror, r.copyToSubscriber)
	recordTimes("first copy", "a subscriber", times[0], times[1], 1)
}

// BenchmarkCaptureDrain lets updates to scattered rows pile up, and times each follower from its start until it has them all.
func BenchmarkCaptureDrain(b *testing.B) {
	rows, updates := scaled(1_000_000), scaled(600_000)
	r := newReplicas(b, rows)
	r.copyToMirror()
	r.copyToSubscriber()
	versions := rows
	for _, perTransaction := range []int{1000, 1} {
		mirror := func() time.Duration {
			pgtest.Exec(b, r.source, "SET synchronous_commit = off")
			pgtest.Exec(b, r.source, fmt.Sprintf(`DO $$ BEGIN FOR n IN 1..%d LOOP
				UPDATE orders SET total = total + 1 WHERE id = n::bigint * 7919 %% %d + 1;
				IF n %% %d = 0 THEN COMMIT; END IF; END LOOP; END $$`, updates, rows, perTransaction))
			pgtest.Exec(b, r.source, "RESET synchronous_commit; UPDATE orders SET customer = customer + 1 WHERE id = 1")
			versions += updates + 1
			return r.timeMirror(r.proxy.Resume)
		}
		subscriber := func() time.Duration {
			defer r.stopSubscriber()
			last := pgtest.Exec(b, r.source, "SELECT customer FROM orders WHERE id = 1")[0][0]
			return timed(func() {
				pgtest.Exec(b, r.subscriber, "ALTER SUBSCRIPTION peer ENABLE")
				r.await(r.subscriber, "customer = "+last+" FROM orders WHERE id = 1")
			})()
		}
		times := paired(mirror, subscriber)
		recordTimes(fmt.Sprintf("draining %d updates, %d to a transaction", updates, perTransaction), "a subscriber", times[0], times[1], 1.5)
	}
	r.proxy.Resume()
	if kept := pgtest.Exec(b, r.proxy.Connect(), "SELECT count(*) FROM yoda_history.orders")[0][0]; kept != fmt.Sprint(versions) {
		b.Errorf("history has %s versions, want %d", kept, versions)
	}
}
