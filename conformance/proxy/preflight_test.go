package proxy

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

func TestCheckSaysWhatIsMissingAndItsSQLMendsIt(t *testing.T) {
	upstream := pgtest.Start(t, pgtest.Options{Settings: []string{"shared_preload_libraries=pg_stat_statements", "max_slot_wal_keep_size=-1"}})
	url, dir := upstream.NewDatabase(t), t.TempDir()
	admin := connect(t, url)
	admin.exec(`CREATE EXTENSION pg_stat_statements; CREATE ROLE capture LOGIN PASSWORD 'hunter2'; CREATE ROLE "The Owner";` + salesSchema + `;
		CREATE TABLE keyless (n int); CREATE UNLOGGED TABLE cache (id int PRIMARY KEY); CREATE SCHEMA crm; CREATE TABLE crm.people (id int PRIMARY KEY);
		ALTER TABLE sales OWNER TO "The Owner"; ALTER TABLE crm.people OWNER TO "The Owner", ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY; ANALYZE;
		CREATE FUNCTION slow(n int) RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN n; END'`)
	for _, sql := range []string{
		`SELECT date_trunc('day', a.at), extract(year FROM a.at), sum(a.amount) * 2 FROM sales a JOIN sales b ON b.id < 40 AND b.secret <> 'top secret'
			WHERE a.at > now() - interval '9 years' AND a.at > date '2020-01-01' GROUP BY 1, 2 LIMIT 5`,
		"SELECT sum(slow(a.id)) FROM sales a, generate_series(1, 20)", "SELECT count(*) FROM cache, generate_series(1, 200000)", "UPDATE sales SET amount = amount",
	} {
		admin.exec(sql)
	}
	const state = "SELECT txid_snapshot_xmax(txid_current_snapshot()), (SELECT count(*) FROM pg_replication_slots)"
	check := func(flags ...string) (string, error) {
		before := admin.exec(state)
		stdout, stderr, err := proxytest.Run(t, dir, append([]string{"check", "--upstream", asUser(url, "capture:hunter2")}, flags...)...)
		if admin.gives(state, before); strings.Contains(stdout+stderr, "hunter2") || strings.Contains(stdout, "top secret") {
			t.Errorf("a secret was printed:\n%s%s", stdout, stderr)
		}
		return stdout, err
	}
	admin.exec("ALTER SYSTEM SET autovacuum = off")
	admin.exec("SELECT pg_reload_conf()")
	found, err := check()
	expectAll(t, found, "Missing: max_slot_wal_keep_size", "ALTER ROLE capture REPLICATION;", "GRANT CREATE ON DATABASE", `GRANT "The Owner" TO capture;`, "Advised: only a superuser")
	if err == nil {
		t.Error("check passed")
	}
	for range 2 { // The right to read a table shows its row security.
		for _, line := range regexp.MustCompile(`(?m)^    (.*;)$`).FindAllStringSubmatch(found, -1) {
			admin.exec(line[1])
		}
		found, _ = check()
	}
	upstream.Stop(syscall.SIGINT)
	upstream.Unset("max_slot_wal_keep_size")
	if err := upstream.Resume(); err != nil {
		t.Fatal(err)
	}
	admin = connect(t, url)
	if found, err = check("--format", "json"); err != nil {
		t.Fatalf("%v: %s", err, found)
	}
	var report struct {
		Tables []struct {
			Name, State string
			Rows, Bytes int
		}
		Queries []struct {
			Shape, Reason string
			Mirror        bool
		}
	}
	if err := json.Unmarshal([]byte(found), &report); err != nil {
		t.Fatal(err)
	}
	s, states := serve(t, t.TempDir(), asUser(url, "capture")), map[string]string{"mirrored": "ready", "copied": "ready", "unmirrored": "unmirrored"}
	s.sync()
	for _, table := range report.Tables {
		s.client().gives("SELECT state FROM yoda.tables WHERE schema_name || '.' || table_name = '"+table.Name+"'", states[table.State])
	}
	if first := report.Tables[0]; len(report.Tables) != 4 || first.Name != "public.sales" || first.Rows != 3000 || first.Bytes < 100_000 {
		t.Errorf("tables: %+v", report.Tables)
	}
	verdicts := ""
	for _, q := range report.Queries {
		verdicts += fmt.Sprintf("%.12s %t %s\n", q.Shape, q.Mirror, q.Reason)
	}
	expectAll(t, verdicts, "SELECT date_ true", "SELECT sum(s false", "UPDATE sales false it is not a read")
}
