package emit

import (
	"math"
	"slices"
	"strconv"

	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// value is an expression as far as it has been printed: either SQL, or deferred to Go.
type value struct {
	t pgtypes.Type
	// sql needs no parentheses to be an operand.
	sql      string
	deferred *deferred
	decimal
	traits
	// notNull need not be set for every value that is never NULL.
	notNull bool
	// outer is set once an outer join may have made it NULL.
	outer bool
	// orderIndexed marks a column that an index has by NumericOrder.
	orderIndexed bool
	// bindable marks a literal that is better a parameter: statements that differ only in it are then compiled once.
	bindable bool
	// raw marks a leaf that only Go can read.
	raw bool
	// from is read through lineage. wishes are those of a deferred value's operands.
	from   *lineage
	wishes []wish
}

// traits are what an expression inherits from any of its operands.
type traits struct {
	volatile bool
	// fallible expressions must not be computed for a row that Postgres would not compute them for.
	fallible bool
	subquery bool
}

func traitsOf(values ...value) (all traits) {
	for _, v := range values {
		all = traits{all.volatile || v.volatile, all.fallible || v.fallible, all.subquery || v.subquery}
	}
	return all
}

// deferred is a computation that Go will do. It grows while its parents need Go too, so that one call does it all.
type deferred struct {
	expr plan.Expr
	leafSet
}

// leafSet is what the engine computes for Go: each of leaves is read as the matching one of columns.
type leafSet struct {
	columns []*plan.Column
	leaves  []value
}

func (s *leafSet) inputs() []Input { return inputsOf(s.leaves) }

func (s *leafSet) sql() []string { return sqlOf(s.leaves) }

func inputsOf(values []value) []Input {
	return each(values, func(v value) Input { return Input{Type: v.t, Raw: v.raw} })
}

func sqlOf(values []value) []string { return each(values, func(v value) string { return v.sql }) }

func each[T, U any](items []T, f func(T) U) []U {
	mapped := make([]U, len(items))
	for i, item := range items {
		mapped[i] = f(item)
	}
	return mapped
}

// native is SQL computed from operands.
func native(t pgtypes.Type, sql string, operands ...value) value {
	return value{t: t, sql: sql, traits: traitsOf(operands...)}
}

// constant is an expression that is the same for every row of an execution.
func constant(e plan.Expr) value { return value{t: e.Type(), deferred: &deferred{expr: e}} }

// rawValue is SQL whose result Go must convert before the engine can compute on it.
func rawValue(t pgtypes.Type, sql string) value {
	column := &plan.Column{T: t}
	return value{t: t, deferred: &deferred{column, leafSet{[]*plan.Column{column}, []value{{t: t, sql: sql, raw: true}}}}}
}

func (v value) isConstant() bool {
	return v.deferred != nil && len(v.deferred.leaves) == 0 && !v.volatile
}

func (v value) varies() bool { return !v.isConstant() }

// maxRepeated keeps nested templates, which each spell an operand several times, from growing without bound.
const maxRepeated = 600

// repeatable reports whether v may be spelled more than once.
func (v value) repeatable() bool { return !v.volatile && !v.subquery && len(v.sql) <= maxRepeated }

// canGuard reports whether v may be spelled once more, which is worth more than speed where that prevents a failure.
func (v value) canGuard() bool { return !v.volatile && len(v.sql) <= 100*maxRepeated }

func all[T any](items []T, test func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !test(item) })
}

// inGo defers e to Go. operands are the values of plan.Operands(e).
func (p *printer) inGo(e plan.Expr, operands []value) value {
	d, result := &deferred{}, value{t: e.Type(), traits: traitsOf(operands...)}
	if call, is := e.(*plan.Call); is && call.Proc.Volatility == pgsig.Volatile {
		result.volatile = true
		p.volatileCalls++
	}
	for _, operand := range operands {
		result.wishes = append(result.wishes, wishesOf(operand, nil)...)
	}
	stillConstant := !result.volatile && all(operands, value.isConstant)
	d.expr = plan.Map(e, func(original plan.Expr) (operand plan.Expr) {
		if stillConstant {
			operand = operands[0].deferred.expr
		} else {
			operand = p.operand(&d.leafSet, operands[0])
		}
		operands = operands[1:]
		if original.Type().OID != pgtypes.NameOID && plan.Bytewise(original) {
			return &plan.Collate{Arg: operand}
		}
		return operand
	})
	result.deferred, result.fallible = d, true
	return result
}

