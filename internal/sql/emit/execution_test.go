package emit_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func TestParameters(t *testing.T) {
	f := newFixture(t, "testdata/schema.sql")
	for sql, runs := range map[string][][]string{
		"SELECT id FROM sale WHERE price = $1 OR tag = $2 OR ratio = $3 ORDER BY id":                    {{"2.5", "B", "0.1"}, {"2.501", "a     ", "NaN"}},
		"SELECT id, $1::numeric * price FROM sale ORDER BY id LIMIT $2 OFFSET $3":                       {{"1.5", "2", "1"}, {"NaN", "9", "0"}, {"1", "-1", "0"}},
		"SELECT id FROM sale WHERE note = ANY ($1) AND id <> ALL ($2)":                                  {{`{12,"",x7}`, "{2}"}, {"{}", "{}"}},
		"SELECT CASE WHEN id > $1 THEN $2::text::int END FROM sale":                                     {{"1", "x"}, {"1", "5"}},
		"SELECT id FROM sale WHERE $1 = '' OR id = $1::int":                                             {{""}, {"3"}},
		"SELECT id FROM sale WHERE note LIKE $1":                                                        {{"x_"}, {`%\%%`}, {"'; --"}},
		"SELECT sum(id) OVER (ORDER BY id ROWS $1 PRECEDING), lag(id, $2) OVER (ORDER BY id) FROM sale": {{"1", "2"}, {"0", "-1"}, {"-1", "1"}},
		"SELECT n FROM generate_series($1::int, $2) n":                                                  {{"2", "4"}, {"4", "2"}},
	} {
		for _, params := range runs {
			f.compare(t, pgtypes.Canonical, sql, params...)
		}
	}
}

func repeated(count int, format, separator string) string {
	items := make([]string, count)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(items, separator)
}

func TestLongQueries(t *testing.T) {
	f := newFixture(t, "testdata/schema.sql")
	for _, sql := range []string{
		"SELECT count(*) FROM many WHERE id IN (" + repeated(35000, "%d", ",") + ")",
		"SELECT count(*) FROM many WHERE amount IN (" + repeated(2000, "%d.5", ",") + ")",
		"SELECT count(*) FROM sale WHERE " + repeated(1200, "id = %d", " OR "),
		"SELECT count(*), sum(b) FROM (VALUES " + repeated(1100, "(%[1]d, %[1]d.5)", ",") + ") v (a, b) JOIN many ON id = a",
		"SELECT sum(n) FROM (" + repeated(600, "SELECT %d", " UNION ALL ") + ") s (n)",
		"SELECT sum(" + repeated(100, "%d * ratio", " + ") + "), sum(" + repeated(100, "%d * price", " + ") + ") FROM sale",
		"SELECT id" + repeated(30, " / (id + %d", "") + strings.Repeat(")", 30) + " FROM sale",
		"SELECT " + repeated(300, "id + %d", ", ") + " FROM team ORDER BY id",
	} {
		t.Run(sql[:30], func(t *testing.T) { f.compare(t, pgtypes.Canonical, sql) })
	}
}

// foldedCase orders the test's words as Postgres's ICU collations do.
type foldedCase struct{}

func (foldedCase) AppendKey(dst []byte, text string) []byte {
	return append(dst, strings.ReplaceAll(strings.ToLower(text), "å", "a")...)
}

func TestCollationOnDuckDB(t *testing.T) {
	f := newFixture(t, "testdata/schema.sql")
	env := *pgtypes.Canonical
	env.Collation = foldedCase{}
	queries := []string{
		"SELECT name, count(*) FROM team GROUP BY name ORDER BY name",
		`SELECT name FROM team ORDER BY name COLLATE "C"`,
		`SELECT min(name), max(name), max(name COLLATE "C"), string_agg(name, ',' ORDER BY name DESC), array_agg(DISTINCT name) FROM team`,
		`SELECT id, name < 'o', name COLLATE "C" < 'o', greatest(name, 'p'), rank() OVER (ORDER BY name) FROM team ORDER BY id`,
		"SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY name) FROM team",
	}
	f.askPostgres(`ALTER TABLE team ALTER name TYPE text COLLATE "en-x-icu"`, nil)
	for _, sql := range queries {
		if got, want := f.ask(f.onDuckDB, &env, sql, nil), f.askPostgres(sql, nil); got.String() != want.String() {
			t.Errorf("%s\n  DuckDB: %s\nPostgres: %s", sql, got, want)
		}
	}
}
