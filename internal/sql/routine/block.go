package routine

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/bind"
	"github.com/yoda-proxy/yoda/internal/sql/plpgsql"
)

// jump is an EXIT or CONTINUE on its way to its loop or block, or else returning.
type jump = plpgsql.Exit

var returning = &jump{}

func (a *activation) runProcedural() error {
	if a.catalog != a.m.host.Catalog() {
		if err := a.resolveTypes(a.m.host.Binder()); err != nil {
			return err
		}
	}
	found := a.code.Found.Slot
	a.declare(found, pgtypes.Bool)
	if a.setFound(false); found+1 < len(a.values) && a.code.Variables[found+1].Name == resultVariable {
		a.declare(found+1, a.returns)
	}
	j, err := a.block(a.code.Body)
	switch {
	case err != nil || j == returning:
		return err
	case a.ReturnsSet || a.outputs != nil || a.returns.OID == pgtypes.VoidOID:
		return a.returnValue(&plpgsql.Return{})
	case a.firing != nil:
		return pgerr.New(codes.RoutineExceptionFunctionExecutedNoReturnStatement, "control reached end of trigger procedure without RETURN")
	}
	return pgerr.New(codes.RoutineExceptionFunctionExecutedNoReturnStatement, "control reached end of function without RETURN")
}

// initialize starts a variable's life, with the value of an expression if there is one.
func (a *activation) initialize(variable *plpgsql.Variable, value *plpgsql.SQL) error {
	t := a.named[variable.Slot]
	if like := variable.Type.Like; like != nil {
		if t = a.declared[like.Slot]; like.Field != "" {
			at, err := datum{t: t}.fieldIndex(like.Name, like.Field)
			if err != nil {
				return err
			}
			t = t.Def.Fields[at].Type
		}
	}
	if a.declare(variable.Slot, t); variable.Cursor != nil {
		a.values[variable.Slot].v = pgtypes.TextValue(variable.Name)
	}
	if value == nil {
		return a.validate(pgtypes.Null, t)
	}
	d, err := a.evaluate(value)
	if err != nil {
		return err
	}
	return a.assign(plpgsql.Target{Variable: variable}, nil, d)
}

func (a *activation) block(block *plpgsql.Block) (j *jump, err error) {
	for _, variable := range block.Declared {
		a.statement = &plpgsql.Statement{Line: variable.Line, Name: "variable initialization"}
		if err := a.initialize(variable, variable.Default); err != nil {
			return nil, err
		}
	}
	if block.Handlers == nil {
		j, err = a.statements(block.Body)
	} else {
		j, err = a.guarded(block)
	}
	if j != nil && j.Label != "" && j.Label == block.Label && !j.Continue {
		j = nil
	}
	return j, err
}

// guarded runs a block that has handlers.
func (a *activation) guarded(block *plpgsql.Block) (j *jump, err error) {
	a.m.subtransactions++
	failure, err := a.m.host.Subtransaction(func() (err error) {
		j, err = a.statements(block.Body)
		return err
	})
	if a.m.subtransactions--; failure == nil || err != nil {
		return j, err
	}
	caught := a.located(failure)
	// A statement that is cancelled stays so, and no handler could run.
	if caught.Severity != "" || a.ctx.Err() != nil {
		return nil, caught
	}
	for _, handler := range block.Handlers {
		if slices.ContainsFunc(handler.Codes, func(code codes.Code) bool { return catches(code, caught.Code) }) {
			defer func(outer *pgerr.Error) { a.handling = outer }(a.handling)
			a.handling = caught
			a.values[block.State.Slot], a.values[block.Message.Slot] = textDatum(caught.SQLState()), textDatum(caught.Message)
			a.declared[block.State.Slot], a.declared[block.Message.Slot] = pgtypes.Text, pgtypes.Text
			return a.statements(handler.Body)
		}
	}
	return nil, caught
}

const assertFailure codes.Code = "P0004"

// catches reports whether a handler's code covers an error's. One that ends in 000 covers its class.
func catches(handled, raised codes.Code) bool {
	if handled == "" {
		return raised != codes.QueryCanceled && raised != assertFailure
	}
	return handled == raised || handled[2:] == "000" && handled[:2] == raised[:2]
}

func (a *activation) statements(list []plpgsql.Statement) (*jump, error) {
	for i := range list {
		a.statement = &list[i]
		if err := a.canceled(); err != nil {
			return nil, err
		}
		if j, err := a.execute(list[i].Action); j != nil || err != nil {
			return j, err
		}
	}
	return nil, nil
}