// callGo defers a function of Postgres that the query does not spell itself.
func (p *printer) callGo(signature string, result pgtypes.Type, args ...value) value {
	return p.inGo(&plan.Call{Proc: pgsig.BySignature(signature), Args: each(args, placeholder), T: result}, args)
}

// castGo defers a cast that the query does not spell itself.
func (p *printer) castGo(v value, to pgtypes.Type) value {
	return p.inGo(&plan.Cast{Arg: placeholder(v), T: to}, []value{v})
}

func placeholder(v value) plan.Expr { return &plan.Column{T: v.t} }

// operand returns the expression by which Go gets v, and adds what the engine must compute for it to set.
func (p *printer) operand(set *leafSet, v value) plan.Expr {
	if v.shown != "" {
		v = p.asText(v)
	}
	if v.isConstant() && !isTrivial(v.deferred.expr) {
		// Compute it once instead of for every row.
		if known, is := p.known(v); is {
			return &plan.Const{Value: known, T: v.t}
		}
		if p.frame == nil {
			v = p.settle(v)
		}
	}
	if v.deferred != nil {
		for i, column := range v.deferred.columns {
			if !slices.Contains(set.columns, column) {
				set.columns, set.leaves = append(set.columns, column), append(set.leaves, v.deferred.leaves[i])
			}
		}
		return v.deferred.expr
	}
	at := slices.IndexFunc(set.leaves, func(leaf value) bool { return leaf.sql == v.sql && leaf.t == v.t && !leaf.raw && !v.volatile })
	if at < 0 {
		at = len(set.leaves)
		set.columns, set.leaves = append(set.columns, &plan.Column{T: v.t}), append(set.leaves, v)
	}
	return set.columns[at]
}

func isTrivial(e plan.Expr) bool {
	switch e := e.(type) {
	case *plan.Const, *plan.Param:
		return true
	case *plan.Cast:
		_, literal := e.Arg.(*plan.Const)
		return literal && e.T.IsString() && e.Domains == nil
	}
	return false
}

// known returns v's value, if it is a constant that can be computed now.
func (p *printer) known(v value) (pgtypes.Value, bool) {
	if v.varies() {
		return pgtypes.Null, false
	}
	if literal, is := v.deferred.expr.(*plan.Const); is {
		return literal.Value, true
	}
	if p.frame == nil {
		return pgtypes.Null, false
	}
	known, err := eval.Value(p.frame, v.deferred.expr)
	if err != nil && p.conditional == 0 {
		p.fail(err)
	}
	return known, err == nil
}

// step is a last conversion, after a deferred computation and in the same call.
type step struct {
	result pgtypes.Type
	apply  func(frame *eval.Frame, v pgtypes.Value) (pgtypes.Value, error)
	// name lets a recipe refer to it. Most steps have none.
	name string
	// needsFrame keeps it from being applied to a literal before the execution is known.
	needsFrame bool
	// label and ranked are as in derive.Step. The result of a step without a label is never derived.
	label  string
	ranked bool
}

// strictStep is a step that passes NULL through.
func strictStep(result pgtypes.Type, apply func(*eval.Frame, pgtypes.Value) (pgtypes.Value, error)) *step {
	return &step{result: result, apply: func(frame *eval.Frame, v pgtypes.Value) (pgtypes.Value, error) {
		if v.IsNull() {
			return v, nil
		}
		return apply(frame, v)
	}}
}

func (s *step) after(program eval.Program) eval.Program {
	if s == nil {
		return program
	}
	return func(frame *eval.Frame, row []pgtypes.Value) (pgtypes.Value, error) {
		v, err := program(frame, row)
		if err != nil {
			return v, err
		}
		return s.apply(frame, v)
	}
}

