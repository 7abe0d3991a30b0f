package timetravel

import (
	"context"
	"math"
	"slices"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite/litequery"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// writers are the functions that change rows, by signature. Each returns its counts.
var writers = map[string]func(*pgfunc.Call, []pgtypes.Value) ([][]pgtypes.Value, error){
	"yoda.restore(text,timestamptz)": restore, "yoda.restore(text,timestamptz,jsonb)": restore, "yoda.undo(int8)": undo,
}

func isWriter(proc *pgsig.Proc) bool { return writers[proc.Signature] != nil }

var errNotAlone = pgerr.Unsupported("yoda.restore() or yoda.undo() as part of a larger query").
	WithHint("Call it on its own, as in SELECT * FROM yoda.undo(7).")

// countsKey is the context key of a finished writer's counts.
type countsKey struct{}

// Prepare does the writes of a statement that calls yoda.restore or yoda.undo, and returns the frame in which that call gives
// their counts. They cannot wait for the call itself, which an engine makes in the middle of a read.
func Prepare(frame *eval.Frame, tree *plan.Statement) (*eval.Frame, error) {
	if !slices.ContainsFunc(tree.Procs, isWriter) {
		return frame, nil
	}
	call := soleWriter(tree)
	if call == nil {
		return nil, errNotAlone
	}
	args := make([]pgtypes.Value, len(call.Args))
	for i, arg := range call.Args {
		var err error
		if args[i], err = evaluate(frame, arg); err != nil {
			return nil, err
		}
	}
	counts, err := writers[call.Proc.Signature](frame.Call(nil, call.T), args)
	if err != nil {
		return nil, err
	}
	prepared := *frame
	prepared.Ctx = context.WithValue(frame.Ctx, countsKey{}, counts)
	return &prepared, nil
}

// evaluate computes an argument, which may have subqueries of yoda.transactions.
func evaluate(frame *eval.Frame, arg plan.Expr) (pgtypes.Value, error) {
	if eval.Evaluable(arg) {
		return eval.Value(frame, arg)
	}
	output := &plan.Column{ID: math.MaxInt32, Name: "argument", T: arg.Type()}
	rows, err := litequery.InMemory(frame, &plan.Select{Targets: []plan.Projection{{Expr: arg, Column: output}}})
	if err != nil {
		return pgtypes.Null, err
	}
	found, err := pgtypes.Collect(rows)
	if err != nil {
		return pgtypes.Null, err
	}
	return found[0][0], nil
}

// soleWriter returns a statement's call of a writer, if the statement would make it exactly once.
func soleWriter(tree *plan.Statement) *plan.Call {
	query, isSelect := tree.Query.(*plan.Select)
	readsTable := slices.ContainsFunc(tree.Scans, func(scan *plan.Scan) bool { return !scan.Relation.IsTransactions() })
	if !isSelect || readsTable || query.Where != nil || query.Limit != nil {
		return nil
	}
	scans := query.Expand
	if from, isFunction := query.From.(*plan.FuncScan); isFunction {
		scans = append([]*plan.FuncScan{from}, scans...)
	} else if query.From != nil {
		return nil
	}
	calls := 0
	plan.WalkQuery(query, func(e plan.Expr) bool {
		if call, is := e.(*plan.Call); is && isWriter(call.Proc) {
			calls++
		}
		return true
	})
	if len(scans) != 1 || calls != 1 {
		return nil
	}
	if call, is := scans[0].Funcs[0].Expr.(*plan.Call); is && isWriter(call.Proc) {
		return call
	}
	return nil
}

func written(call *pgfunc.Call, _ []pgtypes.Value) (pgtypes.Rows, error) {
	counts, prepared := call.Ctx.Value(countsKey{}).([][]pgtypes.Value)
	if !prepared {
		return nil, errNotAlone
	}
	return pgtypes.RowsOf(counts...), nil
}
