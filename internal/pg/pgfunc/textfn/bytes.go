package textfn

import (
	"crypto/md5"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"hash"
	"io"
	"math/bits"
	"strconv"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func init() {
	register(mapping(func(s string) string { return hex.EncodeToString(digest(md5.New(), s)) }), "md5(text)", "md5(bytea)")
	for name, newHash := range map[string]func() hash.Hash{
		"sha224": sha256.New224, "sha256": sha256.New, "sha384": sha512.New384, "sha512": sha512.New,
	} {
		register(mapping(func(s string) string { return string(digest(newHash(), s)) }), name+"(bytea)")
	}
	register(toHex(1<<32-1), "to_hex(int4)")
	register(toHex(1<<64-1), "to_hex(int8)")
	register(measure(countBits), "bit_count(bytea)")
	register(byteField.get, "get_byte(bytea,int4)")
	register(byteField.set, "set_byte(bytea,int4,int4)")
	register(bitField.get, "get_bit(bytea,int8)")
	register(bitField.set, "set_bit(bytea,int8,int4)")
}

func digest(h hash.Hash, s string) []byte {
	_, _ = io.WriteString(h, s) // a hash never fails
	return h.Sum(nil)
}

func toHex(mask uint64) pgfunc.Scalar {
	return func(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
		return pgtypes.TextValue(strconv.FormatUint(uint64(args[0].Int())&mask, 16)), nil
	}
}

func countBits(s string) (count int) {
	for _, b := range []byte(s) {
		count += bits.OnesCount8(b)
	}
	return count
}

// fieldWidth is the number of bits that one index into a bytea addresses. Bits count from a byte's low end.
type fieldWidth int64

const (
	bitField  fieldWidth = 1
	byteField fieldWidth = 8
)

func (w fieldWidth) locate(data string, index int64) (offset int64, shift int64, err error) {
	if count := int64(len(data)) * 8 / int64(w); index < 0 || index >= count {
		return 0, 0, pgerr.New(codes.ArraySubscript, "index %d out of valid range, 0..%d", index, count-1)
	}
	return index * int64(w) / 8, index * int64(w) % 8, nil
}

func (w fieldWidth) mask() byte { return 0xff >> (8 - w) }

func (w fieldWidth) get(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	offset, shift, err := w.locate(args[0].Text(), args[1].Int())
	if err != nil {
		return pgtypes.Null, err
	}
	return pgtypes.IntValue(int64(args[0].Text()[offset] >> shift & w.mask())), nil
}

func (w fieldWidth) set(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	offset, shift, err := w.locate(args[0].Text(), args[1].Int())
	if err != nil {
		return pgtypes.Null, err
	}
	field := args[2].Int()
	if w == bitField && field != 0 && field != 1 {
		return pgtypes.Null, pgerr.New(codes.InvalidParameterValue, "new bit must be 0 or 1")
	}
	data := []byte(args[0].Text())
	data[offset] = data[offset]&^(w.mask()<<shift) | byte(field)<<shift
	return pgtypes.TextValue(string(data)), nil
}
