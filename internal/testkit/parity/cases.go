package parity

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Case is a few statements to run on a fresh connection, going on after errors.
type Case struct {
	Name       string
	Statements []string
	// Errors has how Postgres fails, by the statement's index. All others must succeed there.
	Errors map[int]Failure
}

// Failure is an error that a case expects of Postgres.
type Failure struct {
	Code string
	// Before, unless zero, is the major version from which the statement gives Later instead, or succeeds if that is empty.
	Before int
	Later  string
}

func (f Failure) codeOn(version int) string {
	if f.Before != 0 && version >= f.Before {
		return f.Later
	}
	return f.Code
}

// ReadCases reads files in which "-- case: name" starts a case, a semicolon at a line's end ends a statement, and
// "-- error: 22012" declares that the next statement fails; "before 16" and ", then 22004" may follow.
func ReadCases(t testing.TB, paths ...string) (cases []Case) {
	t.Helper()
	for _, path := range paths {
		var statement strings.Builder
		for line := range strings.Lines(ReadFile(t, path)) {
			if name, starts := strings.CutPrefix(line, "-- case: "); starts {
				cases = append(cases, Case{Name: strings.TrimSpace(name), Errors: map[int]Failure{}})
			} else if code, declares := strings.CutPrefix(line, "-- error: "); declares {
				last := &cases[len(cases)-1]
				var failure Failure
				_, _ = fmt.Sscanf(code, "%s before %d, then %s", &failure.Code, &failure.Before, &failure.Later) // The rest is optional.
				last.Errors[len(last.Statements)] = failure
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

// Suite is the path of the folder that holds the conformance cases.
type Suite string

// Schema returns the script that makes what the reads need.
func (s Suite) Schema(t testing.TB) (sql string) {
	t.Helper()
	for _, name := range []string{"schema.sql", "clinic.sql", "corners.sql"} {
		sql += ReadFile(t, filepath.Join(string(s), name))
	}
	return sql
}

// Cases reads every file of cases in one of the suite's folders.
func (s Suite) Cases(t testing.TB, folder string) []Case {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(string(s), folder, "*.sql"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("no cases in %s: %v", folder, err)
	}
	return ReadCases(t, paths...)
}

// Refused reads lists of refused statements, for Run.Refused. A line has a statement's name, and then why it is refused.
func (s Suite) Refused(t testing.TB, lists ...string) (names []string) {
	t.Helper()
	for _, list := range lists {
		for line := range strings.Lines(ReadFile(t, filepath.Join(string(s), "refused", list+".txt"))) {
			if words := strings.Fields(line); len(words) > 0 && words[0] != "#" {
				names = append(names, words[0])
			}
		}
	}
	return names
}
