package parity

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/pgversion"
)

var only = flag.String("cases", "", "runs only the cases that have this in their names")

// Run is one pass over some cases.
type Run struct {
	// Judge and Subject are the URLs of real Postgres and of the server under test.
	Judge, Subject string
	Protocol       Protocol
	// Route is the subject's yoda.route, if not the default.
	Route string
	// AnsweredBy, if set, is what yoda.last_route must be after each query that succeeds.
	AnsweredBy string
	// Refused names exactly the statements that the subject refuses or leaves to another route, as in "a-case:2" for that
	// case's second.
	Refused []string
	// MostRefused, unless zero, is how many may be refused, in the place of that list.
	MostRefused int
}

// Check fails the test for each wrong answer, each error on Postgres that its case does not declare, and each
// difference between what is refused and what is listed.
func (r Run) Check(t *testing.T, cases []Case) {
	t.Helper()
	var refused []string
	for _, c := range cases {
		if strings.Contains(c.Name, *only) {
			refused = append(refused, r.check(t, c)...)
		}
	}
	for _, name := range r.Refused {
		if strings.Contains(name, *only) && !slices.Contains(refused, name) {
			t.Errorf("%s is listed as refused, but is not refused", name)
		}
	}
	if r.MostRefused > 0 && len(refused) > r.MostRefused {
		t.Errorf("more than %d statements were refused: %s", r.MostRefused, refused)
	}
	t.Logf("%d cases ran, and %d statements were refused", len(cases), len(refused))
}

func (r Run) check(t *testing.T, c Case) (refused []string) {
	t.Helper()
	judge, subject := pgtest.Connect(t, r.Judge), pgtest.Connect(t, r.Subject)
	defer closeAll(judge, subject)
	if r.Route != "" {
		pgtest.Exec(t, subject, "SET yoda.route = "+r.Route)
	}
	for i, sql := range c.Statements {
		name := fmt.Sprintf("%s:%d", c.Name, i+1)
		got, want := Ask(subject, r.Protocol, sql), Ask(judge, r.Protocol, sql)
		if declared := c.Errors[i].codeOn(pgversion.Of(judge)); want.Code != declared {
			t.Errorf("%s declares the error %q, but Postgres gives %s", name, declared, want)
		}
		refusal := got.Message
		switch {
		case got.Equal(want) && (r.AnsweredBy == "" || got.Code != "" || !isQuery(sql)):
			continue
		case got.Equal(want):
			route := pgtest.Exec(t, subject, "SHOW yoda.last_route")[0][0]
			if route == r.AnsweredBy {
				continue
			}
			refusal = "it is answered by " + route
		case !got.Refused():
			t.Errorf("%s is wrong: %s\n%s", name, sql, got.Against(want))
			refusal = ""
		}
		if refusal != "" {
			refused = append(refused, name)
			if r.MostRefused > 0 {
				t.Logf("%s is refused: %s", name, refusal)
			} else if !slices.Contains(r.Refused, name) {
				t.Errorf("%s is refused, but is not listed: %s", name, refusal)
			}
		}
		if !isQuery(sql) || subject.TxStatus() != 'I' {
			break // The two servers no longer have the same state.
		}
	}
	return refused
}

func isQuery(sql string) bool {
	statement, err := parse.One(sql)
	return err == nil && statement.Node.GetSelectStmt() != nil
}

func closeAll(conns ...*pgconn.PgConn) {
	for _, conn := range conns {
		_ = conn.Close(context.Background())
	}
}
