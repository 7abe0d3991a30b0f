package olap

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/yoda-proxy/yoda/internal/engine/duck"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/temporal"
)

const (
	// sliceRows is how many places in a table are computed at once. Capture waits only while the results are stored.
	sliceRows = 61440
	// lastRows is how many rows may be computed while it waits, so that a column becomes whole although changes keep coming.
	lastRows = 4096
	// maxPasses is how often a build goes back for the rows that came meanwhile.
	maxPasses = 8
	// busyPause is how many times as long as it has worked a build pauses while capture is busy.
	busyPause = 12
	// gatePatience is how long it waits for a transaction of capture's.
	gatePatience = 30 * time.Second
)

var (
	errGaveWay      = errors.New("the build of derived columns has given way")
	errTableChanged = errors.New("the table has changed under the build of its derived columns")
)

// build meets some needs of one table. All that it has stored stays if it is stopped.
type build struct {
	*deriver
	id      int
	needs   []need
	hurried bool

	table  *Table
	writer *Writer
	reader *duck.Conn
	// outgrown is set once a column has turned out too narrow, and stored once many rows have been written.
	outgrown, stored bool
}

func (b *build) run(ctx context.Context) (err error) {
	db := b.mirror.db.Load()
	if b.table = b.mirror.published.Load().byID[b.id]; b.table == nil {
		return errTableChanged
	}
	if b.reader, err = db.Connect(); err != nil {
		return err
	}
	defer b.reader.Close()
	conn, err := db.Connect()
	if err != nil {
		return err
	}
	b.writer = newWriter(b.mirror, conn, b.table.Source).gated()
	defer b.writer.Close()
	if err = b.addColumns(ctx); err == nil {
		err = b.fill(ctx, false)
	}
	if err == nil && b.mirror.keepsHistory() {
		err = b.fill(ctx, true)
	}
	if err == nil && b.stored {
		_ = conn.Exec(ctx, "CHECKPOINT") // It compresses the new values. If a writer keeps it from that, the next one does.
	}
	return err
}

// conclude settles each need by what the table has now.
func (b *build) conclude(ctx context.Context, err error) {
	passing := ctx.Err() != nil || errors.Is(err, errGaveWay) || errors.Is(err, errTableChanged) || b.mirror.Err() != nil
	if err != nil && !passing {
		b.mirror.options.Logger.Warn("derived columns could not be built, so their queries are slower", "table", b.table.Relation.Name, "error", err)
	}
	columns := b.mirror.published.Load().derived[b.id]
	for _, wanted := range b.needs {
		column := findDerived(columns, wanted.formula.Key)
		b.update(b.id, wanted.formula.Key, func(n *need) {
			switch {
			case column != nil && column.Whole && (column.WholePast || !wanted.past):
				n.lost, n.runs = 0, 0
			case passing:
			case err != nil && column != nil:
				n.outgrown, n.restUntil = "", time.Now().Add(idleTime)
			case column == nil:
				n.lost, n.runs, n.restUntil = 0, 0, time.Now().Add(idleTime)
			}
		})
	}
}

// change runs statements in one transaction, unless the table's columns are no longer those that the build began with.
func (b *build) change(ctx context.Context, statements func(*script)) error {
	waiting, stop := context.WithTimeoutCause(ctx, gatePatience, errGaveWay)
	defer stop()
	s := &script{ctx: ctx, writer: b.writer, err: b.writer.begin(waiting)}
	now := b.mirror.published.Load().byID[b.id]
	if s.err == nil && (now == nil || now.State != Ready || now.Sharing != b.table.Sharing || !slices.Equal(now.Stored, b.table.Stored) ||
		!slices.Equal(now.Exclusions, b.table.Exclusions)) {
		s.err = errTableChanged
	}
	if s.err == nil {
		statements(s)
	}
	if s.err != nil {
		return s.err
	}
	return b.writer.commit(ctx)
}

// filling is the computations of one part of a table.
type filling struct {
	*build
	past         bool
	computations []*computation
	inputs       []duck.Column
	types        []pgtypes.Type
}

// fill makes the needed columns whole in the current rows, or in the superseded ones.
func (b *build) fill(ctx context.Context, past bool) error {
	f := b.newFilling(past)
	for pass := 0; len(f.computations) > 0 && pass < maxPasses; pass++ {
		places, err := b.reader.All(ctx, fmt.Sprintf("SELECT rowid // %d, count(*) FROM %s l WHERE %s GROUP BY 1 ORDER BY 1", sliceRows, f.part(), f.lacking()),
			pgtypes.Int8, pgtypes.Int8)
		if err != nil {
			return err
		}
		var rows int64
		for _, place := range places {
			rows += place[1].Int()
		}
		if rows <= lastRows {
			return f.finish(ctx)
		}
		for _, place := range places {
			if err := f.fillSlice(ctx, place[0].Int()*sliceRows); err != nil || len(f.computations) == 0 {
				return err
			}
		}
		b.stored = true
	}
	return nil
}

func (b *build) newFilling(past bool) *filling {
	f, columns := &filling{build: b, past: past}, slices.Clone(b.mirror.published.Load().derived[b.id])
	for _, n := range b.needs {
		d := findDerived(columns, n.formula.Key)
		if d == nil || d.Whole != past || past && (d.WholePast || !n.past) || newComputation(d, n.formula, b.table.Stored) == nil {
			continue
		}
		for i, name := range n.formula.Inputs {
			if !slices.Contains(f.inputs, duck.Column{Name: name}) {
				f.inputs, f.types = append(f.inputs, duck.Column{Name: name}), append(f.types, n.formula.Types[i])
			}
		}
		f.computations = append(f.computations, newComputation(d, n.formula, f.inputs))
	}
	return f
}

