package parity

import (
	"flag"
	"fmt"
	"regexp"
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

// queriesPerBatch is how many queries share a time zone, since setting one costs about as much as a query, and
// how many share derived columns, of which a table has only so many.
const queriesPerBatch = 20

// ReadsDerived finds a derived column in DuckDB's plan, which leaves out those that the SQL only carries along.
var ReadsDerived = regexp.MustCompile(`[^.]\bd\d+\b`)

// Sweep compares generated queries, which have no lasting names by which to list them.
type Sweep struct {
	// Judge and Subject are the URLs of real Postgres and of the server under test.
	Judge, Subject string
	Routes         []string
	// Write runs a script so that both servers have its effect.
	Write func(t *testing.T, script string)
	// Queries is how many each seed compares, unless a flag says otherwise.
	Queries int
	// Limits are parts of the messages of the refusals that pass, beside the generator's own.
	Limits []string
	// Derived has each query compared again once the mirror has derived columns for it, and again after some writes.
	Derived bool
}

// outcome is what became of one query on one route.
type outcome int

const (
	equal outcome = iota
	refused
	// failsInPart is an error that Postgres gives too, on a part of the query that its plan happened to leave out.
	failsInPart
	// reordered is a sum of floats that Postgres gives too, when its table has the rows in another order.
	reordered
	different
)

// route is a connection to the subject that stays on one route, with a count of its outcomes.
type route struct {
	name     string
	conn     *pgconn.PgConn
	outcomes [different + 1]int
}

// seedRun is the queries of one seed.
type seedRun struct {
	Sweep
	t         *testing.T
	generator *sqlgen.Generator
	judge     *pgconn.PgConn
	routes    []route
	setZone   string

	compared, equalEverywhere, passedOver, derived int
}

// Check runs a subtest for each seed that the flags ask for, and logs what became of its queries.
func (s Sweep) Check(t *testing.T) {
	judge := pgtest.Connect(t, s.Judge)
	pgtest.Exec(t, judge, "SET jit = off") // Without statistics, the small tables seem worth compiling for.
	if *perSeed > 0 {
		s.Queries = *perSeed
	}
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			r := &seedRun{Sweep: s, t: t, generator: sqlgen.New(seed), judge: judge}
			r.Limits = slices.Concat(s.Limits, r.generator.Limits())
			r.run()
			r.report()
		})
	}
}

func (r *seedRun) run() {
	for _, name := range r.Routes {
		conn := pgtest.Connect(r.t, r.Subject)
		pgtest.Exec(r.t, conn, fmt.Sprintf("SET jit = off; SET yoda.route = %s; SET yoda.summaries = %t", name, !r.Derived))
		r.routes = append(r.routes, route{name: name, conn: conn})
	}
	if !r.Derived {
		r.Write(r.t, r.generator.Schema())
	}
	for r.compared < r.Queries {
		r.setZone = "SET TIME ZONE '" + r.generator.Zone() + "'"
		pgtest.Exec(r.t, r.judge, r.setZone)
		for _, route := range r.routes {
			pgtest.Exec(r.t, route.conn, r.setZone)
		}
		if r.Derived {
			r.runDerivedBatch()
		} else {
			r.runBatch()
		}
	}
}

// runBatch returns the new queries that it has compared.
func (r *seedRun) runBatch() (batch []sqlgen.Query) {
	for len(batch) < queriesPerBatch && r.compared < r.Queries {
		query := r.generator.Query()
		switch compared, same := r.compare(query); {
		case !compared:
			if r.passedOver++; r.passedOver > 2*r.Queries {
				r.t.Fatal("Postgres fails on most queries")
			}
			continue
		case same:
			r.equalEverywhere++
		}
		r.compared, batch = r.compared+1, append(batch, query)
	}
	return batch
}

