package ddl

import (
	"cmp"
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
)

// This file makes one table the heir of another.

func invalidTable(format string, args ...any) *pgerr.Error {
	return pgerr.New(codes.InvalidTableDefinition, format, args...)
}

func wrongObject(format string, args ...any) *pgerr.Error {
	return pgerr.New(codes.WrongObjectType, format, args...)
}

func mismatch(format string, args ...any) *pgerr.Error {
	return pgerr.New(codes.DatatypeMismatch, format, args...)
}

// checkParent refuses a table as the parent of another, which has its Bound already if it is to be a partition.
func (r *runner) checkParent(child *catalog.Relation, parent class) error {
	switch isPart := child.Bound != nil; {
	case parent.kind() != pg.ObjectType_OBJECT_TABLE:
		return wrongObject(`inherited relation "%s" is not a table or foreign table`, parent.name())
	case parent.Adopted || child.Adopted:
		return pgerr.Unsupported("inheritance or partitioning of an adopted table")
	case !isPart && child.PartitionBy != nil:
		return wrongObject("cannot make a partitioned table an inheritance child")
	case !isPart && parent.PartitionBy != nil:
		return wrongObject(`cannot inherit from partitioned table "%s"`, parent.Name)
	case !isPart && parent.Bound != nil:
		return wrongObject(`cannot inherit from partition "%s"`, parent.Name)
	case parent.IsTemporary() && parent.Schema != child.Schema:
		return wrongObject(`cannot inherit from temporary relation "%s"`, parent.Name)
	case isPart && child.IsTemporary() && !parent.IsTemporary():
		return wrongObject(`cannot make a temporary relation a partition of permanent relation "%s"`, parent.Name)
	case slices.Contains(child.Parents, parent.OID):
		return pgerr.New(codes.DuplicateRelation, `relation "%s" would be inherited from more than once`, parent.Name)
	case slices.ContainsFunc(r.cat.Tree(child), func(heir *catalog.Relation) bool { return heir.OID == parent.OID }):
		return pgerr.New(codes.DuplicateRelation, "circular inheritance not allowed")
	}
	return nil
}

// inheritColumns starts a new table with the columns of its parents. The list names those to which they give different defaults.
func (r *runner) inheritColumns(table *catalog.Relation, stmt *pg.CreateStmt) (undecided []string, err error) {
	for _, node := range stmt.InhRelations {
		parent, err := r.open(node.GetRangeVar())
		if err == nil && stmt.Partbound != nil {
			table.Bound, err = r.readBound(parent.Relation, stmt.Partbound)
		}
		if err == nil {
			err = r.checkParent(table, parent)
		}
		if err != nil {
			return nil, err
		}
		table.Parents = append(table.Parents, parent.OID)
		for _, from := range parent.Columns {
			column := inheritedColumn(from)
			at := table.ColumnIndex(column.Name)
			if at < 0 {
				if err := r.appendColumn(table, column); err != nil {
					return nil, err
				}
				continue
			}
			own := table.Columns[at]
			r.notice(codes.SuccessfulCompletion, `merging multiple inherited definitions of column "%s"`, own.Name)
			if err := checkSameType(own, column); err != nil {
				return nil, err
			} else if (own.Generated == "") != (column.Generated == "") {
				return nil, mismatch(`inherited column "%s" has a generation conflict`, own.Name)
			}
			if own.Default != "" && column.Default != "" && own.Default != column.Default || own.Generated != column.Generated {
				undecided = append(undecided, own.Name)
			}
			own.NotNull, own.Default = own.NotNull || column.NotNull, cmp.Or(own.Default, column.Default)
		}
	}
	return undecided, nil
}

func inheritedColumn(from *catalog.Column) *catalog.Column {
	column := &catalog.Column{
		Name: from.Name, Type: from.Type, NotNull: from.NotNull, Generated: from.Generated, Collation: from.Collation, Storage: from.Storage,
		ExtraDimensions: catalog.Undeclared(from.Type), Inherited: true,
	}
	if from.Identity == "" {
		column.Default = from.Default
	}
	return column
}

