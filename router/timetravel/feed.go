package timetravel

import (
	"cmp"
	"math"
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/olap"
	"github.com/yoda-proxy/yoda/temporal"
)

// A feed reads ever longer spans of transactions, so that a query which stops early has paid for little more than it got.
const firstSpan, longestSpan, spanGrowth = 512, 1 << 17, 4

// feed is the rows of yoda.changes and yoda.show.
type feed struct {
	call   *pgfunc.Call
	mirror *olap.Mirror
	tables []*fedTable
	// rest is what no span has covered yet, and length that of the next.
	rest   olap.Span
	length int64
	// whole is set if changes that history lacks are an error.
	whole bool
	// open are the tables that have more in the present span, in the order of their next changes. The first's has been returned.
	open []*fedTable
}

// fedTable is a table that the caller may read.
type fedTable struct {
	*subject
	mirrored   *olap.Table
	label      pgtypes.Value
	key, whole toObject

	changes *olap.Changes
	sees    sight
	next    *olap.Change
}

func openFeed(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Rows, error) {
	f := &feed{call: call, whole: true, rest: olap.Span{After: args[0].Int(), UpTo: math.MaxInt64}}
	if len(args) > 1 {
		f.rest.UpTo = args[1].Int()
	}
	return f.start(args)
}

// show lists what history has of one transaction.
func show(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Rows, error) {
	txn := max(args[0].Int(), 0)
	f := &feed{call: call, rest: olap.Span{After: txn - 1, UpTo: txn}}
	return f.start(args)
}

func (f *feed) start(args []pgtypes.Value) (pgtypes.Rows, error) {
	host, err := hostOf(f.call, args, Changes)
	if err != nil {
		return nil, err
	}
	tables, numbers, err := awaitHistory(f.call.Ctx, host)
	if err == nil && f.whole {
		err = f.checkPosition(numbers)
	}
	if err != nil {
		return nil, err
	}
	f.mirror, f.length = host.Archive().Mirror, firstSpan
	horizon, err := f.horizon(numbers)
	if err != nil {
		return nil, err
	}
	f.rest.UpTo = min(f.rest.UpTo, numbers.Settled)
	unchanged := func(t *olap.Table) bool { return t.LastTxn <= f.rest.After || t.IsCopied() }
	tables = slices.DeleteFunc(tables, func(t *olap.Table) bool { return unchanged(t) && len(t.LaterGaps()) == 0 })
	grants, err := host.Grants(f.call.Ctx, tables)
	for i := 0; err == nil && i < len(tables); i++ {
		t := tables[i]
		if !grants[i].Any() {
			continue
		}
		if f.whole {
			err = f.checkGaps(t, horizon)
		}
		if err == nil && !unchanged(t) && (t.State != olap.Unmirrored || t.Versions() > 0) {
			err = f.add(newSubject(host, f.call, t), t, grants[i])
		}
	}
	if err != nil {
		return nil, err
	}
	return f, nil
}

// horizon is the instant from which on a gap is for a later call to report.
func (f *feed) horizon(numbers olap.Numbers) (temporal.Instant, error) {
	if !f.whole || f.rest.UpTo >= numbers.Settled {
		return temporal.Forever, nil
	}
	last, err := f.mirror.TransactionUpTo(f.call.Ctx, f.rest.UpTo)
	if last == nil {
		return temporal.Forever, err
	}
	return last.At, nil
}

func (f *feed) checkPosition(numbers olap.Numbers) error {
	switch after := f.rest.After; {
	case after < 0 || after > numbers.Last:
		return pgerr.New(codes.InvalidParameterValue, "there is no transaction %d to follow", after).
			WithHint("Give 0, or a txn of this data directory. One from before a backup was restored may be gone.")
	case after > 0 && after < numbers.First:
		return pgerr.New(codes.InvalidParameterValue, "the changes after transaction %d were lost with the mirror", after).
			WithHint("Read the tables again, and go on from their last transaction.")
	}
	return nil
}

// checkGaps fails unless history has all of a table's changes after the position.
func (f *feed) checkGaps(t *olap.Table, horizon temporal.Instant) error {
	if err := checkExpired(t, f.rest.After); err != nil {
		return err
	}
	gaps := slices.DeleteFunc(t.LaterGaps(), func(gap temporal.Gap) bool { return gap.After >= horizon })
	if len(gaps) == 0 {
		return nil
	}
	gap := gaps[len(gaps)-1]
	end := gap.Until
	if t.IsCopied() && end == temporal.Forever { // It has left the feed, as a dropped table does.
		end = gap.After + 1
	}
	position, err := f.mirror.TransactionUpTo(f.call.Ctx, f.rest.After)
	if err != nil || position != nil && position.At >= end {
		return err
	}
	failure := pgerr.New(codes.InvalidParameterValue, `changes of table "%s" after transaction %d are missing: its history has a gap from %s to %s`,
		t.Relation.Name, f.rest.After, gap.After, gap.Until)
	resume, err := f.mirror.TransactionFrom(f.call.Ctx, end)
	if resume == nil {
		return cmp.Or[error](err, failure.WithHint("Read the tables again, and go on from a transaction after the gap."))
	}
	return failure.WithHint("Read the tables again, and go on from transaction %d or a later one.", resume.Number)
}

