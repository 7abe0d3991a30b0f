package conformance

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

func promtool(t *testing.T, input string, args ...string) {
	t.Helper()
	command := exec.Command(pgtest.Tool(t, "promtool"), args...)
	command.Stdin = strings.NewReader(input)
	if output, err := command.CombinedOutput(); err != nil {
		t.Errorf("promtool %v: %v\n%s", args, err, output)
	}
}

func TestAlertsAndDashboardFitTheMetrics(t *testing.T) {
	const alerts, dashboard = "../packaging/alerts.yml", "../packaging/grafana-dashboard.json"
	promtool(t, "", "check", "rules", alerts)
	promtool(t, "", "test", "rules", "testdata/alerts_test.yml")
	text, err := os.ReadFile(dashboard)
	must(t, err)
	var board struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	must(t, json.Unmarshal(text, &board))
	rules := "groups:\n- name: dashboard\n  rules:\n"
	for _, panel := range board.Panels {
		for _, target := range panel.Targets {
			rules += fmt.Sprintf("  - {record: 'panel:%d', expr: %q}\n", len(rules), strings.ReplaceAll(target.Expr, "$__rate_interval", "5m"))
		}
	}
	rulesFile := filepath.Join(t.TempDir(), "rules.yml")
	must(t, os.WriteFile(rulesFile, []byte(rules), 0o600))
	promtool(t, "", "check", "rules", rulesFile)

	port, err := pgtest.FreePort()
	must(t, err)
	upstream, address := pgtest.Shared(t).NewDatabase(t), fmt.Sprint("127.0.0.1:", port)
	server, url := site{[]string{"--upstream", upstream}, regexp.MustCompile(`test\d+`).FindString(upstream)}.serve(t, t.TempDir(), "--sync-mode", "temporal", "--http", address)
	c := travel(t, url)
	c.define("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 1)")
	c.define("ALTER TABLE t ALTER n TYPE text USING n || '!'")
	c.fails("22012", "SELECT 1 / (id - 1) FROM t")
	c.fails("22023", "SET yoda.route = nowhere")
	server.SignalMirror(syscall.SIGKILL)
	c.rows("SELECT * FROM yoda_history.t")
	var metrics string
	proxytest.Eventually(t, "the slot to be looked at", func() bool {
		_, metrics = get(t, "http://"+address+"/metrics", func(*http.Request) {})
		return strings.Contains(metrics, "yoda_retained_wal_limit_bytes")
	})
	promtool(t, metrics, "check", "metrics")
	for _, want := range []string{
		"yoda_connections 2", "yoda_summaries_hits_total 0", `yoda_errors_total{class="22"} 2`, "yoda_mirror_restarts_total 1", "yoda_history_gaps 1", `yoda_copies_total{kind="again"} 1`,
		`yoda_retained_wal_limit_bytes{source="logical"} 2.147483648e+10`, `yoda_query_duration_seconds_bucket{route="olap",le="+Inf"} 1`,
	} {
		if !strings.Contains(metrics, "\n"+want+"\n") {
			t.Errorf("the metrics lack %s:\n%s", want, strings.Join(regexp.MustCompile(`(?m)^`+want[:16]+`.*`).FindAllString(metrics, -1), "\n"))
		}
	}
	alertText, err := os.ReadFile(alerts)
	must(t, err)
	for _, name := range regexp.MustCompile(`yoda_\w+`).FindAllString(string(alertText)+rules, -1) {
		if !regexp.MustCompile(`(?m)^` + name + `[ {]`).MatchString(metrics) {
			t.Errorf("there is no metric %s", name)
		}
	}
}
