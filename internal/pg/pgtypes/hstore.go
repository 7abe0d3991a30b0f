package pgtypes

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

func init() {
	standardCodecs[HstoreOID] = &codec{parse: parseHstore, format: formatVerbatim, decode: decodeHstore, encode: encodeHstore, key: hstoreKey}
}

// Pair is one entry of an hstore. Value is text, or NULL.
type Pair struct {
	Key   string
	Value Value
}

// Hstore is an unpacked hstore. Its keys are distinct, and ordered by length and then by bytes.
type Hstore []Pair

func comparePairs(a, b Pair) int { return cmp.Or(len(a.Key)-len(b.Key), strings.Compare(a.Key, b.Key)) }

// NewHstore sorts pairs in place, and keeps the first of those with one key.
func NewHstore(pairs []Pair) (Hstore, error) {
	// Of more pairs than this, Postgres keeps whichever its quicksort puts first.
	const stablySorted = 6
	slices.SortStableFunc(pairs, comparePairs)
	for i := 1; i < len(pairs) && len(pairs) > stablySorted; i++ {
		if pairs[i].Key == pairs[i-1].Key && pairs[i] != pairs[i-1] {
			return nil, pgerr.Unsupported("a long hstore with two values for one key")
		}
	}
	return slices.CompactFunc(pairs, func(a, b Pair) bool { return a.Key == b.Key }), nil
}

// UnpackHstore reads an hstore that is not NULL.
func UnpackHstore(v Value) (Hstore, error) { return readHstore(Canonical, v.text) }

// Find returns a key's value.
func (h Hstore) Find(key string) (v Value, found bool) {
	if at, found := slices.BinarySearchFunc(h, Pair{Key: key}, comparePairs); found {
		return h[at].Value, true
	}
	return Null, false
}

var hstoreEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// Pack returns h as a value.
func (h Hstore) Pack() Value {
	entries := make([]string, len(h))
	for i, pair := range h {
		value := "NULL"
		if !pair.Value.IsNull() {
			value = `"` + hstoreEscapes.Replace(pair.Value.text) + `"`
		}
		entries[i] = `"` + hstoreEscapes.Replace(pair.Key) + `"=>` + value
	}
	return TextValue(strings.Join(entries, ", "))
}

func parseHstore(env *Env, _ Type, text string) (Value, error) {
	h, err := readHstore(env, text)
	return h.Pack(), cmp.Or(CheckEncoding(text), err)
}

// hstoreReader reads nothing more after its first error.
type hstoreReader struct {
	env    *Env
	text   string
	at     int
	spaces string
	err    error
}

func readHstore(env *Env, text string) (Hstore, error) {
	r := &hstoreReader{env: env, text: text, spaces: " \t\n\r\f"}
	if env.Version() >= 17 {
		r.spaces = inputSpaces
	}
	var pairs []Pair
	for r.skipSpace() {
		if r.text[r.at] == '=' {
			r.fail()
		}
		key, _ := r.word('=')
		r.skipSpace()
		r.expect('=')
		r.expect('>')
		if !r.skipSpace() {
			r.fail()
		}
		pair := Pair{Key: key}
		if value, quoted := r.word(','); quoted || !strings.EqualFold(value, "NULL") {
			pair.Value = TextValue(value)
		}
		if pairs = append(pairs, pair); r.skipSpace() {
			r.expect(',')
		}
	}
	if r.err != nil {
		return nil, r.err
	}
	return NewHstore(pairs)
}

func (r *hstoreReader) more() bool { return r.err == nil && r.at < len(r.text) }

func (r *hstoreReader) atSpace() bool { return strings.IndexByte(r.spaces, r.text[r.at]) >= 0 }

// skipSpace reports whether anything follows.
func (r *hstoreReader) skipSpace() bool {
	for r.more() && r.atSpace() {
		r.at++
	}
	return r.more()
}

func (r *hstoreReader) expect(c byte) {
	if !r.more() || r.text[r.at] != c {
		r.fail()
	}
	r.at++
}

// word reads a key or a value. Without quotes it has at least one character, and ends at a space or at end.
func (r *hstoreReader) word(end byte) (text string, quoted bool) {
	if !r.more() {
		return "", false
	}
	if quoted = r.text[r.at] == '"'; quoted {
		r.at++
	}
	start, escaped := r.at, false
	for ; r.more(); r.at++ {
		c := r.text[r.at]
		if quoted && c == '"' || !quoted && r.at > start && (c == end || r.atSpace()) {
			break
		}
		if c == '\\' {
			if r.at, escaped = r.at+1, true; !r.more() {
				r.fail()
				return "", false
			}
		}
	}
	if text = r.text[start:r.at]; escaped {
		text = dropBackslashes(text)
	}
	if quoted {
		r.expect('"')
	}
	return text, quoted
}

func (r *hstoreReader) fail() {
	if r.err != nil {
		return
	}
	near, _ := utf8.DecodeRuneInString(r.text[r.at:])
	switch ended, coded := !r.more(), r.env.Version() >= 16; {
	case ended && coded:
		r.err = pgerr.New(codes.Syntax, "syntax error in hstore: unexpected end of string")
	case coded:
		r.err = pgerr.New(codes.Syntax, `syntax error in hstore, near "%c" at position %d`, near, r.at)
	case ended:
		r.err = pgerr.New(codes.Internal, "Unexpected end of string")
	default:
		r.err = pgerr.New(codes.Internal, `Syntax error near "%c" at position %d`, near, r.at)
	}
}

func encodeHstore(dst []byte, _ Type, v Value) []byte {
	h, _ := UnpackHstore(v)
	dst = appendWord(dst, len(h))
	for _, pair := range h {
		dst = appendMember(appendMember(dst, Text, TextValue(pair.Key)), Text, pair.Value)
	}
	return dst
}

func decodeHstore(env *Env, _ Type, data []byte) (Value, error) {
	r := memberReader{data: data}
	count := r.word()
	if count < 0 {
		r.fail(codes.ProgramLimitExceeded, "number of pairs (%d) exceeds the maximum allowed", count)
	}
	var pairs []Pair
	for len(pairs) < count && r.err == nil {
		key := r.member(env, Text)
		if key.IsNull() {
			r.fail(codes.NullValueNotAllowed, "null value not allowed for hstore key")
		}
		pairs = append(pairs, Pair{key.text, r.member(env, Text)})
	}
	h, err := NewHstore(pairs)
	return h.Pack(), cmp.Or(r.finish(), err)
}

// hstoreKey follows Postgres's order, which is that of its storage: all the text, and then where each part of it ends.
func hstoreKey(dst []byte, _ *Env, _ Type, v Value) []byte {
	h, err := UnpackHstore(v)
	if err != nil {
		return appendMalformedKey(dst, v)
	}
	for _, pair := range h {
		dst = append(append(dst, pair.Key...), pair.Value.text...)
	}
	dst = appendWord(append(dst, 0), len(h))
	for _, pair := range h {
		dst = append(appendWord(appendWord(dst, len(pair.Key)), len(pair.Value.text)), byte(BoolValue(pair.Value.IsNull()).word))
	}
	return dst
}
