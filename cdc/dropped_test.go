package cdc_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/olap"
	"github.com/yoda-proxy/yoda/temporal"
)

func TestSmallDroppedTablesShareTheirStorageAndKeepEveryValue(t *testing.T) {
	const tables = 20
	r := newRig(t, temporal.Temporal)
	nth := func(n int) olap.Definition {
		return define(pgtypes.OID(n), fmt.Sprint("t", n), []int16{1}, column(1, "id", pgtypes.Int4), column(2, "f", pgtypes.Float8), column(3, "b", pgtypes.Bytea),
			column(4, "d", pgtypes.Date), column(5, "i", pgtypes.Interval), column(6, "s", pgtypes.Text), column(7, "m", money))
	}
	for n := 1; n <= tables; n++ {
		r.begin(int64(10 * n))
		r.commit(r.feed.Create(nth(n)), r.change(nth(n), "", `1 -0 \x00ff27 infinity P1M ['x',NULL] -0.05`), r.change(nth(n), "", "2 5e-324 NULL 0044-03-15BC P-1M30DT0.000001S NULL NULL"))
		r.begin(int64(10*n + 5))
		r.commit(r.feed.Drop(pgtypes.OID(n)))
	}
	first, second := `1 -0 \x00ff27 infinity 1 mon ['x',NULL] -0.05`, "2 5e-324 NULL 0044-03-15 BC -1 mons +30 days 00:00:00.000001 NULL NULL"
	r.Expect("SELECT * FROM t1 FOR SYSTEM_TIME AS OF to_timestamp(12)", first, second)
	if erased, err := r.Pipeline.Forget(t.Context(), 2, []pgtypes.Value{pgtypes.IntValue(1)}); erased != 2 || err != nil {
		t.Errorf("forgot %d versions: %v", erased, err)
	}
	if erased, err := r.Pipeline.Expire(t.Context(), 3, time.Unix(100, 0)); erased != 4 || err != nil {
		t.Errorf("%d versions expired: %v", erased, err)
	}
	r.Restart()
	r.begin(500)
	r.commit(r.feed.Create(nth(4)), r.change(nth(4), "", "1 NULL NULL NULL NULL back NULL"))
	r.Sync()

	backup := filepath.Join(t.TempDir(), "backup.duckdb")
	r.Must(r.Mirror.Backup(t.Context(), backup))
	if info, err := os.Stat(backup); err != nil || info.Size() > tables*256<<10 {
		t.Errorf("the tables take %v bytes: %v", info.Size(), err)
	}
	r.Close()
	r.Options.Path = backup
	r.Open()
	r.Expect("SELECT * FROM t1 FOR SYSTEM_TIME AS OF to_timestamp(12)", first, second)
	r.Expect("SELECT * FROM t2 FOR SYSTEM_TIME AS OF to_timestamp(22)", second)
	r.Expect(versions("id", "t4")+" WHERE id = 1", "1 I 40 45", "1 D 45 500", "1 I 500 NULL")
}
