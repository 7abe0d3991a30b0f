package router

import (
	"context"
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
	guess    *Query
	settings *settings.Values
	// tables are the mirror's descriptions from before the query began. Each commit to a table replaces its own.
	tables []*olap.Table

	stop context.CancelFunc
	done chan struct{}
	rows pgtypes.Rows
	err  error
	// panicked is carried over to the connection's goroutine, where it ends only that connection.
	panicked error
}

// A head start is likely to be wasted while tables change, so none is tried for a while after one was.
const restAfterWaste = time.Second

func (rd *Reader) describe(q *Query) (tables []*olap.Table) {
	for _, table := range q.Position.Tables {
		tables = append(tables, rd.mirror.Table(table.OID))
	}
	return tables
}

// startEarly may return nil.
func (rd *Reader) startEarly(ctx context.Context, source Source) *headStart {
	g, guesses := source.(guesser)
	if !guesses || time.Since(time.Unix(0, rd.wastedAt.Load())) < restAfterWaste {
		return nil
	}
	guess := g.Guess(ctx)
	if guess == nil {
		return nil
	}
	h := &headStart{guess: guess, settings: source.Settings(), tables: rd.describe(guess), done: make(chan struct{})}
	ctx, h.stop = context.WithCancel(ctx)
	go func() {
		defer close(h.done)
		defer func() {
			if cause := recover(); cause != nil {
				h.panicked = fmt.Errorf("%v\n%s", cause, debug.Stack())
			}
		}()
		h.rows, h.err = rd.query(ctx, guess)
	}()
	return h
}

// finish returns the rows of an admitted query, which are the head start's if that holds. The head start may be nil.
func (rd *Reader) finish(ctx context.Context, h *headStart, q *Query, values *settings.Values) (pgtypes.Rows, error) {
	if h == nil || q.Pin != nil || q.Position.needsSnapshot(rd.mirror) || h.guess.Tree != q.Tree || h.settings != values || !slices.Equal(h.tables, rd.describe(q)) {
		rd.abandon(h)
		return rd.query(ctx, q)
	}
	defer context.AfterFunc(ctx, h.stop)()
	h.wait()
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
