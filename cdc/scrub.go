package cdc

import (
	"context"
	"slices"
)

// Scrubber is a source that has files of ours, in which erased rows leave traces.
type Scrubber interface {
	// Scrub removes every trace of the rows that had been changed or deleted up to a position, which the mirror has committed.
	Scrub(ctx context.Context, durable Position) error
}

// Scrub takes the bytes of all that has been erased out of the sources' files and the mirror's. Capture waits meanwhile, and then starts again.
func (p *Pipeline) Scrub(ctx context.Context) error {
	for _, s := range p.named() {
		if source, scrubs := s.source.(Scrubber); scrubs {
			durable, resume, err := s.pause(ctx)
			if resume(); err == nil {
				err = source.Scrub(ctx, durable)
			}
			if err != nil {
				return err
			}
		}
	}
	for _, s := range p.named() {
		_, resume, err := s.pause(ctx)
		defer resume()
		if err != nil {
			return err
		}
	}
	return p.mirror.Rewrite(ctx)
}

// pause has the feed commit, and then do nothing until resume. A source that is down has a feed during each attempt.
func (s *stream) pause(ctx context.Context) (durable Position, resume func(), err error) {
	if err := s.pipeline.mirror.Err(); err != nil {
		return durable, func() {}, err
	}
	ctx, resume = context.WithCancel(ctx)
	paused, failed := make(chan Position), make(chan error, 1)
	e := &erasure{instead: func(f *Feed, err error) error {
		if err == nil {
			err = f.commit()
		}
		if err != nil {
			failed <- err
			return err
		}
		select {
		case paused <- Position{Offset: f.progress.Offset, Detail: f.progress.Detail}:
			<-ctx.Done()
		case <-ctx.Done():
		}
		return nil
	}}
	s.update(func() { s.erasures = append(s.erasures, e) })
	defer s.update(func() { s.erasures = slices.DeleteFunc(s.erasures, func(other *erasure) bool { return other == e }) })
	s.retryNow()
	Signal(s.kick)
	select {
	case durable = <-paused:
	case err = <-failed:
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	return durable, resume, err
}
