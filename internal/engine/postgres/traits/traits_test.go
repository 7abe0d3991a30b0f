package traits

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

func connectIn(t *testing.T, name, locale string) (*postgres.Source, *postgres.Conn) {
	t.Helper()
	server := pgtest.Shared(t)
	pgtest.Exec(t, pgtest.Connect(t, server.URL("postgres")), "CREATE DATABASE "+name+" TEMPLATE template0 "+locale)
	source, err := postgres.Parse(server.URL(name))
	if err != nil {
		t.Fatal(err)
	}
	conn, err := source.Connect(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	return source, conn
}

func TestKeysOrderAsPostgresDoes(t *testing.T) {
	for name, locale := range map[string]string{
		"libc": "LOCALE 'en_US.UTF-8'", "icu": "LOCALE_PROVIDER icu ICU_LOCALE 'en-US'",
		"tailored": "LOCALE_PROVIDER icu ICU_LOCALE 'lt-u-kn-ka-shifted-kf-upper-kb'",
	} {
		t.Run(name, func(t *testing.T) {
			source, conn := connectIn(t, name, locale)
			rules, err := Learn(t.Context(), source)
			if err != nil || rules.locale.Order == nil || rules.locale.Casing == nil || name == "libc" && len(rules.Limits()) > 0 {
				t.Fatalf("got %+v, %v", rules, err)
			}
			checkLocale(t, conn, rules.locale)
		})
	}
}

func checkLocale(t *testing.T, conn *postgres.Conn, locale catalog.Locale) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, alphabet := range []string{
		"aAb1 -.", "a12, ", "éeE\u0301\u0300 1", "ßsSæae-2", "1²½$€+a", "中文a1 ", "😀🙂a1.", "жЖЯяё1-", "あアァー1 ", "lL·1 a", "ий\u0306 1", "\t\x01a1 ",
		"กเ่1 a", "אבַ1 ", "한하1-", "\U0010fffd\u0378a1 ", "IİıiΣσςÌ\u0307\u0323ŉﬁ.",
	} {
		from, texts := []rune(alphabet), make([]string, 3000)
		for i := range texts {
			text := make([]rune, random.IntN(8))
			for at := range text {
				text[at] = from[random.IntN(len(from))]
			}
			texts[i] = pgtypes.QuoteLiteral(string(text))
		}
		var db struct{ Sorted, Cases []string }
		const ask = "SELECT array_agg(s ORDER BY s) AS sorted, array_agg(lower(s) || upper(s) ORDER BY s) AS cases FROM unnest(ARRAY[%s]) s"
		if err := conn.Get(t.Context(), &db, fmt.Sprintf(ask, strings.Join(texts, ","))); err != nil {
			t.Fatal(err)
		}
		for i, text := range db.Sorted {
			if got := locale.Casing.Lower(text) + locale.Casing.Upper(text); got != db.Cases[i] {
				t.Fatalf("%+q has the cases %+q, and in Postgres %+q", text, got, db.Cases[i])
			}
		}
		compare := comparison(locale.Order)
		if !slices.IsSortedFunc(db.Sorted, compare) {
			at := 1
			for compare(db.Sorted[at-1], db.Sorted[at]) <= 0 {
				at++
			}
			t.Errorf("Postgres puts %+q before %+q", db.Sorted[at-1], db.Sorted[at])
		}
	}
}

func TestAnOrderThatIsNotAtHandIsNotGuessed(t *testing.T) {
	english := []string{"a", "B", "c"}
	for _, c := range []struct {
		provider, name, version string
		sorted                  []string
	}{
		{"c", "xx_XX.UTF-8", "", english},
		{"c", "en_US.UTF-8", "2.17", english},
		{"c", "en_US.UTF-8", "", []string{"z", "a"}},
		{"i", "en-US", "", english},
		{"i", "en-US", "58.0.6.50", english},
	} {
		if order, why := findOrder(definition{Provider: c.provider, Name: c.name, Version: c.version}, c.sorted); order != nil || why == "" {
			t.Errorf("%v: got %v, %q", c, order, why)
		}
	}
}
