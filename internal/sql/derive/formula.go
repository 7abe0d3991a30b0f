// Package derive describes derived columns: what Go computes from one row of a table, stored beside that row in a form
// that the engine computes on. They are a cache, found by a digest of the computation.
package derive

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// Step is a last conversion of an expression's value. Its label stands for all that it does.
type Step struct {
	Label  string
	Result pgtypes.Type
	Apply  func(*eval.Frame, pgtypes.Value) (pgtypes.Value, error)
	// Ranked steps yield sort keys, of which only the rank is stored.
	Ranked bool
}

// Formula is a computation from one row, whose result never changes.
type Formula struct {
	// Key is the same for formulas that compute the same.
	Key string
	// Inputs are the stored columns that it reads, as values of Types.
	Inputs []string
	Types  []pgtypes.Type
	Result pgtypes.Type
	Ranked bool
	// Lasting is set unless it rests on the machine's collations or time zones, which may be others at the next start.
	Lasting bool

	program eval.Program
	env     pgtypes.Env
	// copies is set if it only reads its input, and parsesTime if its last step reads a text as a date or time.
	copies, parsesTime bool
}

// ErrMisfit is a result that a derived column has no form for.
var ErrMisfit = errors.New("the value does not fit its derived column")

var errReadsClock = errors.New("the value depends on the present time")

// New returns the formula of an expression and a step, which may be nil. stored names the columns that e may read.
// It returns nil if the result can change, or is not NULL where all inputs are, as it must be under an outer join.
func New(frame *eval.Frame, e plan.Expr, last *Step, stored map[*plan.Column]string) *Formula {
	f := &Formula{Result: e.Type(), Lasting: true, env: *frame.Env}
	d := &describer{Hash: sha256.New(), formula: f, frame: frame, stored: stored}
	cast, isCast := e.(*plan.Cast)
	_, f.copies = e.(*plan.Column)
	f.parsesTime = isCast && parsesTime(cast)
	e = d.visit(e, last == nil)
	if d.refused || len(f.Inputs) == 0 {
		return nil
	}
	var err error
	if f.program, err = eval.Compile(e, d.columns); err != nil {
		return nil
	}
	if last != nil {
		f.addStep(last)
		d.write(last.Label)
	}
	f.env.Objects, f.env.TransactionStart, f.env.StatementStart = nil, 0, 0
	d.writeSettings()
	f.Key = hex.EncodeToString(d.Sum(nil)[:16])
	if v, err := f.Compute(frame.Ctx, make([]pgtypes.Value, len(f.Inputs))); err != nil || !v.IsNull() {
		return nil
	}
	return f
}

func (f *Formula) addStep(last *Step) {
	before := f.program
	f.Result, f.Ranked, f.Lasting, f.copies = last.Result, last.Ranked, f.Lasting && !last.Ranked, false
	f.program = func(frame *eval.Frame, row []pgtypes.Value) (pgtypes.Value, error) {
		v, err := before(frame, row)
		if err != nil {
			return v, err
		}
		return last.Apply(frame, v)
	}
}

// Compute runs the formula on one row's inputs. Many goroutines may do so at once.
func (f *Formula) Compute(ctx context.Context, inputs []pgtypes.Value) (pgtypes.Value, error) {
	v, err := f.program(&eval.Frame{Ctx: ctx, Env: &f.env}, inputs)
	if err != nil || !f.parsesTime {
		return v, err
	}
	// Texts such as 'now' and 'today' give themselves away on another day.
	const daysLater = 200*86400e6 + 12345e6
	later := f.env
	later.TransactionStart, later.StatementStart = daysLater, daysLater
	if again, err := f.program(&eval.Frame{Ctx: ctx, Env: &later}, inputs); err != nil || again != v {
		return pgtypes.Null, errReadsClock
	}
	return v, nil
}

// describer digests an expression, and notes what it depends on.
type describer struct {
	hash.Hash
	formula *Formula
	frame   *eval.Frame
	stored  map[*plan.Column]string
	// columns match formula.Inputs. local are those that an AnyOf makes.
	columns, local []*plan.Column

	refused, timed, floats bool
}

func (d *describer) write(parts ...string) {
	for _, part := range parts {
		fmt.Fprintf(d, "%d:%s", len(part), part)
	}
}

