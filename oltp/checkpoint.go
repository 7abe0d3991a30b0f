package oltp

import (
	"context"
	"log/slog"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
)

// checkpointFrames is how many pages the log gains between checkpoints.
const checkpointFrames = 8192

// checkpointer copies the log into the database in the background. SQLite would do it inside a commit,
// for which writers and readers would both wait.
type checkpointer struct {
	due  chan struct{}
	stop context.CancelFunc
	done chan struct{}
	// lastFrames is the log's length when a checkpoint last fell due. It belongs to the holder of the write lock.
	lastFrames int
}

func (s *Store) startCheckpoints() {
	ctx, stop := context.WithCancel(context.Background())
	c := &s.checkpoints
	c.stop, c.done = stop, make(chan struct{})
	go func() {
		defer close(c.done)
		for {
			select {
			case <-ctx.Done():
				return
			case <-c.due:
			}
			if err := s.checkpoint(ctx); err != nil && ctx.Err() == nil {
				slog.Warn("checkpoint failed, so the write-ahead log keeps growing", "error", err)
			}
		}
	}()
}

func (c *checkpointer) close() {
	c.stop()
	<-c.done
}

// observe is told the log's length after each commit.
func (c *checkpointer) observe(frames int) {
	if frames < c.lastFrames {
		c.lastFrames = 0
	}
	if frames-c.lastFrames < checkpointFrames {
		return
	}
	c.lastFrames = frames
	select {
	case c.due <- struct{}{}:
	default:
	}
}

// checkpoint copies the bulk while writers carry on. The log can start over only once all of it is copied,
// so the remainder is done under the write lock.
func (s *Store) checkpoint(ctx context.Context) error {
	if s.isReplaced() {
		return errReplaced
	}
	conn, err := sqlite.Open(s.path, sqlite.OpenReadWrite)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.Exec(ctx, "PRAGMA synchronous = NORMAL; PRAGMA wal_checkpoint(PASSIVE)"); err != nil {
		return err
	}
	if err := s.acquire(ctx, nil); err != nil {
		return err
	}
	defer func() { <-s.lock }()
	// A reader that outlasts the wait leaves the log as it is until next time.
	conn.SetBusyTimeout(busyPeriod)
	return conn.Exec(ctx, "PRAGMA wal_checkpoint(RESTART)")
}
