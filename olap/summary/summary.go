package summary

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/olap/pending"
	"github.com/yoda-proxy/yoda/olap/summary/partial"
	"github.com/yoda-proxy/yoda/olap/summary/shape"
)

const (
	maxEdges, maxRollups = 8, 16
	// maxJournal bounds the inputs that wait for a query of the merged rows.
	maxJournal = 200_000
)

// summary is the state of one recipe, as of the pending changes that its tables have taken.
type summary struct {
	*recipe
	id int64
	// query is the shape that it was built for, and shapes are all that it is known to serve.
	query  string
	shapes []string
	ready  atomic.Bool
	source string
	tables []*tableFlow
	joins  []*joinFlow
	root   flow
	passes test
	input  func(row []pgtypes.Value) ([]pgtypes.Value, error)
	// bytes and groups are as of its last use, for those who do not hold its lock.
	bytes, groups atomic.Int64
	ledger

	mu sync.Mutex
	// failure is set once it is of no more use.
	failure error
	// whole is nil while it is being built. The edges and rollups that were used last come last.
	whole   *cube
	edges   []*cube
	rollups []*rollup
	// journal has the inputs since the last merge, from mergedAt on. Those before that are kept for the visits that are under way.
	journal          []input
	mergedAt, visits int
}

// newSummary returns one that follows the tables' changes from the last merge on. finders are those of the model's scans.
func newSummary(ctx context.Context, r *recipe, finders []*finder) (*summary, error) {
	s, scans := &summary{recipe: r, source: finders[0].table.Source}, r.model.From.Scans()
	compile := &compiler{frame: r.frame(ctx)}
	for i, scan := range scans {
		t := &tableFlow{finder: finders[i], positions: slices.Clone(finders[i].table.Key)}
		for position, column := range scan.Columns {
			if slices.Contains(r.model.Columns, column) && !slices.Contains(t.positions, position) {
				t.positions = append(t.positions, position)
			}
		}
		for _, position := range t.positions {
			t.slots, compile.inputs = append(t.slots, len(compile.inputs)), append(compile.inputs, scan.Columns[position])
		}
		t.places, s.tables = t.finder.want(t.positions), append(s.tables, t)
	}
	for _, t := range s.tables {
		t.width = len(compile.inputs)
	}
	inputs := r.address(func(clock plan.Expr) plan.Expr { return clock })
	for i := range r.measures {
		inputs = append(inputs, r.measures[i].Input())
	}
	s.root, s.passes, s.input = s.flowOf(r.model.From, compile), compile.test(r.where), compile.list(inputs)
	return s, compile.err
}

func (s *summary) flowOf(n *shape.Node, compile *compiler) flow {
	if n.Scan != nil {
		return s.tables[slices.Index(s.model.From.Scans(), n.Scan)]
	}
	j := &joinFlow{node: n, left: s.flowOf(n.Left, compile), right: s.flowOf(n.Right, compile), wanted: compile.test(n.Wanted), matches: compile.test(n.Matches)}
	for i := range n.LeftKeys {
		j.leftKeys, j.rightKeys = append(j.leftKeys, slices.Index(compile.inputs, n.LeftKeys[i])), append(j.rightKeys, slices.Index(compile.inputs, n.RightKeys[i]))
	}
	if n.Outer && n.Matches == nil && s.keyedBy(j.rightKeys) == nil {
		j.partners, j.countsPartners = partial.Tally[string]{}, true
	}
	s.joins = append(s.joins, j)
	return j
}

// keyedBy returns the table whose key is in those slots, or nil.
func (s *summary) keyedBy(slots []int) *tableFlow {
	for _, t := range s.tables {
		if slices.Equal(slots, t.slots[:len(t.finder.table.Key)]) {
			return t
		}
	}
	return nil
}

// catchUp takes in the changes that are new to it. Any failure is its end.
func (s *summary) catchUp(ctx context.Context, changes pending.Set) error {
	if s.failure == nil && slices.ContainsFunc(s.tables, func(t *tableFlow) bool { return t.isBehind(changes) }) {
		s.failure = guard(func() error { return s.step(ctx, changes) })
		s.measure()
	}
	return s.failure
}

func (s *summary) step(ctx context.Context, changes pending.Set) error {
	rows, err := s.root.step(ctx, changes)
	if err != nil {
		return err
	}
	// Rows come before others go, so that an update does not take out a greatest value that it keeps.
	var arriving, leaving []input
	for _, w := range rows {
		if passes, err := s.passes(w.row); err != nil {
			return err
		} else if !passes {
			continue
		}
		values, err := s.input(w.row)
		if err != nil {
			return err
		} else if w.rows > 0 {
			arriving = append(arriving, input{values, w.rows})
		} else {
			leaving = append(leaving, input{values, w.rows})
		}
	}
	inputs := append(arriving, leaving...)
	if s.journal = append(s.journal, inputs...); len(s.journal) > maxJournal {
		return errTooMany
	}
	for _, c := range append(slices.Clip(s.edges), s.whole) {
		if c != nil {
			if err := s.apply(c, inputs); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *summary) apply(c *cube, inputs []input) error {
	for _, in := range inputs {
		b, err := c.add(in)
		if err != nil {
			return err
		} else if b == nil {
			continue
		}
		group := string(c.key)
		for _, r := range s.rollups {
			if err := r.add(b, group, in); err != nil {
				return err
			}
		}
	}
	return nil
}

// merged follows a commit of all the changes that it has taken.
func (s *summary) merged() {
	for _, t := range s.tables {
		t.merged()
	}
	if s.mergedAt = len(s.journal); s.visits == 0 {
		s.journal, s.mergedAt = nil, 0
	}
}

func (s *summary) measure() {
	var size int64
	for _, c := range append(slices.Clip(s.edges), s.whole) {
		if c != nil {
			size += c.bytes
		}
	}
	for _, r := range s.rollups {
		size += r.bytes + r.ranking.bytes + 32*int64(len(r.selected))
	}
	for _, j := range s.joins {
		size += 64 * int64(len(j.partners))
	}
	if s.bytes.Store(size); s.whole != nil {
		s.groups.Store(int64(s.whole.cells))
	}
}
