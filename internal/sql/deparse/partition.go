package deparse

import (
	"fmt"
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// KeyText spells a key of an index or of a partitioning as a stored expression.
func KeyText(table *catalog.Relation, key catalog.IndexKey) string {
	if key.Column != 0 {
		return pgtypes.QuoteIdent(table.Column(key.Column).Name)
	}
	return key.Expr
}

// BindKey binds such a key.
func BindKey(c *catalog.Catalog, table *catalog.Relation, key catalog.IndexKey) (TableExpr, error) {
	return BindExpr(c, KeyText(table, key), table, pgtypes.Type{})
}

// BindConstant reads a value of a partition's bound.
func BindConstant(c *catalog.Catalog, text string, t pgtypes.Type) (*plan.Const, error) {
	bound, err := BindExpr(c, text, nil, t)
	if err != nil {
		return nil, err
	}
	v, err := eval.Value(&eval.Frame{Env: ForCatalog(c).env()}, bound.Expr)
	return &plan.Const{Value: v, T: t}, err
}

// familyExpressions is expressionsOf for a table's key and bound.
func familyExpressions(relation *catalog.Relation) (texts []*string) {
	if relation.PartitionBy != nil {
		for i := range relation.PartitionBy.Keys {
			texts = append(texts, &relation.PartitionBy.Keys[i].Expr)
		}
	}
	if bound := relation.Bound; bound != nil {
		for _, values := range [][]string{bound.In, bound.From, bound.To} {
			for i, value := range values {
				if value != catalog.MinValue && value != catalog.MaxValue {
					texts = append(texts, &values[i])
				}
			}
		}
	}
	return texts
}

// StrategyNames spells the ways to partition.
var StrategyNames = map[catalog.Strategy]string{catalog.ByList: "LIST", catalog.ByRange: "RANGE", catalog.ByHash: "HASH"}

// PartitionKey is pg_get_partkeydef.
func (p Printer) PartitionKey(table *catalog.Relation) (string, error) {
	keys, err := p.indexKeys(table, &catalog.Index{Keys: table.PartitionBy.Keys})
	return StrategyNames[table.PartitionBy.Strategy] + " (" + strings.Join(keys, ", ") + ")", err
}

// Bound prints a partition's FOR VALUES.
func (p Printer) Bound(table *catalog.Relation) (_ string, err error) {
	parent, bound := p.Catalog.Relation(table.Parents[0]), table.Bound
	literal := func(text string, key catalog.IndexKey) (string, error) {
		if text == catalog.MinValue || text == catalog.MaxValue {
			return text, nil
		}
		typed, err := BindKey(p.Catalog, parent, key)
		if err != nil {
			return "", err
		}
		constant, err := BindConstant(p.Catalog, text, typed.Expr.Type())
		if err == nil {
			text, _ = p.newWriter().literal(constant)
		}
		return text, err
	}
	list := func(values []string) string {
		keys, printed := parent.PartitionBy.Keys, make([]string, len(values))
		for i := 0; err == nil && i < len(values); i++ {
			printed[i], err = literal(values[i], keys[min(i, len(keys)-1)])
		}
		return "(" + strings.Join(printed, ", ") + ")"
	}
	text := "DEFAULT"
	switch {
	case bound.Modulus > 0:
		text = fmt.Sprintf("FOR VALUES WITH (modulus %d, remainder %d)", bound.Modulus, bound.Remainder)
	case bound.In != nil:
		text = "FOR VALUES IN " + list(bound.In)
	case bound.From != nil:
		text = "FOR VALUES FROM " + list(bound.From) + " TO " + list(bound.To)
	}
	return text, err
}

// PartitionCondition spells as a stored expression what all the rows of a partition satisfy. It is empty if that is nothing.
func PartitionCondition(c *catalog.Catalog, table *catalog.Relation) (string, error) {
	var terms []string
	lineage := c.Lineage(table)
	for i := len(lineage) - 1; i > 0; i-- {
		parent, part := lineage[i], lineage[i-1]
		if parent.PartitionBy.Strategy == catalog.ByHash {
			return "", pgerr.Unsupported("the constraint of a hash partition as an expression")
		} else if !part.Bound.Default {
			terms = append(terms, boundTerms(parent, part.Bound)...)
			continue
		}
		var others []string
		for _, sibling := range c.Children(parent) {
			if !sibling.Bound.Default {
				others = append(others, strings.Join(boundTerms(parent, sibling.Bound), " AND "))
			}
		}
		if others != nil {
			terms = append(terms, "NOT ("+strings.Join(others, " OR ")+")")
		}
	}
	return strings.Join(terms, " AND "), nil
}

func boundTerms(parent *catalog.Relation, bound *catalog.Bound) (terms []string) {
	var keys []string
	for _, key := range parent.PartitionBy.Keys {
		keys = append(keys, "("+KeyText(parent, key)+")")
		terms = append(terms, keys[len(keys)-1]+" IS NOT NULL")
	}
	if bound.In == nil {
		return slices.Concat(terms, rangeTerm(keys, bound.From, ">", ">=", catalog.MinValue), rangeTerm(keys, bound.To, "<", "<", catalog.MaxValue))
	}
	values := slices.DeleteFunc(slices.Clone(bound.In), func(value string) bool { return strings.HasPrefix(value, "NULL") })
	listed := keys[0] + " IN (" + strings.Join(values, ", ") + ")"
	switch len(values) {
	case 0:
		return []string{keys[0] + " IS NULL"}
	case len(bound.In):
		return append(terms, listed)
	}
	return []string{"(" + keys[0] + " IS NULL OR " + listed + ")"}
}

// rangeTerm compares a key with one end of a range. open is the word for no limit on that side.
func rangeTerm(keys, values []string, beyond, last, open string) []string {
	if at := slices.IndexFunc(values, func(v string) bool { return v == catalog.MinValue || v == catalog.MaxValue }); at == 0 {
		return nil
	} else if at > 0 {
		values, last = values[:at], beyond+choose(values[at] == open, "=", "")
	}
	var arms []string
	equal := ""
	for i, value := range values {
		arms = append(arms, equal+keys[i]+" "+choose(i == len(values)-1, last, beyond)+" "+value)
		equal += keys[i] + " = " + value + " AND "
	}
	return []string{"(" + strings.Join(arms, " OR ") + ")"}
}
