package olap

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/yoda-proxy/yoda/internal/engine/duck"
)

// ErrLost says that DuckDB's process has ended. Another is started at once, and has all that was committed.
var ErrLost error = duck.ErrLost

const (
	// attempts bounds the tries of work that may itself be what ends the process.
	attempts = 5
	// outagePatience is how long work waits for the next process.
	outagePatience = 30 * time.Second
)

// reopening tells of each try at opening the database again.
type reopening struct {
	mu     sync.Mutex
	next   chan struct{}
	closed bool
}

// concluded returns a channel that is closed when the next try has succeeded or failed, or none will come.
func (r *reopening) concluded() <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.next == nil {
		if r.next = make(chan struct{}); r.closed {
			close(r.next)
		}
	}
	return r.next
}

func (r *reopening) conclude() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.next != nil && !r.closed {
		close(r.next)
		r.next = nil
	}
}

func (r *reopening) giveUp() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.next != nil && !r.closed {
		close(r.next)
	}
	r.closed = true
}

// AwaitOpen waits while the mirror's process is being replaced, and then returns Err.
func (m *Mirror) AwaitOpen(ctx context.Context) error {
	for timeout := time.After(outagePatience); ; {
		concluded, db := m.reopening.concluded(), m.db.Load()
		if !errors.Is(db.Failure(), ErrLost) {
			return db.Failure()
		}
		select {
		case <-concluded:
		case <-timeout:
		case <-ctx.Done():
		}
		if m.db.Load() == db {
			return ErrLost
		}
	}
}

// Outlast runs work, and again if it has failed, in a way that it says may be repeated, while the mirror's process was lost.
func (m *Mirror) Outlast(ctx context.Context, work func() (repeatable bool, err error)) error {
	for attempt := 1; ; attempt++ {
		db := m.db.Load()
		repeatable, err := work()
		if err == nil || !repeatable || !errors.Is(db.Failure(), ErrLost) || attempt == attempts || m.AwaitOpen(ctx) != nil {
			return err
		}
	}
}
