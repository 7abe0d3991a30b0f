package emit

import (
	"encoding/json"
	"fmt"
	"sort"

	"github.com/yoda-proxy/yoda/internal/base/memo"
	"github.com/yoda-proxy/yoda/internal/pg/datetime"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// clock has templates of one operand that read the wall-clock time of a date or timestamp in DuckDB.
type clock struct {
	local string
	// unusual holds where local is not to be trusted.
	unusual string
}

// plainClock leaves out infinities, and the years that DuckDB and Postgres number or print differently.
var plainClock = clock{local: "$1", unusual: "$1 NOT BETWEEN DATE '0001-01-01' AND DATE '9999-12-31'"}

// readsZone reports whether a query has a value whose text or arithmetic may depend on the session's zone.
func readsZone(q plan.Query) (reads bool) {
	plan.WalkQuery(q, func(e plan.Expr) bool {
		t := e.Type().Scalar()
		reads = reads || t.OID == pgtypes.TimestampTZOID || t.OID == pgtypes.TimeTZOID
		return !reads
	})
	return reads
}

// wallClock returns how to read v in the session's zone.
func (p *printer) wallClock(v value) (_ clock, known bool) {
	switch {
	case !guardable(v):
		return clock{}, false
	case v.t.OID != pgtypes.TimestampTZOID || isUTC(p.frame.Env):
		return plainClock, true
	}
	return p.zoneClock(sessionZoneOffsets(p.frame.Env.Zone.String()))
}

// zoneClock looks offsets up in a table, because DuckDB's own zone rules are slow and need not be Postgres's.
func (p *printer) zoneClock(table *offsetTable) (_ clock, known bool) {
	if table == nil {
		return clock{}, false
	}
	list := func(numbers string) string {
		// A call keeps the SQL short. DuckDB folds it into a constant.
		site := &Site{Result: pgtypes.Text, Scalar: func(*eval.Frame, []pgtypes.Value) (pgtypes.Value, error) {
			return pgtypes.TextValue(numbers), nil
		}}
		return castSQL(p.backend.Call(p.site(site), pgtypes.Text, false, nil), "BIGINT[]")
	}
	period := fmt.Sprintf("epoch_us($1) // %d + 1", periodMicros)
	return clock{
		local: "make_timestamp(epoch_us($1) + " + list(table.offsets) + "[" + period +
			" + CAST(epoch_us($1) >= " + list(table.changes) + "[" + period + "] AS INTEGER)])",
		unusual: "$1 NOT BETWEEN DATE '1970-01-01' AND DATE '2050-01-01'",
	}, true
}

const (
	periodMicros = 21 * microsPerDay
	// periods reach from 1970 into 2050.
	periods = 1400
)

// offsetTable has, as JSON arrays of microseconds, each period's first offset and the Unix time from which the next
// period's holds.
type offsetTable struct{ offsets, changes string }

var (
	namedZoneOffsets = memo.ByText(func(name string) *offsetTable {
		rule, err := datetime.FindRule(name)
		if err != nil {
			return nil
		}
		return tabulate(rule)
	})
	sessionZoneOffsets = memo.ByText(func(name string) *offsetTable {
		zone, err := datetime.ParseTimeZone(name)
		if err != nil {
			return nil
		}
		return tabulate(datetime.ZoneRule(zone))
	})
)

// tabulate returns nil for a zone whose offset changes twice within a period.
func tabulate(rule datetime.Rule) *offsetTable {
	offsetAt := func(unixMicros int64) int64 {
		return int64(rule.OffsetAt(unixMicros-pgtypes.EpochMicros)) * datetime.Second
	}
	offsets, changes := make([]int64, periods+1), make([]int64, periods)
	offsets[0] = offsetAt(0)
	for i := range periods {
		start := int64(i) * periodMicros
		if offsets[i+1] = offsetAt(start + periodMicros); offsets[i+1] != offsets[i] {
			seconds := sort.Search(periodMicros/datetime.Second, func(n int) bool { return offsetAt(start+int64(n)*datetime.Second) != offsets[i] })
			changes[i] = start + int64(seconds)*datetime.Second
		}
		for at := start; at < start+periodMicros; at += 3 * microsPerDay {
			if at >= changes[i] && offsetAt(at) != offsets[i+1] {
				return nil
			}
		}
	}
	offsetsJSON, _ := json.Marshal(offsets) // numbers always marshal
	changesJSON, _ := json.Marshal(changes)
	return &offsetTable{string(offsetsJSON), string(changesJSON)}
}
