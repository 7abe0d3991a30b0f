// Package ddl runs the statements that change a schema, with Postgres's names, errors and dependency rules.
//
// A statement first changes the catalog alone. flush then makes SQLite match it, and checks the existing rows
// against any new constraint.
package ddl

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/bind"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// Tx is the write transaction in which a schema change runs.
type Tx interface {
	Conn() *sqlite.Conn
	// Logins names the users who can connect. It is empty if any name can.
	Logins() []string
	// SetCatalog makes a catalog the transaction's own. SQLite matches it by then.
	SetCatalog(*catalog.Catalog)
	Query(frame *eval.Frame, stmt *plan.Statement) (pgtypes.Rows, error)
	Write(frame *eval.Frame, stmt *plan.Statement) (rows int64, err error)
	// Truncate deletes every row, without regard to foreign keys.
	Truncate(table *catalog.Relation) error
	FireTruncate(frame *eval.Frame, table *catalog.Relation, timing catalog.Timing) error
	// HasPendingChecks reports whether a table has written rows that a deferred foreign key is yet to look at.
	HasPendingChecks(table pgtypes.OID) bool
	// RestartSequence makes next the sequence's next value, until a rollback.
	RestartSequence(sequence *catalog.Relation, next int64) error
	// TableChanging comes before an existing table is altered or dropped.
	TableChanging(before *catalog.Relation) error
	// Uncapture removes its triggers, if they would stand in SQLite's way.
	Uncapture(before *catalog.Relation) error
	// TableIndexed comes after it has only got an index that is not unique.
	TableIndexed(after *catalog.Relation) error
	// TableChanged comes after anything else. before is nil for a new table, and after for a dropped one.
	// defaulted are the new columns in which all rows got one value. rewritten says that others changed between the two calls.
	TableChanged(before, after *catalog.Relation, defaulted []int16, rewritten bool) error
}

// Result is what the client is told.
type Result struct {
	Tag     string
	Notices []*pgerr.Error
	// Cluster is set if the statement has changed that. It is for the caller to store.
	Cluster *catalog.Cluster
}

// Handles reports whether a statement is for Run, if only to be refused by name.
func Handles(node *pg.Node) bool { return new(runner).action(node) != nil }

// OutsideTransaction names a statement that cannot run in a transaction block, and is empty for any other.
func OutsideTransaction(node *pg.Node) string {
	switch {
	case node.GetIndexStmt().GetConcurrent():
		return "CREATE INDEX CONCURRENTLY"
	case node.GetDropStmt().GetConcurrent():
		return "DROP INDEX CONCURRENTLY"
	case slices.ContainsFunc(node.GetAlterTableStmt().GetCmds(), func(cmd *pg.Node) bool { return cmd.GetAlterTableCmd().Def.GetPartitionCmd().GetConcurrent() }):
		return "ALTER TABLE ... DETACH CONCURRENTLY"
	}
	return ""
}

// Run executes a statement, starting from binder's catalog. The result's notices are valid even with an error,
// after which the caller must roll back both SQLite and the catalog.
func Run(frame *eval.Frame, binder bind.Context, tx Tx, stmt *parse.Statement) (Result, error) {
	r := newRunner(frame, binder, tx, stmt)
	act := r.action(stmt.Node)
	if act == nil {
		return Result{}, pgerr.Unsupported("this statement")
	}
	err := act()
	if err == nil {
		r.listKeyParts()
		err = r.flush()
	}
	return r.result, err
}

