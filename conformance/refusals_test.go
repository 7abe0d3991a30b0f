package conformance

import (
	"bytes"
	"flag"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/parity"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

var writeRefusals = flag.Bool("write-refusals", false, "writes docs/refusals.md from the source")

// TestWhatTheManualCallsUnsupportedIsRefused runs each example of that table, which Postgres must take.
func TestWhatTheManualCallsUnsupportedIsRefused(t *testing.T) {
	t.Parallel()
	_, section, _ := strings.Cut(parity.ReadFile(t, "../docs/compatibility.md"), "## Not supported")
	section, _, _ = strings.Cut(section, "\n## ")
	rows := regexp.MustCompile("(?m)^\\| .* \\| `([^`]+)` \\|$").FindAllStringSubmatch(section, -1)
	if len(rows) == 0 || len(rows) != strings.Count(section, "\n| ")-1 {
		t.Fatalf("only %d rows have an example", len(rows))
	}
	judgeURL, subjectURL := embeddedPair(t)
	judge, subject := pgtest.Connect(t, judgeURL), pgtest.Connect(t, subjectURL)
	const setup = `CREATE TABLE t (n int, s text); CREATE VIEW v AS TABLE t; CREATE FUNCTION f() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN END'`
	pgtest.Exec(t, judge, setup)
	pgtest.Exec(t, subject, strings.Replace(setup, "event_trigger", "trigger", 1))
	for _, row := range rows {
		if got, want := answerOf(subject, "BEGIN; "+row[1]), parity.Ask(judge, parity.Simple, "BEGIN; "+row[1]); got != "0A000" || want.Code != "" {
			t.Errorf("%s gives %s, and on Postgres %s", row[1], got, want)
		}
		pgtest.Exec(t, judge, "ROLLBACK")
		pgtest.Exec(t, subject, "ROLLBACK")
	}
}

const refusalsIntroduction = `# Every refusal

These are the messages of SQLSTATE 0A000 that the modes with their own catalog can give, each without its closing "is not supported".
[Compatibility](compatibility.md#not-supported) has the common ones, with examples. ` + "`make refusals`" + ` writes this page from the source.
`

func TestTheManualListsEveryRefusal(t *testing.T) {
	const path = "../docs/refusals.md"
	page := bytes.NewBufferString(refusalsIntroduction)
	for _, area := range [][]string{
		{"Schema changes", "oltp/ddl", "oltp/liteschema"}, {"Queries and writes", "internal/sql/bind", "internal/sql/emit", "internal/sql/eval", "oltp/write"},
		{"Routines", "internal/sql/routine", "internal/sql/plpgsql"}, {"Sessions and the catalog", "router/local", "internal/sql/pgcatalog"}, {"Values and functions", "internal/pg"},
	} {
		fmt.Fprintf(page, "\n## %s\n\n", area[0])
		for _, message := range refusalsIn(t, area[1:]) {
			fmt.Fprintf(page, "- %s\n", message)
		}
	}
	if *writeRefusals {
		must(t, os.WriteFile(path, page.Bytes(), 0o600))
	} else if parity.ReadFile(t, path) != page.String() {
		t.Errorf("%s is out of date: run make refusals", path)
	}
}

var formatVerb = regexp.MustCompile(`%[sdvqc]`)

func refusalsIn(t *testing.T, folders []string) (messages []string) {
	note := func(node ast.Node) bool {
		if message := formatVerb.ReplaceAllString(refusalOf(node), "…"); strings.Trim(message, "… ()") != "" {
			messages = append(messages, strings.NewReplacer("%%", "%", "*", `\*`).Replace(strings.TrimSuffix(message, ",")))
		}
		return true
	}
	for _, folder := range folders {
		must(t, filepath.WalkDir("../"+folder, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") {
				return err
			}
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
			if err == nil {
				ast.Inspect(file, note)
			}
			return err
		}))
	}
	slices.SortFunc(messages, func(a, b string) int { return strings.Compare(strings.ToLower(a), strings.ToLower(b)) })
	return slices.Compact(messages)
}

// refusalOf returns the format of a call that makes such an error, and "" for any other node.
func refusalOf(node ast.Node) string {
	call, is := node.(*ast.CallExpr)
	if !is {
		return ""
	}
	name, _ := call.Fun.(*ast.Ident)
	if selector, is := call.Fun.(*ast.SelectorExpr); is {
		name = selector.Sel
	}
	if name == nil || !slices.Contains([]string{"Unsupported", "unsupported"}, name.Name) && (name.Name != "refuse" || name == call.Fun) {
		return ""
	}
	for _, arg := range call.Args {
		if literal, is := arg.(*ast.BasicLit); is && literal.Kind == token.STRING {
			text, _ := strconv.Unquote(literal.Value) // The compiler has taken it.
			return text
		}
	}
	return ""
}
