package shadow

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// maxAnswer bounds the bytes of one answer that are held for comparing. Each value costs valueOverhead beside its text.
const maxAnswer, valueOverhead = 8 << 20, 24

// Null stands for NULL in a row. No value's text has a zero byte.
const Null = "\x00"

// Answer is an engine's rows as the client would get them in text.
type Answer struct {
	rows [][]string
	size int
}

// Add appends a row, unless the answer is too large already.
func (a *Answer) Add(row []string) {
	if a.tooLarge() {
		return
	}
	a.rows = append(a.rows, row)
	for _, text := range row {
		a.size += len(text) + valueOverhead
	}
	a.size += valueOverhead
}

func (a *Answer) tooLarge() bool { return a.size > maxAnswer }

// Collect adds rows with those columns, and closes them.
func (a *Answer) Collect(rows pgtypes.Rows, columns []*plan.Column, env *pgtypes.Env) error {
	defer rows.Close()
	for !a.tooLarge() {
		values, err := rows.Next()
		if values == nil || err != nil {
			return err
		}
		row := make([]string, len(columns))
		for i, column := range columns {
			if row[i] = Null; !values[i].IsNull() {
				row[i] = pgtypes.Format(env, column.T, values[i])
			}
		}
		a.Add(row)
	}
	return nil
}

// agree reports whether two answers could both be right. Rows that tie in the query's order may come in any order,
// and where LIMIT or OFFSET cuts through a tie, any of them may be left out.
func (f form) agree(a, b *Answer) bool {
	if len(a.rows) != len(b.rows) {
		return false
	}
	start := 0
	for i, row := range a.rows {
		if !f.equal(f.order, row, b.rows[i]) {
			return false
		}
		end := i + 1
		if end < len(a.rows) && f.equal(f.order, row, a.rows[end]) {
			continue
		}
		cut := start == 0 && f.skips || end == len(a.rows) && int64(end) >= f.limit
		if !cut && !f.sameRows(a.rows[start:end], b.rows[start:end]) {
			return false
		}
		start = end
	}
	return true
}

func (f form) sameRows(a, b [][]string) bool {
	return slices.EqualFunc(f.sorted(a), f.sorted(b), func(x, y []string) bool { return f.equal(f.columns, x, y) })
}

func (f form) sorted(rows [][]string) [][]string {
	return slices.SortedFunc(slices.Values(rows), func(x, y []string) int {
		for _, c := range f.columns {
			order := cmp.Compare(c.folded(x[c.at]), c.folded(y[c.at]))
			if c.tolerance > 0 {
				order = cmp.Compare(number(x[c.at]), number(y[c.at]))
			}
			if order != 0 {
				return order
			}
		}
		return 0
	})
}

func (form) equal(columns []column, x, y []string) bool {
	return !slices.ContainsFunc(columns, func(c column) bool { return !c.equal(x[c.at], y[c.at]) })
}

func (c column) folded(text string) string {
	if c.casing == nil {
		return text
	}
	return c.casing.Lower(text)
}

func (c column) equal(x, y string) bool {
	if x == y || c.tolerance == 0 {
		return c.folded(x) == c.folded(y)
	}
	a, b := number(x), number(y)
	return !math.IsInf(a-b, 0) && math.Abs(a-b) <= c.tolerance*max(math.Abs(a), math.Abs(b), 1)
}

// number reads a float. NULL reads as NaN, which equals nothing.
func number(text string) float64 {
	n, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return math.NaN()
	}
	return n
}
