package duck

import (
	"math"
	"math/bits"
	"slices"

	"github.com/yoda-proxy/yoda/internal/engine/duck/driver"

	capi "github.com/duckdb/duckdb-go-bindings"
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// Picker finds values by their place in ascending order, among some rows of a vector, without sorting or converting the rest.
type Picker struct {
	vector     Vector
	start, end int
	// keys are those of the rows that are not NULL. settled are the places, in order, whose keys are where a sort would put them.
	keys    []int64
	settled []int
	window  [SkipRows]pgtypes.Value
}

var errLongInterval = pgerr.Unsupported("ordering intervals of over 290,000 years on the mirror")

// Load takes the rows from start up to end of a vector of numbers, times or intervals, and returns how many are not NULL.
func (p *Picker) Load(vector Vector, start, end int) (count int, err error) {
	p.vector, p.start, p.end, p.settled = vector, start, end, p.settled[:0]
	p.keys = slices.Grow(p.keys[:0], end-start)
	for row := start; row < end; row++ {
		if !vector.IsNull(row) {
			key, exact := p.vector.orderKey(row)
			if !exact {
				return 0, errLongInterval
			}
			p.keys = append(p.keys, key)
		}
	}
	return len(p.keys), nil
}

// orderKey orders as Postgres does: NaN last, and a month as 30 days.
func (v *Vector) orderKey(row int) (key int64, exact bool) {
	switch v.storage {
	case capi.TypeDouble:
		return floatKey(*driver.Cell[float64](v.data, row)), true
	case capi.TypeFloat:
		return floatKey(float64(*driver.Cell[float32](v.data, row))), true
	case capi.TypeInterval:
		const microsPerDay, mostDays = 86400e6, 1 << 25
		span := driver.Cell[interval](v.data, row)
		days := int64(span.months)*30 + int64(span.days)
		return days*microsPerDay + span.micros, max(days, -days) < mostDays && max(span.micros, -span.micros-1) < 1<<62
	case capi.TypeDate:
		return int64(*driver.Cell[int32](v.data, row)), true
	case capi.TypeTime, capi.TypeTimestamp:
		return *driver.Cell[int64](v.data, row), true
	}
	return int64(v.integer(row).lo), true
}

func floatKey(f float64) int64 {
	if math.IsNaN(f) {
		return math.MaxInt64
	}
	return mirrorNegative(int64(math.Float64bits(f)))
}

// Nth returns the value at a place below Load's count.
func (p *Picker) Nth(t pgtypes.Type, place int) (pgtypes.Value, error) {
	at, known := slices.BinarySearch(p.settled, place)
	if !known {
		low, high := 0, len(p.keys)
		if at > 0 {
			low = p.settled[at-1] + 1
		}
		if at < len(p.settled) {
			high = p.settled[at]
		}
		settle(p.keys[low:high], place-low)
		p.settled = slices.Insert(p.settled, at, place)
	}
	wanted := p.keys[place]
	if p.vector.storage == capi.TypeDouble && wanted != math.MaxInt64 {
		return pgtypes.FloatValue(math.Float64frombits(uint64(mirrorNegative(wanted)))), nil
	}
	for row := p.start; row < p.end; row++ {
		if key, _ := p.vector.orderKey(row); key == wanted && !p.vector.IsNull(row) {
			near := p.vector.Skip(row - row%SkipRows)
			err := near.Read(t, p.window[:row%SkipRows+1])
			return p.window[row%SkipRows], err
		}
	}
	return pgtypes.Null, pgerr.New(codes.Internal, "a percentile's value is not among its rows")
}

// mirrorNegative turns a float's bits into an integer of the same order, and back.
func mirrorNegative(n int64) int64 { return n ^ n>>63&math.MaxInt64 }

// settle moves the key that a sort would put at a place there, with none greater before it and none less after it.
func settle(keys []int64, place int) {
	const few = 16
	// Bad pivots end in a sort, so the time stays within n log n.
	for tries := 2 * bits.Len(uint(len(keys))); len(keys) > few && tries > 0; tries-- {
		if place == 0 {
			least := slices.Index(keys, slices.Min(keys))
			keys[0], keys[least] = keys[least], keys[0]
			return
		}
		a, b, c := keys[len(keys)/4], keys[len(keys)/2], keys[len(keys)/4*3]
		pivot := max(min(a, b), min(max(a, b), c))
		less := 0
		if pivot > math.MinInt64 {
			less = gather(keys, pivot-1)
		}
		if place < less {
			keys = keys[:less]
			continue
		}
		equal := less + gather(keys[less:], pivot)
		if place < equal {
			return
		}
		keys, place = keys[equal:], place-equal
	}
	slices.Sort(keys)
}

// gather moves the keys up to a limit to the front, and counts them. Its loop has no branch to mispredict.
func gather(keys []int64, limit int64) (count int) {
	for i, key := range keys {
		keys[i], keys[count] = keys[count], key
		step := 0
		if key <= limit {
			step = 1
		}
		count += step
	}
	return count
}
