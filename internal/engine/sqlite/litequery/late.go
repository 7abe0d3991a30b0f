package litequery

import (
	"math"
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/pg/spool"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// lateStage is a plan.Late, compiled.
type lateStage struct {
	targets []eval.Program
	// bounds are the offset and the limit, or nil.
	bounds []eval.Program
}

func compileLate(late *plan.Late, inputs []*plan.Column) (_ *lateStage, err error) {
	exprs := late.Targets
	if late.Offset != nil {
		exprs = append(slices.Clip(exprs), late.Offset, late.Limit)
	}
	programs := make([]eval.Program, len(exprs))
	for i, e := range exprs {
		if programs[i], err = eval.Compile(e, inputs); err != nil {
			return nil, err
		}
	}
	return &lateStage{programs[:len(late.Targets)], programs[len(late.Targets):]}, nil
}

// after reads a query's rows to their end, and returns the rows that the stage makes of them as they are asked for.
func (s *lateStage) after(frame *eval.Frame, rows pgtypes.Rows) (pgtypes.Rows, error) {
	early, err := spool.Of(rows)
	if err != nil {
		early.Close()
		return nil, err
	}
	return &lateRows{Rows: early.Consume(), stage: s, frame: frame, row: make([]pgtypes.Value, len(s.targets)), left: math.MaxInt64}, nil
}

type lateRows struct {
	pgtypes.Rows
	stage *lateStage
	frame *eval.Frame
	row   []pgtypes.Value
	// skipped and left count down from the offset and the limit, once begun.
	begun         bool
	skipped, left int64
}

func (l *lateRows) Next() ([]pgtypes.Value, error) {
	for {
		early, err := l.Rows.Next()
		if early != nil && err == nil && !l.begun {
			l.begun, err = true, l.readBounds(early)
		}
		if early == nil || err != nil || l.left == 0 {
			return nil, err
		}
		for i, target := range l.stage.targets {
			if l.row[i], err = target(l.frame, early); err != nil {
				return nil, err
			}
		}
		if l.skipped == 0 {
			l.left--
			return l.row, nil
		}
		l.skipped--
	}
}

func (l *lateRows) readBounds(early []pgtypes.Value) error {
	for i, bound := range l.stage.bounds {
		switch v, err := bound(l.frame, early); {
		case err != nil:
			return err
		case v.Int() < 0 && i == 0:
			return pgerr.New(codes.InvalidRowCountInResultOffsetClause, "OFFSET must not be negative")
		case v.Int() < 0:
			return pgerr.New(codes.InvalidRowCountInLimitClause, "LIMIT must not be negative")
		case i == 0:
			l.skipped = v.Int()
		case !v.IsNull():
			l.left = v.Int()
		}
	}
	return nil
}
