package ddl

import (
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/sql/depend"
)

func (r *runner) createComposite(stmt *pg.CompositeTypeStmt) error {
	schema, err := r.creationSchema(stmt.Typevar)
	if err != nil {
		return err
	}
	if err := r.checkNewTypeName(schema, stmt.Typevar.Relname); err != nil {
		return err
	}
	composite, err := r.newRelation(stmt.Typevar, catalog.Composite)
	if err != nil {
		return err
	}
	for _, node := range stmt.Coldeflist {
		if err := r.addAttribute(composite, node.GetColumnDef()); err != nil {
			return err
		}
	}
	r.put(composite)
	return nil
}

func (r *runner) addAttribute(composite *catalog.Relation, def *pg.ColumnDef) error {
	column := &catalog.Column{Name: def.Colname}
	if err := r.typeAttribute(composite, column, def); err != nil {
		return err
	}
	return r.appendColumn(composite, column)
}

func (r *runner) typeAttribute(composite *catalog.Relation, column *catalog.Column, def *pg.ColumnDef) (err error) {
	if column.Type, err = r.binder().Type(def.TypeName); err != nil {
		return err
	}
	if containsType(column.Type, composite.OID+catalog.RowTypeOffset) {
		return pgerr.New(codes.InvalidTableDefinition, "composite type %s cannot be made a member of itself", composite.Name)
	}
	if collation, err := collationOf(def.CollClause.GetCollname(), column.Type); err != nil {
		return err
	} else if collation != "" {
		return pgerr.Unsupported("a collation for an attribute")
	}
	return r.checkColumnType(column.Name, column.Type)
}

// checkUnstored refuses to change the shape of a composite type of which tables, and so their history, may hold values.
func (r *runner) checkUnstored(composite *catalog.Relation) error {
	for table, column := range r.storedColumnsOf(composite.OID + catalog.RowTypeOffset) {
		return typeInUse(composite.Name, table, column)
	}
	return nil
}

// checkUnmentioned refuses a change after which a stored expression would no longer fit the type.
func (r *runner) checkUnmentioned(composite *catalog.Relation, cmd *pg.AlterTableCmd) error {
	for _, edge := range depend.Of(r.cat).Dependents(depend.Relation(composite.OID)) {
		declares := slices.Contains([]depend.Class{depend.ColumnClass, depend.TypeClass, depend.RoutineClass}, edge.From.Class)
		retypes := cmd.Subtype == pg.AlterTableType_AT_AlterColumnType && edge.On.Class == depend.ColumnClass && composite.Column(edge.On.Column).Name == cmd.Name
		if retypes || !declares && edge.On.Class == depend.RelationClass {
			return pgerr.Unsupported(`changing type "%s", which %s uses,`, composite.Name, depend.Describe(r.names(), edge.From))
		}
	}
	return nil
}

func (r *runner) alterComposite(composite *catalog.Relation, cmds []*pg.AlterTableCmd) error {
	if err := r.checkUnstored(composite); err != nil {
		return err
	}
	for _, cmd := range cmds {
		composite = r.cat.Relation(composite.OID).Clone()
		if err := r.checkUnmentioned(composite, cmd); err != nil {
			return err
		}
		var err error
		switch def := cmd.Def.GetColumnDef(); {
		case cmd.Subtype == pg.AlterTableType_AT_DropColumn:
			err = r.dropColumn(composite, cmd)
		case cmd.Subtype == pg.AlterTableType_AT_AlterColumnType:
			var column *catalog.Column
			if column, err = findColumn(composite, cmd.Name); err == nil {
				err = r.typeAttribute(composite, column, def)
			}
		case composite.ColumnIndex(def.Colname) >= 0:
			err = duplicateColumn(composite, def.Colname)
		default:
			err = r.addAttribute(composite, def)
		}
		if err != nil {
			return err
		}
		if cmd.Subtype != pg.AlterTableType_AT_DropColumn {
			r.put(composite)
		}
	}
	return nil
}
