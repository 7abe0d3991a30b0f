// Package charset converts between clients' encodings and UTF-8, in which all text is held.
package charset

import (
	"bytes"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/jeroenrinzema/psql-wire/codes"
	"golang.org/x/text/encoding/charmap"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

// Charset is one client encoding.
type Charset struct {
	// Name is Postgres's own spelling.
	Name string
	// table is nil where text passes unchanged.
	table *charmap.Charmap
	// controls is set for the ISO 8859 family, in which 0x80 to 0x9f stand for themselves.
	controls bool
}

// UTF8 is the server's encoding.
var UTF8 = &Charset{Name: "UTF8"}

var byAlias = func() map[string]*Charset {
	all := map[string]*Charset{"utf8": UTF8, "unicode": UTF8}
	add := func(name string, table *charmap.Charmap, aliases ...string) {
		set := &Charset{Name: name, table: table, controls: strings.HasPrefix(name, "LATIN") || strings.HasPrefix(name, "ISO")}
		for _, alias := range append(aliases, fold(name)) {
			all[alias] = set
		}
	}
	add("SQL_ASCII", nil)
	add("LATIN1", charmap.ISO8859_1, "iso88591")
	add("LATIN2", charmap.ISO8859_2, "iso88592")
	add("LATIN3", charmap.ISO8859_3, "iso88593")
	add("LATIN4", charmap.ISO8859_4, "iso88594")
	add("LATIN5", charmap.ISO8859_9, "iso88599")
	add("LATIN6", charmap.ISO8859_10, "iso885910")
	add("LATIN7", charmap.ISO8859_13, "iso885913")
	add("LATIN8", charmap.ISO8859_14, "iso885914")
	add("LATIN9", charmap.ISO8859_15, "iso885915")
	add("LATIN10", charmap.ISO8859_16, "iso885916")
	add("ISO_8859_5", charmap.ISO8859_5)
	add("ISO_8859_6", charmap.ISO8859_6)
	add("ISO_8859_7", charmap.ISO8859_7)
	add("ISO_8859_8", charmap.ISO8859_8)
	add("KOI8R", charmap.KOI8R, "koi8")
	add("WIN866", charmap.CodePage866, "windows866", "alt")
	add("WIN874", charmap.Windows874, "windows874")
	add("WIN1250", charmap.Windows1250, "windows1250")
	add("WIN1251", charmap.Windows1251, "windows1251", "win")
	add("WIN1252", charmap.Windows1252, "windows1252")
	add("WIN1253", charmap.Windows1253, "windows1253")
	add("WIN1254", charmap.Windows1254, "windows1254")
	add("WIN1256", charmap.Windows1256, "windows1256")
	add("WIN1257", charmap.Windows1257, "windows1257")
	add("WIN1258", charmap.Windows1258, "windows1258", "abc", "tcvn", "tcvn5712", "vscii")
	// Postgres knows these too, but its tables for them are not the ones at hand.
	for alias := range strings.FieldsSeq(`big5 euccn eucjis2004 eucjp euckr euctw gb18030 gbk johab koi8u mskanji muleinternal
		shiftjis shiftjis2004 sjis uhc win932 win936 win949 win950 win1255 windows932 windows936 windows949 windows950 windows1255`) {
		all[alias] = nil
	}
	return all
}()

// fold keeps only a name's letters and digits, so that 'utf-8', quotes and all, is UTF8.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' {
			return r
		}
		return -1
	}, strings.ToLower(name))
}

// Find looks up an encoding by any of its names. It returns nil and no error if Postgres has no such encoding.
func Find(name string) (*Charset, error) {
	set, known := byAlias[fold(name)]
	if known && set == nil {
		return nil, pgerr.Unsupported("encoding %q", name).WithHint("Use UTF8.")
	}
	return set, nil
}

// Decode checks a client's text and returns it as UTF-8. The result may be data itself.
// With an error it returns the text before the fault.
func (c *Charset) Decode(data []byte) ([]byte, error) {
	if c.table == nil {
		return validPrefix(data)
	}
	decoded := make([]byte, 0, len(data)+len(data)/4)
	for _, b := range data {
		r := c.table.DecodeByte(b)
		switch {
		case b == 0:
			return decoded, invalidSequence(c.Name, []byte{0})
		case c.controls && b < 0xa0:
			r = rune(b)
		case r == utf8.RuneError:
			return decoded, untranslatable([]byte{b}, c, UTF8)
		}
		decoded = utf8.AppendRune(decoded, r)
	}
	return decoded, nil
}

// Encode converts UTF-8 to the client's encoding in place, which never makes it longer.
func (c *Charset) Encode(text []byte) ([]byte, error) {
	if c.table == nil {
		return text, nil
	}
	encoded := text[:0]
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		b, found := c.encodeRune(r)
		if !found {
			return nil, untranslatable(text[:size], UTF8, c)
		}
		encoded, text = append(encoded, b), text[size:]
	}
	return encoded, nil
}

// EncodeLossy converts a message or a label, with a question mark for each character that the encoding lacks.
func (c *Charset) EncodeLossy(text string) string {
	if c.table == nil {
		return text
	}
	encoded := make([]byte, 0, len(text))
	for _, r := range text {
		b, found := c.encodeRune(r)
		if !found {
			b = '?'
		}
		encoded = append(encoded, b)
	}
	return string(encoded)
}

func (c *Charset) encodeRune(r rune) (byte, bool) {
	if r < utf8.RuneSelf || c.controls && r < 0xa0 {
		return byte(r), true
	}
	return c.table.EncodeRune(r)
}

// validPrefix returns data up to a zero byte or anything that is not UTF-8.
func validPrefix(data []byte) ([]byte, error) {
	if utf8.Valid(data) && bytes.IndexByte(data, 0) < 0 {
		return data, nil
	}
	for at := 0; ; {
		r, size := utf8.DecodeRune(data[at:])
		if r == 0 || r == utf8.RuneError && size == 1 {
			return data[:at], invalidSequence(UTF8.Name, data[at:min(at+claimedLength(data[at]), len(data))])
		}
		at += size
	}
}

// claimedLength is the length of the UTF-8 sequence that lead announces.
func claimedLength(lead byte) int {
	switch {
	case lead&0xe0 == 0xc0:
		return 2
	case lead&0xf0 == 0xe0:
		return 3
	case lead&0xf8 == 0xf0:
		return 4
	}
	return 1
}

func invalidSequence(encoding string, sequence []byte) error {
	return pgerr.New(codes.CharacterNotInRepertoire, `invalid byte sequence for encoding "%s": %s`, encoding, hexBytes(sequence))
}

func untranslatable(sequence []byte, from, to *Charset) error {
	return pgerr.New(codes.UntranslatableCharacter,
		`character with byte sequence %s in encoding "%s" has no equivalent in encoding "%s"`, hexBytes(sequence), from.Name, to.Name)
}

func hexBytes(sequence []byte) string { return fmt.Sprintf("% #x", sequence) }
