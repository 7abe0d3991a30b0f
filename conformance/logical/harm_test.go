package logical

import (
	"strings"
	"syscall"
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

func TestNoSlotIsMadeThatCouldFillTheDisk(t *testing.T) {
	p := preparePair(t, pgtest.Start(t, pgtest.Options{Settings: []string{"max_slot_wal_keep_size=-1"}}), keyed)
	p.serve("")
	p.expect("SELECT count(*) FROM t", "2")
	p.expectError("SELECT yoda.sync()", "ALTER SYSTEM SET max_slot_wal_keep_size")
	p.expect("SELECT slot_name FROM pg_replication_slots UNION ALL SELECT pubname FROM pg_publication UNION ALL SELECT evtname FROM pg_event_trigger", "")
	for _, setting := range []string{"unbounded_wal = true", ""} { // A slot that exists goes on.
		p.proxy.Stop(syscall.SIGTERM)
		p.write("UPDATE t SET v = v || '+'")
		p.serve(setting)
		p.agree("SELECT * FROM t ORDER BY id")
		if !strings.Contains(p.proxy.Log(), "max_slot_wal_keep_size") {
			t.Error("there is no warning that the slot can fill the disk")
		}
	}
}

func TestLibpqsOwnKeywords(t *testing.T) {
	p := preparePair(t, pgtest.Shared(t), keyed)
	plain := p.url
	p.upstream += "&keepalives=1&keepalives_idle=30&gssencmode=disable&fallback_application_name=x&hostaddr=127.0.0.1&ssl_min_protocol_version=TLSv1.2"
	p.serve("")
	p.agree("SELECT * FROM t ORDER BY id")
	for _, refused := range []string{"gssencmode=require", "keepalives_idle=soon", "sslcrl=revoked.pem"} {
		keyword, _, _ := strings.Cut(refused, "=")
		if _, stderr, err := proxytest.Run(t, t.TempDir(), "query", "--upstream", plain+"&"+refused, "SELECT 1"); err == nil || !strings.Contains(stderr, keyword+" in the source") {
			t.Errorf("%s: got %v, %s", refused, err, stderr)
		}
	}
}

func TestACopyGivesWay(t *testing.T) {
	p := newPair(t, pgtest.Shared(t), keyed)
	// The values are small when stored, and take the copy a while to read. Had it ended, history would have all of them.
	p.write(`CREATE TABLE big (id int PRIMARY KEY, pad text); INSERT INTO big SELECT n, (SELECT repeat('x', 100000)) FROM generate_series(1, 1500) n`)
	const reading = "SELECT count(*) > 0 FROM pg_stat_activity WHERE application_name = 'yoda-proxy' AND state = 'active' AND query LIKE 'SELECT %FROM ONLY %big%'"
	proxytest.Eventually(t, "the copy to begin", func() bool { return p.onSource(reading) == "t" })
	p.write("SET lock_timeout = '30s'; ALTER TABLE big ADD n int DEFAULT 1; DELETE FROM big WHERE id > 3")
	p.agree("SELECT count(*), sum(n) FROM big")
	p.expect("SELECT count(*) FROM yoda_history.big", "3")
}
