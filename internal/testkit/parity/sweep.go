package parity

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/sqlgen"
)

var (
	firstSeed = flag.Uint64("query-seed", 1, "first seed of the random queries")
	seeds     = flag.Uint64("query-seeds", 2, "number of seeds, each with its own data and queries")
)

// EachSeed runs a subtest for each seed that the flags ask for.
func EachSeed(t *testing.T, test func(*testing.T, *sqlgen.Generator)) {
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { test(t, sqlgen.New(seed)) })
	}
}

// Sweep compares generated queries, which have no lasting names by which to list them.
type Sweep struct {
	Judge, Subject string
	Routes         []string
	// Limits are parts of the messages of the refusals that pass.
	Limits []string
}

// Check compares that many queries that Postgres answers. Those that fail there on some value are passed over, since
// SQL leaves open for which rows an expression is computed.
func (s Sweep) Check(t *testing.T, generator *sqlgen.Generator, queries int) {
	t.Helper()
	judge, subject := pgtest.Connect(t, s.Judge), pgtest.Connect(t, s.Subject)
	defer closeAll(judge, subject)
	refused := 0
	for compared, failed := 0, 0; compared < queries; {
		setZone, sql := "SET TIME ZONE '"+generator.Zone()+"'", generator.Query()
		pgtest.Exec(t, judge, setZone)
		want := Ask(judge, Simple, sql)
		if want.Code != "" {
			if failed++; failed > 2*queries || !slices.Contains([]string{"21", "22", "0A"}, want.Code[:2]) {
				t.Fatalf("Postgres fails on %s: %s", sql, want)
			}
			continue
		}
		compared++
		for _, route := range s.Routes {
			pgtest.Exec(t, subject, setZone+"; SET yoda.route = "+route)
			switch got := Ask(subject, Simple, sql); {
			case got.Equal(want):
			case got.Refused() && slices.ContainsFunc(s.Limits, func(limit string) bool { return strings.Contains(got.Message, limit) }):
				refused++
			case got.Code != "" && slices.ContainsFunc(generator.Parts(), func(part string) bool { return Ask(judge, Simple, part).Code == got.Code }):
				refused++ // Postgres fails so too, on a part that its plan happened to leave out.
			default:
				t.Errorf("%s; SET yoda.route = %s; %s\n%s", setZone, route, sql, got.Against(want))
			}
		}
	}
	if t.Logf("%d queries on %v, with %d refusals", queries, s.Routes, refused); refused > queries/2 {
		t.Error("too few queries were answered to prove anything")
	}
}
