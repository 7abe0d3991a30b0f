package cdc_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/yoda-proxy/yoda/cdc"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/olap"
	"github.com/yoda-proxy/yoda/temporal"
)

func TestPeriods(t *testing.T) {
	r, def := newRig(t, temporal.Temporal), plain(1, "t")
	r.begin(10)
	r.commit(r.feed.Create(def), r.change(def, "", "1 a"))
	r.begin(20)
	r.commit(r.change(def, "1 a", "1 fleeting"), r.change(def, "1 fleeting", "1 b"))
	r.begin(30)
	r.commit(r.change(def, "1 b", ""))
	for period, want := range map[string]string{
		"AS OF to_timestamp(9)":                         "",
		"AS OF to_timestamp(19.999999)":                 "a",
		"AS OF to_timestamp(20)":                        "b",
		"AS OF 'infinity'":                              "",
		"AS OF '294276-01-01'":                          "",
		"FROM to_timestamp(10) TO to_timestamp(20)":     "a",
		"FROM to_timestamp(25) TO to_timestamp(15)":     "",
		"BETWEEN to_timestamp(10) AND to_timestamp(20)": "a b",
		"FROM '-infinity' TO 'infinity'":                "a b",
		"ALL":                                           "a fleeting b b",
	} {
		r.Expect("SELECT v FROM t FOR SYSTEM_TIME "+period, strings.Fields(want)...)
	}
	r.ExpectError("SELECT v FROM t FOR SYSTEM_TIME AS OF NULL", codes.NullValueNotAllowed, "null")
}

func TestTimesNeverRunBackwards(t *testing.T) {
	r, def := newRig(t, temporal.Temporal), plain(1, "t")
	r.begin(100)
	r.commit(r.feed.Create(def), r.change(def, "", "1 a"))
	r.Restart()
	r.begin(50)
	r.commit(r.change(def, "1 a", "1 b"))
	r.Expect("SELECT v, _yoda_from FROM t ORDER BY _yoda_seq", "a 1970-01-01 00:01:40+00", "b 1970-01-01 00:01:40.000001+00")
}

func TestShiftedKeysAreDeletedBeforeTheyAreInserted(t *testing.T) {
	r, def := newRig(t, temporal.Temporal), plain(1, "t")
	def.DeferredKey = true
	r.begin(10)
	r.commit(r.feed.Create(def), r.change(def, "", "1 a"), r.change(def, "", "2 b"))
	r.begin(20)
	r.commit(r.change(def, "1 a", "2 a"), r.change(def, "2 b", "3 b"))
	r.begin(30) // one row passes through a held key, and one through a free key
	r.commit(r.change(def, "", "2 x"), r.change(def, "2 x", ""), r.change(def, "", "4 y"), r.change(def, "4 y", ""))
	r.Expect(versions("id, v", "t")+" ORDER BY id, _yoda_seq",
		"1 a I 10 20", "1 a D 20 NULL", "2 b I 10 20", "2 b D 20 20", "2 a I 20 NULL", "3 b I 20 NULL", "4 y I 30 30", "4 y D 30 NULL")
}

func TestAHugeTransactionIsSeenWholeOrNotAtAll(t *testing.T) {
	r, def := newRig(t, temporal.Temporal, func(r *rig) { r.Tuning.Batch.Total = 20_000 }), plain(1, "t")
	r.begin(10)
	r.commit(r.feed.Create(def))
	r.Sync()
	for _, interrupted := range []bool{true, false} {
		r.begin(20)
		for id := range 1000 {
			r.Must(r.change(def, "", fmt.Sprint(id, " v")))
		}
		r.Expect("SELECT count(*) FROM t", "0")
		if interrupted {
			r.Restart()
		}
	}
	r.commit()
	r.Expect("SELECT count(*) FROM yoda_history.t", "1000")
}