func (r *seedRun) runDerivedBatch() {
	r.Write(r.t, r.generator.LargeSchema())
	batch, mirror := r.runBatch(), r.routes[0].conn
	pgtest.Exec(r.t, mirror, "SELECT yoda.sync()")
	batch = slices.DeleteFunc(batch, func(query sqlgen.Query) bool {
		return !ReadsDerived.MatchString(fmt.Sprint(ask(mirror, Simple, "EXPLAIN (YODA) "+query.SQL, true).Rows))
	})
	// About one query in twenty reads any, so a seed goes on until one has.
	if r.derived += len(batch); r.derived == 0 && r.compared < 10*queriesPerBatch {
		r.Queries = max(r.Queries, r.compared+queriesPerBatch)
	}
	for _, query := range batch {
		r.compare(query)
	}
	r.Write(r.t, r.generator.LargeWrites())
	for _, query := range batch {
		r.compare(query)
	}
}

// compare passes over a query that fails on Postgres on some value, since SQL leaves open for which rows an expression is computed.
func (r *seedRun) compare(query sqlgen.Query) (compared, same bool) {
	want := ask(r.judge, Simple, query.SQL, query.Ordered)
	if want.Code != "" {
		if !slices.Contains([]string{"21", "22", "0A"}, want.Code[:2]) {
			r.t.Fatalf("Postgres fails on %s: %s", query.SQL, want)
		}
		return false, false
	}
	same = true
	for i := range r.routes {
		route := &r.routes[i]
		got := ask(route.conn, Simple, query.SQL, query.Ordered)
		result := r.outcomeOf(query, got, want)
		if route.outcomes[result]++; result == different {
			r.t.Errorf("%s; SET yoda.route = %s; %s\n%s", r.setZone, route.name, query.SQL, got.Against(want))
		}
		same = same && result == equal
	}
	return true, same
}

func (r *seedRun) outcomeOf(query sqlgen.Query, got, want Answer) outcome {
	switch {
	case got.Equal(want):
		return equal
	case got.Refused() && slices.ContainsFunc(r.Limits, func(limit string) bool { return strings.Contains(got.Message, limit) }):
		return refused
	case got.Code != "" && slices.ContainsFunc(query.Parts(), func(part string) bool { return ask(r.judge, Simple, part, true).Code == got.Code }):
		return failsInPart
	case got.withoutFloats(query.Ordered).Equal(want.withoutFloats(query.Ordered)) && r.givesInSomeOrder(query, got.Rows):
		return reordered
	}
	return different
}

// givesInSomeOrder reports whether Postgres gives each of these rows for some order of the tables.
func (r *seedRun) givesInSomeOrder(query sqlgen.Query, rows [][]string) bool {
	const shuffles = 300
	defer pgtest.Exec(r.t, r.judge, "DROP TABLE pg_temp.a, pg_temp.b")
	pgtest.Exec(r.t, r.judge, "SELECT setseed(0); CREATE TEMP TABLE a (LIKE public.a INCLUDING ALL); CREATE TEMP TABLE b (LIKE public.b INCLUDING ALL)")
	rows = slices.Clone(rows)
	for i := 0; i < shuffles && len(rows) > 0; i++ {
		pgtest.Exec(r.t, r.judge, "TRUNCATE a, b; INSERT INTO a SELECT * FROM public.a ORDER BY random(); INSERT INTO b SELECT * FROM public.b ORDER BY random()")
		given := ask(r.judge, Simple, query.SQL, true).Rows
		rows = slices.DeleteFunc(rows, func(row []string) bool {
			return slices.ContainsFunc(given, func(other []string) bool { return slices.EqualFunc(row, other, sameValue) })
		})
	}
	return len(rows) == 0
}

func (r *seedRun) report() {
	r.t.Logf("%d queries compared, %d equal on every route, and %d more passed over", r.compared, r.equalEverywhere, r.passedOver)
	for _, route := range r.routes {
		r.t.Logf("route %s: %d equal, %d refused, %d failing in part on Postgres too, %d as Postgres adds in another order, %d different",
			route.name, route.outcomes[equal], route.outcomes[refused], route.outcomes[failsInPart], route.outcomes[reordered], route.outcomes[different])
	}
	if r.Derived {
		r.t.Logf("%d queries read derived columns", r.derived)
	}
	if r.equalEverywhere < r.compared/2 || r.Derived && r.derived == 0 {
		r.t.Error("too few queries were answered to prove anything")
	}
}
