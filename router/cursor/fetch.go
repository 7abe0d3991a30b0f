package cursor

import (
	"math"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/wire"
)

// far is beyond any row, and can be added to a position.
const far = math.MaxInt64 / 2

// fetch returns the rows of a FETCH or a MOVE. The cursor moves as they are read.
func (c *Cursor) fetch(node *pg.FetchStmt) (pgtypes.Rows, error) {
	distance := min(max(node.HowMany, -far), far)
	switch node.Direction {
	case pg.FetchDirection_FETCH_RELATIVE:
		return c.walk(c.position+distance, 0, 1), nil
	case pg.FetchDirection_FETCH_ABSOLUTE:
		if distance >= 0 {
			return c.walk(distance, 0, 1), nil
		}
		if err := c.checkBackward(); err != nil {
			return nil, err
		}
		_, err := c.moveTo(far)
		return c.walk(c.position+distance, 0, 1), err
	case pg.FetchDirection_FETCH_BACKWARD:
		distance = -distance
	}
	step := min(max(distance, -1), 1)
	return c.walk(c.position+step, step, max(distance*step, 1)), nil
}

// walk yields at most count rows, from row number next on, step apart.
func (c *Cursor) walk(next, step, count int64) pgtypes.Rows {
	return pgtypes.RowsFunc(func() ([]pgtypes.Value, error) {
		if count == 0 {
			return nil, nil
		}
		next, count = next+step, count-1
		return c.moveTo(next - step)
	})
}

// Count reads rows to their end.
func Count(rows pgtypes.Rows) (n int64, err error) {
	for ; ; n++ {
		if row, err := rows.Next(); row == nil || err != nil {
			return n, err
		}
	}
}

// Run carries out a FETCH, whose rows are counted as they are sent, or a MOVE, which has none.
func (c *Cursor) Run(node *pg.FetchStmt) (rows pgtypes.Rows, tag wire.Tag, err error) {
	if rows, err = c.fetch(node); err != nil || !node.Ismove {
		return rows, wire.Tag{Command: "FETCH", Counted: true}, err
	}
	moved, err := Count(rows)
	return nil, wire.Tag{Command: "MOVE", Rows: moved, Counted: true}, err
}
