package bind

import (
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// target is a write as privileges and row security see it. Where those are not checked it is nil, and its methods do nothing.
type target struct {
	write plan.Write
	// layers are the relation that is named, and then each one below it down to the table.
	layers []layer
	// hides is set if one of them is a security barrier.
	hides bool
}

// layer is the need for one relation through which a write goes.
type layer struct {
	*need
	// positions tell where each of its columns is among the table's, or -1. They are nil for the table itself.
	positions []int
}

// viewToWrite binds the view that a write names. It takes back the needs for the relations through which the write goes, the view's first.
func (b *binder) viewToWrite(s *scope, d destination) (plan.Source, []*need) {
	through := b.place
	through.writingThrough = true
	leave := b.enter(through, b.SearchPath)
	view := b.viewItem(s, d.named, d.name, nil).source
	leave()
	var passed []*need
	for source := view; source != nil; source = sourceBelow(source) {
		if at := slices.IndexFunc(b.needs, func(n *need) bool { return n.source == source }); at >= 0 {
			passed, b.needs = append(passed, b.needs[at]), slices.Delete(b.needs, at, at+1)
		}
	}
	b.secured = slices.DeleteFunc(b.secured, func(secured *securedScan) bool { return slices.Contains(passed, secured.need) })
	return view, passed
}

// sourceBelow returns the FROM of a view. It is nil for anything else.
func sourceBelow(source plan.Source) plan.Source {
	if derived, is := source.(*plan.Derived); is && derived.View != nil && derived.View.Kind == catalog.View {
		if query, is := derived.Query.(*plan.Select); is {
			return query.From
		}
	}
	return nil
}

// isOnlySource reports whether a view's query names just one relation, so that any view in it is one that a write goes through.
func isOnlySource(query *pg.Node) bool {
	relations := 0
	parse.Walk(query, func(node *pg.Node) {
		if node.GetRangeVar() != nil {
			relations++
		}
	})
	return relations == 1
}

func (b *binder) newTarget(s *scope, d destination) *target {
	if !b.checksPrivileges() {
		return nil
	}
	t := &target{}
	if b.written = append(b.written, t); d.named == d.table {
		t.layers = []layer{{need: b.require(d.table, 0)}}
		return t
	}
	_, passed := b.viewToWrite(s, d)
	for _, n := range passed {
		l := layer{need: n}
		if n.relation.Kind == catalog.View {
			l.positions = flatten(n.source).positions()
		}
		n.privileges, n.source = 0, nil
		t.layers, t.hides, b.needs = append(t.layers, l), t.hides || hasOptionOn(n.relation, "security_barrier"), append(b.needs, n)
	}
	return t
}

// watch has each use of the named relation's columns noted.
func (t *target) watch(it *item) {
	if t != nil {
		t.layers[0].watch(it)
	}
}

func (t *target) table() layer { return t.layers[len(t.layers)-1] }

// secureTarget has the table's policies applied to the source that finds a write's rows.
func (b *binder) secureTarget(source plan.Source, to destination) {
	if to.rights != nil {
		b.secure(source, to.table, to.rights.table().from, to.rights.table().need)
	}
}

// behindView keeps the conditions that may leak from the rows that a security barrier hides.
func (f *rowFinder) behindView(conditions []plan.Expr) []plan.Expr {
	for i, condition := range conditions {
		if f.to.rights != nil && f.to.rights.hides && !f.isLeakproof(condition) {
			conditions[i] = &plan.Case{Whens: []plan.When{{Cond: conjoin(false, f.shown...), Then: condition}}, Else: boolean(false), T: pgtypes.Bool}
		}
	}
	return conditions
}

// add notes in each layer that a privilege is needed for some of the table's columns.
func (t *target) add(privilege catalog.Privileges, positions ...int) {
	for _, l := range t.layers {
		l.add(privilege)
		for _, at := range positions {
			if l.positions != nil {
				at = slices.Index(l.positions, at)
			}
			if at >= 0 {
				l.add(privilege, l.relation.Columns[at].Num)
			}
		}
	}
}

func (t *target) assign(privilege catalog.Privileges, set []plan.Assignment) {
	t.add(privilege)
	for _, assignment := range set {
		t.add(privilege, assignment.Index)
	}
}

// readKey notes that a conflict clause names a constraint.
func (t *target) readKey(index *catalog.Index) {
	for i := 0; t != nil && i < len(index.Keys); i++ {
		t.add(catalog.MaySelect, t.table().relation.IndexOfNum(index.Keys[i].Column))
	}
}

// settle notes what a write does, once it has been bound.
func (t *target) settle(write plan.Write) {
	if t == nil {
		return
	}
	switch t.write = write; w := write.(type) {
	case *plan.Insert:
		if t.assign(catalog.MayInsert, w.Set); w.OnConflict != nil && w.OnConflict.Set != nil {
			t.assign(catalog.MayUpdate, w.OnConflict.Set)
		}
	case *plan.Update:
		t.assign(catalog.MayUpdate, w.Set)
	case *plan.Delete:
		t.add(catalog.MayDelete)
	case *plan.Merge:
		t.table().merges = true
		for _, action := range w.Actions {
			t.assign(mergePrivileges[action.Verb], action.Set)
		}
	}
	if t.layers[0].has(catalog.MaySelect) {
		t.add(catalog.MaySelect)
	}
}

var mergePrivileges = [...]catalog.Privileges{
	plan.MergeNothing: catalog.MaySelect, plan.MergeInsert: catalog.MayInsert, plan.MergeUpdate: catalog.MayUpdate, plan.MergeDelete: catalog.MayDelete,
}

// checkRows gives a write the conditions that its table's policies put on its rows.
func (b *binder) checkRows(t *target) {
	common, table := t.write.Common(), t.table()
	reader := b.restrictedReader(common.Table, table.from)
	if reader == nil {
		return
	}
	of := &securedScan{viewpoint: table.from, scan: &plan.Scan{Relation: common.Table}, table: common.Table, reader: reader, need: table.need}
	defer b.enterPolicies(of)()
	c := &rowChecker{binder: b, of: of, row: common.Row}
	insert, _ := t.write.(*plan.Insert)
	policies, reads := &plan.WritePolicies{}, table.has(catalog.MaySelect)
	if table.has(catalog.MayInsert) {
		policies.Inserted = c.checks(catalog.ForInsert, newRow, reads && insert != nil)
	}
	if table.has(catalog.MayUpdate) {
		policies.Updated = c.checks(catalog.ForUpdate, newRow, reads)
	}
	switch {
	case insert != nil && table.has(catalog.MayUpdate):
		policies.Replaced, policies.ReplacedFirst = c.checks(catalog.ForUpdate, conflictingRow, reads), !b.isLeakproof(insert.OnConflict.Where)
	case table.merges && table.has(catalog.MayUpdate):
		policies.Replaced = c.checks(catalog.ForUpdate, mergedRow, false)
	}
	if table.merges && table.has(catalog.MayDelete) {
		policies.Deleted = c.checks(catalog.ForDelete, mergedRow, false)
	}
	common.Policies = policies
}

// checkedRow is a kind of row that policies are tested on, as the message for a violation. That takes the policy and the table.
type checkedRow string

const (
	newRow         checkedRow = `new row violates row-level security policy%s for table "%s"`
	conflictingRow checkedRow = `new row violates row-level security policy%s (USING expression) for table "%s"`
	mergedRow      checkedRow = `target row violates row-level security policy%s (USING expression) for table "%s"`
)

type rowChecker struct {
	*binder
	of  *securedScan
	row []*plan.Column
}

// checks lists those of a command's policies and, if the row must be visible too, those for reading.
func (c *rowChecker) checks(command catalog.Command, kind checkedRow, visible bool) (checks []plan.PolicyCheck) {
	conditions := conditionsOf(c.Catalog.Protection(c.of.table.OID), c.of.reader, command, kind == newRow && command != catalog.ForSelect)
	last := len(conditions) - 1
	for _, alternatives := range slices.Concat(conditions[last:], conditions[:last]) { // Here the permissive ones come first.
		name := ""
		if len(alternatives) == 1 && alternatives[0].Restrictive {
			name = ` "` + alternatives[0].Name + `"`
		}
		s := &scope{level: &level{}, clause: &policyClause, items: []*item{tableItem(c.of.table, nil, c.row)}}
		checks = append(checks, plan.PolicyCheck{
			Test:      c.anyPolicy(s, alternatives, kind == newRow && command != catalog.ForSelect),
			Violation: pgerr.New(codes.InsufficientPrivilege, string(kind), name, c.of.table.Name),
		})
	}
	if visible {
		checks = append(checks, c.checks(catalog.ForSelect, kind, false)...)
	}
	return checks
}

// everything returns a query that holds all of the statement's queries and expressions, to be walked and never run.
func (b *binder) everything() plan.Query {
	if b.out.Write == nil && len(b.out.Writes) == 0 {
		return b.out.Query
	}
	loose := &plan.Select{}
	all := &plan.With{CTEs: []*plan.CTE{{Query: b.out.Query}}, Body: loose}
	for _, t := range b.written {
		all.CTEs = append(append(all.CTEs, t.write.Common().With...), &plan.CTE{Query: t.write.Common().Input})
		for _, e := range rowExpressions(t.write) {
			loose.Targets = append(loose.Targets, plan.Projection{Expr: e, Column: &plan.Column{}})
		}
	}
	return all
}

// rowExpressions lists what a write computes for each row of its input. Some may be nil.
func rowExpressions(write plan.Write) (exprs []plan.Expr) {
	var set []plan.Assignment
	switch w := write.(type) {
	case *plan.Insert:
		if set = w.Set; w.OnConflict != nil {
			set, exprs = slices.Concat(set, w.OnConflict.Set), append(exprs, w.OnConflict.Where)
		}
	case *plan.Merge:
		for _, action := range w.Actions {
			set, exprs = append(set, action.Set...), append(exprs, action.Cond)
		}
	}
	for _, assignment := range set {
		exprs = append(exprs, assignment.Value)
	}
	for _, returned := range write.Common().Returning {
		exprs = append(exprs, returned.Expr)
	}
	for _, check := range write.Common().ViewChecks {
		exprs = append(exprs, check.Test)
	}
	if p := write.Common().Policies; p != nil {
		for _, check := range slices.Concat(p.Inserted, p.Updated, p.Replaced, p.Deleted) {
			exprs = append(exprs, check.Test)
		}
	}
	return exprs
}
