package pgcatalog

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/sql/deparse"
)

func init() {
	for name, list := range map[string]func(*listing, *catalog.Relation, *catalog.Constraint){
		"key_column_usage": (*listing).keyColumnUsage, "referential_constraints": (*listing).referentialConstraint,
		"constraint_column_usage": (*listing).constraintColumnUsage, "constraint_table_usage": (*listing).constraintTableUsage,
	} {
		listers[name] = func(l *listing) {
			for _, table := range l.relations(catalog.Table) {
				for _, constraint := range table.Constraints {
					list(l, table, constraint)
				}
			}
		}
	}
	listers["table_constraints"], listers["check_constraints"] = (*listing).tableConstraints, (*listing).checkConstraints
}

func (l *listing) constraint(table *catalog.Relation, name string) cells {
	return l.named("constraint", table.Schema, name)
}

// withNotNulls lists a table's constraints and then its NOT NULL columns, which the standard counts as checks.
// Those have no OID, and their Check is ready to be shown.
func (l *listing) withNotNulls(table *catalog.Relation) []*catalog.Constraint {
	constraints := slices.DeleteFunc(slices.Clone(table.Constraints), func(c *catalog.Constraint) bool { return c.Kind == catalog.Exclusion })
	for _, column := range table.Columns {
		if column.NotNull {
			name := fmt.Sprintf("%d_%d_%d_not_null", l.schemaOID(table.Schema).Int(), table.OID, column.Num)
			constraints = append(constraints, &catalog.Constraint{Name: name, Kind: catalog.Check, Check: column.Name + " IS NOT NULL"})
		}
	}
	return constraints
}

func (l *listing) tableConstraints() {
	kinds := map[catalog.ConstraintKind]string{catalog.PrimaryKey: "PRIMARY KEY", catalog.Unique: "UNIQUE", catalog.Check: "CHECK", catalog.ForeignKey: "FOREIGN KEY"}
	for _, table := range l.relations(catalog.Table) {
		for _, c := range l.withNotNulls(table) {
			index := table.Index(c.Index)
			l.add(l.constraint(table, c.Name), l.table(table), cells{
				"constraint_type": text(kinds[c.Kind]), "is_deferrable": yesOrNo(c.Deferrable), "initially_deferred": yesOrNo(c.InitiallyDeferred),
				"enforced": yesOrNo(true), "nulls_distinct": when(c.Kind == catalog.Unique, yesOrNo(index == nil || !index.NullsNotDistinct)),
			})
		}
	}
}

func (l *listing) checkConstraints() {
	l.standardDomainChecks()
	for _, table := range l.relations(catalog.Table) {
		for _, c := range l.withNotNulls(table) {
			if c.Kind != catalog.Check {
				continue
			}
			clause := c.Check
			if c.OID != 0 {
				clause = strings.TrimPrefix(l.printed(l.ConstraintDef(table, c)).Text(), "CHECK ")
			}
			l.add(l.constraint(table, c.Name), cells{"check_clause": text(clause)})
		}
	}
}

// referenced returns the table and index that a foreign key refers to.
func (l *listing) referenced(key *catalog.Constraint) (*catalog.Relation, *catalog.Index) {
	parent := l.Catalog.Relation(key.RefTable)
	return parent, parent.Index(key.Index)
}

func (l *listing) keyColumnUsage(table *catalog.Relation, c *catalog.Constraint) {
	if c.Kind == catalog.Check {
		return
	}
	for i, num := range c.Columns {
		row := cells{"column_name": text(table.Column(num).Name), "ordinal_position": number(i + 1)}
		if c.Kind == catalog.ForeignKey {
			_, index := l.referenced(c)
			row["position_in_unique_constraint"] = number(1 + slices.IndexFunc(index.Keys, func(key catalog.IndexKey) bool { return key.Column == c.RefColumns[i] }))
		}
		l.add(l.constraint(table, c.Name), l.table(table), row)
	}
}

func (l *listing) referentialConstraint(table *catalog.Relation, c *catalog.Constraint) {
	if c.Kind != catalog.ForeignKey {
		return
	}
	row := cells{
		"match_option": text(map[bool]string{false: "NONE", true: "FULL"}[c.MatchFull]),
		"update_rule":  text(deparse.ActionNames[c.OnUpdate]), "delete_rule": text(deparse.ActionNames[c.OnDelete]),
	}
	if parent, index := l.referenced(c); parent.ConstraintOf(index) != nil {
		maps.Copy(row, l.named("unique_constraint", parent.Schema, index.Name))
	}
	l.add(l.constraint(table, c.Name), row)
}

// constrained returns what the standard says that a constraint uses, which for a foreign key is what it refers to.
func (l *listing) constrained(table *catalog.Relation, c *catalog.Constraint) (*catalog.Relation, []int16) {
	if c.Kind == catalog.ForeignKey {
		return l.Catalog.Relation(c.RefTable), c.RefColumns
	}
	return table, c.Columns
}

func (l *listing) constraintColumnUsage(table *catalog.Relation, c *catalog.Constraint) {
	used, nums := l.constrained(table, c)
	for _, num := range slices.Sorted(slices.Values(nums)) {
		l.add(l.constraint(table, c.Name), l.table(used), cells{"column_name": text(used.Column(num).Name)})
	}
}

func (l *listing) constraintTableUsage(table *catalog.Relation, c *catalog.Constraint) {
	if used, _ := l.constrained(table, c); c.Kind != catalog.Check {
		l.add(l.constraint(table, c.Name), l.table(used))
	}
}
