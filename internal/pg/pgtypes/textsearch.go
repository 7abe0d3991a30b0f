package pgtypes

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"hash/crc32"
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/textsearch"
)

// The types of text search.
const (
	TSVectorOID  OID = 3614
	TSQueryOID   OID = 3615
	RegConfigOID OID = 3734
)

func init() {
	codecs[TSVectorOID] = &codec{parse: parseVector, format: formatVerbatim, decode: decodeVector, encode: encodeVector, key: vectorKey}
	codecs[TSQueryOID] = &codec{parse: parseQuery, format: formatQuery, decode: decodeQuery, encode: encodeQuery, key: queryKey}
}

// FindSearchConfig reads the name of a text search configuration.
func FindSearchConfig(text string) (textsearch.Config, error) {
	schema, name, err := SplitName(text)
	if err != nil {
		return textsearch.Config{}, err
	}
	if schema != "" && schema != "pg_catalog" {
		name = schema + "." + name
	}
	return textsearch.ConfigNamed(name)
}

// VectorValue wraps the outcome of making a tsvector.
func VectorValue(v textsearch.Vector, err error) (Value, error) { return TextValue(v.String()), err }

// Vector unwraps a tsvector.
func (v Value) Vector() textsearch.Vector { return textsearch.UnpackVector(v.text, nil) }

// QueryValue wraps the outcome of making a tsquery. Its text has more parentheses than Postgres prints, to keep its shape.
func QueryValue(q *textsearch.Query, err error) (Value, error) { return TextValue(q.Exact()), err }

// UnpackQuery reads a tsquery that is not NULL.
func UnpackQuery(v Value) (*textsearch.Query, error) { return textsearch.ParseQuery(v.text) }

func parseVector(_ *Env, _ Type, text string) (Value, error) {
	v, err := textsearch.ParseVector(text)
	return VectorValue(v, cmp.Or(CheckEncoding(text), err))
}

func parseQuery(_ *Env, _ Type, text string) (Value, error) {
	q, err := textsearch.ParseQuery(text)
	return QueryValue(q, cmp.Or(CheckEncoding(text), err))
}

func formatQuery(dst []byte, _ *Env, _ Type, v Value) []byte {
	if q, err := UnpackQuery(v); err == nil {
		return append(dst, q.String()...)
	}
	return append(dst, v.text...)
}

func encodeVector(dst []byte, _ Type, v Value) []byte {
	vector := v.Vector()
	dst = appendWord(dst, len(vector))
	for _, l := range vector {
		dst = binary.BigEndian.AppendUint16(append(append(dst, l.Word...), 0), uint16(len(l.Positions)))
		for _, p := range l.Positions {
			dst = binary.BigEndian.AppendUint16(dst, uint16(p))
		}
	}
	return dst
}

// small reads an unsigned integer of one or two bytes.
func (r *memberReader) small(size int) (n int) {
	if len(r.data) < size {
		r.fail(codes.ProtocolViolation, "insufficient data left in message")
	}
	for ; r.err == nil && size > 0; size-- {
		n, r.data = n<<8|int(r.data[0]), r.data[1:]
	}
	return n
}

// lexeme reads a text that ends with a zero.
func (r *memberReader) lexeme() string {
	word, rest, ended := bytes.Cut(r.data, []byte{0})
	if r.data = rest; !ended {
		r.fail(codes.ProtocolViolation, "invalid string in message")
	} else if len(word) == 0 {
		r.fail(codes.FeatureNotSupported, "an empty lexeme is not supported")
	} else if len(word) > textsearch.MaxLexeme {
		r.fail(codes.Internal, "invalid text search value: lexeme too long")
	}
	r.err = cmp.Or(r.err, CheckEncoding(string(word)))
	return string(word)
}

func decodeVector(_ *Env, _ Type, data []byte) (Value, error) {
	r := memberReader{data: data}
	count := r.word()
	if count < 0 {
		r.fail(codes.Internal, "invalid size of tsvector")
	}
	var lexemes []textsearch.Lexeme
	for len(lexemes) < count && r.err == nil {
		l, last := textsearch.Lexeme{Word: r.lexeme()}, 0
		positions := r.small(2)
		if positions > textsearch.MaxPositions {
			r.fail(codes.Internal, "unexpected number of tsvector positions")
		}
		for len(l.Positions) < positions && r.err == nil {
			p := textsearch.Position(r.small(2))
			if p.Place() <= last {
				r.fail(codes.Internal, "position information is misordered")
			}
			l.Positions, last = append(l.Positions, p), p.Place()
		}
		lexemes = append(lexemes, l)
	}
	if err := r.finish(); err != nil {
		return Null, err
	}
	return VectorValue(textsearch.NewVector(lexemes))
}

// The kinds of item in a tsquery's binary form.
const queryOperand, queryOperator = 1, 2

