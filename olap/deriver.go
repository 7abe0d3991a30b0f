package olap

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/derive"
)

const (
	// leastDerivedRows is the size below which Go computes a table's rows about as fast as a query starts.
	leastDerivedRows = 4096
	maxNeeds         = 4096
	// A column is built once queries have lost this much for each row of its table, or a tenth of it before yoda.sync().
	worthPerRow = 40 * time.Nanosecond
	// leastSaving is what a run on a large table must have lost to count.
	leastSaving = 500 * time.Microsecond
	// maxMisfits is how often a column is built again in a wider form.
	maxMisfits = 3
	// A column gives way to a new one after it has been unused for idleTime, and is dropped after disuseTime. That spares weekly reports.
	idleTime, disuseTime = 10 * time.Minute, 8 * 24 * time.Hour
	// lookAgain is how often the deriver looks for columns that merges have left behind.
	lookAgain = time.Second
)

// deriver decides which derived columns there should be, and builds them beside capture.
type deriver struct {
	mirror *Mirror
	opened time.Time
	wake   chan struct{}
	// turn is held by whoever builds. hurried counts the calls of FinishDerived that wait for it.
	turn    chan struct{}
	hurried atomic.Int32
	// busyUntil is when capture will have been quiet for long enough, in Unix nanoseconds.
	busyUntil atomic.Int64

	mu    sync.Mutex
	needs *lru.Cache[needKey, *need]
}

type needKey struct {
	table   int
	formula string
}

// need is what queries have shown of one formula.
type need struct {
	formula *derive.Formula
	// lost is the time that they have spent without the column, in that many runs. past is set once one of them read history.
	lost            time.Duration
	runs            int
	tentative, past bool
	used            time.Time
	// misfits are results that earlier columns had no place for. outgrown names the latest such column.
	misfits  []pgtypes.Value
	outgrown string
	// restUntil keeps a column that could not be built from being tried again at once.
	restUntil time.Time
}

func newDeriver(m *Mirror) *deriver {
	d := &deriver{mirror: m, opened: time.Now(), wake: make(chan struct{}, 1), turn: make(chan struct{}, 1)}
	d.needs, _ = lru.New[needKey, *need](maxNeeds) // It fails only on a size below one.
	return d
}

// wisher returns duck.Layout.Wish for a scan.
func (d *deriver) wisher(t *Table, past bool) func(*derive.Formula, bool, time.Duration) {
	return func(formula *derive.Formula, tentative bool, saving time.Duration) {
		d.mu.Lock()
		defer d.mu.Unlock()
		key := needKey{t.ID, formula.Key}
		n, known := d.needs.Get(key)
		if !known {
			n = &need{tentative: tentative}
			d.needs.Add(key, n)
		}
		n.formula, n.used, n.past = formula, time.Now(), n.past || past
		if saving >= min(leastSaving, worthPerRow*time.Duration(t.Rows)) {
			n.lost, n.runs = n.lost+saving, n.runs+1
			select {
			case d.wake <- struct{}{}:
			default:
			}
		}
	}
}

// update changes a need, if it is still known.
func (d *deriver) update(table int, formula string, change func(*need)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if n, known := d.needs.Peek(needKey{table, formula}); known {
		change(n)
	}
}

// formula is nil for a column that no query has shown since the start.
func (d *deriver) formula(table int, key string) (formula *derive.Formula) {
	d.update(table, key, func(n *need) { formula = n.formula })
	return formula
}

func (d *deriver) lastUse(table int, key string) time.Time {
	used := d.opened
	d.update(table, key, func(n *need) { used = n.used })
	return used
}

func (d *deriver) noteMisfit(table int, c *computation) {
	d.update(table, c.Key, func(n *need) {
		if n.outgrown != c.Name {
			n.outgrown, n.misfits = c.Name, append(n.misfits, *c.misfit)
		}
	})
}

