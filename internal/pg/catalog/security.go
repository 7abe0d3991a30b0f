package catalog

import (
	"cmp"
	"maps"
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// PublicRole stands for every role.
const PublicRole pgtypes.OID = 0

// Role is a role as privileges and row security see it.
type Role struct {
	OID  pgtypes.OID
	Name string
	// Bypasses is set for a superuser, and by BYPASSRLS. Neither is inherited.
	Bypasses bool
	// Superuser is known only of a server's own roles.
	Superuser bool
	// Holds are the roles whose privileges it has without SET ROLE, itself included.
	Holds []pgtypes.OID
}

func (r *Role) isMeantBy(role pgtypes.OID) bool {
	return role == PublicRole || slices.Contains(r.Holds, role)
}

// Command is pg_policy.polcmd.
type Command string

// The commands that a policy can be for.
const (
	ForAll    Command = "*"
	ForSelect Command = "r"
	ForInsert Command = "a"
	ForUpdate Command = "w"
	ForDelete Command = "d"
)

// Policy is a row security policy.
type Policy struct {
	OID         pgtypes.OID
	Name        string
	Restrictive bool
	Roles       []pgtypes.OID
	// Command is empty for an upstream's, of which only those that filter reads are kept.
	Command Command
	// Using and Check are its conditions, spelled as the expressions of a Relation are. An upstream's Using is empty while it is not known.
	Using, Check string
	Comment      string `json:",omitempty"`
}

// Condition is the one for existing rows, or for new ones.
func (p *Policy) Condition(ofNewRows bool) string {
	if ofNewRows {
		return cmp.Or(p.Check, p.Using)
	}
	return p.Using
}

func (p *Policy) appliesTo(command Command, newRows bool) bool {
	return p.Command == "" || (p.Command == ForAll || p.Command == command) && p.Condition(newRows) != ""
}

// Protection says who owns an object, what others may do with it, and which of a table's rows they may see.
type Protection struct {
	Owner pgtypes.OID
	// ACL is nil until something is granted or revoked. Columns has those of a relation's, by Num.
	ACL     ACL
	Columns map[int16]ACL `json:",omitempty"`
	// RowSecurity is set if the policies apply, and Forced if they do to the owner too.
	RowSecurity, Forced bool
	// Policies are in the order of their names.
	Policies []*Policy `json:",omitempty"`
	// Skipped are the names in a table's grants and policies that were no role's.
	Skipped []string `json:",omitempty"`
}

// Clone returns a copy whose columns and policies can be changed.
func (p Protection) Clone() Protection {
	columns := map[int16]ACL{}
	maps.Copy(columns, p.Columns)
	p.Columns, p.Policies = columns, cloneEach(p.Policies)
	return p
}

// Skip adds to Skipped.
func (p *Protection) Skip(names []string) {
	p.Skipped = slices.Compact(slices.Sorted(slices.Values(slices.Concat(p.Skipped, names))))
}

// Policy finds one by name, or returns nil.
func (p Protection) Policy(name string) *Policy {
	if at := slices.IndexFunc(p.Policies, func(policy *Policy) bool { return policy.Name == name }); at >= 0 {
		return p.Policies[at]
	}
	return nil
}

// Restricts reports whether a role sees only the rows that its policies allow.
func (p Protection) Restricts(role *Role) bool {
	return p.RowSecurity && !role.Bypasses && (p.Forced || !slices.Contains(role.Holds, p.Owner))
}

// PoliciesFor lists a role's policies in the order in which Postgres tests them. A row must pass all the restrictive
// ones and any of the permissive ones, so without a permissive one there are none.
func (p Protection) PoliciesFor(role *Role, command Command, newRows bool) (restrictive, permissive []*Policy) {
	for _, policy := range p.Policies {
		switch {
		case !policy.appliesTo(command, newRows), !slices.ContainsFunc(policy.Roles, role.isMeantBy):
		case policy.Restrictive:
			restrictive = append(restrictive, policy)
		default:
			permissive = append(permissive, policy)
		}
	}
	if slices.Reverse(permissive); permissive == nil {
		return nil, nil
	}
	return restrictive, permissive
}

// Protection returns that of an object. One for which none was put belongs to OwnerRole.
func (c *Catalog) Protection(object pgtypes.OID) Protection {
	if p := c.protections[object]; p != nil {
		return *p
	} else if c.Upstream != nil {
		return Protection{}
	}
	return Protection{Owner: OwnerRole}
}

// PutProtection adds or replaces that of an object.
func (c *Catalog) PutProtection(object pgtypes.OID, p Protection) { c.protections[object] = &p }

// DropProtection removes that of an object that has gone.
func (c *Catalog) DropProtection(object pgtypes.OID) { delete(c.protections, object) }

// Protections has those that were put, by object. It must not be changed.
func (c *Catalog) Protections() map[pgtypes.OID]*Protection { return c.protections }

// WithRightsOf returns the catalog with the owners, grants and policies of a later one.
func (c *Catalog) WithRightsOf(later *Catalog) *Catalog {
	if c == later || maps.Equal(c.protections, later.protections) {
		return c
	}
	view := *c
	view.protections = later.protections
	return &view
}

// MeansToRestrict reports whether a table under row security has had a grant or a policy for a name that was no role's.
func (c *Catalog) MeansToRestrict(name string) bool {
	for _, p := range c.protections {
		if p.RowSecurity && slices.Contains(p.Skipped, name) {
			return true
		}
	}
	return false
}

// Role finds a role by OID, or returns nil.
func (c *Catalog) Role(oid pgtypes.OID) *Role { return c.roles[oid] }

// FindRole finds a role by name, or returns nil.
func (c *Catalog) FindRole(name string) *Role {
	for _, role := range c.roles {
		if role.Name == name {
			return role
		}
	}
	return nil
}

// PutRole adds a role, or replaces the one with its OID.
func (c *Catalog) PutRole(role *Role) { c.roles[role.OID] = role }
