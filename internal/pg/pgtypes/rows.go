package pgtypes

import "unsafe"

// Rows is a stream of rows.
type Rows interface {
	// Next returns the next row, or nil at the end. The slice is valid until the next call; its values stay valid.
	Next() ([]Value, error)
	// Close frees the stream. It may be called more than once.
	Close()
}

// RowsFunc is a stream that has nothing to free.
type RowsFunc func() ([]Value, error)

// Next calls f.
func (f RowsFunc) Next() ([]Value, error) { return f() }

// Close does nothing.
func (RowsFunc) Close() {}

// RowsOf streams rows that are already in memory.
func RowsOf(rows ...[]Value) Rows {
	return RowsFunc(func() ([]Value, error) {
		if len(rows) == 0 {
			return nil, nil
		}
		row := rows[0]
		rows = rows[1:]
		if row == nil {
			row = []Value{}
		}
		return row, nil
	})
}

// Collect reads a stream to its end and closes it.
func Collect(rows Rows) ([][]Value, error) {
	defer rows.Close()
	var all [][]Value
	for {
		row, err := rows.Next()
		if row == nil || err != nil {
			return all, err
		}
		all = append(all, append([]Value{}, row...))
	}
}

// RowSize is how many bytes a row takes in memory.
func RowSize(row []Value) (bytes int) {
	for _, v := range row {
		bytes += int(unsafe.Sizeof(v)) + len(v.Text())
	}
	return bytes
}
