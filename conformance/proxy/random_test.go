package proxy

import (
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/parity"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/sqlgen"
)

func sweepLocales(t *testing.T, server *pgtest.Server, limits ...string) {
	for _, locale := range []string{"C.UTF-8", "en_US.UTF-8"} {
		t.Run(locale, func(t *testing.T) {
			s := startOn(t, createDatabase(t, server, "LOCALE '"+locale+"'"), "")
			if locale != "C.UTF-8" {
				limits = append(limits, `with collation "C"`, "COLLATE anywhere but")
			}
			parity.EachSeed(t, func(t *testing.T, generator *sqlgen.Generator) {
				s.upstream().exec(generator.Schema())
				s.sync()
				parity.Sweep{Judge: s.direct, Subject: s.proxied, Routes: []string{"olap"}, Limits: append(generator.Limits(), limits...)}.
					Check(t, generator, 60)
			})
		})
	}
}

func TestRandomQueries(t *testing.T) { sweepLocales(t, pgtest.Shared(t)) }

func TestRandomQueriesOnPostgres18(t *testing.T) {
	sweepLocales(t, startPostgres18(t), "as Postgres 18 does")
}
