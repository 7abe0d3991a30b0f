package textsearch

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

var rounds = flag.Int("rounds", 3000, "how many texts are drawn")

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

var fragments = [][]string{
	strings.Split("a|bc|com|e|E|x|1|23|é|ж|\u0301|.|.|-|-|_|@|/|:|~|+| |..|://|?", "|"),
	strings.Split(`a|D|x|1|é|<|<|>|>|</|/>|<!--|-->|-|<!|<?|script|STYLE| | |=|"|'|\|&|#|;|:|/|<a |<script>|</script>`, "|"),
	strings.Split("1|20|.|.|e|-|+|a|ab|/| ", "|"),
	strings.Split("ab|c|1|.|.|@|-|:|/|\u0301|é", "|"),
	strings.Split("a|.|..|/|/|~|_|-| ", "|"),
}

func TestTokensAreThoseOfPostgres(t *testing.T) {
	conn, random := pgtest.Connect(t, pgtest.Shared(t).URL("postgres")), rand.New(rand.NewPCG(3, 4))
	failures := 0
	for round := range *rounds {
		var text, got strings.Builder
		for range 1 + random.IntN(12) {
			set := fragments[round%len(fragments)]
			text.WriteString(set[random.IntN(len(set))])
		}
		if err := Tokenize(t.Context(), text.String(), func(token Token) { fmt.Fprintf(&got, "%d[%s]", token.Kind, token.Text) }); err != nil {
			t.Fatal(err)
		}
		want := conn.ExecParams(t.Context(), "SELECT string_agg(tokid || '[' || token || ']', '') FROM ts_parse('default', $1)",
			[][]byte{[]byte(text.String())}, nil, nil, nil).Read()
		if want.Err != nil {
			t.Fatal(want.Err)
		}
		if got.String() != string(want.Rows[0][0]) {
			t.Errorf("%q\n got %s\nwant %s", &text, &got, want.Rows[0][0])
			if failures++; failures > 10 {
				return
			}
		}
	}
}
