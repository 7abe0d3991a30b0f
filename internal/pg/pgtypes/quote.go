package pgtypes

import (
	_ "embed"
	"strings"
	"sync"

	"github.com/yoda-proxy/yoda/internal/base/tsv"
)

//go:generate ./keywords.sh

//go:embed keywords.tsv
var keywordsTSV string

// quotedKeywords are the words that cannot stand everywhere that an identifier can.
var quotedKeywords = sync.OnceValue(func() map[string]bool {
	words := map[string]bool{}
	for row := range tsv.Rows(keywordsTSV) {
		words[row[0]] = true
	}
	return words
})

// IsKeyword reports whether a word in lower case is one that needs quotes to be a name.
func IsKeyword(word string) bool { return quotedKeywords()[word] }

// QuoteIdent is Postgres's quote_ident: it adds quotes only where they are needed.
func QuoteIdent(name string) string {
	needsQuotes := func(r rune) bool { return r != '_' && (r < 'a' || r > 'z') && (r < '0' || r > '9') }
	if name != "" && name[0] > '9' && !strings.ContainsFunc(name, needsQuotes) && !quotedKeywords()[name] {
		return name
	}
	return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
}

// QuoteLiteral is Postgres's quote_literal, which is right whatever standard_conforming_strings says.
func QuoteLiteral(text string) string {
	quoted := "'" + strings.ReplaceAll(text, "'", "''") + "'"
	if strings.Contains(text, `\`) {
		return "E" + strings.ReplaceAll(quoted, `\`, `\\`)
	}
	return quoted
}
