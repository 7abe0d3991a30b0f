//go:build clients

package clients

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

// An application does its main job on a database, and tells what came of it.
type application struct {
	name string
	run  func(t *testing.T, tools, database string) string
}

var applications = []application{
	{"pg-boss", client{folder: "apps/pg-boss", command: "ln -s $TOOLS/pg-boss/node_modules . && $TOOLS/pg-boss/bin/node jobs.mjs"}.run},
	{"river", client{folder: "apps/river", command: "go run -trimpath ."}.run},
	{"miniflux", readFeed},
	{"gitea", hostRepository},
}

// TestApplications runs each, unchanged, on Postgres and on the embedded server, and wants the same outcome.
func TestApplications(t *testing.T) {
	durable := pgtest.Start(t, pgtest.Options{Settings: []string{"fsync=on"}})
	for _, app := range applications {
		if *groups != "" && !slices.Contains(strings.Fields(*groups), app.name) {
			continue
		}
		t.Run(app.name, func(t *testing.T) {
			tools := install(t, app.name)
			want := app.run(t, tools, durable.NewDatabase(t))
			t.Log(want)
			if got := app.run(t, tools, proxytest.Serve(t, t.TempDir(), "--sync-mode", "temporal").URL("shop")); got != want {
				t.Errorf("the embedded server's outcome differs:\n%s", got)
			}
		})
	}
	if len(migrationTimes) == 2 {
		const allowed = 2
		ratio := float64(migrationTimes[1]) / float64(migrationTimes[0])
		if t.Logf("Gitea's migrations take %.2f of Postgres's time", ratio); ratio > allowed {
			t.Errorf("that is more than %d times as long", allowed)
		}
	}
}

// migrationTimes are Gitea's, on Postgres and then on the embedded server.
var migrationTimes []time.Duration

// site is a web application that is running. It notes what its API answers.
type site struct {
	t       *testing.T
	address string
	strings.Builder
}

const siteUser, sitePassword = "ada", "not-a-secret-1"

func newSite(t *testing.T) *site {
	port, err := pgtest.FreePort()
	if err != nil {
		t.Fatal(err)
	}
	return &site{t: t, address: fmt.Sprint("127.0.0.1:", port)}
}

// serve starts the application's server, and waits until a path answers.
func (s *site) serve(command *exec.Cmd, ready string) (stop func()) {
	var log bytes.Buffer
	command.Stdout, command.Stderr = &log, &log
	if err := command.Start(); err != nil {
		s.t.Fatal(err)
	}
	stop = sync.OnceFunc(func() {
		_ = command.Process.Kill()
		if _ = command.Wait(); s.t.Failed() {
			s.t.Log(log.String())
		}
	})
	s.t.Cleanup(stop)
	proxytest.Eventually(s.t, "the application to start", func() bool {
		response, err := http.Get("http://" + s.address + ready)
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
	return stop
}

// call makes a request that must succeed, and notes the values of some keys anywhere in its answer.
func (s *site) call(method, path, body string, keys ...string) {
	s.t.Helper()
	request, err := http.NewRequest(method, "http://"+s.address+path, strings.NewReader(body))
	if err != nil {
		s.t.Fatal(err)
	}
	request.SetBasicAuth(siteUser, sitePassword)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		s.t.Fatal(err)
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode >= http.StatusMultipleChoices {
		s.t.Fatalf("%s %s: %s %s %v", method, path, response.Status, answer, err)
	}
	fmt.Fprintln(s, method, path, response.StatusCode)
	for _, key := range keys {
		values := regexp.MustCompile(`"`+key+`":("[^"]*"|[^,}]*)`).FindAllString(string(answer), -1)
		if values == nil {
			s.t.Fatalf("%s %s has no %s: %s", method, path, key, answer)
		}
		fmt.Fprintln(s, " ", values)
	}
}

func timed(t *testing.T, what string, command *exec.Cmd) time.Duration {
	began := time.Now()
	if log, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", what, err, log)
	}
	took := time.Since(began)
	t.Logf("%s took %.1f s", what, took.Seconds())
	return took
}

func readFeed(t *testing.T, tools, database string) string {
	var items atomic.Int64
	items.Store(2)
	feed := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `<rss version="2.0"><channel><title>Garden</title>`)
		for i, title := range []string{"Growing tomatoes", "Pruning roses", "Tomato blight"}[:items.Load()] {
			fmt.Fprintf(w, `<item><guid>item-%d</guid><title>%s</title><pubDate>0%[1]d Jan 2024 10:00 GMT</pubDate><description>About %[2]s.</description></item>`, i+1, title)
		}
		fmt.Fprint(w, `</channel></rss>`)
	}))
	defer feed.Close()
	s := newSite(t)
	miniflux := func(args ...string) *exec.Cmd {
		command := exec.Command(filepath.Join(tools, "miniflux", "miniflux.app"), args...)
		command.Env = []string{
			"DATABASE_URL=" + database, "LISTEN_ADDR=" + s.address, "CREATE_ADMIN=1", "ADMIN_USERNAME=" + siteUser, "ADMIN_PASSWORD=" + sitePassword,
			"FETCHER_ALLOW_PRIVATE_NETWORKS=1",
		}
		return command
	}
	timed(t, "migrating", miniflux("-migrate"))
	defer s.serve(miniflux(), "/healthcheck")()
	s.call("POST", "/v1/categories", `{"title": "Outdoors"}`, "id")
	s.call("POST", "/v1/feeds", `{"feed_url": "`+feed.URL+`", "category_id": 2}`, "feed_id")
	items.Store(3)
	s.call("PUT", "/v1/feeds/1/refresh", "")
	s.call("GET", "/v1/entries?order=published_at", "", "total", "title", "published_at")
	s.call("GET", "/v1/entries?search=roses", "", "total", "title")
	s.call("PUT", "/v1/entries", `{"entry_ids": [1], "status": "read"}`)
	s.call("PUT", "/v1/entries/2/bookmark", "")
	s.call("GET", "/v1/entries?order=id", "", "status", "starred")
	s.call("GET", "/v1/feeds/counters", "", "reads", "unreads")
	s.call("GET", "/v1/categories?counts=true", "", "title", "total_unread")
	s.call("DELETE", "/v1/feeds/1", "")
	s.call("GET", "/v1/entries", "", "total")
	timed(t, "cleaning up", miniflux("-run-cleanup-tasks"))
	return s.String()
}

