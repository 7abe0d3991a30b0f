package emit

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
)

// feeder stands between an engine and an accumulator, and applies DISTINCT and ORDER BY as Postgres does.
type feeder struct {
	start func(*eval.Frame) pgfunc.Accumulator
	// programs make, of what the engine gives, width arguments and then the values of order.
	programs []eval.Program
	types    []pgtypes.Type
	width    int
	order    []term
	distinct bool
}

func (f *feeder) newGroup(frame *eval.Frame) pgfunc.Accumulator {
	if f.distinct || len(f.order) > 0 {
		return &sortedFeed{feeder: f, frame: frame}
	}
	return &directFeed{Accumulator: f.start(frame), programs: f.programs, frame: frame, row: make([]pgtypes.Value, f.width)}
}

type directFeed struct {
	pgfunc.Accumulator
	programs []eval.Program
	frame    *eval.Frame
	row      []pgtypes.Value
}

func (d *directFeed) Add(inputs []pgtypes.Value) error {
	if err := computeRow(d.frame, d.programs, inputs, d.row); err != nil {
		return err
	}
	return d.Accumulator.Add(d.row)
}

type sortedFeed struct {
	*feeder
	frame *eval.Frame
	rows  []keyedRow
}

type keyedRow struct {
	key  []byte
	args []pgtypes.Value
}

func (s *sortedFeed) Add(inputs []pgtypes.Value) error {
	row := make([]pgtypes.Value, len(s.programs))
	if err := computeRow(s.frame, s.programs, inputs, row); err != nil {
		return err
	}
	var key []byte
	for i, t := range s.order {
		key = t.appendKey(key, s.frame, row[s.width+i])
	}
	if s.distinct {
		for i, v := range row[:s.width] {
			key = term{value: value{t: s.types[i]}, use: forOrder}.appendKey(key, s.frame, v)
		}
	}
	s.rows = append(s.rows, keyedRow{key, row[:s.width]})
	return nil
}

func (s *sortedFeed) Result() (pgtypes.Value, error) {
	slices.SortStableFunc(s.rows, func(a, b keyedRow) int { return bytes.Compare(a.key, b.key) })
	accumulator := s.start(s.frame)
	for i, row := range s.rows {
		if s.distinct && i > 0 && bytes.Equal(row.key, s.rows[i-1].key) {
			continue
		}
		if err := accumulator.Add(row.args); err != nil {
			return pgtypes.Null, err
		}
	}
	return accumulator.Result()
}

// appendKey appends bytes that sort as the term sorts v.
func (t term) appendKey(key []byte, frame *eval.Frame, v pgtypes.Value) []byte {
	const nullFirst, present, nullLast = 0, 1, 2
	switch {
	case v.IsNull() && t.nullsFirst:
		return append(key, nullFirst)
	case v.IsNull():
		return append(key, nullLast)
	}
	start := len(key) + 1
	key = pgtypes.AppendKey(append(key, present), t.use.env(frame), t.t, v)
	for i := start; t.descending && i < len(key); i++ {
		key[i] = ^key[i]
	}
	return key
}

// onlyRow is the value of a scalar subquery.
type onlyRow struct {
	value pgtypes.Value
	found bool
}

func newOnlyRow(*eval.Frame) pgfunc.Accumulator { return &onlyRow{} }

func (o *onlyRow) Add(args []pgtypes.Value) error {
	if o.found {
		return pgerr.New(codes.CardinalityViolation, "more than one row returned by a subquery used as an expression")
	}
	o.value, o.found = args[0], true
	return nil
}

func (o *onlyRow) Result() (pgtypes.Value, error) { return o.value, nil }

// rowPacker joins rows into one string for rowUnpacker. A byte starts each row, so that empty rows count too.
type rowPacker struct{ packed []byte }

func newRowPacker(*eval.Frame) pgfunc.Accumulator { return &rowPacker{} }

func (r *rowPacker) Add(row []pgtypes.Value) error {
	r.packed = append(r.packed, 0)
	for _, v := range row {
		months, days, word := v.Interval()
		r.packed = append(r.packed, byte(v.Kind()))
		for _, n := range [...]int64{int64(months), int64(days), word, int64(len(v.Text()))} {
			r.packed = binary.AppendVarint(r.packed, n)
		}
		r.packed = append(r.packed, v.Text()...)
	}
	return nil
}

func (r *rowPacker) Result() (pgtypes.Value, error) { return pgtypes.TextValue(string(r.packed)), nil }

// rowUnpacker reads rows of that width, and numbers them in one more column.
func rowUnpacker(width int) func(*eval.Frame, []pgtypes.Value) (pgtypes.Rows, error) {
	return func(_ *eval.Frame, args []pgtypes.Value) (pgtypes.Rows, error) {
		packed, row := []byte(args[0].Text()), make([]pgtypes.Value, width+1)
		return pgtypes.RowsFunc(func() ([]pgtypes.Value, error) {
			if len(packed) == 0 {
				return nil, nil
			}
			packed = packed[1:]
			for i := range width {
				row[i], packed = unpackValue(packed)
			}
			row[width] = pgtypes.IntValue(row[width].Int() + 1)
			return row, nil
		}), nil
	}
}

func unpackValue(packed []byte) (v pgtypes.Value, rest []byte) {
	kind, rest := pgtypes.Kind(packed[0]), packed[1:]
	next := func() int64 {
		n, size := binary.Varint(rest)
		rest = rest[size:]
		return n
	}
	months, days, word, length := next(), next(), next(), next()
	switch kind {
	case pgtypes.KindInt:
		v = pgtypes.IntValue(word)
	case pgtypes.KindFloat:
		v = pgtypes.FloatValue(math.Float64frombits(uint64(word)))
	case pgtypes.KindInterval:
		v = pgtypes.IntervalValue(int32(months), int32(days), word)
	case pgtypes.KindText:
		v = pgtypes.TextValue(string(rest[:length]))
	}
	return v, rest[length:]
}
