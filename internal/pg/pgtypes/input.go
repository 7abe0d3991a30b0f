package pgtypes

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

// inputSpaces may surround a number or a boolean.
const inputSpaces = " \t\n\r\v\f"

func invalidInput(t Type, text string) error {
	return pgerr.New(codes.InvalidTextRepresentation, `invalid input syntax for type %s: "%s"`, t, text)
}

// checkBinarySize fails unless a binary form has exactly the given length.
func checkBinarySize(data []byte, size int) error {
	switch {
	case len(data) < size:
		return pgerr.New(codes.ProtocolViolation, "insufficient data left in message")
	case len(data) > size:
		return pgerr.New(codes.InvalidBinaryRepresentation, "incorrect binary data format")
	}
	return nil
}

// CheckEncoding fails unless text is valid UTF-8 without NUL, as every Postgres string is.
func CheckEncoding(text string) error {
	if utf8.ValidString(text) && strings.IndexByte(text, 0) < 0 {
		return nil
	}
	for {
		r, size := utf8.DecodeRuneInString(text)
		if r == 0 || r == utf8.RuneError && size == 1 {
			break
		}
		text = text[size:]
	}
	claimed := 1
	switch lead := text[0]; {
	case lead&0xe0 == 0xc0:
		claimed = 2
	case lead&0xf0 == 0xe0:
		claimed = 3
	case lead&0xf8 == 0xf0:
		claimed = 4
	}
	shown := fmt.Sprintf("% #x", text[:min(claimed, len(text))])
	return pgerr.New(codes.CharacterNotInRepertoire, `invalid byte sequence for encoding "UTF8": %s`, shown)
}
