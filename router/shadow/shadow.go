// Package shadow runs a sample of the mirror's reads on the source too, and withholds from the mirror each shape of
// query for which the two answers differ.
package shadow

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"sync"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

// ErrPinned is why the mirror may not answer a read.
var ErrPinned = pgerr.New(codes.FeatureNotSupported, "a shadow read found that the mirror answers this query differently, so it is pinned to the source").
	WithHint("Run yoda-proxy verify. Reloading the configuration lifts the pin.")

// Tally counts the comparisons by how they ended, and the shapes that are pinned now.
type Tally struct {
	Same      int64 `json:"same"`
	Different int64 `json:"different"`
	// Undecided are those whose answers kept changing or were too large, and those that an engine could not run.
	Undecided int64 `json:"undecided"`
	Pinned    int   `json:"pinned_shapes"`
}

// Sampler picks the reads to compare, and remembers the outcomes. It is safe for concurrent use.
// A nil Sampler compares nothing.
type Sampler struct {
	logger *slog.Logger

	mu       sync.Mutex
	fraction float64
	pinned   map[string]bool
	tally    Tally
}

// New returns a sampler of that fraction of reads.
func New(fraction float64, logger *slog.Logger) *Sampler {
	return &Sampler{logger: logger, fraction: fraction, pinned: map[string]bool{}}
}

// Reset changes the fraction, and lifts every pin.
func (s *Sampler) Reset(fraction float64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fraction = fraction
	clear(s.pinned)
}

// Tally returns the counts so far.
func (s *Sampler) Tally() Tally {
	if s == nil {
		return Tally{}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tally.Pinned = len(s.pinned)
	return s.tally
}

// Admit returns ErrPinned if reads of that shape must go to the source.
func (s *Sampler) Admit(shape string) error {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pinned[shape] {
		return ErrPinned
	}
	return nil
}

// Picks decides whether the next read belongs to the sample.
func (s *Sampler) Picks() bool {
	if s == nil {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return rand.Float64() < s.fraction
}

// Compare runs a read on both engines, and returns ErrPinned if they differ. Any other error is the source's, or the
// context's: if the mirror fails, the read itself will find that out.
func (s *Sampler) Compare(read Read) error {
	form, determinate := formOf(read.Tree)
	if !determinate {
		return nil
	}
	found, err := read.compare(form)
	s.mu.Lock()
	defer s.mu.Unlock()
	switch found {
	case same:
		s.tally.Same++
	case undecided:
		s.tally.Undecided++
	case different:
		s.tally.Different++
		s.pinned[read.Shape] = true
		s.logger.Error("a shadow read found that the mirror differs from the source, which now answers this query; run yoda-proxy verify", "query", read.Shape)
		return ErrPinned
	}
	if err == nil {
		err = context.Cause(read.Frame.Ctx)
	}
	return err
}
