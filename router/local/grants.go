package local

import (
	"context"
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/olap"
	"github.com/yoda-proxy/yoda/router"
	"github.com/yoda-proxy/yoda/router/timetravel"
)

// Grants implements timetravel.Host. There are no rights per table.
func (s *session) Grants(_ context.Context, tables []*olap.Table) ([]timetravel.Grant, error) {
	return slices.Repeat([]timetravel.Grant{{Whole: !s.rights.NoHistory}}, len(tables)), nil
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
	return s.router.reader.QueryMirror(ctx, reading{s, s.frame(ctx, nil), b})
}
