package ddl

import (
	"cmp"
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/bind"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// createStatistics records them. No plan here uses any.
func (r *runner) createStatistics(stmt *pg.CreateStatsStmt) error {
	if len(stmt.Relations) != 1 || stmt.Relations[0].GetRangeVar() == nil {
		return pgerr.New(codes.FeatureNotSupported, "only a single relation is allowed in CREATE STATISTICS")
	} else if stmt.Defnames == nil {
		return pgerr.New(codes.Syntax, `syntax error at or near "ON"`)
	}
	table, err := r.open(stmt.Relations[0].GetRangeVar())
	if err != nil {
		return err
	}
	name := rangeVar(parse.Names(stmt.Defnames))
	schema, err := r.creationSchema(name)
	switch other, _ := r.findStatistics([]string{schema, name.Relname}); {
	case err != nil:
		return err
	case table.index != nil || table.Kind != catalog.Table:
		return pgerr.New(codes.WrongObjectType, `cannot define statistics for relation "%s"`, table.name())
	case other != nil:
		return r.skipIf(stmt.IfNotExists, pgerr.New(codes.DuplicateObject, `statistics object "%s" already exists`, name.Relname))
	case schema != table.Schema:
		return pgerr.Unsupported("statistics in another schema than their table's")
	}
	statistics := &catalog.Statistics{OID: r.newOID(), Name: name.Relname, Kinds: parse.Names(stmt.StatTypes)}
	for _, node := range stmt.Exprs {
		if err := r.addStatisticsKey(table.Relation, statistics, node.GetStatsElem()); err != nil {
			return err
		}
	}
	if err := checkStatistics(statistics); err != nil {
		return err
	}
	table.Statistics = append(table.Statistics, statistics)
	r.put(table.Relation)
	return nil
}

func (r *runner) addStatisticsKey(table *catalog.Relation, statistics *catalog.Statistics, element *pg.StatsElem) error {
	node := cmp.Or(element.Expr, pg.MakeColumnRefNode([]*pg.Node{pg.MakeStrNode(element.Name)}, -1))
	bound, err := r.bindForCatalog(node, table, pgtypes.Type{}, bind.Transform)
	if err != nil {
		return err
	}
	text := r.printer().Expr(bound)
	_, isColumn := bound.Expr.(*plan.Column)
	switch {
	case !pgtypes.Ordered(bound.Expr.Type()):
		return pgerr.New(codes.FeatureNotSupported, "%s cannot be used in statistics because its type has no default btree operator class", text)
	case isColumn && slices.Contains(statistics.Columns, bound.Reads()[0]), slices.Contains(statistics.Exprs, text):
		return pgerr.New(codes.DuplicateColumn, "duplicate column name in statistics definition")
	case isColumn:
		statistics.Columns = slices.Sorted(slices.Values(append(statistics.Columns, bound.Reads()[0])))
	default:
		statistics.Exprs = append(statistics.Exprs, text)
	}
	statistics.Reads = append(statistics.Reads, bound.Reads()...)
	plan.Walk(bound.Expr, func(e plan.Expr) bool {
		if call, is := e.(*plan.Call); is && (call.Proc.UserDefined || call.Proc.InExtension) {
			err = pgerr.Unsupported("statistics on a function that is not built in")
		}
		return true
	})
	return err
}

func checkStatistics(statistics *catalog.Statistics) error {
	const mostKeys = 8
	switch keys := len(statistics.Columns) + len(statistics.Exprs); {
	case keys > mostKeys:
		return pgerr.New(codes.TooManyColumns, "cannot have more than %d columns in statistics", mostKeys)
	case keys == 1 && statistics.Exprs == nil:
		return pgerr.New(codes.InvalidObjectDefinition, "extended statistics require at least 2 columns")
	case keys == 1 && len(statistics.Kinds) > 0:
		return pgerr.New(codes.FeatureNotSupported, "when building statistics on a single expression, statistics kinds may not be specified")
	}
	for _, kind := range statistics.Kinds {
		if !slices.Contains(catalog.StatisticsKinds, kind) {
			return pgerr.New(codes.Syntax, `unrecognized statistics kind "%s"`, kind)
		}
	}
	return nil
}

// findStatistics returns the table that has them, or nil, and their position there.
func (r *runner) findStatistics(parts []string) (*catalog.Relation, int) {
	name, path := rangeVar(parts), r.base.SearchPath
	if name.Schemaname != "" {
		path = []string{name.Schemaname}
	}
	for _, schema := range path {
		for _, table := range r.cat.Relations() {
			at := slices.IndexFunc(table.Statistics, func(s *catalog.Statistics) bool { return s.Name == name.Relname })
			if at >= 0 && table.Schema == schema {
				return table, at
			}
		}
	}
	return nil, -1
}

// changeStatistics applies a change to a copy of their table.
func (r *runner) changeStatistics(name []string, missingOK bool, change func(table *catalog.Relation, at int)) error {
	table, at := r.findStatistics(name)
	if table == nil {
		return r.skipIf(missingOK, pgerr.New(codes.UndefinedObject, `statistics object "%s" does not exist`, name[len(name)-1]))
	}
	table = table.Clone()
	change(table, at)
	r.put(table)
	return nil
}

func (r *runner) dropStatistics(stmt *pg.DropStmt) (err error) {
	for i := 0; err == nil && i < len(stmt.Objects); i++ {
		err = r.changeStatistics(objectName(stmt.Objects[i]), stmt.MissingOk, func(table *catalog.Relation, at int) {
			table.Statistics = slices.Delete(table.Statistics, at, at+1)
		})
	}
	return err
}

func (r *runner) alterStatistics(stmt *pg.AlterStatsStmt) error {
	const highest = 10_000
	target := int32(-1)
	if stmt.Stxstattarget != nil {
		target = min(stmt.Stxstattarget.GetInteger().GetIval(), highest)
	}
	if target < -1 {
		return pgerr.New(codes.InvalidParameterValue, "statistics target %d is too low", target)
	}
	return r.changeStatistics(parse.Names(stmt.Defnames), stmt.MissingOk, func(table *catalog.Relation, at int) { table.Statistics[at].Target = &target })
}
