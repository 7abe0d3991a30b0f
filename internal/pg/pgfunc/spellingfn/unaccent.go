// Package spellingfn implements the extensions that match words which are spelled differently: unaccent and fuzzystrmatch.
package spellingfn

import (
	_ "embed"
	"strings"
	"sync"

	"github.com/yoda-proxy/yoda/internal/base/tsv"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

//go:generate ./unaccent.sh

//go:embed unaccent.tsv
var accentTable string

var accents = sync.OnceValue(func() *strings.Replacer {
	var pairs []string
	for row := range tsv.Rows(accentTable) {
		pairs = append(pairs, string(rune(row.Int(0))), row[1])
	}
	return strings.NewReplacer(pairs...)
})

func init() {
	pgfunc.RegisterScalar("unaccent.unaccent(text)", unaccent)
	pgfunc.RegisterScalar("unaccent.unaccent(regdictionary,text)", unaccent)
}

func unaccent(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	return pgtypes.TextValue(accents().Replace(args[len(args)-1].Text())), nil
}
