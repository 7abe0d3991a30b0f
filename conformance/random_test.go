package conformance

import (
	"flag"
	"fmt"
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/parity"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/sqlgen"
)

var (
	firstSeed = flag.Uint64("seed", 1, "first seed of the random queries")
	seeds     = flag.Uint64("seeds", 2, "number of seeds, each with its own data and queries")
)

const queriesPerSeed = 250

func TestRandomQueries(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			judge, subject := embeddedPair(t)
			generator := sqlgen.New(seed)
			schema := generator.Schema()
			pgtest.Exec(t, pgtest.Connect(t, judge), schema)
			pgtest.Exec(t, pgtest.Connect(t, subject), schema)
			cases := make([]parity.Case, queriesPerSeed)
			for i := range cases {
				zone := generator.Zone()
				cases[i] = parity.Case{Name: fmt.Sprint(i, " in ", zone), Statements: []string{"SET TIME ZONE '" + zone + "'", generator.Query()}}
			}
			for _, route := range []string{"oltp", "olap"} {
				t.Run(route, func(t *testing.T) {
					parity.Run{Judge: judge, Subject: subject, Protocol: parity.Simple, Route: route, Limits: []string{"an interval of an outer query"}}.Check(t, cases)
				})
			}
		})
	}
}