func checkSameType(own, other *catalog.Column) error {
	if own.Type.Listed() != other.Type.Listed() || own.Type.Mod != other.Type.Mod {
		return mismatch(`column "%s" has a type conflict`, own.Name).WithDetail("%s versus %s", own.Type, other.Type)
	} else if own.Collation != other.Collation {
		return pgerr.New(codes.CollationMismatch, `column "%s" has a collation conflict`, own.Name)
	}
	return nil
}

// placeColumn adds a declared column, or returns the inherited one that it declares again.
func (r *runner) placeColumn(table *catalog.Relation, column *catalog.Column) (*catalog.Column, error) {
	at := table.ColumnIndex(column.Name)
	if at < 0 || !table.Columns[at].Inherited {
		return column, r.appendColumn(table, column)
	}
	r.notice(codes.SuccessfulCompletion, `merging column "%s" with inherited definition`, column.Name)
	table.Columns[at].Inherited = false
	return table.Columns[at], checkSameType(table.Columns[at], column)
}

// declareOptions takes what a new partition says about one of its parent's columns.
func (r *runner) declareOptions(table *catalog.Relation, def *pg.ColumnDef, rest *clauses) error {
	column, err := indexedColumn(table, def.Colname)
	if err != nil {
		return err
	}
	for _, node := range def.Constraints {
		if kind := node.GetConstraint().Contype; kind == pg.ConstrType_CONSTR_IDENTITY || kind == pg.ConstrType_CONSTR_GENERATED {
			return pgerr.New(codes.FeatureNotSupported, "identity and generated columns are not supported on partitions")
		}
	}
	if err := checkColumnClauses(table, def, false); err != nil {
		return err
	}
	return r.sortColumnClauses(table, column, def.Constraints, rest)
}

// checkInheritedExpressions looks at a new table's own defaults and generation expressions, before they replace its parents'.
func checkInheritedExpressions(table *catalog.Relation, rest clauses, undecided []string) error {
	for _, clause := range rest.expressions {
		column := table.Columns[table.ColumnIndex(parse.Names(clause.Keys)[0])]
		if column.Generated != "" {
			return pgerr.New(codes.InvalidColumnDefinition, `column "%s" inherits from generated column but specifies its own expression`, column.Name)
		} else if clause.Contype == pg.ConstrType_CONSTR_GENERATED {
			column.Default = ""
		}
		undecided = slices.DeleteFunc(undecided, func(name string) bool { return name == column.Name })
	}
	if len(undecided) > 0 {
		return pgerr.New(codes.InvalidColumnDefinition, `column "%s" inherits conflicting default values`, undecided[0]).
			WithHint("To resolve the conflict, specify a default explicitly.")
	}
	for _, column := range table.Columns {
		if column.Identity != "" && column.Generated != "" {
			return pgerr.New(codes.InvalidColumnDefinition, `column "%s" inherits from generated column but specifies identity`, column.Name)
		}
	}
	return nil
}

// inheritCheck gives a table a parent's check, unless it has that already.
func (r *runner) inheritCheck(table, parent *catalog.Relation, from *catalog.Constraint) error {
	switch own := findConstraint(table, from.Name); {
	case own == nil:
	case own.Check != from.Check:
		return checkConstraintName(table, from.Name)
	case own.NoInherit, own.NotValid && !from.NotValid:
		return pgerr.New(codes.InvalidObjectDefinition, `constraint "%s" conflicts with a NO INHERIT or NOT VALID constraint on relation "%s"`, own.Name, table.Name)
	default:
		own.Inherited = own.Inherited || table.Bound != nil
		return nil
	}
	check := &catalog.Constraint{
		OID: r.newOID(), Name: from.Name, Kind: catalog.Check, Check: from.Check, Columns: parent.NumsIn(table, from.Columns),
		NotValid: from.NotValid && r.hasRows(table), Inherited: true,
	}
	table.Constraints = append(table.Constraints, check)
	r.validateLater(table, check)
	return nil
}