func checkExpired(t *olap.Table, after int64) error {
	if t.ExpiredTxn <= after {
		return nil
	}
	return pgerr.New(codes.InvalidParameterValue, `changes of table "%s" after transaction %d are past its retention`, t.Relation.Name, after).
		WithHint("Read the tables again, and go on from transaction %d or a later one.", t.ExpiredTxn)
}

func (f *feed) add(s *subject, t *olap.Table, grant Grant) error {
	if grant.Restricted {
		if err := s.admit(Changes); err != nil {
			return err
		}
	}
	var shown []int
	for i, column := range s.columns {
		if !t.Excludes(column.Num) && (grant.Whole || slices.Contains(grant.Columns, column.Num)) {
			shown = append(shown, i)
		}
	}
	fed := &fedTable{subject: s, mirrored: t, label: pgtypes.TextValue(s.label()), whole: s.objectOf(shown)}
	fed.key = func([]pgtypes.Value) (pgtypes.Value, error) { return pgtypes.Null, nil }
	if len(s.key) > 0 && !slices.ContainsFunc(s.key, func(at int) bool { return !slices.Contains(shown, at) }) {
		fed.key = s.objectOf(s.key)
	}
	f.tables = append(f.tables, fed)
	return nil
}

func (f *feed) Next() ([]pgtypes.Value, error) {
	if len(f.open) > 0 {
		returned := f.open[0]
		f.open = slices.Delete(f.open, 0, 1)
		if err := f.advance(returned); err != nil {
			return nil, err
		}
	}
	for len(f.open) == 0 {
		if f.rest.After >= f.rest.UpTo || len(f.tables) == 0 {
			return nil, nil
		}
		if err := f.startSpan(); err != nil {
			return nil, err
		}
	}
	return f.open[0].row()
}

func (f *feed) startSpan() error {
	if f.length > firstSpan { // Numbers may leap.
		next, err := f.mirror.TransactionAfter(f.call.Ctx, f.rest.After)
		if next == nil {
			f.rest.After = f.rest.UpTo
			return err
		}
		f.rest.After = min(next.Number-1, f.rest.UpTo)
	}
	span := olap.Span{After: f.rest.After, UpTo: min(f.rest.After+f.length, f.rest.UpTo)}
	f.rest.After, f.length = span.UpTo, min(f.length*spanGrowth, longestSpan)
	for _, t := range f.tables {
		if t.mirrored.LastTxn <= span.After {
			continue
		}
		var err error
		if t.changes, err = f.mirror.Changes(f.call.Ctx, t.mirrored, span, olap.AsCommitted); err != nil {
			return err
		}
		if f.whole { // Retention may have gone on since the feed began.
			err = checkExpired(t.changes.Table, span.After)
		}
		if err == nil && !t.changes.Empty() {
			t.sees, err = t.sightOf(t.changes, span)
		}
		if err == nil {
			err = f.advance(t)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// advance finds a table's next change that the caller may see, and gives the table its place among the open ones.
func (f *feed) advance(t *fedTable) (err error) {
	for t.next, err = t.changes.Next(); t.next != nil && !t.sees.narrow(t.next); {
		t.next, err = t.changes.Next()
	}
	if t.next == nil {
		t.close()
		return err
	}
	at, _ := slices.BinarySearchFunc(f.open, t.next, func(other *fedTable, c *olap.Change) int {
		return cmp.Or(cmp.Compare(other.next.Txn, c.Txn), cmp.Compare(other.next.Seq, c.Seq))
	})
	f.open = slices.Insert(f.open, at, t)
	return nil
}

func (t *fedTable) row() ([]pgtypes.Value, error) {
	c := t.next
	key, keyErr := t.key((&change{c.Before, c.After}).row())
	before, beforeErr := t.whole(c.Before)
	after, afterErr := t.whole(c.After)
	if err := cmp.Or(keyErr, beforeErr, afterErr); err != nil {
		return nil, err
	}
	return []pgtypes.Value{pgtypes.IntValue(c.Txn), c.At.Value(), t.label, pgtypes.TextValue(string(c.Op)), key, before, after}, nil
}

func (t *fedTable) close() {
	if t.changes != nil {
		t.changes.Close()
		t.changes = nil
	}
}

func (f *feed) Close() {
	for _, t := range f.tables {
		t.close()
	}
}
