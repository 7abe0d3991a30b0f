package summary

import (
	"context"
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/olap/summary/partial"
	"github.com/yoda-proxy/yoda/olap/summary/shape"
)

// visit is work that needs the merged rows. read runs without the summary's lock, while changes and merges go on.
// finish has the lock, and the inputs that those rows lack.
type visit struct {
	read   func(ctx context.Context, snapshot Snapshot) error
	finish func(since []input) error
}

// Error makes a visit the reason why a read cannot be answered yet.
func (*visit) Error() string { return "the summary needs some of the merged rows" }

func (s *summary) pay(ctx context.Context, store Store, v *visit) error {
	thaw := store.Freeze()
	snapshot, err := store.Merged(ctx)
	if err != nil {
		thaw()
		return err
	}
	s.mu.Lock()
	start := s.mergedAt
	s.visits++
	s.mu.Unlock()
	thaw()

	err = guard(func() error { return v.read(ctx, snapshot) })
	snapshot.Close()

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.visits--; err != nil {
		return err
	} else if s.failure == nil {
		s.failure = guard(func() error { return v.finish(s.journal[start:]) })
		s.measure()
	}
	return s.failure
}

// filling is the visit that fills a new cube, and then gives it to the summary.
func (s *summary) filling(l *loader, install func()) *visit {
	return &visit{
		read: func(ctx context.Context, snapshot Snapshot) error {
			l.ctx, l.snapshot = ctx, snapshot
			return l.load()
		},
		finish: func(since []input) error {
			install()
			return s.apply(l.cube, since)
		},
	}
}

// building is the first visit.
func (s *summary) building(room int64) *visit {
	l := &loader{cube: newCube(s.recipe, nil), room: room}
	if s.pointOf(s.model) == nil {
		l.maxSlices = 5_000 // Each read would test them all.
	}
	partners := map[*joinFlow]partial.Tally[string]{}
	v := s.filling(l, func() {
		s.whole = l.cube
		for j, counted := range partners {
			for key, rows := range j.partners {
				counted.Add(key, rows)
			}
			j.partners, j.counted = counted, true
		}
	})
	fill := v.read
	v.read = func(ctx context.Context, snapshot Snapshot) (err error) {
		err = fill(ctx, snapshot)
		for _, j := range s.joins {
			if err == nil && j.countsPartners {
				partners[j], err = s.countPartners(ctx, snapshot, j.node, room-l.bytes)
			}
		}
		return err
	}
	return v
}

func (s *summary) countPartners(ctx context.Context, snapshot Snapshot, n *shape.Node, room int64) (partial.Tally[string], error) {
	var keys []plan.Expr
	for _, key := range n.RightKeys {
		keys = append(keys, key)
	}
	rows, err := snapshot.Query(s.frame(ctx), grouped(n.Right, n.Wanted, keys, []*plan.Aggregate{countAll()}))
	if err != nil {
		return nil, err
	}
	counted := partial.Tally[string]{}
	return counted, each(rows, func(row []pgtypes.Value) error {
		if key := row[:len(keys)]; !slices.ContainsFunc(key, pgtypes.Value.IsNull) {
			counted[identityOf(key)] = row[len(keys)].Int()
		}
		if 64*int64(len(counted)) > room {
			return errTooLarge
		}
		return nil
	})
}
