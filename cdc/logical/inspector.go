package logical

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/yoda-proxy/yoda/cdc/logical/pglogical"
	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/olap"
)

// keptDigests is how many snapshots' digests are remembered for each copied table.
const keptDigests = 16

// Evidence is what some copied tables were in one snapshot of the source.
type Evidence struct {
	postgres.Moment
	Digests map[pgtypes.OID]string
}

// Confirm fails unless a copy has the rows of the evidence.
func (e Evidence) Confirm(t *olap.Table) error {
	if t.Digest != e.Digests[t.Relation.OID] {
		return errOutdated(t)
	}
	return nil
}

func errOutdated(t *olap.Table) error {
	return fmt.Errorf(`"%s" is a %s, and %w`, t.Relation.Name, t.Copied, pglogical.ErrOutdated)
}

// inspector keeps what is known of the copied tables on the source. It is safe for concurrent use.
type inspector struct {
	session *postgres.Session
	lookout *pglogical.Lookout
	// demanded asks the stream's goroutine for a review.
	demanded atomic.Bool

	mu       sync.Mutex
	findings map[pgtypes.OID]*findings
}

type findings struct {
	// digests are the latest, newest first. The slice is not changed in place.
	digests []sample
	// outdated is the digest of a copy that the source has moved on from, and confirmed that of the last one that a scan found right.
	outdated, confirmed string
	// urgent is set while a read waits for a new copy.
	urgent bool
}

type sample struct {
	moment postgres.Moment
	digest string
}

func (in *inspector) update(oid pgtypes.OID, change func(*findings)) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.findings[oid] == nil {
		in.findings[oid] = &findings{}
	}
	change(in.findings[oid])
}

func (in *inspector) forget(oid pgtypes.OID) {
	in.mu.Lock()
	defer in.mu.Unlock()
	delete(in.findings, oid)
}

// reset is for a new connection. After a crash or a restore, the source may give its transaction IDs out again.
func (in *inspector) reset() {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, f := range in.findings {
		f.digests = nil
	}
}

func (in *inspector) record(oid pgtypes.OID, s sample) {
	in.update(oid, func(f *findings) { f.digests = append([]sample{s}, f.digests[:min(len(f.digests), keptDigests-1)]...) })
}

// wish says which samples will do for a table.
type wish func(*olap.Table, sample) bool

// isOfCopy is the wish for any snapshot in which a table had the rows of its copy.
func isOfCopy(t *olap.Table, s sample) bool { return s.digest == t.Digest }

// recall finds a table's newest sample that will do, or returns nil.
func (in *inspector) recall(t *olap.Table, wanted wish) (found *sample) {
	in.update(t.Relation.OID, func(f *findings) {
		if at := slices.IndexFunc(f.digests, func(s sample) bool { return wanted(t, s) }); at >= 0 {
			found = &f.digests[at]
		}
	})
	return found
}

// recallAll is recall for several tables in one snapshot.
func (in *inspector) recallAll(tables []*olap.Table, wanted wish) (e Evidence, known bool) {
	e.Digests = map[pgtypes.OID]string{}
	for i, t := range tables {
		found := in.recall(t, func(t *olap.Table, s sample) bool { return wanted(t, s) && (i == 0 || e.Equal(s.moment.Snapshot)) })
		if found == nil {
			return e, false
		}
		e.Moment, e.Digests[t.Relation.OID] = found.moment, found.digest
	}
	return e, true
}

var errMovedOn = errors.New("a table without a replica identity cannot be checked in a snapshot after which others have committed")

// InspectSince returns evidence from a snapshot or a later one. While no transaction ends, it asks the source nothing.
func (s *Source) InspectSince(ctx context.Context, tables []*olap.Table, seen postgres.Snapshot) (Evidence, error) {
	return s.inspect(ctx, tables, nil, func(t *olap.Table, s sample) bool { return isOfCopy(t, s) && s.moment.Covers(seen) })
}

// InspectIn returns evidence from that very snapshot, if it is known or still the source's present one.
func (s *Source) InspectIn(ctx context.Context, tables []*olap.Table, seen postgres.Snapshot) (Evidence, error) {
	return s.inspect(ctx, tables, &seen, func(_ *olap.Table, s sample) bool { return s.moment.Equal(seen) })
}

// InspectNow returns evidence from a snapshot that is taken after the call.
func (s *Source) InspectNow(ctx context.Context, tables []*olap.Table) (Evidence, error) {
	return s.inspect(ctx, tables, nil, func(*olap.Table, sample) bool { return false })
}

