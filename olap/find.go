package olap

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/yoda-proxy/yoda/internal/engine/duck"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/olap/summary"
)

// A scan for one key in one block costs about as much as reading this many rows for any number of keys.
const rowsPerProbe = 100_000

func (s summaryStore) LastVersion() int64 { return s.counter.Last() }

func (s summaryStore) Keys(ctx context.Context, table int) (pgtypes.Rows, error) {
	return s.read(table, func(conn *duck.Conn, t *Table) (*duck.Rows, error) {
		sql := fmt.Sprintf("SELECT %s_seq FROM %s", each(t.identity(), "@"), t.live())
		return conn.Query(ctx, sql, append(at(t.types(), t.KeyPositions()), pgtypes.Int8))
	})
}

func (s summaryStore) Find(ctx context.Context, table int, by []int, sought []summary.Sought, columns []int, limit int) (pgtypes.Rows, error) {
	return s.read(table, func(conn *duck.Conn, t *Table) (*duck.Rows, error) {
		all, types := fmt.Sprintf("SELECT %s FROM %s l", each(at(t.Stored, columns), "l.@"), t.live()), at(t.types(), columns)
		if by == nil {
			return conn.Query(ctx, all, types)
		}
		sql, err := t.finding(ctx, conn, all, by, sought)
		if err != nil {
			return nil, err
		} else if !slices.Equal(by, t.KeyPositions()) {
			sql += fmt.Sprint(" LIMIT ", limit)
		}
		return conn.QueryWhole(ctx, sql, types) // Streaming so few rows takes twice as long.
	})
}

func (s summaryStore) read(table int, query func(*duck.Conn, *Table) (*duck.Rows, error)) (pgtypes.Rows, error) {
	t := s.published.Load().byID[table]
	if t == nil {
		return nil, pgerr.Unsupported("reading a table that has left the mirror")
	}
	conn, err := s.db.Load().Connect()
	if err != nil {
		return nil, err
	}
	rows, err := query(conn, t)
	if err != nil {
		conn.Close()
		return nil, err
	}
	return result{Rows: rows, snapshot: &Snapshot{conn: conn}}, nil
}

func at[T any](all []T, positions []int) (picked []T) {
	for _, position := range positions {
		picked = append(picked, all[position])
	}
	return picked
}

// finding narrows a query of all rows. A few keys get a scan each, which skips the blocks that cannot have its own.
func (t *Table) finding(ctx context.Context, conn *duck.Conn, all string, by []int, sought []summary.Sought) (string, error) {
	columns, types := at(t.Stored, by), at(t.types(), by)
	for i, column := range columns {
		if types[i].IsInteger() && column.Rep != duck.Text { // The key may come from a wider column.
			columns[i].Rep = duck.RepOf(pgtypes.Int8)
		}
	}
	sought = slices.DeleteFunc(slices.Clone(sought), func(s summary.Sought) bool { return !holds(columns, s.Key) })
	few := int64(2)
	if len(sought) > 0 && sought[0].Span != (summary.Span{}) {
		few += t.Rows / rowsPerProbe
	}
	if len(sought) == 0 || int64(len(sought)) > few {
		keys := make([][]pgtypes.Value, len(sought))
		for i, s := range sought {
			keys[i] = s.Key
		}
		return all + " SEMI JOIN sought s ON " + compare(columns, "l", "=", "s"), lend(ctx, conn, "sought", columns, types, keys)
	}
	scans := make([]string, len(sought))
	for i, s := range sought {
		var terms []string
		if s.Span != (summary.Span{}) {
			terms = append(terms, fmt.Sprintf("_seq BETWEEN %d AND %d", s.First, s.Last))
		}
		for place, column := range columns {
			literal := column.Rep.Literal(types[place], s.Key[place])
			if column.Rep.Form == duck.FormInt64 {
				literal = strconv.FormatInt(s.Key[place].Int(), 10)
			}
			terms = append(terms, column.Name+" = "+literal)
		}
		scans[i] = all + " WHERE " + strings.Join(terms, " AND ")
	}
	return strings.Join(scans, " UNION ALL "), nil
}