// action returns the work of a statement, or nil if it is not a schema change.
func (r *runner) action(node *pg.Node) func() error {
	switch n := node.GetNode().(type) {
	case *pg.Node_CreateStmt:
		return tagged(r, "CREATE TABLE", r.createTable, n.CreateStmt)
	case *pg.Node_CreateTableAsStmt:
		return tagged(r, "CREATE TABLE AS", r.createTableAs, n.CreateTableAsStmt)
	case *pg.Node_SelectStmt:
		if intoClause(n.SelectStmt) != nil {
			return tagged(r, "SELECT", r.selectInto, n.SelectStmt)
		}
	case *pg.Node_AlterTableStmt:
		return tagged(r, "ALTER "+keyword(n.AlterTableStmt.Objtype), r.alterTable, n.AlterTableStmt)
	case *pg.Node_IndexStmt:
		return tagged(r, "CREATE INDEX", r.createIndex, n.IndexStmt)
	case *pg.Node_ViewStmt:
		return tagged(r, "CREATE VIEW", r.createView, n.ViewStmt)
	case *pg.Node_RefreshMatViewStmt:
		return tagged(r, "REFRESH MATERIALIZED VIEW", r.refresh, n.RefreshMatViewStmt)
	case *pg.Node_CreateSeqStmt:
		return tagged(r, "CREATE SEQUENCE", r.createSequence, n.CreateSeqStmt)
	case *pg.Node_AlterSeqStmt:
		return tagged(r, "ALTER SEQUENCE", r.alterSequence, n.AlterSeqStmt)
	case *pg.Node_CreateSchemaStmt:
		return tagged(r, "CREATE SCHEMA", r.createSchema, n.CreateSchemaStmt)
	case *pg.Node_CreateEnumStmt:
		return tagged(r, "CREATE TYPE", r.createEnum, n.CreateEnumStmt)
	case *pg.Node_CompositeTypeStmt:
		return tagged(r, "CREATE TYPE", r.createComposite, n.CompositeTypeStmt)
	case *pg.Node_CreateDomainStmt:
		return tagged(r, "CREATE DOMAIN", r.createDomain, n.CreateDomainStmt)
	case *pg.Node_AlterDomainStmt:
		return tagged(r, "ALTER DOMAIN", r.alterDomain, n.AlterDomainStmt)
	case *pg.Node_AlterEnumStmt:
		return tagged(r, "ALTER TYPE", r.alterEnum, n.AlterEnumStmt)
	case *pg.Node_CreateFunctionStmt:
		if n.CreateFunctionStmt.IsProcedure {
			return tagged(r, "CREATE PROCEDURE", r.createRoutine, n.CreateFunctionStmt)
		}
		return tagged(r, "CREATE FUNCTION", r.createRoutine, n.CreateFunctionStmt)
	case *pg.Node_AlterFunctionStmt:
		return tagged(r, "ALTER "+keyword(n.AlterFunctionStmt.Objtype), r.alterRoutine, n.AlterFunctionStmt)
	case *pg.Node_CreateTrigStmt:
		return tagged(r, "CREATE TRIGGER", r.createTrigger, n.CreateTrigStmt)
	case *pg.Node_RenameStmt:
		return tagged(r, "ALTER "+keyword(renamedKind(n.RenameStmt)), r.rename, n.RenameStmt)
	case *pg.Node_AlterObjectSchemaStmt:
		return tagged(r, "ALTER "+keyword(n.AlterObjectSchemaStmt.ObjectType), r.setSchema, n.AlterObjectSchemaStmt)
	case *pg.Node_DropStmt:
		if n.DropStmt.RemoveType == pg.ObjectType_OBJECT_STATISTIC_EXT {
			return tagged(r, "DROP STATISTICS", r.dropStatistics, n.DropStmt)
		}
		return tagged(r, "DROP "+keyword(n.DropStmt.RemoveType), r.drop, n.DropStmt)
	case *pg.Node_TruncateStmt:
		return tagged(r, "TRUNCATE TABLE", r.truncate, n.TruncateStmt)
	case *pg.Node_CommentStmt:
		return tagged(r, "COMMENT", r.comment, n.CommentStmt)
	}
	return r.administrativeAction(node)
}

func tagged[S any](r *runner, tag string, run func(S) error, stmt S) func() error {
	return func() error {
		r.result.Tag = tag
		return run(stmt)
	}
}
