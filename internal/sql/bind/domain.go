package bind

import (
	"cmp"
	"slices"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// Validation binds the cast that tests a value of type t against the domains in that type. It reads the column.
func (c Context) Validation(t pgtypes.Type) (e plan.Expr, value *plan.Column, err error) {
	value = &plan.Column{T: t}
	err = run(func() { e = c.newBinder().validated(value) })
	return e, value, err
}

// validated tests a value that has its type without having been cast to it.
func (b *binder) validated(e plan.Expr) plan.Expr {
	if !e.Type().HasDomain() {
		return e
	}
	return &plan.Cast{Arg: e, T: e.Type(), Domains: b.domainsIn(e.Type())}
}

// isChecked reports whether e is known to have passed the checks of the domains in t. Clients and literals give any value.
func isChecked(e plan.Expr, t pgtypes.Type) bool {
	switch e.(type) {
	case *plan.Const, *plan.Param:
		return !t.HasDomain()
	}
	return e.Type().Listed() == t.Listed() || !t.HasDomain()
}

// domainsIn is nil for a type without any.
func (b *binder) domainsIn(t pgtypes.Type) plan.Domains {
	if !t.HasDomain() {
		return nil
	}
	domains := plan.Domains{}
	t.Contains(func(part pgtypes.Type) bool {
		if part.IsDomain() && domains[part.Domain.OID] == nil {
			domains[part.Domain.OID] = b.domain(part.Domain)
		}
		return false
	})
	return domains
}

func (b *binder) domain(def *pgtypes.Def) *plan.Domain {
	if bound, known := b.domains[def.OID]; bound != nil {
		return bound
	} else if known { // A check casts to its own domain.
		failAt(-1, codes.StatementTooComplex, "stack depth limit exceeded")
	}
	if b.domains == nil {
		b.domains = plan.Domains{}
	}
	b.domains[def.OID] = nil
	path := b.callersPath
	if path == nil { // A table's rules serve every session.
		path = []string{catalog.PublicSchema}
	}
	variables := b.Variables
	b.Variables = nil
	defer func() { b.Variables = variables }()
	defer b.enter(place{}, nil)()
	s, table := &scope{level: &level{}, clause: &useClauses[Check]}, catalog.ValueTable(def)
	columns := b.relationColumns(s, table)
	s.items = []*item{tableItem(table, nil, columns)}
	bound := &plan.Domain{Shown: pgtypes.FormatType(def.Type(), path), Value: columns[0]}
	for _, check := range def.Over.Checks {
		node, err := parse.Expr(check.Test)
		if err != nil {
			fail(relocated(err, -1))
		}
		bound.Checks = append(bound.Checks, plan.DomainCheck{Name: check.Name, Test: b.condition(b.expr(s, node), "CHECK")})
	}
	slices.SortFunc(bound.Checks, func(a, b plan.DomainCheck) int { return cmp.Compare(a.Name, b.Name) })
	b.domains[def.OID] = bound
	return bound
}

// readsRows reports whether a call makes rows of JSON or of an hstore.
func readsRows(call *plan.Call) bool {
	return !call.Proc.UserDefined && strings.Contains(call.Proc.Name, "_record")
}

// checkReadRows refuses such a call where no cast can test its rows.
func checkReadRows(call *plan.Call, location int32) {
	if readsRows(call) && call.T.HasDomain() {
		unsupported(location, "function %s for rows with a domain", call.Proc.Name)
	}
}
