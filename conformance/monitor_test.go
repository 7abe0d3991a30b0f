package conformance

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

// serveWithHTTP starts a server that has answered a query on each route, and returns its HTTP URL.
func serveWithHTTP(t *testing.T) (*proxytest.Server, string) {
	t.Helper()
	port, err := pgtest.FreePort()
	if err != nil {
		t.Fatal(err)
	}
	address := fmt.Sprint("127.0.0.1:", port)
	server := proxytest.Serve(t, t.TempDir(), "--http", address)
	conn := server.Connect()
	pgtest.Exec(t, conn, `CREATE TABLE "<b>t" (id int PRIMARY KEY, s text); INSERT INTO "<b>t" VALUES (1, 'a'), (2, 'b')`)
	pgtest.Exec(t, conn, `SELECT * FROM "<b>t" WHERE id = 1 AND s <> 'top secret'`)
	pgtest.Exec(t, conn, `SET yoda.route = olap; SELECT count(*) FROM "<b>t"`)
	return server, "http://" + address
}

func get(t *testing.T, url string, prepare func(*http.Request)) (int, string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	if err != nil {
		t.Fatal(err)
	}
	prepare(request)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response.StatusCode, string(body)
}

func TestStatusAndMetrics(t *testing.T) {
	t.Setenv("YODA_HTTP_TOKEN", "sesame")
	server, url := serveWithHTTP(t)
	anonymous := func(*http.Request) {}
	bearer := func(r *http.Request) { r.Header.Set("Authorization", "Bearer sesame") }
	for _, c := range []struct {
		path    string
		prepare func(*http.Request)
		status  int
		want    string
	}{
		{"/healthz", anonymous, http.StatusOK, "ok"},
		{"/readyz", anonymous, http.StatusOK, "ok"},
		{"/", anonymous, http.StatusUnauthorized, "token"},
		{"/metrics", func(r *http.Request) { r.SetBasicAuth("any", "wrong") }, http.StatusUnauthorized, "token"},
		{"/", func(r *http.Request) { r.SetBasicAuth("any", "sesame") }, http.StatusOK, "public.&lt;b&gt;t"},
		{"/metrics", bearer, http.StatusOK, `yoda_queries_total{route="olap"} 1`},
		{"/metrics", bearer, http.StatusOK, `yoda_table_rows{table="public.<b>t"} 2`},
		{"/status.json", bearer, http.StatusOK, "WHERE id = ?"},
	} {
		if status, body := get(t, url+c.path, c.prepare); status != c.status || !strings.Contains(body, c.want) || strings.Contains(body, "top secret") {
			t.Errorf("%s: got %d, want %d with %q and no literal:\n%s", c.path, status, c.status, c.want, body)
		}
	}
	var report struct {
		Tables []struct{ Name, State string }
	}
	if err := json.Unmarshal([]byte(proxytest.MustRun(t, server.Dir, "status", "--format", "json")), &report); err != nil {
		t.Fatal(err)
	}
	expect(t, "tables", fmt.Sprint(report.Tables), "[{public.<b>t ready}]")
	if text := proxytest.MustRun(t, server.Dir, "status"); !regexp.MustCompile(`public.<b>t +ready +2`).MatchString(text) || strings.Contains(server.Log(), "sesame") {
		t.Errorf("status printed:\n%s", text)
	}
}

func TestHTTPBeyondLoopbackNeedsAToken(t *testing.T) {
	if _, stderr, err := proxytest.Run(t, t.TempDir(), "serve", "--listen", "127.0.0.1:0", "--http", ":0"); err == nil || !strings.Contains(stderr, "token") {
		t.Errorf("got %v: %s", err, stderr)
	}
}

func TestPageInABrowser(t *testing.T) {
	chromium, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("CI") == "" {
		t.Skip("chromium is not installed")
	}
	server, url := serveWithHTTP(t)
	const tile = "SELECT n % 7, sum(n) FROM numbers GROUP BY 1"
	conn := server.Connect()
	for _, sql := range []string{"CREATE TABLE numbers AS SELECT generate_series(1, 200000) AS n", "SELECT yoda.sync()", "SET yoda.route = olap", tile, tile, "SELECT yoda.sync()", tile} {
		pgtest.Exec(t, conn, sql)
	}
	if _, metrics := get(t, url+"/metrics", func(*http.Request) {}); !strings.Contains(metrics, "\nyoda_summaries_hits_total 1\n") {
		t.Errorf("the summary's hit is not among:\n%s", metrics)
	}
	pgtest.Exec(t, conn, "RESET yoda.route") // Only the choice of a route asks what the source would take.
	proxytest.Eventually(t, "the tile to have saved time", func() bool {
		pgtest.Exec(t, conn, tile)
		_, body := get(t, url+"/status.json", func(*http.Request) {})
		return strings.Contains(body, `"source_seconds"`)
	})
	if status, _ := get(t, url, func(r *http.Request) { r.Host = "elsewhere.example" }); status != http.StatusForbidden {
		t.Errorf("a foreign host name got %d", status)
	}
	drawn := regexp.MustCompile(`<polyline class="line1" points="[0-9.,]+ [0-9., ]+"`)
	proxytest.Eventually(t, "two samples", func() bool {
		_, body := get(t, url, func(*http.Request) {})
		return drawn.MatchString(body)
	})
	args := []string{"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--user-data-dir=" + t.TempDir(), "--dump-dom", url}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // Chromium does not start as root otherwise.
	}
	dom, err := exec.Command(chromium, args...).Output()
	if err != nil || !drawn.Match(dom) || !strings.Contains(string(dom), `<td>public.&lt;b&gt;t</td><td class="ready">`) {
		t.Errorf("%v:\n%s", err, dom)
	}
	for heading, want := range map[string]string{"Lag": "<polyline", "Queries": "<polyline", "Time saved": "sum(n)", "Summaries": `sum(n) FROM numbers GROUP BY ?</code></td><td class="number">7<`} {
		_, rest, _ := strings.Cut(string(dom), "<h2>"+heading)
		if section, _, _ := strings.Cut(rest, "<h2>"); !strings.Contains(section, want) {
			t.Errorf("the section %s lacks %s:\n%s", heading, want, section)
		}
	}
}
