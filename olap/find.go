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
)

// maxSpelledKeys is the most keys that get a scan each, which skips all blocks whose range lacks its key. More share one scan.
const maxSpelledKeys = 6

// Find implements summary.Store.
func (s summaryStore) Find(ctx context.Context, table int, by []int, keys [][]pgtypes.Value, columns []int) (pgtypes.Rows, error) {
	t := s.published.Load().byID[table]
	if t == nil || len(t.Stored) <= slices.Max(slices.Concat(by, columns, []int{0})) {
		return nil, pgerr.Unsupported("reading a table that has left the mirror")
	}
	conn, err := s.db.Load().Connect()
	if err != nil {
		return nil, err
	}
	var rows pgtypes.Rows
	sql, err := t.finding(ctx, conn, by, keys, columns)
	if err == nil {
		rows, err = conn.Query(ctx, sql, at(t.types(), columns))
	}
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

func (t *Table) finding(ctx context.Context, conn *duck.Conn, by []int, keys [][]pgtypes.Value, columns []int) (string, error) {
	all := fmt.Sprintf("SELECT %s FROM %s l", each(at(t.Stored, columns), "l.@"), t.live())
	if by == nil {
		return all, nil
	}
	sought, types := at(t.Stored, by), at(t.types(), by)
	for i, column := range sought {
		if types[i].IsInteger() && column.Rep != duck.Text { // The key may come from a wider column.
			sought[i].Rep = duck.RepOf(pgtypes.Int8)
		}
	}
	keys = slices.DeleteFunc(slices.Clone(keys), func(key []pgtypes.Value) bool { return !holds(sought, key) })
	if len(keys) == 0 || len(keys) > maxSpelledKeys {
		return all + " SEMI JOIN sought s ON " + compare(sought, "l", "=", "s"), lend(ctx, conn, "sought", sought, types, keys)
	}
	scans := make([]string, len(keys))
	for i, key := range keys {
		scans[i] = all + " WHERE true"
		for place, column := range sought {
			literal := column.Rep.Literal(types[place], key[place])
			if column.Rep.Form == duck.FormInt64 {
				literal = strconv.FormatInt(key[place].Int(), 10)
			}
			scans[i] += " AND l." + column.Name + " = " + literal
		}
	}
	return strings.Join(scans, " UNION ALL "), nil
}
