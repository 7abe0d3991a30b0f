package relay

import (
	"fmt"
	"maps"
	"slices"

	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// Binding a read upstream checks the rights on what its views and policies use. It does not look into a function that
// Postgres calls rather than inlines, so what the functions need is asked for here.

// deniedSQL finds any function ($1), schema ($2) or relation ($3, for the owner in $4) that may not be used. Since asking
// raises no error, a read that never calls the function still succeeds upstream. Its columns are padded with NULLs.
const deniedSQL = `SELECT pg_catalog.has_function_privilege(pg_catalog.unnest($1::pg_catalog.oid[]), 'EXECUTE'),
	pg_catalog.has_schema_privilege(pg_catalog.unnest($2::pg_catalog.oid[]), 'USAGE'),
	pg_catalog.has_table_privilege(pg_catalog.unnest($3::pg_catalog.oid[]), 'SELECT'),
	pg_catalog.has_table_privilege(pg_catalog.unnest($4::pg_catalog.oid[]), pg_catalog.unnest($5::pg_catalog.oid[]), 'SELECT'),
	pg_catalog.current_setting('row_security')`

// checkFunctions says why the role might not get through the read's functions. If it will, it returns the messages that
// lock the functions' relations.
func (g *reading) checkFunctions() (locks messages, denied string, err error) {
	b := g.binding
	if len(b.tree.Functions) == 0 {
		return nil, "", nil
	}
	var functions, schemas, own, owners, viewed []pgtypes.OID
	for _, f := range b.tree.Functions {
		functions = append(functions, f.OID)
	}
	for _, proc := range b.tree.Procs {
		functions = append(functions, proc.OID)
	}
	for _, name := range b.bodies.schemas() {
		if schema := b.view.survey.Catalog.Schema(name); schema != nil {
			schemas = append(schemas, schema.OID)
		}
	}
	for _, access := range b.tree.Accesses {
		switch relation := b.view.survey.Relations[access.Relation.OID]; {
		case !access.InFunction:
		case relation == nil:
			return nil, "a function reads a table that the upstream does not have", nil
		case access.Owner != 0:
			owners, viewed = append(owners, access.Owner), append(viewed, relation.OID)
		default:
			own, schemas = append(own, relation.OID), append(schemas, relation.SchemaOID)
			locks = append(locks, g.parseUpstream("TABLE "+postgres.QuoteName(relation.Relation), nil)...)
		}
	}
	reply, err := g.ask(g.question(deniedSQL, oidArray(functions), oidArray(schemas), oidArray(own), oidArray(owners), oidArray(viewed)))
	if err != nil {
		return nil, "", err
	}
	rows := reply.Results[0]
	switch last := len(rows[0]) - 1; {
	case slices.Contains(slices.Concat(rows...), "f"):
		return nil, "the role may lack a right that one of its functions needs", nil
	case rows[0][last] == "off" && len(b.tree.Secured) > 0:
		return nil, "row_security is off", nil
	}
	return locks, "", nil
}

// verifyStamps returns a doubt unless the roles, policies and functions are those that the read was bound to.
func (b *binding) verifyStamps(found string) error {
	unseen := map[postgres.Stamp]int{}
	for _, stamp := range b.view.survey.Stamps(b.tree.Readers, b.tree.Secured, b.tree.FunctionNames) {
		unseen[stamp]++
	}
	for _, stamp := range elementsOf(found) {
		unseen[postgres.Stamp(stamp)]--
	}
	if slices.ContainsFunc(slices.Collect(maps.Values(unseen)), func(count int) bool { return count != 0 }) {
		return &doubt{reason: "a role, a policy or a function has changed", outdated: true}
	}
	return nil
}

// policyObstacle finds a policy that reads a table of which the mirror may have an old state, however long it waits.
func (g *reading) policyObstacle() string {
	for _, access := range g.binding.tree.Accesses {
		if access.InPolicy && g.polled(access.Relation) != nil {
			return fmt.Sprintf(`a policy reads table "%s", which is polled`, access.Relation.Name)
		}
	}
	return ""
}

// policiesReadTables reports whether rows of some table decide which rows the read may see.
func (b *binding) policiesReadTables() bool {
	return slices.ContainsFunc(b.tree.Accesses, func(access plan.Access) bool { return access.InPolicy })
}

// overloadObstacle finds a prepared statement that may still call the function which was the best fit when it was prepared.
func (x *call) overloadObstacle(b *binding) string {
	if st := x.origin(); st != nil && b.tree.Overloaded && x.isPrepared() && st.functions != b.view.survey.FunctionsStamp {
		return "functions have changed since it was prepared"
	}
	return ""
}
