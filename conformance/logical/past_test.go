package logical

import (
	"strings"
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

func TestHistoryFollowsTheName(t *testing.T) {
	t.Parallel()
	const fill = "CREATE TABLE n (v text, id int PRIMARY KEY); INSERT INTO n SELECT v, id + 10 FROM t"
	for name, swap := range map[string][]string{
		"drop":       {"DROP TABLE t", "ALTER TABLE n RENAME TO t"},
		"at once":    {"DROP TABLE t; ALTER TABLE n RENAME TO t"},
		"keep":       {"ALTER TABLE t RENAME TO old", "ALTER TABLE n RENAME TO t"},
		"drop later": {"ALTER TABLE t RENAME TO old; ALTER TABLE n RENAME TO t", "DROP TABLE old"},
		"trade":      {"ALTER TABLE t RENAME TO x; ALTER TABLE n RENAME TO t; ALTER TABLE x RENAME TO n"},
	} {
		for _, mode := range []string{"sidecar", "embedded"} {
			t.Run(name+"/"+mode, func(t *testing.T) {
				p := &pair{t: t, dir: t.TempDir()}
				if mode == "sidecar" {
					p = newPair(t, pgtest.Shared(t), keyed)
				} else {
					p.proxy = proxytest.Serve(t, p.dir, "--sync-mode", "temporal")
					p.client = p.proxy.Connect()
					p.ask(keyed)
				}
				const now, sync = "SELECT clock_timestamp()", "SELECT yoda.sync()"
				first, filled := p.ask(now), p.ask("DELETE FROM t WHERE id = 1", fill, sync, now)
				for _, script := range swap {
					p.ask(script, sync)
				}
				p.expect(asOf("t", first), "1; 3")
				p.expect(asOf("t", filled), "3")
				p.expect(asOf("t", p.ask("INSERT INTO t VALUES ('z', 20)", now)), "13; 20")
				if name == "keep" {
					p.expect(asOf("old", first), "1; 3")
				}
				p.expect(asOf("n", filled), "13")
				if report := proxytest.MustRun(t, p.dir, "verify"); !strings.Contains(report, "public.t: ok, 2 rows") {
					t.Error(report)
				}
			})
		}
	}
}

func TestDDLIsDatedWhenItCommitted(t *testing.T) {
	t.Parallel()
	withAndWithoutTrigger(t, keyed+parted+"CREATE TABLE u (LIKE t INCLUDING ALL); INSERT INTO u TABLE t", "", func(p *pair, trigger bool) {
		at := p.offline("INSERT INTO p VALUES (2); INSERT INTO t VALUES (2); INSERT INTO u VALUES (2)",
			"DROP TABLE p2", "ALTER TABLE t ALTER id TYPE int USING id + 100", "DROP TABLE u")
		p.expectPast(asOf("p", at[1]), "1; 2")
		p.expectPast(asOf("t", at[2]), "101; 102; 103")
		// With the trigger, what came before is known too, and a drop is exact.
		expect := p.expectPast
		if trigger {
			expect = p.expect
		}
		expect(asOf("p", at[0]), "1; 2; 11")
		expect(asOf("t", at[1]), "1; 2; 3")
		expect(asOf("u", at[2]), "1; 2; 3")
		expect(asOf("u", at[3]), "")

		at = p.offline("CREATE TABLE p3 PARTITION OF p FOR VALUES FROM (20) TO (30); INSERT INTO p VALUES (21); INSERT INTO t VALUES (1)", "VACUUM FULL p1")
		expect(asOf("p", at[0]), "1; 2; 21")
		expect(asOf("p", at[1]), "1; 2; 21")
		p.expect(asOf("t", at[0]), "1; 101; 102; 103")
	})
}

func TestForgedSchemaChangesAreNotBelieved(t *testing.T) {
	t.Parallel()
	p := newPair(t, pgtest.Shared(t), keyed)
	p.write(`SELECT pg_logical_emit_message(true, pubname::text, note) FROM pg_publication,
		unnest(ARRAY[json_build_object('dropped', ARRAY['t'::regclass::int8])::text,
		json_build_object('regrouped', ARRAY['t'::regclass::int8])::text, '{', '{"wide": true}']) note`,
		"SELECT pg_logical_emit_message(false, 'outbox', 'x')")
	after := p.now()
	p.agree("SELECT * FROM t ORDER BY id")
	p.expect(asOf("t", after), "1; 3")
	p.expect("SELECT count(*) FROM yoda_history.t", "2")
}

func TestAPartitionThatIsGoneBeforeItIsSeen(t *testing.T) {
	t.Parallel()
	withAndWithoutTrigger(t, parted+"CREATE TEMP TABLE instants (at timestamptz)", "", func(p *pair, _ bool) {
		for range 3 {
			p.write(`DO $$BEGIN CREATE TABLE p3 PARTITION OF p FOR VALUES FROM (20) TO (30); INSERT INTO p VALUES (21); COMMIT;
				INSERT INTO instants VALUES (clock_timestamp()); DROP TABLE p3; END$$`)
			p.agree("SELECT * FROM p ORDER BY id")
			p.expectPast(asOf("p", p.onSource("SELECT max(at) FROM instants")), "1; 11; 21")
			p.expect(asOf("p", p.now()), "1; 11")
		}
	})
}
