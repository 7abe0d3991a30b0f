package local

import (
	"cmp"
	"slices"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc/seqfn"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/pg/settings"
	"github.com/yoda-proxy/yoda/oltp/ddl"
	"github.com/yoda-proxy/yoda/oltp/write"
)

var (
	_ settings.Guard = (*session)(nil)
	_ seqfn.Guard    = (*session)(nil)
	_ ddl.Server     = (*session)(nil)
	_ write.Actor    = (*session)(nil)
)

// identity turns the names in a session's settings into roles. A name keeps the role that it had when it was checked,
// whatever is dropped or renamed later, and so never falls back to the owner.
type identity struct {
	login pgtypes.OID
	// taken has the other names that the session has been allowed.
	taken map[string]pgtypes.OID
	// definer is the owner of the innermost routine that runs with its owner's rights, or zero.
	definer pgtypes.OID
	// confined is set while the session runs a lesser role's code, which nobody has asked it to call.
	confined bool
}

func (s *session) roleOf(name string) pgtypes.OID {
	if name == s.conn.Startup.User {
		return s.identity.login
	}
	return s.identity.taken[name]
}

// authorityIn works out who the session acts as.
func (s *session) authorityIn(cluster *catalog.Cluster, values *settings.Values) *catalog.Authority {
	who := catalog.Authority{Cluster: cluster, SessionUser: s.roleOf(values.SessionUser), OwnerAlias: catalog.OwnerName, DatabaseKey: s.router.databaseKey()}
	if name := s.conn.Startup.User; s.identity.login == catalog.OwnerRole && cluster.AccountNamed(name) == nil {
		who.OwnerAlias = name
	}
	return who.As(cmp.Or(s.identity.definer, s.roleOf(values.User())))
}

// Authority implements pgcatalog.Authorized.
func (s *session) Authority() *catalog.Authority { return s.currentScope().who }

// SeesVerifiers implements pgcatalog.Authorized. One that is guessed would lift a login's limits.
func (s *session) SeesVerifiers() bool { return !s.rights.isLimited() }

func (r Rights) isLimited() bool { return r.ReadOnly || r.NoHistory }

// IsSuperuser implements settings.Guard.
func (s *session) IsSuperuser() bool { return s.Authority().User.Superuser }

// ActAs implements routine.Host and write.Actor.
func (s *session) ActAs(role pgtypes.OID) (restore func()) {
	outer, outerScope := s.identity.definer, s.scope
	s.identity.definer = role
	return func() { s.identity.definer, s.scope = outer, outerScope }
}

// Confine implements ddl.Server.
func (s *session) Confine(role pgtypes.OID) (restore func()) {
	was, mark := s.identity.confined, s.settings.Savepoint()
	s.identity.confined = was || role != s.Authority().User.OID && !s.Authority().Role(role).Superuser
	back := s.ActAs(role)
	return func() {
		back()
		s.settings.Restore(mark)
		s.identity.confined = was
	}
}

// checkConfinement allows only plain reads. A write could leave a deferred trigger, a temporary table or a cursor, to be run by the session's own role.
func (s *session) checkConfinement(p *prepared) error {
	if !s.identity.confined || p.isQuery() && p.binding.tree.Write == nil && p.binding.tree.Writes == nil {
		return nil
	}
	return pgerr.Unsupported("anything but a read while another role's materialized view is refreshed").WithHint("SET ROLE to its owner first.")
}

