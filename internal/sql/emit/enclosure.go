package emit

import (
	"math"
	"net/netip"
	"strconv"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/derive"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// These test a range, a network or a path against a constant one, by something derived that suits any constant.

func enclosureFunctions() map[string]rule {
	const overlaps, encloses, within = "($1 <= $4 AND $3 <= $2)", "($1 <= $3 AND $4 <= $2)", "($3 <= $1 AND $2 <= $4)"
	return map[string]rule{
		"range_overlaps(anyrange,anyrange)":            either(rangeTest(0, overlaps), rangeTest(1, overlaps)),
		"range_contains(anyrange,anyrange)":            either(rangeTest(0, encloses), rangeTest(1, within)),
		"range_contained_by(anyrange,anyrange)":        either(rangeTest(0, within), rangeTest(1, encloses)),
		"range_contains_elem(anyrange,anyelement)":     rangeTest(0, encloses),
		"elem_contained_by_range(anyelement,anyrange)": rangeTest(1, encloses),
		"network_subeq(inet,inet)":                     subnetTest(0, 0),
		"network_sub(inet,inet)":                       subnetTest(0, 1),
		"network_supeq(inet,inet)":                     subnetTest(1, 0),
		"network_sup(inet,inet)":                       subnetTest(1, 1),
		"ltree.ltree_risparent(ltree,ltree)":           descendantTest(0),
		"ltree.ltree_isparent(ltree,ltree)":            descendantTest(1),
	}
}

// place puts a bound on a scale of half steps, on which an exclusive one lies beside its value.
func place(b pgtypes.Bound) (_ int64, fits bool) {
	const farthest = math.MaxInt64 / 4
	inward := int64(1 - 2*flag(b.IsUpper))
	if b.Value.IsNull() {
		return -inward * (math.MaxInt64 - 1), true
	}
	at := b.Value.Int()
	fits = max(at, -at) < farthest && at != math.MinInt64
	if at == pgtypes.TimestampInfinity || at == pgtypes.TimestampNegInfinity { // The ends of bigint are beyond all that fits too.
		at, fits = max(min(at, farthest), -farthest), true
	}
	return 2*at + inward*int64(flag(!b.Inclusive)), fits
}

// ends returns the places of a range's bounds, or twice that of an element. An empty range ends before all others begin.
func ends(t pgtypes.Type, v pgtypes.Value) (places [2]int64, err error) {
	r := pgtypes.Range{Lower: pgtypes.Bound{Value: v, Inclusive: true}, Upper: pgtypes.Bound{Value: v, Inclusive: true, IsUpper: true}}
	if _, isRange := t.Subtype(); isRange {
		if r, err = pgtypes.UnpackRange(t, v); err != nil || r.Empty {
			return [2]int64{math.MaxInt64, -math.MaxInt64}, err
		}
	}
	for i, bound := range []pgtypes.Bound{r.Lower, r.Upper} {
		var fits bool
		if places[i], fits = place(bound); !fits {
			return places, derive.ErrMisfit
		}
	}
	return places, nil
}

func endStep(t pgtypes.Type, end int) *step {
	s := strictStep(pgtypes.Int8, func(_ *eval.Frame, v pgtypes.Value) (pgtypes.Value, error) {
		places, err := ends(t, v)
		return pgtypes.IntValue(places[end]), err
	})
	s.label = "end " + strconv.Itoa(end)
	return s
}

// rangeTest takes a template of the ends $1 and $2 of the range at a position, and of the constant's, $3 and $4.
func rangeTest(position int, template string) rule {
	return func(p *printer, e *plan.Call, args []value) (value, bool) {
		v, other := args[position], args[1-position]
		subtype, _ := v.t.Subtype()
		known, is := p.known(other)
		if !is || known.IsNull() || known == pgtypes.EmptyRange || v.lineage() == nil || subtype.Kind() != pgtypes.KindInt {
			return value{}, false
		}
		places, err := ends(other.t, known)
		if err != nil {
			return value{}, false
		}
		stored, missing := p.recallAll(v, endStep(v.t, 0), endStep(v.t, 1))
		if stored == nil {
			return p.inGoWishing(e, args, missing), true
		}
		spelled := each(places[:], func(at int64) string { return p.literal(pgtypes.Int8, pgtypes.IntValue(at)) })
		return native(pgtypes.Bool, fill(template, append(sqlOf(stored), spelled...)...), stored...), true
	}
}

// networkBits spells a network's family, and then each of its leading bits.
func networkBits(network netip.Prefix) string {
	var bits strings.Builder
	address := network.Addr().AsSlice()
	bits.WriteByte("46"[flag(len(address) > 4)])
	for i := range network.Bits() {
		bits.WriteByte('0' + address[i/8]>>(7-i%8)&1)
	}
	return bits.String()
}

// subnetTest is for whether the network at a position lies in the constant one, and has at least that many more bits.
func subnetTest(position, narrower int) rule {
	last := textStep("bits", func(v pgtypes.Value) (pgtypes.Value, error) {
		network, err := pgtypes.UnpackNetwork(v)
		return pgtypes.TextValue(networkBits(network)), err
	})
	return func(p *printer, e *plan.Call, args []value) (value, bool) {
		known, is := p.known(args[1-position])
		if !is || known.IsNull() || args[position].lineage() == nil {
			return value{}, false
		}
		outer, err := last.apply(p.frame, known)
		if err != nil {
			return value{}, false
		}
		stored, missing := p.recallAll(args[position], last)
		if stored == nil {
			return p.inGoWishing(e, args, missing), true
		}
		return native(pgtypes.Bool, fill("(starts_with($1, $2) AND strlen($1) >= $3)",
			stored[0].sql, p.literal(pgtypes.Text, outer), strconv.Itoa(len(outer.Text())+narrower)), stored...), true
	}
}

// descendantTest is for whether the path at a position starts with the labels of the constant one.
func descendantTest(position int) rule {
	template := [...]string{"starts_with($1 || '.', $2 || '.')", "starts_with($2 || '.', $1 || '.')"}[position]
	return given(1-position, func(ancestor pgtypes.Value) bool { return ancestor.Text() != "" }, always(template))
}
