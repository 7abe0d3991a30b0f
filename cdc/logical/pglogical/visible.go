package pglogical

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/yoda-proxy/yoda/internal/engine/postgres"
)

// stallPatience is how long a commit may take to become visible before those who wait for the mirror are told.
const stallPatience = time.Second

const maxVisiblePoll = 50 * time.Millisecond

var errInvisible = errors.New("a commit waits for a synchronous standby, and the source does not show it yet")

// Unseen is a set of committed transactions. A commit reaches the stream a little before other sessions see it, and long
// before if it waits for a standby. It is safe for concurrent use.
type Unseen struct {
	mu   sync.Mutex
	xids []uint32
}

// Add notes a transaction.
func (u *Unseen) Add(xid uint32) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.xids = append(u.xids, xid)
}

// List returns a copy of the set.
func (u *Unseen) List() []uint32 {
	u.mu.Lock()
	defer u.mu.Unlock()
	return slices.Clone(u.xids)
}

func (u *Unseen) isEmpty() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return len(u.xids) == 0
}

// Saw tells the stream what a session of the source has found.
func (s *Stream) Saw(now postgres.Moment) {
	s.synchronous.Store(now.Synchronous)
	s.Unseen.mu.Lock()
	defer s.Unseen.mu.Unlock()
	s.Unseen.xids = slices.DeleteFunc(s.Unseen.xids, now.Includes)
}

// AwaitVisible returns once the source shows all of Unseen, and calls stalled while that takes long. It asks at least
// once although ctx has ended, so that a run can commit as it ends.
func (s *Stream) AwaitVisible(ctx context.Context, session *postgres.Session, stalled func(error)) error {
	for start := time.Now(); !s.Unseen.isEmpty(); {
		brief, cancel := context.WithTimeout(context.WithoutCancel(ctx), questionTimeout)
		err := session.Do(brief, func(conn *postgres.Conn) error {
			now, err := conn.Now(brief)
			if err == nil && now.Started == s.Server.Started {
				s.Saw(now)
			} else if err == nil {
				err = errors.New("the source has restarted")
			}
			return err
		})
		cancel()
		switch waited := time.Since(start); {
		case err != nil && s.synchronous.Load():
			return err
		case err != nil, s.Unseen.isEmpty():
			return nil // Without standbys to wait for, what the source has sent is committed for good.
		case waited > stallPatience:
			stalled(errInvisible)
		}
		if sleep(ctx, min(time.Since(start), maxVisiblePoll)) != nil {
			return errInvisible
		}
	}
	return nil
}
