package trinosql

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// rule prints a call, if that is exact for its arguments.
type rule func(p *printer, e *plan.Call) (v value, exact bool)

func (p *printer) call(e *plan.Call) value {
	if spell := rules()[e.Proc.Signature]; spell != nil && !e.Proc.UserDefined {
		if v, exact := spell(p, e); exact {
			return v
		}
	}
	return p.refuse("%s", e.Proc.Signature)
}

var rules func() map[string]rule

func init() { // The rules print their arguments, which may be calls.
	rules = sync.OnceValue(func() map[string]rule {
		all := map[string]rule{}
		for _, family := range []map[string]rule{integerRules(), decimalRules(), textRules(), timeRules()} {
			maps.Copy(all, family)
		}
		return all
	})
}

// always is the rule for a format that takes the arguments' SQL.
func always(format string) rule {
	return func(p *printer, e *plan.Call) (value, bool) {
		return p.of(e.T, fmt.Sprintf(format, each(e.Args, func(arg plan.Expr) any { return p.expr(arg).sql })...)), true
	}
}

// given applies a rule only where an argument is a constant, not NULL, that passes a test.
func given(position int, test func(pgtypes.Value) bool, then rule) rule {
	return func(p *printer, e *plan.Call) (value, bool) {
		if known, is := p.known(e.Args[position]); !is || known.IsNull() || !test(known) {
			return value{}, false
		}
		return then(p, e)
	}
}

func between(low, high int64) func(pgtypes.Value) bool {
	return func(v pgtypes.Value) bool { return low <= v.Int() && v.Int() <= high }
}

// checked computes with 64 bits, and fails where the result's own type overflows.
func checked(format string) rule {
	return func(p *printer, e *plan.Call) (value, bool) {
		p.mayFail()
		args := each(e.Args, func(arg plan.Expr) any { return cast(p.expr(arg).sql, string(integer)) })
		return p.of(e.T, cast(fmt.Sprintf(format, args...), integerTypes[e.T.OID])), true
	}
}

func integerRules() map[string]rule {
	rules := map[string]rule{}
	for _, left := range []string{"2", "4", "8"} {
		one, two := "(int"+left+")", "(int"+left+",int"+left+")"
		rules["int"+left+"um"+one], rules["abs"+one] = checked("0 - %s"), checked("abs(%s)")
		rules["int"+left+"mod"+two], rules["mod"+two] = checked("%s %% %s"), checked("%s %% %s")
		for _, right := range []string{"2", "4", "8"} {
			prefix, args := "int"+left+strings.TrimPrefix(right, left), "(int"+left+",int"+right+")"
			rules[prefix+"pl"+args], rules[prefix+"mi"+args], rules[prefix+"mul"+args] = checked("%s + %s"), checked("%s - %s"), checked("%s * %s")
			// Trino lets the least bigint over -1 wrap around.
			rules[prefix+"div"+args] = checked("IF(%[2]s = -1, 0 - %[1]s, %[1]s / %[2]s)")
		}
	}
	return rules
}

// decimalRules lack division, since Postgres chooses the scale of each quotient by the operands' values.
func decimalRules() map[string]rule {
	sum := func(operator string) rule {
		return func(p *printer, e *plan.Call) (value, bool) {
			return p.decimalSum(operator, each(e.Args, p.expr)), true
		}
	}
	sign := func(function string) rule {
		return func(p *printer, e *plan.Call) (value, bool) {
			v := p.asDecimal(p.expr(e.Args[0]))
			v.sql = "(" + function + "(" + v.sql + "))"
			return v, true
		}
	}
	return map[string]rule{
		"numeric_add(numeric,numeric)": sum(" + "),
		"numeric_sub(numeric,numeric)": sum(" - "),
		"numeric_mul(numeric,numeric)": func(p *printer, e *plan.Call) (value, bool) { return p.decimalProduct(each(e.Args, p.expr)), true },
		"numeric_uminus(numeric)":      sign("-"),
		"abs(numeric)":                 sign("abs"),
		"round(numeric)":               func(p *printer, e *plan.Call) (value, bool) { return p.rounded(p.expr(e.Args[0]), 0), true },
		"round(numeric,int4)": given(1, between(0, maxScale), func(p *printer, e *plan.Call) (value, bool) {
			scale, _ := p.known(e.Args[1])
			return p.rounded(p.expr(e.Args[0]), int(scale.Int())), true
		}),
	}
}

