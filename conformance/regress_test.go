package conformance

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/testkit/parity"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

// TestRegressionReads runs the SQL of Postgres's own regression tests beside a real server, and compares each read on
// both engines. What the embedded store refuses is left out on both sides.
func TestRegressionReads(t *testing.T) {
	setup, paths := regressFiles(t)
	judge, subject := embeddedPair(t)
	open := suite.Refused(t, "../regress/open")
	replay(t, judge, subject, setup, open)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) { replay(t, judge, subject, path, open) })
	}
}

// regressFiles returns the file that sets the others up, and those.
func regressFiles(t *testing.T) (setup string, others []string) {
	dir := os.Getenv("YODA_TEST_REGRESS")
	paths, _ := filepath.Glob(filepath.Join(dir, "*.sql"))
	if dir == "" || len(paths) == 0 {
		t.Skip("YODA_TEST_REGRESS does not name a folder of Postgres's regression SQL")
	}
	setup = filepath.Join(dir, "test_setup.sql")
	return setup, slices.DeleteFunc(paths, func(path string) bool { return path == setup })
}

var (
	// psqlOnly is a command of psql's, or a COPY with the data that follows it.
	psqlOnly = regexp.MustCompile(`(?ims)^copy [^;]* from std(in|out)[^;]*;.*?^\\\.$|^\\.*?$`)
	// loadsFile names a table whose data file is not at hand.
	loadsFile = regexp.MustCompile(`^COPY (\w+) FROM :`)
	// temporary tables are not mirrored.
	temporary = regexp.MustCompile(`(?i)^create temp(orary)? `)
)

// regressStatement is named by its file and first line.
type regressStatement struct{ name, sql string }

func readRegress(t *testing.T, path string) (statements []regressStatement) {
	text := psqlOnly.ReplaceAllStringFunc(parity.ReadFile(t, path), func(part string) string { return strings.Repeat("\n", strings.Count(part, "\n")) })
	line, first, pending := 0, 0, ""
	for part := range strings.Lines(text) {
		if line++; pending == "" {
			if first = line; strings.TrimSpace(part) == "" || strings.HasPrefix(strings.TrimSpace(part), "--") {
				continue
			}
		}
		if pending += part; !strings.Contains(part, ";") || !endsStatement(pending) {
			continue
		}
		sql := strings.TrimSpace(pending)
		if table := loadsFile.FindStringSubmatch(sql); table != nil {
			rows, _ := os.ReadFile(filepath.Join(string(suite), "regress", table[1]+".sql")) // Without one the table stays empty.
			sql = string(rows)
		}
		statements, pending = append(statements, regressStatement{fmt.Sprintf("%s:%d", filepath.Base(path), first), sql}), ""
	}
	return statements
}

func endsStatement(sql string) bool {
	scanned, err := pg.Scan(sql)
	if err != nil {
		return !strings.HasPrefix(err.Error(), "unterminated")
	}
	tokens := slices.DeleteFunc(scanned.Tokens, func(token *pg.ScanToken) bool { return token.Token == pg.Token_SQL_COMMENT })
	return len(tokens) > 0 && tokens[len(tokens)-1].Token == pg.Token_ASCII_59
}

func replay(t *testing.T, judgeURL, subjectURL, path string, open []string) {
	judge, subject := pgtest.Connect(t, judgeURL), pgtest.Connect(t, subjectURL)
	both := []*pgconn.PgConn{judge, subject}
	for _, conn := range both {
		pgtest.Exec(t, conn, "SET statement_timeout = '5s'")
	}
	var same, refused int
	for _, s := range readRegress(t, path) {
		s.sql = temporary.ReplaceAllString(s.sql, "CREATE ")
		statement, err := parse.One(s.sql)
		switch {
		case err == nil && statement.Node.GetExplainStmt() != nil:
		case err != nil || statement.Node.GetSelectStmt() == nil || statement.Node.GetSelectStmt().IntoClause != nil || subject.TxStatus() != 'I':
			if got := parity.Ask(subject, parity.Simple, s.sql); got.Code == "" || strings.HasPrefix(got.Code, "23") {
				if want := parity.Ask(judge, parity.Simple, s.sql); want.Code != got.Code {
					t.Logf("%s changes only one side", s.name)
				}
			} else if subject.TxStatus() != 'I' {
				parity.Ask(judge, parity.Simple, "SELECT 1/0") // which ends its transaction too
			} else if judge.TxStatus() != 'I' {
				pgtest.Exec(t, judge, "ROLLBACK")
			}
		default:
			for _, route := range []string{"oltp", "olap"} {
				pgtest.Exec(t, subject, "SET yoda.route = "+route)
				got := parity.Ask(subject, parity.Simple, s.sql)
				if got.Refused() {
					refused++
					continue
				}
				// A read may call a function that writes, so both sides run it equally often.
				switch want := parity.Ask(judge, parity.Simple, s.sql); {
				case strings.HasPrefix(want.Code, "42") && got.Code != "": // Mostly, what it needs was left out.
				case got.Equal(want):
					same++
				case !slices.Contains(open, s.name):
					t.Errorf("%s on %s: %s\n%s", s.name, route, s.sql, got.Against(want))
				}
			}
			pgtest.Exec(t, subject, "RESET yoda.route")
		}
	}
	t.Logf("%d answers are the same, and %d are refusals", same, refused)
}
