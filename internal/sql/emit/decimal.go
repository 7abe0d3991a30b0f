package emit

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// decimal describes a numeric that DuckDB holds as a DECIMAL. Any other numeric is held as its text.
//
// DuckDB adds, multiplies and compares DECIMALs exactly or fails. It can drop digits where it picks a common type
// for two scales, so the printer always picks that type itself.
type decimal struct {
	// precision is zero for anything but a DECIMAL.
	precision, scale int
	// shown is SQL for the scale that Postgres shows, where that is not always scale. It can be more, after a division.
	shown string
}

const (
	maxPrecision = 38
	// fastPrecision is what fits in 64 bits. DuckDB keeps to it while the operands do, and fails on overflow.
	fastPrecision = 18
	// fastScale leaves such a DECIMAL enough digits before the point for that to be rare.
	fastScale = 10
	// maxScale leaves a DECIMAL some digits before the point.
	maxScale = 24
)

func (d decimal) isDecimal() bool { return d.precision > 0 }

func (d decimal) wholeDigits() int { return d.precision - d.scale }

func (d decimal) typeName() string { return fmt.Sprintf("DECIMAL(%d,%d)", d.precision, d.scale) }

func decimalOf(wholeDigits, scale int) decimal {
	return decimal{precision: min(max(wholeDigits, 1)+scale, maxPrecision), scale: scale}
}

func (v value) shownScale() string {
	if v.shown != "" {
		return v.shown
	}
	return strconv.Itoa(v.scale)
}

func castSQL(sql, typeName string) string { return "CAST(" + sql + " AS " + typeName + ")" }

// decimalValue casts SQL computed from operands to a DECIMAL.
func decimalValue(t pgtypes.Type, sql string, form decimal, operands ...value) value {
	v := native(t, castSQL(sql, form.typeName()), operands...)
	v.decimal = form
	return v
}

// asText returns v in the form that its type has everywhere: a DECIMAL becomes text.
func (p *printer) asText(v value) value {
	switch {
	case !v.isDecimal():
		return v
	case v.shown != "":
		shown := native(pgtypes.Int4, v.shown, v)
		v.shown = ""
		return p.callGo("round(numeric,int4)", v.t, v, shown)
	case v.wholeDigits() == 0: // DuckDB would leave out the zero before the point.
		v.sql = castSQL(v.sql, decimalOf(1, v.scale).typeName())
	}
	v.sql, v.decimal = castSQL(v.sql, "VARCHAR"), decimal{}
	return v
}

// single returns v as one SQL expression, which a scale that differs from row to row would not be.
func (p *printer) single(v value) value {
	if v.shown != "" {
		v = p.asText(v)
	}
	return p.settle(v)
}

// nullDecimal is the SQL of a NULL constant, which suits any scale.
const nullDecimal = "CAST(NULL AS DECIMAL(1,0))"

// asDecimals returns values as DECIMALs, if each is one already or a constant that fits one.
func (p *printer) asDecimals(values []value) ([]value, bool) {
	if !p.typed || p.careful || values[0].t.OID != pgtypes.NumericOID {
		return nil, false
	}
	decimals := slices.Clone(values)
	for i, v := range values {
		if v.isDecimal() {
			continue
		}
		known, is := p.known(v)
		if !is {
			return nil, false
		}
		if known.IsNull() {
			decimals[i] = value{t: v.t, sql: nullDecimal, decimal: decimalOf(1, 0)}
			continue
		}
		whole, fraction, _ := strings.Cut(strings.TrimPrefix(known.Text(), "-"), ".")
		if whole[0] > '9' || len(fraction) > maxScale || len(whole)+len(fraction) > maxPrecision { // NaN and Infinity too
			return nil, false
		}
		decimals[i] = decimalValue(v.t, "'"+known.Text()+"'", decimalOf(len(whole), len(fraction)))
	}
	return decimals, true
}

// alignDecimals is asDecimals, with all of them cast to one scale. It keeps the scale that each shows.
func (p *printer) alignDecimals(values []value) ([]value, bool) {
	decimals, are := p.asDecimals(values)
	if !are {
		return nil, false
	}
	wholeDigits, scale := 0, 0
	for _, v := range decimals {
		wholeDigits, scale = max(wholeDigits, v.wholeDigits()), max(scale, v.scale)
	}
	common := decimalOf(wholeDigits, scale)
	for i, v := range decimals {
		form := common
		if form.shown = v.shown; v.scale != scale {
			if v.sql != nullDecimal {
				form.shown = v.shownScale()
			}
			decimals[i].sql = castSQL(v.sql, common.typeName())
		}
		decimals[i].decimal = form
	}
	return decimals, true
}

// unify settles values that flow into one result, so that all have the same form. With perRowScale that may be a
// DECIMAL whose shown scale differs from row to row, and then each has its own.
func (p *printer) unify(values []value, perRowScale bool) []value {
	decimals, are := p.alignDecimals(values)
	switch {
	case are && all(decimals, func(v value) bool { return v.shown == "" }):
		return decimals
	case are && perRowScale:
		for i, v := range decimals {
			decimals[i].shown = v.shownScale()
		}
		return decimals
	}
	return each(values, func(v value) value { return p.settle(p.asText(v)) })
}

