package trinosql

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// Trino rounds where the type of a result would have more than 38 digits. So operands are cast to types that leave room,
// and such a cast fails on a value that it cannot hold.
const (
	maxDigits = 38
	// maxScale leaves some digits before the point.
	maxScale = 24
)

// digits are those of a decimal, before and after the point.
type digits struct{ whole, scale int }

func (d digits) String() string { return fmt.Sprintf("DECIMAL(%d,%d)", d.whole+d.scale, d.scale) }

// unlimited is what a numeric without a modifier is computed with.
var unlimited = digits{whole: 18, scale: 8}

var integerDigits = map[pgtypes.OID]int{pgtypes.Int2OID: 5, pgtypes.Int4OID: 10, pgtypes.Int8OID: 19}

func decimalOf(sql string, d digits) value {
	return value{t: pgtypes.Numeric, form: decimal, sql: sql, digits: d}
}

func (v value) shownScale() string { return cmp.Or(v.shown, strconv.Itoa(v.scale)) }

func (p *printer) decimalLiteral(t pgtypes.Type, known pgtypes.Value) value {
	whole, fraction, _ := strings.Cut(strings.TrimPrefix(known.Text(), "-"), ".")
	v := value{t: t, form: decimal, sql: "NULL", digits: digits{max(len(whole), 1), len(fraction)}, isNull: known.IsNull()}
	if !v.isNull {
		if !known.Numeric().IsFinite() || v.scale > maxScale || v.whole+v.scale > maxDigits {
			return p.refuse("a numeric constant that is no DECIMAL")
		}
		v.sql = Quote(known.Text())
	}
	v.sql = cast(v.sql, v.typeName())
	return v
}

// failure is an expression of a type that ends the query.
func failure(typeName string) string { return cast("fail('beyond what is exact')", typeName) }

// asDecimal converts a numeric that is held as text. NaN fails the cast.
func (p *printer) asDecimal(v value) value {
	if v.form == decimal {
		return v
	}
	p.mayFail()
	shown := fmt.Sprintf("IF(strpos(%[1]s, '.') > 0, length(%[1]s) - strpos(%[1]s, '.'), 0)", v.sql)
	converted := decimalOf(fmt.Sprintf("IF(%s > %d, %s, %s)", shown, unlimited.scale, failure(unlimited.String()), cast(v.sql, unlimited.String())), unlimited)
	converted.shown = shown
	return converted
}

// resized keeps the value and the scale that is shown, so its scale must not be less than before.
func (p *printer) resized(v value, to digits) value {
	if to.whole < v.whole {
		p.mayFail()
	}
	if to.scale != v.scale && !v.isNull {
		v.shown = v.shownScale()
	}
	if to != v.digits {
		v.sql, v.digits = cast(v.sql, to.String()), to
	}
	return v
}

// aligned gives numerics one type, of at most so many digits.
func (p *printer) aligned(values []value, most int) []value {
	values = each(values, p.asDecimal)
	var common digits
	for _, v := range values {
		common = digits{max(common.whole, v.whole), max(common.scale, v.scale)}
	}
	common.whole = min(common.whole, most-common.scale)
	return each(values, func(v value) value { return p.resized(v, common) })
}

func hasShown(values ...value) bool {
	return slices.ContainsFunc(values, func(v value) bool { return v.shown != "" })
}

func (p *printer) decimalSum(operator string, args []value) value {
	a, b := p.asDecimal(args[0]), p.asDecimal(args[1])
	both := p.aligned([]value{a, b}, maxDigits-1)
	sum := decimalOf("("+both[0].sql+operator+both[1].sql+")", digits{both[0].whole + 1, both[0].scale})
	if hasShown(a, b) {
		sum.shown = fmt.Sprintf("greatest(%s, %s)", a.shownScale(), b.shownScale())
	}
	return sum
}

func (p *printer) decimalProduct(args []value) value {
	a, b := p.asDecimal(args[0]), p.asDecimal(args[1])
	if a.scale+b.scale > maxScale {
		return p.refuse("a product with so many digits after the point")
	}
	left, right := a.digits, b.digits
	for left.whole+left.scale+right.whole+right.scale >= maxDigits {
		if left.whole > right.whole {
			left.whole--
		} else {
			right.whole--
		}
	}
	product := decimalOf("("+p.resized(a, left).sql+" * "+p.resized(b, right).sql+")", digits{left.whole + right.whole, a.scale + b.scale})
	if hasShown(a, b) {
		product.shown = "(" + a.shownScale() + " + " + b.shownScale() + ")"
	}
	return product
}

// rounded goes half away from zero, as both do.
func (p *printer) rounded(v value, scale int) value {
	v = p.asDecimal(v)
	to := digits{v.whole + 1, scale}
	if to.whole+scale > maxDigits {
		p.mayFail()
		to.whole = maxDigits - scale
	}
	return decimalOf(cast(v.sql, to.String()), to)
}
