package logical

import (
	"errors"
	"time"

	"github.com/yoda-proxy/yoda/cdc"
	"github.com/yoda-proxy/yoda/cdc/logical/pglogical"
	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/olap"
)

// After its copy a table that is only copied rests for restFactor times as long, so that one which keeps changing costs the
// source little. That doubles, up to maxRest, for each copy in a row that was out of date when it was first checked.
const restFactor, maxRest = 10, 10 * time.Minute

// rest is when a table that is only copied may be copied again unasked.
type rest struct {
	until time.Time
	// wasted counts the copies in a row that no check has confirmed.
	wasted int
	// waiting is set while the table is out of date and rests.
	waiting bool
}

func (r *rest) begin(copied time.Duration) {
	const enough = 16
	r.until = time.Now().Add(max(min(restFactor*copied<<min(r.wasted, enough), maxRest), restFactor*copied))
}

// followCopied is followPlan for a relation of which the stream carries nothing.
func (r *run) followCopied(plan *pglogical.Plan, seen *postgres.Sighting, insist bool) (err error) {
	oid := plan.Relation.OID
	held, known := r.feed.Table(oid)
	history := r.historyOf(oid)
	var found findings
	r.inspector.update(oid, func(f *findings) { found, f.urgent, f.outdated = *f, false, "" })
	why := ""
	switch {
	case !known || held.NeedsCopy:
	case held.State == olap.Unmirrored:
		if history.rest.waiting || history.mayRetry(plan.Fingerprint, insist || found.urgent) {
			why = "it may have changed since its last copy"
		}
	case held.Shape != plan.Shape:
		why = "it was refreshed, truncated or altered"
	case held.State == olap.Ready && held.Digest == found.outdated:
		if why, history.rest.wasted = "its rows have changed", history.rest.wasted+1; found.confirmed == held.Digest {
			history.rest.wasted = 0
		}
	}
	if why != "" || held.State != olap.Ready {
		err = r.distrust(oid, seen.Survey)
	}
	history.rest.waiting = why != "" && !insist && !found.urgent && time.Now().Before(history.rest.until)
	if history.rest.waiting {
		err = errors.Join(err, r.feed.Fail(oid, cdc.Resting))
	} else if why != "" {
		err = errors.Join(err, r.feed.Invalidate(oid, why))
	}
	return errors.Join(err, r.feed.Declare(plan.Definition))
}
