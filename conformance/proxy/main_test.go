package proxy

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

func TestMain(m *testing.M) { os.Exit(proxytest.Main(m)) }

// sidecar is a proxy in front of a database of its own.
type sidecar struct {
	*proxytest.Server
	t *testing.T
	// direct and proxied are the superuser's URLs of that database.
	direct, proxied string
}

const salesSchema = `
	CREATE TABLE sales (id int PRIMARY KEY, region text NOT NULL, amount numeric(10,2), at timestamptz, secret text);
	INSERT INTO sales SELECT i, (ARRAY['apple', 'Banana', 'cherry', 'Éclair'])[1 + i % 4], i / 7.0,
		timestamptz '2024-01-01 00:00+00' + i * interval '1 hour', 's' || i FROM generate_series(1, 3000) i;
	CREATE VIEW totals AS SELECT region, sum(amount) AS total FROM sales GROUP BY region`

const report = "SELECT region, count(*), sum(amount) FROM sales GROUP BY region ORDER BY region"

func start(t *testing.T, schema string) *sidecar {
	t.Helper()
	return startOn(t, pgtest.Shared(t).NewDatabase(t), schema)
}

// startOn loads a schema directly, and returns once the mirror has it.
func startOn(t *testing.T, url, schema string) *sidecar {
	t.Helper()
	pgtest.Exec(t, pgtest.Connect(t, url), schema)
	proxytest.FavourTheMirror(t, url)
	s := serve(t, t.TempDir(), url)
	s.sync()
	return s
}

func serve(t *testing.T, dir, url string) *sidecar {
	t.Helper()
	server := proxytest.Serve(t, dir, "--upstream", url, "--sync-mode", "temporal")
	return &sidecar{Server: server, t: t, direct: url, proxied: server.URL(databaseOf(url))}
}

func databaseOf(url string) string {
	name, _, _ := strings.Cut(path.Base(url), "?")
	return name
}

// createDatabase makes a database with options such as a locale.
func createDatabase(t *testing.T, server *pgtest.Server, options string) string {
	t.Helper()
	url := server.NewDatabase(t)
	admin := pgtest.Connect(t, server.URL("postgres"))
	pgtest.Exec(t, admin, "DROP DATABASE "+databaseOf(url))
	pgtest.Exec(t, admin, fmt.Sprintf("CREATE DATABASE %s TEMPLATE template0 %s", databaseOf(url), options))
	return url
}

func startPostgres18(t *testing.T) *pgtest.Server {
	t.Helper()
	dir := os.Getenv("YODA_TEST_PGBIN18")
	if dir == "" && os.Getenv("CI") != "true" {
		t.Skip("YODA_TEST_PGBIN18 does not name Postgres 18's programs")
	} else if dir == "" {
		t.Fatal("YODA_TEST_PGBIN18 must be set in CI")
	}
	return pgtest.Start(t, pgtest.Options{BinDir: dir})
}

func (s *sidecar) sync() { s.client().exec("SELECT yoda.sync()") }

// client is a connection whose statements fail the test when they surprise it.
type client struct {
	*pgconn.PgConn
	t *testing.T
}

func connect(t *testing.T, url string) client { return client{pgtest.Connect(t, url), t} }

func (s *sidecar) client() client   { return connect(s.t, s.proxied) }
func (s *sidecar) upstream() client { return connect(s.t, s.direct) }

func asUser(url, user string) string { return strings.Replace(url, "//postgres@", "//"+user+"@", 1) }

func (c client) exec(sql string) string {
	c.t.Helper()
	var rows []string
	for _, row := range pgtest.Exec(c.t, c.PgConn, sql) {
		rows = append(rows, strings.Join(row, "|"))
	}
	return strings.Join(rows, " ")
}

func (c client) gives(sql, want string) {
	c.t.Helper()
	if got := c.exec(sql); got != want {
		c.t.Errorf("%s\n got %s\nwant %s", sql, got, want)
	}
}

// givesOn also checks which engine answered.
func (c client) givesOn(route, sql, want string) {
	c.t.Helper()
	c.gives(sql, want)
	if got := c.exec("SHOW yoda.last_route"); got != route {
		c.t.Errorf("%s ran on %s, want %s:\n%s", sql, got, route, c.exec("EXPLAIN (YODA) "+sql))
	}
}

func codeOf(err error) string {
	if failure, is := errors.AsType[*pgconn.PgError](err); is {
		return failure.Code
	}
	return fmt.Sprint(err)
}

func (c client) fails(code, sql string) {
	c.t.Helper()
	if _, err := c.Exec(context.Background(), sql).ReadAll(); codeOf(err) != code {
		c.t.Errorf("%s: got %v, want SQLSTATE %s", sql, err, code)
	}
}
