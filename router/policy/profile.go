// Package policy decides which engine answers a read: by rules where only one can, and otherwise by the source's estimate
// and the times that were measured. It runs nothing itself.
package policy

import (
	"fmt"
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// Profile is what a bound statement implies for routing. It is computed once, and shared by its executions.
type Profile struct {
	// Writes is set for a statement that changes rows or sequences.
	Writes bool
	// History is set for a statement that reads versions of rows.
	History bool
	// AboutProxy is set for one that uses yoda's own relations or functions.
	AboutProxy bool
	// AsksMirror is set if such a statement calls no function that changes anything.
	AsksMirror bool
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
	// callbacks counts, for each table, the expressions that the mirror has to compute in Go for every row.
	callbacks map[pgtypes.OID]int
}

// SourceOnly is the profile of a statement that goes to the source whatever yoda.route says.
func SourceOnly(reason string) *Profile { return &Profile{needsSource: reason, ignoresRoute: true} }

// Analyze profiles a statement.
func Analyze(stmt *plan.Statement) *Profile {
	p := &Profile{Writes: stmt.Write != nil || len(stmt.Writes) > 0}
	for _, scan := range stmt.Scans {
		p.noteScan(scan)
		p.AboutProxy = p.AboutProxy || scan.Relation.Kind == catalog.Virtual && scan.Relation.Schema == catalog.YodaSchema
	}
	for _, proc := range stmt.Procs {
		p.noteCall(proc)
		p.AboutProxy = p.AboutProxy || proc.Schema == catalog.YodaSchema
	}
	p.AsksMirror = p.AboutProxy && !p.Writes && !slices.ContainsFunc(stmt.Procs, func(proc *pgsig.Proc) bool {
		return proc.Volatility == pgsig.Volatile && (proc.Schema != catalog.YodaSchema || !slices.Contains([]string{"sync", "diff", "changes", "show"}, proc.Name))
	})
	if stmt.LocksRows {
		p.needsSource = "it locks rows"
	}
	if p.Writes {
		p.needsSource, p.ignoresRoute = "it writes", true
	}
	if p.needsSource == "" {
		p.access, p.callbacks = analyzeAccess(stmt.Query), countCallbacks(stmt)
	}
	return p
}

func (p *Profile) noteScan(scan *plan.Scan) {
	relation := scan.Relation
	if relation == catalog.AllTransactions {
		p.History, p.needsMirror = true, "it reads history"
		return
	}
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

// identifying functions tell who is asking. They are constants to either engine, and policies are made of them.
var identifying = []string{"current_user", "session_user", "current_setting"}

func (p *Profile) noteCall(proc *pgsig.Proc) {
	if !pgfunc.NeedsSession(proc) || len(p.Tables) > 0 && slices.Contains(identifying, proc.Name) {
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

// OnlyReads reports whether the statement reads tables, and has no effect that would show if it were started and then dropped.
func (p *Profile) OnlyReads() bool { return p.needsSource == "" && len(p.Tables) > 0 }

// MayStopEarly reports whether a row store might answer without reading its tables to their ends.
// sorts is set if it has no index that gives the order.
func (p *Profile) MayStopEarly(sorts bool) bool { return p.pages || p.orderedPages && !sorts }

// NeedsMirror reports whether the statement reads history or followed tables.
func (p *Profile) NeedsMirror() bool { return p.needsMirror != "" }
