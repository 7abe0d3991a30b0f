package pgtypes

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

// literalSpace is the white space of array and record literals.
const literalSpace = " \t\n\r\v\f"

func isLiteralSpace(c byte) bool { return c == ' ' || c >= '\t' && c <= '\r' }

// isVector reports whether t is written with spaces and numbered from zero.
func isVector(t Type) bool { return t.OID == Int2VectorOID || t.OID == OidVectorOID }

// readArray splits an array's text and reads each element with parseElem.
func readArray(t Type, text string, parseElem func(string) (Value, error)) (Array, error) {
	var a Array
	if isVector(t) {
		for field := range strings.FieldsSeq(text) {
			a.Elems = append(a.Elems, TextValue(field))
		}
		a.Dims = []Dim{{Length: len(a.Elems)}}
	} else {
		var err error
		if a, err = (&arrayReader{literal: text}).read(); err != nil {
			return Array{}, err
		}
	}
	for i, raw := range a.Elems {
		if raw.IsNull() {
			continue
		}
		var err error
		if a.Elems[i], err = parseElem(raw.text); err != nil {
			return Array{}, err
		}
	}
	return a, nil
}

// arrayReader splits an array literal into its shape and its elements' texts.
type arrayReader struct {
	literal string
	pos     int
	elems   []Value
}

func (r *arrayReader) malformed(detail string, args ...any) error {
	return pgerr.New(codes.InvalidTextRepresentation, `malformed array literal: "%s"`, r.literal).WithDetail(detail, args...)
}

// unexpected reports what stands at the current position.
func (r *arrayReader) unexpected() error {
	switch c := r.peek(); c {
	case 0:
		return r.malformed("Unexpected end of input.")
	case '{', '}', ',', '\\':
		return r.malformed(`Unexpected "%c" character.`, c)
	}
	return r.malformed("Unexpected array element.")
}

func (r *arrayReader) peek() byte {
	if r.pos < len(r.literal) {
		return r.literal[r.pos]
	}
	return 0
}

func (r *arrayReader) accept(c byte) bool {
	if r.peek() != c {
		return false
	}
	r.pos++
	return true
}

func (r *arrayReader) skipSpace() {
	for isLiteralSpace(r.peek()) {
		r.pos++
	}
}

func (r *arrayReader) read() (Array, error) {
	declared, err := r.declaredDims()
	if err != nil {
		return Array{}, err
	}
	r.literal, r.pos = r.literal[r.pos:], 0
	r.elems = make([]Value, 0, min(strings.Count(r.literal, ",")+1, 1024))
	dims, err := r.list(1)
	if err != nil {
		return Array{}, err
	}
	if r.skipSpace(); r.pos < len(r.literal) {
		return Array{}, r.malformed("Junk after closing right brace.")
	}
	if declared != nil {
		if !slices.EqualFunc(declared, dims, func(a, b Dim) bool { return a.Length == b.Length }) {
			return Array{}, r.malformed("Specified array dimensions do not match array contents.")
		}
		dims = declared
	}
	if size, err := arraySize(dims); size == 0 {
		if err == nil && slices.ContainsFunc(dims, func(d Dim) bool { return d.Length > 1 }) {
			err = r.malformed(`Unexpected "}" character.`)
		}
		return Array{}, err
	}
	return Array{Dims: dims, Elems: r.elems}, nil
}

// declaredDims reads the optional [lower:upper]...= prefix, and stops at the opening brace.
func (r *arrayReader) declaredDims() ([]Dim, error) {
	var dims []Dim
	for r.skipSpace(); r.accept('['); r.skipSpace() {
		if len(dims) == MaxArrayDims {
			return nil, TooManyDims(len(dims) + 1)
		}
		lower := 1
		upper, found := r.bound()
		if !found {
			return nil, r.malformed(`"[" must introduce explicitly-specified array dimensions.`)
		}
		if r.accept(':') {
			lower = upper
			if upper, found = r.bound(); !found {
				return nil, r.malformed("Missing array dimension value.")
			}
		}
		if !r.accept(']') {
			return nil, r.malformed(`Missing "]" after array dimensions.`)
		}
		if upper < lower {
			return nil, pgerr.New(codes.ArraySubscript, "upper bound cannot be less than lower bound")
		}
		dims = append(dims, Dim{Length: upper - lower + 1, Lower: lower})
	}
	if dims != nil && !r.accept('=') {
		return nil, r.malformed(`Missing "=" after array dimensions.`)
	}
	switch r.skipSpace(); {
	case r.peek() == '{':
		return dims, nil
	case dims == nil:
		return nil, r.malformed(`Array value must start with "{" or dimension information.`)
	}
	return nil, r.malformed(`Array contents must start with "{".`)
}

func (r *arrayReader) bound() (n int, found bool) {
	start := r.pos
	for strings.IndexByte("+-0123456789", r.peek()) >= 0 {
		r.pos++
	}
	// Postgres reads as much of the run as is a number, and takes zero if none is.
	var parsed int32
	_, _ = fmt.Sscanf(r.literal[start:r.pos], "%d", &parsed)
	return int(parsed), r.pos > start
}

