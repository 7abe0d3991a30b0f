// Package textsearch implements Postgres's full text search: the default parser, the configurations simple and
// english, documents (tsvector), queries (tsquery), matching and ranking.
package textsearch

import (
	"context"
	_ "embed"
	"strings"
	"sync"

	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/english"
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/base/tsv"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

//go:generate ./generate.sh

var (
	//go:embed configurations.tsv
	configurationsTSV string
	//go:embed english.tsv
	stopWordsTSV string
)

// maxDepth bounds nesting, where Postgres is bounded by its stack.
const maxDepth = 20_000

var errTooDeep = pgerr.New(codes.StatementTooComplex, "stack depth limit exceeded")

// Config is a row of pg_ts_config. All of Postgres's can be named, but only simple and english read text.
type Config struct {
	OID  int64
	Name string
}

// DefaultConfig is the name of a new session's configuration.
const DefaultConfig = "english"

// Configs lists them all.
var Configs = sync.OnceValue(func() (configs []Config) {
	for row := range tsv.Rows(configurationsTSV) {
		configs = append(configs, Config{int64(row.Int(0)), row[1]})
	}
	return configs
})

// ConfigNamed finds a configuration by its name without a schema.
func ConfigNamed(name string) (Config, error) {
	for _, c := range Configs() {
		if c.Name == name {
			return c, nil
		}
	}
	return Config{}, pgerr.New(codes.UndefinedObject, `text search configuration "%s" does not exist`, name)
}

// ConfigByOID finds a configuration by its OID.
func ConfigByOID(oid int64) (Config, error) {
	for _, c := range Configs() {
		if c.OID == oid {
			return c, nil
		}
	}
	return Config{}, pgerr.New(codes.Internal, "cache lookup failed for text search configuration %d", oid)
}

var stopWords = sync.OnceValue(func() map[string]bool {
	words := map[string]bool{}
	for row := range tsv.Rows(stopWordsTSV) {
		words[row[0]] = true
	}
	return words
})

// takesPosition reports whether a token is a word of the document, if only a stop word.
func (t Token) takesPosition() bool {
	return t.Kind != blank && t.Kind != tag && t.Kind != protocol && t.Kind != entity && len(t.Text) <= MaxLexeme
}

// lexeme normalizes a token that takesPosition. It is empty for a stop word.
func (c Config) lexeme(t Token) string {
	const longestStemmed = 1000
	lower := strings.ToLower(t.Text)
	switch t.Kind {
	case asciiWord, word, asciiCompound, wordCompound, asciiPart, wordPart:
		if c.Name == "simple" || len(t.Text) > longestStemmed {
			break
		}
		if stopWords()[lower] {
			return ""
		}
		env := snowballstem.NewEnv(lower)
		english.Stem(env)
		return env.Current()
	}
	return lower
}

func (c Config) tokenize(ctx context.Context, text string, visit func(Token)) error {
	if c.Name != "simple" && c.Name != "english" {
		return pgerr.Unsupported(`text search configuration "%s"`, c.Name)
	}
	return Tokenize(ctx, text, visit)
}

// occurrence is a lexeme at its place in a text, which counts from one.
type occurrence struct {
	lexeme string
	place  int
}

// read calls visit with each lexeme of a text that follows some words, and returns the count of words at its end.
func (c Config) read(ctx context.Context, text string, words int, visit func(occurrence)) (int, error) {
	err := c.tokenize(ctx, text, func(t Token) {
		if !t.takesPosition() {
			return
		}
		words++
		if lexeme := c.lexeme(t); lexeme != "" {
			visit(occurrence{lexeme, min(words, maxPlace)})
		}
	})
	return words, err
}

// Vector is to_tsvector. It leaves a gap of that many places after each text that has a lexeme.
func (c Config) Vector(ctx context.Context, gap int, texts ...string) (v Vector, err error) {
	index, words := map[string]int{}, 0
	for _, text := range texts {
		found := false
		words, err = c.read(ctx, text, words, func(o occurrence) {
			at, known := index[o.lexeme]
			if found = true; !known {
				at, index[o.lexeme], v = len(v), len(v), append(v, Lexeme{Word: o.lexeme})
			}
			if held := v[at].Positions; !known || len(held) < MaxPositions-1 && held[len(held)-1].Place() != o.place {
				v[at].Positions = append(held, Position(o.place))
			}
		})
		if err != nil {
			return nil, err
		}
		if found {
			words += gap
		}
	}
	return NewVector(v)
}
