package olap

import (
	"context"

	"github.com/yoda-proxy/yoda/internal/engine/duck"
	"github.com/yoda-proxy/yoda/internal/engine/duck/duckquery"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/temporal"
)

// Rewind judges a state of the mirror for one query. It returns the tables that must be read as of an earlier instant.
type Rewind func(*Snapshot) (map[pgtypes.OID]temporal.Instant, error)

// Table is Mirror.Table in the snapshot.
func (s *Snapshot) Table(oid pgtypes.OID) *Table { return s.tables.byOID[oid] }

// Clock is the instant of a source's last transaction in the snapshot.
func (s *Snapshot) Clock(ctx context.Context, source string) (temporal.Instant, error) {
	progress, err := newWriter(s.mirror, s.conn, source).storedProgress(ctx, source)
	return progress.Clock, err
}

// QueryRewound is Query with some tables as they were before.
func (m *Mirror) QueryRewound(frame *eval.Frame, q plan.Query, rewind Rewind) (pgtypes.Rows, error) {
	s, err := m.snapshot(frame.Ctx, false)
	if err != nil {
		return nil, err
	}
	rows, err := s.QueryRewound(frame, q, rewind)
	if err != nil {
		s.Close()
		return nil, err
	}
	return result{Rows: rows, snapshot: s}, nil
}

// QueryRewound is Query with some tables as they were before. A snapshot that has been lost moves on, and is judged anew.
func (s *Snapshot) QueryRewound(frame *eval.Frame, q plan.Query, rewind Rewind) (pgtypes.Rows, error) {
	release, err := s.mirror.takeSlot(frame.Ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	var instants map[pgtypes.OID]temporal.Instant
	layouts, judged := s.layouts(frame, q), false
	return duckquery.Query(frame, s.conn, q, func(scan *plan.Scan) (_ duck.Layout, err error) {
		if !s.conn.InTransaction() {
			judged, err = false, s.begin(frame.Ctx)
		}
		if err == nil && !judged {
			instants, err = rewind(s)
		}
		if judged = err == nil; !judged {
			return duck.Layout{}, err
		}
		if scan, err = s.rewound(scan, instants); err != nil {
			return duck.Layout{}, err
		}
		return layouts(scan)
	})
}

// rewound returns the scan that shows a table as a Rewind has it.
func (s *Snapshot) rewound(scan *plan.Scan, instants map[pgtypes.OID]temporal.Instant) (*plan.Scan, error) {
	if t := s.Table(scan.Relation.OID); scan.Period != nil && t != nil && t.IsCopied() {
		return nil, pgerr.Unsupported("the history of a %s", t.Copied)
	}
	at, earlier := instants[scan.Relation.OID]
	if !earlier || scan.Period != nil {
		return scan, nil
	}
	past := *scan
	past.Period = &plan.Period{Kind: plan.AsOf, From: &plan.Const{Value: at.Value(), T: pgtypes.TimestampTZ}}
	return &past, nil
}