func (f *filling) part() string {
	if f.past {
		return f.table.past()
	}
	return f.table.live()
}

// lacking holds for the rows of l that are still to be computed. No period shows a tombstone.
func (f *filling) lacking() string {
	var tests []string
	for _, c := range f.computations {
		tests = append(tests, "l."+c.Note()+" IS NULL")
	}
	return "(" + strings.Join(tests, " OR ") + ") AND l._op <> 'D'"
}

// fillSlice goes by rowid only to find rows quickly. A checkpoint may move them, and the next pass then finds them.
func (f *filling) fillSlice(ctx context.Context, first int64) error {
	began, within := time.Now(), fmt.Sprintf("l.rowid >= %d AND l.rowid < %d", first, first+sliceRows)
	if err := f.compute(ctx, within); err != nil {
		return err
	}
	if err := f.change(ctx, func(s *script) { f.store(s, within, false) }); err != nil {
		return err
	}
	for resume := time.Now().Add(busyPause * time.Since(began)); !f.hurried && ctx.Err() == nil; time.Sleep(lookAgain / 50) {
		if f.deriver.hurried.Load() > 0 {
			return errGaveWay
		} else if now := time.Now(); now.After(resume) || now.UnixNano() > f.busyUntil.Load() {
			break
		}
	}
	return context.Cause(ctx)
}

// finish computes the last rows while no more can come.
func (f *filling) finish(ctx context.Context) error {
	return f.change(ctx, func(s *script) {
		count, err := f.reader.All(ctx, fmt.Sprintf("SELECT count(*) FROM %s l WHERE %s", f.part(), f.lacking()), pgtypes.Int8)
		if s.err = err; err != nil || count[0][0].Int() > 4*lastRows { // A large merge has come between.
			return
		}
		brief, cancel := context.WithTimeout(ctx, sampleTime)
		defer cancel()
		s.err = f.compute(brief, "true")
		f.store(s, "true", true)
	})
}

// compute puts the results for some rows into the writer's temporary table.
func (f *filling) compute(ctx context.Context, within string) error {
	columns, types := storedBy(f.computations)
	if err := f.writer.conn.Exec(ctx, fmt.Sprintf("CREATE OR REPLACE TEMP TABLE results (%s_seq BIGINT)", declarations(columns))); err != nil {
		return err
	}
	list, from := each(f.inputs, "l.@"), f.part()+" l"
	if f.past && f.table.Sharing {
		list, from = each(f.inputs, "coalesce(l.@, v.@)"), from+" LEFT JOIN "+f.table.shared()+" v USING (_digest)"
	}
	rows, err := f.reader.Query(ctx, fmt.Sprintf("SELECT %sl._seq FROM %s WHERE %s AND %s", list, from, within, f.lacking()), append(slices.Clip(f.types), pgtypes.Int8))
	if err != nil {
		return err
	}
	defer rows.Close()
	appender, err := f.writer.conn.Append("results", append(types, pgtypes.Int8))
	if err != nil {
		return err
	}
	defer appender.Close()
	workers := 1
	if f.hurried {
		workers = runtime.GOMAXPROCS(0)
	}
	for ctx.Err() == nil {
		if !f.hurried && f.deriver.hurried.Load() > 0 {
			return errGaveWay
		}
		batch, err := nextBatch(rows)
		if err != nil {
			return err
		} else if len(batch) == 0 {
			return appender.Flush()
		}
		results := computeAll(ctx, f.computations, batch, workers)
		if ctx.Err() != nil {
			break
		}
		for i, values := range results {
			if err := appender.Row(values, batch[i].Row[len(f.inputs):]); err != nil {
				return err
			}
		}
	}
	return context.Cause(ctx)
}

func nextBatch(rows pgtypes.Rows) (batch []temporal.Version, _ error) {
	for len(batch) < duck.ChunkRows {
		row, err := rows.Next()
		if row == nil || err != nil {
			return batch, err
		}
		batch = append(batch, temporal.Version{Row: slices.Clone(row)})
	}
	return batch, nil
}

// store moves the results into the table, and gives up the columns that some did not fit.
func (f *filling) store(s *script, within string, last bool) {
	columns := s.derivedOf(f.table)
	f.computations = slices.DeleteFunc(f.computations, func(c *computation) bool {
		if c.misfit != nil {
			f.noteMisfit(f.id, c)
			f.outgrown = true
		}
		now := findDerived(columns, c.Key)
		return c.misfit != nil || now == nil || now.Name != c.Name
	})
	for _, c := range f.computations {
		now := findDerived(columns, c.Key)
		now.Ragged, now.Fails = now.Ragged || c.Ragged, now.Fails || c.Fails
		now.Whole, now.WholePast = now.Whole || last && !f.past, now.WholePast || last && f.past && now.Whole
	}
	if stored, _ := storedBy(f.computations); len(stored) > 0 {
		s.run("UPDATE %s l SET %s FROM results r WHERE l._seq = r._seq AND %s", f.part(), strings.TrimSuffix(each(stored, "@ = r.@"), ", "), within)
		s.writer.derived[f.id] = columns
	}
}
