package ddl

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/pg/settings"
)

// presetForRole runs ALTER ROLE ... SET.
func (r *runner) presetForRole(stmt *pg.AlterRoleSetStmt) (err error) {
	var a catalog.Account
	if stmt.Role != nil {
		if a, err = r.openRole(stmt.Role); err != nil {
			return err
		}
	}
	var database catalog.Securable
	if stmt.Database != "" {
		if database, err = r.findDatabase(stmt.Database); err != nil {
			return err
		}
	}
	switch {
	case r.self().Superuser:
	case stmt.Role == nil && stmt.Database != "":
		err = database.CheckOwner(r.who.User)
	case stmt.Role == nil || a.Superuser || !r.managesRoles() && a.OID != r.who.User.OID:
		err = denied("permission denied")
	}
	if err != nil {
		return err
	}
	return r.preset(a.OID, database.Name, stmt.Setstmt)
}

func (r *runner) presetForDatabase(stmt *pg.AlterDatabaseSetStmt) error {
	return r.presetForRole(&pg.AlterRoleSetStmt{Database: stmt.Dbname, Setstmt: stmt.Setstmt})
}

func (r *runner) preset(role pgtypes.OID, database string, stmt *pg.VariableSetStmt) error {
	old := r.who.PresetsOf(role, database)
	holder := &catalog.Definition{Settings: slices.Clone(old)}
	if err := r.applySetting(holder, stmt); err != nil {
		return err
	}
	if stmt.Kind == pg.VariableSetKind_VAR_RESET_ALL && !r.self().Superuser {
		holder.Settings = slices.DeleteFunc(slices.Clone(old), func(setting string) bool {
			name, _, _ := strings.Cut(setting, "=")
			return !settings.NeedsSuperuser(name)
		})
	}
	r.editCluster(func(c *catalog.Cluster) {
		c.Presets = slices.DeleteFunc(c.Presets, func(p catalog.Presets) bool { return p.Role == role && p.Database == database })
		if len(holder.Settings) > 0 {
			c.Presets = append(c.Presets, catalog.Presets{Role: role, Database: database, Settings: holder.Settings})
		}
	})
	return nil
}
