package ddl

import (
	"cmp"
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// Until its first role is made, a server takes the roles that dumps name on trust. From then on they must exist, as in Postgres.
func (r *runner) takesAnyRole() bool { return r.who.Created == 0 }

// isBareLogin reports whether a name is that of a configured user who has no role, and so has the owner's rights.
func (r *runner) isBareLogin(name string) bool {
	return slices.Contains(r.tx.Logins(), name) && (r.who.AccountNamed(name) == nil || name == catalog.OwnerName)
}

// otherBareLogin names such a user other than the session's, or is empty.
func (r *runner) otherBareLogin() string {
	for _, name := range r.tx.Logins() {
		if name != r.who.OwnerAlias && r.isBareLogin(name) {
			return name
		}
	}
	return ""
}

func (r *runner) roleNamed(name string) (pgtypes.OID, error) {
	if r.isBareLogin(name) {
		return catalog.OwnerRole, nil
	}
	return r.who.Find(name)
}

// grantee resolves a role, or PUBLIC.
func (r *runner) grantee(spec *pg.RoleSpec) (pgtypes.OID, error) {
	switch spec.Roletype {
	case pg.RoleSpecType_ROLESPEC_PUBLIC:
		return catalog.PublicRole, nil
	case pg.RoleSpecType_ROLESPEC_CURRENT_ROLE, pg.RoleSpecType_ROLESPEC_CURRENT_USER:
		return r.who.User.OID, nil
	case pg.RoleSpecType_ROLESPEC_SESSION_USER:
		return r.who.SessionUser, nil
	}
	return r.roleNamed(spec.Rolename)
}

// role is grantee where PUBLIC will not do.
func (r *runner) role(spec *pg.RoleSpec) (pgtypes.OID, error) {
	if spec.Roletype == pg.RoleSpecType_ROLESPEC_PUBLIC {
		return r.who.Find("public")
	}
	return r.grantee(spec)
}

func (r *runner) roles(nodes []*pg.Node) ([]pgtypes.OID, error) {
	oids := make([]pgtypes.OID, len(nodes))
	for i, node := range nodes {
		var err error
		if oids[i], err = r.role(node.GetRoleSpec()); err != nil {
			return nil, err
		}
	}
	return oids, nil
}

// trusted reports whether an error is about a role that is taken on trust, and then warns of it.
func (r *runner) trusted(err error) bool {
	if !r.takesAnyRole() || !pgerr.Is(err, codes.UndefinedObject) {
		return false
	}
	r.result.Notices = append(r.result.Notices, pgerr.Warning(codes.UndefinedObject, "%v, skipping", err).
		WithDetail("This becomes an error once the server has a role."))
	return true
}

func (r *runner) checkMember(role pgtypes.OID) error {
	if !r.who.IsMember(r.who.User.OID, role) {
		return denied(`must be member of role "%s"`, r.who.NameOf(role))
	}
	return nil
}

func cannotRestrict(what, name string) error {
	return pgerr.Unsupported(`%s that restricts "%s"`, what, name).
		WithDetail("A user who has no role has the owner's rights.").WithHint("Run CREATE ROLE %s LOGIN first.", pgtypes.QuoteIdent(name))
}

// checkRestriction refuses a REVOKE that names somebody who can log in, and would go on doing what it forbids.
func (r *runner) checkRestriction(stmt *pg.GrantStmt) error {
	if stmt.IsGrant || stmt.GrantOption {
		return nil
	}
	for _, node := range stmt.Grantees {
		spec := node.GetRoleSpec()
		name := cmp.Or(spec.Rolename, r.who.User.Name)
		var unrestricted bool
		switch {
		case spec.Roletype == pg.RoleSpecType_ROLESPEC_PUBLIC:
			name = r.otherBareLogin()
			unrestricted = name != ""
		case name == r.who.OwnerAlias: // Dumps revoke all from an owner before they grant to it again.
			unrestricted = r.takesAnyRole() && name != catalog.OwnerName && len(stmt.Privileges) > 0
		case len(r.tx.Logins()) == 0:
			unrestricted = r.takesAnyRole() && r.who.AccountNamed(name) == nil && !r.cat.MeansToRestrict(name)
		default:
			unrestricted = r.isBareLogin(name)
		}
		if unrestricted {
			return cannotRestrict("a REVOKE", name)
		}
	}
	return nil
}
