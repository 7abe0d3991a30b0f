package cdc

import (
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/temporal"
)

// AddGap says that a table's rows are not known for some time. One that has no end is for a table that is about to be
// dropped, or that is not Ready.
func (f *Feed) AddGap(oid pgtypes.OID, gap temporal.Gap) error {
	return f.do(func() error {
		if t := f.tables[oid]; t != nil {
			f.addGap(t, gap)
		}
		return nil
	})
}

func (f *Feed) addGap(t *table, gap temporal.Gap) {
	if gaps := t.Gaps.Add(gap); !t.Dated && !slices.Equal(gaps, t.Gaps) {
		f.writer.SetState(t.Table, t.State, t.Reason, gaps)
		f.markDirty()
	}
}

// noteUndated gives a table that the current transaction changes its gap, if it has one.
func (f *Feed) noteUndated(t *table) {
	if f.current.Undated && t.undated != f.undated {
		t.undated = f.undated
		f.addGap(t, f.undated)
	}
}

// gapsFrom adds a gap that has not ended. Polled tables get none, since they promise only the versions that were seen.
func (t *table) gapsFrom(after temporal.Instant) temporal.Gaps {
	if t.Dated {
		return t.Gaps
	}
	return t.Gaps.Open(after)
}
