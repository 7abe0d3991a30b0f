package pgcatalog

import (
	"cmp"
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/deparse"
)

func init() {
	listers["pg_index"], listers["pg_constraint"] = (*listing).indexes, (*listing).constraints
}

// indexColumns describes an index's keys and included columns as the columns of a relation.
func (l *listing) indexColumns(table *catalog.Relation, index *catalog.Index) []*catalog.Column {
	var columns []*catalog.Column
	keys := slices.Clone(index.Keys)
	for _, num := range index.Include {
		keys = append(keys, catalog.IndexKey{Column: num})
	}
	for i, key := range keys {
		column := &catalog.Column{Num: int16(i + 1), Name: key.Name, Collation: key.Collation, Type: pgtypes.Text}
		if source := table.Column(key.Column); source != nil {
			column.Name, column.Type, column.Collation = cmp.Or(key.Name, source.Name), source.Type, cmp.Or(key.Collation, source.Collation)
		} else if bound, err := deparse.BindExpr(l.Catalog, key.Expr, table, pgtypes.Type{}); err == nil {
			column.Type = bound.Expr.Type()
		}
		columns = append(columns, column)
	}
	return columns
}

func (l *listing) indexes() {
	for _, table := range l.relations(catalog.Table) {
		for _, index := range table.Indexes {
			key := table.ConstraintOf(index)
			l.add(l.indexKeys(table, index), cells{
				"indexrelid": number(index.OID), "indrelid": number(table.OID), "indnatts": number(len(index.Keys) + len(index.Include)),
				"indnkeyatts": number(len(index.Keys)), "indisunique": flag(index.Unique), "indisexclusion": flag(index.Excludes()), "indnullsnotdistinct": flag(index.NullsNotDistinct),
				"indisprimary": flag(key != nil && key.Kind == catalog.PrimaryKey), "indimmediate": flag(key == nil || !key.Deferrable),
				"indisclustered": flag(index.Clustered), "indisreplident": flag(index.ReplicaIdentity), "indpred": optional(index.Where),
				"indisvalid": flag(l.Catalog.IsComplete(table, index)), "indisready": yes, "indislive": yes,
			})
		}
	}
}

// indexKeys makes the columns of pg_index that have an entry for each key.
func (l *listing) indexKeys(table *catalog.Relation, index *catalog.Index) cells {
	const descending, nullsFirst = 1, 2
	var nums, options []int16
	var collations, classes []pgtypes.OID
	var expressions []string
	columns := l.indexColumns(table, index)
	for i, key := range index.Keys {
		var option int16
		if key.Descending {
			option |= descending
		}
		if key.NullsFirst {
			option |= nullsFirst
		}
		if key.Column == 0 {
			expressions = append(expressions, key.Expr)
		}
		// Only an adopted index can be on a type that has no class, and it is then listed with none.
		class, _ := FindOpClass(l.Catalog, index.Method, key.OpClass, columns[i].Type)
		nums, options = append(nums, key.Column), append(options, option)
		collations, classes = append(collations, collationOf(columns[i])), append(classes, class.OID)
	}
	return cells{
		"indkey": vector(append(nums, index.Include...)), "indcollation": vector(collations), "indclass": vector(classes),
		"indoption": vector(options), "indexprs": optional(strings.Join(expressions, ", ")),
	}
}

func (l *listing) constraints() {
	l.domainConstraints()
	for _, table := range l.relations(catalog.Table) {
		for _, c := range slices.Concat(table.AllConstraints(), l.Catalog.ReferringParts(table)) {
			match, referenced := " ", pgtypes.OID(0)
			if c.Kind == catalog.ForeignKey {
				match, referenced = map[bool]string{false: "s", true: "f"}[c.MatchFull], c.RefTable
			}
			parent, sources := l.Catalog.ParentOf(table, c), l.Catalog.CheckSources(table, c.Name)
			if parent != 0 {
				sources = 1
			}
			l.add(cells{
				"oid": number(c.OID), "conname": text(c.Name), "connamespace": l.schemaOID(table.Schema), "contype": text(c.Kind),
				"condeferrable": flag(c.Deferrable), "condeferred": flag(c.InitiallyDeferred), "convalidated": flag(!c.NotValid),
				"conrelid": number(table.OID), "conindid": number(c.Index), "confrelid": number(referenced),
				"confupdtype": text(cmp.Or(c.OnUpdate, " ")), "confdeltype": text(cmp.Or(c.OnDelete, " ")), "confmatchtype": text(match),
				"conislocal": flag(!c.Inherited && parent == 0), "coninhcount": number(sources), "conparentid": number(parent),
				"connoinherit": flag(!c.IsHeritable() && parent == 0 && (c.Kind != catalog.ForeignKey || table.PartitionBy == nil)),
				"conkey":       numberArray(c.Columns), "confkey": numberArray(c.RefColumns), "confdelsetcols": numberArray(c.DeleteSets),
				"conbin": optional(c.Check),
			})
		}
	}
}
