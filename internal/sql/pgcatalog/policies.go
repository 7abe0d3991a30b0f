package pgcatalog

import (
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func init() {
	listers["pg_policy"], listers["pg_policies"] = (*listing).policies, (*listing).policySummaries
}

// policies has the stored text where Postgres has trees. Only pg_get_expr reads either.
func (l *listing) policies() {
	for _, table := range l.relations(catalog.Table) {
		for _, p := range l.Catalog.Protection(table.OID).Policies {
			l.add(cells{
				"oid": number(p.OID), "polname": text(p.Name), "polrelid": number(table.OID), "polcmd": text(p.Command), "polpermissive": flag(!p.Restrictive),
				"polroles": numberArray(p.Roles), "polqual": optional(p.Using), "polwithcheck": optional(p.Check),
			})
		}
	}
}

var commandNames = map[catalog.Command]string{
	catalog.ForAll: "ALL", catalog.ForSelect: "SELECT", catalog.ForInsert: "INSERT", catalog.ForUpdate: "UPDATE", catalog.ForDelete: "DELETE",
}

func (l *listing) policySummaries() {
	for _, table := range l.relations(catalog.Table) {
		condition := func(stored string) pgtypes.Value {
			if stored == "" {
				return pgtypes.Null
			}
			return l.printed(l.StoredPolicy(stored, table))
		}
		for _, p := range l.Catalog.Protection(table.OID).Policies {
			kind, roles := "PERMISSIVE", []string{"public"}
			if p.Restrictive {
				kind = "RESTRICTIVE"
			}
			if p.Roles[0] != catalog.PublicRole {
				roles = nil
				for _, role := range p.Roles {
					roles = append(roles, l.Authority.NameOf(role))
				}
			}
			l.add(cells{
				"schemaname": text(table.Schema), "tablename": text(table.Name), "policyname": text(p.Name), "permissive": text(kind),
				"roles": textArray(slices.Compact(slices.Sorted(slices.Values(roles)))), "cmd": text(commandNames[p.Command]),
				"qual": condition(p.Using), "with_check": condition(p.Check),
			})
		}
	}
}
