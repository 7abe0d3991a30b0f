// Package policy decides which engine answers a read, and keeps statistics on those decisions.
package policy

import (
	"fmt"
	"slices"
	"time"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/settings"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// Below these many rows the source answers before the mirror has caught up and started.
const (
	smallForReports = 1_000
	smallForScans   = 10_000
)

// Profile is what a bound statement implies for routing. It is computed once, and shared by its executions.
type Profile struct {
	// Writes is set for a statement that changes rows or sequences.
	Writes bool
	// History is set for a statement that reads versions of rows.
	History bool
	// Tables are the user's tables that the statement reads.
	Tables []*catalog.Relation

	// needsSource and needsMirror say why only that engine can run the statement; empty if the other can too.
	needsSource, needsMirror string
	// ignoresRoute is set for writes and for questions about the catalog or the connection.
	ignoresRoute bool
	// favoursSource says why the source is the better choice, whatever the tables' sizes.
	favoursSource string
	// readsPresent is set if the statement would see its own transaction's writes.
	readsPresent bool
	access
}

// Analyze profiles a statement.
func Analyze(stmt *plan.Statement) *Profile {
	p := &Profile{Writes: stmt.Write != nil || len(stmt.Writes) > 0}
	for _, scan := range stmt.Scans {
		p.noteScan(scan)
	}
	for _, proc := range stmt.Procs {
		p.noteCall(proc)
	}
	if stmt.LocksRows {
		p.needsSource = "it locks rows"
	}
	if p.Writes {
		p.needsSource, p.ignoresRoute = "it writes", true
	}
	if p.needsSource == "" {
		p.access = analyzeAccess(stmt.Query)
	}
	return p
}

func (p *Profile) noteScan(scan *plan.Scan) {
	relation := scan.Relation
	if relation.Kind != catalog.Table {
		p.needsSource, p.ignoresRoute = "it reads the catalog", true
		return
	}
	if !slices.Contains(p.Tables, relation) {
		p.Tables = append(p.Tables, relation)
	}
	switch {
	case scan.Period != nil:
		p.History, p.needsMirror = true, "it reads history"
	case relation.Followed:
		p.needsMirror = fmt.Sprintf(`table "%s" is followed from another database`, relation.Name)
	default:
		p.readsPresent = true
	}
}

func (p *Profile) noteCall(proc *pgsig.Proc) {
	if !pgfunc.NeedsSession(proc) {
		return
	}
	p.Writes = p.Writes || proc.Name == "nextval" || proc.Name == "setval"
	p.favoursSource = "it calls " + proc.Name + "()"
	if len(p.Tables) == 0 {
		p.needsSource, p.ignoresRoute = p.favoursSource, true
	} else if proc.Volatility == pgsig.Volatile {
		p.needsSource = p.favoursSource
	}
}

// NeedsMirror reports whether the statement reads history or followed tables.
func (p *Profile) NeedsMirror() bool { return p.needsMirror != "" }

// Situation is what a decision depends on beside the statement.
type Situation struct {
	// Route is yoda.route.
	Route settings.Route
	// Wrote is set in a transaction that has written or locked, and Snapshot in one that reads a single state.
	Wrote, Snapshot bool
	// Rows estimates a table's size. It returns false for a table that the mirror cannot serve.
	Rows func(table *catalog.Relation) (rows int64, mirrored bool)
}

// Decision is where a statement goes, and why.
type Decision struct {
	Route  settings.Route
	Reason string
	// Either is set if the other engine may answer when this one cannot.
	Either bool
	// Rows estimates how many rows the source would have to scan, where that decided the route.
	Rows int64
}

// Patience is how long a read waits for the mirror before the source answers: about as long as the source would
// need. It is zero, for no limit, where only the mirror will do.
func (d Decision) Patience() time.Duration {
	if !d.Either {
		return 0
	}
	return 250*time.Millisecond + time.Duration(d.Rows)*time.Microsecond
}

// Decide picks the engine. It fails with 0A000 if the statement cannot run where it must.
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
	case needsSource != "" && forced == settings.RouteOLAP:
		return Decision{}, refuse(forced, needsSource)
	case p.needsMirror != "" && forced == settings.RouteOLTP:
		return Decision{}, refuse(forced, p.needsMirror)
	case needsSource != "":
		return Decision{Route: settings.RouteOLTP, Reason: needsSource}, nil
	case p.needsMirror != "":
		return Decision{Route: settings.RouteOLAP, Reason: p.needsMirror}, nil
	case forced != settings.RouteAuto:
		return Decision{Route: forced, Reason: "yoda.route says so"}, nil
	}
	return p.faster(situation), nil
}

func refuse(route settings.Route, reason string) error {
	return pgerr.New(codes.FeatureNotSupported, "cannot run this query on route %s: %s", route, reason).WithHint("SET yoda.route = auto.")
}

// faster picks between two engines that can both run the statement.
func (p *Profile) faster(situation Situation) Decision {
	source := func(reason string) Decision { return Decision{Route: settings.RouteOLTP, Reason: reason, Either: true} }
	switch {
	case p.favoursSource != "":
		return source(p.favoursSource)
	case len(p.Tables) == 0:
		return source("it reads no table")
	case len(p.scanned) == 0:
		return source("it finds its rows by key or index")
	}
	var total int64
	for _, table := range p.Tables {
		rows, mirrored := situation.Rows(table)
		if !mirrored {
			return Decision{Route: settings.RouteOLTP, Reason: fmt.Sprintf(`table "%s" is not in the mirror`, table.Name)}
		}
		if slices.Contains(p.scanned, table) {
			total += rows
		}
	}
	if total < smallForReports || total < smallForScans && !p.reports {
		return source("the tables that it scans are small")
	}
	return Decision{Route: settings.RouteOLAP, Reason: "it scans many rows", Either: true, Rows: total}
}
