package ddl_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/yoda-proxy/yoda"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// serve runs a server with history on the file app.db in dir, until stop is called or the test ends.
func serve(t *testing.T, dir string) (url string, stop func()) {
	t.Helper()
	db, err := yoda.Open(yoda.Config{SQLitePath: filepath.Join(dir, "app.db"), SyncMode: yoda.Temporal, Logger: slog.New(slog.DiscardHandler)})
	must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	go func() { _ = db.Serve(listener) }()
	stop = sync.OnceFunc(func() { must(t, db.Close()) })
	t.Cleanup(stop)
	return "postgres://postgres@" + listener.Addr().String() + "/postgres?sslmode=disable", stop
}

// client records all that a statement makes the server say.
type client struct {
	conn *pgconn.PgConn
	said []string
}

func connect(t *testing.T, url string) *client {
	t.Helper()
	config, err := pgconn.ParseConfig(url)
	must(t, err)
	c := &client{}
	config.OnNotice = func(_ *pgconn.PgConn, notice *pgconn.Notice) { c.report((*pgconn.PgError)(notice)) }
	c.conn, err = pgconn.ConnectConfig(t.Context(), config)
	must(t, err)
	t.Cleanup(func() { _ = c.conn.Close(context.Background()) })
	return c
}

func (c *client) report(e *pgconn.PgError) {
	c.said = append(c.said, strings.TrimRight(fmt.Sprintf("%s %s %s | %s | %s", e.Severity, e.Code, e.Message, e.Detail, e.Hint), " |"))
}

// run returns a statement's notices, then its rows and tag or its error.
func (c *client) run(t *testing.T, sql string) []string {
	t.Helper()
	c.said = nil
	results, err := c.conn.Exec(t.Context(), sql).ReadAll()
	if failure, is := errors.AsType[*pgconn.PgError](err); is {
		c.report(failure)
		return c.said
	}
	must(t, err)
	for _, result := range results {
		for _, row := range result.Rows {
			values := make([]string, len(row))
			for i, value := range row {
				if values[i] = string(value); value == nil {
					values[i] = "NULL"
				}
			}
			c.said = append(c.said, strings.Join(values, "|"))
		}
		c.said = append(c.said, result.CommandTag.String())
	}
	return c.said
}

func (c *client) want(t *testing.T, sql string, want ...string) {
	t.Helper()
	if got := c.run(t, sql); !slices.Equal(got, want) {
		t.Errorf("%s\n%s", sql, difference(got, want))
	}
}

// difference shows the lines that only one side has, or both sides if only their order differs.
func difference(got, want []string) string {
	only := func(a, b []string) []string {
		return slices.DeleteFunc(slices.Clone(a), func(line string) bool { return slices.Contains(b, line) })
	}
	if extra, missing := only(got, want), only(want, got); len(extra)+len(missing) > 0 {
		got, want = extra, missing
	}
	return " got: " + strings.Join(got, "\n      ") + "\nwant: " + strings.Join(want, "\n      ")
}

// statements reads a file that has one on each line.
func statements(t *testing.T, path string) []string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return slices.DeleteFunc(strings.Split(string(text), "\n"), func(line string) bool { return line == "" || strings.HasPrefix(line, "--") })
}
