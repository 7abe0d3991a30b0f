// Package hashfn implements the hash functions of text and integers, from which applications make the keys of advisory locks.
// They are Bob Jenkins's lookup3 as Postgres varies it on a little-endian machine.
package hashfn

import (
	"encoding/binary"
	"math/bits"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func init() {
	for name, bytesOf := range map[string]func(pgtypes.Value) string{
		"text": pgtypes.Value.Text, "name": pgtypes.Value.Text, "bpchar": func(v pgtypes.Value) string { return strings.TrimRight(v.Text(), " ") },
		"int2": integerBytes, "int4": integerBytes, "int8": integerBytes,
	} {
		pgfunc.RegisterOwnScalar("hash"+name+"("+name+")", func(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
			return pgtypes.IntValue(int64(int32(hash(bytesOf(args[0]), 0)))), nil
		})
		pgfunc.RegisterOwnScalar("hash"+name+"extended("+name+",int8)", func(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
			return pgtypes.IntValue(int64(hash(bytesOf(args[0]), uint64(args[1].Int())))), nil
		})
	}
}

// integerBytes folds an integer into 32 bits, in a way that leaves those that fit unchanged.
func integerBytes(v pgtypes.Value) string {
	n := v.Int()
	return string(binary.LittleEndian.AppendUint32(nil, uint32(n^n>>32^n>>63)))
}

type state [3]uint32

func hash(data string, seed uint64) uint64 {
	const blockSize = 12
	start := 0x9e3779b9 + uint32(len(data)) + 3923095
	s := state{start, start, start}
	if seed != 0 {
		s[0] += uint32(seed >> 32)
		s[1] += uint32(seed)
		s.mix()
	}
	var block [blockSize]byte
	for ; len(data) >= blockSize; data = data[blockSize:] {
		copy(block[:], data)
		s.add(block)
		s.mix()
	}
	block = [blockSize]byte{}
	copy(block[9:], data[copy(block[:8], data):]) // The last word's lowest byte stays empty.
	s.add(block)
	s.finish()
	return uint64(s[1])<<32 | uint64(s[2])
}

func (s *state) add(block [12]byte) {
	for i := range s {
		s[i] += binary.LittleEndian.Uint32(block[4*i:])
	}
}

func (s *state) mix() {
	for i, rotation := range [...]int{4, 6, 8, 16, 19, 4} {
		this, next, previous := i%3, (i+1)%3, (i+2)%3
		s[this] = (s[this] - s[previous]) ^ bits.RotateLeft32(s[previous], rotation)
		s[previous] += s[next]
	}
}

func (s *state) finish() {
	for i, rotation := range [...]int{14, 11, 25, 16, 4, 14, 24} {
		this, previous := (i+2)%3, (i+1)%3
		s[this] = (s[this] ^ s[previous]) - bits.RotateLeft32(s[previous], rotation)
	}
}
