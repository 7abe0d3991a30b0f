package postgres

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// The pause between looks grows with their cost, so that a huge catalog does not keep the source busy.
const (
	watchInterval = 500 * time.Millisecond
	pauseFactor   = 20
	lookTimeout   = 2 * time.Minute
)

// Sighting is the source as one look found it.
type Sighting struct {
	// Survey is the same pointer for as long as nothing in it changes.
	Survey *Survey
	// Moment is when the survey was last known to hold.
	Moment Moment
	// Serial is higher for each later look.
	Serial uint64
}

// Tender is run at each look. If it reports that it changed definitions, they are read again.
type Tender func(ctx context.Context, conn *Conn, survey *Survey) (changed bool, err error)

// Watcher keeps a survey of the source up to date. It is safe for concurrent use.
type Watcher struct {
	session *Session
	tend    Tender
	latest  atomic.Pointer[Sighting]
	failure atomic.Pointer[error]
	wake    chan struct{}
	stop    context.CancelFunc
	stopped chan struct{}

	mu sync.Mutex
	// next is the look that has not begun yet, which all who ask meanwhile share.
	next *look
}

type look struct {
	done     chan struct{}
	sighting *Sighting
	err      error
}

// Watch starts to look at the source, and goes on through its outages until Close. Tend may be nil.
func (s *Source) Watch(tend Tender) *Watcher {
	ctx, stop := context.WithCancel(context.Background())
	w := &Watcher{
		session: s.NewSession(), tend: tend, wake: make(chan struct{}, 1), stop: stop, stopped: make(chan struct{}),
		next: &look{done: make(chan struct{})},
	}
	go w.run(ctx)
	return w
}

// Close stops the watcher.
func (w *Watcher) Close() {
	w.stop()
	<-w.stopped
	w.session.Close()
}

// Latest returns the last successful look, or nil before the first.
func (w *Watcher) Latest() *Sighting { return w.latest.Load() }

// Err says why the last look failed, or is nil.
func (w *Watcher) Err() error {
	if failure := w.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

// Nudge asks for a look soon, without waiting for it.
func (w *Watcher) Nudge() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// Refresh returns a look that began after the call.
func (w *Watcher) Refresh(ctx context.Context) (*Sighting, error) {
	w.mu.Lock()
	next := w.next
	w.mu.Unlock()
	w.Nudge()
	select {
	case <-next.done:
		return next.sighting, next.err
	case <-w.stopped:
		return nil, context.Canceled
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (w *Watcher) run(ctx context.Context) {
	defer close(w.stopped)
	for serial := uint64(1); ctx.Err() == nil; serial++ {
		w.mu.Lock()
		current := w.next
		w.next = &look{done: make(chan struct{})}
		w.mu.Unlock()

		pause := watchInterval
		limited, cancel := context.WithTimeout(ctx, lookTimeout)
		current.err = w.session.Do(limited, func(conn *Conn) (err error) {
			start := time.Now()
			last := w.Latest()
			current.sighting, err = w.look(limited, conn, last)
			if err == nil && last != nil && last.Survey == current.sighting.Survey {
				pause = min(max(pause, pauseFactor*time.Since(start)), pauseFactor*watchInterval)
			}
			return err
		})
		cancel()
		if w.failure.Store(&current.err); current.err == nil {
			current.sighting.Serial = serial
			w.latest.Store(current.sighting)
		}
		close(current.done)
		select {
		case <-w.wake:
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

func (w *Watcher) look(ctx context.Context, conn *Conn, last *Sighting) (*Sighting, error) {
	seen, err := sight(ctx, conn, last)
	if err != nil || w.tend == nil {
		return seen, err
	}
	changed, err := w.tend(ctx, conn, seen.Survey)
	if err != nil || !changed {
		return seen, err
	}
	return sight(ctx, conn, seen)
}

// sight reads the definitions again only if their digest has changed.
func sight(ctx context.Context, conn *Conn, last *Sighting) (*Sighting, error) {
	var previous *Survey
	if last != nil {
		previous = last.Survey
	}
	if previous != nil && !previous.Partial {
		now, err := conn.Now(ctx)
		if err != nil {
			return nil, err
		}
		digest := previous.digest
		if !now.follows(last.Moment) {
			if now, digest, err = conn.digestNow(ctx); err != nil {
				return nil, err
			}
		}
		if digest == previous.digest {
			return &Sighting{Survey: previous, Moment: now}, nil
		}
	}
	survey, err := conn.Survey(ctx, previous)
	if err != nil {
		return nil, err
	}
	return &Sighting{Survey: survey, Moment: survey.Moment}, nil
}

// digestNow reads both in one snapshot. A later digest could miss a table that the moment has, and that is gone again.
func (c *Conn) digestNow(ctx context.Context) (now Moment, digest string, err error) {
	if err := c.Run(ctx, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"); err != nil {
		return now, "", err
	}
	if now, err = c.Now(ctx); err == nil {
		digest, err = c.digest(ctx, now.Version)
	}
	if ended := c.Run(ctx, "ROLLBACK"); err == nil {
		err = ended
	}
	return now, digest, err
}
