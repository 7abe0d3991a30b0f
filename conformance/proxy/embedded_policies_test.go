package proxy

import (
	"fmt"
	"strings"
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/parity"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

// onBothStores runs a test in front of Postgres, and on an embedded server, which is then its own upstream.
func onBothStores(t *testing.T, schema string, test func(*testing.T, *sidecar)) {
	t.Run("sidecar", func(t *testing.T) { test(t, start(t, schema)) })
	t.Run("embedded", func(t *testing.T) {
		server := proxytest.Serve(t, t.TempDir(), "--sync-mode", "temporal")
		s := &sidecar{Server: server, t: t, direct: server.URL("postgres"), proxied: server.URL("postgres")}
		s.client().exec(schema)
		s.sync()
		test(t, s)
	})
}

// write returns one that cannot fail on a row that is no poison, but by a policy or a privilege.
func (w *world) write() string {
	relation, id, tenant := w.pick(worldRelations...), 1+w.IntN(60), w.IntN(4)
	return fmt.Sprintf(w.pick(
		"UPDATE %[1]s SET n = n + 1 WHERE id %% 5 = %[3]d RETURNING id, n", "UPDATE %[1]s SET tenant = %[3]d WHERE id = %[2]d", "UPDATE %[1]s SET t = '1'",
		"DELETE FROM %[1]s", "DELETE FROM %[1]s WHERE id < %[2]d RETURNING *", "INSERT INTO %[1]s VALUES (-%[2]d, %[3]d, current_user, 5, '1')",
		"INSERT INTO %[1]s VALUES (-%[2]d, %[3]d, 'x', 9, '1') RETURNING id", "SELECT id FROM %[1]s WHERE id < %[2]d FOR UPDATE",
		"INSERT INTO %[1]s VALUES (%[2]d, %[3]d, current_user, 5, '1') ON CONFLICT (id) DO UPDATE SET n = excluded.n",
		"MERGE INTO %[4]s x USING (SELECT %[2]d AS k) s ON id = k WHEN MATCHED AND n > 6 THEN DELETE WHEN MATCHED THEN UPDATE SET tenant = %[3]d",
		"UPDATE %[1]s x SET n = y.n FROM %[4]s y WHERE y.id = x.id + 1 AND x.id < %[2]d RETURNING x.id",
	), relation, id, tenant, w.pick(worldTables...))
}

// The embedded server keeps its own roles, and must judge the same generated world as Postgres does.
func TestGeneratedPoliciesHoldWhenEmbedded(t *testing.T) {
	t.Parallel()
	judge := pgtest.Connect(t, pgtest.Start(t, pgtest.Options{}).URL("postgres"))
	subject := pgtest.Connect(t, proxytest.Serve(t, t.TempDir()).URL("postgres"))
	w, outcomes := newWorld(*policySeed, "embedded"), map[string]int{}
	both := func(sql string) parity.Answer {
		t.Helper()
		want, got := parity.Ask(judge, parity.Simple, sql), parity.Ask(subject, parity.Simple, sql)
		if outcomes[got.Code]++; got.Refused() {
			t.Logf("%s is refused: %s", sql, got.Message)
		} else if !got.Equal(want) {
			t.Fatalf("seed %d: %s\n%s", *policySeed, sql, got.Against(want))
		}
		return got
	}
	run := func(sql string) {
		pgtest.Exec(t, judge, sql)
		pgtest.Exec(t, subject, sql)
	}
	run(w.schema() + "GRANT INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO PUBLIC; SET app.tenant = 1")
	for range *policySteps {
		for sql := range strings.SplitSeq(w.change(15), "; ") {
			if strings.HasPrefix(sql, "DO ") {
				sql += "; END$$"
			} else if sql == "END$$" {
				continue
			}
			if both(sql).Refused() {
				t.Fatal("the two servers have parted")
			}
		}
		session := "BEGIN; " + w.session()
		for _, route := range []string{"oltp", "olap"} {
			pgtest.Exec(t, subject, "SET yoda.route = "+route)
			run(session)
			both(w.read())
			run("ROLLBACK; " + session)
			if relation := w.pick(worldRelations...); fmt.Sprint(both("SELECT count(*) FROM "+relation+" WHERE n = 0").Rows) == "[[0]]" {
				both(w.riskyRead(relation))
			}
			run("ROLLBACK")
		}
		pgtest.Exec(t, subject, "RESET yoda.route")
		for range 3 {
			run(session)
			if both(w.write()).Code == "" {
				run("RESET SESSION AUTHORIZATION")
				both("SELECT count(*), sum(tenant), sum(n), sum(length(t)) FROM (TABLE a UNION ALL TABLE b UNION ALL TABLE c UNION ALL TABLE parted) x")
			}
			run("ROLLBACK")
		}
	}
	if t.Log(outcomes); outcomes["42501"] == 0 || outcomes["0A000"] > outcomes[""]/10 {
		t.Errorf("the outcomes by SQLSTATE were %v", outcomes)
	}
}
