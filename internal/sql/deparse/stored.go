package deparse

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/bind"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// TableExpr is an expression over one row of a table. Columns match Table.Columns; both may be nil.
type TableExpr struct {
	Expr    plan.Expr
	Table   *catalog.Relation
	Columns []*plan.Column
}

// Reads lists the Nums of the columns that the expression reads, in order of first use.
func (e TableExpr) Reads() []int16 {
	var nums []int16
	plan.Walk(e.Expr, func(part plan.Expr) bool {
		if column, is := part.(*plan.Column); is {
			if at := slices.Index(e.Columns, column); at >= 0 && !slices.Contains(nums, e.Table.Columns[at].Num) {
				nums = append(nums, e.Table.Columns[at].Num)
			}
		}
		return true
	})
	return nums
}

// IsNull reports whether the expression is the constant NULL.
func (e TableExpr) IsNull() bool {
	constant, is := withoutImplicitCasts(e.Expr).(*plan.Const)
	return is && constant.Value.IsNull()
}

// Binder binds the text that a catalog stores.
func Binder(c *catalog.Catalog) bind.Context {
	return bind.Context{Catalog: c, Env: ForCatalog(c).env()}
}

// BindExpr binds a stored expression, and converts it to target unless that is zero.
func BindExpr(c *catalog.Catalog, text string, table *catalog.Relation, target pgtypes.Type) (TableExpr, error) {
	node, err := parse.Expr(text)
	if err != nil {
		return TableExpr{}, withoutPosition(err)
	}
	return bindNode(c, node, table, target)
}

// BindIndexed is BindExpr for the key or predicate of an index. SQL functions are written out where they can be, since
// SQLite keeps an index up without a session that could call them.
func BindIndexed(c *catalog.Catalog, text string, table *catalog.Relation) (TableExpr, error) {
	node, err := parse.Expr(text)
	if err != nil {
		return TableExpr{}, withoutPosition(err)
	}
	binder := Binder(c)
	binder.Inline, binder.SearchPath = true, []string{catalog.PublicSchema}
	if expr, columns, err := binder.TableExpr(node, table, pgtypes.Type{}, bind.Index); err == nil && eval.Evaluable(expr) {
		return TableExpr{expr, table, columns}, nil
	}
	return bindNode(c, node, table, pgtypes.Type{})
}

func bindNode(c *catalog.Catalog, node *pg.Node, table *catalog.Relation, target pgtypes.Type) (TableExpr, error) {
	expr, columns, err := Binder(c).TableExpr(node, table, target, bind.Transform)
	return TableExpr{expr, table, columns}, withoutPosition(err)
}

// BindView binds a view's stored query, to be looked at and not run.
func BindView(c *catalog.Catalog, view *catalog.Relation) (*plan.Statement, error) {
	parsed, err := parse.One(view.Query)
	if err != nil {
		return nil, withoutPosition(err)
	}
	binder := Binder(c)
	binder.Printed = true
	stmt, err := binder.Statement(parsed, nil)
	return stmt, withoutPosition(err)
}

// expressionsOf lists the fields of a relation that may hold a stored expression.
func expressionsOf(relation *catalog.Relation) []*string {
	texts := familyExpressions(relation)
	for _, column := range relation.Columns {
		texts = append(texts, &column.Default, &column.Generated)
	}
	for _, constraint := range relation.Constraints {
		texts = append(texts, &constraint.Check)
	}
	for _, index := range relation.Indexes {
		texts = append(texts, &index.Where)
		for i := range index.Keys {
			texts = append(texts, &index.Keys[i].Expr)
		}
	}
	for _, statistics := range relation.Statistics {
		for i := range statistics.Exprs {
			texts = append(texts, &statistics.Exprs[i])
		}
	}
	return slices.DeleteFunc(texts, func(text *string) bool { return *text == "" })
}

// Respell returns after with its stored text in its own names, given the catalog from before some were changed.
// Text that did not bind before stays as it is.
func Respell(before, after *catalog.Catalog) *catalog.Catalog {
	respelled, printer := after.Clone(), ForCatalog(after)
	for _, relation := range after.Relations() {
		old := before.Relation(relation.OID)
		if old == nil || relation.Followed {
			continue
		}
		relation = relation.Clone()
		changed := false
		replace := func(text *string, with string) { changed, *text = changed || *text != with, with }
		for _, text := range expressionsOf(relation) {
			if bound, err := BindExpr(before, *text, old, pgtypes.Type{}); err == nil {
				replace(text, printer.Expr(bound))
			}
		}
		for _, trigger := range relation.Triggers {
			if when, err := BindCondition(before, trigger.When, old); err == nil {
				replace(&trigger.When, printer.Condition(when, old))
			}
		}
		if relation.Query != "" {
			if stmt, err := BindView(before, old); err == nil {
				if text, err := printer.Query(stmt.Query, relation); err == nil {
					replace(&relation.Query, text)
				}
			}
		}
		if changed {
			respelled.PutRelation(relation)
		}
	}
	respellDefaults(before, respelled)
	respellDomains(before, respelled)
	respellPolicies(before, respelled)
	return respelled
}

// Relabel converts a value of an enum, or of an array of one, to a version of the enum with labels renamed.
func Relabel(t pgtypes.Type, renamed *pgtypes.Def, v pgtypes.Value) (pgtypes.Value, error) {
	relabel := func(label pgtypes.Value) (pgtypes.Value, error) {
		if at := slices.Index(t.Def.Labels, label.Text()); at >= 0 && !label.IsNull() {
			return pgtypes.TextValue(renamed.Labels[at]), nil
		}
		return label, nil
	}
	if v.IsNull() || !t.IsArray() {
		return relabel(v)
	}
	array, err := pgtypes.UnpackArray(t, v)
	if err == nil {
		array, err = array.Map(relabel)
	}
	if err != nil {
		return pgtypes.Null, err
	}
	t.Def = renamed
	return array.Pack(t), nil
}
