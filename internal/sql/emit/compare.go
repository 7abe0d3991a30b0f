package emit

import (
	"slices"
	"strconv"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// purpose is what keys are compared for.
type purpose uint8

const (
	forEquality purpose = iota
	forOrder
	// forByteOrder ignores the database's collation.
	forByteOrder
)

func orderOf(operands ...plan.Expr) purpose {
	if plan.Bytewise(operands...) {
		return forByteOrder
	}
	return forOrder
}

func (use purpose) env(frame *eval.Frame) *pgtypes.Env {
	if use == forOrder {
		return frame.Env
	}
	return pgtypes.Canonical
}

// key is keys for one value, which is compared only with itself in other rows.
func (p *printer) key(use purpose, v value) string { return p.keys(use, v)[0] }

// keys returns, for each of some values of one type, SQL that the engine compares as Postgres compares the values.
func (p *printer) keys(use purpose, values ...value) []string {
	if keys, cheap := p.cheapKeys(use, values); cheap {
		return keys
	}
	return each(values, func(v value) string { return p.through(v, keyStep(use, v.t)).sql })
}

// cheapKeys is keys where the engine needs no sort key from Go.
func (p *printer) cheapKeys(use purpose, values []value) (keys []string, cheap bool) {
	t := values[0].t
	if decimals, are := p.alignDecimals(values); are {
		return sqlOf(decimals), true
	}
	if p.comparesItself(use, t) {
		return sqlOf(each(values, p.settle)), true
	}
	if shared, is := sharedModifier(values); is && use == forEquality {
		// One modifier gives equal values one spelling. Leaving columns bare lets indexes and statistics work.
		return each(values, func(v value) string {
			if v.isConstant() {
				return p.through(v, respellStep(shared)).sql
			}
			return p.settle(p.asText(v)).sql
		}), true
	}
	switch {
	case t.OID == pgtypes.BpcharOID && !p.collates(use):
		return each(values, func(v value) string { return p.unpadded(p.settle(v)) }), true
	case t.IsCitext() && t.Casing() == pgtypes.UnicodeCasing && p.typed && !p.collates(use):
		return each(values, func(v value) string { return call("lower", p.settle(v).sql) }), true
	case t.OID == pgtypes.NumericOID && use == forEquality:
		return each(values, p.withoutTrailingZeros), true
	case t.OID == pgtypes.NumericOID && slices.ContainsFunc(values, value.isOrderIndexed) && all(values, value.repeatable):
		return each(values, p.numericOrderKey), true
	case t.OID == pgtypes.IntervalOID && p.mayGiveUp():
		return each(values, func(v value) string { return call("epoch_us", p.settle(v).sql) }), true
	case t.IsEnum() && len(t.Def.Labels) > 0 && len(t.Def.Labels) <= maxRankedLabels:
		return each(values, p.enumRank), true
	}
	return nil, false
}

// unpadded drops the spaces that end a char(n). DuckDB's rtrim of given characters is slow, so it is kept for the
// values that need it: without a list it trims other kinds of space too, none of which is ASCII.
func (p *printer) unpadded(v value) string {
	if p.typed && v.repeatable() {
		return fill("CASE WHEN NOT suffix($1, ' ') THEN $1 WHEN strlen($1) = length($1) THEN rtrim($1) ELSE rtrim($1, ' ') END", v.sql)
	}
	return call("rtrim", v.sql, "' '")
}

func (p *printer) collates(use purpose) bool {
	return use == forOrder && p.frame != nil && p.frame.Env.Collation != nil
}

// comparesItself reports whether the engine compares values of t, in the form it holds them, as Postgres does.
func (p *printer) comparesItself(use purpose, t pgtypes.Type) bool {
	if !pgtypes.Ordered(t) { // Such a value is a key only where it depends on the other keys, so its text will do.
		return true
	}
	if elem, isArray := t.Elem(); isArray {
		return use == forEquality && !elem.IsFloat() && p.comparesItself(use, elem)
	}
	if base, isCollated := t.Uncollated(); isCollated {
		return use == forEquality && p.comparesItself(use, base)
	} else if subtype, isRange := t.Subtype(); isRange {
		return use == forEquality && p.comparesItself(use, subtype)
	}
	switch t.Standard() {
	case pgtypes.TextOID, pgtypes.VarcharOID:
		return !p.collates(use)
	case pgtypes.NameOID, pgtypes.ByteaOID, pgtypes.UUIDOID, pgtypes.BitOID, pgtypes.VarbitOID:
		return true
	case pgtypes.CharOID, pgtypes.InetOID, pgtypes.CidrOID, pgtypes.HstoreOID, pgtypes.LtreeOID, pgtypes.TSVectorOID:
		return use == forEquality
	}
	return t.Kind() == pgtypes.KindInt || t.IsFloat() || t.IsEnum() && use == forEquality
}

// sharedModifier returns the char(n) or numeric(p,s) type that all of values but the constants have.
func sharedModifier(values []value) (shared pgtypes.Type, is bool) {
	first := slices.IndexFunc(values, value.varies)
	if first < 0 {
		return shared, false
	}
	shared = values[first].t
	return shared, (shared.OID == pgtypes.BpcharOID || shared.OID == pgtypes.NumericOID) && shared.Mod != pgtypes.NoMod &&
		all(values, func(v value) bool { return v.isConstant() || v.t.Mod == shared.Mod })
}

// respellStep gives a value the spelling that it would have in a column of type t. A value that no such column
// can hold stays as it is, and so equals none.
func respellStep(t pgtypes.Type) *step {
	return strictStep(t.Bare(), func(_ *eval.Frame, v pgtypes.Value) (pgtypes.Value, error) {
		if fitted, err := pgtypes.Fit(t, v, true); err == nil && pgtypes.Compare(pgtypes.Canonical, t, fitted, v) == 0 {
			return fitted, nil
		}
		return v, nil
	})
}

// The names of the steps that a recipe can hold.
const (
	stepEqualityKey = "key"
	stepTrimZeros   = "trim"
)

func keyStep(use purpose, t pgtypes.Type) *step {
	s := strictStep(pgtypes.Bytea, func(frame *eval.Frame, v pgtypes.Value) (pgtypes.Value, error) {
		return pgtypes.TextValue(string(pgtypes.AppendKey(nil, use.env(frame), t, v))), nil
	})
	if use == forEquality {
		s.name, s.label = stepEqualityKey, stepEqualityKey
	}
	return s
}

func trimZerosStep() *step {
	s := strictStep(pgtypes.Text, func(_ *eval.Frame, v pgtypes.Value) (pgtypes.Value, error) {
		return pgtypes.TextValue(trimZeros(v.Text())), nil
	})
	s.name = stepTrimZeros
	return s
}

func trimZeros(number string) string {
	if !strings.Contains(number, ".") {
		return number
	}
	return strings.TrimSuffix(strings.TrimRight(number, "0"), ".")
}

// withoutTrailingZeros spells equal numerics alike. For a column that takes only built-in SQL, as befits an index.
func (p *printer) withoutTrailingZeros(v value) string {
	if v = p.asText(v); v.deferred != nil || !v.repeatable() {
		return p.through(v, trimZerosStep()).sql
	}
	return fill("CASE WHEN instr($1, '.') > 0 THEN rtrim(rtrim($1, '0'), '.') ELSE $1 END", v.sql)
}

const maxRankedLabels = 64

func (p *printer) enumRank(v value) string {
	sql := "CASE " + p.settle(v).sql
	for rank, label := range v.t.Def.Labels {
		sql += " WHEN " + p.literal(pgtypes.Text, pgtypes.TextValue(label)) + " THEN " + strconv.Itoa(rank)
	}
	return sql + " END"
}

func (p *printer) compare(e *plan.Compare, operands []value) (value, bool) {
	if p.outgrows(e, operands) {
		return value{}, false
	}
	const fewParameters = 32
	for i := range operands { // An index on an expression, or a partial one, is matched by its literals.
		operands[i].bindable = p.recipes == recipesNever && p.conditional == 0 && len(p.out.Parameters) < fewParameters
	}
	var keys []string
	switch e.Op {
	case plan.Equal, plan.NotEqual, plan.Distinct, plan.NotDistinct:
		// Keys, even from Go, let the engine join by hash.
		keys = p.keys(forEquality, operands...)
		if e.Op == plan.Equal && p.hostsGo && p.recipes != recipesAlways {
			hints := rawMatch(operands[0], operands[1], keys[1]) + rawMatch(operands[1], operands[0], keys[0])
			return comparison("("+hints+keys[0]+" = "+keys[1]+")", operands), true
		}
	default:
		var cheap bool
		if keys, cheap = p.cheapKeys(orderOf(e.Left, e.Right), operands); !cheap {
			return p.compareRanks(e, operands)
		}
	}
	return comparison("("+keys[0]+" "+string(e.Op)+" "+keys[1]+")", operands), true
}

// outgrows reports whether an operand of a comparison may be a date or time beyond DuckDB's timestamps.
func (p *printer) outgrows(comparison plan.Expr, operands []value) bool {
	for i, e := range plan.Operands(comparison) {
		if cast, is := e.(*plan.Cast); !p.typed || !is || !cast.Comparing || cast.T.Kind() != pgtypes.KindInt {
			continue
		}
		known, isKnown := p.known(operands[i])
		if _, exact := p.backend.Literal(e.Type(), known); !exact || !isKnown && p.careful {
			return true
		}
	}
	return false
}

// rawMatch lets SQLite use the index of a raw integer or text column. It returns the start of a conjunction that
// passes every row that can equal key: those that do as they are stored, and those of another storage class.
func rawMatch(column, other value, key string) string {
	d := column.deferred
	if d == nil || len(d.leaves) != 1 || !d.leaves[0].raw || !other.repeatable() {
		return ""
	}
	read := d.expr
	if cast, is := read.(*plan.Cast); is && cast.T.OID == pgtypes.TextOID && cast.Arg.Type().OID == pgtypes.VarcharOID {
		read = cast.Arg
	}
	switch t := read.Type(); {
	case read != plan.Expr(d.columns[0]):
	case t.IsInteger():
		return fill("($1 = $2 OR $1 >= '') AND ", d.leaves[0].sql, key)
	case t.OID == pgtypes.TextOID || t.OID == pgtypes.VarcharOID:
		return fill("($1 = $2 OR $1 < '' OR $1 >= x'') AND ", d.leaves[0].sql, key)
	}
	return ""
}

func (p *printer) in(operands []value) value {
	keys := p.keys(forEquality, operands...)
	return comparison("("+keys[0]+call(" IN ", keys[1:]...)+")", operands)
}

// comparison is a test of operands. A constant that fails does so for any row, so none is worth guarding against.
func comparison(sql string, operands []value) value {
	return native(pgtypes.Bool, sql, slices.DeleteFunc(slices.Clone(operands), value.isConstant)...)
}

func (p *printer) nullIf(operands []value) (value, bool) {
	v := operands[0]
	if v.deferred != nil || !v.repeatable() {
		return value{}, false
	}
	keys := p.keys(forEquality, operands...)
	v.sql = fill("CASE WHEN $1 = $2 THEN NULL ELSE $3 END", keys[0], keys[1], v.sql)
	v.traits, v.notNull = traitsOf(operands...), false
	return v, true
}

func (p *printer) minMax(e *plan.MinMax, operands []value) (value, bool) {
	if !p.typed || !p.comparesItself(orderOf(e.Args...), e.T) || e.T.IsFloat() {
		return value{}, false
	}
	function := "least"
	if e.Greatest {
		function = "greatest"
	}
	return native(e.T, call(function, sqlOf(each(operands, p.settle))...), operands...), true
}
