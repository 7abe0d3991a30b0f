package preflight

import (
	"context"
	"fmt"
	"strings"

	"github.com/yoda-proxy/yoda/cdc/logical/pglogical"
	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/pg/settings"
	"github.com/yoda-proxy/yoda/router/policy"
	"github.com/yoda-proxy/yoda/router/relay"
)

const (
	listedQueries = 20
	// leastMilliseconds is about what a read costs on the mirror, however small it is.
	leastMilliseconds = 2
)

// Query is one of pg_stat_statements's.
type Query struct {
	// Shape has no values.
	Shape   string  `json:"shape"`
	Role    string  `json:"role"`
	Calls   int64   `json:"calls"`
	TotalMS float64 `json:"total_ms"`
	// Reason says why the mirror would not take it.
	Mirror bool   `json:"mirror"`
	Reason string `json:"reason,omitempty"`
}

// queriesSQL leaves out the proxy's own questions, and this command's. A role's search path is the one that its connections start with.
const queriesSQL = `SELECT query AS shape, pg_get_userbyid(userid) AS role, calls, total_exec_time AS total_ms,
	coalesce((SELECT substr(setting, 13) FROM pg_db_role_setting, unnest(setconfig) setting WHERE setting LIKE 'search\_path=%%'
		AND setdatabase IN (0, dbid) AND setrole IN (0, userid) ORDER BY setrole DESC, setdatabase DESC LIMIT 1), '"$user", public') AS path
	FROM %s.pg_stat_statements WHERE dbid = (SELECT oid FROM pg_database WHERE datname = current_database())
	AND toplevel AND query !~ '^(SELECT (to_json\(q\)|coalesce\(json_agg\(q\)|set_config\(name, wanted)|<insufficient privilege>)'
	ORDER BY total_exec_time DESC LIMIT %d`

func (r *Report) listQueries(ctx context.Context, conn *postgres.Conn, source *postgres.Source, survey *postgres.Survey, forecasts []pglogical.Forecast) error {
	var extension struct {
		Schema  string
		SeesAll bool
	}
	if err := conn.Get(ctx, &extension, `SELECT extnamespace::regnamespace AS schema, pg_has_role('pg_read_all_stats', 'USAGE') AS seesall
		FROM pg_extension WHERE extname = 'pg_stat_statements'`); err != nil {
		return err
	}
	if extension.Schema == "" {
		r.NoQueries = "pg_stat_statements is not installed: add it to shared_preload_libraries, and run CREATE EXTENSION pg_stat_statements"
		return nil
	} else if !extension.SeesAll {
		r.Findings = append(r.Findings, Finding{
			Problem: "the role sees only its own queries in pg_stat_statements",
			SQL:     []string{"GRANT pg_read_all_stats TO " + pgtypes.QuoteIdent(source.Config().User) + ";"},
		})
	}
	var rows []struct {
		Query
		Path string
	}
	if err := conn.Select(ctx, &rows, fmt.Sprintf(queriesSQL, extension.Schema, listedQueries)); postgres.IsPassing(err) && err != nil {
		return err
	} else if err != nil {
		r.NoQueries = "pg_stat_statements cannot be read: " + err.Error()
		return nil
	}
	mirrored := map[pgtypes.OID]bool{}
	for _, f := range forecasts {
		mirrored[f.Relation.OID] = f.Reason == "" || f.Mend != nil
	}
	assessor, err := relay.NewAssessor(ctx, source, survey, func(table pgtypes.OID) bool { return mirrored[table] })
	if err != nil {
		return err
	}
	for _, row := range rows {
		q, session := row.Query, settings.New(row.Role)
		_ = session.Set("search_path", row.Path, false) // Postgres has taken it.
		path := append([]string{catalog.SystemSchema}, session.Current().SearchPath()...)
		if q.Reason = assessor.Obstacle(ctx, q.Shape, q.Role, path); q.Reason == "" && q.TotalMS < leastMilliseconds*float64(q.Calls) {
			q.Reason = "it could, but Postgres is faster for so short a read"
		}
		q.Shape, q.Mirror = strings.Join(strings.Fields(policy.Shape(q.Shape)), " "), q.Reason == ""
		r.Queries = append(r.Queries, q)
	}
	if len(rows) == 0 {
		r.NoQueries = "pg_stat_statements has none for this database"
	}
	return nil
}
