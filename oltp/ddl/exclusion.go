package ddl

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/deparse"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
)

func (r *runner) addExclusion(table *catalog.Relation, constraint *catalog.Constraint, clause *pg.Constraint) error {
	stmt := &pg.IndexStmt{
		Idxname: constraint.Name, AccessMethod: clause.AccessMethod, WhereClause: clause.WhereClause, Options: clause.Options, TableSpace: clause.Indexspace,
	}
	for _, pair := range clause.Exclusions {
		stmt.IndexParams = append(stmt.IndexParams, pair.GetList().Items[0])
	}
	for _, name := range parse.Names(clause.Including) {
		stmt.IndexIncludingParams = append(stmt.IndexIncludingParams, &pg.Node{Node: &pg.Node_IndexElem{IndexElem: &pg.IndexElem{Name: name}}})
	}
	index, err := r.defineIndex(table, stmt)
	if err != nil {
		return err
	}
	if index.Method == "gin" || index.Method == "brin" {
		return methodLacks(index.Method, "exclusion constraints")
	}
	for i, pair := range clause.Exclusions {
		_, t, err := r.indexKeyValue(table, stmt.IndexParams[i].GetIndexElem())
		index.Keys[i].Excludes = rangeVar(objectName(pair.GetList().Items[1])).Relname
		if err = cmp.Or(err, checkExcluding(index.Method, index.Keys[i].Excludes, t)); err != nil {
			return err
		}
	}
	constraint.Kind = catalog.Exclusion
	return r.addIndex(table, index, constraint)
}

// checkExcluding allows the operators that give the same for two rows whichever comes first.
func checkExcluding(method, operator string, t pgtypes.Type) error {
	category, _ := t.Category()
	spatial := method == "gist" || method == "spgist"
	switch isRange := category == 'R'; {
	case operator == "=" && pgtypes.Ordered(t) && (!spatial || !t.IsContrib() && !pgtypes.OwnOnly(t) || isRange || t.IsBits()):
	case operator == "<>" && method == "gist" && !isRange && t.Def == nil && !pgtypes.OwnOnly(t):
	case operator == "&&" && spatial && (isRange || category == 'I'), operator == "-|-" && spatial && isRange:
	case slices.Contains([]string{"<", "<=", ">", ">=", "@>", "<@", "<<", ">>"}, operator):
		return pgerr.New(codes.WrongObjectType, "operator %s is not commutative", operator).WithDetail("Only commutative operators can be used in exclusion constraints.")
	default:
		return pgerr.Unsupported("an exclusion constraint with %s on type %s using %s", operator, t, method)
	}
	return nil
}

// validateExclusion fails if two rows conflict.
func (r *runner) validateExclusion(table *catalog.Relation, index *catalog.Index) error {
	var keys, tests []string
	for i, key := range index.Keys {
		value, err := deparse.ForCatalog(r.cat).IndexColumn(table, index, i)
		if err != nil {
			return err
		}
		keys, tests = append(keys, fmt.Sprintf("%s AS k%d", value, i)), append(tests, fmt.Sprintf("a.k%d %s b.k%[1]d", i, key.Excludes))
	}
	row, err := r.firstRow(fmt.Sprintf(
		"WITH keys AS MATERIALIZED (SELECT row_number() OVER () AS n, %s FROM ONLY %s WHERE %s) SELECT 1 FROM keys a JOIN keys b ON a.n < b.n AND %s",
		strings.Join(keys, ", "), qualified(table), cmp.Or(index.Where, "true"), strings.Join(tests, " AND ")))
	if row == nil {
		return err
	}
	return violation(pgerr.New(codes.ExclusionViolation, `could not create exclusion constraint "%s"`, index.Name), table, index.Name)
}
