package ddl

import (
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/sql/deparse"
)

// keyword is a kind of object as SQL spells it.
func keyword(kind pg.ObjectType) string {
	switch kind {
	case pg.ObjectType_OBJECT_MATVIEW:
		return "MATERIALIZED VIEW"
	case pg.ObjectType_OBJECT_STATISTIC_EXT:
		return "STATISTICS"
	case pg.ObjectType_OBJECT_TABCONSTRAINT:
		return "CONSTRAINT"
	case pg.ObjectType_OBJECT_FOREIGN_SERVER:
		return "SERVER"
	case pg.ObjectType_OBJECT_FDW:
		return "FOREIGN-DATA WRAPPER"
	case pg.ObjectType_OBJECT_TSCONFIGURATION, pg.ObjectType_OBJECT_TSDICTIONARY, pg.ObjectType_OBJECT_TSPARSER, pg.ObjectType_OBJECT_TSTEMPLATE:
		return "TEXT SEARCH " + strings.TrimPrefix(kind.String(), "OBJECT_TS")
	}
	return strings.ReplaceAll(strings.TrimPrefix(kind.String(), "OBJECT_"), "_", " ")
}

// noun is a kind of object as messages spell it.
func noun(kind pg.ObjectType) string { return strings.ToLower(keyword(kind)) }

func withArticle(kind pg.ObjectType) string {
	if kind == pg.ObjectType_OBJECT_INDEX {
		return "an index"
	}
	return "a " + noun(kind)
}

// class is something that shares the relations' namespace: a relation, or an index and its table.
type class struct {
	*catalog.Relation
	index *catalog.Index
}

func (c class) kind() pg.ObjectType {
	switch {
	case c.index != nil:
		return pg.ObjectType_OBJECT_INDEX
	case c.Kind == catalog.View:
		return pg.ObjectType_OBJECT_VIEW
	case c.IsMaterialized():
		return pg.ObjectType_OBJECT_MATVIEW
	case c.Kind == catalog.Sequence:
		return pg.ObjectType_OBJECT_SEQUENCE
	case c.Kind == catalog.Composite:
		return pg.ObjectType_OBJECT_TYPE
	}
	return pg.ObjectType_OBJECT_TABLE
}

func (c class) name() string {
	if c.index != nil {
		return c.index.Name
	}
	return c.Name
}

func (c class) mustBe(kind pg.ObjectType) error {
	if c.kind() == kind {
		return nil
	}
	return pgerr.New(codes.WrongObjectType, `"%s" is not %s`, c.name(), withArticle(kind))
}

// rangeVar reads a name of up to three parts.
func rangeVar(parts []string) *pg.RangeVar {
	name := &pg.RangeVar{Location: -1}
	fields := []*string{&name.Relname, &name.Schemaname, &name.Catalogname}
	for i := range min(len(parts), len(fields)) {
		*fields[i] = parts[len(parts)-1-i]
	}
	return name
}

func written(name *pg.RangeVar) string {
	if name.Schemaname == "" {
		return name.Relname
	}
	return name.Schemaname + "." + name.Relname
}

func (r *runner) checkQualifiers(name *pg.RangeVar) error {
	if name.Catalogname != "" && name.Catalogname != r.base.Database {
		return pgerr.New(codes.FeatureNotSupported, `cross-database references are not implemented: "%s.%s"`, name.Catalogname, written(name))
	}
	if name.Schemaname != "" && r.cat.Schema(name.Schemaname) == nil {
		if isYodaSchema(name.Schemaname) {
			return systemSchemaError(name.Schemaname)
		}
		return missingSchema(name.Schemaname)
	}
	if name.Schemaname != "" && !r.cat.MayUseSchema(r.who.User, name.Schemaname) {
		return systemSchemaError(name.Schemaname)
	}
	return nil
}

func missingSchema(name string) error {
	return pgerr.New(codes.UndefinedSchema, `schema "%s" does not exist`, name)
}

func systemSchemaError(name string) error {
	return pgerr.New(codes.InsufficientPrivilege, "permission denied for schema %s", name)
}

// find resolves the name of a relation or an index.
func (r *runner) find(name *pg.RangeVar) (class, error) {
	if err := r.checkQualifiers(name); err != nil {
		return class{}, err
	}
	relation, index := r.names().FindClass(name.Schemaname, name.Relname)
	if relation == nil {
		return class{}, pgerr.New(codes.UndefinedTable, `relation "%s" does not exist`, written(name))
	}
	return class{relation, index}, nil
}

