package local

import (
	"errors"
	"time"

	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/router/shadow"
)

// vouchFor fails if shadow reads, among which this one may be, show that the mirror must not answer.
func (s *session) vouchFor(frame *eval.Frame, b *binding, shape string, patience time.Duration) error {
	options := s.router.options
	if b.profile.NeedsMirror() || len(b.profile.Tables) == 0 {
		return nil
	}
	if err := options.Shadow.Admit(shape); err != nil || !options.Shadow.Picks() {
		return err
	}
	err := options.Shadow.Compare(shadow.Read{
		Shape: shape, Tree: b.tree, Frame: frame, Mirror: options.Mirror,
		CatchUp: func() error { return s.catchUpWithin(frame.Ctx, b.profile.Tables, patience) },
		Source: func(into *shadow.Answer) error {
			result, err := s.store.Run(frame, b.stored)
			if err != nil {
				return err
			}
			return into.Collect(result.Rows, b.tree.Outputs(), frame.Env)
		},
	})
	if errors.Is(err, shadow.ErrPinned) || frame.Ctx.Err() != nil {
		return err
	}
	return nil // That SQLite cannot run a query says nothing about the mirror's answer.
}