// noteMerge has the deriver give way to capture that is working hard.
func (d *deriver) noteMerge(versions int) {
	const many, quiet = 5000, 3 * time.Second
	if versions >= many {
		d.busyUntil.Store(time.Now().Add(quiet).UnixNano())
	}
}

func (n *need) isHopeless() bool {
	return len(n.misfits) > maxMisfits || len(n.misfits) > 0 && (n.formula.Result.OID != pgtypes.NumericOID || slices.Contains(n.misfits, pgtypes.Null))
}

// isDue reports whether a need is to be met now. column is nil if the table has none for it.
// While capture is quiet, a column is filled up again before any query misses it.
func (n *need) isDue(t *Table, column *derivedColumn, hurried, quiet bool) bool {
	worth := worthPerRow * time.Duration(t.Rows)
	switch {
	case column != nil && column.Name == n.outgrown:
		return true
	case n.isHopeless() || time.Now().Before(n.restUntil):
		return false
	case column == nil && hurried:
		return n.lost > worth/10
	case column == nil:
		return n.lost > worth && (!n.tentative || n.runs > 1)
	case column.Whole && (column.WholePast || !n.past):
		return false
	}
	return n.lost > 0 || !hurried && quiet && time.Since(n.used) < idleTime
}

// due returns copies of the needs that are to be met now, by table, the costliest first.
func (d *deriver) due(hurried bool) map[int][]need {
	set, due := d.mirror.published.Load(), map[int][]need{}
	quiet := time.Now().UnixNano() > d.busyUntil.Load()
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, key := range d.needs.Keys() {
		n, _ := d.needs.Peek(key)
		if t := set.byID[key.table]; t != nil && t.State == Ready && n.isDue(t, findDerived(set.derived[t.ID], key.formula), hurried, quiet) {
			due[t.ID] = append(due[t.ID], *n)
		}
	}
	for _, needs := range due {
		slices.SortFunc(needs, func(a, b need) int { return int(b.lost - a.lost) })
	}
	return due
}

func findDerived(columns []derivedColumn, key string) *derivedColumn {
	if at := slices.IndexFunc(columns, func(d derivedColumn) bool { return d.Key == key }); at >= 0 {
		return &columns[at]
	}
	return nil
}

// run builds in the background until ctx ends.
func (d *deriver) run(ctx context.Context) {
	for {
		var later <-chan time.Time
		if len(d.mirror.published.Load().derived) > 0 {
			later = time.After(lookAgain)
		}
		select {
		case <-ctx.Done():
			return
		case <-d.wake:
		case <-later:
		}
		_ = d.work(ctx, false) // It fails only when ctx ends.
	}
}

// FinishDerived returns once the derived columns that queries have waited for are whole, as far as they can be.
func (m *Mirror) FinishDerived(ctx context.Context) error {
	if len(m.deriver.due(true)) == 0 {
		return nil
	}
	m.deriver.hurried.Add(1)
	defer m.deriver.hurried.Add(-1)
	return m.deriver.work(ctx, true)
}

func (d *deriver) work(ctx context.Context, hurried bool) error {
	select {
	case d.turn <- struct{}{}:
		defer func() { <-d.turn }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	// A column that turns out too narrow is built again in the next round.
	for round, again := 0, true; again && round <= maxMisfits; round++ {
		due := d.due(hurried)
		for id, columns := range d.mirror.published.Load().derived {
			if due[id] == nil && slices.ContainsFunc(columns, func(c derivedColumn) bool { return d.isDisused(id, c) }) {
				due[id] = []need{}
			}
		}
		again = false
		for _, id := range slices.Sorted(maps.Keys(due)) {
			b := &build{deriver: d, id: id, needs: due[id], hurried: hurried}
			b.conclude(ctx, b.run(ctx))
			if again = again || b.outgrown; ctx.Err() != nil {
				return context.Cause(ctx)
			}
		}
	}
	return nil
}

func (d *deriver) isDisused(table int, column derivedColumn) bool {
	return time.Since(d.lastUse(table, column.Key)) > disuseTime
}
