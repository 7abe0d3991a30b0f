package yoda_test

import (
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"testing"

	"go.uber.org/goleak"

	"github.com/yoda-proxy/yoda"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

// TestCloseEndsEveryGoroutine closes each mode while a client has a cursor open on the mirror.
func TestCloseEndsEveryGoroutine(t *testing.T) {
	const table = `CREATE TABLE t (id int PRIMARY KEY, updated_at timestamptz DEFAULT now()); INSERT INTO t SELECT generate_series(1, 5000)`
	postgres := pgtest.Start(t, pgtest.Options{})
	for mode, sidecar := range map[string]string{
		"embedded": "",
		"proxy":    "forward_writes = true",
		"pure":     "[[sidecar.tables]]\ntable_name = 't'\nupdated_at_column = 'updated_at'",
	} {
		t.Run(mode, func(t *testing.T) {
			config := "[server]\ndrain_timeout = '400ms'\n[engine]\nsync_mode = 'temporal'\nstorage_mode = 'parquet'\nstorage_path = 'lake'\n"
			if sidecar != "" {
				source := postgres.NewDatabase(t)
				pgtest.Exec(t, pgtest.Connect(t, source), table)
				config += fmt.Sprintf("[sidecar]\nsource = %q\n%s\n", source, sidecar)
			}
			dir := proxytest.WriteConfig(t, config)
			defer goleak.VerifyNone(t, goleak.IgnoreCurrent())

			db, err := yoda.Open(yoda.Config{File: filepath.Join(dir, "htap.toml"), DataDir: filepath.Join(dir, "data")})
			if err != nil {
				t.Fatal(err)
			}
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			if err != nil {
				t.Fatal(err)
			}
			served := make(chan error)
			go func() { served <- db.Serve(listener) }()

			var database string
			rows, err := db.Query(t.Context(), "SELECT current_database()")
			if err != nil || !rows.Next() || errors.Join(rows.Scan(&database), rows.Close()) != nil {
				t.Fatalf("no database name: %v", err)
			}
			client := pgtest.Connect(t, fmt.Sprintf("postgres://postgres@%s/%s", listener.Addr(), database))
			if sidecar == "" {
				pgtest.Exec(t, client, table)
			}
			pgtest.Exec(t, client, "SELECT yoda.sync()")
			if fetched := pgtest.Exec(t, client, "BEGIN; DECLARE c CURSOR FOR SELECT id FROM yoda_history.t; FETCH 3 FROM c"); len(fetched) != 3 {
				t.Errorf("fetched %v", fetched)
			}
			if err := errors.Join(db.Close(), <-served); err != nil {
				t.Error(err)
			}
		})
	}
}