// MayBecome implements settings.Guard.
func (s *session) MayBecome(parameter, name string) error {
	switch {
	case s.identity.definer != 0:
		return pgerr.New(codes.InsufficientPrivilege, `cannot set parameter "%s" within security-definer function`, parameter)
	case name == "", parameter == "role" && name == "none":
		return nil
	}
	who, role := s.Authority(), s.identity.login
	isOtherLogin := s.rights.OwnRoleOnly && name != s.conn.Startup.User && slices.Contains(s.router.logins(), name)
	refusal := pgerr.New(codes.InsufficientPrivilege, `permission denied to set %s "%s"`, strings.ReplaceAll(parameter, "_", " "), name)
	if name != s.conn.Startup.User {
		var err error
		if role, err = who.Find(name); err != nil && isOtherLogin {
			return refusal
		} else if err != nil {
			return pgerr.New(codes.InvalidParameterValue, "%v", err)
		}
	} else if now := who.AccountNamed(name); now != nil && now.OID != role {
		return refusal.WithDetail("The role is newer than this connection, which has its name.").WithHint("Connect again.")
	}
	allowed := who.IsMember(who.SessionUser, role)
	if parameter != "role" {
		allowed = role == s.identity.login || who.Role(s.identity.login).Superuser
	}
	// Even a superuser writes history under another login's name only as a member of its role.
	if !allowed || isOtherLogin && (role == catalog.OwnerRole || !who.Belongs(s.identity.login, role)) {
		return refusal
	}
	if s.identity.taken[name] != role {
		s.identity.taken[name], s.scope = role, nil
	}
	return nil
}

// CheckSequence implements seqfn.Guard.
func (s *session) CheckSequence(sequence *catalog.Relation, anyOf catalog.Privileges) error {
	scope := s.currentScope()
	return scope.guarded.OfRelation(sequence).Check(scope.who.User, anyOf)
}

// guarded is the catalog by which the role's rights are judged.
func (s *session) guarded() *catalog.Catalog { return s.currentScope().guarded }

// checkCall fails unless the role may call a routine now.
func (s *session) checkCall(proc *pgsig.Proc) error {
	scope := s.currentScope()
	if scope.who.User.Superuser {
		return nil
	}
	object := scope.guarded.OfRoutine(proc)
	if err := object.Check(scope.who.User, catalog.MayExecute); err != nil || scope.values.AsOf.IsNull() {
		return err
	}
	// Its owner has let the caller have what it makes of the present. In the past, a check in it might pass that fails today.
	if f := scope.catalog.Routine(proc.OID, ""); f != nil && f.Definition.SecurityDefiner && !scope.who.User.Owns(object.Owner) {
		return pgerr.Unsupported("calling the SECURITY DEFINER function %s under yoda.as_of", proc.Name)
	}
	return nil
}

// oversees reports whether a superuser may watch and stop another session. Configured users keep theirs from each other.
func (s *session) oversees(other *session) bool {
	isSame := other.conn.Startup.User == s.conn.Startup.User && other.rights.OwnRoleOnly == s.rights.OwnRoleOnly
	return !s.rights.OwnRoleOnly || isSame || !s.rights.isLimited() && other.rights.OwnRoleOnly && !slices.Contains(s.router.logins(), other.conn.Startup.User)
}

// maySignal reports whether the session may stop another's statement or connection.
func (s *session) maySignal(other *session) bool {
	switch who := s.Authority(); {
	case who.User.Superuser:
		return s.oversees(other)
	case who.Role(other.identity.login).Superuser:
		return false
	default:
		return who.User.Owns(other.identity.login) || who.User.Owns(catalog.SignalRole)
	}
}

// seesQueryOf reports whether the session may read another's in pg_stat_activity.
func (s *session) seesQueryOf(other *session) bool {
	user := s.Authority().User
	if other.identity.login == catalog.OwnerRole && user.Superuser {
		return other.conn.Startup.User == s.conn.Startup.User
	} else if user.Superuser {
		return s.oversees(other)
	}
	return user.Owns(other.identity.login) || user.Owns(catalog.MonitorRole) || user.Owns(catalog.StatisticsRole)
}

// author is the name under which a write is recorded. A routine that runs as its owner does not hide who called it.
func (s *session) author() string {
	return s.Authority().NameOf(s.roleOf(s.settings.Current().User()))
}
