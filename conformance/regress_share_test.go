package conformance

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/testkit/parity"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

var showRefusals = flag.Bool("refusals", false, "logs each refused statement of the regression SQL")

// TestRegressionShare runs every statement of Postgres's regression SQL on the embedded server, and reports how many give
// Postgres's result. It fails for each that gives another without being refused.
func TestRegressionShare(t *testing.T) {
	setup, paths := regressFiles(t)
	r := &regression{open: suite.Refused(t, "../regress/open"), reasons: map[string]int{}}
	r.whole, r.subject = embeddedPair(t)
	r.inStep = pgtest.Start(t, pgtest.Options{}).NewDatabase(t) // Two databases of one server would share their roles.
	r.replay(t, setup)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) { r.replay(t, path) })
	}
	const shown = 60
	reasons := slices.SortedFunc(maps.Keys(r.reasons), func(a, b string) int { return cmp.Or(r.reasons[b]-r.reasons[a], cmp.Compare(a, b)) })
	for _, reason := range reasons[:min(len(reasons), shown)] {
		t.Logf("%5d %s", r.reasons[reason], reason)
	}
	t.Logf("in all: %s", r.total)
}

// regression has two judges. One runs the whole script, and so says what the result should be. The other leaves out
// what the subject has refused, and so tells a wrong answer from the consequence of a refusal.
type regression struct {
	whole, inStep, subject string
	open                   []string
	total                  tally
	reasons                map[string]int
}

// tally counts statements. The two that are of successes leave out those which fail on Postgres.
type tally struct{ all, same, successes, sameSuccesses, refused, open, wrong int }

func (c tally) String() string {
	percent := func(part, whole int) float64 { return 100 * float64(part) / float64(max(whole, 1)) }
	return fmt.Sprintf("%d of %d statements give Postgres's result (%.1f%%; %.1f%% of those that succeed there), %d are refused, %d follow from a refusal, %d are listed as open, %d are wrong",
		c.same, c.all, percent(c.same, c.all), percent(c.sameSuccesses, c.successes), c.refused, c.all-c.same-c.refused-c.open-c.wrong, c.open, c.wrong)
}

// listener is a connection whose answers include what routines have raised.
type listener struct {
	*pgconn.PgConn
	raised []string
}

func listenTo(t *testing.T, url string) *listener {
	config, err := pgconn.ParseConfig(url)
	if err != nil {
		t.Fatal(err)
	}
	l := &listener{}
	config.OnNotice = func(_ *pgconn.PgConn, notice *pgconn.Notice) {
		if innermost, _, _ := strings.Cut(notice.Where, "\n"); strings.HasSuffix(innermost, " at RAISE") {
			l.raised = append(l.raised, notice.Severity+" "+notice.Message)
		}
	}
	if l.PgConn, err = pgconn.ConnectConfig(t.Context(), config); err != nil {
		t.Fatal(err)
	}
	pgtest.Exec(t, l.PgConn, "SET statement_timeout = '20s'")
	return l
}

func (l *listener) ask(sql string) parity.Answer {
	l.raised = nil
	answer := parity.Ask(l.PgConn, parity.Simple, sql)
	if answer.Code == "" {
		for _, notice := range l.raised {
			answer.Rows = append(answer.Rows, []string{notice})
		}
	}
	return answer
}

func (r *regression) replay(t *testing.T, path string) {
	whole, inStep, subject := listenTo(t, r.whole), listenTo(t, r.inStep), listenTo(t, r.subject)
	for _, l := range []*listener{whole, inStep, subject} {
		defer l.Close(t.Context())
	}
	var file tally
	for _, s := range readRegress(t, path) {
		if statement, err := parse.One(s.sql); err == nil && statement.Node.GetExplainStmt() != nil && !strings.Contains(strings.ToLower(s.sql), "analyze") {
			continue // A plan is the engine's own.
		}
		want, got := whole.ask(s.sql), subject.ask(s.sql)
		fair := got
		if !got.Refused() {
			fair = inStep.ask(s.sql)
		} else if subject.TxStatus() != 'I' {
			inStep.ask("SELECT 1/0") // which fails its transaction too
		} else if inStep.TxStatus() != 'I' {
			inStep.ask("ROLLBACK")
		}
		same, differs := got.Equal(want), !got.Equal(fair) && got.Tag != "EXPLAIN"
		for _, count := range []*tally{&file, &r.total} {
			count.add(want.Code == "", same, got.Refused(), differs, slices.Contains(r.open, s.name))
		}
		switch {
		case same:
		case got.Refused():
			if r.reasons[got.Message]++; *showRefusals {
				t.Logf("%s is refused: %s", s.name, got.Message)
			}
		case differs && !slices.Contains(r.open, s.name):
			t.Errorf("%s: %.500s\n%s", s.name, s.sql, got.Against(fair))
		}
		if got.Code == "lost" {
			t.Fatalf("%s has ended the connection", s.name)
		}
	}
	t.Logf("%s: %s", filepath.Base(path), file)
}

func (c *tally) add(succeeds, same, refused, differs, open bool) {
	if c.all++; succeeds {
		c.successes++
	}
	switch {
	case same && succeeds:
		c.same, c.sameSuccesses = c.same+1, c.sameSuccesses+1
	case same:
		c.same++
	case refused:
		c.refused++
	case differs && open:
		c.open++
	case differs:
		c.wrong++
	}
}
