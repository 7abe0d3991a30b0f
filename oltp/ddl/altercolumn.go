package ddl

import (
	"cmp"
	"slices"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/sql/deparse"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/oltp/liteschema"
)

func (r *runner) addColumn(table *catalog.Relation, cmd *pg.AlterTableCmd) error {
	def := cmd.Def.GetColumnDef()
	if table.ColumnIndex(def.Colname) >= 0 {
		return r.skipIf(cmd.MissingOk, duplicateColumn(table, def.Colname))
	}
	if err := r.flush(); err != nil {
		return err
	}
	before := r.cat.Relation(table.OID)
	table = before.Clone()
	var rest clauses
	if err := r.declareColumn(table, def, &rest); err != nil {
		return err
	}
	// A serial column's sequence must exist before the rows are filled from it.
	if err := r.flush(); err != nil {
		return err
	}
	if err := r.applyExpressions(table, rest); err != nil {
		return err
	}
	if err := r.fillNewColumn(before, table.Columns[len(table.Columns)-1]); err != nil {
		return err
	}
	if err := r.addConstraints(table, rest.constraints); err != nil {
		return err
	}
	r.put(table)
	return nil
}

func (r *runner) fillNewColumn(before *catalog.Relation, column *catalog.Column) error {
	text := cmp.Or(column.Generated, column.Filler())
	if text == "" {
		return nil
	}
	bound, err := deparse.BindExpr(r.cat, text, before, column.Type)
	if err == nil && (!bound.IsNull() || column.Type.IsDomain()) {
		err = r.fillLater(column, bound)
		fills := r.fills[before.OID]
		fills[len(fills)-1].Default = isConstant(bound)
	}
	return err
}

// isConstant reports whether an expression has one value for all the rows of a statement.
func isConstant(value deparse.TableExpr) bool {
	constant := len(value.Reads()) == 0
	plan.Walk(value.Expr, func(e plan.Expr) bool {
		call, isCall := e.(*plan.Call)
		constant = constant && (!isCall || call.Proc.Volatility != pgsig.Volatile)
		return constant
	})
	return constant
}

func duplicateColumn(relation *catalog.Relation, name string) error {
	return pgerr.New(codes.DuplicateColumn, `column "%s" of relation "%s" already exists`, name, relation.Name)
}

// fillLater has the next flush give a column the value of an expression over the table as it is stored now.
func (r *runner) fillLater(column *catalog.Column, value deparse.TableExpr) error {
	compute, err := r.evaluator(value)
	r.fills[value.Table.OID] = append(r.fills[value.Table.OID], liteschema.Fill{Column: column.Num, Reads: value.Reads(), Value: compute})
	return err
}

// columnChange returns the work of an ALTER COLUMN subcommand, or nil for any other.
func (r *runner) columnChange(kind pg.AlterTableType) func(*catalog.Relation, *catalog.Column, *pg.AlterTableCmd) error {
	switch kind {
	case pg.AlterTableType_AT_ColumnDefault:
		return r.alterDefault
	case pg.AlterTableType_AT_SetNotNull, pg.AlterTableType_AT_DropNotNull:
		return alterNotNull
	case pg.AlterTableType_AT_AddIdentity:
		return r.makeIdentity
	case pg.AlterTableType_AT_SetIdentity:
		return r.alterIdentity
	case pg.AlterTableType_AT_DropIdentity:
		return r.dropIdentity
	case pg.AlterTableType_AT_DropExpression:
		return r.dropExpression
	case pg.AlterTableType_AT_SetStatistics:
		return setStatistics
	case pg.AlterTableType_AT_SetStorage:
		return setStorage
	case pg.AlterTableType_AT_SetOptions, pg.AlterTableType_AT_ResetOptions, pg.AlterTableType_AT_SetCompression:
		// These tune Postgres's planner and its compression of long values, and have no effect that a query can see.
		return func(*catalog.Relation, *catalog.Column, *pg.AlterTableCmd) error { return nil }
	}
	return nil
}

// columnIs makes an error such as `column "a" of relation "t" is an identity column`.
func columnIs(code codes.Code, table *catalog.Relation, column *catalog.Column, predicate string) *pgerr.Error {
	return pgerr.New(code, `column "%s" of relation "%s" %s`, column.Name, table.Name, predicate)
}

