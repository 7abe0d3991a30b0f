// Package netfn implements Postgres's functions of inet and cidr.
package netfn

import (
	"math/big"
	"net/netip"
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

var inet, cidr = pgtypes.Of(pgtypes.InetOID), pgtypes.Of(pgtypes.CidrOID)

func init() {
	pgfunc.RegisterComparisons("network_", "inet")
	for signature, f := range map[string]func(netip.Prefix) pgtypes.Value{
		"host(inet)":    func(n netip.Prefix) pgtypes.Value { return pgtypes.TextValue(pgtypes.AddressText(n.Addr())) },
		"text(inet)":    func(n netip.Prefix) pgtypes.Value { return pgtypes.TextValue(pgtypes.NetworkText(n)) },
		"abbrev(inet)":  func(n netip.Prefix) pgtypes.Value { return pgtypes.NetworkValue(inet, n) },
		"abbrev(cidr)":  func(n netip.Prefix) pgtypes.Value { return pgtypes.TextValue(abbreviate(n)) },
		"masklen(inet)": func(n netip.Prefix) pgtypes.Value { return pgtypes.IntValue(int64(n.Bits())) },
		"family(inet)":  family,
		"network(inet)": asCidr,
		"cidr(inet)":    asCidr,
		"broadcast(inet)": func(n netip.Prefix) pgtypes.Value {
			return asInet(combine(n.Addr(), hostMask(n), func(a, b byte) byte { return a | b }), n.Bits())
		},
		"hostmask(inet)": func(n netip.Prefix) pgtypes.Value { return asInet(hostMask(n), n.Addr().BitLen()) },
		"netmask(inet)":  func(n netip.Prefix) pgtypes.Value { return asInet(invert(hostMask(n)), n.Addr().BitLen()) },
		"inetnot(inet)":  func(n netip.Prefix) pgtypes.Value { return asInet(invert(n.Addr()), n.Bits()) },
	} {
		pgfunc.RegisterScalar(signature, unary(f))
	}
	for name, holds := range map[string]func(a, b netip.Prefix) bool{
		"network_sub":      func(a, b netip.Prefix) bool { return a.Bits() > b.Bits() && a.Overlaps(b) },
		"network_subeq":    func(a, b netip.Prefix) bool { return a.Bits() >= b.Bits() && a.Overlaps(b) },
		"network_sup":      func(a, b netip.Prefix) bool { return a.Bits() < b.Bits() && a.Overlaps(b) },
		"network_supeq":    func(a, b netip.Prefix) bool { return a.Bits() <= b.Bits() && a.Overlaps(b) },
		"network_overlap":  func(a, b netip.Prefix) bool { return a.Overlaps(b) },
		"inet_same_family": sameFamily,
	} {
		registerBinary(name, func(a, b netip.Prefix) (pgtypes.Value, error) { return pgtypes.BoolValue(holds(a, b)), nil })
	}
	registerBinary("inetand", bitwise("AND", func(a, b byte) byte { return a & b }))
	registerBinary("inetor", bitwise("OR", func(a, b byte) byte { return a | b }))
	registerBinary("inetmi", distance)
	registerBinary("inet_merge", merge)
	pgfunc.RegisterScalar("set_masklen(inet,int4)", setMaskLength)
	pgfunc.RegisterScalar("set_masklen(cidr,int4)", setMaskLength)
	pgfunc.RegisterScalar("inetpl(inet,int8)", func(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) { return add(args[0], args[1].Int()) })
	pgfunc.RegisterScalar("int8pl_inet(int8,inet)", func(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) { return add(args[1], args[0].Int()) })
	pgfunc.RegisterScalar("inetmi_int8(inet,int8)", func(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) { return add(args[0], -args[1].Int()) })
	pgfunc.RegisterCaster(castFor)
}

func unary(f func(netip.Prefix) pgtypes.Value) pgfunc.Scalar {
	return func(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
		network, err := pgtypes.UnpackNetwork(args[0])
		if err != nil {
			return pgtypes.Null, err
		}
		return f(network), nil
	}
}

func registerBinary(name string, f func(a, b netip.Prefix) (pgtypes.Value, error)) {
	pgfunc.RegisterScalar(name+"(inet,inet)", func(_ *pgfunc.Call, args []pgtypes.Value) (_ pgtypes.Value, err error) {
		var networks [2]netip.Prefix
		for i := range networks {
			if networks[i], err = pgtypes.UnpackNetwork(args[i]); err != nil {
				return pgtypes.Null, err
			}
		}
		return f(networks[0], networks[1])
	})
}

// castFor has the casts to text, which show the mask even of a single host.
func castFor(from, to pgtypes.Type, explicit bool) pgfunc.Scalar {
	switch {
	case from.OID != inet.OID && from.OID != cidr.OID:
	case to.OID == cidr.OID:
		return unary(asCidr)
	case to.OID == inet.OID:
		return unary(func(n netip.Prefix) pgtypes.Value { return pgtypes.NetworkValue(inet, n) })
	case to.IsString() && to.OID != pgtypes.NameOID || to.IsCitext():
		return func(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
			network, err := pgtypes.UnpackNetwork(args[0])
			if err != nil {
				return pgtypes.Null, err
			}
			return pgtypes.Fit(to, pgtypes.TextValue(pgtypes.NetworkText(network)), explicit)
		}
	}
	return nil
}

func asCidr(n netip.Prefix) pgtypes.Value { return pgtypes.NetworkValue(cidr, n.Masked()) }

func asInet(address netip.Addr, bits int) pgtypes.Value {
	return pgtypes.NetworkValue(inet, netip.PrefixFrom(address, bits))
}

func family(n netip.Prefix) pgtypes.Value {
	if n.Addr().Is4() {
		return pgtypes.IntValue(4)
	}
	return pgtypes.IntValue(6)
}

func sameFamily(a, b netip.Prefix) bool { return a.Addr().Is4() == b.Addr().Is4() }

// combine works byte by byte on two addresses of one family.
func combine(a, b netip.Addr, op func(a, b byte) byte) netip.Addr {
	bytes := a.AsSlice()
	for i, other := range b.AsSlice() {
		bytes[i] = op(bytes[i], other)
	}
	address, _ := netip.AddrFromSlice(bytes)
	return address
}

func invert(address netip.Addr) netip.Addr {
	return combine(address, address, func(a, _ byte) byte { return ^a })
}

func hostMask(n netip.Prefix) netip.Addr {
	ones, _ := netip.AddrFromSlice(slices.Repeat([]byte{0xff}, n.Addr().BitLen()/8))
	return invert(netip.PrefixFrom(ones, n.Bits()).Masked().Addr())
}

func invalid(format string, args ...any) (pgtypes.Value, error) {
	return pgtypes.Null, pgerr.New(codes.InvalidParameterValue, format, args...)
}

func outOfRange() (pgtypes.Value, error) {
	return pgtypes.Null, pgerr.New(codes.NumericValueOutOfRange, "result is out of range")
}

func bitwise(name string, op func(a, b byte) byte) func(a, b netip.Prefix) (pgtypes.Value, error) {
	return func(a, b netip.Prefix) (pgtypes.Value, error) {
		if !sameFamily(a, b) {
			return invalid("cannot %s inet values of different sizes", name)
		}
		return asInet(combine(a.Addr(), b.Addr(), op), max(a.Bits(), b.Bits())), nil
	}
}

func merge(a, b netip.Prefix) (pgtypes.Value, error) {
	if !sameFamily(a, b) {
		return invalid("cannot merge addresses from different families")
	}
	both := netip.PrefixFrom(a.Addr(), min(a.Bits(), b.Bits()))
	for !both.Overlaps(b) {
		both = netip.PrefixFrom(a.Addr(), both.Bits()-1)
	}
	return asCidr(both), nil
}

func setMaskLength(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	network, err := pgtypes.UnpackNetwork(args[0])
	if err != nil {
		return pgtypes.Null, err
	}
	bits := int(args[1].Int())
	if bits == -1 {
		bits = network.Addr().BitLen()
	}
	switch network = netip.PrefixFrom(network.Addr(), bits); {
	case !network.IsValid():
		return invalid("invalid mask length: %d", bits)
	case call.Result.OID == cidr.OID:
		return asCidr(network), nil
	}
	return pgtypes.NetworkValue(inet, network), nil
}

func numberOf(n netip.Prefix) *big.Int { return new(big.Int).SetBytes(n.Addr().AsSlice()) }

func add(v pgtypes.Value, offset int64) (pgtypes.Value, error) {
	network, err := pgtypes.UnpackNetwork(v)
	if err != nil {
		return pgtypes.Null, err
	}
	sum, bits := new(big.Int).Add(numberOf(network), big.NewInt(offset)), network.Addr().BitLen()
	if sum.Sign() < 0 || sum.BitLen() > bits {
		return outOfRange()
	}
	address, _ := netip.AddrFromSlice(sum.FillBytes(make([]byte, bits/8)))
	return asInet(address, network.Bits()), nil
}

// distance subtracts as Postgres does, for which the last IPv6 address lies just before the first.
func distance(a, b netip.Prefix) (pgtypes.Value, error) {
	if !sameFamily(a, b) {
		return invalid("cannot subtract inet values of different sizes")
	}
	difference := new(big.Int).Sub(numberOf(a), numberOf(b))
	if whole := new(big.Int).Lsh(big.NewInt(1), 128); difference.BitLen() == 128 {
		difference.Sub(difference, whole.Mul(whole, big.NewInt(int64(difference.Sign()))))
	}
	if !difference.IsInt64() {
		return outOfRange()
	}
	return pgtypes.IntValue(difference.Int64()), nil
}