// textRules lack all that depends on a locale, such as lower and ILIKE.
func textRules() map[string]rule {
	const longest = 1 << 29
	rules := map[string]rule{
		"length(text)":           always("length(%s)"),
		"char_length(text)":      always("length(%s)"),
		"btrim(text)":            always("trim(BOTH ' ' FROM %s)"),
		"ltrim(text)":            always("trim(LEADING ' ' FROM %s)"),
		"rtrim(text)":            always("trim(TRAILING ' ' FROM %s)"),
		"starts_with(text,text)": always("starts_with(%s, %s)"),
		"strpos(text,text)":      always("strpos(%s, %s)"),
		"position(text,text)":    always("strpos(%s, %s)"),
		"left(text,int4)":        given(1, between(0, longest), always("substr(%s, 1, %s)")),
		"textcat(text,text)": func(p *printer, e *plan.Call) (value, bool) {
			p.mayFail() // beyond a megabyte
			return always("(%s || %s)")(p, e)
		},
	}
	for _, name := range []string{"substr", "substring"} {
		rules[name+"(text,int4)"] = given(1, between(1, longest), always("substr(%s, %s)"))
		rules[name+"(text,int4,int4)"] = given(1, between(1, longest), given(2, between(0, longest), always("substr(%s, %s, %s)")))
	}
	// Trino's matcher goes by bytes, and has other rules for escapes.
	isPlain := func(pattern pgtypes.Value) bool {
		return !strings.ContainsFunc(pattern.Text(), func(r rune) bool { return r == '\\' || r >= utf8.RuneSelf })
	}
	for _, t := range []string{"text", "bpchar"} {
		rules[t+"like("+t+",text)"] = given(1, isPlain, always("(%s LIKE %s)"))
		rules[t+"nlike("+t+",text)"] = given(1, isPlain, always("(%s NOT LIKE %s)"))
	}
	return rules
}

// hasLocalTime reports whether a form is a time whose fields are those that the session sees. Trino has its own rules for zones.
func (p *printer) hasLocalTime(f form) bool {
	return f == date || f == timestamp || f == zoned && slices.Contains([]string{"utc", "etc/utc", "gmt", "etc/gmt"}, strings.ToLower(p.Frame.Env.Zone.String()))
}

func timeRules() map[string]rule {
	rules := map[string]rule{
		"date_mi(date,date)":           always("date_diff('day', %[2]s, %[1]s)"),
		"date_pli(date,int4)":          shift(1),
		"date_mii(date,int4)":          shift(-1),
		"date(timestamp)":              always("CAST(%s AS DATE)"),
		"date_trunc(text,timestamp)":   truncate,
		"date_trunc(text,timestamptz)": truncate,
	}
	for _, t := range []string{"date", "timestamp", "timestamptz"} {
		rules["extract(text,"+t+")"], rules["date_part(text,"+t+")"] = extract, extract
		rules[t+"_pl_interval("+t+",interval)"], rules[t+"_mi_interval("+t+",interval)"] = shift(1), shift(-1)
	}
	return rules
}

// shift moves a stored time by a constant that keeps it in the years that both calendars agree on.
func shift(sign int64) rule {
	const mostDays, microsPerMilli = 3660, 1000
	return func(p *printer, e *plan.Call) (value, bool) {
		v := p.expr(e.Args[0])
		by, isKnown := p.known(e.Args[1])
		months, days, micros := by.Interval()
		steps := []int64{int64(months), int64(days), micros / microsPerMilli}
		if e.Args[1].Type().IsInteger() {
			steps, micros = []int64{0, by.Int(), 0}, 0
		}
		isFar := max(steps[0], -steps[0]) > mostDays/31 || max(steps[1], -steps[1]) > mostDays || max(steps[2], -steps[2]) > mostDays*microsPerDay/microsPerMilli
		if !isKnown || by.IsNull() || isFar || micros%microsPerMilli != 0 || !v.isStored || !p.hasLocalTime(v.form) {
			return value{}, false
		}
		sql := cast(v.sql, string(forms[e.T.OID]))
		for i, unit := range []string{"month", "day", "millisecond"} {
			if steps[i] != 0 {
				sql = fmt.Sprintf("date_add('%s', %d, %s)", unit, sign*steps[i], sql)
			}
		}
		return p.of(e.T, sql), true
	}
}

func (p *printer) unitOf(e *plan.Call) string {
	unit, _ := p.known(e.Args[0])
	return strings.ToLower(unit.Text())
}

func truncate(p *printer, e *plan.Call) (value, bool) {
	unit, v := p.unitOf(e), p.expr(e.Args[1])
	isPlain := slices.Contains([]string{"year", "quarter", "month", "week", "day", "hour", "minute", "second"}, unit)
	return p.of(e.T, "date_trunc("+Quote(unit)+", "+v.sql+")"), isPlain && p.hasLocalTime(v.form)
}

var fields = map[string]string{
	"year": "year(%s)", "isoyear": "year_of_week(%s)", "quarter": "quarter(%s)", "month": "month(%s)", "week": "week(%s)", "day": "day(%s)",
	"dow": "day_of_week(%s) %% 7", "isodow": "day_of_week(%s)", "doy": "day_of_year(%s)", "hour": "hour(%s)", "minute": "minute(%s)",
}

// extract prints extract, which yields a numeric, and date_part, which yields a float.
func extract(p *printer, e *plan.Call) (value, bool) {
	unit, v := p.unitOf(e), p.expr(e.Args[1])
	if fields[unit] == "" || !p.hasLocalTime(v.form) || v.form == date && (unit == "hour" || unit == "minute") {
		return value{}, false
	}
	field, d := fmt.Sprintf(fields[unit], v.sql), digits{whole: 4}
	if e.T.IsFloat() {
		return p.of(e.T, cast(field, string(double))), true
	}
	return decimalOf(cast(field, d.String()), d), true
}
