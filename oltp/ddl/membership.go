package ddl

import (
	"slices"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// membershipChange adds members or takes them away. With admin it adds that option too, or takes only that.
type membershipChange struct{ add, admin bool }

func invalidGrant(format string, args ...any) *pgerr.Error {
	return pgerr.New(codes.InvalidGrantOperation, format, args...)
}

func (r *runner) grantRole(stmt *pg.GrantRoleStmt) error {
	change := membershipChange{add: stmt.IsGrant}
	for _, node := range stmt.Opt {
		option := node.GetDefElem()
		if option.Defname != "admin" {
			return pgerr.Unsupported("the %s option of a membership", strings.ToUpper(option.Defname))
		}
		change.admin = option.Arg.GetBoolean().GetBoolval() || !stmt.IsGrant
	}
	if stmt.Grantor != nil {
		if grantor, err := r.role(stmt.Grantor); err != nil {
			return err
		} else if grantor != r.who.User.OID && !r.self().Superuser {
			return denied("must be superuser to set grantor")
		}
	}
	for _, node := range stmt.GrantedRoles {
		if len(node.GetAccessPriv().Cols) > 0 {
			return invalidGrant("column names cannot be included in GRANT/REVOKE ROLE")
		}
		role, err := r.roleNamed(node.GetAccessPriv().PrivName)
		if err == nil {
			err = r.changeMembersNamed(role, stmt.GranteeRoles, change)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *runner) changeMembersNamed(role pgtypes.OID, specs []*pg.Node, change membershipChange) error {
	members, err := r.roles(specs)
	if err != nil || len(members) == 0 {
		return err
	}
	return r.changeMembers(role, members, change)
}

func (r *runner) changeMembers(role pgtypes.OID, members []pgtypes.OID, change membershipChange) error {
	name := r.who.NameOf(role)
	switch {
	case r.who.Role(role).Superuser && !r.self().Superuser:
		return denied("must be superuser to alter superusers")
	case !r.managesRoles() && !r.who.IsAdmin(r.who.User.OID, role):
		return denied(`must have admin option on role "%s"`, name)
	case change.add && (role == catalog.DatabaseOwnerRole || slices.Contains(members, catalog.DatabaseOwnerRole)):
		return pgerr.New(codes.Internal, `role "pg_database_owner" cannot have explicit members, or be one`)
	}
	for _, member := range members {
		at := slices.IndexFunc(r.who.Memberships, func(m catalog.Membership) bool { return m.Role == role && m.Member == member })
		switch {
		case change.add && r.who.Belongs(role, member):
			return invalidGrant(`role "%s" is a member of role "%s"`, name, r.who.NameOf(member))
		case change.add && at < 0:
			added := catalog.Membership{Role: role, Member: member, Grantor: r.who.User.OID, Admin: change.admin}
			r.editCluster(func(c *catalog.Cluster) { c.Memberships = append(c.Memberships, added) })
		case change.add && (!change.admin || r.who.Memberships[at].Admin):
			r.notice(codes.SuccessfulCompletion, `role "%s" is already a member of role "%s"`, r.who.NameOf(member), name)
		case at < 0:
			r.warn(codes.Warning, `role "%s" is not a member of role "%s"`, r.who.NameOf(member), name)
		case change.admin:
			r.editCluster(func(c *catalog.Cluster) { c.Memberships[at].Admin = change.add })
		default:
			r.editCluster(func(c *catalog.Cluster) { c.Memberships = slices.Delete(c.Memberships, at, at+1) })
		}
	}
	return nil
}
