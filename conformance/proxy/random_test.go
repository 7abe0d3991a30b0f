package proxy

import (
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/parity"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

func sweepLocales(t *testing.T, server *pgtest.Server, sweep parity.Sweep) {
	for _, locale := range []string{"C.UTF-8", "en_US.UTF-8"} {
		t.Run(locale, func(t *testing.T) {
			s := startOn(t, createDatabase(t, server, "LOCALE '"+locale+"'"), "")
			sweep.Judge, sweep.Subject, sweep.Routes = s.direct, s.proxied, []string{"olap"}
			source, proxy := s.upstream(), s.client()
			sweep.Write = func(t *testing.T, script string) {
				pgtest.Exec(t, source.PgConn, script)
				pgtest.Exec(t, proxy.PgConn, "SELECT yoda.sync()")
			}
			sweep.Check(t)
		})
	}
}

func TestRandomQueries(t *testing.T) { sweepLocales(t, pgtest.Shared(t), parity.Sweep{Queries: 60}) }

func TestRandomQueriesOnPostgres18(t *testing.T) {
	sweepLocales(t, startPostgres18(t), parity.Sweep{Queries: 60, Limits: []string{"as Postgres 18 does"}})
}

func TestRandomQueriesOnDerivedColumns(t *testing.T) {
	sweepLocales(t, pgtest.Shared(t), parity.Sweep{Queries: 60, Derived: true})
}
