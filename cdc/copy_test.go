package cdc_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/yoda-proxy/yoda/cdc"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/olap"
	"github.com/yoda-proxy/yoda/temporal"
)

func (r *rig) beginCopy(def olap.Definition) *cdc.Copy {
	r.T.Helper()
	r.Must(r.feed.Declare(def))
	c, err := r.feed.BeginReading(cdc.TableStatus{Definition: def}, "testing")
	r.Must(err)
	return c
}

func (r *rig) snapshot(seconds int64) cdc.Snapshot {
	return cdc.Snapshot{Time: time.Unix(seconds, 0), Offset: r.offset}
}

func TestACopyHandsOverToTheStreamWithNoGapOrOverlap(t *testing.T) {
	r, def, other := newRig(t, temporal.Temporal), plain(1, "t"), plain(2, "other")
	c := r.beginCopy(def)
	r.begin(10)
	r.commit(r.feed.Create(other), r.change(other, "", "1 x"), r.change(def, "1 a", "1 b"))
	r.Expect("SELECT * FROM other", "1 x")
	r.ExpectError("SELECT * FROM t", codes.FeatureNotSupported, "being copied")
	snapshot := r.snapshot(15)
	r.begin(20)
	r.commit(r.change(def, "2 a", ""), r.feed.Apply(1, temporal.Change{Op: temporal.Update, New: rowOf(def, "1"), Unchanged: []int{1}}))
	r.Must(c.Load(t.Context(), snapshot, rowsOf(def, "1 b"), rowsOf(def, "2 a"), rowsOf(def))())
	r.Restart()
	r.Expect(versions("id, v", "t"), "1 b I 15 20", "1 b U 20 NULL", "2 a I 15 20", "2 a D 20 NULL")
	r.ExpectError("SELECT * FROM t FOR SYSTEM_TIME AS OF to_timestamp(14)", codes.InvalidParameterValue, "covers 1970-01-01 00:00:15+00 to now")
}

func TestACopyWaitsForTheStreamToReachItsSnapshot(t *testing.T) {
	r, def := newRig(t, temporal.Destructive), plain(1, "t")
	c, loaded := r.beginCopy(def), make(chan error)
	go func() { loaded <- c.Load(t.Context(), cdc.Snapshot{Offset: 2}, rowsOf(def, "1 c"))() }()
	r.begin(10)
	r.commit(r.change(def, "1 a", "1 b"))
	r.ExpectError("SELECT * FROM t", codes.FeatureNotSupported, "being copied")
	r.begin(20)
	r.commit(r.change(def, "1 b", "1 c"))
	r.Must(<-loaded)
	r.Expect("SELECT * FROM t", "1 c")
}

func TestANewCopyIsComparedWithTheMirror(t *testing.T) {
	r, def := newRig(t, temporal.Temporal), plain(1, "t")
	r.begin(10)
	r.commit(r.feed.Create(def), r.feed.Replace(1, rowsOf(def, "1 same", "2 old", "3 gone", "4 back")), r.change(def, "4 back", ""))
	// On another server, the table has another OID and other Nums.
	moved := define(7, "t", []int16{5}, column(5, "id", pgtypes.Int4), column(6, "v", pgtypes.Text))
	r.begin(20)
	r.commit(r.feed.Restart([]olap.Definition{moved}, "another server"))
	r.Restart()
	r.Must(r.beginCopy(moved).Load(t.Context(), r.snapshot(30), rowsOf(moved, "1 same", "2 new", "4 back", "5 fresh"))())
	r.Expect(versions("id, v", "t"), "1 same I 10 NULL", "2 old I 10 30", "2 new U 30 NULL", "3 gone I 10 30", "3 gone D 30 NULL",
		"4 back I 10 10", "4 back D 10 30", "4 back I 30 NULL", "5 fresh I 30 NULL")
	r.Expect("SELECT id FROM t FOR SYSTEM_TIME AS OF to_timestamp(10)", "1", "2", "3")
	r.ExpectError("SELECT * FROM t FOR SYSTEM_TIME AS OF to_timestamp(11)", codes.InvalidParameterValue, "to 1970-01-01 00:00:10+00, and")
}

