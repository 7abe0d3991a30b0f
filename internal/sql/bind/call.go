package bind

import (
	"cmp"
	"slices"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

const maxArguments = 100

// writtenCall is a call's name and arguments, before a function is chosen.
type writtenCall struct {
	schema, name string
	args         []plan.Expr
	// names holds the names of the last arguments, where those are given by name.
	names    []string
	variadic bool
	// procedure is set for the call of a CALL.
	procedure bool
	location  int32
}

func (call writtenCall) String() string {
	names := make([]string, len(call.args))
	for i, arg := range call.args {
		if names[i] = arg.Type().String(); i >= len(call.args)-len(call.names) {
			names[i] = call.names[i-len(call.args)+len(call.names)] + " => " + names[i]
		}
	}
	return qualified(call.schema, call.name) + "(" + strings.Join(names, ", ") + ")"
}

func (call writtenCall) kind() string {
	if call.procedure {
		return "procedure"
	}
	return "function"
}

func (call writtenCall) ambiguous() error {
	return pgerr.New(codes.AmbiguousFunction, "%s %s is not unique", call.kind(), call).
		WithHint("Could not choose a best candidate %s. You might need to add explicit type casts.", call.kind()).At(call.location)
}

// funcCall binds a call. inFrom lets a set-returning one through as it is.
func (b *binder) funcCall(s *scope, node *pg.FuncCall, inFrom bool) plan.Expr {
	call := writtenCall{variadic: node.FuncVariadic, location: node.Location}
	call.schema, call.name = b.splitName(node.Funcname, node.Location)
	overloads := b.overloads(call.schema, call.name)
	if read := b.inputCall(s, call, node); read != nil {
		return read
	}
	inner := s
	switch {
	case node.Over != nil:
		inner = s.in(&windowArgumentClause)
	case slices.ContainsFunc(overloads, func(p *pgsig.Proc) bool { return p.Kind == pgsig.Aggregate }):
		inner = s.in(&aggregateArgumentClause)
	}
	b.bindArguments(inner, &call, node.Args)
	if len(overloads) == 0 {
		b.checkSchema(call.schema, node.Location)
	}
	var order []plan.SortKey
	if node.AggWithinGroup {
		order = b.sortKeys(inner, node.AggOrder)
		for _, key := range order {
			call.args = append(call.args, b.unordered(key.Expr))
		}
	}
	candidates := b.withFittingRows(call, call.candidates(overloads))
	chosen, exact := exactCandidate(candidates, typesOf(call.args))
	if b.checkChoice(call, candidates, exact); !exact {
		if cast := b.functionStyleCast(call); cast != nil {
			return cast
		}
		if field := b.functionStyleField(call, candidates); field != nil && node.Over == nil {
			return field
		}
		chosen = call.choose(slices.Clone(candidates))
		b.checkStoredChoice(chosen, typesOf(call.args), node.Location)
	}
	if node.Over != nil || chosen.proc.Kind != pgsig.Function && chosen.proc.Kind != pgsig.Procedure {
		return b.aggregateOrWindow(s, node, chosen, call.args, order)
	}
	if node.AggStar || node.AggDistinct || node.AggOrder != nil || node.AggFilter != nil {
		failAt(node.Location, codes.WrongObjectType, "*, DISTINCT, ORDER BY or FILTER specified, but %s is not an aggregate function", call.name)
	}
	var bound *plan.Call
	switch f := b.userFunction(chosen.proc); {
	case f != nil && b.inlines(f):
		return b.inlineScalar(s, f, call, chosen)
	case f != nil:
		bound = b.routineCall(call, chosen, candidates)
	default:
		bound = b.finishCall(call, chosen)
	}
	if readsRows(bound) && bound.T.HasDomain() && !bound.Proc.ReturnsSet {
		return b.validated(bound)
	} else if !inFrom {
		checkReadRows(bound, node.Location)
	}
	if bound.Proc.ReturnsSet && !inFrom {
		return b.expand(s, bound, node.Location)
	}
	if bound.T.OID == pgtypes.RecordOID && bound.T.Def == nil && !inFrom {
		failAt(node.Location, codes.FeatureNotSupported, "could not determine row type for result of %s", call.name)
	}
	return bound
}

// callNamed calls one of Postgres's own scalar functions.
func (b *binder) callNamed(name string, location int32, args ...plan.Expr) *plan.Call {
	call := writtenCall{name: name, args: args, location: location}
	return b.finishCall(call, call.choose(call.candidates(pgsig.Procs(catalog.SystemSchema, name))))
}

func (b *binder) overloads(schema, name string) []*pgsig.Proc {
	if schema != "" {
		return b.procsIn(schema, name)
	}
	overloads := b.procsIn(catalog.SystemSchema, name)
	for _, schema := range b.SearchPath {
		if schema != catalog.SystemSchema && schema != catalog.TempSchema {
			overloads = append(slices.Clip(overloads), b.procsIn(schema, name)...)
		}
	}
	return overloads
}

// procsIn lists a schema's functions of that name, with those of the extensions that are installed in it.
func (b *binder) procsIn(schema, name string) (procs []*pgsig.Proc) {
	if pgsig.FindExtension(schema) == nil {
		procs = pgsig.Procs(schema, name)
	}
	procs = append(slices.Clip(procs), b.contribProcs(schema, name)...)
	procs = append(procs, b.userProcs(schema, name)...)
	if found := b.Catalog.Schema(schema); found != nil {
		for _, extension := range found.Extensions {
			if slices.ContainsFunc(pgsig.FindExtension(extension.Name).Lacks, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
				unsupported(-1, "the function %s of %s", name, extension.Name)
			}
			procs = append(slices.Clip(procs), pgsig.Procs(extension.Name, name)...)
		}
	}
	return procs
}

func (b *binder) bindArguments(s *scope, call *writtenCall, nodes []*pg.Node) {
	if len(nodes) > maxArguments {
		failAt(call.location, codes.TooManyArguments, "cannot pass more than %d arguments to a function", maxArguments)
	}
	for _, node := range nodes {
		named := node.GetNamedArgExpr()
		switch {
		case named != nil && slices.Contains(call.names, named.Name):
			failAt(named.Location, codes.Syntax, `argument name "%s" used more than once`, named.Name)
		case named != nil:
			call.names, node = append(call.names, named.Name), named.Arg
		case call.names != nil:
			failAt(parse.Location(node), codes.Syntax, "positional argument cannot follow named argument")
		}
		call.args = append(call.args, b.expr(s, node))
	}
}

func defaultsOf(proc *pgsig.Proc) []*pg.Node {
	if proc.Defaults == "" {
		return nil
	}
	nodes, err := parse.Exprs(proc.Defaults)
	if err != nil {
		fail(err)
	}
	return nodes
}

// candidates lists the overloads that take as many arguments as were written, under those names.
func (call writtenCall) candidates(overloads []*pgsig.Proc) (candidates []candidate) {
	count := len(call.args)
	for _, proc := range overloads {
		declared := len(proc.Args)
		switch {
		case proc.Variadic != 0 && !call.variadic && call.names == nil && count >= declared:
			spread := slices.Repeat([]pgtypes.OID{proc.Variadic}, count-declared+1)
			candidates = append(candidates, candidate{proc: proc, params: slices.Concat(proc.Args[:declared-1], spread), spreads: true})
		case count > declared || count < declared && count < declared-len(defaultsOf(proc)):
		case proc.Variadic != 0 && !call.variadic && call.names != nil:
		case call.names == nil:
			candidates = append(candidates, candidate{proc: proc, params: proc.Args[:count]})
		default:
			if c, fits := call.byName(proc); fits {
				candidates = append(candidates, c)
			}
		}
	}
	// Where a variadic function and a plain one take the same types, the plain one is meant.
	candidates = withoutHidden(candidates)
	all := slices.Clone(candidates)
	return slices.DeleteFunc(candidates, func(c candidate) bool {
		return c.spreads && slices.ContainsFunc(all, func(other candidate) bool { return !other.spreads && slices.Equal(c.params, other.params) })
	})
}

func (call writtenCall) byName(proc *pgsig.Proc) (candidate, bool) {
	c, positional := candidate{proc: proc}, len(call.args)-len(call.names)
	for i := range call.args {
		at := i
		if i >= positional {
			if at = slices.Index(proc.ArgNames, call.names[i-positional]); at < positional {
				return c, false
			}
		}
		c.positions, c.params = append(c.positions, at), append(c.params, proc.Args[at])
	}
	for required := range len(proc.Args) - len(defaultsOf(proc)) {
		if !slices.Contains(c.positions, required) {
			return c, false
		}
	}
	return c, true
}

func exactCandidate(candidates []candidate, types []pgtypes.Type) (candidate, bool) {
	for _, c := range candidates {
		if slices.EqualFunc(c.params, types, func(param pgtypes.OID, t pgtypes.Type) bool { return param == t.Standard() }) {
			return c, true
		}
	}
	return candidate{}, false
}

func (call writtenCall) choose(candidates []candidate) candidate {
	if candidates = choose(candidates, typesOf(call.args)); len(candidates) == 1 {
		return candidates[0]
	} else if len(candidates) > 1 {
		fail(call.ambiguous())
	}
	fail(pgerr.New(codes.UndefinedFunction, "%s %s does not exist", call.kind(), call).
		WithHint("No %s matches the given name and argument types. You might need to add explicit type casts.", call.kind()).At(call.location))
	return candidate{}
}

// functionStyleCast reads text(x) or date('...') as a cast, where no function of that name is meant. Else it returns nil.
func (b *binder) functionStyleCast(call writtenCall) plan.Expr {
	to, isType := b.Catalog.FindType(call.schema, call.name, b.SearchPath)
	if !isType || len(call.args) != 1 || call.names != nil {
		return nil
	}
	arg := call.args[0]
	cast, listed := pgsig.FindCast(arg.Type().Standard(), to.Standard())
	throughText := !listed && arg.Type().OID != pgtypes.RecordOID && (isStringCategory(to) || isStringCategory(arg.Type()))
	if isUnknown(arg) || arg.Type().OID == to.OID || cast.Binary || throughText {
		return b.coerce(arg, to, pgsig.Explicit)
	}
	return nil
}

// inputCall reads uuid_in(x::cstring), and the like, as the cast from text that it is. Else it returns nil.
func (b *binder) inputCall(s *scope, call writtenCall, node *pg.FuncCall) plan.Expr {
	name, mayRead := strings.CutSuffix(call.name, "in")
	if !mayRead || len(node.Args) != 1 || b.Catalog.Upstream != nil || cmp.Or(call.schema, catalog.SystemSchema) != catalog.SystemSchema {
		return nil
	}
	cast := node.Args[0].GetTypeCast()
	if written := cast.GetTypeName().GetNames(); len(written) == 0 || lastName(written) != "cstring" || !b.isSystemFunction(call.name) {
		return nil
	}
	to, isType := b.Catalog.FindType(catalog.SystemSchema, strings.TrimSuffix(name, "_"), nil)
	text := b.expr(s, cast.Arg)
	if from := text.Type().OID; !isType || !b.supports(to) || from != pgtypes.TextOID && from != pgtypes.VarcharOID && !isUnknown(text) {
		unsupported(node.Location, "this call of %s", call.name)
	}
	return b.castExplicitly(text, to, node.Location)
}

func (b *binder) isSystemFunction(name string) bool {
	return slices.ContainsFunc(pgsig.Procs(catalog.SystemSchema, name), func(p *pgsig.Proc) bool { return len(p.Args) == 1 })
}

// checkSchema fails for the name of one that the server's own catalog lacks.
func (c Context) checkSchema(name string, location int32) {
	if name != "" && name != catalog.SystemSchema && c.Catalog.Upstream == nil && c.Catalog.Schema(name) == nil && name != catalog.YodaSchema {
		failAt(location, codes.InvalidSchemaName, `schema "%s" does not exist`, name)
	}
}

// functionStyleField reads name(row) as row.name, where no function is meant. Else it returns nil.
func (b *binder) functionStyleField(call writtenCall, candidates []candidate) plan.Expr {
	if len(call.args) != 1 || call.schema != "" || call.names != nil || len(choose(candidates, typesOf(call.args))) > 0 {
		return nil
	}
	if t := call.args[0].Type(); t.OID == pgtypes.RecordOID && t.Def != nil {
		for _, field := range b.namedFields(call.args[0]) {
			if field.name == call.name {
				return field.expr
			}
		}
	}
	return nil
}

func (b *binder) finishCall(call writtenCall, chosen candidate) *plan.Call {
	if call.variadic && chosen.proc.Variadic == anyOID {
		return b.finishSpreadCall(call, chosen)
	}
	args, result := b.orderArguments(call, chosen)
	return b.newCall(chosen.proc, args, result, call.location)
}

// orderArguments casts the arguments, puts them in the function's order, and fills in defaults. It also returns the result's type.
func (b *binder) orderArguments(call writtenCall, chosen candidate) ([]plan.Expr, pgtypes.Type) {
	proc := chosen.proc
	args, result := b.passArguments(chosen, call.args, call.location)
	if chosen.spreads {
		if fixed := len(proc.Args) - 1; proc.Variadic != anyOID {
			args = append(args[:fixed:fixed], b.arrayOf(args[fixed:], call.location))
		}
		return args, result
	}
	ordered := make([]plan.Expr, len(proc.Args))
	for i, arg := range args {
		if chosen.positions != nil {
			i = chosen.positions[i]
		}
		ordered[i] = arg
	}
	if len(args) < len(ordered) {
		defaults := defaultsOf(proc)
		for i, node := range defaults {
			if at := len(ordered) - len(defaults) + i; ordered[at] == nil {
				ordered[at] = b.coerce(b.expr(&scope{clause: &useClauses[Default]}, node), pgtypes.Of(proc.Args[at]), pgsig.Assignment)
			}
		}
	}
	return ordered, result
}

// finishSpreadCall handles VARIADIC ARRAY[...] for a function such as concat, by passing the elements.
func (b *binder) finishSpreadCall(call writtenCall, chosen candidate) *plan.Call {
	last := len(call.args) - 1
	array, is := call.args[last].(*plan.Array)
	if !is || len(array.Elems) == 0 || array.Elems[0].Type().IsArray() {
		return b.spreadArray(call, chosen.proc)
	}
	call.args, call.variadic = slices.Concat(call.args[:last], array.Elems), false
	return b.finishCall(call, call.choose(call.candidates([]*pgsig.Proc{chosen.proc})))
}

// passArguments casts the written arguments to the chosen function's types, and returns its result type.
func (b *binder) passArguments(chosen candidate, written []plan.Expr, location int32) ([]plan.Expr, pgtypes.Type) {
	generic, _ := matchArguments(chosen.params, typesOf(written))
	actual := func(declared pgtypes.OID) pgtypes.Type {
		t, known := generic.actual(declared)
		if !known {
			failAt(location, codes.DatatypeMismatch, "could not determine polymorphic type because input has type unknown")
		}
		return b.installed(t, location)
	}
	args := slices.Clone(written)
	for i, arg := range args {
		switch {
		case chosen.params[i] != anyOID:
			args[i] = b.coerce(arg, actual(chosen.params[i]), pgsig.Implicit)
		case isLiteral(arg) && chosen.proc.Name != "pg_typeof":
			args[i] = b.resolved(arg)
		}
	}
	if len(chosen.proc.Outputs) < 2 {
		return args, actual(chosen.proc.Result)
	}
	fields := slices.Clone(chosen.proc.Outputs)
	for i, field := range fields {
		fields[i].Type = actual(field.Type.OID)
	}
	return args, pgtypes.RecordOf(fields)
}

func (b *binder) newCall(proc *pgsig.Proc, args []plan.Expr, result pgtypes.Type, location int32) *plan.Call {
	if match := b.textMatch(proc, args, location); match != nil {
		return match
	}
	b.requireImplemented(proc, args, result, location)
	return b.localized(&plan.Call{Proc: proc, Args: args, T: result}, location)
}

func (b *binder) requireImplemented(proc *pgsig.Proc, args []plan.Expr, result pgtypes.Type, location int32) {
	if proc.Kind != pgsig.Window && !pgfunc.Implemented(proc) || !b.supports(result) || b.Catalog.Upstream != nil && pgfunc.OwnOnly(proc) {
		unsupported(location, "function %s", proc.Signature)
	}
	if opaque := opaqueIn(typesOf(args)...); proc.Name != "count" && opaque != "" {
		unsupported(location, "function %s on %s, which is only stored,", proc.Name, opaque)
	}
	b.noteProc(proc)
}

// opaqueIn names the first opaque type among some, or in their fields. It is empty if there is none.
func opaqueIn(types ...pgtypes.Type) string {
	for _, t := range types {
		if t.IsOpaque() {
			return "type " + t.Def.Name
		} else if t.Def == nil {
			continue
		}
		for _, field := range t.Def.Fields {
			if opaque := opaqueIn(field.Type); opaque != "" {
				return opaque
			}
		}
	}
	return ""
}

func hasSetForm(proc *pgsig.Proc) bool { return pgfunc.SetFor(proc) != nil }

// checkPadding refuses whole rows from a call that may run out before another. Those past its end are NULL, and not rows of NULLs.
func checkPadding(query *plan.Select) {
	for _, stage := range query.Expand {
		for _, f := range stage.Funcs {
			plan.WalkQuery(&plan.Select{Targets: query.Targets}, func(e plan.Expr) bool {
				if row, is := e.(*plan.Row); is && len(stage.Funcs) > 1 && f.Expr.Type().OID == pgtypes.RecordOID && slices.Equal(row.Fields, asExprs(f.Columns)) {
					unsupported(-1, "a set of whole rows beside another set in a select list")
				}
				return true
			})
		}
	}
}

// expand turns a set-returning call in a select list into the columns of a stage that runs before the list.
func (b *binder) expand(s *scope, call *plan.Call, location int32) plan.Expr {
	if !s.clause.sets {
		failAt(location, codes.FeatureNotSupported, "set-returning functions are not allowed in %s", s.clause.name)
	}
	if call.T.OID == pgtypes.RecordOID && call.T.Def == nil {
		failAt(location, codes.FeatureNotSupported, "could not determine row type for result of %s", call.Proc.Name)
	}
	// Calls run in lockstep with the others that have as many set-returning calls nested inside them.
	depth, self := 0, &plan.FuncScan{Funcs: []plan.TableFunc{{Expr: call}}}
	for i, stage := range s.level.expand {
		if readsAny(self, stage.Provides()) {
			depth = i + 1
		}
	}
	if depth == len(s.level.expand) {
		s.level.expand = append(s.level.expand, &plan.FuncScan{})
	}
	stage := s.level.expand[depth]
	at := slices.IndexFunc(stage.Funcs, func(f plan.TableFunc) bool { return b.equal(f.Expr, call) })
	if at < 0 {
		at, stage.Funcs = len(stage.Funcs), append(stage.Funcs, b.setColumns(s, call, call.Proc.Name))
	}
	columns := stage.Funcs[at].Columns
	if call.Proc.UserDefined && call.T.OID == pgtypes.RecordOID {
		return &plan.Row{Fields: asExprs(columns), T: call.T}
	}
	if len(columns) == 1 {
		return columns[0]
	}
	return rowOf(columnsItem("", nil, &plan.CTEScan{Columns: columns}).columns)
}
