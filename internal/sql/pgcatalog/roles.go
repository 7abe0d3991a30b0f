package pgcatalog

import (
	"maps"
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func init() {
	maps.Copy(listers, map[string]func(*listing){
		"pg_roles": (*listing).roles, "pg_authid": (*listing).roles, "pg_user": (*listing).roles, "pg_shadow": (*listing).roles, "pg_group": (*listing).groups,
		"pg_auth_members": (*listing).memberships, "pg_db_role_setting": (*listing).presets, "pg_shdescription": (*listing).roleComments,
		"enabled_roles": (*listing).enabledRoles, "applicable_roles": (*listing).applicableRoles, "administrable_role_authorizations": (*listing).applicableRoles,
	})
	register(func(in invocation) (pgtypes.Value, error) { return text(in.Authority.NameOf(in.oid(0))), nil }, "pg_get_userbyid")
	register(hasRole, "pg_has_role")
	register(sharedDescription, "shobj_description")
}

// Authorized is a session on a server that has roles. Any other is the owner's.
type Authorized interface {
	Authority() *catalog.Authority
	SeesVerifiers() bool
}

func authorityOf(session pgfunc.Session) *catalog.Authority {
	if authorized, is := session.(Authorized); is {
		return authorized.Authority()
	}
	return catalog.OwnerAuthority(session.User())
}

func (l *listing) roleName(role pgtypes.OID) pgtypes.Value { return text(l.Authority.NameOf(role)) }

// roles serves the four relations that list them. Those of users have only the ones that can log in.
func (l *listing) roles() {
	name := l.relation.Name
	authorized, _ := l.session.(Authorized)
	for _, a := range l.Authority.AllAccounts() {
		if !a.Login && (name == "pg_user" || name == "pg_shadow") {
			continue
		}
		password, until := text("********"), pgtypes.Null
		if name == "pg_authid" || name == "pg_shadow" {
			password = when(authorized != nil && authorized.SeesVerifiers(), optional(a.Verifier))
		}
		if a.ValidUntil != nil {
			until = pgtypes.IntValue(*a.ValidUntil)
		}
		config := textArray(l.Authority.PresetsOf(a.OID, ""))
		l.add(cells{
			"oid": number(a.OID), "rolname": l.roleName(a.OID), "rolinherit": flag(a.Inherit), "rolconnlimit": number(a.ConnectionLimit),
			"rolsuper": flag(a.Superuser), "rolcanlogin": flag(a.Login), "rolcreaterole": flag(a.CreateRole), "rolcreatedb": flag(a.CreateDB),
			"rolreplication": flag(a.Replication), "rolbypassrls": flag(a.Bypasses), "rolpassword": password, "rolvaliduntil": until, "rolconfig": config,
			"usesysid": number(a.OID), "usename": l.roleName(a.OID), "usecreatedb": flag(a.CreateDB), "usesuper": flag(a.Superuser),
			"userepl": flag(a.Replication), "usebypassrls": flag(a.Bypasses), "passwd": password, "valuntil": until, "useconfig": config,
		})
	}
}

func (l *listing) groups() {
	for _, a := range l.Authority.AllAccounts() {
		var members []pgtypes.OID
		for _, m := range l.Authority.Memberships {
			if m.Role == a.OID {
				members = append(members, m.Member)
			}
		}
		if !a.Login {
			l.add(cells{"groname": text(a.Name), "grosysid": number(a.OID), "grolist": text("{" + joined(members, ",") + "}")})
		}
	}
}

func (l *listing) memberships() {
	for _, m := range l.Authority.Memberships {
		l.add(cells{"roleid": number(m.Role), "member": number(m.Member), "grantor": number(m.Grantor), "admin_option": flag(m.Admin)})
	}
}

func (l *listing) presets() {
	databases := map[string]pgtypes.OID{}
	for _, name := range l.databaseNames() {
		key, _ := databaseKey(l.session, name)
		if databases[key] == 0 || name == l.session.Database() {
			databases[key] = DatabaseOID(name)
		}
	}
	for _, p := range l.Authority.Presets {
		l.add(cells{"setdatabase": number(databases[p.Database]), "setrole": number(p.Role), "setconfig": textArray(p.Settings)})
	}
}

func (l *listing) roleComments() {
	for _, a := range l.Authority.Accounts {
		if a.Comment != "" {
			l.add(cells{"objoid": number(a.OID), "classoid": address{class: "pg_authid"}.classOID(), "description": text(a.Comment)})
		}
	}
}

func sharedDescription(in invocation) (pgtypes.Value, error) {
	if account := in.Authority.Account(in.oid(0)); account != nil && in.args[1].Text() == "pg_authid" {
		return optional(account.Comment), nil
	}
	return pgtypes.Null, nil
}

func (l *listing) enabledRoles() {
	for _, a := range l.Authority.AllAccounts() {
		if l.Authority.User.Owns(a.OID) {
			l.add(cells{"role_name": l.roleName(a.OID)})
		}
	}
}

func (l *listing) applicableRoles() {
	owning := catalog.Membership{Role: catalog.DatabaseOwnerRole, Member: l.Authority.Database(l.Authority.DatabaseKey).Owner}
	for _, m := range append(slices.Clip(l.Authority.Memberships), owning) {
		if l.Authority.User.Owns(m.Member) && (m.Admin || l.relation.Name == "applicable_roles") {
			l.add(cells{"grantee": l.roleName(m.Member), "role_name": l.roleName(m.Role), "is_grantable": yesOrNo(m.Admin)})
		}
	}
}

// role resolves an argument that is a role's name or OID.
func (in invocation) role(at int) (pgtypes.OID, error) {
	if in.isNamed(at) {
		return in.Authority.Find(in.args[at].Text())
	}
	return in.oid(at), nil
}

func hasRole(in invocation) (pgtypes.Value, error) {
	who, last := in.Authority, len(in.args)-1
	member := who.User.OID
	role, err := in.role(last - 1)
	if last > 1 && err == nil {
		member, err = in.role(0)
	}
	if err != nil {
		return pgtypes.Null, err
	}
	has := false
	for written := range strings.SplitSeq(in.args[last].Text(), ",") {
		asked := strings.ToUpper(strings.TrimSpace(written))
		switch plain := strings.TrimSuffix(strings.TrimSuffix(asked, withGrantOption), " WITH ADMIN OPTION"); {
		case plain != "USAGE" && plain != "MEMBER":
			return pgtypes.Null, unknownPrivilege(written)
		case plain != asked:
			has = has || who.IsAdmin(member, role)
		case plain == "USAGE":
			has = has || who.Role(member).Owns(role)
		default:
			has = has || who.IsMember(member, role)
		}
	}
	return flag(has), nil
}

// databaseKey finds a database's key in the catalog.Cluster.
func databaseKey(session pgfunc.Session, name string) (key string, exists bool) {
	if lister, can := session.(DatabaseLister); can {
		return lister.DatabaseKey(name)
	}
	return catalog.FirstDatabase, true
}
