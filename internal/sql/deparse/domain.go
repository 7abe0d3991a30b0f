package deparse

import (
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// DomainTest prints a condition over a catalog.ValueTable.
func (p Printer) DomainTest(e TableExpr) string {
	w := p.newWriter()
	w.define(e.Columns[0], "VALUE")
	w.bare(e.Expr)
	return string(w.out)
}

// DomainCheckDef is pg_get_constraintdef for a domain's check.
func (p Printer) DomainCheckDef(domain *pgtypes.Def, check pgtypes.DomainCheck) (string, error) {
	bound, err := BindExpr(p.Catalog, check.Test, catalog.ValueTable(domain), pgtypes.Type{})
	if err != nil {
		return "", err
	}
	return "CHECK (" + p.DomainTest(bound) + ")" + choose(check.NotValid, " NOT VALID", ""), nil
}

// respellDomains is Respell for the defaults and checks of domains. It changes after.
func respellDomains(before, after *catalog.Catalog) {
	printer := ForCatalog(after)
	for _, listed := range after.Domains() {
		was, existed := before.TypeByOID(listed.OID)
		now, _ := after.TypeByOID(listed.OID)
		if !existed {
			continue
		}
		over := *now.Domain.Over
		over.Checks = slices.Clone(over.Checks)
		if bound, err := BindExpr(before, over.Default, nil, pgtypes.Type{}); err == nil {
			over.Default = printer.Expr(bound)
		}
		for i, check := range over.Checks {
			if bound, err := BindExpr(before, check.Test, catalog.ValueTable(was.Domain), pgtypes.Type{}); err == nil {
				over.Checks[i].Test = printer.DomainTest(bound)
			}
		}
		if def := *now.Domain; over.Default != def.Over.Default || !slices.Equal(over.Checks, def.Over.Checks) {
			def.Over = &over
			after.PutType(&def)
			after.Relink(def.OID)
		}
	}
}
