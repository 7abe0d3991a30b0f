package traits

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// icuProvider is ICU in pg_collation.collprovider and pg_database.datlocprovider.
const icuProvider = "i"

// definition is what the upstream says of a collation, or of the database's own.
type definition struct {
	Provider, Name, Version string
	// Rules are changes to an ICU locale.
	Rules string
}

// observation is how a collation treats the samples.
type observation struct {
	Cases, Classes, Sorted []string
}

// These read the catalog by way of JSON, since its columns differ between versions.
const (
	describeDatabase = `SELECT d->>'datlocprovider' AS provider, coalesce(d->>'datlocale', d->>'daticulocale', d->>'datcollate') AS name,
		%s AS version, d->>'daticurules' AS rules
		FROM (SELECT oid, to_jsonb(d) FROM pg_database d WHERE datname = current_database()) AS db(oid, d)`
	describeCollation = `SELECT collprovider AS provider, coalesce(d->>'colllocale', d->>'colliculocale', collcollate::text) AS name,
		pg_collation_actual_version(oid) AS version, d->>'collicurules' AS rules FROM pg_collation c, to_jsonb(c) d WHERE oid = %d`
)

// learnLocale takes a query for a definition, and the clause that gives text that collation. Nothing is taken on the
// strength of a name: this machine's locale is used only if it has the same version, and treats the samples in the same way.
func learnLocale(ctx context.Context, conn *postgres.Conn, describe, collate string) (l catalog.Locale, def definition, err error) {
	if err := conn.Get(ctx, &def, describe); err != nil {
		return l, def, err
	}
	sample := sampleTexts()
	for i, text := range sample {
		sample[i] = pgtypes.QuoteLiteral(text)
	}
	var seen observation
	sorted := fmt.Sprintf("ARRAY(SELECT s FROM unnest(ARRAY[%s]) s ORDER BY s %s) AS sorted", strings.Join(sample, ","), collate)
	if err := conn.Get(ctx, &seen, "SELECT "+letterColumns(collate)+", "+sorted); err != nil {
		return l, def, err
	}
	l.Order, l.Unordered = findOrder(def, seen.Sorted)
	l.Casing, l.Classes = findLetters(ctx, def, l.Order, seen)
	return l, def, nil
}

// collations learns each of the upstream's when it is first used.
type collations struct {
	source *postgres.Source
	mu     sync.Mutex
	known  map[pgtypes.OID]catalog.Locale
	// retryAt is when the upstream is asked again for one that it did not describe.
	retryAt map[pgtypes.OID]time.Time
}

func (c *collations) localeOf(collation catalog.Collation) catalog.Locale {
	c.mu.Lock()
	defer c.mu.Unlock()
	if known, found := c.known[collation.OID]; found {
		return known
	}
	if time.Now().After(c.retryAt[collation.OID]) {
		if l, err := c.learn(collation); err == nil {
			c.known[collation.OID] = l
			return l
		}
		c.retryAt[collation.OID] = time.Now().Add(askTime)
	}
	return catalog.Locale{Unordered: "it could not be compared with the upstream's"}
}

func (c *collations) learn(collation catalog.Collation) (catalog.Locale, error) {
	ctx, cancel := context.WithTimeout(context.Background(), askTime)
	defer cancel()
	conn, err := c.source.Connect(ctx)
	if err != nil {
		return catalog.Locale{}, err
	}
	defer conn.Close()
	collate := "COLLATE " + postgres.Quote(collation.Schema) + "." + postgres.Quote(collation.Name)
	l, def, err := learnLocale(ctx, conn, fmt.Sprintf(describeCollation, collation.OID), collate)
	if err == nil && def.Provider == "" {
		err = fmt.Errorf("collation %d is gone", collation.OID)
	}
	return l, err
}

// Complete lets the queries that are bound to a copy of a survey's catalog compute on all that they can.
func (t *Traits) Complete(c *catalog.Catalog, survey *postgres.Survey) {
	u := survey.Upstream()
	u.Default, u.LocaleOf, u.Types = t.locale, t.collations.localeOf, maps.Clone(u.Types)
	if t.encoding != utf8Encoding { // Collations, and the order of an hstore's keys, see the bytes.
		u.Collations = nil
	}
	for standard, def := range u.Types {
		if t.encoding != utf8Encoding || t.versionLimit() != "" || !t.foldsCaseOf(standard) {
			delete(u.Types, standard)
			continue
		}
		if standard == pgtypes.CitextOID && t.locale.Casing != pgtypes.UnicodeCasing {
			def = new(*def)
			def.Casing, u.Types[standard] = t.locale.Casing, def
		}
		c.PutType(def)
	}
	c.Upstream = &u
}

// foldsCaseOf reports whether a type's way of ignoring case, if it has one, is at hand.
func (t *Traits) foldsCaseOf(standard pgtypes.OID) bool {
	switch standard {
	case pgtypes.CitextOID:
		return t.locale.Casing != nil
	case pgtypes.LqueryOID:
		return t.locale.Casing != nil && t.locale.Casing.Lower("I") == "i"
	}
	return true
}
