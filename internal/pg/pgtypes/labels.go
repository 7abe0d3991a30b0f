package pgtypes

import (
	"slices"
	"sync/atomic"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

// FreshLabels are those that ALTER TYPE has added to an enum. Postgres lets nobody use them until that has committed.
type FreshLabels struct {
	Labels    []string
	committed atomic.Bool
}

// Uncommitted lists the enum's labels that cannot be used yet.
func (d *Def) Uncommitted() []string {
	if d.Fresh == nil || d.Fresh.committed.Load() {
		return nil
	}
	return slices.Clone(d.Fresh.Labels)
}

// CommitLabels makes them usable.
func (d *Def) CommitLabels() {
	if d.Fresh != nil {
		d.Fresh.committed.Store(true)
	}
}

// EnumValue returns one of an enum's labels as a value.
func EnumValue(t Type, label string) (Value, error) {
	if slices.Contains(t.Def.Uncommitted(), label) {
		return Null, pgerr.New("55P04", `unsafe use of new value "%s" of enum type %s`, label, FormatType(t, []string{"public"})).
			WithHint("New enum values must be committed before they can be used.")
	}
	return TextValue(label), nil
}

// SortOrder has pg_enum.enumsortorder for each label. They count from 1 until one is put before another.
func (d *Def) SortOrder() []float32 {
	if len(d.Ranks) == len(d.Labels) {
		return slices.Clone(d.Ranks)
	}
	ranks := make([]float32, len(d.Labels))
	for i := range ranks {
		ranks[i] = float32(i + 1)
	}
	return ranks
}

// InsertLabel changes a Def that nothing shares yet.
func (d *Def) InsertLabel(at int, label string) {
	ranks, rank := d.SortOrder(), float32(1)
	switch {
	case len(ranks) == 0:
	case at == 0:
		rank = ranks[0] - 1
	case at == len(ranks):
		rank = ranks[at-1] + 1
	default:
		if rank = (ranks[at-1] + ranks[at]) / 2; rank == ranks[at-1] || rank == ranks[at] {
			d.Ranks = nil
			ranks, rank = d.SortOrder(), float32(at)+0.5
		}
	}
	d.Labels, d.Ranks = slices.Insert(d.Labels, at, label), slices.Insert(ranks, at, rank)
}
