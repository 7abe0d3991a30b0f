package pglogical

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/yoda-proxy/yoda/internal/engine/postgres"
)

// lookoutInterval is about the longest that a statement waits for a copy.
const lookoutInterval = 40 * time.Millisecond

// ErrInTheWay means that a copy gave up its lock to a statement that waited for it, and behind which all others queue.
// It counts as context.Canceled, since only that try is over.
var ErrInTheWay = fmt.Errorf("its copy gave way to a statement that needed the table: %w", context.Canceled)

// Lookout tells copies when they are in someone's way. It is safe for concurrent use.
type Lookout struct {
	spares  spares
	session *postgres.Session
	running sync.WaitGroup
}

// NewLookout asks its questions on a session that it shares.
func NewLookout(source *postgres.Source, session *postgres.Session) *Lookout {
	return &Lookout{spares: spares{source: source}, session: session}
}

// Close returns once the contexts of all readings have ended.
func (l *Lookout) Close() {
	l.running.Wait()
	l.spares.close()
}

// post is the open connections of one copy.
type post struct {
	mu   sync.Mutex
	pids []string
}

func (p *post) add(conn *postgres.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.pids = append(p.pids, fmt.Sprint(conn.PID()))
}

func (p *post) remove(conn *postgres.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.pids = slices.DeleteFunc(p.pids, func(pid string) bool { return pid == fmt.Sprint(conn.PID()) })
}

// watch returns a context that ends with ErrInTheWay once one of the post's connections is.
func (l *Lookout) watch(parent context.Context) (context.Context, *post) {
	ctx, cancel := context.WithCancelCause(parent)
	p := &post{}
	l.running.Go(func() {
		for sleep(ctx, lookoutInterval) == nil {
			if l.isInTheWay(ctx, p) {
				cancel(ErrInTheWay)
			}
		}
	})
	return ctx, p
}

func (l *Lookout) isInTheWay(ctx context.Context, p *post) bool {
	p.mu.Lock()
	pids := strings.Join(p.pids, ", ")
	p.mu.Unlock()
	if pids == "" {
		return false
	}
	// A question that is cut short would cost the shared session its connection.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), questionTimeout)
	defer cancel()
	var answer struct{ Blocking bool }
	err := l.session.Do(ctx, func(conn *postgres.Conn) error {
		return conn.Get(ctx, &answer, `SELECT true AS blocking FROM pg_locks
			WHERE CASE WHEN NOT granted AND locktype = 'relation' THEN pg_blocking_pids(pid) && ARRAY[`+pids+`] END`)
	})
	return err == nil && answer.Blocking
}