func TestALargeCopyDemotesAColumnOnTheWay(t *testing.T) {
	r, def := newRig(t, temporal.Temporal), define(1, "t", nil, column(1, "amount", money))
	lines := make([]string, 20_000)
	for i := range lines {
		lines[i] = fmt.Sprint(i % 10)
	}
	r.Must(r.beginCopy(def).Load(t.Context(), r.snapshot(10), rowsOf(def, lines...))())
	r.Must(r.beginCopy(def).Load(t.Context(), r.snapshot(20), rowsOf(def, append(lines[1:], "NaN")...))())
	r.Restart()
	r.Expect(versions("amount", "t")+" WHERE _yoda_valid_from = 20", "0.00 D 20 NULL", "NaN I 20 NULL")
	r.Expect("SELECT count(*), sum(amount) FROM t WHERE amount <> 'NaN'", "19999 90000.00")
}

func TestACopyEndsWhenItsTableOrItsRowsFail(t *testing.T) {
	r, def := newRig(t, temporal.Temporal), plain(1, "t")
	c := r.beginCopy(def)
	r.Must(r.feed.Declare(define(1, "t", def.Key, def.Relation.Columns[0])))
	if err := c.Load(t.Context(), r.snapshot(10), rowsOf(def, "1 a"))(); !errors.Is(err, cdc.ErrCopyCancelled) {
		t.Fatalf("after a change of shape: %v", err)
	}
	broken := errors.New("connection lost")
	err := r.beginCopy(def).Load(t.Context(), r.snapshot(10), rowsOf(def, "1 a"), pgtypes.RowsFunc(func() ([]pgtypes.Value, error) { return nil, broken }))()
	if !errors.Is(err, broken) || !r.feed.Tables()[0].NeedsCopy {
		t.Fatalf("after a failed read: %v, %+v", err, r.feed.Tables())
	}
}

func TestPolledRowsAreDatedByThemselves(t *testing.T) {
	r, def := newRig(t, temporal.Temporal), plain(1, "t")
	def.Dated = true
	seen := func(op temporal.Op, line string, seconds int64) temporal.Observation {
		return temporal.Observation{Op: op, Row: rowOf(def, line), At: temporal.At(time.Unix(seconds, 0))}
	}
	poll := func(observations ...temporal.Observation) {
		for range 2 { // every poll is replayed
			r.begin(1000)
			for _, o := range observations {
				r.Must(r.feed.Observe(1, o), r.feed.Observe(1, o))
			}
			r.commit(r.feed.Polled(1))
			r.Sync()
		}
	}
	r.Must(r.feed.Declare(def))
	poll(seen(temporal.Insert, "1 a", 100), seen(temporal.Update, "2 a", 500), seen(temporal.Insert, "3 a", 100))
	poll(seen(temporal.Update, "1 b", 200), seen(temporal.Insert, "2 b", 400))
	poll(seen(temporal.Delete, "1 b", 300))
	poll(seen(temporal.Update, "1 b", 250))
	r.Expect(versions("id, v", "t")+" WHERE id < 3",
		"1 a I 100 200", "1 b U 200 300", "1 b D 300 300", "1 b I 300 NULL", "2 a U 500 500", "2 b I 500 NULL")
	r.Expect("SELECT id FROM t FOR SYSTEM_TIME AS OF to_timestamp(150)", "1", "3")

	source := []temporal.Observation{seen(temporal.Update, "1 b", 250), seen(temporal.Update, "2 missed", 600), {}}
	r.begin(2000)
	r.commit(r.feed.Diff(1, func() (o temporal.Observation, _ error) {
		o, source = source[0], source[1:]
		return o, nil
	}))
	r.Expect(versions("id, v", "t")+" WHERE _yoda_to IS NULL", "1 b I 300 NULL", "2 missed U 600 NULL", "3 a D 2000 NULL")
}