func encodeQuery(dst []byte, _ Type, v Value) []byte {
	q, _ := UnpackQuery(v)
	nodes := q.Nodes()
	dst = appendWord(dst, len(nodes))
	for _, node := range nodes {
		if node.Op == textsearch.Operand {
			dst = append(append(append(dst, queryOperand, node.Weights, byte(BoolValue(node.Prefix).word)), node.Word...), 0)
		} else if dst = append(dst, queryOperator, byte(node.Op)); node.Op == textsearch.Phrase {
			dst = binary.BigEndian.AppendUint16(dst, uint16(node.Distance))
		}
	}
	return dst
}

func decodeQuery(_ *Env, _ Type, data []byte) (Value, error) {
	r := memberReader{data: data}
	var nodes []textsearch.Query
	for count := uint32(r.word()); uint32(len(nodes)) < count && r.err == nil; {
		nodes = append(nodes, r.queryNode())
	}
	var built []*textsearch.Query
	pop := func() (q *textsearch.Query) {
		if len(built) == 0 {
			r.fail(codes.Internal, "malformed tsquery: operand not found")
			return nil
		}
		q, built = built[len(built)-1], built[:len(built)-1]
		return q
	}
	for _, node := range slices.Backward(nodes) {
		q := &node
		if node.Op != textsearch.Operand {
			if node.Right = pop(); node.Op != textsearch.Not {
				node.Left = pop()
			}
			var err error
			q, err = textsearch.Join(node.Op, node.Left, node.Right, node.Distance)
			r.err = cmp.Or(r.err, err)
		}
		built = append(built, q)
	}
	if len(built) > 1 {
		r.fail(codes.Internal, "malformed tsquery: extra nodes")
	}
	if err := r.finish(); err != nil || len(built) == 0 {
		return TextValue(""), err
	}
	return QueryValue(built[0], nil)
}

func (r *memberReader) queryNode() (node textsearch.Query) {
	switch kind := r.small(1); kind {
	case queryOperand:
		if node.Weights, node.Prefix, node.Word = uint8(r.small(1)), r.small(1) != 0, r.lexeme(); node.Weights > 0xf {
			r.fail(codes.Internal, "invalid tsquery: invalid weight bitmap")
		}
	case queryOperator:
		if node.Op = textsearch.Operator(r.small(1)); node.Op < textsearch.Not || node.Op > textsearch.Phrase {
			r.fail(codes.Internal, "invalid tsquery: unrecognized operator type %d", node.Op)
		} else if node.Op == textsearch.Phrase {
			node.Distance = int16(r.small(2))
			r.err = cmp.Or(r.err, textsearch.CheckDistance(int64(node.Distance)))
		}
	default:
		r.err = cmp.Or[error](r.err, pgerr.New(codes.Internal, "unrecognized tsquery node type: %d", kind))
	}
	return node
}

// vectorKey follows Postgres's order, in which the size of the stored form comes first, and most numbers fall.
func vectorKey(dst []byte, _ *Env, _ Type, v Value) []byte {
	const entrySize = 4
	vector := v.Vector()
	dst = appendWord(appendWord(dst, entrySize*len(vector)+vector.Size()), len(vector))
	for _, l := range vector {
		dst = appendWord(appendStringKey(append(dst, byte(BoolValue(l.Positions == nil).word)), Canonical, l.Word), ^len(l.Positions))
		for _, p := range l.Positions {
			dst = appendWord(dst, ^(p.Place()<<2 | int(p.Weight())))
		}
	}
	return dst
}

// queryKey follows Postgres's order, which is by size and then by checksums, and overlooks weights and stars.
func queryKey(dst []byte, _ *Env, _ Type, v Value) []byte {
	q, err := UnpackQuery(v)
	if err != nil {
		return appendMalformedKey(dst, v)
	}
	nodes, size := q.Nodes(), 0
	for _, node := range nodes {
		size += len(node.Word)
	}
	return appendNodeKey(appendWord(appendWord(dst, len(nodes)), size+countOperands(nodes)), q)
}

func countOperands(nodes []*textsearch.Query) int {
	return len(slices.DeleteFunc(nodes, func(node *textsearch.Query) bool { return node.Op != textsearch.Operand }))
}

func appendNodeKey(dst []byte, q *textsearch.Query) []byte {
	switch {
	case q == nil:
		return dst
	case q.Op == textsearch.Operand:
		return appendStringKey(appendIntKey(append(dst, 0xff), -int64(int32(LegacyCRC(q.Word)))), Canonical, q.Word)
	}
	return appendWord(appendNodeKey(appendNodeKey(append(dst, ^byte(q.Op)), q.Right), q.Left), ^int(q.Distance))
}

// LegacyCRC is Postgres's old checksum, which uses CRC-32's table with the bits in the other order.
func LegacyCRC(text string) uint32 {
	sum := ^uint32(0)
	for i := range len(text) {
		sum = crc32.IEEETable[byte(sum>>24)^text[i]] ^ sum<<8
	}
	return ^sum
}
