package bind

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

var callClause = clause{name: "CALL arguments", noSubquery: "CALL argument"}

// procedureCall binds CALL as a query whose one value is the record of the outputs, or void.
func (b *binder) procedureCall(root *scope, stmt *pg.CallStmt) plan.Query {
	s := &scope{parent: root, level: &level{}, clause: &callClause}
	call := writtenCall{variadic: stmt.Funccall.FuncVariadic, location: stmt.Funccall.Location, procedure: true}
	call.schema, call.name = b.splitName(stmt.Funccall.Funcname, call.location)
	b.bindArguments(s, &call, stmt.Funccall.Args)
	candidates := b.withFittingRows(call, call.candidates(b.overloads(call.schema, call.name)))
	chosen, exact := exactCandidate(candidates, typesOf(call.args))
	if !exact {
		chosen = call.choose(candidates)
	}
	if chosen.proc.Kind != pgsig.Procedure {
		fail(pgerr.New(codes.WrongObjectType, "%s is not a procedure", call).WithHint("To call a function, use SELECT.").At(call.location))
	}
	return &plan.Select{Targets: []plan.Projection{b.project(s, b.routineCall(call, chosen, candidates), call.name)}}
}

// inlines reports whether a function's body is to take the place of its calls.
func (b *binder) inlines(f *catalog.Routine) bool {
	if !f.UserDefined {
		return true
	}
	hasRows := slices.Contains(f.Args, pgtypes.RecordOID) || f.Result == pgtypes.RecordOID && len(f.Outputs) < 2
	if b.Authority != nil && f.Definition.SecurityDefiner {
		return b.mayAskFor(f)
	}
	return b.mayAskFor(f) || b.Inline && f.Kind == pgsig.Function && f.Definition.Language == catalog.SQL && f.Definition.Settings == nil && !hasRows
}

// takenParameters are those for which a call has arguments.
func takenParameters(f *catalog.Routine) []catalog.Parameter {
	return slices.DeleteFunc(slices.Clone(f.Definition.Parameters), func(p catalog.Parameter) bool { return !f.Takes(p) })
}

// position is that of the parameter which gets a written argument.
func (c candidate) position(written int) int {
	if c.positions != nil {
		return c.positions[written]
	}
	return min(written, len(c.proc.Args)-1)
}

// withFittingRows drops the routines that take another relation's rows than they are given. Signatures call them all records.
func (b *binder) withFittingRows(call writtenCall, candidates []candidate) []candidate {
	return slices.DeleteFunc(candidates, func(c candidate) bool {
		if !c.proc.UserDefined {
			return false
		}
		parameters := takenParameters(b.userFunction(c.proc))
		for i, arg := range call.args {
			wanted, _ := b.Catalog.TypeOf(parameters[c.position(i)].Type)
			if given := arg.Type(); wanted.Def != nil && wanted.Def.RowType != 0 && given.Def != nil && given.Def.RowType != 0 && given.Def.RowType != wanted.Def.RowType {
				return true
			}
		}
		return false
	})
}

// routineCall binds a call of a routine that runs here.
func (b *binder) routineCall(call writtenCall, chosen candidate, candidates []candidate) *plan.Call {
	f := b.userFunction(chosen.proc)
	switch {
	case slices.ContainsFunc(candidates, func(c candidate) bool { return c.proc != f.Proc && slices.Equal(c.params, chosen.params) }):
		fail(call.ambiguous())
	case f.Kind == pgsig.Procedure && !call.procedure:
		fail(pgerr.New(codes.WrongObjectType, "%s is a procedure", call).WithHint("To call a procedure, use CALL.").At(call.location))
	}
	parameters := takenParameters(f)
	args, declared := b.withDefaults(call, chosen, parameters)
	generic, fits := matchArguments(declared, typesOf(args))
	if !fits {
		failAt(call.location, codes.DatatypeMismatch, "the arguments of %s do not agree with the types of its defaults", call)
	}
	actual := func(oid pgtypes.OID) pgtypes.Type {
		t, known := b.Catalog.TypeOf(oid)
		if IsPolymorphic(oid) {
			t, known = generic.actual(oid)
		}
		if !known {
			failAt(call.location, codes.DatatypeMismatch, "could not determine polymorphic type because input has type unknown")
		}
		return t
	}
	for i := range args {
		t := actual(parameters[min(i, len(parameters)-1)].Type)
		if chosen.spreads && i >= len(parameters)-1 {
			t, _ = t.Elem()
		}
		args[i] = b.coerce(args[i], t, pgsig.Implicit)
		if parameters[min(i, len(parameters)-1)].Mode == catalog.Out { // What a CALL has in its place is not computed.
			args[i] = &plan.Const{T: t}
		}
	}
	if fixed := len(parameters) - 1; chosen.spreads {
		args = append(args[:fixed:fixed], &plan.Array{Elems: args[fixed:], T: actual(parameters[fixed].Type)})
	}
	if f.Result == pgtypes.TriggerOID {
		failAt(-1, codes.FeatureNotSupported, "trigger functions can only be called as triggers")
	}
	b.noteProc(f.Proc)
	bound := &plan.Call{Proc: f.Proc, Args: args, T: ResultOf(f, actual)}
	if chosen.positions == nil && !chosen.spreads {
		bound.Omitted = len(args) - len(call.args)
	}
	return bound
}

