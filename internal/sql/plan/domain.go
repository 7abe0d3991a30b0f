package plan

import "github.com/yoda-proxy/yoda/internal/pg/pgtypes"

// Domains are the bound checks of the domains that a type is made of, by each domain's OID.
type Domains map[pgtypes.OID]*Domain

// Domain has a domain's checks, in the order in which they are tested. They read Value.
type Domain struct {
	// Shown is its name in messages.
	Shown  string
	Value  *Column
	Checks []DomainCheck
}

// DomainCheck is one of them.
type DomainCheck struct {
	Name string
	Test Expr
}

// Tests lists the conditions of all the checks.
func (d Domains) Tests() (tests []Expr) {
	for _, domain := range d {
		for _, check := range domain.Checks {
			tests = append(tests, check.Test)
		}
	}
	return tests
}
