package memory

import (
	"runtime"
	"strings"
	"testing"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func TestMeterStopsOnlyWorkThatKeepsItsRows(t *testing.T) {
	const ceiling = 24 * mb
	heapCeiling.Store(ceiling)
	defer heapCeiling.Store(0)
	feed := func(keep bool) error {
		var meter Meter
		var kept [][]pgtypes.Value
		defer runtime.KeepAlive(&kept)
		for range 8 * ceiling / mb {
			row := []pgtypes.Value{pgtypes.TextValue(strings.Repeat("x", mb))}
			if err := meter.Pass(row); err != nil {
				return err
			}
			if keep {
				kept = append(kept, row)
			}
		}
		return nil
	}
	if err := feed(true); !pgerr.Is(err, codes.OutOfMemory) {
		t.Errorf("keeping eight times the ceiling: got %v, want 53200", err)
	}
	if err := feed(false); err != nil {
		t.Errorf("keeping nothing: %v", err)
	}
}

func TestSharesFitTheBudget(t *testing.T) {
	for _, b := range []Budget{256 * mb, 1024 * mb, 64 << 30, For(0)} {
		if sum := b.Mirror() + b.Heap() + b.Store(); sum >= int64(b) {
			t.Errorf("the shares of %d MB add up to %d MB", b/mb, sum/mb)
		}
	}
}
