package ddl

import (
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
)

const maxColumns = 1600

// clauses are the parts of a table's definition that must wait until all its columns are known.
type clauses struct {
	// expressions are DEFAULT and GENERATED clauses, each with its column's name as its one key.
	expressions []*pg.Constraint
	constraints []*pg.Constraint
	copies      []func() error
}

var serialTypes = map[string]pgtypes.Type{
	"smallserial": pgtypes.Int2, "serial2": pgtypes.Int2, "serial": pgtypes.Int4, "serial4": pgtypes.Int4,
	"bigserial": pgtypes.Int8, "serial8": pgtypes.Int8,
}

// appendColumn numbers a column and adds it.
func (r *runner) appendColumn(relation *catalog.Relation, column *catalog.Column) error {
	if relation.ColumnIndex(column.Name) >= 0 {
		return pgerr.New(codes.DuplicateColumn, `column "%s" specified more than once`, column.Name)
	}
	if relation.LastColumnNum >= maxColumns {
		return pgerr.New(codes.TooManyColumns, "tables can have at most %d columns", maxColumns)
	}
	if relation.Kind == catalog.Table {
		if err := checkColumnName(column.Name); err != nil {
			return err
		}
	}
	if err := r.checkColumnType(column.Name, column.Type); err != nil {
		return err
	}
	relation.LastColumnNum++
	column.Num = relation.LastColumnNum
	relation.Columns = append(relation.Columns, column)
	return nil
}

// collationOf checks a COLLATE clause. Only the collations that order by code point, as the database does, can be kept.
func collationOf(names []*pg.Node, t pgtypes.Type) (string, error) {
	if len(names) == 0 {
		return "", nil
	}
	if elem, isArray := t.Elem(); isArray {
		t = elem
	}
	name := parse.Names(names)[len(names)-1]
	switch {
	case !t.IsString() && !t.IsCitext():
		return "", pgerr.New(codes.DatatypeMismatch, "collations are not supported by type %s", t)
	case name == "default":
		return "", nil
	case !slices.Contains([]string{"C", "POSIX", "ucs_basic", "C.utf8"}, name):
		return "", pgerr.Unsupported(`collation "%s"`, name)
	}
	return name, nil
}

// declareColumn adds a column with its type and sequence, and leaves its other clauses in rest.
func (r *runner) declareColumn(table *catalog.Relation, def *pg.ColumnDef, rest *clauses) (err error) {
	column := &catalog.Column{Name: def.Colname, ExtraDimensions: extraDimensions(def.TypeName)}
	var serial bool
	if names := parse.Names(def.TypeName.Names); len(names) == 1 {
		column.Type, serial = serialTypes[names[0]]
	}
	switch {
	case serial && len(def.TypeName.ArrayBounds) > 0:
		return pgerr.New(codes.FeatureNotSupported, "array of serial is not implemented").At(def.TypeName.Location)
	case def.TypeName.Setof:
		return pgerr.New(codes.InvalidTableDefinition, `column "%s" cannot be declared SETOF`, def.Colname)
	case !serial:
		if column.Type, err = r.binder().Type(def.TypeName); err != nil {
			return err
		}
	}
	if column.Collation, err = collationOf(def.CollClause.GetCollname(), column.Type); err != nil {
		return err
	}
	if err := checkColumnClauses(table, def, serial); err != nil {
		return err
	}
	if column, err = r.placeColumn(table, column); err != nil {
		return err
	}
	if serial {
		if err := r.addSequence(table, column, nil); err != nil {
			return err
		}
	}
	return r.sortColumnClauses(table, column, def.Constraints, rest)
}

// checkColumnClauses refuses clauses that contradict each other.
func checkColumnClauses(table *catalog.Relation, def *pg.ColumnDef, serial bool) error {
	count := map[pg.ConstrType]int{}
	if serial {
		count[pg.ConstrType_CONSTR_DEFAULT], count[pg.ConstrType_CONSTR_NOTNULL] = 1, 1
	}
	for _, node := range def.Constraints {
		clause := node.GetConstraint()
		count[clause.Contype]++
		defaults, identities, generated := count[pg.ConstrType_CONSTR_DEFAULT], count[pg.ConstrType_CONSTR_IDENTITY], count[pg.ConstrType_CONSTR_GENERATED]
		var conflict string
		switch {
		case count[pg.ConstrType_CONSTR_NULL] > 0 && count[pg.ConstrType_CONSTR_NOTNULL]+identities > 0:
			conflict = "conflicting NULL/NOT NULL declarations"
		case defaults > 1:
			conflict = "multiple default values specified"
		case identities > 1:
			conflict = "multiple identity specifications"
		case generated > 1:
			conflict = "multiple generation clauses specified"
		case defaults+identities > 1:
			conflict = "both default and identity specified"
		case defaults+generated > 1:
			conflict = "both default and generation expression specified"
		case identities+generated > 1:
			conflict = "both identity and generation expression specified"
		default:
			continue
		}
		return pgerr.New(codes.Syntax, `%s for column "%s" of table "%s"`, conflict, def.Colname, table.Name).At(clause.Location)
	}
	return nil
}

