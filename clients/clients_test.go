//go:build clients

package clients

import (
	"flag"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

var groups = flag.String("groups", "", "the groups of clients to install and run, separated by spaces; empty for all")

func TestMain(m *testing.M) { os.Exit(proxytest.Main(m)) }

// client is a program, and the command that runs it in a copy of its folder. $TOOLS is where clients are installed.
type client struct{ name, group, folder, command string }

const (
	psql   = "psql -X -f session.sql"
	python = "$TOOLS/python/bin/python "
	node   = "ln -s $TOOLS/node/node_modules . && node "
	java   = "java -cp /usr/share/java/postgresql.jar Jdbc.java"
)

var clients = []client{
	{"psql15", "psql", "psql", "PATH=$POSTGRES_BIN:$PATH " + psql},
	{"psql18", "psql18", "psql", "PATH=$TOOLS/psql18/bin:$PATH " + psql},
	{"psycopg3", "python", "python", python + "use_psycopg3.py"},
	{"psycopg2", "python", "python", python + "use_psycopg2.py"},
	{"asyncpg", "python", "python", python + "use_asyncpg.py"},
	{"sqlalchemy", "python", "python", python + "use_sqlalchemy.py"},
	{"pandas", "python", "python", python + "use_pandas.py"},
	{"django", "python", "python", python + "use_django.py"},
	{"superset", "superset", "python", "$TOOLS/superset/bin/python use_superset.py"},
	{"pgjdbc", "jdbc", "jdbc", java},
	{"pgjdbc-bi", "jdbc", "jdbc", java + " bi"},
	{"node-pg", "node", "node", node + "pg.js"},
	{"postgres.js", "node", "node", node + "postgres.js"},
	{"knex", "node", "node", node + "knex.js"},
	{"drizzle", "node", "node", node + "drizzle.js"},
	{"sequelize", "node", "node", node + "sequelize.js"},
	{"typeorm", "node", "node", node + "typeorm.js"},
	{"prisma", "node", "node", node + "prisma.js"},
	{"activerecord", "ruby", "ruby", "ruby shop.rb"},
	{"gorm", "gorm", "gorm", "go run -trimpath ."},
}

// createSales makes the table on which every client runs a report. It is large enough for the mirror to be chosen.
const createSales = `
	CREATE TABLE sales (id integer PRIMARY KEY, region text NOT NULL, amount numeric(10,2) NOT NULL, sold_at timestamptz NOT NULL);
	INSERT INTO sales SELECT n, 'region ' || n % 4, n % 9973 * 0.01, timestamptz '2024-01-01 00:00Z' + n * interval '3 minutes'
	FROM generate_series(1, 100000) n;
	ANALYZE sales`

// TestClients runs each program on Postgres, and wants the same output from the embedded server and the sidecar proxy.
func TestClients(t *testing.T) {
	for _, c := range clients {
		if *groups != "" && !slices.Contains(strings.Fields(*groups), c.group) {
			continue
		}
		t.Run(c.name, func(t *testing.T) {
			tools := install(t, c.group)
			want := c.run(t, tools, newDatabase(t))

			t.Run("embedded", func(t *testing.T) {
				server := proxytest.Serve(t, t.TempDir(), "--sync-mode", "temporal")
				pgtest.Exec(t, server.Connect(), createSales)
				c.check(t, tools, server.URL("shop"), want)
			})
			t.Run("sidecar", func(t *testing.T) {
				server := proxytest.Serve(t, t.TempDir(), "--upstream", newDatabase(t), "--sync-mode", "temporal")
				c.check(t, tools, server.URL("shop"), want)
			})
		})
	}
}

// newDatabase makes the database shop afresh. Its name is always the same, since some clients print it.
func newDatabase(t *testing.T) string {
	t.Helper()
	server := pgtest.Shared(t)
	admin := pgtest.Connect(t, server.URL("postgres"))
	proxytest.Eventually(t, "the last proxy's slot to be idle", func() bool {
		return len(pgtest.Exec(t, admin, "SELECT 1 FROM pg_replication_slots WHERE active")) == 0
	})
	pgtest.Exec(t, admin, "DROP DATABASE IF EXISTS shop WITH (FORCE)")
	pgtest.Exec(t, admin, "CREATE DATABASE shop")
	pgtest.Exec(t, pgtest.Connect(t, server.URL("shop")), createSales)
	return server.URL("shop")
}

func install(t *testing.T, group string) (tools string) {
	t.Helper()
	return strings.TrimSpace(output(t, exec.Command("../scripts/client-tools.sh", group)))
}

func output(t *testing.T, command *exec.Cmd) string {
	t.Helper()
	var stderr strings.Builder
	command.Stderr = &stderr
	stdout, err := command.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s", command.Args, err, stderr.String())
	}
	return string(stdout)
}

func (c client) run(t *testing.T, tools, database string) string {
	t.Helper()
	address, err := url.Parse(database)
	if err != nil {
		t.Fatal(err)
	}
	command := exec.Command("sh", "-c", c.command)
	command.Dir = t.TempDir()
	if err := os.CopyFS(command.Dir, os.DirFS(c.folder)); err != nil {
		t.Fatal(err)
	}
	command.Env = append(os.Environ(), "TOOLS="+tools, "POSTGRES_BIN="+filepath.Dir(pgtest.Program(t, "psql")), "TZ=UTC", "LC_ALL=C.UTF-8",
		"DATABASE_URL="+database, "PGHOST="+address.Hostname(), "PGPORT="+address.Port(), "PGUSER=postgres", "PGDATABASE=shop")
	return output(t, command)
}

// ownPublication is what psql adds to a table's description once capture has picked the table up.
var ownPublication = regexp.MustCompile(`(?m)^Publications:\n +"yoda_\w+"\n`)

var readsSales = regexp.MustCompile(`(?is)\bfrom\s+("?public"?\.)?"?sales\b.*\bgroup by\b`)

// check compares a program's output with Postgres's, and makes sure that its report ran on the mirror.
func (c client) check(t *testing.T, tools, database, want string) {
	t.Helper()
	conn := pgtest.Connect(t, database)
	pgtest.Exec(t, conn, "SELECT yoda.sync()")
	got, wanted := strings.Split(ownPublication.ReplaceAllString(c.run(t, tools, database), ""), "\n"), strings.Split(want, "\n")
	for i, line := range wanted {
		if i >= len(got) || got[i] != line {
			t.Fatalf("line %d differs\n got: %s\nwant: %s", i+1, got[min(i, len(got)-1)], line)
		}
	}
	if len(got) > len(wanted) {
		t.Errorf("there are %d lines too many", len(got)-len(wanted))
	}
	reports := slices.DeleteFunc(pgtest.Exec(t, conn, "SELECT route, fallback_reason, query FROM yoda.queries"), func(row []string) bool { return !readsSales.MatchString(row[2]) })
	// A later run may go to the source, which is about as fast on so few rows.
	missed := func(row []string) bool {
		return row[1] != "NULL" || !slices.ContainsFunc(reports, func(other []string) bool { return other[2] == row[2] && other[0] == "olap" })
	}
	if len(reports) == 0 || slices.ContainsFunc(reports, missed) {
		t.Errorf("not every report ran on the mirror: %q", reports)
	}
}