// list reads one pair of braces and returns the shape of what it holds.
func (r *arrayReader) list(depth int) ([]Dim, error) {
	if depth > MaxArrayDims {
		return nil, TooManyDims(depth)
	}
	r.pos++
	if r.skipSpace(); r.accept('}') {
		return []Dim{{Lower: 1}}, nil
	}
	nested := r.peek() == '{'
	var inner []Dim
	for count := 1; ; count++ {
		if r.skipSpace(); nested != (r.peek() == '{') {
			return nil, r.unexpected()
		}
		if nested {
			shape, err := r.list(depth + 1)
			if err != nil {
				return nil, err
			}
			if count > 1 && !slices.Equal(shape, inner) {
				return nil, r.malformed("Multidimensional arrays must have sub-arrays with matching dimensions.")
			}
			inner = shape
		} else if err := r.element(); err != nil {
			return nil, err
		}
		if r.skipSpace(); r.accept('}') {
			return append([]Dim{{Length: count, Lower: 1}}, inner...), nil
		}
		if !r.accept(',') {
			return nil, r.unexpected()
		}
	}
}

func (r *arrayReader) element() error {
	quoted := r.accept('"')
	start, end, escaped := r.pos, r.pos, false
	for ; r.pos < len(r.literal); r.pos++ {
		c := r.literal[r.pos]
		if c == '"' || !quoted && (c == ',' || c == '{' || c == '}') {
			break
		}
		if c == '\\' {
			r.pos++
			escaped = true
		}
		if quoted || !isLiteralSpace(c) {
			end = r.pos + 1
		}
	}
	if r.pos >= len(r.literal) || !quoted && end == start {
		return r.unexpected()
	}
	text := r.literal[start:end]
	if quoted {
		r.pos++
	}
	switch {
	case escaped:
		r.elems = append(r.elems, TextValue(dropBackslashes(text)))
	case !quoted && strings.EqualFold(text, "NULL"):
		r.elems = append(r.elems, Null)
	default:
		r.elems = append(r.elems, TextValue(text))
	}
	return nil
}

func dropBackslashes(text string) string {
	plain := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' {
			i++
		}
		plain = append(plain, text[i])
	}
	return string(plain)
}

func (a Array) appendText(dst []byte, env *Env, t Type) []byte {
	elem, _ := t.Elem()
	if isVector(t) {
		for i, v := range a.Elems {
			if i > 0 {
				dst = append(dst, ' ')
			}
			dst = AppendText(dst, env, elem, v)
		}
		return dst
	}
	if len(a.Elems) == 0 {
		return append(dst, "{}"...)
	}
	if slices.ContainsFunc(a.Dims, func(d Dim) bool { return d.Lower != 1 }) {
		dst = append(a.AppendBounds(dst), '=')
	}
	return a.appendBraces(dst, env, elem)
}

// AppendBounds appends the dimensions as [1:2][0:4].
func (a Array) AppendBounds(dst []byte) []byte {
	for _, dim := range a.Dims {
		dst = strconv.AppendInt(append(dst, '['), int64(dim.Lower), 10)
		dst = strconv.AppendInt(append(dst, ':'), int64(dim.Upper()), 10)
		dst = append(dst, ']')
	}
	return dst
}

// Sub returns the i-th (from zero) subarray along the first dimension. With one dimension, that is
// a single element and no Dims.
func (a Array) Sub(i int) Array {
	stride := len(a.Elems) / a.Dims[0].Length
	return Array{Dims: a.Dims[1:], Elems: a.Elems[i*stride : (i+1)*stride]}
}

func (a Array) appendBraces(dst []byte, env *Env, elem Type) []byte {
	if len(a.Dims) == 0 {
		return appendElement(dst, env, elem, a.Elems[0])
	}
	dst = append(dst, '{')
	for i := range a.Dims[0].Length {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = a.Sub(i).appendBraces(dst, env, elem)
	}
	return append(dst, '}')
}

func appendElement(dst []byte, env *Env, elem Type, v Value) []byte {
	if v.IsNull() {
		return append(dst, "NULL"...)
	}
	start := len(dst)
	dst = AppendText(dst, env, elem, v)
	if text := dst[start:]; !needsQuotes(text, `{}`) && (len(text) != 4 || !strings.EqualFold(string(text), "NULL")) {
		return dst
	}
	text := string(dst[start:])
	dst = append(dst[:start], '"')
	for i := range len(text) {
		if text[i] == '"' || text[i] == '\\' {
			dst = append(dst, '\\')
		}
		dst = append(dst, text[i])
	}
	return append(dst, '"')
}

// needsQuotes reports whether a member's text would be misread between that pair of brackets.
func needsQuotes(text []byte, brackets string) bool {
	for _, c := range text {
		if c == '"' || c == '\\' || c == ',' || c == brackets[0] || c == brackets[1] || isLiteralSpace(c) {
			return true
		}
	}
	return len(text) == 0
}
