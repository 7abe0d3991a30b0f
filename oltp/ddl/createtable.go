package ddl

import (
	"fmt"
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

func (r *runner) createTable(stmt *pg.CreateStmt) error {
	if stmt.OfTypename != nil {
		return pgerr.Unsupported("a typed table")
	}
	table, err := r.newTable(&pg.IntoClause{
		Rel: stmt.Relation, Options: stmt.Options, OnCommit: stmt.Oncommit, TableSpaceName: stmt.Tablespacename, AccessMethod: stmt.AccessMethod,
	})
	if err != nil {
		return r.skipIf(stmt.IfNotExists && pgerr.Is(err, codes.DuplicateRelation), err)
	}
	undecided, err := r.inheritColumns(table, stmt)
	if err != nil {
		return err
	}
	var rest clauses
	for _, element := range stmt.TableElts {
		switch {
		case element.GetColumnDef() != nil && table.Bound != nil:
			err = r.declareOptions(table, element.GetColumnDef(), &rest)
		case element.GetColumnDef() != nil:
			err = r.declareColumn(table, element.GetColumnDef(), &rest)
		case element.GetTableLikeClause() != nil:
			err = r.declareLike(table, element.GetTableLikeClause(), &rest)
		default:
			rest.constraints = append(rest.constraints, element.GetConstraint())
		}
		if err != nil {
			return err
		}
	}
	if err := checkInheritedExpressions(table, rest, undecided); err != nil {
		return err
	}
	return r.completeTable(table, stmt.Partspec, rest)
}

// completeTable adds what needs all of a new table's columns.
func (r *runner) completeTable(table *catalog.Relation, key *pg.PartitionSpec, rest clauses) error {
	if err := r.join(table); err != nil {
		return err
	}
	if err := r.applyExpressions(table, rest); err != nil {
		return err
	}
	if key != nil {
		if err := r.partitionBy(table, key); err != nil {
			return err
		}
	}
	if err := r.addConstraints(table, rest.constraints); err != nil {
		return err
	}
	for _, copyRest := range rest.copies {
		if err := copyRest(); err != nil {
			return err
		}
	}
	r.put(table)
	return checkPartitioned(table)
}

// newTable starts a table that has no columns yet.
func (r *runner) newTable(into *pg.IntoClause) (*catalog.Relation, error) {
	table, err := r.newRelation(into.Rel, catalog.Table)
	if err != nil {
		return nil, err
	}
	if err := setOnCommit(table, into.OnCommit); err != nil {
		return nil, err
	}
	if err := checkPlacement(into.TableSpaceName, into.AccessMethod); err != nil {
		return nil, err
	}
	table.Options, err = setOptions(nil, into.Options, tableOptions)
	return table, err
}

// checkPlacement accepts the one tablespace and the one table access method that there are.
func checkPlacement(tablespace, method string) error {
	switch {
	case tablespace != "" && tablespace != "pg_default":
		return pgerr.New(codes.UndefinedObject, `tablespace "%s" does not exist`, tablespace)
	case method != "" && method != "heap":
		return pgerr.New(codes.UndefinedObject, `access method "%s" does not exist`, method)
	}
	return nil
}

// intoClause finds the INTO of a SELECT, which a set operation has on its first branch.
func intoClause(stmt *pg.SelectStmt) *pg.IntoClause { return firstBranch(stmt).IntoClause }

func firstBranch(stmt *pg.SelectStmt) *pg.SelectStmt {
	for stmt.Larg != nil {
		stmt = stmt.Larg
	}
	return stmt
}

// withoutInto copies no more than it must, since FOR SYSTEM_TIME clauses know their tables by identity.
func withoutInto(stmt *pg.SelectStmt) *pg.SelectStmt {
	query := parse.ShallowCopy(stmt)
	if query.IntoClause = nil; query.Larg != nil {
		query.Larg = withoutInto(query.Larg)
	}
	return query
}

// QueryOfNewTable returns what a CREATE TABLE AS or a SELECT INTO fills its table with. For any other statement it is nil.
func QueryOfNewTable(node *pg.Node) *pg.Node {
	if create := node.GetCreateTableAsStmt(); create.GetObjtype() == pg.ObjectType_OBJECT_TABLE {
		return create.Query
	} else if query := node.GetSelectStmt(); query != nil && intoClause(query) != nil {
		return parse.SelectNode(withoutInto(query))
	}
	return nil
}

func (r *runner) selectInto(stmt *pg.SelectStmt) error {
	return r.createTableAs(&pg.CreateTableAsStmt{Query: QueryOfNewTable(r.stmt.Node), Into: intoClause(stmt)})
}

func (r *runner) createTableAs(stmt *pg.CreateTableAsStmt) error {
	source, err := r.bindDefinition(stmt.Query)
	if err != nil {
		return err
	}
	if len(source.Params) > len(r.base.Parameters) {
		return pgerr.New(codes.UndefinedParameter, "there is no parameter $%d", len(source.Params))
	}
	table, err := r.newTable(stmt.Into)
	if err != nil {
		return r.skipIf(stmt.IfNotExists && pgerr.Is(err, codes.DuplicateRelation), err)
	}
	if len(stmt.Into.ColNames) > len(source.Outputs()) {
		return pgerr.New(codes.Syntax, "too many column names were specified")
	}
	if err := r.declareOutputs(table, source, parse.Names(stmt.Into.ColNames)); err != nil {
		return err
	}
	if stmt.Objtype == pg.ObjectType_OBJECT_MATVIEW {
		r.result.Tag, table.Unpopulated = "CREATE MATERIALIZED VIEW", stmt.Into.SkipData
		if err := r.keepQuery(table, source); err != nil {
			return err
		}
	}
	if !stmt.Into.SkipData {
		if source, err = r.bindToRun(r.caller, r.stmt.Inner(stmt.Query)); err != nil {
			return err
		}
	}
	r.put(table)
	if err := r.flush(); err != nil || stmt.Into.SkipData {
		return err
	}
	rows, err := r.fill(table.OID, source)
	r.result.Tag = fmt.Sprintf("SELECT %d", rows)
	return err
}

// declareOutputs gives a new table or view a query's columns, the first of them under other names.
func (r *runner) declareOutputs(relation *catalog.Relation, source *plan.Statement, names []string) error {
	for i, output := range source.Outputs() {
		column := &catalog.Column{Name: output.Name, Type: output.T, ExtraDimensions: catalog.Undeclared(output.T)}
		if i < len(names) {
			column.Name = names[i]
		}
		switch name := source.Collations[i]; {
		case name == plan.NoCollation:
			return pgerr.New(codes.IndeterminateCollation, `no collation was derived for column "%s" with collatable type %s`, column.Name, column.Type).
				WithHint("Use the COLLATE clause to set the collation explicitly.")
		case name != "default" && name != column.EffectiveCollation():
			column.Collation = name
		}
		if err := r.appendColumn(relation, column); err != nil {
			return err
		}
	}
	return nil
}

// insertAll makes the INSERT that puts a query's rows in a table with the same columns.
func insertAll(table *catalog.Relation, source *plan.Statement) *plan.Statement {
	insert := &plan.Insert{WriteCommon: plan.WriteCommon{Table: table, Input: source.Query, TableOID: &plan.Column{}, Xmax: &plan.Column{}}}
	if with, has := source.Query.(*plan.With); has {
		insert.With = with.CTEs
	}
	for i, output := range source.Outputs() {
		// The binder numbers columns upwards from zero, so negative numbers are free.
		insert.Row = append(insert.Row, &plan.Column{ID: -1 - i, Name: table.Columns[i].Name, T: output.T})
		insert.Set = append(insert.Set, plan.Assignment{Index: i, Value: output})
	}
	stmt := *source
	stmt.Query, stmt.Write, stmt.Scans = nil, insert, slices.Clone(source.Scans)
	return &stmt
}
