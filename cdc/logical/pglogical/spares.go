package pglogical

import (
	"context"
	"sync"
	"time"

	"github.com/yoda-proxy/yoda/internal/engine/postgres"
)

const maxSpares, spareLife = 3, 250 * time.Millisecond

// spares passes connections from one copy to the next, since a new backend costs the source more than a small table does.
type spares struct {
	source *postgres.Source

	mu     sync.Mutex
	conns  []*postgres.Conn
	expiry *time.Timer
}

func (s *spares) take(ctx context.Context) (*postgres.Conn, error) {
	s.mu.Lock()
	var conn *postgres.Conn
	if last := len(s.conns) - 1; last >= 0 {
		conn, s.conns = s.conns[last], s.conns[:last]
	}
	s.mu.Unlock()
	if conn == nil {
		return s.source.Connect(ctx)
	}
	if conn.Run(ctx, "SELECT") != nil { // Its end must not count against the table.
		conn.Close()
		return s.take(ctx)
	}
	return conn, nil
}

// keep ends the connection's transaction, one way or the other.
func (s *spares) keep(conn *postgres.Conn) {
	ctx, cancel := context.WithTimeout(context.Background(), spareLife)
	defer cancel()
	usable := conn.Run(ctx, "ROLLBACK") == nil
	s.mu.Lock()
	defer s.mu.Unlock()
	if !usable || len(s.conns) == maxSpares {
		conn.Close()
		return
	}
	if s.conns = append(s.conns, conn); s.expiry != nil {
		s.expiry.Stop()
	}
	s.expiry = time.AfterFunc(spareLife, s.close)
}

func (s *spares) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, conn := range s.conns {
		conn.Close()
	}
	s.conns = nil
}
