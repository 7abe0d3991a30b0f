package parity

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/sqlgen"
)

var (
	firstSeed = flag.Uint64("query-seed", 1, "first seed of the random queries")
	seeds     = flag.Uint64("query-seeds", 2, "number of seeds, each with its own data and queries")
	perSeed   = flag.Int("queries", 0, "number of random queries for each seed, if not the test's own")
)

// queriesPerZone is how many queries share a time zone, since setting one costs about as much as a query.
const queriesPerZone = 20

// Sweep compares generated queries, which have no lasting names by which to list them.
type Sweep struct {
	// Judge and Subject are the URLs of real Postgres and of the server under test.
	Judge, Subject string
	Routes         []string
	// Load creates the tables on both servers.
	Load func(t *testing.T, schema string)
	// Queries is how many each seed compares, unless a flag says otherwise.
	Queries int
	// Limits are parts of the messages of the refusals that pass, beside the generator's own.
	Limits []string
}

// outcome is what became of one query on one route.
type outcome int

const (
	equal outcome = iota
	refused
	// failsInPart is an error that Postgres gives too, on a part of the query that its plan happened to leave out.
	failsInPart
	different
)

// route is a connection to the subject that stays on one route, with a count of its outcomes.
type route struct {
	name     string
	conn     *pgconn.PgConn
	outcomes [different + 1]int
}

// Check runs a subtest for each seed that the flags ask for, and logs what became of its queries.
func (s Sweep) Check(t *testing.T) {
	judge := pgtest.Connect(t, s.Judge)
	pgtest.Exec(t, judge, "SET jit = off") // Without statistics, the small tables seem worth compiling for.
	if *perSeed > 0 {
		s.Queries = *perSeed
	}
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { s.checkSeed(t, judge, sqlgen.New(seed)) })
	}
}

// checkSeed compares only queries that Postgres answers. Those that fail there on some value are passed over, since
// SQL leaves open for which rows an expression is computed.
func (s Sweep) checkSeed(t *testing.T, judge *pgconn.PgConn, generator *sqlgen.Generator) {
	s.Load(t, generator.Schema())
	s.Limits = slices.Concat(s.Limits, generator.Limits())
	routes := make([]route, len(s.Routes))
	for i, name := range s.Routes {
		routes[i] = route{name: name, conn: pgtest.Connect(t, s.Subject)}
		pgtest.Exec(t, routes[i].conn, "SET jit = off; SET yoda.route = "+name)
	}
	var setZone string
	var compared, passedOver, answered int
	for compared < s.Queries {
		if (compared+passedOver)%queriesPerZone == 0 {
			setZone = "SET TIME ZONE '" + generator.Zone() + "'"
			pgtest.Exec(t, judge, setZone)
			for _, r := range routes {
				pgtest.Exec(t, r.conn, setZone)
			}
		}
		sql, ordered := generator.Query()
		want := ask(judge, Simple, sql, ordered)
		if want.Code != "" {
			if passedOver++; passedOver > 2*s.Queries || !slices.Contains([]string{"21", "22", "0A"}, want.Code[:2]) {
				t.Fatalf("Postgres fails on %s: %s", sql, want)
			}
			continue
		}
		compared++
		allEqual := true
		for i := range routes {
			got := ask(routes[i].conn, Simple, sql, ordered)
			result := s.outcomeOf(got, want, judge, generator)
			if routes[i].outcomes[result]++; result == different {
				t.Errorf("%s; SET yoda.route = %s; %s\n%s", setZone, routes[i].name, sql, got.Against(want))
			}
			allEqual = allEqual && result == equal
		}
		if allEqual {
			answered++
		}
	}
	t.Logf("%d queries compared, %d equal on every route, and %d more passed over", compared, answered, passedOver)
	for _, r := range routes {
		t.Logf("route %s: %d equal, %d refused, %d failing in part on Postgres too, %d different",
			r.name, r.outcomes[equal], r.outcomes[refused], r.outcomes[failsInPart], r.outcomes[different])
	}
	if answered < compared/2 {
		t.Error("too few queries were answered to prove anything")
	}
}

func (s Sweep) outcomeOf(got, want Answer, judge *pgconn.PgConn, generator *sqlgen.Generator) outcome {
	switch {
	case got.Equal(want):
		return equal
	case got.Refused() && slices.ContainsFunc(s.Limits, func(limit string) bool { return strings.Contains(got.Message, limit) }):
		return refused
	case got.Code != "" && slices.ContainsFunc(generator.Parts(), func(part string) bool { return ask(judge, Simple, part, true).Code == got.Code }):
		return failsInPart
	}
	return different
}