// withDefaults returns a call's arguments in the order of the parameters, and the signature's type for each.
func (b *binder) withDefaults(call writtenCall, chosen candidate, parameters []catalog.Parameter) ([]plan.Expr, []pgtypes.OID) {
	if chosen.spreads {
		return slices.Clone(call.args), chosen.params
	}
	args := make([]plan.Expr, len(parameters))
	for i, arg := range call.args {
		args[chosen.position(i)] = arg
	}
	defer b.enter(b.place, nil)()
	for i, p := range parameters {
		if args[i] != nil {
			continue
		}
		node, err := parse.Expr(p.Default)
		if err != nil {
			fail(relocated(err, call.location))
		}
		if args[i] = b.expr(&scope{level: &level{}, clause: &useClauses[Default]}, node); !IsPolymorphic(p.Type) {
			t, _ := b.Catalog.TypeOf(p.Type)
			args[i] = b.coerce(args[i], t, pgsig.Assignment)
		}
	}
	return args, chosen.proc.Args
}

// ResultOf is the type that a routine returns, given the types that its declared ones stand for.
func ResultOf(f *catalog.Routine, actual func(pgtypes.OID) pgtypes.Type) pgtypes.Type {
	if !ReturnsOutputs(f) {
		return actual(f.Definition.Returns)
	}
	var fields []pgtypes.Field
	for _, p := range f.Definition.Parameters {
		if p.IsOutput() {
			fields = append(fields, pgtypes.Field{Name: cmp.Or(p.Name, fmt.Sprint("column", len(fields)+1)), Type: actual(p.Type)})
		}
	}
	return pgtypes.RecordOf(fields)
}

// ReturnsOutputs reports whether a routine's result is the record of its output parameters.
func ReturnsOutputs(f *catalog.Routine) bool {
	return len(f.Outputs) > 1 || len(f.Outputs) == 1 && f.Kind == pgsig.Procedure
}

// IsPolymorphic reports whether a parameter of that type takes the type of its argument.
func IsPolymorphic(oid pgtypes.OID) bool {
	switch oid {
	case anyArrayOID, anyElementOID, anyNonArrayOID, anyEnumOID, anyRangeOID, anyCompatibleOID, anyCompatibleArrayOID, anyCompatibleNonArrayOID:
		return true
	}
	return false
}

// FollowsFrom reports whether a routine's inputs settle the type of a result.
func FollowsFrom(result pgtypes.OID, inputs []pgtypes.OID) bool {
	isCompatible := func(oid pgtypes.OID) bool { return oid >= anyCompatibleOID }
	return !IsPolymorphic(result) || slices.ContainsFunc(inputs, func(input pgtypes.OID) bool {
		return IsPolymorphic(input) && isCompatible(input) == isCompatible(result) && (result != anyRangeOID || input == anyRangeOID)
	})
}

// checkRowCast fails unless each field of a record can be cast to that of a row type.
func (b *binder) checkRowCast(e plan.Expr, to pgtypes.Type, context pgsig.CastContext) {
	from := e.Type()
	refusal := pgerr.New(codes.CannotCoerce, "cannot cast type %s to %s", from, to).At(b.locate(e))
	switch {
	case from.Def.RowType != 0:
		fail(refusal)
	case len(from.Def.Fields) < len(to.Def.Fields):
		fail(refusal.WithDetail("Input has too few columns."))
	case len(from.Def.Fields) > len(to.Def.Fields):
		fail(refusal.WithDetail("Input has too many columns."))
	}
	for i, field := range from.Def.Fields {
		if wanted := to.Def.Fields[i].Type; !field.Untyped && !canCoerce(field.Type, wanted, context) {
			fail(refusal.WithDetail("Cannot cast type %s to %s in column %d.", field.Type, wanted, i+1))
		}
	}
}
