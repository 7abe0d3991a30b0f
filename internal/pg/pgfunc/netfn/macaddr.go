package netfn

import (
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func init() {
	const makerBytes = 3
	pgfunc.RegisterComparisons("macaddr_", "macaddr")
	for signature, f := range map[string]func(at int, a, b byte) byte{
		"macaddr_and(macaddr,macaddr)": func(_ int, a, b byte) byte { return a & b },
		"macaddr_or(macaddr,macaddr)":  func(_ int, a, b byte) byte { return a | b },
		"macaddr_not(macaddr)":         func(_ int, a, _ byte) byte { return ^a },
		"trunc(macaddr)": func(at int, a, _ byte) byte {
			if at < makerBytes {
				return a
			}
			return 0
		},
	} {
		pgfunc.RegisterScalar(signature, func(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
			address, other := args[0].MacAddr(), args[len(args)-1].MacAddr()
			for at := range address {
				address[at] = f(at, address[at], other[at])
			}
			return pgtypes.MacAddrValue(address), nil
		})
	}
}
