package oltp

import (
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/pg/spool"
)

var errCursorRolledBack = pgerr.New(codes.InvalidCursorState, "the transaction of this result was rolled back")

// cursor is a query's open result.
type cursor struct {
	rows pgtypes.Rows
	// err follows the rows.
	err error
	// release frees the connection. It is nil once rows no longer needs one.
	release func()
	// fetching is set during Next, when the query may call back into its session.
	fetching bool
}

func (c *cursor) Next() ([]pgtypes.Value, error) {
	c.fetching = true
	row, err := c.rows.Next()
	c.fetching = false
	if row != nil {
		return row, nil
	}
	if err != nil {
		c.err = err
	}
	c.Close()
	return nil, c.err
}

func (c *cursor) Close() { c.replace(noRows) }

var noRows = pgtypes.RowsOf()

func (c *cursor) replace(rows pgtypes.Rows) {
	c.rows.Close()
	c.rows = rows
	if release := c.release; release != nil {
		c.release = nil
		release()
	}
}

// writerCursor wraps rows that come from the writer, which shows changes as they are made and passes to
// other sessions. So the session keeps track of them.
func (s *Session) writerCursor(rows pgtypes.Rows) *cursor {
	c := &cursor{rows: rows}
	s.use()
	c.release = func() {
		s.cursors = slices.DeleteFunc(s.cursors, func(other *cursor) bool { return other == c })
		s.leave()
	}
	s.cursors = append(s.cursors, c)
	return c
}

// detachCursors reads open results to their ends, before the writer's state changes under them.
func (s *Session) detachCursors() {
	for _, c := range slices.Clone(s.cursors) {
		if !c.fetching {
			c.fetching = true
			rest, err := spool.Of(c.rows)
			c.fetching, c.err = false, err
			c.replace(rest.Consume())
		}
	}
}

// DetachResults lets the open results outlast a rollback.
func (s *Session) DetachResults() { s.detachCursors() }

func (s *Session) breakCursors() {
	for _, c := range slices.Clone(s.cursors) {
		c.err = errCursorRolledBack
		c.Close()
	}
}
