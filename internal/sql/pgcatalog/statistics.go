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
	listers["pg_statistic_ext"] = (*listing).extendedStatistics
	register(ofStatistics(statisticsDefinition), "pg_get_statisticsobjdef")
	register(ofStatistics(statisticsKeys), "pg_get_statisticsobjdef_columns")
}

// statisticsKinds lists those that are gathered. A single expression has none.
func statisticsKinds(s *catalog.Statistics) []string {
	return slices.DeleteFunc(slices.Clone(catalog.StatisticsKinds), func(kind string) bool {
		return len(s.Columns)+len(s.Exprs) == 1 || len(s.Kinds) > 0 && !slices.Contains(s.Kinds, kind)
	})
}

func (l *listing) extendedStatistics() {
	letters := map[string]string{"ndistinct": "d", "dependencies": "f", "mcv": "m", "expressions": "e"}
	for _, table := range l.relations(catalog.Table) {
		for _, s := range table.Statistics {
			kinds := statisticsKinds(s)
			if s.Exprs != nil {
				kinds = append(kinds, "expressions")
			}
			for i, kind := range kinds {
				kinds[i] = letters[kind]
			}
			l.add(cells{
				"oid": number(s.OID), "stxrelid": number(table.OID), "stxname": text(s.Name), "stxnamespace": l.schemaOID(table.Schema), "stxowner": owner,
				"stxstattarget": number(*cmp.Or(s.Target, new(int32(-1)))), "stxkeys": vector(s.Columns), "stxkind": text("{" + strings.Join(kinds, ",") + "}"),
				"stxexprs": optional(strings.Join(s.Exprs, ", ")),
			})
		}
	}
}

func ofStatistics(spell func(invocation, *catalog.Relation, *catalog.Statistics) (string, error)) func(invocation) (pgtypes.Value, error) {
	return func(in invocation) (pgtypes.Value, error) {
		for _, table := range in.Catalog.Relations() {
			if at := slices.IndexFunc(table.Statistics, func(s *catalog.Statistics) bool { return s.OID == in.oid(0) }); at >= 0 {
				definition, err := spell(in, table, table.Statistics[at])
				return text(definition), err
			}
		}
		return pgtypes.Null, nil
	}
}

func statisticsKeys(in invocation, table *catalog.Relation, s *catalog.Statistics) (string, error) {
	index := &catalog.Index{}
	for _, num := range s.Columns {
		index.Keys = append(index.Keys, catalog.IndexKey{Column: num})
	}
	for _, expr := range s.Exprs {
		index.Keys = append(index.Keys, catalog.IndexKey{Expr: expr})
	}
	keys := make([]string, len(index.Keys))
	for i := range keys {
		var err error
		if keys[i], err = in.IndexColumn(table, index, i); err != nil {
			return "", err
		}
	}
	return strings.Join(keys, ", "), nil
}

func statisticsDefinition(in invocation, table *catalog.Relation, s *catalog.Statistics) (string, error) {
	definition := "CREATE STATISTICS " + deparse.Qualified(table.Schema, s.Name)
	if kinds := statisticsKinds(s); len(kinds)%len(catalog.StatisticsKinds) != 0 {
		definition += " (" + strings.Join(kinds, ", ") + ")"
	}
	keys, err := statisticsKeys(in, table, s)
	return definition + " ON " + keys + " FROM " + in.Relation(table.Schema, table.Name), err
}