const giteaConfig = `I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %s
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = postgres
HOST = %s
NAME = %s
USER = postgres
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[indexer]
ISSUE_INDEXER_TYPE = db
[cron.update_checker]
ENABLED = false
`

func hostRepository(t *testing.T, tools, database string) string {
	s, dir, bin := newSite(t), t.TempDir(), filepath.Join(tools, "gitea", "bin")
	address, err := url.Parse(database)
	if err != nil {
		t.Fatal(err)
	}
	_, port, _ := strings.Cut(s.address, ":")
	config := filepath.Join(dir, "app.ini")
	if err := os.WriteFile(config, fmt.Appendf(nil, giteaConfig, port, address.Host, address.Path[1:]), 0o600); err != nil {
		t.Fatal(err)
	}
	gitea := func(args ...string) *exec.Cmd {
		command := exec.Command(filepath.Join(bin, "gitea"), append([]string{"--work-path", dir, "--config", config}, args...)...)
		command.Env = append(os.Environ(), "HOME="+dir, "PATH="+bin+":"+os.Getenv("PATH"))
		return command
	}
	migrationTimes = append(migrationTimes, timed(t, "migrating", gitea("migrate")))
	timed(t, "migrating again", gitea("migrate"))
	timed(t, "making a user", gitea("admin", "user", "create", "--admin", "--username", siteUser, "--password", sitePassword, "--email", "ada@example.org"))
	defer s.serve(gitea("web"), "/api/healthz")()
	const repo = "/api/v1/repos/ada/engine"
	s.call("POST", "/api/v1/user/repos", `{"name": "engine", "default_branch": "main"}`, "full_name")
	s.call("POST", repo+"/contents/notes.txt", `{"content": "b25lCg=="}`, "path")
	s.call("POST", repo+"/contents/more.txt", `{"content": "dHdvCg==", "new_branch": "more"}`, "path")
	s.call("POST", repo+"/labels", `{"name": "bug", "color": "#ff0000"}`, "id")
	s.call("POST", repo+"/issues", `{"title": "The mill jams", "labels": [1]}`, "number")
	s.call("POST", repo+"/pulls", `{"title": "Oil the mill", "head": "more", "base": "main"}`, "number")
	s.call("POST", repo+"/issues/1/comments", `{"body": "See #2"}`, "body")
	s.call("PATCH", repo+"/issues/1", `{"state": "closed"}`, "state")
	s.call("GET", "/api/v1/repos/issues/search?q=mill&state=all&type=issues", "", "title", "comments")
	s.call("PUT", "/api/v1/user/starred/ada/engine", "")
	s.call("GET", "/api/v1/repos/search?q=eng", "", "full_name", "stars_count", "open_pr_counter")
	s.call("GET", "/api/v1/users/ada/heatmap", "")
	s.call("DELETE", repo, "")
	s.call("GET", "/api/v1/repos/search", "", "data")
	return s.String()
}
