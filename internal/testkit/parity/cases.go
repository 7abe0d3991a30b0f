package parity

import (
	"context"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

// Case is a few statements to run on a fresh connection, going on after errors.
type Case struct {
	Name       string
	Statements []string
}

// ReadCases reads files in which "-- case: name" starts a case and a semicolon at a line's end ends a statement.
func ReadCases(t testing.TB, paths ...string) (cases []Case) {
	t.Helper()
	for _, path := range paths {
		var statement strings.Builder
		for line := range strings.Lines(ReadFile(t, path)) {
			if name, starts := strings.CutPrefix(line, "-- case: "); starts {
				cases = append(cases, Case{Name: strings.TrimSpace(name)})
			} else if !strings.HasPrefix(line, "--") {
				statement.WriteString(line)
				if strings.HasSuffix(strings.TrimSpace(line), ";") {
					last := &cases[len(cases)-1]
					last.Statements = append(last.Statements, strings.TrimSpace(statement.String()))
					statement.Reset()
				}
			}
		}
	}
	return cases
}

// ReadFile returns a file's text.
func ReadFile(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// Run is one pass over some cases.
type Run struct {
	// Judge and Subject are the URLs of real Postgres and of the server under test.
	Judge, Subject string
	Protocol       Protocol
	// Route is the subject's yoda.route, if not the default.
	Route string
	// AtLeast is the percentage of cases that must match. The others must be refused.
	AtLeast float64
}

// Check fails the test for each wrong answer, and if too many cases are refused.
func (r Run) Check(t *testing.T, cases []Case) {
	t.Helper()
	matched := 0
	for _, c := range cases {
		if r.matches(t, c) {
			matched++
		}
	}
	share := 100 * float64(matched) / float64(len(cases))
	t.Logf("%d of %d cases match (%.1f%%)", matched, len(cases), share)
	if share < r.AtLeast {
		t.Errorf("%.1f%% of cases match, want at least %.0f%%", share, r.AtLeast)
	}
}

func (r Run) matches(t *testing.T, c Case) bool {
	t.Helper()
	judge, subject := pgtest.Connect(t, r.Judge), pgtest.Connect(t, r.Subject)
	defer closeAll(judge, subject)
	if r.Route != "" {
		pgtest.Exec(t, subject, "SET yoda.route = "+r.Route)
	}
	for _, sql := range c.Statements {
		got, want := Ask(subject, r.Protocol, sql), Ask(judge, r.Protocol, sql)
		switch {
		case got.Equal(want):
			continue
		case got.Refused():
			t.Logf("%s is refused: %s", c.Name, got.Message)
		default:
			t.Errorf("%s is wrong: %s\n   got %s\n  want %s", c.Name, sql, got, want)
		}
		return false
	}
	return true
}

func closeAll(conns ...*pgconn.PgConn) {
	for _, conn := range conns {
		_ = conn.Close(context.Background())
	}
}
