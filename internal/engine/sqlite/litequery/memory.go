package litequery

import (
	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/pg/spool"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// InMemory runs a query that reads no stored table, to its end.
func InMemory(frame *eval.Frame, q plan.Query) (pgtypes.Rows, error) {
	program, err := Compile(q, nil)
	if err != nil {
		return nil, err
	}
	conn, err := sqlite.Open(":memory:", sqlite.OpenCreate)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	runner, err := Attach(conn)
	if err != nil {
		return nil, err
	}
	rows, err := runner.Query(frame, program, nil, nil)
	if err != nil {
		return nil, err
	}
	all, err := spool.Of(rows)
	if err != nil {
		all.Close()
		return nil, err
	}
	return all.Consume(), nil
}