// arithmetic prints an operation whose result has up to that many digits.
func (p *printer) arithmetic(t pgtypes.Type, operator string, a, b value, wholeDigits, scale int) value {
	form := decimalOf(wholeDigits, scale)
	if form.precision > fastPrecision && max(a.precision, b.precision) <= fastPrecision {
		if p.buffered > 0 && scale <= fastScale {
			form.precision = fastPrecision
		} else {
			a.sql = castSQL(a.sql, decimal{precision: fastPrecision + 1, scale: a.scale}.typeName())
		}
	}
	v := native(t, "("+a.sql+operator+b.sql+")", a, b)
	v.decimal = form
	return v
}

func decimalSum(operator string) rule {
	return func(p *printer, e *plan.Call, args []value) (value, bool) {
		args, are := p.alignDecimals(args)
		if !are {
			return value{}, false
		}
		v := p.arithmetic(e.T, operator, args[0], args[1], args[0].wholeDigits()+1, args[0].scale)
		if !isPlainScale(args) {
			v.shown = call("greatest", args[0].shownScale(), args[1].shownScale())
		}
		return v, true
	}
}

// isPlainScale reports whether the largest scale that aligned operands show is always the one that they are held in.
func isPlainScale(operands []value) bool {
	return slices.ContainsFunc(operands, func(v value) bool { return v.shown == "" }) && all(operands, func(v value) bool {
		_, err := strconv.Atoi(v.shownScale())
		return err == nil
	})
}

func decimalProduct(p *printer, e *plan.Call, args []value) (value, bool) {
	args, are := p.asDecimals(args)
	if !are || args[0].scale+args[1].scale > maxScale {
		return value{}, false
	}
	a, b := args[0], args[1]
	v := p.arithmetic(e.T, " * ", a, b, a.wholeDigits()+b.wholeDigits(), a.scale+b.scale)
	if a.shown != "" || b.shown != "" {
		v.shown = "(" + a.shownScale() + " + " + b.shownScale() + ")"
	}
	return v, true
}

// decimalSign is for the functions that change only the sign.
func decimalSign(template string) rule {
	return func(_ *printer, e *plan.Call, args []value) (value, bool) {
		v := args[0]
		v.t, v.sql = e.T, fill(template, v.sql)
		return v, v.isDecimal()
	}
}

func decimalScale(_ *printer, e *plan.Call, args []value) (value, bool) {
	v := args[0]
	return native(e.T, castSQL("CASE WHEN "+v.sql+" IS NOT NULL THEN "+v.shownScale()+" END", "INTEGER"), v), v.isDecimal()
}

// decimalRounding is for round, trunc, floor and ceil, whose optional second argument is the result's scale.
func decimalRounding(function string) rule {
	return func(p *printer, e *plan.Call, args []value) (value, bool) {
		v, scale := args[0], 0
		sql := call(function, v.sql)
		if len(args) > 1 {
			digits, known := p.known(args[1])
			if !known || digits.IsNull() || digits.Int() < 0 || digits.Int() > maxScale {
				return value{}, false
			}
			scale = int(digits.Int())
			sql = call(function, v.sql, strconv.Itoa(scale))
		}
		if !v.isDecimal() {
			return p.roundedQuotient(e, args, function, scale)
		}
		return decimalValue(e.T, sql, decimalOf(v.wholeDigits()+1, scale), v), true
	}
}

func (p *printer) integerDigits(t pgtypes.Type) int {
	switch {
	case t.OID == pgtypes.Int2OID:
		return 5
	case t.OID == pgtypes.Int4OID:
		return 10
	case p.buffered > 0:
		return fastPrecision
	}
	return 19
}

// castDecimal converts to or from a DECIMAL.
func (p *printer) castDecimal(v value, to pgtypes.Type) (value, bool) {
	const exactInDouble = 15
	if v.t.IsInteger() && to.OID == pgtypes.NumericOID {
		v = decimalValue(to, p.settle(v).sql, decimalOf(p.integerDigits(v.t), 0), v)
	}
	precision, scale, limited := to.NumericLimits()
	switch {
	case !v.isDecimal():
	case to.OID == pgtypes.NumericOID && !limited:
		v.t = to
		return v, true
	case to.OID == pgtypes.NumericOID && scale >= 0 && scale <= min(precision, maxScale) && precision <= maxPrecision:
		rounded := decimalValue(to, call("round", v.sql, strconv.Itoa(scale)), decimalOf(v.wholeDigits()+1, scale), v)
		return decimalValue(to, rounded.sql, decimal{precision: precision, scale: scale}, v), true
	case to.IsInteger():
		return native(to, castSQL(call("round", v.sql), integerTypes[to.OID]), v), true
	case to.OID == pgtypes.Float8OID && v.precision <= exactInDouble && v.scale <= exactInDouble:
		return native(to, castSQL(v.sql, "DOUBLE"), v), true
	}
	return value{}, false
}
