package postgres

import (
	"context"
)

// Session is a connection that several goroutines take turns on. It connects when needed.
type Session struct {
	source *Source
	// idle holds the connection, or nil, while nobody uses it.
	idle chan *Conn
}

// NewSession does not connect yet.
func (s *Source) NewSession() *Session {
	session := &Session{source: s, idle: make(chan *Conn, 1)}
	session.idle <- nil
	return session
}

// Do lends the connection to use, which must be safe to repeat: it runs again if an old connection proves dead.
func (s *Session) Do(ctx context.Context, use func(*Conn) error) (err error) {
	var conn *Conn
	select {
	case conn = <-s.idle:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	defer func() {
		if conn != nil && (conn.IsClosed() || conn.TxStatus() != 'I') {
			conn.Close()
			conn = nil
		}
		s.idle <- conn
	}()
	if conn != nil {
		if err = use(conn); err == nil || !conn.IsClosed() || ctx.Err() != nil {
			return err
		}
	}
	if conn, err = s.source.Connect(ctx); err != nil {
		return err
	}
	return use(conn)
}

// Close waits for the connection to be free, and closes it.
func (s *Session) Close() {
	if conn := <-s.idle; conn != nil {
		conn.Close()
	}
	s.idle <- nil
}
