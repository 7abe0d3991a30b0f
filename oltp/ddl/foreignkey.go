package ddl

import (
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
)

func (r *runner) addForeignKey(table *catalog.Relation, key *catalog.Constraint, clause *pg.Constraint) error {
	parent, err := r.referencedTable(table, clause.Pktable)
	if err != nil {
		return err
	}
	key.OID, key.Kind, key.RefTable, key.MatchFull = r.newOID(), catalog.ForeignKey, parent.OID, clause.FkMatchtype == "f"
	key.OnUpdate, key.OnDelete = catalog.Action(clause.FkUpdAction), catalog.Action(clause.FkDelAction)
	if key.Columns, err = foreignKeyColumns(table, clause.FkAttrs); err != nil {
		return err
	}
	if key.DeleteSets, err = foreignKeyColumns(table, clause.FkDelSetCols); err != nil {
		return err
	}
	for _, num := range key.DeleteSets {
		if !slices.Contains(key.Columns, num) {
			return pgerr.New(codes.InvalidColumnReference, `column "%s" referenced in ON DELETE SET action must be part of foreign key`, table.Column(num).Name)
		}
	}
	if key.RefColumns, err = foreignKeyColumns(parent, clause.PkAttrs); err != nil {
		return err
	}
	if key.Name, err = r.nameConstraint(table, key.Name, columnNames(table, key.Columns), "fkey"); err != nil {
		return err
	}
	if err := chooseReferencedIndex(parent, key); err != nil {
		return err
	}
	if parent.OID != table.OID {
		if err := r.cat.OfRelation(parent).CheckColumns(r.who.User, catalog.MayReference, key.RefColumns); err != nil {
			return err
		}
	}
	if !r.cat.IsComplete(parent, parent.Index(key.Index)) {
		return pgerr.New(codes.InvalidForeignKey, `there is no unique constraint matching given keys for referenced table "%s"`, parent.Name)
	}
	if len(key.Columns) != len(key.RefColumns) {
		return pgerr.New(codes.InvalidForeignKey, "number of referencing and referenced columns for foreign key disagree")
	}
	if err := checkForeignKeyColumns(table, parent, key); err != nil {
		return err
	}
	table.Constraints = append(table.Constraints, key)
	r.validateLater(table, key)
	return nil
}

func (r *runner) referencedTable(table *catalog.Relation, name *pg.RangeVar) (*catalog.Relation, error) {
	parent, err := r.openAny(name)
	switch {
	case err != nil:
		return nil, err
	case parent.kind() != pg.ObjectType_OBJECT_TABLE:
		return nil, pgerr.New(codes.WrongObjectType, `referenced relation "%s" is not a table`, parent.name())
	}
	return parent.Relation, checkReferenceLifetime(table, parent.Relation)
}

func foreignKeyColumns(table *catalog.Relation, names []*pg.Node) ([]int16, error) {
	var nums []int16
	for _, name := range parse.Names(names) {
		at := table.ColumnIndex(name)
		if at < 0 {
			return nil, pgerr.New(codes.UndefinedColumn, `column "%s" referenced in foreign key constraint does not exist`, name)
		}
		nums = append(nums, table.Columns[at].Num)
	}
	return nums, nil
}

// chooseReferencedIndex finds the unique index on a foreign key's referenced columns, which are the primary key's if none were given.
func chooseReferencedIndex(parent *catalog.Relation, key *catalog.Constraint) error {
	if key.RefColumns == nil {
		primary := parent.PrimaryKey()
		switch {
		case primary == nil:
			return pgerr.New(codes.UndefinedObject, `there is no primary key for referenced table "%s"`, parent.Name)
		case primary.Deferrable:
			return pgerr.New(codes.ObjectNotInPrerequisiteState, `cannot use a deferrable primary key for referenced table "%s"`, parent.Name)
		}
		key.RefColumns, key.Index = primary.Columns, primary.Index
		return nil
	}
	wanted := slices.Sorted(slices.Values(key.RefColumns))
	if len(slices.Compact(slices.Clone(wanted))) < len(wanted) {
		return pgerr.New(codes.InvalidForeignKey, "foreign key referenced-columns list must not contain duplicates")
	}
	err := pgerr.New(codes.InvalidForeignKey, `there is no unique constraint matching given keys for referenced table "%s"`, parent.Name)
	for _, index := range parent.Indexes {
		if !index.Unique || index.Where != "" || !slices.Equal(slices.Sorted(slices.Values(keyColumns(index))), wanted) {
			continue
		}
		if constraint := parent.ConstraintOf(index); constraint == nil || !constraint.Deferrable {
			key.Index = index.OID
			return nil
		}
		err = pgerr.New(codes.ObjectNotInPrerequisiteState, `cannot use a deferrable unique constraint for referenced table "%s"`, parent.Name)
	}
	return err
}

func checkForeignKeyColumns(table, parent *catalog.Relation, key *catalog.Constraint) error {
	for i, num := range key.Columns {
		column, referenced := table.Column(num), parent.Column(key.RefColumns[i])
		if !canReference(column.Type, referenced.Type) {
			return pgerr.New(codes.DatatypeMismatch, `foreign key constraint "%s" cannot be implemented`, key.Name).
				WithDetail(`Key columns "%s" and "%s" are of incompatible types: %s and %s.`, column.Name, referenced.Name, column.Type, referenced.Type)
		}
		const message = "invalid %s action for foreign key constraint containing generated column"
		switch {
		case column.Generated == "":
		case key.OnUpdate != catalog.NoAction && key.OnUpdate != catalog.Restrict:
			return pgerr.New(codes.Syntax, message, "ON UPDATE")
		case key.OnDelete == catalog.SetNull || key.OnDelete == catalog.SetDefault:
			return pgerr.New(codes.Syntax, message, "ON DELETE")
		}
	}
	return nil
}

// canReference reports whether an index on the type to can look up values of the type from.
func canReference(from, to pgtypes.Type) bool {
	isMoment := func(t pgtypes.Type) bool {
		return t.OID == pgtypes.DateOID || t.OID == pgtypes.TimestampOID || t.OID == pgtypes.TimestampTZOID
	}
	if from.Base().Listed() == to.Base().Listed() || from.IsInteger() && to.IsInteger() || from.IsFloat() && to.IsFloat() || isMoment(from) && isMoment(to) {
		return true
	}
	cast, found := pgsig.FindCast(from.Standard(), to.Standard())
	return found && cast.Context == pgsig.Implicit
}
