package policy

import (
	"fmt"
	"slices"
	"time"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/settings"
)

// Situation is what a decision depends on beside the statement.
type Situation struct {
	// Route is yoda.route.
	Route settings.Route
	// Wrote is set in a transaction that has written or locked, and Snapshot in one that reads a single state.
	Wrote, Snapshot bool
	// Avoid is a reason to leave the read to the source, if that may answer it.
	Avoid string
	// Rows estimates a table's size. It returns false for a table that the mirror cannot serve.
	Rows func(table *catalog.Relation) (rows int64, mirrored bool)
}

// Decision is where a read goes, and why.
type Decision struct {
	Route  settings.Route
	Reason string
	// Cluster is set if the mirror must not answer without the cluster.
	Cluster bool
	// Either is set if the other engine may answer when this one cannot.
	Either bool
	// Open is set if both engines would do, and the choice is one of speed.
	Open bool
	// Times are what the choice went by.
	Times Times
	// Limit is how long a trial may take to its first row, and Patience how long a read may wait for the mirror.
	// After that the other engine answers. Zero is no limit.
	Limit, Patience time.Duration

	// Edition is the sum of the mirror's editions of the tables. It is to be set before an open decision is completed.
	Edition int64

	work work
	// benched is set if the mirror has lately declined the read.
	benched bool
	// record and class are where the outcome is to be noted. Either may be nil.
	record *record
	class  *class
}

// Decide applies the rules. It fails with 0A000 if the statement cannot run where it must.
func (p *Profile) Decide(situation Situation) (Decision, error) {
	needsSource := p.needsSource
	switch {
	case needsSource != "" || !p.readsPresent:
	case situation.Wrote:
		needsSource = "its transaction has written"
	case situation.Snapshot:
		needsSource = "its transaction holds a snapshot"
	}
	forced := situation.Route
	if p.ignoresRoute {
		forced = settings.RouteAuto
	}
	switch {
	case needsSource != "" && p.needsMirror != "":
		return Decision{}, pgerr.New(codes.FeatureNotSupported,
			"this statement needs the mirror because %s, but cannot run there because %s", p.needsMirror, needsSource)
	case needsSource != "" && forced.IsMirror():
		return Decision{}, refuse(forced, needsSource)
	case p.needsMirror != "" && forced == settings.RouteOLTP:
		return Decision{}, refuse(forced, p.needsMirror)
	case needsSource != "":
		return Decision{Route: settings.RouteOLTP, Reason: needsSource}, nil
	case forced == settings.RouteCluster: // A read of no table, such as a pool's ping, has nothing to send there.
		return Decision{Route: settings.RouteOLAP, Cluster: len(p.Tables) > 0, Reason: "yoda.route says so"}, nil
	case p.needsMirror != "":
		return Decision{Route: settings.RouteOLAP, Reason: p.needsMirror}, nil
	case forced != settings.RouteAuto:
		return Decision{Route: forced, Reason: "yoda.route says so"}, nil
	}
	return p.either(situation), nil
}

func refuse(route settings.Route, reason string) error {
	return pgerr.New(codes.FeatureNotSupported, "cannot run this query on route %s: %s", route, reason).WithHint("SET yoda.route = auto.")
}

// Below these many rows a read is presumed to be the source's.
const (
	smallForReports = 1_000
	smallForScans   = 10_000
)

// either is for a statement that both engines may run.
func (p *Profile) either(situation Situation) Decision {
	d := Decision{Route: settings.RouteOLTP, Either: true}
	switch {
	case p.favoursSource != "":
		d.Reason = p.favoursSource
	case len(p.Tables) == 0:
		d.Reason = "it reads no table"
	case p.keyed:
		d.Reason = "it finds its rows by key"
	default:
		d.Reason = situation.Avoid
	}
	if d.Reason != "" {
		return d
	}
	for _, table := range p.Tables {
		rows, mirrored := situation.Rows(table)
		if !mirrored {
			return Decision{Route: settings.RouteOLTP, Reason: fmt.Sprintf(`table "%s" is not in the mirror`, table.Name)}
		}
		d.work.rows, d.work.callbacks = d.work.rows+rows, d.work.callbacks+rows*int64(p.callbacks[table.OID])
		if slices.Contains(p.scanned, table) {
			d.work.scanned += rows
		}
	}
	switch d.Open = true; {
	case len(p.scanned) == 0:
		d.Reason, d.work.slight = "it finds its rows by index", true
	case d.work.scanned < smallForReports, d.work.scanned < smallForScans && !p.reports:
		d.Reason, d.work.slight = "the tables that it scans are small", true
	default:
		d.Reason = "the source has been the faster"
	}
	return d
}

// Presumed reports whether an open decision was made without an estimate, although the mirror is not ruled out.
func (d Decision) Presumed() bool { return d.class == nil && !d.benched }

// Glances reports whether the source is chosen only for a short try, in place of an estimate.
func (d Decision) Glances() bool {
	return d.Route == settings.RouteOLTP && d.Limit > 0 && d.Times.Source.Basis == Estimated && d.Times.Mirror.Basis == Estimated
}

// Fit keeps a trial from running into statement_timeout, which is zero if there is none.
func (d *Decision) Fit(timeout time.Duration) {
	if timeout == 0 || d.Limit == 0 {
		return
	}
	if d.Route == settings.RouteOLTP && d.Times.Mirror.Basis == Measured && 2*max(d.Times.Source.Duration, d.Limit) > timeout {
		d.Route, d.Reason, d.Limit = settings.RouteOLAP, "the source might exceed statement_timeout", 0
	} else if d.Times.Source.Duration < timeout {
		d.Limit = min(d.Limit, timeout/2)
	}
}