// visit returns e with its constants computed.
func (d *describer) visit(e plan.Expr, outermost bool) plan.Expr {
	t := e.Type()
	d.noteType(t)
	if _, collates := e.(*plan.Collate); !collates && eval.Constant(e) {
		v, err := eval.Value(d.frame, e)
		d.refused = d.refused || err != nil
		months, days, word := v.Interval()
		d.write("constant", fmt.Sprint(v.Kind(), months, days, word), v.Text())
		if plan.Bytewise(e) {
			d.write("bytewise")
			return &plan.Collate{Arg: &plan.Const{Value: v, T: t}}
		}
		return &plan.Const{Value: v, T: t}
	}
	switch e := e.(type) {
	case *plan.Column:
		d.noteColumn(e)
		return e
	case *plan.Subquery:
		d.refused = true
		return e
	case *plan.AnyOf:
		d.local = append(d.local, e.Operand, e.Elem)
		d.write("any", fmt.Sprint(e.All))
		test := d.visit(e.Test, false)
		return &plan.AnyOf{All: e.All, Left: d.visit(e.Left, false), Array: d.visit(e.Array, false), Operand: e.Operand, Elem: e.Elem, Test: test}
	case *plan.Call:
		d.refused = d.refused || !isSteady(e.Proc)
		d.timed = d.timed || e.Proc.Volatility == pgsig.Stable
	case *plan.Cast:
		_, isArray := t.Elem()
		d.refused = d.refused || parsesTime(e) && (!outermost || isArray)
	case *plan.Compare, *plan.MinMax:
		d.formula.Lasting = false
	}
	// The node without its operands tells all else about it.
	shell, err := json.Marshal(plan.Map(e, func(operand plan.Expr) plan.Expr { return &plan.Const{T: operand.Type()} }))
	d.refused = d.refused || err != nil
	d.write(fmt.Sprintf("%T", e), string(shell))
	return plan.Map(e, func(operand plan.Expr) plan.Expr { return d.visit(operand, false) })
}

func (d *describer) noteColumn(column *plan.Column) {
	name, isStored := d.stored[column]
	switch f := d.formula; {
	case slices.Contains(d.local, column):
		name = fmt.Sprint(slices.Index(d.local, column))
	case !isStored:
		d.refused = true
	case !slices.Contains(d.columns, column):
		d.columns, f.Inputs, f.Types = append(d.columns, column), append(f.Inputs, name), append(f.Types, column.T)
	}
	d.write("column", name)
}

func (d *describer) noteType(t pgtypes.Type) {
	spelled, err := json.Marshal(t) // An enum's labels are part of it.
	d.refused = d.refused || err != nil
	d.write(string(spelled))
	if elem, isArray := t.Elem(); isArray {
		t = elem
	}
	if t.Def != nil && (t.Def.Order != nil || t.Def.Casing != nil) {
		d.formula.Lasting = false
	}
	// A timetz takes its offset from today's date, and the others their names from the catalog.
	d.refused = d.refused || t.OID == pgtypes.TimeTZOID || t.IsObjectID() && t.OID != pgtypes.OidOID
	d.timed, d.floats = d.timed || holdsTime(t), d.floats || t.IsFloat() || t.OID == pgtypes.RecordOID
}

// writeSettings leaves out those that cannot matter, so that clients with other settings share a column.
func (d *describer) writeSettings() {
	env := &d.formula.env
	d.write(fmt.Sprint(env.Version(), env.ByteaEscape))
	if env.Collation != nil {
		d.write(string(env.Collation.AppendKey(nil, "aA é-1ßñ")))
	}
	if d.floats {
		d.write(fmt.Sprint(env.ExtraFloatDigits))
	}
	if d.timed {
		d.write(env.Zone.String(), fmt.Sprint(env.DateStyle, env.DateOrder, env.IntervalStyle))
		d.formula.Lasting = false
	}
}

// holdsTime is true for all that may have a date or time in it.
func holdsTime(t pgtypes.Type) bool {
	if elem, isArray := t.Elem(); isArray {
		t = elem
	}
	category, _ := t.Category()
	return category == 'D' || category == 'T' || category == 'R' || t.OID == pgtypes.RecordOID
}

func parsesTime(cast *plan.Cast) bool {
	from := cast.Arg.Type()
	return holdsTime(cast.T) && !holdsTime(from) && cast.T.OID != pgtypes.IntervalOID
}

// settled are the stable functions that depend on nothing but the settings in a formula's key.
var settled = []string{
	"to_char", "to_date", "to_timestamp", "to_number", "date_trunc", "date_part", "extract", "date", "timestamp", "timestamptz", "time",
	"timestamptz_pl_interval", "timestamptz_mi_interval", "concat", "concat_ws", "format", "array_to_string", "anytextcat", "textanycat",
	"to_json", "to_jsonb", "json_build_object", "jsonb_build_object", "json_build_array", "jsonb_build_array",
}

func isSteady(proc *pgsig.Proc) bool {
	return !proc.ReturnsSet && !pgfunc.NeedsSession(proc) &&
		(proc.Volatility == pgsig.Immutable || proc.Volatility == pgsig.Stable && slices.Contains(settled, proc.Name))
}
