package local

import (
	"context"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/pgcatalog"
	"github.com/yoda-proxy/yoda/internal/sql/routine"
	"github.com/yoda-proxy/yoda/router/status"
)

// SystemCatalog returns the relations of pg_catalog, information_schema and yoda, for oltp.Options.
func SystemCatalog() *catalog.Catalog {
	system := pgcatalog.System()
	status.AddTo(system)
	return system
}

// VirtualRows implements pgfunc.Session.
func (s *session) VirtualRows(ctx context.Context, relation *catalog.Relation) (pgtypes.Rows, error) {
	return s.WantedRows(ctx, relation, nil)
}

// WantedRows implements emit.Sifter.
func (s *session) WantedRows(ctx context.Context, relation *catalog.Relation, wanted []catalog.Wanted) (pgtypes.Rows, error) {
	switch r := s.router; {
	case relation.Schema == feedSchema:
		return s.feed, nil
	case relation.Schema == routine.TransitionSchema:
		return s.routines.TransitionRows(relation.Name)
	case relation.Kind == catalog.Sequence:
		last, called := s.store.SequenceState(relation)
		return pgtypes.RowsOf([]pgtypes.Value{pgtypes.IntValue(last), pgtypes.IntValue(0), pgtypes.BoolValue(called)}), nil
	case relation.IsTransactions():
		return s.transactions(ctx)
	case relation.Schema == catalog.YodaSchema:
		return status.Report{Ledger: r.options.Ledger, Mirror: r.options.Mirror, Pipeline: r.options.Pipeline, Stats: r.Stats()}.Rows(relation), nil
	case relation.Schema == catalog.SystemSchema && sessionViews[relation.Name] != nil:
		return arrange(relation, sessionViews[relation.Name](s)), nil
	}
	return pgcatalog.Rows(ctx, s, relation, wanted...)
}

var _ pgcatalog.HistoryLister = (*session)(nil)

// AlwaysListsHistory implements pgcatalog.HistoryLister.
func (s *session) AlwaysListsHistory() bool {
	lists := s.router.options.ListsHistory
	return lists != nil && lists(s.conn.Startup.User)
}

// Running implements pgcatalog.HistoryLister.
func (s *session) Running() (sql string, parameters []pgtypes.Value) {
	if p := s.running.Load(); p != nil {
		return p.prepared.Text, p.arguments
	}
	return "", nil
}