// settle makes v SQL.
func (p *printer) settle(v value) value {
	if v.deferred == nil {
		return v
	}
	return p.through(v, nil)
}

// settleVarying makes v SQL unless it is a constant, which later stages can still look into.
func (p *printer) settleVarying(v value) value {
	if v.isConstant() {
		return v
	}
	return p.settle(v)
}

// through returns the SQL for v after a last step in Go, which may be nil.
func (p *printer) through(v value, last *step) value {
	if last != nil {
		if d, found := p.recall(v, last); found {
			return d.value(last.result)
		}
	}
	p.want(wishesOf(v, last))
	d := v.deferred
	if d == nil {
		d = &deferred{}
		d.expr = p.operand(&d.leafSet, v)
	}
	result := value{t: v.t, traits: v.traits, notNull: v.notNull}
	if last != nil {
		result.t = last.result
	}
	site := &Site{Args: d.inputs(), Result: result.t, Volatile: v.volatile, Scalar: last.after(p.compile(d.expr, d.columns))}
	switch {
	case p.err != nil:
		result.sql = "NULL"
	case v.isConstant():
		_, literal := d.expr.(*plan.Const)
		result.sql, result.fallible = p.constantSQL(site, literal && !v.bindable && (last == nil || !last.needsFrame)), false
	default:
		p.fallibleCalls += flag(v.fallible)
		if result.sql = p.recipeCall(d, last); result.sql == "" {
			p.checkThread(d.expr)
			result.sql = p.backend.Call(p.site(site), result.t, v.volatile, d.sql())
		}
	}
	if last == nil {
		return result.following(v.lineage())
	}
	return result
}

var negativeZero = pgtypes.FloatValue(math.Copysign(0, -1))

// constantSQL spells what a site without arguments yields: as a literal if it can be known now, else as a parameter.
// In a branch that no row may take, a failure must wait until one does, so the engine calls the site.
func (p *printer) constantSQL(site *Site, literal bool) string {
	if frame := p.frame; frame != nil || literal {
		if frame == nil {
			frame = &eval.Frame{Env: pgtypes.Canonical}
		}
		known, err := site.Scalar(frame, nil)
		if err == nil {
			if p.typed && known == negativeZero { // DuckDB would compute expressions that differ only in a zero's sign once.
				site.Volatile = true
			} else if sql, exact := p.backend.Literal(site.Result, known); exact {
				return sql
			}
		} else if p.frame != nil && p.conditional == 0 {
			p.fail(err)
		}
		if p.frame != nil {
			site.Scalar = func(*eval.Frame, []pgtypes.Value) (pgtypes.Value, error) { return known, err }
		}
	}
	if p.frame != nil || p.conditional > 0 || len(p.out.Parameters) >= maxParameters {
		return p.backend.Call(p.site(site), site.Result, site.Volatile, nil)
	}
	p.out.Parameters = append(p.out.Parameters, Parameter{Type: site.Result, Value: site.Scalar})
	return "?" + strconv.Itoa(len(p.out.Parameters))
}

// checkThread refuses e if the engine would compute it where it cannot reach the session.
func (p *printer) checkThread(e plan.Expr) {
	if !p.threaded {
		return
	}
	plan.Walk(e, func(e plan.Expr) bool {
		if call, is := e.(*plan.Call); is && pgfunc.NeedsSession(call.Proc) {
			p.refuse("the function %s", call.Proc.Name)
		} else if cast, is := e.(*plan.Cast); is {
			for _, test := range cast.Domains.Tests() {
				p.checkThread(test)
			}
		}
		return true
	})
}

// literal spells a value that the printer itself needs.
func (p *printer) literal(t pgtypes.Type, v pgtypes.Value) string {
	return p.settle(constant(&plan.Const{Value: v, T: t})).sql
}

func (p *printer) boolean(b bool) string { return p.literal(pgtypes.Bool, pgtypes.BoolValue(b)) }
