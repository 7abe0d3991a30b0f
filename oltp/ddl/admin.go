package ddl

import (
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/oltp/liteschema"
)

// administrativeAction is action for the statements that leave the catalog's objects as they are, and those that are refused.
func (r *runner) administrativeAction(node *pg.Node) func() error {
	switch n := node.GetNode().(type) {
	case *pg.Node_CreateExtensionStmt:
		return tagged(r, "CREATE EXTENSION", r.createExtension, n.CreateExtensionStmt)
	case *pg.Node_DefineStmt:
		if n.DefineStmt.Kind == pg.ObjectType_OBJECT_AGGREGATE {
			return tagged(r, "CREATE AGGREGATE", r.createAggregate, n.DefineStmt)
		}
	case *pg.Node_CreateStatsStmt:
		return tagged(r, "CREATE STATISTICS", r.createStatistics, n.CreateStatsStmt)
	case *pg.Node_AlterStatsStmt:
		return tagged(r, "ALTER STATISTICS", r.alterStatistics, n.AlterStatsStmt)
	case *pg.Node_AlterExtensionStmt:
		return tagged(r, "ALTER EXTENSION", r.updateExtension, n.AlterExtensionStmt)
	case *pg.Node_ReindexStmt:
		return tagged(r, "REINDEX", r.reindex, n.ReindexStmt)
	case *pg.Node_ClusterStmt:
		return tagged(r, "CLUSTER", r.cluster, n.ClusterStmt)
	}
	if err := refusal(node); err != nil {
		return func() error { return err }
	}
	return r.rightsAction(node)
}

func refusal(node *pg.Node) error {
	switch node.GetNode().(type) {
	case *pg.Node_CreateEventTrigStmt:
		return pgerr.Unsupported("an event trigger")
	case *pg.Node_RuleStmt:
		return pgerr.Unsupported("a rule")
	case *pg.Node_CreateRangeStmt:
		return pgerr.Unsupported("a range type")
	case *pg.Node_DefineStmt:
		return pgerr.Unsupported("CREATE %s", keyword(node.GetDefineStmt().Kind))
	case *pg.Node_CreateForeignTableStmt:
		return pgerr.Unsupported("a foreign table")
	}
	return nil
}

// reindex computes the inverted indexes again. SQLite's own do not bloat as Postgres's do.
func (r *runner) reindex(stmt *pg.ReindexStmt) (err error) {
	var only class
	switch stmt.Kind {
	case pg.ReindexObjectType_REINDEX_OBJECT_INDEX:
		only, err = r.openAs(stmt.Relation, pg.ObjectType_OBJECT_INDEX)
	case pg.ReindexObjectType_REINDEX_OBJECT_TABLE:
		if only, err = r.open(stmt.Relation); err == nil && !only.IsMaterialized() {
			_, err = r.openAs(stmt.Relation, pg.ObjectType_OBJECT_TABLE)
		}
	case pg.ReindexObjectType_REINDEX_OBJECT_SCHEMA:
		_, err = r.ownSchema(stmt.Name)
	}
	tables := r.cat.Relations()
	if err == nil && only.Relation != nil {
		tables = r.cat.Tree(only.Relation)
	}
	for _, table := range tables {
		if err == nil && (stmt.Kind != pg.ReindexObjectType_REINDEX_OBJECT_SCHEMA || table.Schema == stmt.Name) {
			err = liteschema.Reenter(r.frame.Ctx, r.tx.Conn(), table)
		}
	}
	return err
}

// cluster records the index. The rows stay where they are, since no query may rely on their order.
func (r *runner) cluster(stmt *pg.ClusterStmt) error {
	if stmt.Relation == nil {
		return nil
	}
	table, err := r.openAs(stmt.Relation, pg.ObjectType_OBJECT_TABLE)
	if err != nil || stmt.Indexname == "" {
		return err
	}
	err = clusterOn(table.Relation, stmt.Indexname)
	r.put(table.Relation)
	return err
}
