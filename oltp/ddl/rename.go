package ddl

import (
	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/sql/deparse"
)

// renamedKind is the kind of object that a RENAME starts with.
func renamedKind(stmt *pg.RenameStmt) pg.ObjectType {
	switch stmt.RenameType {
	case pg.ObjectType_OBJECT_DOMCONSTRAINT:
		return pg.ObjectType_OBJECT_DOMAIN
	case pg.ObjectType_OBJECT_COLUMN, pg.ObjectType_OBJECT_ATTRIBUTE:
		return stmt.RelationType
	case pg.ObjectType_OBJECT_TABCONSTRAINT:
		return pg.ObjectType_OBJECT_TABLE
	}
	return stmt.RenameType
}

// renaming makes a change of names, and then restates every stored expression and query in the new ones.
func (r *runner) renaming(change func() error) error {
	before := r.cat
	if err := change(); err != nil {
		return err
	}
	r.cat = deparse.Respell(before, r.cat)
	return r.checkStandardBodies(before)
}

func (r *runner) rename(stmt *pg.RenameStmt) error {
	switch stmt.RenameType {
	case pg.ObjectType_OBJECT_ROLE:
		return r.renameRole(stmt.Subname, stmt.Newname)
	case pg.ObjectType_OBJECT_POLICY:
		return r.renamePolicy(stmt)
	}
	return r.renaming(func() error {
		if isRoutineKind(stmt.RenameType) {
			return r.moveRoutine(stmt.RenameType, stmt.Object.GetObjectWithArgs(), "", stmt.Newname)
		}
		switch stmt.RenameType {
		case pg.ObjectType_OBJECT_SCHEMA:
			return r.renameSchema(stmt.Subname, stmt.Newname)
		case pg.ObjectType_OBJECT_TYPE, pg.ObjectType_OBJECT_DOMAIN:
			return r.moveType(objectName(stmt.Object), stmt.RenameType, "", stmt.Newname)
		case pg.ObjectType_OBJECT_DOMCONSTRAINT:
			return r.renameDomainCheck(stmt)
		case pg.ObjectType_OBJECT_TABLE, pg.ObjectType_OBJECT_VIEW, pg.ObjectType_OBJECT_MATVIEW, pg.ObjectType_OBJECT_SEQUENCE, pg.ObjectType_OBJECT_INDEX,
			pg.ObjectType_OBJECT_COLUMN, pg.ObjectType_OBJECT_ATTRIBUTE, pg.ObjectType_OBJECT_TABCONSTRAINT, pg.ObjectType_OBJECT_TRIGGER:
			return r.renameInRelation(stmt)
		}
		return pgerr.Unsupported("ALTER %s", keyword(stmt.RenameType))
	})
}

func (r *runner) renameInRelation(stmt *pg.RenameStmt) error {
	target, err := r.open(stmt.Relation)
	if err != nil {
		return r.skipMissing(stmt.MissingOk, stmt.Relation, err)
	}
	switch stmt.RenameType {
	case pg.ObjectType_OBJECT_COLUMN, pg.ObjectType_OBJECT_ATTRIBUTE:
		err = renameColumn(target, stmt.Subname, stmt.Newname)
	case pg.ObjectType_OBJECT_TABCONSTRAINT:
		err = r.renameConstraint(target.Relation, stmt.Subname, stmt.Newname)
	case pg.ObjectType_OBJECT_TRIGGER:
		err = renameTrigger(target.Relation, stmt.Subname, stmt.Newname)
	case pg.ObjectType_OBJECT_VIEW, pg.ObjectType_OBJECT_MATVIEW, pg.ObjectType_OBJECT_SEQUENCE:
		if err = target.mustBe(stmt.RenameType); err == nil {
			err = r.renameClass(target, stmt.Newname)
		}
	default:
		err = r.renameClass(target, stmt.Newname)
	}
	if err != nil {
		return err
	}
	return r.changeFamily(target.OID, descent{only: !stmt.Relation.Inh}, r.putting(target.Relation))
}

func (r *runner) renameClass(target class, name string) error {
	if err := r.checkRelationName(target.Schema, name); err != nil {
		return err
	}
	if target.index == nil {
		target.Name = name
		return r.checkTypeName(target.Schema, name)
	}
	if key := target.ConstraintOf(target.index); key != nil {
		if err := checkConstraintName(target.Relation, name); err != nil {
			return err
		}
		key.Name = name
	}
	target.index.Name = name
	return nil
}

