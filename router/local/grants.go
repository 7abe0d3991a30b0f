package local

import (
	"cmp"
	"context"
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/pg/settings"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/olap"
	"github.com/yoda-proxy/yoda/router"
	"github.com/yoda-proxy/yoda/router/policy"
	"github.com/yoda-proxy/yoda/router/timetravel"
)

// Grants implements timetravel.Host.
func (s *session) Grants(_ context.Context, tables []*olap.Table) ([]timetravel.Grant, error) {
	grants := make([]timetravel.Grant, len(tables))
	for i := 0; i < len(tables) && !s.rights.NoHistory; i++ {
		grants[i] = s.grantOn(tables[i])
	}
	return grants, nil
}

// grantOn leaves the history of a dropped table to its last owner, since its grants have gone with it.
func (s *session) grantOn(t *olap.Table) timetravel.Grant {
	cat, role := s.guarded(), s.Authority().User
	table := cat.Relation(t.Relation.OID)
	if table == nil || t.State == olap.Dropped {
		return timetravel.Grant{Whole: role.Owns(cmp.Or(t.Relation.Owner, catalog.OwnerRole))}
	} else if !cat.MayUseSchema(role, table.Schema) {
		return timetravel.Grant{}
	}
	object := cat.OfRelation(table)
	grant := timetravel.Grant{Whole: object.Check(role, catalog.MaySelect) == nil, Restricted: object.Restricts(role)}
	for _, num := range table.ColumnNums() {
		if held, _ := object.HeldOnColumn(role, num); !grant.Whole && held&catalog.MaySelect != 0 {
			grant.Columns = append(grant.Columns, num)
		}
	}
	return grant
}

// readable is bind.Context.Readable.
func (s *session) readable() (tables []*catalog.Relation, all bool, err error) {
	if s.IsSuperuser() {
		return nil, true, nil
	}
	if err := s.Await(s.ctx); err != nil {
		return nil, false, err
	}
	cat := s.Catalog()
	for _, t := range s.router.options.Mirror.Tables() {
		named := cat.FindRelation(t.Relation.Schema, t.Relation.Name, nil)
		reachable := named != nil && named.OID == t.Relation.OID && !named.IsParent() && !t.IsCopied() && t.State != olap.Unmirrored
		if t.State == olap.Dropped {
			reachable = named == nil && s.router.mirror.Dropped(t.Relation.Schema, t.Relation.Name) == t.Relation
		}
		if reachable && s.grantOn(t).Any() {
			tables = append(tables, t.Relation)
		}
	}
	return tables, false, nil
}

// policiesOn checks that the role may use a table's history for a purpose. It returns nil if the role sees every version.
func (s *session) policiesOn(ctx context.Context, table *catalog.Relation, purpose timetravel.Purpose) (*timetravel.Policies, error) {
	who, object := s.Authority(), s.guarded().OfRelation(table)
	if s.Catalog().Relation(table.OID) == nil {
		object.Owner = cmp.Or(table.Owner, catalog.OwnerRole)
		return nil, object.CheckOwner(who.User)
	}
	columns := table.ColumnNums()
	if purpose == timetravel.Changes { // It shows only those that Grants allows.
		columns = nil
	}
	switch err := object.CheckColumns(who.User, catalog.MaySelect, columns); {
	case err != nil:
		return nil, err
	case purpose == timetravel.Forget && object.Restricts(who.User): // It would erase versions that the role may not see.
		return nil, pgerr.New(codes.InsufficientPrivilege, `permission denied for %s: row-level security applies to table "%s"`, purpose, table.Name)
	case purpose == timetravel.Forget:
		return nil, object.CheckOwner(who.User)
	case !object.Restricts(who.User):
		return nil, nil
	}
	binder, named := s.binder(), &pg.RangeVar{Schemaname: table.Schema, Relname: table.Name, Location: -1}
	binder.Inline = true
	tree, err := binder.Statement(&parse.Statement{
		Node: parse.SelectColumns(named), Periods: map[*pg.RangeVar]*parse.Period{named: {Kind: plan.EveryVersion, Location: -1}},
	}, nil)
	if err == nil {
		err = tree.Denied
	}
	if err != nil {
		return nil, err
	}
	profile, situation := policy.Analyze(tree), s.situation()
	situation.Route, situation.Wrote = settings.RouteAuto, situation.Wrote && s.hasChanged(tree)
	if _, err := profile.Decide(situation); err != nil {
		return nil, err
	}
	frame, err := s.withAnswers(s.frame(ctx, nil), tree)
	if err != nil {
		return nil, err
	}
	return &timetravel.Policies{Binder: binder, Frame: frame}, s.router.reader.Await(ctx, router.Position{Tables: profile.Tables})
}

// hasChanged reports whether the transaction may have written to a table whose present rows a statement reads.
func (s *session) hasChanged(tree *plan.Statement) bool {
	return slices.ContainsFunc(tree.Scans, func(scan *plan.Scan) bool {
		return scan.Period == nil && s.tx.changed.include(s.Catalog(), scan.Relation)
	})
}

// Await implements timetravel.Host.
func (s *session) Await(ctx context.Context) error {
	if s.rights.NoHistory {
		return errNoHistory
	}
	return s.router.reader.Await(ctx, router.Position{Tables: []*catalog.Relation{catalog.AllTransactions}})
}

// transactions reads yoda.transactions for a statement that the mirror cannot run.
func (s *session) transactions(ctx context.Context) (pgtypes.Rows, error) {
	statements, err := s.parseScript("TABLE yoda.transactions")
	if err != nil {
		return nil, err
	}
	b, err := s.bind(statements[0], nil)
	if err != nil {
		return nil, err
	}
	if b.tree.Denied != nil {
		return nil, b.tree.Denied
	}
	return s.router.reader.QueryMirror(ctx, reading{s, s.frame(ctx, nil), b})
}
