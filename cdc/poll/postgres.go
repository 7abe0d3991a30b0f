package poll

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/temporal"
)

type postgresDialect struct {
	conn *postgres.Conn
	// version is that of the last look. The survey was taken at surveyed, and described holds at checked.
	version, surveyed, checked string
	survey                     *postgres.Survey
	described                  map[*postgres.Relation]*description
	// zones outlasts a survey, since a lock can keep defaults from being read.
	zones map[pgtypes.OID]zones
}

// connectPostgres opens a session. Unless allRows is set, row security decides which rows it sees.
func connectPostgres(ctx context.Context, source *postgres.Source, allRows bool) (*postgresDialect, error) {
	conn, err := source.Connect(ctx)
	if err != nil {
		return nil, err
	}
	err = conn.Run(ctx, fmt.Sprintf("SET default_transaction_read_only = on; SET lock_timeout = '1s'; SET row_security = %t", !allRows))
	if err != nil {
		conn.Close()
		return nil, err
	}
	return &postgresDialect{conn: conn, described: map[*postgres.Relation]*description{}, zones: map[pgtypes.OID]zones{}}, nil
}

func (p *postgresDialect) close() { p.conn.Close() }

// A transaction has its now() from its start, but an ID only from its first write. Any role can see the virtual IDs
// that cover the time between. The snapshot adds prepared transactions, and on a standby those of the primary.
// The clock is read first, so a transaction that is not listed either has ended or stamps its rows later.
const lookSQL = `SELECT now() AS time, txid_current_snapshot()::text AS version, ARRAY(
	SELECT l.virtualxid FROM pg_locks l JOIN pg_stat_activity a USING (pid)
	WHERE l.locktype = 'virtualxid' AND l.mode = 'ExclusiveLock' AND a.datname = current_database()
		AND a.usesysid IS NOT NULL AND pid <> pg_backend_pid()
	UNION ALL SELECT txid_snapshot_xip(txid_current_snapshot())::text) AS open,
	format('age(xmin) <= age(%L::xid)', txid_snapshot_xmin(txid_current_snapshot()) % 4294967296) AS unseen`

// lookTimeout finds out a connection that has gone silent.
const lookTimeout = 15 * time.Second

func (p *postgresDialect) look(ctx context.Context) (now moment, err error) {
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	if err := p.conn.Get(ctx, &now, lookSQL); err != nil {
		return now, err
	}
	p.version = now.Version
	return now, nil
}

func (p *postgresDialect) describe(ctx context.Context, name string, _ knowledge) (*description, error) {
	if err := p.checkDescribed(ctx); err != nil {
		return nil, err
	}
	if p.survey == nil || p.find(name) == nil && (p.surveyed != p.version || p.survey.Partial) {
		if err := p.takeSurvey(ctx); err != nil {
			return nil, err
		}
	}
	found := p.find(name)
	if found != nil && p.described[found] == nil {
		zones, err := p.zonesOf(ctx, found)
		if err != nil {
			return nil, err
		}
		computed := p.isComputed(found)
		p.described[found] = &description{
			Relation: found.Relation, sql: postgres.QuoteName(found.Relation), owner: found.Owner, storage: p.storage(found),
			computed: computed, versioned: !computed && found.Readable && !found.Restricted, zones: zones,
		}
	}
	return p.described[found], nil
}

func (p *postgresDialect) isComputed(r *postgres.Relation) bool {
	return r == nil || r.Class == postgres.View || r.Class == postgres.Foreign ||
		slices.ContainsFunc(r.Children, func(child pgtypes.OID) bool { return p.isComputed(p.survey.Relations[child]) })
}

// storage changes with a rewrite, a partition's coming or going, and a view's definition.
func (p *postgresDialect) storage(table *postgres.Relation) string {
	storage := table.Query
	for _, member := range p.survey.Family(table) {
		storage += fmt.Sprint(" ", member.OID, member.FileNode)
	}
	return storage
}

// checkDescribed surveys the source again if a table that was described has changed.
func (p *postgresDialect) checkDescribed(ctx context.Context) error {
	if p.checked == p.version || len(p.described) == 0 {
		return nil
	}
	var known []string
	for r := range p.described {
		known = append(known, fmt.Sprintf("(%d::oid, %s, %d)", r.OID, pgtypes.QuoteLiteral(r.Fingerprint), len(r.Indexes)))
	}
	var found struct{ Changed bool }
	err := p.conn.Get(ctx, &found, `SELECT true AS changed FROM (VALUES `+strings.Join(known, ", ")+`) known (oid, fingerprint, indexes)
		WHERE fingerprint <> `+postgres.FingerprintSQL(p.survey.Version, "known.oid")+` OR indexes <> (
			SELECT count(*) FROM pg_index WHERE indrelid = known.oid AND indisvalid AND indexprs IS NULL AND indpred IS NULL)`)
	if err != nil {
		return err
	}
	if found.Changed {
		return p.takeSurvey(ctx)
	}
	p.checked = p.version
	return nil
}

