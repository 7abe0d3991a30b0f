package ddl

import (
	"cmp"
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/bind"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
)

// constraintOrder is the order in which one statement's constraints are made, which decides their names and OIDs.
var constraintOrder = []pg.ConstrType{
	pg.ConstrType_CONSTR_CHECK, pg.ConstrType_CONSTR_PRIMARY, pg.ConstrType_CONSTR_UNIQUE, pg.ConstrType_CONSTR_EXCLUSION, pg.ConstrType_CONSTR_FOREIGN,
}

func isKey(clause *pg.Constraint) bool {
	return clause.GetContype() == pg.ConstrType_CONSTR_PRIMARY || clause.GetContype() == pg.ConstrType_CONSTR_UNIQUE
}

// addConstraints adds the constraints of a CREATE TABLE or an ADD COLUMN. Keys that say the same become one.
func (r *runner) addConstraints(table *catalog.Relation, clauses []*pg.Constraint) error {
	clauses = slices.SortedStableFunc(slices.Values(clauses), func(a, b *pg.Constraint) int {
		return slices.Index(constraintOrder, a.Contype) - slices.Index(constraintOrder, b.Contype)
	})
	for i, clause := range clauses {
		repeats := func(other *pg.Constraint) bool { return sameKey(clause, other) }
		if clause.Contype == pg.ConstrType_CONSTR_UNIQUE && slices.ContainsFunc(clauses[:i], repeats) {
			continue
		}
		name := clause.Conname
		for _, later := range clauses[i+1:] {
			if repeats(later) {
				name = cmp.Or(name, later.Conname)
			}
		}
		if err := r.addConstraint(table, clause, name); err != nil {
			return err
		}
	}
	return nil
}

func sameKey(a, b *pg.Constraint) bool {
	return isKey(a) && isKey(b) && slices.Equal(parse.Names(a.Keys), parse.Names(b.Keys)) && slices.Equal(parse.Names(a.Including), parse.Names(b.Including)) &&
		a.NullsNotDistinct == b.NullsNotDistinct && a.Deferrable == b.Deferrable && a.Initdeferred == b.Initdeferred
}

func (r *runner) addConstraint(table *catalog.Relation, clause *pg.Constraint, name string) error {
	r.put(table)
	constraint := &catalog.Constraint{
		Name: name, Deferrable: clause.Deferrable, InitiallyDeferred: clause.Initdeferred,
		NotValid: clause.SkipValidation && r.hasRows(table), NoInherit: clause.IsNoInherit,
	}
	switch clause.Contype {
	case pg.ConstrType_CONSTR_CHECK:
		return r.addCheck(table, constraint, clause.RawExpr)
	case pg.ConstrType_CONSTR_FOREIGN:
		return r.addForeignKey(table, constraint, clause)
	case pg.ConstrType_CONSTR_PRIMARY:
		constraint.Kind = catalog.PrimaryKey
	case pg.ConstrType_CONSTR_UNIQUE:
		constraint.Kind = catalog.Unique
	default:
		return r.addExclusion(table, constraint, clause)
	}
	if clause.Indexname != "" {
		return r.addKeyUsingIndex(table, constraint, clause.Indexname)
	}
	return r.addKey(table, constraint, clause)
}

// hasRows reports whether a table may have rows, which one that this statement creates does not.
func (r *runner) hasRows(table *catalog.Relation) bool { return r.stored.Relation(table.OID) != nil }

func (r *runner) addCheck(table *catalog.Relation, check *catalog.Constraint, node *pg.Node) error {
	bound, err := r.bindForCatalog(node, table, pgtypes.Bool, bind.Check)
	if err != nil {
		return err
	}
	check.OID, check.Kind, check.Check, check.Columns = r.newOID(), catalog.Check, r.printer().Expr(bound), bound.Reads()
	if own := findConstraint(table, check.Name); own != nil && own.Inherited && own.Check == check.Check && !check.NoInherit {
		r.notice(codes.SuccessfulCompletion, `merging constraint "%s" with inherited definition`, own.Name)
		own.Inherited = table.Bound != nil
		return nil
	}
	var named []string
	if len(check.Columns) == 1 {
		named = columnNames(table, check.Columns)
	}
	if check.Name, err = r.nameConstraint(table, check.Name, named, "check"); err != nil {
		return err
	}
	table.Constraints = append(table.Constraints, check)
	r.validateLater(table, check)
	return nil
}

func (r *runner) addKey(table *catalog.Relation, key *catalog.Constraint, clause *pg.Constraint) error {
	stmt := &pg.IndexStmt{
		Idxname: key.Name, AccessMethod: "btree", Unique: true, NullsNotDistinct: clause.NullsNotDistinct,
		Options: clause.Options, TableSpace: clause.Indexspace,
	}
	keys := parse.Names(clause.Keys)
	for i, name := range slices.Concat(keys, parse.Names(clause.Including)) {
		element := &pg.Node{Node: &pg.Node_IndexElem{IndexElem: &pg.IndexElem{Name: name}}}
		switch {
		case table.ColumnIndex(name) < 0:
			return pgerr.New(codes.UndefinedColumn, `column "%s" named in key does not exist`, name).At(clause.Location)
		case i >= len(keys):
			stmt.IndexIncludingParams = append(stmt.IndexIncludingParams, element)
		case slices.Contains(keys[:i], name):
			kind := map[catalog.ConstraintKind]string{catalog.PrimaryKey: "primary key", catalog.Unique: "unique"}[key.Kind]
			return pgerr.New(codes.DuplicateColumn, `column "%s" appears twice in %s constraint`, name, kind).At(clause.Location)
		default:
			stmt.IndexParams = append(stmt.IndexParams, element)
		}
	}
	index, err := r.defineIndex(table, stmt)
	if err != nil {
		return err
	}
	return r.addIndex(table, index, key)
}

