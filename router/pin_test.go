package router

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/olap"
)

func TestAnIdlePinExpires(t *testing.T) {
	mirror, err := olap.Open(t.Context(), olap.Options{TempDir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	defer mirror.Close()
	ctx := t.Context()
	synctest.Test(t, func(t *testing.T) {
		for _, expires := range []bool{false, true} {
			var pin Pin
			rows, err := pin.query(ctx, Captured{Mirror: mirror}, expires, func(querier) (pgtypes.Rows, error) { return pgtypes.RowsOf(), nil })
			if err != nil {
				t.Fatal(err)
			}
			if time.Sleep(3 * pinLife / 2); !pin.taken() {
				t.Error("the pin was released under its open rows")
			}
			rows.Close()
			if time.Sleep(pinLife); pin.taken() == expires {
				t.Errorf("with expires = %v, taken = %[1]v", expires)
			}
			pin.Release()
		}
	})
}
