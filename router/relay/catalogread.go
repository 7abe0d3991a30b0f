package relay

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/router"
)

// Functions whose names start like these are about the server or the connection, and only the upstream has those.
var (
	serverFunctions = []string{
		"pg_", "has_", "to_reg", "txid_", "inet_client", "inet_server", "current_setting", "current_query", "set_config", "version",
		"format_type", "obj_description", "col_description", "shobj_description", "getdatabaseencoding", "row_security_active",
		"nextval", "currval", "lastval", "setval", "setseed", "lo_",
	}
	plainFunctions = []string{"pg_typeof", "pg_size_pretty", "pg_size_bytes"}
)

func isServerFunction(name string) bool {
	return !slices.Contains(plainFunctions, name) && slices.ContainsFunc(serverFunctions, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// isSystemRelation goes by the name. The view, which may be nil, tells a user's table that only looks like one.
func isSystemRelation(v *view, name *pg.RangeVar) bool {
	if name.Schemaname != "" {
		return name.Schemaname == catalog.SystemSchema || name.Schemaname == "information_schema"
	}
	return strings.HasPrefix(name.Relname, "pg_") &&
		(v == nil || !slices.ContainsFunc(v.catalog.Relations(), func(r *catalog.Relation) bool { return r.Name == name.Relname }))
}

// whyUpstreamOnly says what makes a read a question about the upstream rather than its tables, or returns "".
func (r *read) whyUpstreamOnly(v *view) string {
	if slices.ContainsFunc(r.uses.relations, func(name *pg.RangeVar) bool { return isSystemRelation(v, name) }) {
		return "it reads the catalog"
	}
	if len(r.uses.relations) > 0 {
		return ""
	}
	for _, call := range r.uses.calls {
		if _, name := calledName(call); isServerFunction(name) {
			return "it calls " + name + "()"
		}
	}
	if slices.ContainsFunc(r.uses.types, func(names []string) bool { return strings.HasPrefix(names[len(names)-1], "reg") }) {
		return "it reads the catalog"
	}
	return ""
}

// checkCatalogRead lets a question about the upstream through yoda.as_of only if it cannot touch a user's table.
func (s *session) checkCatalogRead(r *read) error {
	if !s.state.restricted() {
		return nil
	}
	for _, name := range r.uses.relations {
		if !isSystemRelation(s.latest.Load(), name) && (name.Schemaname != "" || !slices.Contains(r.uses.ctes, name.Relname) || s.isUserRelation(name.Relname)) {
			return router.Refuse("it reads the catalog as well as tables")
		}
	}
	for _, call := range r.uses.calls {
		switch schema, name := calledName(call); {
		case name == "nextval", name == "setval", strings.HasPrefix(name, "lo_"):
			return errAsOfWrite
		case schema == "pg_catalog", schema == "information_schema", schema == "" && (pgsig.Procs("pg_catalog", name) != nil || strings.HasPrefix(name, "pg_")):
		default:
			return router.Refuse("it calls " + name + "(), which could read the present")
		}
	}
	return nil
}

func (s *session) isUserRelation(name string) bool {
	v := s.latest.Load()
	return v == nil || v.catalog.FindRelation("", name, s.state.path) != nil
}
