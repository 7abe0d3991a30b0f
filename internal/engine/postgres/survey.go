package postgres

import (
	"context"
	"fmt"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// Survey is a database's definitions at one moment. It never changes.
type Survey struct {
	Moment
	// Catalog has the source's own OIDs and column numbers, and no System. Materialized views, foreign tables and
	// partitions are tables in it. Sequences, defaults, checks, and partial and expression indexes are left out.
	Catalog *catalog.Catalog
	// Relations has more on each of the catalog's relations.
	Relations    map[pgtypes.OID]*Relation
	Publications map[string]*Publication
	// EventTriggers are by the schema of their function.
	EventTriggers map[string]EventTriggers
	// FunctionsStamp changes with any of the catalog's functions.
	FunctionsStamp Stamp
	// Partial is set if a lock hid a view, which is then left out, or the text of a generated column, policy or function.
	Partial bool

	types  *typeSet
	digest string
	stamps stamps
	// spelled has the texts of policies and functions, by their spellingSQL.
	spelled map[string]string
}

// Publication says whose changes a logical stream carries.
type Publication struct {
	OID  pgtypes.OID
	Name string
	// Version changes with the publication's options.
	Version string
	// Whole is set if it publishes inserts, updates, deletes and truncations.
	Whole, AllTables, ViaRoot bool
	// Generated is set if it carries stored generated columns.
	Generated bool
	// Tables and Schemas are those that it names, by their OIDs.
	Tables, Schemas map[pgtypes.OID]Membership
}

// Membership is one entry of a publication.
type Membership struct {
	// OID is new each time that the entry is added.
	OID pgtypes.OID
	// Filtered is set by a column list or a row filter.
	Filtered bool
}

// EventTriggers describes those whose functions are in one schema.
type EventTriggers struct {
	// Version changes with any of them.
	Version string
	// Always counts those that fire in every session.
	Always int
	// Source is the text of one of the functions.
	Source string
}

const eventTriggersSQL = `SELECT json_object_agg(nspname, q) AS eventtriggers FROM (
	SELECT nspname, string_agg(concat(e.xmin, '/', p.xmin), ',' ORDER BY e.oid) AS version,
		count(*) FILTER (WHERE evtenabled = 'A') AS always, min(prosrc) AS source
	FROM pg_event_trigger e JOIN pg_proc p ON p.oid = evtfoid JOIN pg_namespace n ON n.oid = pronamespace GROUP BY nspname) q`

func publicationsSQL(version int) string {
	schemas := "NULL"
	if version >= schemaPublicationsSince {
		schemas = "(SELECT json_object_agg(pnnspid, json_build_object('oid', oid::int8)) FROM pg_publication_namespace WHERE pnpubid = p.oid)"
	}
	return `SELECT p.oid::int8, pubname AS name, p.xmin AS version, puballtables AS alltables, to_jsonb(p) -> 'pubviaroot' AS viaroot,
		pubinsert AND pubupdate AND pubdelete AND pubtruncate AS whole, to_jsonb(p) ->> 'pubgencols' = 's' AS generated,
		` + schemas + ` AS schemas,
		(SELECT json_object_agg(prrelid, json_build_object('oid', r.oid::int8,
			'filtered', coalesce(to_jsonb(r) ->> 'prqual', to_jsonb(r) ->> 'prattrs') IS NOT NULL))
			FROM pg_publication_rel r WHERE prpubid = p.oid) AS tables
		FROM pg_publication p`
}

// Survey reads the definitions in one snapshot, without waiting for anyone's locks.
// What has not changed since previous, which may be nil, is not read again where that would need a lock.
func (c *Conn) Survey(ctx context.Context, previous *Survey) (*Survey, error) {
	if err := c.Run(ctx, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"); err != nil {
		return nil, err
	}
	s := &Survey{Catalog: catalog.Empty(), Relations: map[pgtypes.OID]*Relation{}, Publications: map[string]*Publication{}}
	err := s.read(ctx, c, previous)
	if ended := c.Run(ctx, "ROLLBACK"); err == nil {
		err = ended
	}
	if err != nil {
		return nil, fmt.Errorf("reading the source's definitions: %w", err)
	}
	return s, nil
}

func (c *Conn) digest(ctx context.Context, version int) (string, error) {
	var row struct{ Digest string }
	err := c.Get(ctx, &row, digestSQL(version))
	return row.Digest, err
}

func (s *Survey) read(ctx context.Context, c *Conn, previous *Survey) (err error) {
	if s.Moment, err = c.Now(ctx); err != nil {
		return err
	}
	if s.digest, err = c.digest(ctx, s.Version); err != nil {
		return err
	}
	var schemas []*catalog.Schema
	if err := c.Select(ctx, &schemas, "SELECT oid::int8, nspname AS name FROM pg_namespace WHERE "+userSchema); err != nil {
		return err
	}
	for _, schema := range schemas {
		s.Catalog.PutSchema(schema)
	}
	var publications []*Publication
	if err := c.Select(ctx, &publications, publicationsSQL(s.Version)); err != nil {
		return err
	}
	for _, publication := range publications {
		s.Publications[publication.Name] = publication
	}
	if err := c.Get(ctx, s, eventTriggersSQL); err != nil {
		return err
	}
	if s.types, err = readTypes(ctx, c); err != nil {
		return err
	}
	if err := s.readRelations(ctx, c, previous); err != nil {
		return err
	}
	s.types.addTo(s.Catalog)
	s.stamps, s.spelled = newStamps(), map[string]string{}
	if err := s.readRoles(ctx, c); err != nil {
		return err
	}
	if err := s.readProtections(ctx, c, previous); err != nil {
		return err
	}
	return s.readFunctions(ctx, c, previous)
}

// Type returns what a column of that type and modifier is mirrored as: a domain is its base type, and a type that
// pgtypes lacks is opaque.
func (s *Survey) Type(oid pgtypes.OID, mod int32) (pgtypes.Type, bool) {
	return s.types.resolve(oid, mod)
}

// getUnlessLocked is Get, inside a transaction, for a query that locks a user's relation. It gives up rather than wait,
// and holds no lock afterwards. A relation that was dropped since the snapshot counts as locked.
func (c *Conn) getUnlessLocked(ctx context.Context, dest any, query string) (got bool, err error) {
	if err := c.Run(ctx, "SAVEPOINT unlocked; SET LOCAL lock_timeout = '5ms'"); err != nil {
		return false, err
	}
	err = c.Get(ctx, dest, query)
	switch Code(err) {
	case codes.LockNotAvailable, codes.Internal, codes.UndefinedTable, codes.UndefinedColumn:
	default:
		if err != nil {
			return false, err
		}
	}
	return err == nil, c.Run(ctx, "ROLLBACK TO unlocked; RELEASE unlocked")
}