func renameColumn(target class, old, name string) error {
	if target.index != nil || target.Kind == catalog.Sequence {
		return pgerr.New(codes.WrongObjectType, `cannot rename columns of relation "%s"`, target.name()).
			WithDetail("This operation is not supported for %s.", plural(target.kind()))
	}
	column, err := indexedColumn(target.Relation, old)
	if err != nil {
		return err
	}
	if at := target.ColumnIndex(name); at >= 0 && (target.Columns[at] != column || column.Name == name) {
		return duplicateColumn(target.Relation, name)
	}
	column.Name = name
	if target.Kind != catalog.Table {
		return nil
	}
	return checkColumnName(name)
}

func (r *runner) renameConstraint(table *catalog.Relation, old, name string) error {
	constraint := findConstraint(table, old)
	switch {
	case constraint == nil:
		return missingTableConstraint(table, old)
	case constraint.Kind == catalog.PrimaryKey || constraint.Kind == catalog.Unique || constraint.Kind == catalog.Exclusion:
		return r.renameClass(class{table, table.Index(constraint.Index)}, name)
	}
	err := checkConstraintName(table, name)
	constraint.Name = name
	return err
}

func missingTableConstraint(table *catalog.Relation, name string) error {
	return pgerr.New(codes.UndefinedObject, `constraint "%s" for table "%s" does not exist`, name, table.Name)
}

func (r *runner) setSchema(stmt *pg.AlterObjectSchemaStmt) error {
	return r.renaming(func() error {
		if isRoutineKind(stmt.ObjectType) {
			return r.moveRoutine(stmt.ObjectType, stmt.Object.GetObjectWithArgs(), stmt.Newschema, "")
		}
		switch stmt.ObjectType {
		case pg.ObjectType_OBJECT_TYPE, pg.ObjectType_OBJECT_DOMAIN:
			return r.moveType(objectName(stmt.Object), stmt.ObjectType, stmt.Newschema, "")
		case pg.ObjectType_OBJECT_TABLE, pg.ObjectType_OBJECT_VIEW, pg.ObjectType_OBJECT_MATVIEW, pg.ObjectType_OBJECT_SEQUENCE:
			return r.moveWithSequences(stmt)
		}
		return pgerr.Unsupported("ALTER %s", keyword(stmt.ObjectType))
	})
}

func (r *runner) moveWithSequences(stmt *pg.AlterObjectSchemaStmt) error {
	target, err := r.open(stmt.Relation)
	switch {
	case err != nil:
		return r.skipMissing(stmt.MissingOk, stmt.Relation, err)
	case stmt.ObjectType != pg.ObjectType_OBJECT_TABLE && stmt.ObjectType != target.kind():
		return target.mustBe(stmt.ObjectType)
	case target.IsTemporary():
		return pgerr.New(codes.FeatureNotSupported, "cannot move objects into or out of temporary schemas")
	case target.index != nil:
		return pgerr.New(codes.WrongObjectType, `cannot change schema of index "%s"`, target.name()).WithHint("Change the schema of the table instead.")
	case target.Kind == catalog.Sequence && target.Sequence.OwnerTable != 0:
		return pgerr.New(codes.FeatureNotSupported, "cannot move an owned sequence into another schema").
			WithDetail(`Sequence "%s" is linked to table "%s".`, target.Name, r.cat.Relation(target.Sequence.OwnerTable).Name)
	}
	if _, err := r.targetSchema(stmt.Newschema); err != nil || stmt.Newschema == target.Schema {
		return err
	}
	for _, relation := range r.cat.Relations() {
		if relation.OID == target.OID || relation.Sequence != nil && relation.Sequence.OwnerTable == target.OID {
			if err := r.moveRelation(relation.Clone(), stmt.Newschema); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *runner) moveRelation(relation *catalog.Relation, schema string) error {
	names := []string{relation.Name}
	for _, index := range relation.Indexes {
		names = append(names, index.Name)
	}
	for _, name := range names {
		if r.relationExists(schema, name) {
			return pgerr.New(codes.DuplicateRelation, `relation "%s" already exists in schema "%s"`, name, schema)
		}
	}
	relation.Schema = schema
	r.put(relation)
	return r.checkTypeName(schema, relation.Name)
}
