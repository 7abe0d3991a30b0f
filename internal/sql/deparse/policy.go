package deparse

import (
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/bind"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
)

// BindPolicy binds a stored condition of a policy on a table.
func BindPolicy(c *catalog.Catalog, text string, table *catalog.Relation) (TableExpr, error) {
	node, err := parse.Expr(text)
	if err != nil {
		return TableExpr{}, withoutPosition(err)
	}
	expr, columns, err := Binder(c).TableExpr(node, table, pgtypes.Bool, bind.Policy)
	return TableExpr{expr, table, columns}, withoutPosition(err)
}

// Policy prints a policy's condition. In its subqueries the table's columns are qualified.
func (p Printer) Policy(e TableExpr) (string, error) {
	w := p.newWriter()
	table := w.current(e.Table).Name
	w.items = []*fromItem{{alias: table, columns: e.Columns}}
	for i, column := range e.Columns {
		w.columns[column] = func() {
			if len(w.items) > 1 {
				w.write(pgtypes.QuoteIdent(table), ".")
			}
			w.write(pgtypes.QuoteIdent(w.columnName(e.Table, i)))
		}
	}
	w.bare(e.Expr)
	return string(w.out), w.err
}

// StoredPolicy is Stored for a policy's condition.
func (p Printer) StoredPolicy(text string, table *catalog.Relation) (string, error) {
	bound, err := BindPolicy(p.Catalog, text, table)
	if err != nil {
		return "", err
	}
	return p.Policy(bound)
}

func hasPolicyCondition(protection catalog.Protection, text string) bool {
	return slices.ContainsFunc(protection.Policies, func(p *catalog.Policy) bool { return p.Using == text || p.Check == text })
}

func respellPolicies(before, after *catalog.Catalog) {
	for _, table := range before.Relations() {
		if len(after.Protection(table.OID).Policies) == 0 {
			continue
		}
		protection := after.Protection(table.OID).Clone()
		for _, policy := range protection.Policies {
			for _, text := range []*string{&policy.Using, &policy.Check} {
				if bound, err := BindPolicy(before, *text, table); err == nil {
					*text, _ = ForCatalog(after).Policy(bound) // It was printed when it was made.
				}
			}
		}
		after.PutProtection(table.OID, protection)
	}
}