func (r *runner) alterDefault(table *catalog.Relation, column *catalog.Column, cmd *pg.AlterTableCmd) error {
	var kind, instead string
	switch {
	case column.Identity != "":
		kind, instead = "is an identity column", "IDENTITY"
	case column.Generated != "":
		kind, instead = "is a generated column", "EXPRESSION"
	default:
		return r.setDefault(column, cmd.Def)
	}
	err := columnIs(codes.Syntax, table, column, kind)
	if cmd.Def == nil {
		return err.WithHint("Use ALTER TABLE ... ALTER COLUMN ... DROP %s instead.", instead)
	}
	return err
}

func alterNotNull(table *catalog.Relation, column *catalog.Column, cmd *pg.AlterTableCmd) error {
	column.NotNull = cmd.Subtype == pg.AlterTableType_AT_SetNotNull
	switch key := table.PrimaryKey(); {
	case column.NotNull:
	case column.Identity != "":
		return columnIs(codes.Syntax, table, column, "is an identity column")
	case key != nil && slices.Contains(key.Columns, column.Num):
		return pgerr.New(codes.InvalidTableDefinition, `column "%s" is in a primary key`, column.Name)
	}
	return nil
}

func (r *runner) makeIdentity(table *catalog.Relation, column *catalog.Column, cmd *pg.AlterTableCmd) error {
	switch {
	case !column.Type.IsInteger():
		return errIdentityType
	case !column.NotNull:
		return columnIs(codes.ObjectNotInPrerequisiteState, table, column, "must be declared NOT NULL before identity can be added")
	case column.Identity != "":
		return columnIs(codes.ObjectNotInPrerequisiteState, table, column, "is already an identity column")
	case column.Default != "" || column.Generated != "":
		return columnIs(codes.ObjectNotInPrerequisiteState, table, column, "already has a default value")
	}
	return r.addIdentity(table, column, cmd.Def.GetConstraint())
}

const notIdentity = "is not an identity column"

func (r *runner) alterIdentity(table *catalog.Relation, column *catalog.Column, cmd *pg.AlterTableCmd) error {
	if column.Identity == "" {
		return columnIs(codes.ObjectNotInPrerequisiteState, table, column, notIdentity)
	}
	var options []*pg.Node
	for _, node := range cmd.Def.GetList().Items {
		if option := node.GetDefElem(); option.Defname == "generated" {
			column.Identity = catalog.Identity(option.Arg.GetInteger().Ival)
		} else {
			options = append(options, node)
		}
	}
	return r.changeSequence(r.names().OwnedSequence(table, column).Clone(), options)
}

// skipColumn is the notice of DROP IDENTITY or DROP EXPRESSION with IF EXISTS, and else their error.
func (r *runner) skipColumn(cmd *pg.AlterTableCmd, err *pgerr.Error) error {
	if !cmd.MissingOk {
		return err
	}
	r.notice(codes.SuccessfulCompletion, "%s, skipping", err.Message)
	return nil
}

func (r *runner) dropIdentity(table *catalog.Relation, column *catalog.Column, cmd *pg.AlterTableCmd) error {
	if column.Identity == "" {
		return r.skipColumn(cmd, columnIs(codes.ObjectNotInPrerequisiteState, table, column, notIdentity))
	}
	sequence := r.names().OwnedSequence(table, column)
	column.Identity, column.Default = "", ""
	r.put(table)
	return r.dropObjects(pg.DropBehavior_DROP_RESTRICT, objectOf(class{Relation: sequence}))
}

func (r *runner) dropExpression(table *catalog.Relation, column *catalog.Column, cmd *pg.AlterTableCmd) error {
	if column.Generated == "" {
		return r.skipColumn(cmd, columnIs(codes.ObjectNotInPrerequisiteState, table, column, "is not a stored generated column"))
	}
	column.Generated = ""
	return nil
}

func setStatistics(_ *catalog.Relation, column *catalog.Column, cmd *pg.AlterTableCmd) error {
	const maxTarget = 10000
	target := cmd.Def.GetInteger().GetIval()
	if target < -1 {
		return pgerr.New(codes.InvalidParameterValue, "statistics target %d is too low", target)
	}
	column.Statistics = new(min(target, maxTarget))
	return nil
}

func setStorage(_ *catalog.Relation, column *catalog.Column, cmd *pg.AlterTableCmd) error {
	name := cmd.Def.GetString_().GetSval()
	storage, known := map[string]string{"plain": "p", "external": "e", "extended": "x", "main": "m"}[strings.ToLower(name)]
	switch {
	case !known:
		return pgerr.New(codes.InvalidParameterValue, `invalid storage type "%s"`, name)
	case storage != "p" && column.Type.Size() > 0:
		return pgerr.New(codes.FeatureNotSupported, "column data type %s can only have storage PLAIN", column.Type)
	}
	column.Storage = storage
	return nil
}
