// Package jsonval checks, normalises and takes apart the text of json and jsonb values. It builds no trees:
// a value is its text, and its parts are substrings.
package jsonval

import (
	"cmp"
	"slices"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/decimal"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

// maxDepth bounds the nesting of arrays and objects.
const maxDepth = 10_000

// Validate checks text as the json type's input function does.
func Validate(text string) error { return (&parser{lexer: lexer{text: text}}).document() }

// CheckEscapes fails if valid JSON holds a \u escape that has no value as text.
func CheckEscapes(doc Doc) error {
	if !strings.Contains(string(doc), `\u`) {
		return nil
	}
	return (&parser{lexer: lexer{text: string(doc), decodable: true}}).document()
}

// Normalize checks text as the jsonb type's input function does, and spells it as jsonb is printed.
func Normalize(text string) (Doc, error) {
	p := parser{lexer: lexer{text: text, decodable: true}, normalize: true, out: make([]byte, 0, len(text)+len(text)/8)}
	if err := p.document(); err != nil {
		return "", err
	}
	return Doc(p.out), nil
}

type parser struct {
	lexer
	normalize bool
	out       []byte
}

func (p *parser) write(s string) {
	if p.normalize {
		p.out = append(p.out, s...)
	}
}

func (p *parser) document() error {
	if err := p.advance(); err != nil {
		return err
	}
	if err := p.value(0); err != nil {
		return err
	}
	if p.first() != 0 {
		return p.expected("end of input")
	}
	return nil
}

func (p *parser) value(depth int) error {
	if depth > maxDepth {
		return pgerr.New(codes.StatementTooComplex, "stack depth limit exceeded")
	}
	switch p.first() {
	case '{':
		return p.object(depth)
	case '[':
		return p.list("]", func(bool) error { return p.value(depth + 1) })
	case 0, '}', ']', ',', ':':
		return p.expected("JSON value")
	}
	return p.scalar()
}

func (p *parser) scalar() error {
	token := p.token()
	if err := p.advance(); err != nil || !p.normalize {
		return err
	}
	switch kind := Doc(token).Kind(); {
	case kind == String && strings.Contains(token, `\`):
		p.out = AppendString(p.out, Doc(token).Unquote())
	case kind == Number && !isPlainNumber(token):
		number, err := decimal.Parse(token)
		if err != nil {
			return err
		}
		p.write(number.String())
	default:
		p.write(token)
	}
	return nil
}

// isPlainNumber reports whether a number is surely spelled as numeric prints it, and within its range.
func isPlainNumber(token string) bool {
	return len(token) < 1000 && !strings.ContainsAny(token, "eE") && !strings.HasPrefix(token, "-0")
}

// list reads from an opening bracket to past its closing one.
func (p *parser) list(closing string, item func(first bool) error) error {
	p.write(p.token())
	if err := p.advance(); err != nil {
		return err
	}
	for first := true; p.token() != closing; first = false {
		if !first {
			if p.first() != ',' {
				return p.expected(`"," or "` + closing + `"`)
			}
			p.write(", ")
			if err := p.advance(); err != nil {
				return err
			}
		}
		if err := item(first); err != nil {
			return err
		}
	}
	p.write(closing)
	return p.advance()
}

func (p *parser) object(depth int) error {
	start, sorted, previous := len(p.out), true, ""
	err := p.list("}", func(first bool) error {
		switch {
		case p.first() != '"' && first:
			return p.expected(`string or "}"`)
		case p.first() != '"':
			return p.expected("string")
		case p.normalize:
			key := Doc(p.token()).Unquote()
			sorted, previous = sorted && (first || compareKeys(previous, key) < 0), key
		}
		if err := p.scalar(); err != nil {
			return err
		}
		if p.first() != ':' {
			return p.expected(`":"`)
		}
		p.write(": ")
		if err := p.advance(); err != nil {
			return err
		}
		return p.value(depth + 1)
	})
	if err == nil && !sorted {
		p.out = appendObject(p.out[:start], Doc(p.out[start:]).memberList())
	}
	return err
}

// compareKeys is the order of a jsonb object's keys: shorter ones first.
func compareKeys(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), strings.Compare(a, b)) }

type member struct {
	key   string
	value Doc
}

// appendObject appends a jsonb object. Of members with the same key, the last one wins.
func appendObject(dst []byte, members []member) []byte {
	slices.SortStableFunc(members, func(a, b member) int { return compareKeys(a.key, b.key) })
	dst = append(dst, '{')
	separator := ""
	for i, m := range members {
		if i+1 == len(members) || members[i+1].key != m.key {
			dst = AppendString(append(dst, separator...), m.key)
			dst = append(append(dst, ": "...), m.value...)
			separator = ", "
		}
	}
	return append(dst, '}')
}

func objectOf(members []member) Doc { return Doc(appendObject(nil, members)) }

// ArrayOf returns the jsonb array of those jsonb values.
func ArrayOf(elements []Doc) Doc {
	text := []byte{'['}
	for i, element := range elements {
		if i > 0 {
			text = append(text, ", "...)
		}
		text = append(text, element...)
	}
	return Doc(append(text, ']'))
}
