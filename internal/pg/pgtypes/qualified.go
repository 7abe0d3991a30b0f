package pgtypes

import (
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

// SplitName reads a name that a function or a reg* type takes as text: parts between dots, folded unless quoted.
func SplitName(text string) (schema, name string, err error) {
	const spaces = " \t\n\r\f"
	invalid := pgerr.New(codes.InvalidName, "invalid name syntax")
	for rest, count := text, 1; ; count++ {
		var part string
		if part, rest = cutNamePart(strings.TrimLeft(rest, spaces), spaces); part == "" {
			return "", "", invalid
		}
		schema, name = name, TruncateName(part)
		switch rest = strings.TrimLeft(rest, spaces); {
		case rest == "" && count > 3:
			return "", "", pgerr.New(codes.Syntax, "improper relation name (too many dotted names): %s", text)
		case rest == "":
			return schema, name, nil
		case rest[0] != '.':
			return "", "", invalid
		}
		rest = rest[1:]
	}
}

// cutNamePart takes one identifier from the start of text. It is empty if there is none.
func cutNamePart(text, spaces string) (part, rest string) {
	if !strings.HasPrefix(text, `"`) {
		end := strings.IndexAny(text+".", "."+spaces)
		return strings.Map(LowerASCII, text[:end]), text[end:]
	}
	for rest = text; strings.HasPrefix(rest, `"`); {
		piece, after, closed := strings.Cut(rest[1:], `"`)
		if !closed {
			return "", ""
		}
		part, rest = part+`"`+piece, after
	}
	return part[1:], rest
}

// LowerASCII folds a letter of an unquoted name.
func LowerASCII(r rune) rune {
	if r >= 'A' && r <= 'Z' {
		return r + 'a' - 'A'
	}
	return r
}
