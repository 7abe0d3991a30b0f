package oltp

import (
	"context"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
)

// snapshot is a pooled connection, held by a transaction or by open results of one session.
type snapshot struct {
	pool    *readerPool
	conn    *connection
	schema  *schema
	anchor  *sqlite.Stmt
	holders int
}

// borrow takes a connection without starting a transaction, for a query that reads no table.
func (s *Store) borrow(ctx context.Context) (*snapshot, error) {
	conn, err := s.readers.get(ctx)
	if err != nil {
		return nil, err
	}
	return &snapshot{pool: &s.readers, conn: conn, schema: s.currentSchema(), holders: 1}, nil
}

// openSnapshot starts reading a state that is durable, and that its schema describes.
func (s *Store) openSnapshot(ctx context.Context) (*snapshot, error) {
	for {
		if err := s.log.err(); err != nil {
			return nil, err
		}
		view, err := s.borrow(ctx)
		if err != nil {
			return nil, err
		}
		cookie, err := view.begin()
		raced := s.published.Load() != view.schema
		if err == nil && !raced && cookie == view.schema.cookie {
			if err = s.log.await(ctx); err == nil {
				return view, nil
			}
		}
		view.release()
		if err == nil && !raced {
			// Any write transaction starts by following other programs' schema changes.
			err = s.update(ctx, func(*writeTx) error { return nil })
		}
		if err != nil {
			return nil, err
		}
	}
}

// begin holds a read transaction open by an unfinished statement, which saves two others: BEGIN and COMMIT.
func (s *snapshot) begin() (cookie int64, err error) {
	if s.anchor, err = s.conn.Cached(cookieSQL); err != nil {
		return 0, err
	}
	row, err := s.anchor.Pause(context.Background())
	if err != nil {
		return 0, err
	}
	return row[0].Int(), nil
}

func (s *snapshot) share() *snapshot {
	s.holders++
	return s
}

func (s *snapshot) release() {
	if s.holders--; s.holders > 0 {
		return
	}
	if s.anchor != nil {
		s.anchor.Reset()
	}
	s.pool.put(s.conn)
}
