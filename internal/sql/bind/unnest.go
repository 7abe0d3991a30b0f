package bind

import (
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

const unnestSignature = "unnest(anyarray)"

// unnestRows is what unnest means in FROM for an array of a composite type, where each field is a column.
var unnestRows = &pgsig.Proc{
	Schema: "pg_catalog", Name: "unnest", Signature: "unnest_rows", Kind: pgsig.Function, Volatility: pgsig.Immutable, Strict: true, ReturnsSet: true,
}

func init() {
	pgfunc.RegisterSet(unnestRows.Signature, func(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Rows, error) {
		array, err := pgtypes.UnpackArray(call.Args[0], args[0])
		rest := array.Elems
		return pgtypes.RowsFunc(func() ([]pgtypes.Value, error) {
			if len(rest) == 0 {
				return nil, nil
			}
			row := rest[0]
			rest = rest[1:]
			return pgtypes.UnpackRecord(call.Result, row)
		}), err
	})
}

// asRows returns the call that gives the fields of an expression in FROM whose type is composite.
func asRows(e plan.Expr) *plan.Call {
	call, isCall := e.(*plan.Call)
	switch {
	case isCall && call.Proc.Signature == unnestSignature:
		return &plan.Call{Proc: unnestRows, Args: call.Args, T: call.T}
	case isCall && hasSetForm(call.Proc):
		return call
	}
	t := e.Type().Base()
	array, _ := t.Array()
	return &plan.Call{Proc: unnestRows, Args: []plan.Expr{&plan.Array{Elems: []plan.Expr{e}, T: array}}, T: t}
}