// sortColumnClauses applies NOT NULL and identity, and restates the other clauses as the table's.
func (r *runner) sortColumnClauses(table *catalog.Relation, column *catalog.Column, nodes []*pg.Node, rest *clauses) error {
	key := []*pg.Node{pg.MakeStrNode(column.Name)}
	var previous *pg.Constraint
	for _, node := range nodes {
		clause := proto.CloneOf(node.GetConstraint())
		switch clause.Contype {
		case pg.ConstrType_CONSTR_NULL:
		case pg.ConstrType_CONSTR_NOTNULL:
			column.NotNull = true
		case pg.ConstrType_CONSTR_IDENTITY:
			if err := r.addIdentity(table, column, clause); err != nil {
				return err
			}
		case pg.ConstrType_CONSTR_DEFAULT, pg.ConstrType_CONSTR_GENERATED:
			clause.Keys = key
			rest.expressions = append(rest.expressions, clause)
		case pg.ConstrType_CONSTR_CHECK, pg.ConstrType_CONSTR_PRIMARY, pg.ConstrType_CONSTR_UNIQUE, pg.ConstrType_CONSTR_FOREIGN:
			clause.Keys, clause.FkAttrs = key, key
			rest.constraints = append(rest.constraints, clause)
		default:
			if err := applyTiming(previous, clause); err != nil {
				return err
			}
			continue
		}
		previous = clause
	}
	return nil
}

var timingClauses = map[pg.ConstrType]string{
	pg.ConstrType_CONSTR_ATTR_DEFERRABLE: "DEFERRABLE", pg.ConstrType_CONSTR_ATTR_NOT_DEFERRABLE: "NOT DEFERRABLE",
	pg.ConstrType_CONSTR_ATTR_DEFERRED: "INITIALLY DEFERRED", pg.ConstrType_CONSTR_ATTR_IMMEDIATE: "INITIALLY IMMEDIATE",
}

// applyTiming applies DEFERRABLE or its kin to the column constraint before it.
func applyTiming(constraint, timing *pg.Constraint) error {
	if kind := constraint.GetContype(); !isKey(constraint) && kind != pg.ConstrType_CONSTR_FOREIGN {
		return pgerr.New(codes.Syntax, "misplaced %s clause", timingClauses[timing.Contype]).At(timing.Location)
	}
	switch timing.Contype {
	case pg.ConstrType_CONSTR_ATTR_DEFERRABLE:
		constraint.Deferrable = true
	case pg.ConstrType_CONSTR_ATTR_DEFERRED:
		constraint.Deferrable, constraint.Initdeferred = true, true
	case pg.ConstrType_CONSTR_ATTR_NOT_DEFERRABLE:
		if constraint.Initdeferred {
			return pgerr.New(codes.Syntax, "constraint declared INITIALLY DEFERRED must be DEFERRABLE").At(timing.Location)
		}
	}
	return nil
}

// applyExpressions binds the defaults and generation expressions of columns that have been declared.
func (r *runner) applyExpressions(table *catalog.Relation, rest clauses) error {
	r.put(table)
	columnOf := func(clause *pg.Constraint) *catalog.Column {
		return table.Columns[table.ColumnIndex(parse.Names(clause.Keys)[0])]
	}
	var generated []int16
	for _, clause := range rest.expressions {
		if clause.Contype == pg.ConstrType_CONSTR_GENERATED {
			generated = append(generated, columnOf(clause).Num)
		}
	}
	for _, clause := range rest.expressions {
		var err error
		if clause.Contype == pg.ConstrType_CONSTR_GENERATED {
			err = r.setGenerated(table, columnOf(clause), clause.RawExpr, generated)
		} else {
			err = r.setDefault(columnOf(clause), clause.RawExpr)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func extraDimensions(name *pg.TypeName) int { return max(len(name.GetArrayBounds())-1, 0) }
