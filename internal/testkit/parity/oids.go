package parity

import (
	"encoding/binary"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
)

// withoutUserOIDs blanks the OIDs that each server picks for itself, in the binary form of a row or an array.
// It returns any other value as it is.
func withoutUserOIDs(value []byte) []byte {
	for _, isArray := range []bool{false, true} {
		if blanked, fits := blankOIDs(append([]byte(nil), value...), isArray); fits {
			return blanked
		}
	}
	return value
}

func blankOIDs(value []byte, isArray bool) (blanked []byte, fits bool) {
	rest, fits := value, true
	next := func(size int) []byte {
		if fits = fits && size <= len(rest); !fits {
			return make([]byte, 4)
		}
		taken := rest[:size]
		rest = rest[size:]
		return taken
	}
	word := func() int { return int(int32(binary.BigEndian.Uint32(next(4)))) }
	blankOID := func() {
		if oid := next(4); binary.BigEndian.Uint32(oid) >= uint32(catalog.FirstUserOID) {
			clear(oid)
		}
	}
	count := word()
	if dims := count; isArray {
		clear(next(4)) // The flag for NULLs tells how Postgres happened to build it.
		blankOID()
		for count = min(dims, 1); dims > 0 && fits; dims-- {
			count *= word()
			word()
		}
	}
	for ; count > 0 && fits; count-- {
		if !isArray {
			blankOID()
		}
		member := next(max(word(), 0))
		copy(member, withoutUserOIDs(member))
	}
	return value, fits && len(rest) == 0
}
