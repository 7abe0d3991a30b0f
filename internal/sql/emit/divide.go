package emit

import (
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// DuckDB divides DECIMALs as floats, so division is Go's. This file has the common cases that are exact without it.

const divideSignature = "numeric_div(numeric,numeric)"

const (
	// quotientDigits is how many significant digits Postgres gives a quotient at least.
	quotientDigits = 16
	// groupDigits is how many digits Postgres holds together, counting from the point.
	groupDigits = 4
)

func powerOfTen(exponent int) string {
	if exponent < 0 {
		return "0." + strings.Repeat("0", -exponent-1) + "1"
	}
	return "1" + strings.Repeat("0", exponent)
}

// terminatingQuotient divides by a constant such as 100 or 2.5 by multiplying with its reciprocal.
func terminatingQuotient(p *printer, e *plan.Call, args []value) (value, bool) {
	const maxReciprocalScale = 9
	dividend := args[0]
	known, is := p.known(args[1])
	if !is || !dividend.isDecimal() || dividend.shown != "" || !dividend.repeatable() {
		return value{}, false
	}
	divisor, finite := new(big.Rat).SetString(known.Text())
	if !finite || divisor.Sign() == 0 {
		return value{}, false
	}
	reciprocal := new(big.Rat).Inv(divisor)
	digits, terminates := reciprocal.FloatPrec()
	if !terminates || digits > maxReciprocalScale {
		return value{}, false
	}
	factor := constant(&plan.Const{Value: pgtypes.TextValue(reciprocal.FloatString(digits)), T: pgtypes.Numeric})
	v, exact := decimalProduct(p, e, []value{dividend, factor})
	if !exact {
		return value{}, false
	}
	var limit string
	v.shown, limit = quotientScale(dividend, known.Text(), v.scale)
	if limit != "" {
		v.sql = fill("CASE WHEN abs($1) >= $2 THEN "+giveUp+" ELSE $3 END", dividend.sql, limit, v.sql)
	}
	return v, true
}

// quotientScale returns SQL for the scale of dividend / divisor. Postgres estimates a quotient's size from the operands'
// first groups of four digits, and gives it four digits less each time the dividend's first group passes the divisor's.
// limit, if any, is the dividend from which that scale is less than needed, so that Postgres rounds.
func quotientScale(dividend value, divisor string, needed int) (sql, limit string) {
	whole, fraction, _ := strings.Cut(strings.TrimPrefix(divisor, "-"), ".")
	padded := strings.Repeat("0", groupDigits-len(whole)%groupDigits) + whole
	weight := len(padded)/groupDigits - 1
	padded += fraction + strings.Repeat("0", groupDigits)
	for ; strings.HasPrefix(padded, "0000"); weight-- {
		padded = padded[groupDigits:]
	}
	first, _ := new(big.Rat).SetString(strings.TrimLeft(padded[:groupDigits], "0"))
	passed := first.Add(first, big.NewRat(1, 1))
	// below is the scale for dividends under passed * 10000^step.
	below := func(step int) int {
		return max(quotientDigits-groupDigits*(step-weight-1), dividend.scale, len(fraction))
	}
	sql = fmt.Sprintf("CASE WHEN %s = 0 THEN %d", dividend.sql, below(0))
	step := -(dividend.scale + groupDigits - 1) / groupDigits
	for ; step*groupDigits < dividend.wholeDigits()+groupDigits && below(step) >= needed; step++ {
		unit, _ := new(big.Rat).SetString(powerOfTen(step * groupDigits))
		limit = unit.Mul(unit, passed).FloatString(max(-step*groupDigits, 0))
		sql += fmt.Sprintf(" WHEN abs(%s) < %s THEN %d", dividend.sql, limit, below(step))
	}
	switch {
	case step*groupDigits >= dividend.wholeDigits()+groupDigits:
		limit = ""
	case limit == "":
		limit = "0"
	}
	return sql + " END", limit
}

// operandsOf returns the operands of v, if it is a deferred call of that function on constants and SQL.
func operandsOf(v value, signature string) (operands []value, is bool) {
	if v.deferred == nil {
		return nil, false
	}
	call, is := v.deferred.expr.(*plan.Call)
	if !is || call.Proc.Signature != signature {
		return nil, false
	}
	for _, arg := range call.Args {
		switch arg := arg.(type) {
		case *plan.Const:
			operands = append(operands, constant(arg))
		case *plan.Column:
			operands = append(operands, v.deferred.leaves[slices.Index(v.deferred.columns, arg)])
		default:
			return nil, false
		}
	}
	return operands, true
}

// roundingSteps say what to add to a quotient cut towards zero, given the remainder $1 and the divisor $2.
var roundingSteps = map[string]string{
	"trunc": "0",
	"floor": "CASE WHEN sign($1) = -sign($2) THEN -1 ELSE 0 END",
	"ceil":  "CASE WHEN sign($1) = sign($2) THEN 1 ELSE 0 END",
	"round": "CASE WHEN abs($1) >= abs($2) - abs($1) THEN sign($1) * sign($2) ELSE 0 END",
}

// roundedQuotient prints round(a / b, scale) and its kin by the remainder, which DuckDB computes exactly.
//
// Postgres rounds twice, first to quotientDigits. That cannot carry a quotient over a boundary of the second
// rounding while the dividend has fewer digits than that. Larger ones go to Go.
func (p *printer) roundedQuotient(e *plan.Call, args []value, function string, scale int) (value, bool) {
	operands, is := operandsOf(args[0], divideSignature)
	if is {
		operands, is = p.alignDecimals(operands)
	}
	if !is || !all(operands, value.repeatable) || operands[0].scale+scale >= quotientDigits-1 {
		return value{}, false
	} else if operands[0].precision == maxPrecision && args[0].lineage() == nil { // Sums are few, and DuckDB divides them slowly.
		return value{}, false
	}
	a, b := operands[0].sql, operands[1].sql
	largest := "2" + powerOfTen(quotientDigits - 1 - operands[0].scale - scale)[1:]
	shifted := a
	if scale > 0 {
		shifted = fill("($1 * $2)", a, powerOfTen(scale))
	}
	remainder := fill("($1 % $2)", shifted, b)
	units := fill("CAST(($1 - $2) / $3 AS BIGINT) + ", shifted, remainder, b) + fill(roundingSteps[function], remainder, b)
	form := decimalOf(fastPrecision-scale, scale)
	exact := castSQL(castSQL(units, decimalOf(quotientDigits-1, 0).typeName())+" * "+powerOfTen(-scale), form.typeName())
	inGo := p.settle(p.inGo(e, args))
	v := native(e.T, fill("CASE WHEN $2 = 0 OR abs($1) >= $3 THEN $4 ELSE $5 END", a, b, largest, castSQL(inGo.sql, form.typeName()), exact), inGo)
	v.decimal = form
	return v, true
}

// isSmallQuotient reports whether v divides one DECIMAL of 64 bits by another.
func (p *printer) isSmallQuotient(v value) bool {
	operands, is := operandsOf(v, divideSignature)
	if is {
		operands, is = p.asDecimals(operands)
	}
	return is && p.buffered > 0 && !v.volatile && all(operands, func(v value) bool { return v.precision <= fastPrecision && v.scale <= 2*groupDigits })
}

// quotientColumn divides in whole numbers, with Postgres's scale for each row, where a call sums a small quotient.
// The steps are columns added to the call's rows, since each is read several times.
func (p *printer) quotientColumn(c *aggregateCall) value {
	operands, _ := operandsOf(c.args[0], divideSignature)
	operands, _ = p.asDecimals(operands)
	a, b := operands[0], operands[1]
	let := func(template string, args ...string) string { return p.extend(c.from, fill(template, args...))[0] }

	fractionGroups := (max(a.scale, b.scale) + groupDigits - 1) / groupDigits
	const toUnits = "CAST(CAST(abs($1) * $2 AS DECIMAL(18,0)) AS BIGINT)"
	dividend, divisor := let(toUnits, a.sql, powerOfTen(fractionGroups*groupDigits)), let(toUnits, b.sql, powerOfTen(fractionGroups*groupDigits))
	scale := let("greatest($1, $2, $3)", estimatedScale(dividend, divisor, fractionGroups), a.shownScale(), b.shownScale())
	scale = let("CASE WHEN $1 IS NULL OR $2 IS NULL THEN NULL WHEN $2 = 0 OR $3 > $4 THEN "+giveUp+" ELSE $3 END", dividend, divisor, scale, strconv.Itoa(maxScale))

	// Dividing a HUGEINT is slow. A float gets close, and what it leaves over mostly fits a BIGINT.
	shifted := let("$1 * $2 + $3 // 2", dividend, hugePower(scale), divisor)
	guess := let("CAST(CAST($1 AS DOUBLE) / $2 AS HUGEINT)", shifted, divisor)
	rest := let("TRY_CAST($1 - $2 * $3 AS BIGINT)", shifted, guess, divisor)
	units := fill("coalesce($1 + ($2 // $3 - CAST($2 % $3 < 0 AS INTEGER)), $4 // $3)", guess, rest, divisor, shifted)

	quotient := let("CAST($1 * $2 * (sign($3) * sign($4)) AS DECIMAL(38,0)) * $5",
		units, hugePower(strconv.Itoa(maxScale)+" - "+scale), a.sql, b.sql, powerOfTen(-maxScale))
	return value{t: pgtypes.Numeric, sql: quotient, decimal: decimal{precision: maxPrecision, scale: maxScale, shown: scale}}
}

// estimatedScale is quotientScale's rule for two BIGINTs, which hold the operands times 10000^fractionGroups.
func estimatedScale(dividend, divisor string, fractionGroups int) string {
	byGroups := func(of string, result func(groups int) string) string {
		sql := "CASE"
		for groups := range fastPrecision / groupDigits {
			sql += fmt.Sprintf(" WHEN %s < %s THEN %s", of, powerOfTen((groups+1)*groupDigits), result(groups))
		}
		return sql + " ELSE " + result(fastPrecision/groupDigits) + " END"
	}
	first := func(of string) string {
		return byGroups(of, func(groups int) string { return of + " // " + powerOfTen(groups*groupDigits) })
	}
	return fmt.Sprintf("%d - %d * (CASE WHEN %s = 0 THEN %d ELSE %s END - %s - CAST(%s <= %s AS INTEGER))", quotientDigits, groupDigits,
		dividend, fractionGroups, byGroups(dividend, strconv.Itoa), byGroups(divisor, strconv.Itoa), first(dividend), first(divisor))
}

// hugePower is SQL for ten to a power of at most maxScale.
func hugePower(exponent string) string {
	powers := make([]string, maxScale+1)
	for i := range powers {
		powers[i] = powerOfTen(i)
	}
	return castSQL("'["+strings.Join(powers, ",")+"]'", "HUGEINT[]") + "[" + exponent + " + 1]"
}
