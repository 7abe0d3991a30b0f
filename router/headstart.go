package router

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/pg/settings"
	"github.com/yoda-proxy/yoda/olap"
)

// guesser is a Source whose Admit takes a round trip, during which the mirror can be at work already.
type guesser interface {
	// Guess returns the query that Admit will probably return, or nil.
	Guess(ctx context.Context) *Query
}

// headStart is a query that the mirror has begun before it was admitted. Its rows count only if the admitted one is
// the same, under the same settings, and nothing was committed to its tables meanwhile.
type headStart struct {
	guess *errand
	// stamps are from before the query began.
	stamps []olap.Stamp

	stop context.CancelFunc
	done chan struct{}
	rows pgtypes.Rows
	err  error
	// panicked is carried over to the connection's goroutine, where it ends only that connection.
	panicked error
}

// A head start is likely to be wasted while tables change, so none is tried for a while after one was.
const restAfterWaste = time.Second

// startEarly may return nil.
func (rd *Reader) startEarly(ctx context.Context, read Read, source Source) *headStart {
	g, guesses := source.(guesser)
	if !guesses || source.Settings().Route == settings.RouteCluster || time.Since(time.Unix(0, rd.wastedAt.Load())) < restAfterWaste {
		return nil
	}
	guess := g.Guess(ctx)
	if guess == nil {
		return nil
	}
	h := &headStart{guess: &errand{Reader: rd, q: guess, shape: read.Shape, values: source.Settings()}, done: make(chan struct{})}
	h.stamps = h.guess.stamps()
	ctx, h.stop = context.WithCancel(ctx)
	go func() {
		defer close(h.done)
		defer func() {
			if cause := recover(); cause != nil {
				h.panicked = fmt.Errorf("%v\n%s", cause, debug.Stack())
			}
		}()
		h.rows, h.err = h.guess.start(ctx, false)
	}()
	return h
}

// finish returns the rows of an admitted query, which are the head start's if that holds. The head start may be nil.
func (e *errand) finish(ctx context.Context, h *headStart) (pgtypes.Rows, error) {
	if h == nil || !e.q.isLatest(e.mirror) || h.guess.q.Tree != e.q.Tree || h.guess.values != e.values || !slices.Equal(h.stamps, e.stamps()) {
		e.abandon(h)
		return e.query(ctx)
	}
	defer context.AfterFunc(ctx, h.stop)()
	if h.wait(); errors.Is(h.err, olap.ErrUnmerged) {
		return e.queryMerged(ctx)
	}
	return h.rows, h.err
}

func (rd *Reader) abandon(h *headStart) {
	if h == nil {
		return
	}
	rd.wastedAt.Store(time.Now().UnixNano())
	h.stop()
	if h.wait(); h.rows != nil {
		h.rows.Close()
	}
}

func (h *headStart) wait() {
	if <-h.done; h.panicked != nil {
		panic(h.panicked)
	}
}
