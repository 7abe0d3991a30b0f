package relay

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/router"
	"github.com/yoda-proxy/yoda/router/relay/link"
	"github.com/yoda-proxy/yoda/router/timetravel"
)

// ownerSQL tells whether the role is a superuser, or has the rights of the role named $1, if that still exists.
const ownerSQL = `SELECT FROM pg_catalog.pg_roles WHERE rolname OPERATOR(pg_catalog.=) current_user AND rolsuper
	OR rolname OPERATOR(pg_catalog.=) $1::pg_catalog.name AND pg_catalog.pg_has_role(oid, 'USAGE')`

func (s *session) isOwner(owner string) (bool, error) {
	reply, err := s.ask(s.question(ownerSQL, owner))
	return err == nil && len(reply.Results[0]) > 0, err
}

func (s *session) checkOwner(owner string, table *catalog.Relation) error {
	owns, err := s.isOwner(owner)
	if err == nil && !owns {
		return pgerr.New(codes.InsufficientPrivilege, "must be owner of table %s", table.Name)
	}
	return err
}

// checkDropped leaves the history of a dropped table to its last owner, since its grants have gone with it.
func (s *session) checkDropped(b *binding) error {
	for _, table := range b.profile.Tables {
		if b.isDropped(table) {
			if err := s.checkOwner(s.Mirror.Table(table.OID).Owner, table); err != nil {
				return err
			}
		}
	}
	return nil
}

var _ timetravel.Host = (*functionState)(nil)

// Archive implements timetravel.Host.
func (f *functionState) Archive() timetravel.Archive {
	return timetravel.Archive{Mirror: f.session.Mirror, Pipeline: f.session.Pipeline, Ledger: f.session.Ledger}
}

// Admit implements timetravel.Host. For any other purpose than Changes, the role must be one that may read all of the table's columns.
func (f *functionState) Admit(ctx context.Context, name string, purpose timetravel.Purpose) (access timetravel.Access, err error) {
	s := f.session
	schema, relname, err := timetravel.SplitName(ctx, name)
	if err != nil {
		return access, err
	}
	named := &pg.RangeVar{Schemaname: schema, Relname: relname, Inh: true, Location: -1}
	if !purpose.OnlyReads() {
		if err := s.prepareToChange(quoteRelation(named), purpose); err != nil {
			return access, err
		}
	}
	columns := []*pg.Node{pg.MakeAStarNode()}
	if purpose == timetravel.Changes { // It shows only those that Grants allows.
		columns = nil
	}
	versions, err := builtRead(&parse.Statement{
		Node: parse.SelectColumns(named, columns...), Periods: map[*pg.RangeVar]*parse.Period{named: {Kind: plan.EveryVersion, Location: -1}},
	})
	if err != nil {
		return access, err
	}
	g := s.newReading(&call{simple: true, bind: &pgproto3.Bind{}}, versions)
	s.followSchemaChanges(ctx)
	q, err := g.Admit(ctx)
	if place, isPlaced := errors.AsType[placed](err); isPlaced { // The client has not seen that text.
		unplaced := *pgerr.From(place.error)
		unplaced.Offset = 0
		return access, &unplaced
	} else if err != nil {
		return access, err
	}
	b := g.binding
	table := b.tree.Accesses[0].Relation // The others are its policies'.
	if table.Kind != catalog.Table {
		return access, pgerr.New(codes.WrongObjectType, `"%s" is not a table`, relname)
	}
	if access.Table = table.OID; len(b.tree.Secured) > 0 {
		if purpose == timetravel.Forget { // It would erase versions that the role may not see.
			return access, pgerr.New(codes.InsufficientPrivilege, `permission denied for %s: row-level security applies to table "%s"`, purpose, relname)
		}
		access.Policies = &timetravel.Policies{Binder: s.binder(b.view), Frame: q.Frame}
	}
	if purpose == timetravel.Forget && !b.isDropped(table) {
		err = s.checkOwner(b.view.survey.Relations[table.OID].Owner, table)
	}
	if t := s.polled(table); t != nil && err == nil {
		err = s.Pipeline.Sync(ctx, t.Source)
	}
	if err == nil {
		err = s.reader.Await(ctx, q.Position)
	}
	return access, err
}

// changedSQL tells whether the transaction is read-only, and whether it has written to the table $1.
const changedSQL = `SELECT pg_catalog.current_setting('transaction_read_only'), EXISTS (SELECT FROM pg_catalog.pg_lock_status()
	WHERE pid OPERATOR(pg_catalog.=) pg_catalog.pg_backend_pid() AND relation OPERATOR(pg_catalog.=) pg_catalog.to_regclass($1)::pg_catalog.oid
		AND mode OPERATOR(pg_catalog.=) ANY ('{RowExclusiveLock,AccessExclusiveLock}')), pg_catalog.current_setting('transaction_isolation')`

// prepareToChange checks that the transaction may write. For a restore, it keeps others from changing the table.
func (s *session) prepareToChange(name string, purpose timetravel.Purpose) error {
	reply, err := s.ask(s.question(changedSQL, name))
	if err != nil {
		return err
	}
	switch row := reply.Results[0][0]; {
	case s.state.restricted():
		return errAsOfWrite
	case row[0] == "on":
		return pgerr.New(codes.ReadOnlySQLTransaction, "cannot execute %s in a read-only transaction", purpose)
	case purpose != timetravel.Restore:
		return nil
	case row[1] == "t":
		return pgerr.Unsupported("%s of a table that this transaction has changed", purpose)
	case holdsSnapshot(row[2]):
		return pgerr.Unsupported("%s under %s", purpose, row[2])
	}
	// Outside a transaction block, LOCK is allowed only within other code.
	s.batch.executed = true
	_, err = s.ask(s.question("DO " + pgtypes.QuoteLiteral(fmt.Sprintf("BEGIN LOCK TABLE %s IN SHARE ROW EXCLUSIVE MODE; END", name))))
	return err
}

// Definitions implements timetravel.Host.
func (f *functionState) Definitions(ctx context.Context) (*catalog.Catalog, error) {
	_, err := f.session.Watcher.Refresh(ctx)
	if v := f.session.currentView(ctx); v != nil && err == nil {
		return v.catalog, nil
	}
	return nil, errNoDefinitions
}

var errNoDefinitions = router.Refuse("the upstream's definitions cannot be read")

// Exec implements timetravel.Host.
func (f *functionState) Exec(_ context.Context, sql, argument string) (rows int64, err error) {
	reply, err := f.session.runAsClient(sql, argument)
	return reply.Rows, err
}

// Numbers implements timetravel.Host.
func (f *functionState) Numbers(_ context.Context, sql string, arguments ...string) (rows [][]int64, err error) {
	reply, err := f.session.runAsClient(sql, arguments...)
	if err != nil {
		return nil, err
	}
	for _, texts := range reply.Results[0] {
		row := make([]int64, len(texts))
		for i, text := range texts {
			row[i], _ = strconv.ParseInt(text, 10, 64) // NULL counts as zero.
		}
		rows = append(rows, row)
	}
	return rows, nil
}

func (s *session) runAsClient(sql string, arguments ...string) (link.Reply, error) {
	for _, argument := range arguments {
		if _, err := s.charset().Encode([]byte(argument)); err != nil {
			return link.Reply{}, err
		}
	}
	s.signature.due, s.batch.executed = true, true
	return s.ask(s.question(sql, arguments...))
}
