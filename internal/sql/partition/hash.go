package partition

import (
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// Postgres hashes with these two numbers. A dump puts rows straight into their partitions, so they must be the same here.
const seed, stirrer = 0x7A5B22367996DCFD, 0x49a0f4dd15e5a8e3

// hasherOf returns the function of a value and a seed that agrees with a type's own, or nil.
func hasherOf(t pgtypes.Type) pgfunc.Scalar {
	var name string
	switch t.OID {
	case pgtypes.Int2OID, pgtypes.Int4OID, pgtypes.Int8OID, pgtypes.BoolOID, pgtypes.DateOID, pgtypes.TimestampOID, pgtypes.TimestampTZOID:
		name = "hashint8extended"
	case pgtypes.TextOID, pgtypes.VarcharOID, pgtypes.ByteaOID, pgtypes.UUIDOID:
		name = "hashtextextended"
	case pgtypes.BpcharOID:
		name = "hashbpcharextended"
	default:
		return nil
	}
	return pgfunc.ScalarFor(pgsig.Procs(catalog.SystemSchema, name)[0])
}

func (s *Scheme) addHashed(child *catalog.Relation) error {
	own := child.Bound
	for _, other := range s.hashed {
		if max(own.Modulus, other.Bound.Modulus)%min(own.Modulus, other.Bound.Modulus) != 0 {
			return pgerr.New(codes.InvalidObjectDefinition, "every hash partition modulus must be a factor of the next larger modulus")
		}
	}
	for _, other := range s.hashed {
		if smaller := min(own.Modulus, other.Bound.Modulus); own.Remainder%smaller == other.Bound.Remainder%smaller {
			return overlap(child, other)
		}
	}
	s.hashed = append(s.hashed, child)
	return nil
}

func (s *Scheme) findHashed(key []pgtypes.Value) *catalog.Relation {
	var hash uint64
	for i, v := range key {
		if v.IsNull() {
			continue
		}
		if s.Types[i].OID == pgtypes.UUIDOID {
			id := v.UUID()
			v = pgtypes.TextValue(string(id[:]))
		}
		part, _ := hasherOf(s.Types[i])(&pgfunc.Call{}, []pgtypes.Value{v, pgtypes.IntValue(seed)}) // Any value has a hash.
		hash ^= uint64(part.Int()) + stirrer + hash<<54 + hash>>7
	}
	for _, child := range s.hashed {
		if hash%child.Bound.Modulus == child.Bound.Remainder {
			return child
		}
	}
	return nil
}
