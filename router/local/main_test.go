package local_test

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/yoda-proxy/yoda/cdc"
	"github.com/yoda-proxy/yoda/cdc/trigger"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/olap"
	"github.com/yoda-proxy/yoda/oltp"
	"github.com/yoda-proxy/yoda/router/local"
	"github.com/yoda-proxy/yoda/router/timetravel"
	"github.com/yoda-proxy/yoda/temporal"
	"github.com/yoda-proxy/yoda/wire"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// server is an embedded server with history, over real engines.
type server struct {
	local.Options
	url string
}

func start(t testing.TB, options local.Options) server {
	t.Helper()
	var err error
	dir, ctx := t.TempDir(), context.Background()
	options.Store, err = oltp.Open(ctx, oltp.Options{Path: filepath.Join(dir, "app.db"), System: local.SystemCatalog()})
	must(t, err)
	t.Cleanup(func() { must(t, options.Store.Close()) })
	options.Mirror, err = olap.Open(ctx, olap.Options{TempDir: dir, Mode: temporal.Temporal})
	must(t, err)
	t.Cleanup(options.Mirror.Close)
	options.Pipeline = cdc.New(options.Mirror, cdc.Options{TempDir: dir})
	t.Cleanup(options.Pipeline.Close)
	options.Pipeline.Add("local", trigger.New(options.Store))
	must(t, options.Pipeline.CatchUp(ctx))

	options.Database = local.NewDatabaseName("shop", nil)
	options.Ledger = &timetravel.Ledger{Path: filepath.Join(dir, "erasures")}

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	front := &wire.Server{Handler: local.New(options)}
	go func() { _ = front.Serve(listener) }()
	t.Cleanup(func() { front.Shutdown(t.Context()) })
	return server{options, "postgres://postgres@" + listener.Addr().String() + "/shop?sslmode=disable"}
}

// sqlState returns the code of a Postgres error, or "" for no error.
func sqlState(t *testing.T, err error) string {
	t.Helper()
	if failure, is := errors.AsType[*pgconn.PgError](err); is {
		return failure.Code
	}
	must(t, err)
	return ""
}

func wantState(t *testing.T, conn *pgconn.PgConn, sql, code string) {
	t.Helper()
	if _, err := conn.Exec(context.Background(), sql).ReadAll(); sqlState(t, err) != code {
		t.Errorf("%s: got %v, want SQLSTATE %q", sql, err, code)
	}
}

func wantValue(t *testing.T, conn *pgconn.PgConn, sql, want string) {
	t.Helper()
	if rows := pgtest.Exec(t, conn, sql); len(rows) == 0 || rows[0][0] != want {
		t.Errorf("%s: got %q, want %q", sql, rows, want)
	}
}
