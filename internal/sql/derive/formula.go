// Package derive describes derived columns: what Go computes from one row of a table, stored beside that row in a form
// that the engine computes on. They are a cache, found by a digest of the computation.
package derive

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"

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
	f, d := &Formula{Result: e.Type(), env: Timeless(frame.Env)}, NewDigest(frame, stored)
	cast, isCast := e.(*plan.Cast)
	_, f.copies = e.(*plan.Column)
	f.parsesTime = isCast && parsesTime(cast)
	e = d.visit(e, last == nil)
	if d.refused || len(d.columns) == 0 {
		return nil
	}
	for _, column := range d.columns {
		f.Inputs, f.Types = append(f.Inputs, stored[column]), append(f.Types, column.T)
	}
	f.Lasting = !d.collates && !d.timed
	var err error
	if f.program, err = eval.Compile(e, d.columns); err != nil {
		return nil
	}
	if last != nil {
		f.addStep(last)
		d.Write(last.Label)
	}
	d.WriteSettings()
	sum := sha256.Sum256(d.text)
	f.Key = hex.EncodeToString(sum[:16])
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
