package pgregex

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

func connect(t *testing.T) *pgconn.PgConn {
	return pgtest.Connect(t, pgtest.Shared(t).URL("postgres"))
}

// namedElement is the one thing that the generated patterns may have and that is refused, as in [[.space.]].
var namedElement = regexp.MustCompile(`\[.*\[(\.[a-zA-Z-]{2,}\.|=[a-zA-Z-]{2,}=)\]`)

// expectSame marks every match and its first groups in text, here and in Postgres.
func expectSame(t *testing.T, conn *pgconn.PgConn, pattern, text string) {
	t.Helper()
	result := conn.ExecParams(t.Context(), `SELECT regexp_replace($1, $2, '<\&|\1|\2|\3|\4>', 'g')`,
		[][]byte{[]byte(text), []byte(pattern)}, nil, nil, nil).Read()
	var want string
	if failure, failed := errors.AsType[*pgconn.PgError](result.Err); failed {
		want = failure.Message
	} else {
		want = string(result.Rows[0][0])
	}
	got, err := mark(t.Context(), pattern, text)
	if namedElement.MatchString(pattern) && pgerr.Is(err, codes.FeatureNotSupported) {
		return
	} else if err != nil {
		// Postgres reads one token ahead, so of two faults in brackets it may name the other.
		if got = err.Error(); result.Err != nil && strings.Contains(pattern, "[") {
			return
		}
	}
	if got != want {
		t.Errorf("%q in %q: got %q, want %q", pattern, text, got, want)
	}
}

func mark(ctx context.Context, pattern, text string) (string, error) {
	re, err := Compile(pattern, 0)
	if err != nil {
		return "", err
	}
	matches, err := re.Find(ctx, text, 0, -1)
	if found, _ := re.Matches(ctx, text); found != (len(matches) > 0) {
		return "", errors.New("a search and a test disagree")
	}
	marked, pos := "", 0
	for _, match := range matches {
		parts := make([]string, 5)
		for i, span := range match[:min(len(match), len(parts))] {
			if span != noSpan {
				parts[i] = text[span.Start:span.End]
			}
		}
		marked += text[pos:match[0].Start] + "<" + strings.Join(parts, "|") + ">"
		pos = match[0].End
	}
	return marked + text[pos:], err
}

type generator struct{ *rand.Rand }

func (g generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g generator) join(most int, choices ...string) (text string) {
	for range g.IntN(most + 1) {
		text += g.pick(choices...)
	}
	return text
}

func (g generator) pattern(depth int) (pattern string) {
	for range 1 + g.IntN(3) {
		switch n := g.IntN(16); {
		case n < 5 && depth > 0:
			pattern += g.pick("(", "(", "(?:") + g.pattern(depth-1) + ")"
		case n == 5:
			pattern += g.pick("^", "$", `\y`, `\m`, `\M`, `\Y`, "(?=a)", "(?!b+a)", "(?<=a|bb)", "(?<!b)")
			continue
		case n == 6:
			pattern += "|"
			continue
		default:
			pattern += g.pick("a", "a", "b", "b", ".", "[ab]", "[^a]", `\w`, `\W`, "É")
		}
		pattern += g.pick("", "", "", "", "*", "+", "?", "*?", "+?", "??", "{2}", "{1,2}", "{0,2}?", "{1,1}?", "{2,}", "{0}")
	}
	return pattern
}

func TestMatchesAndGroupsArePostgress(t *testing.T) {
	conn, g := connect(t), generator{rand.New(rand.NewPCG(1, 2))}
	for range 4000 {
		pattern := g.pick("", "", "", "(?i)", "(?n)") + g.pattern(2)
		expectSame(t, conn, pattern, g.join(9, "a", "a", "a", "b", "b", "b", " ", "é", "\n"))
	}
}

