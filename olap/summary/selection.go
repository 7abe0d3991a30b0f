package summary

import (
	"math/bits"
	"slices"
	"strconv"

	"github.com/yoda-proxy/yoda/internal/pg/datetime"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/olap/summary/shape"
)

// selection has the buckets that a read's moving conditions let through.
type selection map[*bucket]mask

// selector applies those conditions.
type selector struct {
	*recipe
	// bySlice are those that do not read the clock.
	bySlice, byBucket []sieve
	// point is the key of the one slice that can pass, if they say so.
	point []byte
	// cuts are by day, for the days whose buckets they would divide.
	cuts map[int64][]int64
	// key is the same for reads that differ only in their cuts.
	key string
	// row has the values of the subjects.
	row []pgtypes.Value
}

// sieve is a condition, with the bits that it clears where it does not hold.
type sieve struct {
	holds  test
	clears mask
}

func newSelector(frame *eval.Frame, r *recipe, a *shape.Aggregation) (*selector, error) {
	s := &selector{recipe: r, cuts: map[int64][]int64{}, row: make([]pgtypes.Value, len(a.Subjects))}
	compile := &compiler{frame: frame}
	for _, subject := range a.Subjects {
		compile.inputs = append(compile.inputs, subject.Column)
	}
	for i := range a.Conditions {
		c := &a.Conditions[i]
		if !r.moving[i] {
			continue
		}
		next := sieve{compile.test(c.Test), everything}
		if c.Measure != shape.Everywhere {
			next.clears = 2 << c.Measure
		}
		if slices.Contains(c.Subjects, r.clock) {
			s.byBucket = append(s.byBucket, next)
		} else {
			s.bySlice, s.key = append(s.bySlice, next), s.key+c.Values
		}
		for _, cut := range c.Cuts {
			if start := floorTo(cut.At, day); cut.Subject == r.clock && start != cut.At && start >= max(r.floor, datetime.MinTimestamp) && start < datetime.EndTimestamp {
				s.cuts[start] = append(s.cuts[start], cut.At)
			}
		}
	}
	if point := r.pointOf(a); point != nil {
		s.point = r.appendSliceKey(nil, point)
	}
	return s, compile.err
}

// pointOf returns nil unless an aggregation asks for just one value of each dim.
func (r *recipe) pointOf(a *shape.Aggregation) (dims []pgtypes.Value) {
	for _, subject := range r.dims {
		at := slices.IndexFunc(a.Conditions, func(c shape.Condition) bool {
			op, _, isBound := c.Bound()
			return isBound && op == plan.Equal && c.Measure == shape.Everywhere && c.Subjects[0] == subject
		})
		if at < 0 {
			return nil
		}
		_, value, _ := a.Conditions[at].Bound()
		dims = append(dims, value)
	}
	return dims
}

func (s *selector) sift(sieves []sieve, taken mask) (mask, error) {
	for i := 0; i < len(sieves) && taken != 0; i++ {
		if holds, err := sieves[i].holds(s.row); err != nil {
			return 0, err
		} else if !holds {
			taken &^= sieves[i].clears
		}
	}
	return taken, nil
}

// choose adds a cube's buckets, and returns how many. The days that are cut are left to their edges.
func (s *selector) choose(c *cube, chosen selection) (added int, err error) {
	candidates, had := c.slices, len(chosen)
	if s.point != nil {
		if candidates = (map[string]*slice{}); c.slices[string(s.point)] != nil {
			candidates[""] = c.slices[string(s.point)]
		}
	}
	for _, slice := range candidates {
		for i, subject := range s.dims {
			s.row[subject] = slice.dims[i]
		}
		whole, err := s.sift(s.bySlice, everything)
		if err != nil {
			return 0, err
		} else if whole == 0 {
			continue
		}
		for _, b := range slice.buckets {
			if s.clock >= 0 {
				s.row[s.clock] = b.clock()
			}
			if taken, err := s.sift(s.byBucket, whole); err != nil {
				return 0, err
			} else if taken != 0 && (c.edge != nil || s.cuts[b.start] == nil) {
				chosen[b] = taken
			}
		}
	}
	return len(chosen) - had, nil
}

// rollupKey keeps apart periods of quite different lengths, so that each moves only a little from read to read.
func (s *selector) rollupKey(days int, top *shape.Top) string {
	return strconv.Itoa(bits.Len(uint(days+2))) + " " + s.key + top.Key
}
