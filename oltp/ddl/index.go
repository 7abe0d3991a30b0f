package ddl

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/bind"
	"github.com/yoda-proxy/yoda/internal/sql/deparse"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/sql/pgcatalog"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

const maxIndexColumns = 32

func hasExpressions(index *catalog.Index) bool { return slices.Contains(keyColumns(index), 0) }

// keyColumns lists the Nums of an index's keys, zero for an expression.
func keyColumns(index *catalog.Index) []int16 {
	nums := make([]int16, len(index.Keys))
	for i, key := range index.Keys {
		nums[i] = key.Column
	}
	return nums
}

func (r *runner) createIndex(stmt *pg.IndexStmt) error {
	table, err := r.open(stmt.Relation)
	if err != nil {
		return err
	}
	if table.index != nil || table.Kind != catalog.Table {
		return pgerr.New(codes.WrongObjectType, `cannot create index on relation "%s"`, table.name()).
			WithDetail("This operation is not supported for %s.", plural(table.kind()))
	}
	index, err := r.defineIndex(table.Relation, stmt)
	if err != nil {
		return err
	}
	if stmt.Concurrent && table.PartitionBy != nil {
		return pgerr.New(codes.FeatureNotSupported, `cannot create index on partitioned table "%s" concurrently`, table.Name)
	}
	return r.changeFamily(table.OID, descent{only: !stmt.Relation.Inh}, func() error {
		err := r.addIndex(table.Relation, index, nil)
		r.put(table.Relation)
		return r.skipIf(stmt.IfNotExists && err != nil, err)
	})
}

func plural(kind pg.ObjectType) string {
	if kind == pg.ObjectType_OBJECT_INDEX {
		return "indexes"
	}
	return noun(kind) + "s"
}

// addIndex names an index if need be, and adds it with the constraint that it backs, if any.
func (r *runner) addIndex(table *catalog.Relation, index *catalog.Index, key *catalog.Constraint) error {
	r.put(table)
	if index.Name == "" {
		index.Name = r.nameIndex(table, index, key)
	} else if err := r.checkRelationName(table.Schema, index.Name); err != nil {
		return err
	}
	index.OID = r.newOID()
	table.Indexes = append(table.Indexes, index)
	if index.Unique && index.NullsNotDistinct && r.hasRows(table) {
		// To SQLite, NULLs are always distinct.
		r.checks = append(r.checks, func() error { return r.findDuplicate(table, index) })
	}
	if key == nil {
		return nil
	}
	return r.attachKey(table, key, index)
}

func (r *runner) nameIndex(table *catalog.Relation, index *catalog.Index, key *catalog.Constraint) string {
	var columns []string
	for _, indexKey := range index.Keys {
		columns = append(columns, indexKey.Name)
	}
	columns = append(columns, columnNames(table, index.Include)...)
	label := "idx"
	switch {
	case key == nil:
	case key.Kind == catalog.PrimaryKey:
		columns, label = nil, "pkey"
	case key.Kind == catalog.Exclusion:
		label = "excl"
	default:
		label = "key"
	}
	return deparse.ImplicitName(table.Name, columns, label, func(name string) bool {
		return r.relationExists(table.Schema, name) || key != nil && r.constraintExists(table, name)
	})
}

// defineIndex checks and binds an index's definition.
func (r *runner) defineIndex(table *catalog.Relation, stmt *pg.IndexStmt) (index *catalog.Index, err error) {
	if err := cmp.Or(checkPlacement(stmt.TableSpace, ""), checkIndexMethod(stmt)); err != nil {
		return nil, err
	}
	index = &catalog.Index{Name: stmt.Idxname, Method: stmt.AccessMethod, Unique: stmt.Unique, NullsNotDistinct: stmt.NullsNotDistinct}
	if index.Options, err = setOptions(nil, stmt.Options, indexOptions); err != nil {
		return nil, err
	}
	if stmt.WhereClause != nil {
		predicate, err := r.bindForCatalog(stmt.WhereClause, table, pgtypes.Bool, bind.IndexPredicate)
		if err != nil {
			return nil, err
		}
		index.Where = r.printer().Expr(predicate)
	}
	for _, node := range stmt.IndexParams {
		if err := r.addIndexKey(table, index, node.GetIndexElem()); err != nil {
			return nil, err
		}
	}
	for _, node := range stmt.IndexIncludingParams {
		if node.GetIndexElem().Expr != nil {
			return nil, pgerr.New(codes.FeatureNotSupported, "expressions are not supported in included columns")
		}
		column, err := indexedColumn(table, node.GetIndexElem().Name)
		if err != nil {
			return nil, err
		}
		index.Include = append(index.Include, column.Num)
	}
	return index, nil
}

