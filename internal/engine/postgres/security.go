package postgres

import (
	"context"
	"fmt"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// inheritOptionSince is the first version in which each membership says whether it is inherited.
const inheritOptionSince = 160000

// heldSQL lists the roles whose privileges the role r has. Unlike pg_has_role, it goes by the statement's snapshot.
func heldSQL(version int) string {
	const databaseOwner = "6171::pg_catalog.oid"
	granted, inherits := "inherit_option", "true"
	if version < inheritOptionSince {
		granted, inherits = "true", "(SELECT rolinherit FROM pg_catalog.pg_roles WHERE oid = held.role)"
	}
	return `ARRAY(WITH RECURSIVE held (role) AS (SELECT r.oid UNION SELECT above.roleid FROM held, LATERAL (
			SELECT roleid FROM pg_catalog.pg_auth_members WHERE member = held.role AND ` + granted + `
			UNION ALL SELECT ` + databaseOwner + ` FROM pg_catalog.pg_database WHERE datname = pg_catalog.current_database() AND datdba = held.role
			OFFSET 0) above WHERE ` + inherits + `)
		SELECT role::pg_catalog.int8 FROM held ORDER BY 1)`
}

func roleStampSQL(version int) string {
	return stampSQL("r.oid, r.rolname, r.rolsuper OR r.rolbypassrls, " + heldSQL(version))
}

// Roles are of no use, and are not surveyed, unless some table has row security.
const anyRowSecurity = "EXISTS (SELECT FROM pg_class WHERE relrowsecurity AND relpersistence <> 't')"

// rolesDigestSQL changes with any role's stamp.
const rolesDigestSQL = `CASE WHEN ` + anyRowSecurity + ` THEN concat_ws(' ',
	(SELECT sum(hashtextextended(concat_ws(' ', oid, rolname, rolsuper, rolbypassrls, rolinherit), 0)) FROM pg_roles),
	(SELECT sum(hashtextextended(xmin::text, 0)) FROM pg_auth_members),
	(SELECT datdba FROM pg_database WHERE datname = current_database())) END`

func (s *Survey) readRoles(ctx context.Context, c *Conn) error {
	var rows []*struct {
		catalog.Role
		Stamp Stamp
	}
	err := c.Select(ctx, &rows, `SELECT r.oid::int8, rolname AS name, rolsuper OR rolbypassrls AS bypasses, `+heldSQL(s.Version)+` AS holds,
		`+roleStampSQL(s.Version)+` AS stamp FROM pg_roles r WHERE `+anyRowSecurity)
	for _, row := range rows {
		s.Catalog.PutRole(&row.Role)
		s.stamps.roles[row.OID] = row.Stamp
	}
	return err
}

var (
	policyStampSQL = stampSQL("p.oid, p.xmin")
	policiesSQL    = `SELECT p.oid::int8, polrelid::int8 AS table, polname AS name, NOT polpermissive AS restrictive, polroles::int8[] AS roles,
		polcmd IN ('r', '*') AND polqual IS NOT NULL AS filters, ` + policyStampSQL + ` AS stamp, ` + spellingSQL + ` AS spelling
		FROM pg_policy p ORDER BY polname`
)

func (s *Survey) readProtections(ctx context.Context, c *Conn, previous *Survey) error {
	var tables []struct {
		OID pgtypes.OID
		catalog.Protection
	}
	err := c.Select(ctx, &tables, `SELECT oid::int8, relowner::int8 AS owner, relrowsecurity AS rowsecurity, relforcerowsecurity AS forced
		FROM pg_class WHERE oid >= 16384 AND relkind IN ('r', 'p', 'v') AND relpersistence <> 't'`)
	if err != nil {
		return err
	}
	for _, table := range tables {
		s.Catalog.PutProtection(table.OID, table.Protection)
	}
	var rows []*struct {
		catalog.Policy
		OID, Table pgtypes.OID
		Filters    bool
		Stamp      Stamp
		Spelling   string
	}
	if err := c.Select(ctx, &rows, policiesSQL); err != nil {
		return err
	}
	for _, row := range rows {
		s.stamps.policies[row.Table] = append(s.stamps.policies[row.Table], row.Stamp)
		protection := s.Catalog.Protection(row.Table)
		if !row.Filters || !protection.RowSecurity {
			continue
		}
		// A reference to the whole row has the table's name, of which pg_depend may not know.
		spelling := fmt.Sprint(row.Spelling, s.Relations[row.Table])
		row.Using, err = s.spell(ctx, c, previous, spelling, fmt.Sprintf("(SELECT pg_get_expr(polqual, polrelid) FROM pg_policy WHERE oid = %d)", row.OID))
		if err != nil {
			return err
		}
		protection.Policies = append(protection.Policies, &row.Policy)
		s.Catalog.PutProtection(row.Table, protection)
	}
	return nil
}
