package proxy

import (
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/parity"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

func sweepLocales(t *testing.T, server *pgtest.Server, limits ...string) {
	for _, locale := range []string{"C.UTF-8", "en_US.UTF-8"} {
		t.Run(locale, func(t *testing.T) {
			s := startOn(t, createDatabase(t, server, "LOCALE '"+locale+"'"), "")
			if locale != "C.UTF-8" {
				limits = append(limits, `with collation "C"`, "COLLATE anywhere but")
			}
			load := func(t *testing.T, schema string) {
				pgtest.Exec(t, pgtest.Connect(t, s.direct), schema)
				pgtest.Exec(t, pgtest.Connect(t, s.proxied), "SELECT yoda.sync()")
			}
			parity.Sweep{Judge: s.direct, Subject: s.proxied, Routes: []string{"olap"}, Load: load, Queries: 60, Limits: limits}.Check(t)
		})
	}
}

func TestRandomQueries(t *testing.T) { sweepLocales(t, pgtest.Shared(t)) }

func TestRandomQueriesOnPostgres18(t *testing.T) {
	sweepLocales(t, startPostgres18(t), "as Postgres 18 does")
}
