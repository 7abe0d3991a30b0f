package bind

import (
	"regexp"
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// plainLocales are the collations that are the same in every database. All order text by its bytes.
var plainLocales = map[string]catalog.Locale{
	"C": asciiLocale, "POSIX": asciiLocale, "ucs_basic": asciiLocale, "C.utf8": unicodeLocale, "C.UTF-8": unicodeLocale,
}

var (
	asciiLocale   = catalog.Locale{Casing: pgtypes.ASCIICasing, Classes: true}
	unicodeLocale = catalog.Locale{Casing: pgtypes.UnicodeCasing, Classes: true}
)

func isDefault(collation string) bool { return collation == "" || collation == plan.DefaultCollation }

// follows reports whether text in a collation can be computed on: whether equal texts are identical.
func (b *binder) follows(collation string) bool {
	_, plain := plainLocales[collation]
	known, _ := b.Catalog.Upstream.CollationByKey(collation)
	return isDefault(collation) || plain || known.Deterministic
}

// localeOf takes a collation that is followed.
func (b *binder) localeOf(collation string) catalog.Locale {
	upstream := b.Catalog.Upstream
	switch plain, isPlain := plainLocales[collation]; {
	case isPlain:
		return plain
	case upstream == nil:
		return unicodeLocale
	case isDefault(collation):
		return upstream.Default
	}
	known, _ := upstream.CollationByKey(collation)
	return upstream.LocaleOf(known)
}

// ordersOtherwise reports whether a collation may order text in another way than the database's.
func (b *binder) ordersOtherwise(collation string) bool {
	_, plain := plainLocales[collation]
	return !isDefault(collation) && (!plain || b.Env.Collation != nil)
}

// inCollation casts text to a type that has a collation's locale.
func (b *binder) inCollation(e plan.Expr, collation string, locale catalog.Locale) plan.Expr {
	const defaultOID = 100
	known, found := b.Catalog.Upstream.CollationByKey(collation)
	if !found {
		known.OID, known.Key = defaultOID, plan.DefaultCollation
	}
	return &plan.Cast{Arg: e, T: pgtypes.Collated(e.Type(), known.OID, known.Key, locale.Order, locale.Casing)}
}

// order marks, in place, values that are ordered among each other, where the tree would not show their collation.
func (b *binder) order(operands []plan.Expr) {
	name, location := b.neededCollation(operands...), b.locate(operands[0])
	if b.mixesOrders && slices.ContainsFunc(typesOf(operands), hasTextField) {
		unsupported(location, "ordering rows whose fields may have collations of their own")
	}
	locale, bytewise := b.localeOf(name), false
	if !isDefault(name) {
		if locale.Unordered != "" {
			unsupported(location, `ordering by collation "%s", as %s,`, name, locale.Unordered)
		}
		bytewise = locale.Order == nil
	}
	isName := func(t pgtypes.Type) bool { return t.Scalar().OID == pgtypes.NameOID }
	switch {
	case !bytewise && (b.Env.Collation != nil || !isDefault(name)) && slices.ContainsFunc(typesOf(operands), isName):
		unsupported(location, "ordering names by a collation other than C")
	case !bytewise && !isDefault(name):
		for i, e := range operands {
			operands[i] = b.inCollation(e, name, locale)
		}
	case bytewise != plan.Bytewise(operands...) && (b.Env.Collation != nil || b.Env.Upstream != nil):
		mark := &plan.Collate{Arg: operands[0], Name: name}
		if !bytewise {
			mark.Name = plan.DefaultCollation
		}
		operands[0], b.impliedCollates = mark, append(b.impliedCollates, mark)
	}
}

func hasTextField(t pgtypes.Type) bool {
	return t.Def != nil && slices.ContainsFunc(t.Def.Fields, func(f pgtypes.Field) bool { return isCollatable(f.Type) || hasTextField(f.Type) })
}

// ordered is order for a value that is sorted.
func (b *binder) ordered(e plan.Expr) plan.Expr {
	operands := []plan.Expr{b.unordered(e)}
	b.order(operands)
	return operands[0]
}

// unordered takes off what order has put on.
func (b *binder) unordered(e plan.Expr) plan.Expr {
	if collate, is := e.(*plan.Collate); is && !slices.Contains(b.impliedCollates, collate) {
		return e
	}
	return plan.Uncollated(e)
}

// comparingFunctions, known by these parts of their names, fail in Postgres if their text has no one collation.
var comparingFunctions = regexp.MustCompile(`like|pos|replace|split|string_to|starts|array_?(contain|overlap|remove)|(eq|ne)$`)

// localized makes a call follow the collation of its arguments.
func (b *binder) localized(call *plan.Call, location int32) *plan.Call {
	if !slices.ContainsFunc(typesOf(call.Args), isCollatable) {
		return call
	}
	if pgfunc.ReadsLetters(call.Proc) {
		return b.withLetters(call, b.neededCollation(call.Args...), location)
	}
	if !b.mixesOrders {
		return call
	}
	if c := b.collationOf(call.Args...); c.rival != "" && comparingFunctions.MatchString(call.Proc.Name) ||
		pgfunc.MayReadOrder(call.Proc) && (c.rival != "" || b.ordersOtherwise(c.name)) {
		unsupported(location, `function %s under collation "%s"`, call.Proc.Name, c.name)
	}
	return call
}

func (b *binder) withLetters(call *plan.Call, collation string, location int32) *plan.Call {
	if call.Proc.InExtension && !isDefault(collation) { // Some versions of citext pass the collation on, and some do not.
		unsupported(location, `function %s of citext under collation "%s"`, call.Proc.Name, collation)
	}
	locale := b.localeOf(collation)
	if last, byCharacter := locale.Casing.(pgtypes.CharacterCasing); byCharacter && (locale.Classes || pgfunc.ReadsOnlyCase(call.Proc)) {
		call.ASCII = last == pgtypes.ASCIICasing
		return call
	}
	recased := func(proc *pgsig.Proc, arg plan.Expr) *plan.Call {
		return &plan.Call{Proc: proc, Args: []plan.Expr{b.inCollation(arg, collation, locale)}, T: pgtypes.Text}
	}
	switch name := call.Proc.Name; {
	case locale.Casing != nil && name == "lower":
		return recased(lowerIn, call.Args[0])
	case locale.Casing != nil && name == "upper":
		return recased(upperIn, call.Args[0])
	case locale.Casing != nil && strings.HasSuffix(name, "iclike"):
		return b.callNamed("textlike", location, recased(lowerIn, call.Args[0]), recased(lowerIn, call.Args[1]))
	case locale.Casing != nil && strings.HasSuffix(name, "icnlike"):
		return b.callNamed("textnlike", location, recased(lowerIn, call.Args[0]), recased(lowerIn, call.Args[1]))
	case ignoresLetters(call):
		call.ASCII = true // Any locale will do.
	case isDefault(collation):
		unsupported(location, "function %s under the upstream's locale, which has its own idea of letters,", name)
	default:
		unsupported(location, `function %s under collation "%s", which has its own idea of letters,`, name, collation)
	}
	return call
}

var (
	// classOrOption finds the escapes, brackets and options by which a pattern can depend on what letters are.
	classOrOption = regexp.MustCompile(`\\[^[:punct:]]|\[[:.=]|\(\?[a-z]|\*\*\*`)
	letterless    = regexp.MustCompile(`^[[:punct:][:digit:] ]*$`)
)

// ignoresLetters reports whether a call has a constant regular expression that means the same in every locale.
func ignoresLetters(call *plan.Call) bool {
	constant := func(at int, holds func(string) bool) bool {
		arg := call.Args[at]
		if cast, is := arg.(*plan.Cast); is && isCollatable(cast.Arg.Type()) {
			arg = cast.Arg
		}
		literal, is := arg.(*plan.Const)
		return is && holds(literal.Value.Text())
	}
	name, flagsAt := call.Proc.Name, 2
	if name == "regexp_replace" {
		flagsAt++
	}
	switch last := len(call.Args) - 1; {
	case call.Proc.InExtension:
		return (name == "split_part" || name == "replace") && constant(1, letterless.MatchString)
	case strings.Contains(name, "icregex") || !strings.Contains(name, "regex") && call.Proc.Signature != "substring(text,text)":
		return false
	case slices.ContainsFunc(typesOf(call.Args[min(flagsAt, last):last]), pgtypes.Type.IsString):
		return false
	case last >= flagsAt && call.Args[last].Type().IsString() && !constant(last, func(flags string) bool { return flags == "" || flags == "g" }):
		return false
	}
	return constant(1, func(pattern string) bool { return !classOrOption.MatchString(pattern) })
}

// lowerIn and upperIn change the case of a pgtypes.Collated value as its own collation does. SQL cannot name them.
var lowerIn, upperIn = recasing("lower_in", pgtypes.Casing.Lower), recasing("upper_in", pgtypes.Casing.Upper)

func recasing(name string, change func(pgtypes.Casing, string) string) *pgsig.Proc {
	pgfunc.RegisterScalar(name, func(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
		return pgtypes.TextValue(change(call.Args[0].Casing(), args[0].Text())), nil
	})
	return &pgsig.Proc{Name: name, Signature: name, Kind: pgsig.Function, Volatility: pgsig.Immutable, Strict: true}
}