// attachKey makes an index of the table back a primary key or unique constraint of the same name.
func (r *runner) attachKey(table *catalog.Relation, key *catalog.Constraint, index *catalog.Index) error {
	if key.Kind == catalog.PrimaryKey && table.PrimaryKey() != nil {
		return pgerr.New(codes.InvalidTableDefinition, `multiple primary keys for table "%s" are not allowed`, table.Name)
	}
	if err := checkConstraintName(table, index.Name); err != nil {
		return err
	}
	key.OID, key.Name, key.Index, key.Columns = r.newOID(), index.Name, index.OID, nil
	for _, indexKey := range index.Keys {
		key.Columns = append(key.Columns, indexKey.Column)
		if key.Kind == catalog.PrimaryKey {
			table.Column(indexKey.Column).NotNull = true
		}
	}
	table.Constraints = append(table.Constraints, key)
	r.validateLater(table, key)
	return nil
}

func (r *runner) addKeyUsingIndex(table *catalog.Relation, key *catalog.Constraint, name string) error {
	if !r.hasRows(table) {
		return pgerr.New(codes.FeatureNotSupported, "cannot use an existing index in CREATE TABLE")
	}
	owner, found := r.names().FindClass(table.Schema, name)
	if found == nil {
		return pgerr.New(codes.UndefinedObject, `index "%s" does not exist`, name)
	}
	index := table.Index(found.OID)
	unfit := func(format string) error {
		return pgerr.New(codes.WrongObjectType, format, name).WithDetail("Cannot create a primary key or unique constraint using such an index.")
	}
	switch {
	case owner.ConstraintOf(found) != nil:
		return pgerr.New(codes.ObjectNotInPrerequisiteState, `index "%s" is already associated with a constraint`, name)
	case index == nil:
		return pgerr.New(codes.ObjectNotInPrerequisiteState, `index "%s" does not belong to table "%s"`, name, table.Name)
	case !index.Unique:
		return unfit(`"%s" is not a unique index`)
	case hasExpressions(index):
		return unfit(`index "%s" contains expressions`)
	case index.Where != "":
		return unfit(`"%s" is a partial index`)
	case slices.ContainsFunc(index.Keys, func(k catalog.IndexKey) bool {
		return k.Descending || k.NullsFirst || k.OpClass != "" || k.Collation != ""
	}):
		return unfit(`index "%s" does not have default sorting behavior`)
	}
	if key.Name != "" && key.Name != name {
		if err := r.checkRelationName(table.Schema, key.Name); err != nil {
			return err
		}
		r.notice(codes.SuccessfulCompletion, `ALTER TABLE / ADD CONSTRAINT USING INDEX will rename index "%s" to "%s"`, name, key.Name)
		index.Name = key.Name
	}
	return r.attachKey(table, key, index)
}

func missingConstraint(table *catalog.Relation, name string) error {
	return pgerr.New(codes.UndefinedObject, `constraint "%s" of relation "%s" does not exist`, name, table.Name)
}

func (r *runner) validateConstraint(table *catalog.Relation, name string) error {
	constraint := findConstraint(table, name)
	switch {
	case constraint == nil:
		return missingConstraint(table, name)
	case constraint.Kind != catalog.Check && constraint.Kind != catalog.ForeignKey:
		return pgerr.New(codes.WrongObjectType, `constraint "%s" of relation "%s" is not a foreign key or check constraint`, name, table.Name)
	case constraint.NotValid:
		constraint.NotValid = false
		r.validateLater(table, constraint)
	}
	return nil
}

func alterConstraint(table *catalog.Relation, clause *pg.Constraint) error {
	constraint := findConstraint(table, clause.Conname)
	switch {
	case constraint == nil && !hasKeyPart(table, clause.Conname):
		return missingConstraint(table, clause.Conname)
	case constraint == nil || constraint.Parent != 0: // Postgres gives this error no code of its own.
		return pgerr.New(codes.Internal, `cannot alter constraint "%s" on relation "%s"`, clause.Conname, table.Name).
			WithHint("You may alter the constraint it derives from, instead.")
	case constraint.Kind != catalog.ForeignKey:
		return pgerr.New(codes.WrongObjectType, `constraint "%s" of relation "%s" is not a foreign key constraint`, clause.Conname, table.Name)
	}
	constraint.Deferrable, constraint.InitiallyDeferred = clause.Deferrable, clause.Initdeferred
	return nil
}
