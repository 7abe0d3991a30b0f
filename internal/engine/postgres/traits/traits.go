// Package traits describes what an upstream database's answers depend on beside its rows: its version, encoding,
// locale and time zone rules. What is not proven to be the same here is declined.
package traits

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// Traits are those of one database, for one run of its server. They implement pgtypes.Upstream.
type Traits struct {
	version  int
	encoding string
	// locale is the database's own.
	locale catalog.Locale
	// letters says why they are not those of C.UTF-8, and is empty if they are.
	letters    string
	collations *collations
	*zones
}

// Learn asks a database for its traits.
func Learn(ctx context.Context, source *postgres.Source) (*Traits, error) {
	conn, err := source.Connect(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	t := &Traits{
		encoding: conn.ParameterStatus("server_encoding"), zones: newZones(source),
		collations: &collations{source: source, known: map[pgtypes.OID]catalog.Locale{}, retryAt: map[pgtypes.OID]time.Time{}},
	}
	if _, err := fmt.Sscanf(conn.ParameterStatus("server_version"), "%d", &t.version); err != nil {
		return nil, fmt.Errorf("reading the upstream's version: %w", err)
	}
	if t.encoding != utf8Encoding {
		t.locale.Unordered, t.letters = t.encodingLimit(), t.encodingLimit()
		return t, nil
	}
	actualVersion := "NULL"
	if t.version >= 15 {
		actualVersion = "pg_database_collation_actual_version(oid)"
	}
	var def definition
	if t.locale, def, err = learnLocale(ctx, conn, fmt.Sprintf(describeDatabase, actualVersion), ""); err != nil {
		return nil, err
	}
	if t.locale.Casing != pgtypes.UnicodeCasing || !t.locale.Classes {
		t.letters = fmt.Sprintf("the upstream's locale (%s) has its own idea of letters and their case", def.Name)
	}
	return t, nil
}

// Version implements pgtypes.Upstream.
func (t *Traits) Version() int { return t.version }

// Apply makes env compute as the database does. Functions then fail with 0A000 on the values for which they cannot.
func (t *Traits) Apply(env *pgtypes.Env) { env.Collation, env.Upstream = t.locale.Order, t }

// Limits lists what cannot be reproduced.
func (t *Traits) Limits() []string {
	limits := []string{t.versionLimit(), t.locale.Unordered}
	if !t.locale.Classes {
		limits = append(limits, t.letters)
	}
	return slices.Compact(slices.DeleteFunc(limits, func(limit string) bool { return limit == "" }))
}

// Obstacle says why a query could get another answer here than in the database, or returns "".
func (t *Traits) Obstacle(stmt *plan.Statement) string {
	if len(stmt.Scans) > 0 && !slices.ContainsFunc(stmt.Scans, func(scan *plan.Scan) bool { return scan.Relation.Kind != catalog.Virtual }) {
		return "" // The proxy's own relations are not the database's.
	}
	return cmp.Or(t.versionObstacle(stmt), t.encodingObstacle(stmt), t.letterObstacle(stmt), t.orderObstacle(stmt))
}

// anyExpr reports whether a query has an expression that passes a test.
func anyExpr(q plan.Query, test func(plan.Expr) bool) (found bool) {
	plan.WalkQuery(q, func(e plan.Expr) bool {
		found = found || test(e)
		return !found
	})
	return found
}