func TestSchemaChangesKeepHistory(t *testing.T) {
	r := newRig(t, temporal.Temporal)
	id, key := column(1, "id", pgtypes.Int4), []int16{1}
	first := define(1, "t", key, id, column(2, "n", pgtypes.Text), column(3, "gone", pgtypes.Text))
	second := define(1, "u", key, column(1, "id", pgtypes.Int8), column(2, "amount", money), column(4, "day", pgtypes.Date))
	r.begin(10)
	r.commit(r.feed.Create(first), r.change(first, "", "1 1.5 x"), r.change(first, "", "2 many y"), r.change(first, "", "3 3 z"))
	r.begin(20)
	r.commit(r.change(first, "3 3 z", ""), r.feed.Declare(second), r.feed.Replace(1, rowsOf(second, "1 1.5 NULL", "2 99 2024-01-01")))
	r.Restart()
	r.Expect(versions("id, amount, day", "u"),
		"1 1.50 NULL I 10 NULL", "2 NULL NULL I 10 20", "2 99.00 2024-01-01 U 20 NULL", "3 3.00 NULL I 10 20", "3 3.00 NULL D 20 NULL")

	r.begin(30)
	r.commit(r.feed.Drop(1))
	r.ExpectError("SELECT * FROM u", codes.FeatureNotSupported, "dropped")
	r.Expect("SELECT id FROM u FOR SYSTEM_TIME AS OF to_timestamp(29)", "1", "2")

	third := define(2, "u", []int16{2}, column(1, "amount", money), column(2, "id", pgtypes.Int8))
	r.begin(40)
	r.commit(r.feed.Create(third), r.change(third, "", "7 1"))
	r.Expect("SELECT * FROM u", "7.00 1")
	r.Expect(versions("amount", "u")+" WHERE id = 1", "1.50 I 10 30", "1.50 D 30 40", "7.00 I 40 NULL")

	stranger := plain(3, "u")
	stranger.Owner = "someone else"
	r.begin(50)
	r.commit(r.feed.Drop(2), r.feed.Create(stranger))
	r.Expect("SELECT * FROM yoda_history.u")
}

func TestAKeyAddedLaterLeavesOneLatestVersion(t *testing.T) {
	r, keyed := newRig(t, temporal.Temporal), plain(1, "t")
	keyless := olap.Definition{Relation: keyed.Relation}
	r.begin(10)
	r.commit(r.feed.Create(keyless), r.change(keyless, "", "1 a"), r.change(keyless, "", "1 b"), r.change(keyless, "1 a", ""))
	r.begin(20)
	r.commit(r.feed.Declare(keyed), r.change(keyed, "1 b", "1 c"))
	r.Expect(versions("v", "t"), "a I 10 10", "a D 10 20", "b I 10 20", "c U 20 NULL")
}

func TestRenamedEnumLabelsAreFollowedIntoThePast(t *testing.T) {
	r := newRig(t, temporal.Temporal)
	withLabels := func(labels ...string) olap.Definition {
		return define(1, "t", nil, column(1, "mood", (&pgtypes.Def{OID: 30000, Schema: "public", Name: "mood", Labels: labels}).Type()))
	}
	before, after := withLabels("sad", "ok"), withLabels("blue", "ok")
	r.begin(10)
	r.commit(r.feed.Create(before), r.change(before, "", "sad"), r.change(before, "sad", "ok"))
	r.begin(20)
	r.commit(r.feed.Declare(after), r.feed.Replace(1, rowsOf(after, "ok")))
	r.Expect(versions("mood", "t"), "blue I 10 10", "ok U 10 NULL")
}

func TestValuesBeyondDuckDBAreKept(t *testing.T) {
	r := newRig(t, temporal.Temporal)
	def := define(1, "t", nil, column(1, "at", pgtypes.Timestamp), column(2, "span", pgtypes.Interval))
	r.begin(10)
	r.commit(r.feed.Create(def), r.change(def, "", "2024-01-01 P1M"), r.change(def, "", "2024-01-01 P30D"))
	r.Sync()
	r.begin(20)
	r.commit(r.change(def, "", "294276-12-31 P1D"), r.change(def, "2024-01-01 P30D", ""))
	r.Expect("SELECT * FROM t", "2024-01-01 00:00:00 1 mon", "294276-12-31 00:00:00 1 day")
}

func TestModeIsRememberedAndHistoryIsNotDroppedByAccident(t *testing.T) {
	r, def := newRig(t, ""), plain(1, "t")
	r.begin(10)
	r.commit(r.feed.Create(def), r.change(def, "", "1 a"), r.change(def, "1 a", "1 b"))
	r.ExpectError("SELECT * FROM yoda_history.t", codes.ObjectNotInPrerequisiteState, "has no history")
	for _, r.Options.Mode = range []temporal.Mode{temporal.Temporal, ""} {
		r.Restart()
		r.Expect("SELECT v, _yoda_operation FROM t", "b I")
	}
	r.ExpectError("SELECT * FROM t FOR SYSTEM_TIME AS OF to_timestamp(10)", codes.InvalidParameterValue, "to now")

	r.Close()
	r.Options.Mode = temporal.Destructive
	if _, err := olap.Open(t.Context(), r.Options); err == nil || !strings.Contains(err.Error(), "keeps history") {
		t.Fatalf("opening without history: %v", err)
	}
	r.Options.DropHistory = true
	r.Open()
	r.Expect("SELECT * FROM t", "1 b")
}