func TestBackReferencesArePostgress(t *testing.T) {
	conn, g := connect(t), generator{rand.New(rand.NewPCG(3, 4))}
	for range 1500 {
		pattern := g.pick("", "(?i)") + "(" + g.pattern(0) + ")" + g.pick("", "", "?", "*", "+", "b*", ".*?") +
			g.pick(`\1`, `\1`, `\1+`, `\1*`, `\1{2}`, `\1*?`, `(\1|b)`, `(?:\1b)+`, `(a\1)*`) + g.pick("", "$", "b", `\1`)
		expectSame(t, conn, pattern, g.join(9, "a", "a", "b", "b", "A", " "))
	}
}

func TestSyntaxIsPostgress(t *testing.T) {
	conn, g := connect(t), generator{rand.New(rand.NewPCG(5, 6))}
	tokens := strings.Split(`a b A 1 0 8 é - - , ^ $ . * + ? | ( ) [ [ [^ ] ] { } {1 \ \\ \d \W \s \b \B \x41 \x \u00e9 \101 \0 \1 \cA \q \A \Z \- \é `+
		`(?: (?# (?= (?< [:alpha:] [:upper:] [.a.] [=a=] [: [[:<:]] # :`, " ")
	for range 6000 {
		pattern := g.pick("", "", "", "", "(?x)", "(?i)", "(?p)", "(?w)", "(?q)", "(?z)", "***=", "***:") + g.join(6, append(tokens, " ")...)
		expectSame(t, conn, pattern, "aAb-1,é]{^\\ \n[0}.")
	}
}

func TestClassesArePostgress(t *testing.T) {
	// These blocks are complete, so the Unicode versions of Go and the C library do not matter.
	var text strings.Builder
	for _, block := range []charRange{{1, 0x2ff}, {0x391, 0x52f}, {0x600, 0x6ff}, {0x900, 0x97f}, {0x2000, 0x218b}, {0x3000, 0x3096}} {
		for c := block.low; c <= block.high; c++ {
			text.WriteRune(c)
		}
	}
	conn := connect(t)
	for name, class := range namedClasses {
		others := conn.ExecParams(t.Context(), `SELECT regexp_replace($1, $2, '', 'g')`,
			[][]byte{[]byte(text.String()), fmt.Appendf(nil, "[[:%s:]]", name)}, nil, nil, nil).Read().Rows[0][0]
		for _, c := range text.String() {
			if class(c) == strings.ContainsRune(string(others), c) {
				t.Errorf("%U in %s: got %t", c, name, class(c))
			}
		}
	}
}

func TestOversizedPatternsAreRefused(t *testing.T) {
	for pattern, code := range map[string]codes.Code{
		strings.Repeat("(", 5000):        codes.StatementTooComplex,
		"(((a{200}){200}){200}){200}":    codes.InvalidRegularExpression,
		strings.Repeat("a", maxStates+1): codes.InvalidRegularExpression,
	} {
		if _, err := Compile(pattern, 0); !pgerr.Is(err, code) {
			t.Errorf("%.30s: got %v, want %s", pattern, err, code)
		}
	}
}

func TestWhatIsNotImplementedIsRefused(t *testing.T) {
	for _, pattern := range []string{"(?b)a", "(?e)a", "[[.space.]]", "[[=zero=]]"} {
		if _, err := Compile(pattern, 0); !pgerr.Is(err, codes.FeatureNotSupported) {
			t.Errorf("%s: got %v", pattern, err)
		}
	}
}

func TestTheCacheKeepsToItsBudget(t *testing.T) {
	for i := range 40 {
		pattern := strings.Repeat("a", cacheBudget/20) + fmt.Sprint(i)
		last, _ := Compile(pattern, 0)
		if again, _ := Compile(pattern, 0); last == nil || again != last || cacheCost.Load() > cacheBudget {
			t.Fatalf("pattern %d: remembered %t, at a cost of %d", i, again == last, cacheCost.Load())
		}
	}
}

func TestCancelStopsASearch(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := mark(ctx, `(a*)(a*)(a*)\1\2\3b`, strings.Repeat("a", 2001)+"b"); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
