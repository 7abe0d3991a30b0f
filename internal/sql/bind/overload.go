package bind

import (
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// The pseudo-types that a function's parameters and result may have.
const (
	anyOID                     pgtypes.OID = 2276
	anyArrayOID                pgtypes.OID = 2277
	anyElementOID              pgtypes.OID = 2283
	anyNonArrayOID             pgtypes.OID = 2776
	anyEnumOID                 pgtypes.OID = 3500
	anyRangeOID                pgtypes.OID = 3831
	anyMultirangeOID           pgtypes.OID = 4537
	anyCompatibleMultirangeOID pgtypes.OID = 4538
	anyCompatibleRangeOID      pgtypes.OID = 5080
	anyCompatibleOID           pgtypes.OID = 5077
	anyCompatibleArrayOID      pgtypes.OID = 5078
	anyCompatibleNonArrayOID   pgtypes.OID = 5079
)

// candidate is one way to read a call: a function, and the declared type of each argument as written.
type candidate struct {
	proc   *pgsig.Proc
	params []pgtypes.OID
	// positions maps the written arguments to the function's parameters, where some are named.
	positions []int
	// spreads is set where the last arguments fill a variadic parameter.
	spreads bool
}

// polymorphism is what a call's polymorphic parameters stand for. An OID of zero means undetermined.
type polymorphism struct {
	element, array, span, compatible pgtypes.Type
}

// matchArguments reports whether arguments of those types can be passed, and to what effect.
func matchArguments(params []pgtypes.OID, args []pgtypes.Type) (p polymorphism, fits bool) {
	var compatible []pgtypes.Type
	for i, param := range params {
		arg := args[i].Bare()
		elem, isArray := arg.Elem()
		switch {
		case arg.OID == pgtypes.UnknownOID || param == anyOID:
			continue
		case param == anyArrayOID:
			fits = isArray && agree(&p.array, arg) && agree(&p.element, elem)
		case param == anyRangeOID:
			subtype, isRange := arg.Subtype()
			fits = isRange && agree(&p.span, arg) && agree(&p.element, subtype)
		case param == anyMultirangeOID:
			member, isMultirange := arg.MemberRange()
			fits = isMultirange && agree(&p.span, member) && agree(&p.element, arg.Scalar())
		case param == anyElementOID, param == anyNonArrayOID, param == anyEnumOID:
			fits = agree(&p.element, args[i].Declared())
		case param == anyCompatibleArrayOID:
			fits, compatible = isArray, append(compatible, elem)
		case param == anyCompatibleOID, param == anyCompatibleNonArrayOID:
			fits, compatible = true, append(compatible, args[i].Declared())
		default:
			fits = param != anyCompatibleRangeOID && param != anyCompatibleMultirangeOID && canCoerce(arg, pgtypes.Of(param), pgsig.Implicit)
		}
		if !fits {
			return p, false
		}
	}
	var clash int
	if p.compatible, clash = pickCommonType(compatible); clash >= 0 ||
		slices.ContainsFunc(compatible, func(t pgtypes.Type) bool { return !canCoerce(t, p.compatible, pgsig.Implicit) }) {
		return p, false
	}
	misfit := slices.Contains(params, anyNonArrayOID) && p.element.IsArray() ||
		slices.Contains(params, anyEnumOID) && !p.element.IsEnum() ||
		slices.Contains(params, anyCompatibleNonArrayOID) && p.compatible.IsArray()
	return p, !misfit
}

func agree(settled *pgtypes.Type, t pgtypes.Type) bool {
	if settled.OID == 0 {
		*settled = t
	} else if settled.Listed() != t.Listed() {
		*settled = settled.Bare()
	}
	return settled.OID == t.OID
}

// actual returns the type that a declared one stands for in this call, and whether that is known.
func (p polymorphism) actual(declared pgtypes.OID) (pgtypes.Type, bool) {
	switch declared {
	case anyElementOID, anyNonArrayOID, anyEnumOID:
		return p.element, p.element.OID != 0
	case anyArrayOID:
		if p.array.OID != 0 {
			return p.array, true
		}
		return p.element.Array()
	case anyRangeOID:
		return p.span, p.span.OID != 0
	case anyMultirangeOID:
		return p.span.Multirange()
	case anyCompatibleOID, anyCompatibleNonArrayOID:
		return p.compatible, true
	case anyCompatibleArrayOID:
		return p.compatible.Array()
	}
	return pgtypes.Of(declared), declared != anyCompatibleRangeOID && declared != anyCompatibleMultirangeOID
}

// choose narrows the candidates by the steps in "Type Conversion" of the Postgres manual.
// It leaves none if none fits, and several if the call is ambiguous.
func choose(candidates []candidate, args []pgtypes.Type) []candidate {
	candidates = keepBest(candidates, 1, func(c candidate) int { return score(fitsCall(c, args)) })
	candidates = keepBest(candidates, 0, func(c candidate) int {
		return countArguments(c, args, func(param, arg pgtypes.Type) bool { return param.OID == arg.Standard() })
	})
	candidates = keepBest(candidates, 0, func(c candidate) int {
		return countArguments(c, args, func(param, arg pgtypes.Type) bool {
			paramCategory, preferred := param.Category()
			argCategory, _ := arg.Category()
			return param.OID == arg.Standard() || preferred && paramCategory == argCategory
		})
	})
	if len(candidates) > 1 {
		candidates = preferForUnknowns(candidates, args)
	}
	if len(candidates) > 1 {
		if like := assumeLikeKnown(candidates, args); len(like) == 1 {
			return like
		}
	}
	return candidates
}

func fitsCall(c candidate, args []pgtypes.Type) bool {
	_, fits := matchArguments(c.params, args)
	return fits
}

func score(holds bool) int {
	if holds {
		return 1
	}
	return 0
}

// keepBest keeps the candidates with the highest rating, if it is at least the least.
func keepBest(candidates []candidate, least int, rate func(candidate) int) (best []candidate) {
	for _, c := range candidates {
		switch rating := rate(c); {
		case rating > least:
			least, best = rating, append(best[:0], c)
		case rating == least:
			best = append(best, c)
		}
	}
	return best
}

func countArguments(c candidate, args []pgtypes.Type, counts func(param, arg pgtypes.Type) bool) (n int) {
	for i, arg := range args {
		n += score(arg.OID != pgtypes.UnknownOID && counts(pgtypes.Of(c.params[i]), arg))
	}
	return n
}

// preferForUnknowns picks a category for each untyped argument: strings if on offer, else the only one on offer.
func preferForUnknowns(candidates []candidate, args []pgtypes.Type) []candidate {
	kept := slices.Clone(candidates)
	for i, arg := range args {
		if arg.OID != pgtypes.UnknownOID {
			continue
		}
		hasPreferred := map[pgtypes.Category]bool{}
		var chosen pgtypes.Category
		for _, c := range candidates {
			category, preferred := pgtypes.Of(c.params[i]).Category()
			hasPreferred[category], chosen = hasPreferred[category] || preferred, category
		}
		if _, offered := hasPreferred[pgtypes.CategoryString]; offered {
			chosen = pgtypes.CategoryString
		} else if len(hasPreferred) > 1 {
			return candidates
		}
		kept = slices.DeleteFunc(kept, func(c candidate) bool {
			category, preferred := pgtypes.Of(c.params[i]).Category()
			return category != chosen || hasPreferred[chosen] && !preferred
		})
	}
	if len(kept) == 0 {
		return candidates
	}
	return kept
}

// assumeLikeKnown takes the untyped arguments to be of the type that all the others share, if they do.
func assumeLikeKnown(candidates []candidate, args []pgtypes.Type) []candidate {
	var known pgtypes.Type
	for _, arg := range args {
		if arg.OID != pgtypes.UnknownOID && !agree(&known, arg) {
			return nil
		}
	}
	if known.OID == 0 {
		return nil
	}
	assumed := slices.Repeat([]pgtypes.Type{known}, len(args))
	return keepBest(candidates, 1, func(c candidate) int { return score(fitsCall(c, assumed)) })
}
