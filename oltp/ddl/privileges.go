package ddl

import (
	"cmp"
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

// superuser is the role that dumps revoke from before they grant to it again. Postgres never restricts it.
const superuser = "postgres"

// grant lets dumps load. A login has its rights as a whole, so GRANT adds none, and a REVOKE that should take any fails.
func (r *runner) grant(stmt *pg.GrantStmt) error {
	for _, object := range stmt.Objects {
		var err error
		if name := object.GetRangeVar(); name != nil {
			_, err = r.find(name)
		} else if name := object.GetString_(); name != nil && stmt.Objtype != pg.ObjectType_OBJECT_DATABASE && stmt.Objtype != pg.ObjectType_OBJECT_LANGUAGE && r.cat.Schema(name.Sval) == nil {
			err = missingSchema(name.Sval)
		}
		if err != nil {
			return err
		}
	}
	warning := pgerr.Warning(codes.WarningPrivilegeNotRevoked, "no privileges were revoked")
	if stmt.IsGrant {
		warning = pgerr.Warning(codes.WarningPrivilegeNotGranted, "no privileges were granted")
	} else if role := r.restrictedBy(stmt); role != "" {
		return pgerr.Unsupported(`REVOKE that restricts role "%s"`, role).
			WithDetail("This server has no privileges on single objects.").WithHint("A login under [[users]] can be read_only.")
	}
	r.result.Notices = append(r.result.Notices, warning.WithDetail("This server has no privileges on single objects."))
	return nil
}

// restrictedBy names a role that can log in, and that would go on doing what a REVOKE forbids.
func (r *runner) restrictedBy(stmt *pg.GrantStmt) string {
	if stmt.GrantOption { // Nobody can pass a privilege on.
		return ""
	}
	self, logins := r.frame.Session.User(), r.tx.Logins()
	for _, grantee := range stmt.Grantees {
		role := grantee.GetRoleSpec()
		if role.Roletype == pg.RoleSpecType_ROLESPEC_PUBLIC {
			if at := slices.IndexFunc(logins, func(login string) bool { return login != self }); at >= 0 {
				return logins[at]
			}
			continue
		}
		name := cmp.Or(role.Rolename, self)
		// Without logins any name gets in. Only the owner's own reset of its privileges is then harmless.
		isReset := name == superuser || name == self && len(stmt.Privileges) == 0
		if slices.Contains(logins, name) && (name != superuser || self != superuser) || len(logins) == 0 && !isReset {
			return name
		}
	}
	return ""
}
