package local

import (
	"slices"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/settings"
	"github.com/yoda-proxy/yoda/wire"
)

// admitRole checks that the session's role may connect now. The session must be registered already, so that it counts.
func (s *session) admitRole() error {
	who := s.Authority()
	account, database := who.Account(s.identity.login), who.OfDatabase(who.DatabaseKey)
	others := slices.DeleteFunc(s.router.allSessions(), func(other *session) bool { return other.identity.login != s.identity.login })
	switch {
	case account == nil || !account.Login:
		return pgerr.New(codes.InvalidAuthorizationSpecification, `role "%s" is not permitted to log in`, s.conn.Startup.User)
	case s.isFormerOrMissingRole():
		return pgerr.New(codes.InvalidAuthorizationSpecification, `role "%s" does not exist`, s.conn.Startup.User).
			WithHint("Connect as %s, create the role, and grant it what it needs.", catalog.OwnerName)
	case account.Superuser:
	case account.ConnectionLimit >= 0 && len(others) > int(account.ConnectionLimit):
		return pgerr.New(codes.TooManyConnections, `too many connections for role "%s"`, account.Name)
	case database.Check(who.User, catalog.MayConnect) != nil:
		return pgerr.New(codes.InsufficientPrivilege, `permission denied for database "%s"`, s.Database()).WithDetail("User does not have CONNECT privilege.")
	}
	return nil
}

// isFormerOrMissingRole reports whether the client would be the owner under a name that was meant for less.
func (s *session) isFormerOrMissingRole() bool {
	name := s.conn.Startup.User
	return s.identity.login == catalog.OwnerRole && s.conn.OverTCP() && !s.rights.OwnRoleOnly &&
		(slices.Contains(s.Authority().Retired, name) || s.Catalog().MeansToRestrict(name))
}

// startSettings applies the configured defaults, then those of ALTER DATABASE and ALTER ROLE, and then the client's own.
func (s *session) startSettings() error {
	asked, err := s.conn.Startup.Settings()
	if err != nil {
		return err
	}
	apply := func(parameters []wire.Parameter) error {
		for _, parameter := range parameters {
			if err := s.settings.Set(parameter.Name, parameter.Value, false); err != nil {
				return err
			}
		}
		return nil
	}
	s.settings.Guard = s
	if err := apply(append([]wire.Parameter{{Name: "role", Value: "none"}}, s.router.options.Defaults...)); err != nil {
		return err
	}
	if s.conn.OverTCP() { // The verbs count on the usual settings.
		s.applyPresets()
	}
	if err := apply(asked); err != nil {
		return err
	}
	s.settings.Started()
	return nil
}

func (s *session) applyPresets() {
	who, role := s.Authority(), s.identity.login
	for _, setting := range slices.Concat(who.PresetsOf(0, ""), who.PresetsOf(0, who.DatabaseKey), who.PresetsOf(role, ""), who.PresetsOf(role, who.DatabaseKey)) {
		name, value, _ := strings.Cut(setting, "=")
		if settings.NeedsSuperuser(name) { // Only one can have stored it.
			s.settings.Guard = nil
		}
		if err := s.settings.Set(name, value, false); err != nil {
			s.warn(pgerr.From(err).Code, "%v", err)
		}
		s.settings.Guard = s
	}
}
