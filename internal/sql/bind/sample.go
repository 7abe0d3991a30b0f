package bind

import (
	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

const invalidTablesampleArgument codes.Code = "2202H"

// sampledItem binds TABLESAMPLE as a filter that keeps each row by chance. SYSTEM only promises a coarser sample.
func (b *binder) sampledItem(s *scope, sample *pg.RangeTableSample) *item {
	_, method := b.splitName(sample.Method, sample.Location)
	switch {
	case method != "bernoulli" && method != "system":
		failAt(sample.Location, codes.UndefinedObject, "tablesample method %s does not exist", method)
	case len(sample.Args) != 1:
		failAt(sample.Location, invalidTablesampleArgument, "tablesample method %s requires 1 argument, not %d", method, len(sample.Args))
	case sample.Repeatable != nil:
		unsupported(sample.Location, "TABLESAMPLE with REPEATABLE")
	}
	percent := b.invariant(s, sample.Args[0], pgtypes.Float8, "TABLESAMPLE")
	if !isPlainConstant(percent) {
		unsupported(sample.Location, "TABLESAMPLE with a computed percentage")
	}
	if v, err := eval.Value(&eval.Frame{Env: b.Env}, percent); err != nil || !(v.Float() >= 0 && v.Float() <= 100) {
		failAt(sample.Location, invalidTablesampleArgument, "sample percentage must be between 0 and 100")
	}
	table := b.namedItem(s, sample.Relation.GetRangeVar())
	if table.relation == nil || table.relation.Kind != catalog.Table {
		failAt(sample.Location, codes.FeatureNotSupported, "TABLESAMPLE clause can only be applied to tables and materialized views")
	}
	draw := b.operator("*", b.callNamed("random", sample.Location), integer(100), sample.Location)
	query := &plan.Select{From: table.source, Where: b.operator("<", draw, percent, sample.Location)}
	for i, column := range table.columns {
		query.Targets = append(query.Targets, b.project(s, column.expr, column.name))
		table.columns[i].expr = query.Targets[i].Column
	}
	table.source, table.history = &plan.Derived{Query: query, Alias: table.name}, nil
	return table
}
