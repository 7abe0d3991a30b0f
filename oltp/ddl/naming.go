package ddl

import (
	"slices"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/deparse"
)

const reservedPrefix = "_yoda_"

func hasPrefixFold(name, prefix string) bool {
	return len(name) >= len(prefix) && strings.EqualFold(name[:len(prefix)], prefix)
}

func isYodaSchema(name string) bool {
	_, isHistory := catalog.SchemaOfHistory(name)
	return isHistory || name == catalog.YodaSchema
}

func reservedName(what, name, prefix string) error {
	return pgerr.New(codes.ReservedName, `unacceptable %s name "%s"`, what, name).WithDetail(`The prefix "%s" is reserved.`, prefix)
}

var systemColumns = []string{"tableoid", "ctid", "xmin", "xmax", "cmin", "cmax"}

// checkColumnName refuses the names that no table's column may have.
func checkColumnName(name string) error {
	switch {
	case slices.Contains(systemColumns, name):
		return pgerr.New(codes.DuplicateColumn, `column name "%s" conflicts with a system column name`, name)
	case catalog.IsHistoryColumn(name):
		err := pgerr.New(codes.DuplicateColumn, `column name "%s" conflicts with a history column name`, name).WithHint("Give the column another name.")
		err.Column = name
		return err
	case hasPrefixFold(name, reservedPrefix):
		return reservedName("column", name, reservedPrefix)
	}
	return nil
}

// checkRelationName makes sure that a relation or an index can take a name.
func (r *runner) checkRelationName(schema, name string) error {
	for _, prefix := range []string{reservedPrefix, "sqlite_"} {
		if hasPrefixFold(name, prefix) {
			return reservedName("relation", name, prefix)
		}
	}
	if r.relationExists(schema, name) {
		return pgerr.New(codes.DuplicateRelation, `relation "%s" already exists`, name)
	}
	return nil
}

func (r *runner) relationExists(schema, name string) bool {
	relation, _ := r.names().FindClass(schema, name)
	return relation != nil
}

func (r *runner) checkTypeName(schema, name string) error {
	if t, found := r.cat.FindType(schema, name, nil); found && (!t.IsArray() || t.IsDomain()) {
		return duplicateType(name)
	}
	return nil
}

func duplicateType(name string) error {
	return pgerr.New(codes.DuplicateObject, `type "%s" already exists`, name)
}

// constraintExists looks in all of a schema's tables, with table standing in for its version in the catalog.
func (r *runner) constraintExists(table *catalog.Relation, name string) bool {
	return findConstraint(table, name) != nil || hasKeyPart(table, name) || slices.ContainsFunc(r.cat.Relations(), func(other *catalog.Relation) bool {
		return other.Schema == table.Schema && other.OID != table.OID && (findConstraint(other, name) != nil || hasKeyPart(other, name))
	}) || slices.ContainsFunc(r.cat.Domains(), func(def *pgtypes.Def) bool { return def.Schema == table.Schema && domainCheckNamed(def, name) >= 0 })
}

// nameConstraint checks the name given for a check or foreign key, or makes one up.
func (r *runner) nameConstraint(table *catalog.Relation, given string, columns []string, label string) (string, error) {
	if given == "" {
		return deparse.ImplicitName(table.Name, columns, label, func(name string) bool { return r.constraintExists(table, name) }), nil
	}
	return given, checkConstraintName(table, given)
}

func checkConstraintName(table *catalog.Relation, name string) error {
	if findConstraint(table, name) != nil || hasKeyPart(table, name) {
		return pgerr.New(codes.DuplicateObject, `constraint "%s" for relation "%s" already exists`, name, table.Name)
	}
	return nil
}

func columnNames(table *catalog.Relation, nums []int16) []string {
	names := make([]string, len(nums))
	for i, num := range nums {
		names[i] = table.Column(num).Name
	}
	return names
}
