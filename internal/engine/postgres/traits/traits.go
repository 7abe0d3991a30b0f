// Package collation reproduces how another Postgres database orders and classifies text, and says which queries
// depend on rules that cannot be reproduced here.
package collation

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// Rules are one database's rules for text.
type Rules struct {
	// Order is for pgtypes.Env. It is nil where text is ordered by bytes, and where the order is unknown.
	Order pgtypes.Collation
	// Each of these says why that part of the rules cannot be reproduced, and is empty if it can.
	order, letters, encoding string
}

// Limits lists what cannot be reproduced.
func (r *Rules) Limits() []string {
	return slices.Compact(slices.DeleteFunc([]string{r.order, r.letters, r.encoding}, func(limit string) bool { return limit == "" }))
}

// describeDatabase reads pg_database by way of JSON, since its columns differ between versions.
const describeDatabase = `
	SELECT d->>'datcollate' AS collate, d->>'datctype' AS ctype, d->>'datlocprovider' AS provider, d->>'datcollversion' AS version,
		upper(%[1]s), lower(%[1]s), ARRAY(SELECT s FROM unnest(ARRAY[%[2]s]) s ORDER BY s) AS sorted
	FROM (SELECT to_jsonb(d) FROM pg_database d WHERE datname = current_database()) AS db(d)`

// Learn asks a database for its rules. Nothing is taken on the strength of a name: this machine's locale is used only
// if it has the database's version, and puts a sample of awkward strings in the same order.
func Learn(ctx context.Context, conn *postgres.Conn) (*Rules, error) {
	if encoding := conn.ParameterStatus("server_encoding"); encoding != "UTF8" {
		why := "the upstream's encoding is " + encoding
		return &Rules{order: why, letters: why, encoding: why}, nil
	}
	sample := sampleTexts()
	for i, text := range sample {
		sample[i] = pgtypes.QuoteLiteral(text)
	}
	var db struct {
		Collate, Ctype, Provider, Version, Upper, Lower string
		Sorted                                          []string
	}
	if err := conn.Get(ctx, &db, fmt.Sprintf(describeDatabase, pgtypes.QuoteLiteral(unicodeLetters), strings.Join(sample, ","))); err != nil {
		return nil, err
	}
	r := &Rules{}
	if db.Upper != strings.ToUpper(unicodeLetters) || db.Lower != strings.ToLower(unicodeLetters) {
		r.letters = fmt.Sprintf("the upstream's LC_CTYPE (%s) has its own idea of letters and their case", db.Ctype)
	}
	r.Order, r.order = findOrder(db.Provider, db.Collate, db.Version, db.Sorted)
	return r, nil
}

// findOrder returns the order that gave sorted, or else why there is none at hand.
func findOrder(provider, name, version string, sorted []string) (order pgtypes.Collation, why string) {
	const icu = "i"
	switch {
	case provider == icu:
		return nil, "the upstream orders text by ICU"
	case slices.IsSorted(sorted):
		return nil, ""
	}
	local := openLocale(name)
	switch {
	case local == nil:
		return nil, fmt.Sprintf("the upstream's locale %s is not installed on the proxy's machine", name)
	case version != "" && version != libcVersion():
		return nil, fmt.Sprintf("the upstream's collation has version %q, and the proxy's C library has %q", version, libcVersion())
	}
	for _, order := range []pgtypes.Collation{local, newSkipping(local)} {
		if slices.IsSortedFunc(sorted, comparison(order)) {
			return order, ""
		}
	}
	return nil, fmt.Sprintf("the locale %s orders text differently on the proxy's machine", name)
}

func comparison(order pgtypes.Collation) func(a, b string) int {
	env := &pgtypes.Env{Collation: order}
	return func(a, b string) int {
		return pgtypes.Compare(env, pgtypes.Text, pgtypes.TextValue(a), pgtypes.TextValue(b))
	}
}

// unicodeLetters has the letters on whose case locales disagree.
const unicodeLetters = "aZiIéÉßøØžŽσΣжЖÿ"

// sampleTexts mixes the characters that collations, and their versions, treat differently.
func sampleTexts() []string {
	alphabet := []rune("aAbBcChHiIlLsSvVwWyYzZ019 _-.,'/@+$%(äÄåÅæçéÉèñÑöÖøßüÜıİłšžαΩжЯאبあア中文한€😀")
	random := rand.New(rand.NewPCG(1, 2))
	texts := []string{"", "ch", "ll", "aa", "ss"}
	for _, r := range alphabet {
		texts = append(texts, string(r))
	}
	// From a few characters, many texts differ only in case, accents or punctuation.
	alphabets := [][]rune{alphabet, []rune("aAä1 ."), []rune("e1-é\u0301"), []rune("中a1 ")}
	for i := range 4000 {
		from := alphabets[i%len(alphabets)]
		text := make([]rune, 2+random.IntN(4))
		for at := range text {
			text[at] = from[random.IntN(len(from))]
		}
		texts = append(texts, string(text))
	}
	return texts
}
