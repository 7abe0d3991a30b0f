package bind

import (
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// installed returns the database's own type for one of an extension that a signature names. Any other stays as it is.
func (b *binder) installed(t pgtypes.Type, location int32) pgtypes.Type {
	if t.Def != nil || !t.IsContrib() {
		return t
	}
	def := b.Catalog.ContribType(t.Scalar().OID)
	if def == nil {
		unsupported(location, "computing on type %s", t)
	}
	if array, _ := def.Type().Array(); t.IsArray() {
		return array
	}
	return def.Type()
}

// contribProcs lists the functions of that name which extensions have in a schema of the upstream.
func (b *binder) contribProcs(schema, name string) (procs []*pgsig.Proc) {
	if b.Catalog.Upstream == nil {
		return nil
	}
	for _, function := range b.Catalog.Upstream.Functions[name] {
		if function.Schema == schema {
			procs = append(procs, function.Proc)
		}
	}
	if procs != nil {
		b.noteSought(Sought{Schemas: []string{schema}, Functions: []string{name}})
	}
	return procs
}

// operatorsNamed lists the overloads that a name can mean: Postgres's own, and those of extensions.
func (b *binder) operatorsNamed(name operatorName) (operators []*pgsig.Operator) {
	schemas := []string{name.schema}
	if name.schema == "" {
		schemas = append(slices.Clip(b.SearchPath), catalog.SystemSchema)
	}
	if slices.Contains(schemas, catalog.SystemSchema) {
		operators = pgsig.Operators(name.symbol)
	}
	if b.Catalog.Upstream == nil {
		for extension, schema := range b.Catalog.Extensions() {
			// Stored text has a cast wherever another operator than an extension's is meant.
			if slices.Contains(schemas, schema.Name) || name.schema == "" && b.SearchPath == nil {
				operators = append(slices.Clip(operators), pgsig.ExtensionOperators(extension.Name, name.symbol)...)
			}
		}
		return operators
	}
	for _, operator := range b.Catalog.Upstream.Operators[name.symbol] {
		if slices.Contains(schemas, operator.Schema) {
			operators = append(slices.Clip(operators), operator.Signature)
			b.noteSought(Sought{Schemas: []string{operator.Schema}})
		}
	}
	return operators
}

// Sought has the names of the extensions' functions and of the collations that a statement looked up in catalog.Upstream,
// and the schemas in which it found anything. Stored definitions do not count, since their names were resolved long ago.
type Sought struct{ Schemas, Functions, Collations []string }

func (b *binder) noteSought(more Sought) {
	union := func(a, b []string) []string { return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b)))) }
	if s := b.Sought; s != nil && !b.readsStoredText() {
		*s = Sought{union(s.Schemas, more.Schemas), union(s.Functions, more.Functions), union(s.Collations, more.Collations)}
	}
}

// readsStoredText reports whether the text is a definition as Postgres prints it: with every cast, and every schema
// that the syntax has room for.
func (b *binder) readsStoredText() bool { return len(b.SearchPath) == 0 }

// checkStoredChoice refuses what a stored definition may have meant otherwise. A call that needs a cast is of a function
// unknown here. NULLIF, USING, IS DISTINCT FROM and CASE do not tell whose operator they apply to an extension's type.
func (b *binder) checkStoredChoice(chosen candidate, types []pgtypes.Type, location int32) {
	if b.Catalog.Upstream == nil || !b.readsStoredText() {
		return
	}
	for i, t := range types {
		declared := pgtypes.Of(chosen.params[i])
		if category, _ := declared.Category(); category != pgtypes.CategoryPseudo && declared.OID != t.Standard() && (chosen.proc.InExtension || t.IsContrib()) {
			unsupported(location, "a stored definition that does not show which function or operator it applies to type %s", t)
		}
	}
}

// textMatch returns the call of Postgres's own that a LIKE or a regular expression match of citext stands for, or nil.
func (b *binder) textMatch(proc *pgsig.Proc, args []plan.Expr, location int32) *plan.Call {
	if !strings.HasPrefix(proc.Signature, "citext.textic") {
		return nil
	}
	return b.callNamed(proc.Name, location, args...)
}

// hstoreMember binds h['key'].
func (b *binder) hstoreMember(h, key plan.Expr) plan.Expr {
	args := []plan.Expr{h, b.argumentOf(key, pgtypes.Text, "an hstore subscript")}
	return b.newCall(pgsig.BySignature("hstore.fetchval(hstore,text)"), args, pgtypes.Text, b.locate(h))
}

// sortedAsPassed returns the argument of an aggregate that its ORDER BY means by a citext. Postgres looks through the
// cast that the call implies, and then sorts what is passed, which is text.
func (b *binder) sortedAsPassed(args []plan.Expr, key plan.Expr) plan.Expr {
	written := b.unordered(key)
	for _, arg := range args {
		if b.equal(b.unordered(arg), written) {
			break
		}
		if written.Type().IsCitext() && !isExplicitCast(arg) && b.equal(arg, b.coerce(written, pgtypes.Text, pgsig.Implicit)) {
			return b.ordered(arg)
		}
	}
	return key
}

func isExplicitCast(e plan.Expr) bool {
	if collate, is := e.(*plan.Collate); is {
		e = collate.Arg
	}
	cast, is := e.(*plan.Cast)
	return is && cast.Explicit
}
