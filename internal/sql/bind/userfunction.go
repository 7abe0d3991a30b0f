package bind

import (
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// userProcs lists the catalog's functions of a name in one schema.
func (b *binder) userProcs(schema, name string) (procs []*pgsig.Proc) {
	if schema == catalog.TempSchema {
		schema = b.Catalog.Temp
	}
	for _, f := range b.Catalog.Routines(name) {
		if b.out.FunctionNames = appendNew(b.out.FunctionNames, name); f.Schema == schema && !b.isContrib(f) {
			procs = append(procs, f.Proc)
		}
	}
	return procs
}

// isContrib reports whether a function is one of an extension's that contribProcs lists.
func (b *binder) isContrib(f *catalog.Routine) bool {
	upstream := b.Catalog.Upstream
	return upstream != nil && slices.ContainsFunc(upstream.Functions[f.Name], func(known catalog.Function) bool { return known.OID == f.OID })
}

// userFunction returns the catalog's function that proc is the signature of, or nil.
func (b *binder) userFunction(proc *pgsig.Proc) *catalog.Routine {
	for _, f := range b.Catalog.Routines(proc.Name) {
		if f.Proc == proc {
			return f
		}
	}
	return nil
}

// withoutHidden drops each overload's candidate if an earlier schema has one that takes the same types.
func withoutHidden(candidates []candidate) (visible []candidate) {
	for _, c := range candidates {
		if !slices.ContainsFunc(visible, func(earlier candidate) bool {
			return earlier.proc.Schema != c.proc.Schema && slices.Equal(earlier.params, c.params)
		}) {
			visible = append(visible, c)
		}
	}
	return visible
}

// checkChoice refuses a call for which Postgres might choose another of the candidates than we would.
func (b *binder) checkChoice(call writtenCall, candidates []candidate, exact bool) {
	for i, c := range candidates {
		f := b.userFunction(c.proc)
		if f == nil || f.UserDefined || len(candidates) == 1 {
			continue
		}
		b.out.Overloaded = true
		// A stored definition keeps the function that it was made with, which its text tells only if the types are spelled out.
		loose := f.Variadic != 0 || slices.ContainsFunc(c.params, isPseudoType)
		ownTypes := slices.ContainsFunc(c.params, func(oid pgtypes.OID) bool { return oid >= catalog.FirstUserOID })
		twin := slices.ContainsFunc(candidates[:i], func(other candidate) bool { return slices.Equal(other.params, c.params) })
		if f.TakesDomain || loose || twin || ownTypes && !exact {
			unsupported(call.location, "choosing among these overloads of %s", call.name)
		}
	}
}

func isPseudoType(oid pgtypes.OID) bool {
	info, builtin := pgtypes.Builtin(oid)
	return builtin && info.Category == 'P'
}

// userArguments is orderArguments for a function of the catalog, whose signature knows users' types only by their OIDs.
// It returns the types of the result's columns.
func (b *binder) userArguments(f *catalog.Routine, call writtenCall, chosen candidate) (args []plan.Expr, results []pgtypes.Type) {
	defined := func(t pgtypes.Type) pgtypes.Type {
		if t = b.installed(t, call.location); t.Def == nil {
			t, _ = b.Catalog.TypeByOID(t.OID)
		}
		if t.OID == 0 || isPseudoType(t.OID) || !b.supports(t) || t.IsOpaque() {
			refuseFunction(f, call.location, "takes or returns a type that is not computed on here")
		}
		return t.Bare()
	}
	call.args = slices.Clone(call.args)
	for i, param := range chosen.params {
		if !isPseudoType(param) {
			call.args[i] = b.coerce(call.args[i], defined(pgtypes.Of(param)), pgsig.Implicit)
		}
	}
	args, result := b.orderArguments(call, chosen)
	for _, arg := range args {
		defined(arg.Type())
	}
	switch {
	case f.RowOf != 0:
	case len(f.Outputs) > 1:
		for _, field := range result.Def.Fields {
			results = append(results, defined(field.Type))
		}
	default:
		results = []pgtypes.Type{defined(result)}
	}
	return args, results
}

func refuseFunction(f *catalog.Routine, location int32, why string) {
	unsupported(location, "function %s, which %s,", f.Signature, why)
}
