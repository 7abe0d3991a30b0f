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
		return fmt.Errorf(`"%s" is a %s, and has changed since it was copied`, t.Relation.Name, t.Copied)
	}
	return nil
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
	// digests are the latest, newest first.
	digests []sample
	// outdated is the digest of a copy that the source has moved on from, and confirmed that of the last one that served a read.
	outdated, confirmed string
	// urgent is set while a read waits for a new copy.
	urgent bool
}

type sample struct {
	moment              postgres.Moment
	fingerprint, digest string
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

func (in *inspector) record(oid pgtypes.OID, s sample) {
	in.update(oid, func(f *findings) { f.digests = append([]sample{s}, f.digests[:min(len(f.digests), keptDigests-1)]...) })
}

// recall finds a table's newest digest in a snapshot that suits.
func (in *inspector) recall(t *olap.Table, suits func(postgres.Snapshot) bool) (found sample, known bool) {
	in.update(t.Relation.OID, func(f *findings) {
		at := slices.IndexFunc(f.digests, func(s sample) bool { return s.fingerprint == t.Fingerprint && suits(s.moment.Snapshot) })
		if known = at >= 0; known {
			found = f.digests[at]
		}
	})
	return found, known
}

// recallAll is recall for several tables in one snapshot.
func (in *inspector) recallAll(tables []*olap.Table, suits func(postgres.Snapshot) bool) (Evidence, bool) {
	first, known := in.recall(tables[0], suits)
	e := Evidence{Moment: first.moment, Digests: map[pgtypes.OID]string{}}
	for _, t := range tables {
		s, found := in.recall(t, e.Equal)
		if !known || !found {
			return Evidence{}, false
		}
		e.Digests[t.Relation.OID] = s.digest
	}
	return e, true
}

var errMovedOn = errors.New("a table without a replica identity cannot be checked in a snapshot after which others have committed")

// InspectSince returns evidence from a snapshot or a later one. While no transaction ends, it asks the source nothing.
func (s *Source) InspectSince(ctx context.Context, tables []*olap.Table, seen postgres.Snapshot) (Evidence, error) {
	e, err := s.inspect(ctx, tables, func(other postgres.Snapshot) bool { return other.Covers(seen) }, true)
	for _, t := range tables {
		if digest, known := e.Digests[t.Relation.OID]; known {
			s.judgeCopy(t, digest) // One that was recalled is the newest, and so no older than the copy.
		}
	}
	return e, err
}

// InspectIn returns evidence from that very snapshot, if it is known or still the source's present one.
func (s *Source) InspectIn(ctx context.Context, tables []*olap.Table, seen postgres.Snapshot) (Evidence, error) {
	return s.inspect(ctx, tables, seen.Equal, true)
}

// InspectNow returns evidence from a snapshot that is taken after the call.
func (s *Source) InspectNow(ctx context.Context, tables []*olap.Table) (Evidence, error) {
	return s.inspect(ctx, tables, func(postgres.Snapshot) bool { return true }, false)
}

// inspect fails unless the evidence confirms the tables' copies. Those that it refutes are copied again.
func (s *Source) inspect(ctx context.Context, tables []*olap.Table, suits func(postgres.Snapshot) bool, mayRecall bool) (e Evidence, err error) {
	recalled := func() (known bool) {
		e, known = s.inspector.recallAll(tables, suits)
		return known && mayRecall
	}
	if !recalled() {
		// Readers take turns, so that one scan serves all who were waiting when it began.
		err = s.inspector.session.Do(ctx, func(conn *postgres.Conn) (err error) {
			if !recalled() {
				e, err = s.readDigests(ctx, conn, tables, suits)
			}
			return err
		})
	}
	if postgres.Code(err) != "" {
		return e, fmt.Errorf("the source could not check a copied table (SQLSTATE %s)", postgres.Code(err))
	}
	for _, t := range tables {
		if err == nil {
			err = e.Confirm(t)
		}
	}
	return e, err
}

func (s *Source) readDigests(ctx context.Context, conn *postgres.Conn, tables []*olap.Table, suits func(postgres.Snapshot) bool) (Evidence, error) {
	e, seen := Evidence{Digests: map[pgtypes.OID]string{}}, s.watcher.Latest()
	relations := make([]*postgres.Relation, len(tables))
	for i, t := range tables {
		if seen != nil {
			relations[i] = seen.Survey.Relations[t.Relation.OID]
		}
		if relations[i] == nil || relations[i].Fingerprint != t.Fingerprint {
			return e, pglogical.ErrChanged
		}
	}
	err := pglogical.Inspect(ctx, s.inspector.lookout, conn, relations, func(in pglogical.Inspection) (err error) {
		if e.Moment = in.Moment; !suits(in.Snapshot) {
			return errMovedOn
		}
		for i, t := range tables {
			found, known := s.inspector.recall(t, in.Equal)
			if !known {
				found = sample{moment: in.Moment, fingerprint: t.Fingerprint}
				if found.digest, err = in.Digest(relations[i]); err != nil {
					return err
				}
				s.inspector.record(t.Relation.OID, found)
			}
			e.Digests[t.Relation.OID] = found.digest
			s.judgeCopy(t, found.digest)
		}
		return nil
	})
	return e, err
}

// judgeCopy is given a digest that is later than the table's copy.
func (s *Source) judgeCopy(t *olap.Table, digest string) {
	s.inspector.update(t.Relation.OID, func(f *findings) {
		if digest == t.Digest {
			f.confirmed = digest
		} else {
			f.outdated = t.Digest
		}
	})
	if digest != t.Digest {
		s.demandReview()
	}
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
	// The fence finds the views that were refreshed, and the tables that were altered.
	if !slices.ContainsFunc(s.pipeline.Mirror().Tables(), (*olap.Table).IsCopied) || s.pipeline.CatchUp(ctx, Name) != nil {
		return
	}
	for _, t := range s.pipeline.Mirror().Tables() {
		if t.State == olap.Ready && t.Copied == olap.Keyless {
			_, _ = s.InspectNow(ctx, []*olap.Table{t}) // One that is locked now is checked by its next read.
		}
	}
}