func TestOneBadTableDoesNotStallTheOthers(t *testing.T) {
	r, good, bad := newRig(t, temporal.Temporal, func(r *rig) { r.Options.Path = "" }), plain(1, "good"), plain(2, "bad")
	reserved := define(3, "reserved", nil, column(1, "_yoda_seq", pgtypes.Int4))
	r.begin(10)
	r.commit(r.feed.Create(good), r.feed.Create(bad), r.feed.Create(reserved))
	r.ExpectError("SELECT 1 FROM reserved", codes.FeatureNotSupported, `"_yoda_seq" is reserved`)
	// Only DuckDB finds fault with this row, so the source has to send its transaction again.
	unfit := temporal.Change{Op: temporal.Insert, New: []pgtypes.Value{pgtypes.IntValue(1), pgtypes.TextValue("\xff")}}
	for attempt := 0; ; attempt++ {
		r.offset = r.feed.Position().Offset
		r.begin(20)
		r.Must(r.change(good, "", "1 a"), r.feed.Apply(2, unfit))
		r.offset++
		if r.feed.Commit(cdc.Position{Offset: r.offset}) == nil && r.feed.Flush() == nil {
			break
		}
		if r.feed = <-r.feeds; attempt > 5 {
			t.Fatal("the bad table is never given up")
		}
	}
	r.Expect(versions("v", "good"), "a I 20 NULL")
	r.ExpectError("SELECT * FROM bad", codes.FeatureNotSupported, "invalid byte sequence")
}

func TestErasingHistory(t *testing.T) {
	r, def := newRig(t, temporal.Temporal), plain(1, "t")
	r.begin(10)
	r.commit(r.feed.Create(def), r.feed.Replace(1, rowsOf(def, "1 a", "2 a", "3 a", "4 a")))
	r.begin(20)
	r.commit(r.change(def, "1 a", "1 b"), r.change(def, "2 a", ""), r.change(def, "3 a", "3 b"))
	r.Sync()
	r.begin(30)
	r.commit(r.change(def, "3 b", "3 c"), r.change(def, "4 a", ""))
	for id, want := range map[int64]int64{1: 1, 4: 2, 9: 0} {
		if erased, err := r.Pipeline.Forget(t.Context(), 1, []pgtypes.Value{pgtypes.IntValue(id)}); erased != want || err != nil {
			t.Errorf("forgetting %d: erased %d, %v", id, erased, err)
		}
	}
	if _, err := r.Pipeline.Forget(t.Context(), 1, nil); !pgerr.Is(err, codes.InvalidParameterValue) {
		t.Errorf("forgetting no key: %v", err)
	}
	if erased, err := r.Pipeline.Expire(t.Context(), 1, time.Unix(25, 0)); erased != 3 || err != nil {
		t.Errorf("expiring: erased %d, %v", erased, err)
	}
	r.Expect(versions("id, v", "t"), "1 b U 20 NULL", "3 b U 20 30", "3 c U 30 NULL")
	r.ExpectError("SELECT * FROM t FOR SYSTEM_TIME AS OF to_timestamp(24)", codes.InvalidParameterValue, "00:00:25+00 to now")
}

func TestANameIsFollowedAcrossARestart(t *testing.T) {
	r, first, renamed := newRig(t, temporal.Temporal), plain(1, "t"), plain(1, "old")
	r.begin(10)
	r.commit(r.feed.Create(first), r.change(first, "", "1 a"))
	r.begin(20)
	r.commit(r.feed.Declare(renamed))
	other := plain(7, "t")
	r.begin(30)
	r.commit(r.feed.Restart([]olap.Definition{other, plain(8, "old")}, "another server"))
	r.Must(r.beginCopy(other).Load(t.Context(), r.snapshot(40), rowsOf(other, "2 b"))())
	r.Expect("SELECT * FROM t FOR SYSTEM_TIME AS OF to_timestamp(15)", "1 a")
	r.ExpectError("SELECT * FROM t FOR SYSTEM_TIME AS OF to_timestamp(25)", codes.InvalidParameterValue, "does not cover")
	r.Expect("SELECT * FROM t", "2 b")
}