// inspect asks the source unless it recalls what is wanted, and then brings the copies up to date. It fails for one that
// needs more than new rows, which is then copied again.
func (s *Source) inspect(ctx context.Context, tables []*olap.Table, only *postgres.Snapshot, wanted wish) (Evidence, error) {
	e, known := s.inspector.recallAll(tables, wanted)
	if known {
		return e, nil
	}
	// Readers take turns, so that one scan serves all who were waiting when it began.
	err := s.inspector.session.Do(ctx, func(conn *postgres.Conn) error {
		copies, relations, err := s.inspectable(tables)
		if err != nil {
			return err
		} else if e, known = s.inspector.recallAll(copies, wanted); known {
			return nil
		}
		added := make([][][]pgtypes.Value, len(copies))
		err = pglogical.Inspect(ctx, s.inspector.lookout, conn, relations, func(in pglogical.Inspection) (err error) {
			if e.Moment = in.Moment; only != nil && !in.Equal(*only) {
				return errMovedOn
			}
			for i := 0; i < len(copies) && err == nil; i++ {
				e.Digests[relations[i].OID], added[i], err = s.compare(in, relations[i], copies[i])
			}
			return err
		})
		for i, t := range copies {
			if err == nil && len(added[i]) > 0 {
				err = s.pipeline.Extend(ctx, t, added[i], e.Digests[t.Relation.OID])
			}
		}
		return err
	})
	if postgres.Code(err) != "" {
		err = fmt.Errorf("the source could not check a copied table (SQLSTATE %s)", postgres.Code(err))
	}
	return e, err
}

// inspectable returns the tables as the mirror has them by now, and as the source does.
func (s *Source) inspectable(tables []*olap.Table) (copies []*olap.Table, relations []*postgres.Relation, err error) {
	seen := s.watcher.Latest()
	for _, asked := range tables {
		oid, outdated := asked.Relation.OID, false
		t := s.pipeline.Mirror().Table(oid)
		if seen == nil || t == nil || seen.Survey.Relations[oid] == nil || seen.Survey.Relations[oid].Fingerprint != t.Fingerprint || !t.IsCopied() {
			return nil, nil, pglogical.ErrChanged
		}
		if s.inspector.update(oid, func(f *findings) { outdated = f.outdated == t.Digest }); outdated || t.State != olap.Ready {
			return nil, nil, errOutdated(t)
		}
		copies, relations = append(copies, t), append(relations, seen.Survey.Relations[oid])
	}
	return copies, relations, nil
}

// compare is Inspection.Compare, and keeps what it finds.
func (s *Source) compare(in pglogical.Inspection, table *postgres.Relation, t *olap.Table) (digest string, added [][]pgtypes.Value, err error) {
	var right *postgres.Snapshot
	if last := s.inspector.recall(t, isOfCopy); last != nil && last.moment.Equal(in.Snapshot) {
		return t.Digest, nil, nil
	} else if last != nil {
		right = &last.moment.Snapshot
	}
	switch digest, added, err = in.Compare(table, t, right); {
	case errors.Is(err, pglogical.ErrOutdated):
		s.inspector.update(table.OID, func(f *findings) { f.outdated = t.Digest })
		s.demandReview()
		return "", nil, errOutdated(t)
	case err == nil:
		s.inspector.record(table.OID, sample{moment: in.Moment, digest: digest})
		s.inspector.update(table.OID, func(f *findings) { f.confirmed = digest })
	}
	return digest, added, err
}

func (s *Source) demandReview() {
	s.inspector.demanded.Store(true)
	if live := s.live.Load(); live != nil {
		live.Poke()
	}
}

// Hasten starts new copies of those tables that are known to be out of date, without the usual rest.
func (s *Source) Hasten(ctx context.Context, tables []*olap.Table) error {
	for _, t := range tables {
		s.inspector.update(t.Relation.OID, func(f *findings) { f.urgent = true })
	}
	s.demandReview()
	return s.pipeline.CatchUp(ctx, Name)
}

// Recheck finds the copies that are out of date, for the next thorough fence to renew.
func (s *Source) Recheck(ctx context.Context) {
	// The fence finds the views that were refreshed, and the tables that were altered. A copy under way may be too old already.
	copied := (*olap.Table).IsCopied
	if !slices.ContainsFunc(s.pipeline.Mirror().Tables(), copied) || s.pipeline.CatchUp(ctx, Name) != nil || s.pipeline.WaitForCopies(ctx, copied) != nil {
		return
	}
	for _, t := range s.pipeline.Mirror().Tables() {
		if t.State == olap.Ready && t.Copied == olap.Keyless {
			_, _ = s.InspectNow(ctx, []*olap.Table{t}) // One that is locked now is checked by its next read.
		}
	}
}
