// Package traits describes what an upstream database's answers depend on beside its rows: its version, encoding,
// locale and time zone rules. What is not proven to be the same here is declined.
package traits

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// Traits are those of one database, for one run of its server. They implement pgtypes.Upstream.
type Traits struct {
	version  int
	encoding string
	// collation is nil where text is ordered by bytes, and where the order is unknown.
	collation pgtypes.Collation
	// Each of these says why that part of the locale cannot be reproduced, and is empty if it can.
	order, cases, classes string
	*zones
}

// describeDatabase reads pg_database by way of JSON, since its columns differ between versions.
const describeDatabase = `
	SELECT d->>'datcollate' AS collate, d->>'datctype' AS ctype, d->>'datlocprovider' AS provider, d->>'datcollversion' AS version,
		%s, ARRAY(SELECT s FROM unnest(ARRAY[%s]) s ORDER BY s) AS sorted
	FROM (SELECT to_jsonb(d) FROM pg_database d WHERE datname = current_database()) AS db(d)`

// Learn asks a database for its traits. Nothing is taken on the strength of a name: this machine's locale is used only
// if it has the database's version, and treats samples of awkward strings in the same way.
func Learn(ctx context.Context, source *postgres.Source) (*Traits, error) {
	conn, err := source.Connect(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	t := &Traits{encoding: conn.ParameterStatus("server_encoding"), zones: newZones(source)}
	if _, err := fmt.Sscanf(conn.ParameterStatus("server_version"), "%d", &t.version); err != nil {
		return nil, fmt.Errorf("reading the upstream's version: %w", err)
	}
	if t.encoding != utf8Encoding {
		why := t.encodingLimit()
		t.order, t.cases, t.classes = why, why, why
		return t, nil
	}
	sample := sampleTexts()
	for i, text := range sample {
		sample[i] = pgtypes.QuoteLiteral(text)
	}
	var db struct {
		Collate, Ctype, Provider, Version string
		Cases, Classes, Sorted            []string
	}
	if err := conn.Get(ctx, &db, fmt.Sprintf(describeDatabase, letterColumns(), strings.Join(sample, ","))); err != nil {
		return nil, err
	}
	why := fmt.Sprintf("the upstream's locale (%s) has its own idea of letters and their case", db.Ctype)
	if !sameAnswers(ctx, caseProbes, db.Cases) {
		t.cases = why
	}
	if !sameAnswers(ctx, classProbes, db.Classes) {
		t.classes = why
	}
	t.collation, t.order = findOrder(db.Provider, db.Collate, db.Version, db.Sorted)
	return t, nil
}

// Version implements pgtypes.Upstream.
func (t *Traits) Version() int { return t.version }

// Apply makes env compute as the database does. Functions then fail with 0A000 on the values for which they cannot.
func (t *Traits) Apply(env *pgtypes.Env) { env.Collation, env.Upstream = t.collation, t }

// Limits lists what cannot be reproduced.
func (t *Traits) Limits() []string {
	return slices.Compact(slices.DeleteFunc([]string{t.versionLimit(), t.order, t.cases, t.classes}, func(limit string) bool { return limit == "" }))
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
