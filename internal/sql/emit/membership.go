package emit

import (
	"slices"
	"strconv"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/jsonval"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/derive"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// Tests of what an array or a document contains have another constant in each run. So what is derived is a list of the
// members, each between two separators, in which the engine searches for that constant.

// separator is in no text of Postgres's.
const separator = "\x00"

// maxSearches bounds the members that one test searches for.
const maxSearches = 32

func textStep(label string, apply func(pgtypes.Value) (pgtypes.Value, error)) *step {
	s := strictStep(pgtypes.Text, func(_ *eval.Frame, v pgtypes.Value) (pgtypes.Value, error) { return apply(v) })
	s.label = label
	return s
}

// elementTexts fails with derive.ErrMisfit for an array that has a NULL.
func elementTexts(t pgtypes.Type, v pgtypes.Value) ([]string, error) {
	array, err := pgtypes.UnpackArray(t, v)
	if err != nil {
		return nil, err
	} else if slices.ContainsFunc(array.Elems, pgtypes.Value.IsNull) {
		return nil, derive.ErrMisfit
	}
	elem, _ := t.Elem()
	return each(array.Elems, func(v pgtypes.Value) string { return pgtypes.Format(pgtypes.Canonical, elem, v) }), nil
}

func memberList(members []string) string {
	return separator + strings.Join(append(members, ""), separator)
}

func membersStep(t pgtypes.Type) *step {
	return textStep("members", func(v pgtypes.Value) (pgtypes.Value, error) {
		members, err := elementTexts(t, v)
		return pgtypes.TextValue(memberList(members)), err
	})
}

func (p *printer) hasMember(list, member string) string {
	return call("contains", list, p.literal(pgtypes.Text, pgtypes.TextValue(separator+member+separator)))
}

// searchMembers prints e, which tests whether an array has all of some members or, with " OR ", any.
func (p *printer) searchMembers(e plan.Expr, operands []value, array value, members []string, operator string) (value, bool) {
	if array.lineage() == nil || len(members) == 0 || len(members) > maxSearches || !p.comparesItself(forEquality, array.t) {
		return value{}, false
	}
	stored, missing := p.recallAll(array, membersStep(array.t))
	if stored == nil {
		return p.inGoWishing(e, operands, missing), true
	}
	list := stored[0]
	return native(pgtypes.Bool, joinBalanced(each(members, func(member string) string { return p.hasMember(list.sql, member) }), operator), list), true
}

// arrayTest is the rule for a test of the array at a position against a constant one.
func arrayTest(position int, operator string) rule {
	return func(p *printer, e *plan.Call, args []value) (value, bool) {
		wanted, known := p.known(args[1-position])
		if !known || wanted.IsNull() {
			return value{}, false
		}
		members, err := elementTexts(args[1-position].t, wanted)
		if err != nil {
			return value{}, false
		}
		return p.searchMembers(e, args, args[position], members, operator)
	}
}

// anyElement prints constant = ANY (array), and constant <> ALL (array).
func (p *printer) anyElement(e *plan.AnyOf, operands []value) (value, bool) {
	test, compares := e.Test.(*plan.Compare)
	if !compares || e.All && test.Op != plan.NotEqual || !e.All && test.Op != plan.Equal || operands[1].lineage() == nil ||
		!keepsSpelling(test.Left, e.Operand) || !keepsSpelling(test.Right, e.Elem) {
		return value{}, false
	}
	wanted, known := p.known(operands[0])
	if !known || wanted.IsNull() {
		return value{}, false
	}
	v, exact := p.searchMembers(e, operands, operands[1], []string{pgtypes.Format(pgtypes.Canonical, e.Operand.T, wanted)}, " OR ")
	if exact && e.All && v.deferred == nil {
		v.sql = "(NOT " + v.sql + ")"
	}
	return v, exact
}

// keepsSpelling reports whether e is a column, at most as another type that spells its values alike.
func keepsSpelling(e plan.Expr, column *plan.Column) bool {
	if cast, is := e.(*plan.Cast); is && cast.Arg == plan.Expr(column) {
		return cast.T.OID == pgtypes.TextOID && column.T.OID == pgtypes.VarcharOID ||
			cast.T.IsInteger() && column.T.IsInteger() && cast.T.Size() >= column.T.Size()
	}
	return e == plan.Expr(column)
}

// demand is what a document must have under some keys, to contain another: a scalar, or an array with those scalars.
type demand struct {
	keys    []string
	scalar  string
	members []string
}

// scalarText spells equal scalars alike.
func scalarText(doc jsonval.Doc) string {
	if doc.Kind() == jsonval.Number {
		return trimZeros(string(doc))
	}
	return string(doc)
}

// demandsOf takes a document apart, unless it has an empty container, or a container in an array.
func demandsOf(doc jsonval.Doc, keys []string) (demands []demand, simple bool) {
	switch doc.Kind() {
	case jsonval.Object:
		for key, member := range doc.Members() {
			more, simple := demandsOf(member, append(slices.Clip(keys), key))
			if !simple {
				return nil, false
			}
			demands = append(demands, more...)
		}
		return demands, len(demands) > 0
	case jsonval.Array:
		elements := slices.Collect(doc.Elements())
		return []demand{{keys: keys, members: each(elements, scalarText)}}, len(elements) > 0 && len(elements) <= maxSearches && all(elements, jsonval.Doc.IsScalar)
	}
	return []demand{{keys: keys, scalar: scalarText(doc)}}, len(keys) > 0
}

// offerStep yields what a document has under some keys: a scalar, the list of an array's scalars, or else nothing.
func offerStep(keys []string) *step {
	return textStep("offer "+strings.Join(each(keys, strconv.Quote), ""), func(v pgtypes.Value) (pgtypes.Value, error) {
		doc := jsonval.Doc(v.Text())
		for _, key := range keys {
			var found bool
			if doc, found = doc.UniqueField(key); !found {
				return pgtypes.TextValue(""), nil
			}
		}
		if doc.IsScalar() {
			return pgtypes.TextValue(scalarText(doc)), nil
		}
		scalars := slices.DeleteFunc(slices.Collect(doc.Elements()), func(element jsonval.Doc) bool { return !element.IsScalar() })
		return pgtypes.TextValue(memberList(each(scalars, scalarText))), nil
	})
}

// documentTest is the rule for whether the jsonb at a position contains a constant one.
func documentTest(position int) rule {
	return func(p *printer, e *plan.Call, args []value) (value, bool) {
		doc := args[position]
		wanted, known := p.known(args[1-position])
		if !known || wanted.IsNull() || doc.lineage() == nil {
			return value{}, false
		}
		demands, simple := demandsOf(jsonval.Doc(wanted.Text()), nil)
		if !simple || len(demands) > maxSearches {
			return value{}, false
		}
		offers, missing := p.recallAll(doc, each(demands, func(d demand) *step { return offerStep(d.keys) })...)
		if offers == nil {
			return p.inGoWishing(e, args, missing), true
		}
		var tests []string
		for i, demand := range demands {
			if demand.members == nil {
				tests = append(tests, fill("($1 = $2)", offers[i].sql, p.literal(pgtypes.Text, pgtypes.TextValue(demand.scalar))))
			}
			tests = append(tests, each(demand.members, func(member string) string { return p.hasMember(offers[i].sql, member) })...)
		}
		return native(pgtypes.Bool, joinBalanced(tests, " AND "), offers...), true
	}
}

func membershipFunctions() map[string]rule {
	return map[string]rule{
		"arraycontains(anyarray,anyarray)":  arrayTest(0, " AND "),
		"arraycontained(anyarray,anyarray)": arrayTest(1, " AND "),
		"arrayoverlap(anyarray,anyarray)":   either(arrayTest(0, " OR "), arrayTest(1, " OR ")),
		"jsonb_contains(jsonb,jsonb)":       documentTest(0),
		"jsonb_contained(jsonb,jsonb)":      documentTest(1),
	}
}
