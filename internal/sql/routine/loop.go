package routine

import (
	"cmp"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plpgsql"
)

func (a *activation) loop(loop *plpgsql.Loop) (*jump, error) {
	switch {
	case loop.Range != nil:
		return a.loopOverRange(loop)
	case loop.Rows != nil:
		s, err := a.startRows(loop.Rows, errNoRowsForCursor)
		if err != nil {
			return nil, err
		}
		defer s.Rows.Close()
		return a.loopOverRows(loop, s.shape, s.Rows)
	case loop.Cursor != nil:
		return a.loopOverCursor(loop)
	case loop.Array != nil:
		return a.loopOverArray(loop)
	}
	return a.repeat(loop, func() (bool, error) { return a.holds(loop.While) })
}

// repeat runs the body for as long as advance finds another turn. A FOR loop then tells in FOUND whether there was any.
func (a *activation) repeat(loop *plpgsql.Loop, advance func() (bool, error)) (j *jump, err error) {
	statement, found := a.statement, false
	for j == nil {
		a.statement = statement
		more, err := advance()
		if err = cmp.Or(err, a.canceled()); err != nil {
			return nil, err
		} else if !more {
			break
		}
		found = true
		if j, err = a.statements(loop.Body); err != nil {
			return nil, err
		}
		if j != nil && j != returning && (j.Label == "" || j.Label == loop.Label) {
			leaves := !j.Continue
			if j = nil; leaves {
				break
			}
		}
	}
	if loop.Targets != nil {
		a.setFound(found)
	}
	return j, nil
}

func (a *activation) loopOverRange(loop *plpgsql.Loop) (*jump, error) {
	bounds := [3]int64{2: 1}
	for i, sql := range []*plpgsql.SQL{loop.Range.From, loop.Range.To, loop.Range.Step} {
		if sql == nil {
			continue
		}
		v, err := a.evaluateAs(sql, pgtypes.Int4)
		if err != nil {
			return nil, err
		} else if v.IsNull() {
			return nil, pgerr.New(codes.NullValueNotAllowed, "%s of FOR loop cannot be null", [...]string{"lower bound", "upper bound", "BY value"}[i])
		}
		bounds[i] = v.Int()
	}
	n, last, step, slot := bounds[0], bounds[1], bounds[2], loop.Targets[0].Slot
	if step <= 0 {
		return nil, pgerr.New(codes.InvalidParameterValue, "BY value of FOR loop must be greater than zero")
	} else if loop.Range.Reverse {
		step = -step
	}
	a.declare(slot, pgtypes.Int4)
	return a.repeat(loop, func() (bool, error) {
		more := step > 0 && n <= last || step < 0 && n >= last
		a.values[slot].v = pgtypes.IntValue(n)
		n += step
		return more, nil
	})
}

func (a *activation) loopOverRows(loop *plpgsql.Loop, shape pgtypes.Type, rows pgtypes.Rows) (*jump, error) {
	first := true
	return a.repeat(loop, func() (bool, error) {
		row, err := rows.Next()
		if err != nil || row == nil && !first {
			return false, err
		}
		first = false
		return row != nil, a.assignRow(loop.Targets, shape, row)
	})
}

// loopOverCursor keeps the cursor open as the session's, since the body may fetch from it too.
func (a *activation) loopOverCursor(loop *plpgsql.Loop) (j *jump, err error) {
	cursor := loop.Cursor.Cursor
	a.declare(loop.Targets[0].Slot, pgtypes.Of(pgtypes.RecordOID))
	if a.m.mayCommit { // The session's cursors end with the transaction.
		d, err := a.cursorQuery(loop.Cursor)
		if err != nil {
			return nil, err
		}
		s, err := a.startOnce(d.statements[0], d.variables, d.params)
		if err != nil || s.Rows == nil {
			return nil, cmp.Or(err, error(errNoRowsForCursor))
		}
		defer s.Rows.Close()
		return a.loopOverRows(loop, s.shape, s.Rows)
	}
	unopened := a.values[cursor.Slot]
	if err := a.open(loop.Cursor); err != nil {
		return nil, err
	}
	next := &pg.FetchStmt{Portalname: a.values[cursor.Slot].v.Text(), Direction: pg.FetchDirection_FETCH_FORWARD, HowMany: 1}
	j, err = a.repeat(loop, func() (bool, error) {
		s, row, _, err := a.move(next)
		if row == nil || err != nil {
			return false, err
		}
		return true, a.assignRow(loop.Targets, s.shape, row)
	})
	if err == nil {
		err = a.close(cursor)
		a.values[cursor.Slot] = unopened
	}
	return j, err
}

func (a *activation) loopOverArray(loop *plpgsql.Loop) (*jump, error) {
	d, err := a.evaluate(loop.Array)
	elem, isArray := d.t.Elem()
	switch {
	case err != nil:
		return nil, err
	case d.isNull():
		return nil, pgerr.New(codes.NullValueNotAllowed, "FOREACH expression must not be null")
	case !isArray:
		return nil, pgerr.New(codes.DatatypeMismatch, "FOREACH expression must yield an array, not type %s", d.t)
	}
	array, err := pgtypes.UnpackArray(d.t, d.v)
	takesArrays := len(loop.Targets) == 1 && a.declared[loop.Targets[0].Slot].IsArray()
	switch {
	case err != nil:
		return nil, err
	case loop.Slice > len(array.Dims):
		return nil, pgerr.New(codes.ArraySubscript, "slice dimension (%d) is out of the valid range 0..%d", loop.Slice, len(array.Dims))
	case loop.Slice > 0 && !takesArrays:
		return nil, pgerr.New(codes.DatatypeMismatch, "FOREACH ... SLICE loop variable must be of an array type")
	case loop.Slice == 0 && takesArrays:
		return nil, pgerr.New(codes.DatatypeMismatch, "FOREACH loop variable must not be of an array type")
	}
	rest, dims, size := array.Elems, array.Dims[len(array.Dims)-loop.Slice:], 1
	for _, dim := range dims {
		size *= dim.Length
	}
	return a.repeat(loop, func() (bool, error) {
		if len(rest) == 0 {
			return false, nil
		}
		turn, err := unpacked(elem, rest[0])
		if loop.Slice > 0 {
			turn = datum{t: d.t, v: pgtypes.Array{Dims: dims, Elems: rest[:size]}.Pack(d.t)}
		}
		switch rest = rest[size:]; {
		case err != nil:
			return false, err
		case len(loop.Targets) == 1:
			return true, a.assign(loop.Targets[0], nil, turn)
		case !isRecord(elem):
			return false, pgerr.New(codes.DatatypeMismatch, "cannot assign non-composite value to a row variable")
		}
		return true, a.assignRow(loop.Targets, elem, turn.fields)
	})
}
