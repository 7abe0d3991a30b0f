package summary

import (
	"errors"
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/olap/summary/partial"
	"github.com/yoda-proxy/yoda/olap/summary/shape"
)

// answer returns the rows of an aggregation's Top, or else a *visit after which it may.
func (s *summary) answer(frame *eval.Frame, a *shape.Aggregation, room int64) ([][]pgtypes.Value, error) {
	defer s.measure()
	sel, err := newSelector(frame, s.recipe, a)
	if err != nil {
		return nil, err
	}
	finisher, err := newFinisher(frame, s.recipe, a.Top)
	if err != nil {
		return nil, err
	}
	cubes, err := s.edgesFor(sel, room)
	if err != nil {
		return nil, err
	}
	chosen, days := selection{}, 0
	for _, c := range append(cubes, s.whole) {
		if days, err = sel.choose(c, chosen); err != nil {
			return nil, err
		}
	}
	r := s.rollupFor(sel.rollupKey(days, a.Top), room)
	if err := r.moveTo(chosen); err != nil {
		s.rollups = s.rollups[:len(s.rollups)-1]
		return nil, err
	}
	rows, err := finisher.result(r)
	if errors.Is(err, partial.ErrUnknown) {
		for _, c := range append(cubes, s.whole) {
			if mend := repairOf(c, chosen); mend != nil {
				return nil, &visit{read: mend.read, finish: mend.finish}
			}
		}
	}
	return rows, err
}

// edgesFor returns the cubes of the days that a read cuts, or a *visit for one that is missing.
func (s *summary) edgesFor(sel *selector, room int64) (cubes []*cube, err error) {
	if len(sel.cuts) > maxEdges/2 {
		return nil, errTooLarge
	}
	for _, cuts := range sel.cuts {
		if at := slices.IndexFunc(s.edges, func(c *cube) bool { return c.edge.divides(cuts) }); at >= 0 {
			s.edges = toEnd(s.edges, at)
			cubes = append(cubes, s.edges[len(s.edges)-1])
			continue
		}
		l := &loader{cube: newCube(s.recipe, newEdge(cuts)), room: room}
		err = s.filling(l, func() { s.edges = append(slices.Clone(s.edges[max(len(s.edges)+1-maxEdges, 0):]), l.cube) })
	}
	return cubes, err
}

func toEnd[T any](list []T, at int) []T {
	moved := list[at]
	return append(slices.Delete(list, at, at+1), moved)
}

func (s *summary) rollupFor(key string, room int64) *rollup {
	if at := slices.IndexFunc(s.rollups, func(r *rollup) bool { return r.key == key }); at >= 0 {
		s.rollups = toEnd(s.rollups, at)
		return s.rollups[len(s.rollups)-1]
	}
	if room < s.bytes.Load() {
		s.rollups = nil
	} else if len(s.rollups) == maxRollups {
		s.rollups = slices.Delete(s.rollups, 0, 1)
	}
	s.rollups = append(s.rollups, &rollup{recipe: s.recipe, key: key})
	return s.rollups[len(s.rollups)-1]
}
