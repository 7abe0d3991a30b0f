package bind

import (
	"slices"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// maxSecuredScans bounds policies that read tables whose policies read more.
const maxSecuredScans = 500

var policyClause = clause{name: "policy expressions"}

// securedScan is a scan whose table has policies for its reader.
type securedScan struct {
	viewpoint
	scan   *plan.Scan
	reader *catalog.Role
	// filters take the scan's place, each reading the one before. columns are those of the scan and then of each filter.
	filters []*plan.Select
	columns [][]*plan.Column
}

// noteAccess records that a table or view is read. The scan is nil for a view.
func (b *binder) noteAccess(relation *catalog.Relation, name *pg.RangeVar, scan *plan.Scan) {
	if b.Role == "" {
		return
	}
	rights := &b.out.Rights
	rights.Accesses = append(rights.Accesses, plan.Access{
		Relation: relation, Owner: b.owner, Only: !name.Inh, InPolicy: b.policyOf != nil, InFunction: b.call != nil,
	})
	protection := b.Catalog.Protection(relation.OID)
	if scan == nil || !protection.RowSecurity {
		return
	}
	reader := b.Catalog.Role(b.owner)
	if b.owner == 0 {
		reader = b.Catalog.FindRole(b.Role)
	}
	if reader == nil {
		unsupported(name.Location, `reading "%s" by a role that is not known yet`, relation.Name)
	}
	if rights.Readers = appendNew(rights.Readers, reader.OID); !protection.Restricts(reader) {
		return
	}
	for outer := b.policyOf; outer != nil; outer = outer.policyOf {
		if outer.scan.Relation == relation && outer.reader == reader {
			failAt(-1, codes.InvalidObjectDefinition, `infinite recursion detected in policy for relation "%s"`, relation.Name)
		}
	}
	if len(b.secured) == maxSecuredScans {
		unsupported(name.Location, "reading tables under row security more than %d times", maxSecuredScans)
	}
	rights.Secured = appendNew(rights.Secured, relation.OID)
	b.secured = append(b.secured, &securedScan{viewpoint: b.viewpoint, scan: scan, reader: reader})
}

func appendNew[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

func hasOptionOn(relation *catalog.Relation, name string) bool {
	return slices.ContainsFunc(relation.Options, func(option string) bool {
		value, named := strings.CutPrefix(option, name+"=")
		on, _ := pgtypes.ParseBool(value)
		return named && on
	})
}

// inView is the viewpoint of a view's definition. A security_invoker view reads as the caller even under another view.
func (b *binder) inView(view *catalog.Relation) viewpoint {
	inner := b.viewpoint
	if inner.owner = b.Catalog.Protection(view.OID).Owner; hasOptionOn(view, "security_invoker") {
		inner.owner = 0
	}
	return inner
}

// behindBarrier gives a security_barrier view a query of its own that can be fenced.
func (b *binder) behindBarrier(view *catalog.Relation, query plan.Query) plan.Query {
	if b.Role == "" || !hasOptionOn(view, "security_barrier") {
		return query
	}
	return b.barrierAbove(query)
}

func (b *binder) barrierAbove(query plan.Query) plan.Query {
	barrier := &plan.Select{From: &plan.Derived{Query: query}}
	for _, column := range query.Outputs() {
		barrier.Targets = append(barrier.Targets, b.project(&scope{}, column, column.Name))
	}
	b.barriers = append(b.barriers, barrier)
	return barrier
}

// applyRowSecurity puts filters in the place of the secured scans. It comes last, so that until then a table is a table
// for the rules of GROUP BY and of history.
func (b *binder) applyRowSecurity() {
	if b.out.HidesRows = len(b.secured)+len(b.barriers) > 0; !b.out.HidesRows {
		return
	}
	if b.out.Query == nil || len(b.out.Writes) > 0 || b.out.LocksRows && len(b.secured) > 0 {
		unsupported(-1, "changing or locking rows under row security")
	}
	for i := 0; i < len(b.secured); i++ { // The policies' subqueries add to the list.
		b.filter(b.secured[i])
	}
	b.fence()
	read := map[*plan.Column]bool{}
	plan.WalkQuery(b.out.Query, func(e plan.Expr) bool {
		if column, is := e.(*plan.Column); is {
			read[column] = true
		}
		return true
	})
	for _, secured := range b.secured {
		secured.passOn(read)
	}
}

// filter replaces a scan by one query for each of its conditions. The last one provides the columns that the scan did.
func (b *binder) filter(secured *securedScan) {
	scan, provided := secured.scan, secured.scan.Provides()
	// A policy's subqueries read the present, whatever its table does.
	defer b.enter(place{viewpoint: viewpoint{owner: secured.owner, policyOf: secured, call: secured.call}}, nil)()
	var places []*plan.Source
	b.eachSource(func(source *plan.Source) {
		if *source == plan.Source(scan) {
			places = append(places, source)
		}
	})
	var source plan.Source = scan
	for _, alternatives := range conditionsOf(b.Catalog.Protection(scan.Relation.OID), secured.reader) {
		s := &scope{level: &level{}, clause: &policyClause}
		columns := b.copiesOf(s, provided)
		s.items = []*item{tableItem(scan.Relation, nil, columns)}
		if scan.Relation == b.Stored {
			b.showAsDefined(s.items[0], columns)
		}
		var tests []plan.Expr
		for _, policy := range alternatives {
			tests = append(tests, b.policyCondition(s, policy))
		}
		filter := &plan.Select{From: source, Where: conjoin(true, tests...)}
		secured.filters, secured.columns = append(secured.filters, filter), append(secured.columns, columns)
		source = &plan.Derived{Query: filter, Alias: scan.Alias}
	}
	secured.columns = append(secured.columns, provided)
	scan.Columns, scan.History = secured.columns[0][:len(scan.Columns)], secured.columns[0][len(scan.Columns):]
	for _, place := range places {
		*place = source
	}
}

// showAsDefined gives the columns of the Stored table their own types and collations again.
func (b *binder) showAsDefined(it *item, columns []*plan.Column) {
	for i, stored := range b.Stored.Columns {
		defined := b.Catalog.Relation(b.Stored.OID).Column(stored.Num)
		if defined == nil {
			continue
		}
		t := b.carriedType(defined)
		if t.IsOpaque() { // A policy can ask no more of it than whether it is NULL.
			continue
		}
		if defined.Collation != "" {
			b.noteCollation(columns[i], collation{name: defined.Collation})
		}
		if t.OID != stored.Type.OID {
			it.columns[i].expr = &plan.Cast{Arg: columns[i], T: t}
		}
	}
}

// conditionsOf lists what a row must pass, in order. It passes a list of policies by passing any of them.
func conditionsOf(protection catalog.Protection, reader *catalog.Role) (conditions [][]*catalog.Policy) {
	restrictive, permissive := protection.PoliciesFor(reader)
	for _, policy := range restrictive {
		conditions = append(conditions, []*catalog.Policy{policy})
	}
	return append(conditions, permissive)
}

// copiesOf makes columns without an origin, since what a policy reads needs no right of the reader's.
func (b *binder) copiesOf(s *scope, columns []*plan.Column) []*plan.Column {
	copies := make([]*plan.Column, len(columns))
	for i, column := range columns {
		copies[i] = b.newColumn(s, column.Name, column.T)
		b.inherit(copies[i], false, column)
	}
	return copies
}

func (b *binder) policyCondition(s *scope, policy *catalog.Policy) (condition plan.Expr) {
	node, err := parse.Expr(policy.Using)
	if err == nil {
		err = run(func() { condition = b.condition(b.expr(s, node), "POLICY") })
	}
	if err != nil {
		failInDefinition(err, -1, `policy "`+policy.Name+`"`)
	}
	return condition
}

// passOn has each filter yield the columns that are read above it.
func (s *securedScan) passOn(read map[*plan.Column]bool) {
	for at, filter := range slices.Backward(s.filters) {
		for i, column := range s.columns[at+1] {
			if below := s.columns[at][i]; read[column] {
				filter.Targets, read[below] = append(filter.Targets, plan.Projection{Expr: below, Column: column}), true
			}
		}
	}
}

// eachSource visits the items of every FROM in the statement.
func (b *binder) eachSource(visit func(*plan.Source)) {
	plan.EachQuery(b.out.Query, func(q plan.Query) {
		if selection, is := q.(*plan.Select); is {
			plan.EachSource(&selection.From, visit)
		}
	})
}