func (a *activation) execute(action plpgsql.Action) (*jump, error) {
	switch action := action.(type) {
	case *plpgsql.Block:
		return a.block(action)
	case *plpgsql.Choice:
		return a.choose(action)
	case *plpgsql.Loop:
		return a.loop(action)
	case *plpgsql.Exit:
		if taken, err := a.holds(action.When); !taken || err != nil {
			return nil, err
		}
		return action, nil
	case *plpgsql.Return:
		if action.Rows != nil {
			return nil, a.returnQuery(action.Rows)
		}
		if err := a.returnValue(action); err != nil || action.Next {
			return nil, err
		}
		return returning, nil
	case *plpgsql.Assign:
		return nil, a.runAssignment(action)
	case *plpgsql.Run:
		return nil, a.runStatement(action)
	case *plpgsql.Raise:
		return nil, a.raise(action)
	case *plpgsql.Assert:
		return nil, a.assert(action)
	case *plpgsql.Diagnostics:
		return nil, a.diagnose(action)
	case *plpgsql.Open:
		return nil, a.open(action)
	case *plpgsql.Fetch:
		return nil, a.fetch(action)
	case *plpgsql.Close:
		return nil, a.close(action.Cursor)
	case *plpgsql.EndTransaction:
		return nil, a.endTransaction(action)
	}
	return nil, fmt.Errorf("cannot run %T", action)
}

func (a *activation) runAssignment(assign *plpgsql.Assign) error {
	q, err := a.prepareExpression(assign.Value)
	if err != nil {
		return err
	}
	if stored, err := a.storeElement(q, assign.Target); stored || err != nil {
		return err
	}
	d, err := a.compute(q, assign.Value)
	if err != nil {
		return err
	}
	return a.assign(assign.Target, assign.Path, d)
}

func (a *activation) choose(choice *plpgsql.Choice) (*jump, error) {
	if choice.Operand != nil {
		operand, err := a.evaluate(choice.Operand)
		if err != nil {
			return nil, err
		}
		a.set(choice.Holder.Slot, operand)
	}
	for _, branch := range choice.Branches {
		if taken, err := a.holds(branch.Condition); err != nil {
			return nil, err
		} else if taken {
			return a.statements(branch.Body)
		}
	}
	if choice.MustMatch {
		return nil, pgerr.New("20000", "case not found").WithHint("CASE statement is missing ELSE part.")
	}
	return nil, nil
}

// returnValue is RETURN and RETURN NEXT.
func (a *activation) returnValue(ret *plpgsql.Return) (err error) {
	d := datum{t: a.returns}
	switch {
	case a.ReturnsSet && !ret.Next:
		return nil
	case ret.Value != nil:
		if d, err = a.evaluate(ret.Value); err == nil {
			d, err = a.asResult(d)
		}
	case bind.ReturnsOutputs(a.Routine):
		for _, slot := range a.outputs {
			d.fields = append(d.fields, a.value(slot).packed())
		}
	case a.outputs != nil:
		d, err = a.asResult(*a.value(a.outputs[0]))
	default:
		d.v = pgtypes.TextValue("")
	}
	if a.result = d; err != nil || !ret.Next {
		return err
	}
	return a.rows.Add(d.columns(a.returns)...)
}

func (a *activation) asResult(d datum) (datum, error) {
	switch {
	case !isRecord(a.returns) || d.isNull():
		return a.converted(d, a.returns)
	case d.fields == nil:
		return d, pgerr.New(codes.DatatypeMismatch, "cannot return non-composite value from function returning composite type")
	case a.firing != nil && (a.firing.Trigger.Timing == catalog.After || !a.firing.Trigger.ForEachRow):
		return d, nil
	case a.firing != nil:
		return d, checkShape(d.t.Def.Fields, a.returns.Def.Fields, "returned row structure does not match the structure of the triggering table")
	}
	return datum{t: a.returns, fields: d.fields}, checkShape(d.t.Def.Fields, a.returns.Def.Fields, "returned record type does not match expected record type")
}

var errNoRowsToReturn = pgerr.New(codes.Syntax, "the query of RETURN QUERY does not return tuples")

func (a *activation) returnQuery(source *plpgsql.Source) error {
	s, err := a.startRows(source, errNoRowsToReturn)
	if err != nil {
		return err
	}
	defer s.Rows.Close()
	wanted := []pgtypes.Field{{Type: a.returns}}
	if isRecord(a.returns) {
		wanted = a.returns.Def.Fields
	}
	if err := checkShape(s.Columns, wanted, "structure of query does not match function result type"); err != nil {
		return err
	}
	for count := int64(0); ; count++ {
		row, err := s.Rows.Next()
		if err = cmp.Or(err, a.canceled()); row == nil || err != nil {
			a.rowCount = count
			a.setFound(count > 0)
			return err
		}
		if err := a.rows.Add(row...); err != nil {
			return err
		}
	}
}
