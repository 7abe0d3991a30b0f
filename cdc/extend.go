package cdc

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/olap"
	"github.com/yoda-proxy/yoda/temporal"
)

var errReplaced = errors.New("the table's copy has been replaced")

// Extend adds rows to the copy of a table that has only one, if that is still as given, and gives it a new digest.
// It returns once queries see them.
func (p *Pipeline) Extend(ctx context.Context, copied *olap.Table, rows [][]pgtypes.Value, digest string) error {
	for _, row := range rows {
		if err := checkRow(copied.Definition, row, nil); err != nil {
			return err
		}
	}
	s, e := p.named(copied.Source)[0], &erasure{}
	e.instead = func(f *Feed, failure error) error {
		refusal := errReplaced
		if t := f.tables[copied.Relation.OID]; failure == nil && t != nil && t.Digest == copied.Digest && t.Shape == copied.Shape {
			refusal, failure = nil, f.extend(t, rows, digest)
		}
		s.update(func() { e.done, e.err = true, cmp.Or(failure, refusal) })
		return failure
	}
	s.update(func() { s.erasures = append(s.erasures, e) })
	defer s.update(func() { s.erasures = slices.DeleteFunc(s.erasures, func(other *erasure) bool { return other == e }) })
	Signal(s.kick)
	if err := s.waitUntil(ctx, func() bool { return e.done }); err != nil {
		return err
	}
	return e.err
}

func (f *Feed) extend(t *table, rows [][]pgtypes.Value, digest string) error {
	for _, row := range rows {
		if err := f.batch(t, temporal.Change{Op: temporal.Insert, New: row}, f.progress.Clock); err != nil {
			return err
		}
	}
	t.Digest = digest
	f.resume(t, f.progress.Clock)
	return f.commit()
}
