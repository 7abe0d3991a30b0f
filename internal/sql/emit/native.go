package emit

import (
	"maps"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// rule prints a call in the engine's own SQL, if that is exact for these arguments.
type rule func(p *printer, e *plan.Call, args []value) (v value, exact bool)

// fill puts operands in the place of $1 to $9.
func fill(template string, operands ...string) string {
	var sql strings.Builder
	for {
		before, after, found := strings.Cut(template, "$")
		sql.WriteString(before)
		if !found {
			return sql.String()
		}
		sql.WriteString(operands[after[0]-'1'])
		template = after[1:]
	}
}

// always is the rule for a template that is exact for all arguments, and spells each once.
func always(template string) rule {
	return func(p *printer, e *plan.Call, args []value) (value, bool) {
		args = each(args, p.settle)
		return native(e.T, fill(template, sqlOf(args)...), args...), true
	}
}

// unless is the rule for a template that is exact except where unusual holds.
func unless(unusual, template string) rule {
	return func(p *printer, e *plan.Call, args []value) (value, bool) {
		return p.guarded(e, args, unusual, template)
	}
}

// guarded prints a template for most rows, and a call of Go for those where unusual holds.
func (p *printer) guarded(e plan.Expr, args []value, unusual, template string) (value, bool) {
	if !all(args, guardable) {
		return value{}, false
	}
	operands := sqlOf(each(args, p.settle))
	inGo := p.settle(p.inGo(e, args))
	return native(e.Type(), "CASE WHEN "+fill(unusual, operands...)+" THEN "+inGo.sql+" ELSE "+fill(template, operands...)+" END", inGo), true
}

// guardable leaves out what needs Go anyway, which had better do the whole call.
func guardable(v value) bool { return v.isConstant() || v.deferred == nil && v.repeatable() }

// given applies a rule only when an argument is a constant, not NULL, that passes a test.
func given(position int, test func(pgtypes.Value) bool, then rule) rule {
	return func(p *printer, e *plan.Call, args []value) (value, bool) {
		if known, is := p.known(args[position]); !is || known.IsNull() || !test(known) {
			return value{}, false
		}
		return then(p, e, args)
	}
}

func either(first, second rule) rule {
	return func(p *printer, e *plan.Call, args []value) (value, bool) {
		if v, exact := first(p, e, args); exact {
			return v, true
		}
		return second(p, e, args)
	}
}

func between(low, high int64) func(pgtypes.Value) bool {
	return func(v pgtypes.Value) bool { return low <= v.Int() && v.Int() <= high }
}

// sharedFunctions are those that both engines compute exactly.
func sharedFunctions() map[string]rule {
	return map[string]rule{
		"textcat(text,text)": always("($1 || $2)"),
		"btrim(text)":        always("trim($1, ' ')"),
		"ltrim(text)":        always("ltrim($1, ' ')"),
		"rtrim(text)":        always("rtrim($1, ' ')"),
	}
}

func duckFunctions() map[string]rule {
	rules := sharedFunctions()
	for _, family := range []map[string]rule{integerFunctions(), floatFunctions(), decimalFunctions(), textFunctions(), timeFunctions(), membershipFunctions(), enclosureFunctions(), regexFunctions()} {
		maps.Copy(rules, family)
	}
	return rules
}

var integerTypes = map[pgtypes.OID]string{pgtypes.Int2OID: "SMALLINT", pgtypes.Int4OID: "INTEGER", pgtypes.Int8OID: "BIGINT"}

// integerFunctions rely on DuckDB's overflowing exactly where Postgres does. With operators for names, it would
// turn n + 1 > 0 into n > -1, and lose the overflow.
func integerFunctions() map[string]rule {
	division := func(operator string) rule {
		template := "($1 " + operator + " $2)"
		return either(given(1, between(1, 1<<62), always(template)), unless("$2 IN (0, -1)", template))
	}
	rules := map[string]rule{}
	for _, left := range []string{"2", "4", "8"} {
		one, two := "(int"+left+")", "(int"+left+",int"+left+")"
		rules["int"+left+"um"+one], rules["abs"+one] = always("(- $1)"), always("abs($1)")
		rules["int"+left+"mod"+two], rules["mod"+two] = division("%"), division("%")
		rules["int"+left+"and"+two], rules["int"+left+"or"+two] = always("($1 & $2)"), always("($1 | $2)")
		for _, right := range []string{"2", "4", "8"} {
			prefix, args := "int"+left+strings.TrimPrefix(right, left), "(int"+left+",int"+right+")"
			rules[prefix+"pl"+args], rules[prefix+"mi"+args] = always("add($1, $2)"), always("subtract($1, $2)")
			rules[prefix+"mul"+args], rules[prefix+"div"+args] = always("multiply($1, $2)"), division("//")
		}
	}
	return rules
}

// floatFunctions leave overflow, underflow and division by zero to Go, since DuckDB lets them pass.
func floatFunctions() map[string]rule {
	return map[string]rule{
		"float8pl(float8,float8)":  unless("isinf($1 + $2)", "($1 + $2)"),
		"float8mi(float8,float8)":  unless("isinf($1 - $2)", "($1 - $2)"),
		"float8mul(float8,float8)": unless("isinf($1 * $2) OR $1 * $2 = 0 AND $1 <> 0 AND $2 <> 0", "($1 * $2)"),
		"float8div(float8,float8)": unless("$2 = 0 OR isinf($1 / $2) OR $1 / $2 = 0 AND $1 <> 0", "($1 / $2)"),
		"float8um(float8)":         always("(- $1)"),
		"abs(float8)":              always("abs($1)"),
		"floor(float8)":            always("floor($1)"),
		"ceil(float8)":             always("ceil($1)"),
		"ceiling(float8)":          always("ceil($1)"),
		"sqrt(float8)":             unless("$1 < 0 OR NOT isfinite($1)", "sqrt($1)"),
	}
}

func decimalFunctions() map[string]rule {
	return map[string]rule{
		"numeric_add(numeric,numeric)": decimalSum(" + "),
		"numeric_sub(numeric,numeric)": decimalSum(" - "),
		"numeric_mul(numeric,numeric)": decimalProduct,
		divideSignature:                terminatingQuotient,
		"numeric_uminus(numeric)":      decimalSign("(- $1)"),
		"abs(numeric)":                 decimalSign("abs($1)"),
		"scale(numeric)":               decimalScale,
		"round(numeric)":               decimalRounding("round"),
		"round(numeric,int4)":          decimalRounding("round"),
		"trunc(numeric)":               decimalRounding("trunc"),
		"floor(numeric)":               decimalRounding("floor"),
		"ceil(numeric)":                decimalRounding("ceil"),
		"ceiling(numeric)":             decimalRounding("ceil"),
	}
}

func textFunctions() map[string]rule {
	const longest = 1 << 30
	rules := map[string]rule{
		"length(text)":               always("CAST(length($1) AS INTEGER)"),
		"char_length(text)":          always("CAST(length($1) AS INTEGER)"),
		"octet_length(text)":         always("CAST(strlen($1) AS INTEGER)"),
		"lower(text)":                always("lower($1)"),
		"upper(text)":                unless("strlen($1) <> length($1)", "upper($1)"),
		"md5(text)":                  always("md5($1)"),
		"starts_with(text,text)":     always("starts_with($1, $2)"),
		"strpos(text,text)":          always("CAST(instr($1, $2) AS INTEGER)"),
		"position(text,text)":        always("CAST(instr($1, $2) AS INTEGER)"),
		"replace(text,text,text)":    always("replace($1, $2, $3)"),
		"left(text,int4)":            given(1, between(0, longest), always("left($1, $2)")),
		"right(text,int4)":           given(1, between(0, longest), always("right($1, $2)")),
		"split_part(text,text,int4)": given(1, func(v pgtypes.Value) bool { return v.Text() != "" }, given(2, between(1, longest), always("split_part($1, $2, $3)"))),
	}
	for _, name := range []string{"substr", "substring"} {
		rules[name+"(text,int4)"] = given(1, between(1, longest), always("substring($1, $2)"))
		rules[name+"(text,int4,int4)"] = given(1, between(1, longest), given(2, between(0, longest), always("substring($1, $2, $3)")))
	}
	for _, t := range []string{"text", "bpchar"} {
		args := "(" + t + ",text)"
		rules[t+"like"+args], rules[t+"nlike"+args] = like("$1 LIKE $2"), like("$1 NOT LIKE $2")
		rules[t+"iclike"+args], rules[t+"icnlike"+args] = like("lower($1) LIKE lower($2)"), like("lower($1) NOT LIKE lower($2)")
	}
	return rules
}

// like names the escape character only if the pattern has one, as DuckDB is much faster without.
// A pattern that ends in it may be an error, which is left to Go.
func like(test string) rule {
	return either(
		given(1, func(v pgtypes.Value) bool { return !strings.Contains(v.Text(), `\`) }, always("("+test+")")),
		given(1, func(v pgtypes.Value) bool { return !strings.HasSuffix(v.Text(), `\`) }, always("("+test+` ESCAPE '\')`)),
	)
}

// cast prints the casts that the engine does exactly.
func (p *printer) cast(e *plan.Cast, v value) (value, bool) {
	from, to := v.t, e.T
	plainText := to.OID == pgtypes.TextOID || to.OID == pgtypes.VarcharOID && to.Mod == pgtypes.NoMod
	_, collates := to.Uncollated()
	relabels := from.OID == to.OID && (to.Mod == pgtypes.NoMod || to.Mod == from.Mod) || collates ||
		(plainText || to.IsCitext()) && (from.IsEnum() || from.IsContrib() || from.IsString() && from.OID != pgtypes.BpcharOID) ||
		!p.typed && from.IsInteger() && to.IsInteger() && from.Size() < to.Size() ||
		from.IsObjectID() && to.IsObjectID()
	switch {
	case e.Domains != nil || pgfunc.ConvertsRow(from, to):
		return value{}, false
	case relabels && v.deferred == nil:
		if from.OID != to.OID { // else the modifier still tells how it is spelled
			v.t = to
		}
		v.t.Domain = to.Domain
		return v, true
	case v.deferred != nil && (!from.IsInteger() || to.OID != pgtypes.NumericOID):
		return value{}, false
	case plainText && from.OID == pgtypes.BpcharOID:
		return native(to, p.unpadded(v), v), true
	case plainText && from.IsInteger():
		return native(to, castSQL(v.sql, "VARCHAR"), v), true
	case !p.typed || p.careful:
		return value{}, false
	case from.IsInteger() && to.IsInteger():
		return native(to, castSQL(v.sql, integerTypes[to.OID]), v), true
	case (from.IsInteger() || from.IsFloat()) && to.OID == pgtypes.Float8OID:
		return native(to, castSQL(v.sql, "DOUBLE"), v), true
	case from.OID == pgtypes.BoolOID && to.OID == pgtypes.Int4OID:
		return native(to, castSQL(v.sql, "INTEGER"), v), true
	case from.OID == pgtypes.NumericOID || to.OID == pgtypes.NumericOID:
		return p.castDecimal(v, to)
	}
	return p.castTime(e, v)
}