// join gives a table, which has its parents' columns, all else that it has from them.
func (r *runner) join(table *catalog.Relation) error {
	for _, oid := range table.Parents {
		parent := r.cat.Relation(oid).Clone()
		if table.Bound != nil {
			if err := r.claimBound(parent, table); err != nil {
				return err
			}
		}
		parent.HasChildren = true
		r.put(parent)
		if err := r.inheritNew(table, &catalog.Relation{}, parent, true); err != nil {
			return err
		}
	}
	return nil
}

// addParent makes an existing table an heir, if it has all that the parent demands.
func (r *runner) addParent(table *catalog.Relation, parent class) error {
	if err := r.checkParent(table, parent); err != nil {
		return err
	}
	for _, from := range parent.Columns {
		at := table.ColumnIndex(from.Name)
		if at < 0 {
			return mismatch(`child table is missing column "%s"`, from.Name)
		}
		own := table.Columns[at]
		switch err := checkSameType(own, from); {
		case err != nil:
			return err
		case from.NotNull && !own.NotNull:
			return mismatch(`column "%s" in child table must be marked NOT NULL`, own.Name)
		case from.Generated != "" && own.Generated != from.Generated:
			return mismatch(`column "%s" in child table must be generated as in its parent`, own.Name)
		}
		own.Inherited = table.Bound != nil || own.Inherited
	}
	for _, check := range parent.Constraints {
		if own := findConstraint(table, check.Name); check.IsHeritable() && (own == nil || own.Check != check.Check) {
			return mismatch(`child table is missing constraint "%s"`, check.Name)
		}
	}
	table.Parents = append(table.Parents, parent.OID)
	if err := checkTransitionTables(table); err != nil {
		return err
	}
	return r.join(table)
}

func checkTransitionTables(table *catalog.Relation) error {
	for _, t := range table.Triggers {
		if t.ForEachRow && t.OldTable+t.NewTable != "" && (table.Parents != nil || table.PartitionBy != nil) {
			return pgerr.New(codes.FeatureNotSupported, "ROW triggers with transition tables are not supported on partitions and inheritance children")
		}
	}
	return nil
}

// removeParent makes a table's own what it has had from that parent alone.
func (r *runner) removeParent(table *catalog.Relation, parent pgtypes.OID) {
	table.Bound = nil
	if table.Parents = slices.DeleteFunc(table.Parents, func(oid pgtypes.OID) bool { return oid == parent }); len(table.Parents) == 0 {
		table.Parents = nil
	}
	for _, column := range table.Columns {
		column.Inherited = column.Inherited && r.cat.Sources(table, column.Name) > 0
	}
	for _, constraint := range table.Constraints {
		constraint.Inherited, constraint.Parent = constraint.Inherited && r.cat.CheckSources(table, constraint.Name) > 0, 0
	}
	for _, index := range table.Indexes {
		index.Parent = 0
	}
}

// alterInheritance is INHERIT and NO INHERIT.
func (r *runner) alterInheritance(table *catalog.Relation, cmd *pg.AlterTableCmd) error {
	parent, err := r.open(cmd.Def.GetRangeVar())
	switch {
	case err != nil:
		return err
	case table.Bound != nil:
		return wrongObject("cannot change inheritance of a partition")
	case cmd.Subtype == pg.AlterTableType_AT_AddInherit:
		return r.addParent(table, parent)
	case !slices.Contains(table.Parents, parent.OID):
		return pgerr.New(codes.UndefinedTable, `relation "%s" is not a parent of relation "%s"`, parent.Name, table.Name)
	}
	r.removeParent(table, parent.OID)
	return nil
}
