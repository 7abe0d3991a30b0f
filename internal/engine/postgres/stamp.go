package postgres

import (
	"context"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// Stamp stands for one state of a role, a policy or a function.
type Stamp string

func stampSQL(parts string) string {
	return `pg_catalog.hashtextextended(pg_catalog.concat_ws(' ', ` + parts + `) COLLATE pg_catalog."C", 0)::pg_catalog.text`
}

type stamps struct {
	roles map[pgtypes.OID]Stamp
	// policies are by table, and functions by name.
	policies  map[pgtypes.OID][]Stamp
	functions map[string][]Stamp
}

func newStamps() stamps {
	return stamps{roles: map[pgtypes.OID]Stamp{}, policies: map[pgtypes.OID][]Stamp{}, functions: map[string][]Stamp{}}
}

// StampsSQL returns an array, in no order, of the stamps of some roles, of all policies of some tables, and of all
// functions of some names. Each of the three is an expression for an array.
func StampsSQL(version int, roles, tables, functions string) string {
	return `ARRAY(SELECT ` + roleStampSQL(version) + ` FROM pg_catalog.pg_roles r WHERE r.oid = ANY (` + roles + `::pg_catalog.oid[])
		UNION ALL SELECT ` + policyStampSQL + ` FROM pg_catalog.pg_policy p WHERE polrelid = ANY (` + tables + `::pg_catalog.oid[])
		UNION ALL SELECT ` + functionStampSQL + ` FROM ` + userFunctions + ` AND proname = ANY (` + functions + `::pg_catalog.name[]))`
}

// Stamps returns what StampsSQL would have, at the survey's moment. The names must be those of the catalog's functions.
func (s *Survey) Stamps(roles, tables []pgtypes.OID, functions []string) (all []Stamp) {
	for _, role := range roles {
		all = append(all, s.stamps.roles[role])
	}
	for _, table := range tables {
		all = append(all, s.stamps.policies[table]...)
	}
	for _, name := range functions {
		all = append(all, s.stamps.functions[name]...)
	}
	return all
}

// spellingSQL changes with the catalog row p, and with the name of anything that it refers to.
const spellingSQL = `concat_ws(' ', p.tableoid, p.oid, p.xmin, ARRAY(
	SELECT (pg_identify_object(refclassid, refobjid, refobjsubid)).identity FROM pg_depend
	WHERE classid = p.tableoid AND objid = p.oid ORDER BY refclassid, refobjid, refobjsubid),
	(SELECT sum(hashtextextended(xmin::text, 0)) FROM pg_enum))`

// spell computes a definition's text, which takes locks, unless an earlier survey has it under the same spelling.
// It is empty if a lock hid it.
func (s *Survey) spell(ctx context.Context, c *Conn, previous *Survey, spelling, expression string) (_ string, err error) {
	var row struct{ Text string }
	if previous != nil {
		row.Text = previous.spelled[spelling]
	}
	if row.Text == "" {
		_, err = c.getUnlessLocked(ctx, &row, "SELECT "+expression+" AS text")
	}
	s.spelled[spelling], s.Partial = row.Text, s.Partial || row.Text == ""
	return row.Text, err
}
