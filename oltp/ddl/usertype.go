package ddl

import (
	"cmp"
	"iter"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// newType starts an enum or a domain whose name is free.
func (r *runner) newType(parts []string) (*pgtypes.Def, error) {
	name := rangeVar(parts)
	schema, err := r.creationSchema(name)
	if err != nil {
		return nil, err
	}
	return &pgtypes.Def{ArrayOID: r.newOID(), OID: r.newOID(), Schema: schema, Name: name.Relname}, r.checkNewTypeName(schema, name.Relname)
}

// checkNewTypeName makes sure that a name is not taken by a type, or by a relation's row type.
func (r *runner) checkNewTypeName(schema, name string) error {
	if relation := r.cat.FindRelation(schema, name, nil); relation != nil && relation.Kind != catalog.Sequence {
		return duplicateType(name)
	}
	return r.checkTypeName(schema, name)
}

// findTypeAs is findType for one that is to be changed.
func (r *runner) findTypeAs(parts []string, kind pg.ObjectType) (*pgtypes.Def, error) {
	def, err := r.findType(parts, kind)
	if err != nil {
		return nil, err
	}
	return def, r.mayChange(r.cat.OfType(def), def.Schema)
}

// findType resolves the name of a user's type or domain. That of a composite type has a RowType.
func (r *runner) findType(parts []string, kind pg.ObjectType) (*pgtypes.Def, error) {
	name := rangeVar(parts)
	if err := r.checkQualifiers(name); err != nil {
		return nil, err
	}
	t, found := r.cat.FindType(name.Schemaname, name.Relname, r.base.SearchPath)
	relation := r.cat.FindRelation(name.Schemaname, name.Relname, r.base.SearchPath)
	if !found && relation != nil && relation.HasRowType() {
		t, found = relation.RowType(), true
	}
	switch def := t.Named(); {
	case !found:
		return nil, pgerr.New(codes.UndefinedObject, `type "%s" does not exist`, written(name))
	case kind == pg.ObjectType_OBJECT_DOMAIN && !t.IsDomain():
		return nil, pgerr.New(codes.WrongObjectType, "%s is not a domain", r.names().Type(t))
	case def == nil || def.Listed() != t.Listed() || def.RowType != 0 && relation.Kind != catalog.Composite:
		return nil, pgerr.Unsupported("changing type %s by itself", r.names().Type(t))
	case def.OID >= catalog.FirstFollowedOID:
		return nil, pgerr.New(codes.ReadOnlySQLTransaction, "cannot change type %s, which is followed from another database", r.names().Type(t)).
			WithHint("Change it in the source database.")
	}
	return t.Named(), nil
}

// compositeOf returns a copy of the relation that defines a composite type, or nil for any other.
func (r *runner) compositeOf(def *pgtypes.Def) *catalog.Relation {
	if def.RowType == 0 {
		return nil
	}
	return r.cat.Relation(def.RowType - catalog.RowTypeOffset).Clone()
}

// replaceType puts a new version of a type in the catalog, and in every column and type that has it.
func (r *runner) replaceType(old, def *pgtypes.Def) {
	r.edit(func(c *catalog.Catalog) {
		c.DropType(old)
		c.PutType(def)
		c.Relink(def.OID)
	})
}

// moveType gives a type another schema or name. The one that is empty stays.
func (r *runner) moveType(parts []string, kind pg.ObjectType, schema, name string) error {
	old, err := r.findTypeAs(parts, kind)
	if err != nil || schema == old.Schema {
		return err
	}
	if old.Standard != 0 {
		return pgerr.Unsupported("renaming or moving an extension's type")
	}
	def := *old
	def.Schema, def.Name = cmp.Or(schema, old.Schema), cmp.Or(name, old.Name)
	if _, err := r.targetSchema(def.Schema); err != nil {
		return err
	}
	if composite := r.compositeOf(old); composite != nil {
		err := cmp.Or(r.checkRelationName(def.Schema, def.Name), r.checkTypeName(def.Schema, def.Name))
		composite.Schema, composite.Name = def.Schema, def.Name
		r.put(composite)
		return err
	}
	err = r.checkNewTypeName(def.Schema, def.Name)
	r.replaceType(old, &def)
	return err
}

func (r *runner) commentOnType(stmt *pg.CommentStmt) error {
	old, err := r.findTypeAs(objectName(stmt.Object), stmt.Objtype)
	if pgerr.Is(err, codes.FeatureNotSupported) {
		if table, missing := r.open(rangeVar(objectName(stmt.Object))); missing == nil && table.index == nil {
			table.RowTypeComment = stmt.Comment
			r.put(table.Relation)
			return nil
		}
	}
	if err != nil {
		return err
	}
	if composite := r.compositeOf(old); composite != nil {
		composite.Comment = stmt.Comment
		r.put(composite)
		return nil
	}
	def := *old
	def.Comment = stmt.Comment
	r.replaceType(old, &def)
	return nil
}

// storedColumnsOf yields the columns of tables whose values have a type anywhere in them.
func (r *runner) storedColumnsOf(oid pgtypes.OID) iter.Seq2[*catalog.Relation, *catalog.Column] {
	return func(yield func(*catalog.Relation, *catalog.Column) bool) {
		for _, table := range r.stored.Relations() {
			for _, column := range table.Columns {
				if table.StoredAs != "" && containsType(column.Type, oid) && !yield(table, column) {
					return
				}
			}
		}
	}
}

func containsType(t pgtypes.Type, oid pgtypes.OID) bool {
	return t.Contains(func(part pgtypes.Type) bool { return part.Listed() == oid })
}

func typeInUse(name string, table *catalog.Relation, column *catalog.Column) error {
	return pgerr.New(codes.FeatureNotSupported, `cannot alter type "%s" because column "%s.%s" uses it`, name, table.Name, column.Name)
}

func isPseudoType(t pgtypes.Type) bool {
	category, _ := t.Category()
	return category == pgtypes.CategoryPseudo || category == pgtypes.CategoryUnknown
}

// checkColumnType makes sure that a column, or a domain, can have a type.
func (r *runner) checkColumnType(name string, t pgtypes.Type) error {
	// Each column holds the whole definition of its type, which doubles with each level of nested pairs.
	const maxParts = 10_000
	if isPseudoType(t) {
		return pgerr.New(codes.InvalidTableDefinition, `column "%s" has pseudo-type %s`, name, t)
	}
	parts := 0
	switch {
	case t.Contains(func(pgtypes.Type) bool { parts++; return parts > maxParts }):
		return pgerr.New(codes.ProgramLimitExceeded, "a type can be made of at most %d parts", maxParts)
	case t.Contains(func(part pgtypes.Type) bool { return part.IsRow() && r.cat.CompositeOf(part) == nil }):
		return pgerr.Unsupported("a column that has the row type of a table or view")
	case !pgtypes.Storable(t):
		return pgerr.Unsupported("type %s", t)
	case t.Named() != nil:
		return r.cat.OfType(t.Named()).Check(r.who.User, catalog.MayUse)
	}
	return nil
}