func (p *postgresDialect) takeSurvey(ctx context.Context) error {
	survey, err := p.conn.Survey(ctx, p.survey)
	if err == nil {
		p.survey, p.surveyed, p.checked = survey, p.version, p.version
		clear(p.described)
	}
	return err
}

// find takes "schema.table", a table of public, or one whose name is in only one schema. Names match as they are
// written, or else in lower case.
func (p *postgresDialect) find(name string) *postgres.Relation {
	for _, name := range []string{name, strings.ToLower(name)} {
		var elsewhere []*postgres.Relation
		for _, r := range p.survey.Relations {
			if name == r.Schema+"."+r.Name || name == r.Name && r.Schema == catalog.PublicSchema {
				return r
			} else if name == r.Name {
				elsewhere = append(elsewhere, r)
			}
		}
		if len(elsewhere) == 1 {
			return elsewhere[0]
		}
	}
	return nil
}

func (p *postgresDialect) fetch(ctx context.Context, sql string, types []pgtypes.Type) ([][]pgtypes.Value, error) {
	result := p.conn.ExecParams(ctx, sql, nil, nil, nil, nil).Read()
	rows := make([][]pgtypes.Value, len(result.Rows))
	for i, texts := range result.Rows {
		rows[i] = make([]pgtypes.Value, len(types))
		for j, text := range texts {
			var err error
			if rows[i][j], err = postgres.ParseValue(types[j], text); err != nil {
				return nil, fmt.Errorf("column %q holds a value that cannot be read as %s", result.FieldDescriptions[j].Name, types[j])
			}
		}
	}
	return rows, result.Err
}

func (p *postgresDialect) inSnapshot(ctx context.Context, work func() error) error {
	if err := p.conn.Run(ctx, "BEGIN ISOLATION LEVEL REPEATABLE READ"); err != nil {
		return err
	}
	return cmp.Or(work(), p.conn.Run(ctx, "ROLLBACK"))
}

func (p *postgresDialect) blame(err error) fault {
	passing := []codes.Code{codes.LockNotAvailable, codes.SerializationFailure, codes.DeadlockDetected, codes.QueryCanceled}
	switch {
	case p.conn.IsClosed():
		return sourceFault
	case slices.Contains(passing, postgres.Code(err)):
		return lockFault
	}
	return tableFault
}

func (*postgresDialect) name(column *catalog.Column) string { return postgres.Quote(column.Name) }
func (*postgresDialect) quote(expression string) string     { return "quote_nullable(" + expression + ")" }
func (*postgresDialect) hash(text string) string            { return "hashtext((" + text + `) COLLATE "C")` }

// sortKey goes by the text of an extension's type, whose operators are not on the search path.
func (p *postgresDialect) sortKey(column *catalog.Column) string {
	if def := column.Type.Def; def != nil && def.Opaque && def.Schema != catalog.SystemSchema {
		return p.name(column) + "::text"
	}
	return p.name(column)
}

func isTimestamp(t pgtypes.Type) bool {
	return t.OID == pgtypes.TimestampTZOID || t.OID == pgtypes.TimestampOID || t.OID == pgtypes.DateOID
}

func isNumber(t pgtypes.Type) bool {
	return t.IsInteger() || t.OID == pgtypes.NumericOID || t.OID == pgtypes.Float8OID
}

func (*postgresDialect) isCursor(column *catalog.Column) bool {
	return isTimestamp(column.Type) || isNumber(column.Type) || column.Type.IsString()
}

// A cast that fails would fail the query. With its day set to the first, no text of this form can.
const (
	isoTimestamp = `^[1-9]\d{3}-(0[1-9]|1[0-2])-\d\d([ T]([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d{1,9})?)? ?(Z|[-+](0\d|1[0-4])(:?[0-5]\d)?)?)?$`
	textIsAfter  = `CASE WHEN @ ~ '^\d{1,19}(\.\d{1,9})?$' THEN %s WHEN @ ~ '` + isoTimestamp + `'
		THEN overlay(@ PLACING '01' FROM 9)::timestamptz + (substr(@, 9, 2)::int - 1) * interval '1 day' > '%s' ELSE true END`
)

func (p *postgresDialect) after(column *catalog.Column, u unit, values span, after temporal.Instant) filter {
	name := p.name(column)
	switch {
	case isTimestamp(column.Type):
		return filter{start: fmt.Sprintf("%s > '%s'", name, after)}
	case isNumber(column.Type):
		return u.numbersAfter(name, values, after)
	}
	exact := fmt.Sprintf(textIsAfter, u.numberIsAfter("@::numeric", after), after)
	return filter{start: textStart(name, values, after), exact: strings.ReplaceAll(exact, "@", name+"::text")}
}