func checkIndexMethod(stmt *pg.IndexStmt) error {
	among := func(methods ...string) bool { return slices.Contains(methods, stmt.AccessMethod) }
	switch {
	case !among("btree", "hash", "gist", "spgist", "gin", "brin"):
		return pgerr.New(codes.UndefinedObject, `access method "%s" does not exist`, stmt.AccessMethod)
	case len(stmt.IndexParams)+len(stmt.IndexIncludingParams) > maxIndexColumns:
		return pgerr.New(codes.TooManyColumns, "cannot use more than %d columns in an index", maxIndexColumns)
	case stmt.Unique && !among("btree"):
		return methodLacks(stmt.AccessMethod, "unique indexes")
	case len(stmt.IndexIncludingParams) > 0 && among("hash", "gin", "brin"):
		return methodLacks(stmt.AccessMethod, "included columns")
	case len(stmt.IndexParams) > 1 && among("hash", "spgist"):
		return methodLacks(stmt.AccessMethod, "multicolumn indexes")
	}
	return nil
}

func methodLacks(method, feature string) error {
	return pgerr.New(codes.FeatureNotSupported, `access method "%s" does not support %s`, method, feature)
}

func indexedColumn(table *catalog.Relation, name string) (*catalog.Column, error) {
	if at := table.ColumnIndex(name); at >= 0 {
		return table.Columns[at], nil
	}
	return nil, pgerr.New(codes.UndefinedColumn, `column "%s" does not exist`, name)
}

func (r *runner) addIndexKey(table *catalog.Relation, index *catalog.Index, element *pg.IndexElem) error {
	key, t, err := r.indexKeyValue(table, element)
	if err != nil {
		return err
	}
	if key.Collation, err = collationOf(element.Collation, t); err != nil {
		return err
	}
	if names := parse.Names(element.Opclass); len(names) > 0 {
		key.OpClass = names[len(names)-1]
	}
	class, err := pgcatalog.FindOpClass(r.cat, index.Method, key.OpClass, t)
	if err != nil {
		return err
	}
	if class.Default {
		key.OpClass = ""
	}
	if index.Method != "btree" && element.Ordering > pg.SortByDir_SORTBY_DEFAULT {
		return methodLacks(index.Method, "ASC/DESC options")
	}
	key.Descending = element.Ordering == pg.SortByDir_SORTBY_DESC
	key.NullsFirst = element.NullsOrdering == pg.SortByNulls_SORTBY_NULLS_FIRST || key.Descending && element.NullsOrdering != pg.SortByNulls_SORTBY_NULLS_LAST
	for base, n := key.Name, 1; slices.ContainsFunc(index.Keys, func(k catalog.IndexKey) bool { return k.Name == key.Name }); n++ {
		key.Name = base + strconv.Itoa(n)
	}
	index.Keys = append(index.Keys, key)
	return nil
}

// indexKeyValue binds the column or expression of an index key, and returns its type.
func (r *runner) indexKeyValue(table *catalog.Relation, element *pg.IndexElem) (catalog.IndexKey, pgtypes.Type, error) {
	name := element.Name
	if element.Expr != nil {
		bound, err := r.bindForCatalog(element.Expr, table, pgtypes.Type{}, bind.Index)
		if err != nil {
			return catalog.IndexKey{}, pgtypes.Type{}, err
		}
		if _, isColumn := bound.Expr.(*plan.Column); !isColumn {
			return catalog.IndexKey{Name: cmp.Or(expressionName(element.Expr), "expr"), Expr: r.printer().Expr(bound)}, bound.Expr.Type(), nil
		}
		name = table.Column(bound.Reads()[0]).Name
	}
	column, err := indexedColumn(table, name)
	if err != nil {
		return catalog.IndexKey{}, pgtypes.Type{}, err
	}
	return catalog.IndexKey{Name: column.Name, Column: column.Num}, column.Type, nil
}

// expressionName is the name that an index expression suggests, if any.
func expressionName(node *pg.Node) string {
	last := func(names []*pg.Node) string { return parse.Names(names)[len(names)-1] }
	switch n := node.GetNode().(type) {
	case *pg.Node_ColumnRef:
		return last(n.ColumnRef.Fields)
	case *pg.Node_FuncCall:
		return last(n.FuncCall.Funcname)
	case *pg.Node_TypeCast:
		return cmp.Or(expressionName(n.TypeCast.Arg), last(n.TypeCast.TypeName.Names))
	case *pg.Node_CollateClause:
		return expressionName(n.CollateClause.Arg)
	case *pg.Node_AIndirection:
		return expressionName(n.AIndirection.Arg)
	case *pg.Node_CaseExpr:
		return cmp.Or(expressionName(n.CaseExpr.Defresult), "case")
	case *pg.Node_CoalesceExpr:
		return "coalesce"
	case *pg.Node_AArrayExpr:
		return "array"
	case *pg.Node_MinMaxExpr:
		if n.MinMaxExpr.Op == pg.MinMaxOp_IS_GREATEST {
			return "greatest"
		}
		return "least"
	case *pg.Node_AExpr:
		if n.AExpr.Kind == pg.A_Expr_Kind_AEXPR_NULLIF {
			return "nullif"
		}
	}
	return ""
}