// open resolves a name that is to be changed, and returns a copy for the caller to change and put.
func (r *runner) open(name *pg.RangeVar) (class, error) {
	opened, err := r.openAny(name)
	if err != nil {
		return class{}, err
	}
	object := r.cat.OfRelation(opened.Relation)
	object.Noun, object.Name = noun(opened.kind()), opened.name()
	return opened, r.mayChange(object, opened.Schema)
}

// openAny is open for a relation that the user need not own.
func (r *runner) openAny(name *pg.RangeVar) (class, error) {
	found, err := r.find(name)
	if err != nil {
		return class{}, err
	}
	if err := checkWritable(found.Relation); err != nil {
		return class{}, err
	}
	opened := class{Relation: found.Clone()}
	if found.index != nil {
		opened.index = opened.Index(found.index.OID)
	}
	return opened, nil
}

func (r *runner) openAs(name *pg.RangeVar, kind pg.ObjectType) (class, error) {
	opened, err := r.open(name)
	if err != nil {
		return class{}, err
	}
	return opened, opened.mustBe(kind)
}

// skipMissing is skipIf for ALTER ... IF EXISTS, whose notice never names the schema.
func (r *runner) skipMissing(hasClause bool, name *pg.RangeVar, err error) error {
	if !hasClause || !pgerr.Is(err, codes.UndefinedTable) && !pgerr.Is(err, codes.UndefinedSchema) {
		return err
	}
	r.notice(codes.SuccessfulCompletion, `relation "%s" does not exist, skipping`, name.Relname)
	return nil
}

func checkWritable(relation *catalog.Relation) error {
	switch {
	case relation.Kind == catalog.Virtual:
		return pgerr.New(codes.InsufficientPrivilege, `permission denied: "%s" is a system catalog`, relation.Name)
	case relation.Followed:
		return pgerr.New(codes.ReadOnlySQLTransaction, `cannot change table "%s", which is followed from another database`, relation.Name).
			WithHint("Change it in the source database.")
	}
	return nil
}

// findColumn finds a column that ALTER TABLE or COMMENT names.
func findColumn(relation *catalog.Relation, name string) (*catalog.Column, error) {
	if at := relation.ColumnIndex(name); at >= 0 {
		return relation.Columns[at], nil
	}
	return nil, pgerr.New(codes.UndefinedColumn, `column "%s" of relation "%s" does not exist`, name, relation.Name)
}

func findConstraint(table *catalog.Relation, name string) *catalog.Constraint {
	for _, constraint := range table.Constraints {
		if constraint.Name == name {
			return constraint
		}
	}
	return nil
}

// userSchema finds a schema that may be changed, or have objects put in it.
func (r *runner) userSchema(name string) (*catalog.Schema, error) {
	schema := r.cat.Schema(name)
	switch {
	case name == catalog.TempSchema || catalog.IsTempSchema(name):
		return nil, pgerr.Unsupported("changing a temporary schema, or moving objects into one,")
	case isYodaSchema(name) || schema != nil && r.cat.System != nil && r.cat.System.Schema(name) == schema:
		return nil, systemSchemaError(name)
	case schema == nil:
		return nil, missingSchema(name)
	}
	return schema, nil
}

// creationSchema picks the schema for a new object.
func (r *runner) creationSchema(name *pg.RangeVar) (string, error) {
	schema := name.Schemaname
	for _, candidate := range r.base.SearchPath {
		if schema == "" && (r.cat.Schema(candidate) != nil || candidate == catalog.TempSchema) {
			schema = candidate
		}
	}
	if temporary, err := r.tempSchemaFor(name, schema); temporary != "" || err != nil {
		return temporary, err
	}
	if schema == "" {
		return "", pgerr.New(codes.UndefinedSchema, "no schema has been selected to create in").At(name.Location)
	}
	if _, err := r.targetSchema(schema); err != nil {
		return "", pgerr.From(err).At(name.Location)
	}
	return schema, r.checkQualifiers(&pg.RangeVar{Catalogname: name.Catalogname, Relname: name.Relname})
}

// newRelation starts a relation whose name is free.
func (r *runner) newRelation(name *pg.RangeVar, kind catalog.RelationKind) (*catalog.Relation, error) {
	schema, err := r.creationSchema(name)
	if err != nil {
		return nil, err
	}
	if err := r.checkRelationName(schema, name.Relname); err != nil {
		return nil, err
	}
	if err := r.checkTypeName(schema, name.Relname); err != nil {
		return nil, pgerr.From(err).WithHint("A relation has an associated type of the same name, so you must use a name that doesn't conflict with any existing type.")
	}
	relation := &catalog.Relation{OID: r.nextOID, Kind: kind, Schema: schema, Name: name.Relname, Unlogged: name.Relpersistence == "u"}
	r.nextOID += deparse.OIDsPerRelation
	return relation, nil
}
