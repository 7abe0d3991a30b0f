package bind

import (
	"slices"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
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
	scan *plan.Scan
	// table has the policies. It is the scan's, or the ancestor through which that is read.
	table  *catalog.Relation
	reader *catalog.Role
	// need tells what is done with the rows. It is nil in front of an upstream, where they are only read.
	need *need
	// filters take the scan's place, each reading the one before. columns are those of the scan and then of each filter.
	filters []*plan.Select
	columns [][]*plan.Column
}

// noteMention records that a table or view is read.
func (b *binder) noteMention(relation *catalog.Relation, name *pg.RangeVar) {
	if b.Role != "" {
		b.out.Accesses = append(b.out.Accesses, plan.Access{
			Relation: relation, Owner: b.owner, Only: !name.Inh, InPolicy: b.policyOf != nil, InFunction: b.call != nil,
		})
	}
}

// noteAccess records that the scan of an item is read.
func (b *binder) noteAccess(it *item, name *pg.RangeVar) {
	b.noteMention(it.relation, name)
	need := b.require(it.relation, catalog.MaySelect)
	need.watch(it)
	b.secure(it.source, it.relation, b.viewpoint, need)
}

// noteFamilyAccess is noteAccess for a table with its heirs, whose own privileges and policies do not count.
func (b *binder) noteFamilyAccess(it *item) {
	if need := b.require(it.relation, catalog.MaySelect); need != nil {
		b.noteMention(it.relation, &pg.RangeVar{Inh: true})
		need.watch(it)
		b.secure(it.source, it.relation, b.viewpoint, need)
	}
}

// restrictedReader returns the role with whose rights a table is used, if its policies restrict that one. Otherwise it is nil.
func (b *binder) restrictedReader(table *catalog.Relation, from viewpoint) *catalog.Role {
	protection := b.Catalog.Protection(table.OID)
	if b.Role == "" || !protection.RowSecurity {
		return nil
	}
	reader := b.roleAt(from)
	if reader == nil {
		unsupported(-1, `reading "%s" by a role that is not known yet`, table.Name)
	}
	if b.out.Readers = appendNew(b.out.Readers, reader.OID); !protection.Restricts(reader) {
		return nil
	}
	if b.RowSecurityOff {
		fail(RowSecurityIsOff(table))
	}
	b.out.Secured = appendNew(b.out.Secured, table.OID)
	return reader
}

// RowSecurityIsOff is the error for a table whose policies would apply under row_security = off.
func RowSecurityIsOff(table *catalog.Relation) error {
	return pgerr.New(codes.InsufficientPrivilege, `query would be affected by row-level security policy for table "%s"`, table.Name)
}

func (b *binder) roleAt(from viewpoint) *catalog.Role {
	switch {
	case b.Authority != nil && from.owner == 0:
		return b.Authority.User
	case b.Authority != nil:
		return b.Authority.Role(from.owner)
	case from.owner == 0:
		return b.Catalog.FindRole(b.Role)
	}
	return b.Catalog.Role(from.owner)
}

// secure has a table's policies applied to the source that reads it: one scan, or one for each of its heirs.
func (b *binder) secure(source plan.Source, table *catalog.Relation, from viewpoint, need *need) {
	reader := b.restrictedReader(table, from)
	if reader == nil {
		return
	}
	for outer := from.policyOf; outer != nil; outer = outer.policyOf {
		if outer.table.OID == table.OID && outer.reader.OID == reader.OID && !outer.need.writes() {
			failAt(-1, codes.InvalidObjectDefinition, `infinite recursion detected in policy for relation "%s"`, table.Name)
		}
	}
	for _, scan := range plan.Scans(&plan.Select{From: source}) {
		if len(b.secured) == maxSecuredScans {
			unsupported(-1, "reading tables under row security more than %d times", maxSecuredScans)
		}
		b.secured = append(b.secured, &securedScan{viewpoint: from, scan: scan, table: table, reader: reader, need: need})
	}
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
	if b.Role == "" || b.writingThrough || !hasOptionOn(view, "security_barrier") {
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
	for _, target := range b.written {
		b.checkRows(target)
	}
	if b.out.HidesRows = len(b.secured)+len(b.barriers) > 0; !b.out.HidesRows {
		return
	}
	if b.Authority == nil && (b.out.Query == nil || len(b.out.Writes) > 0 || b.out.LocksRows && len(b.secured) > 0) {
		unsupported(-1, "changing or locking rows under row security")
	}
	for i := 0; i < len(b.secured); i++ { // The policies' subqueries add to the list.
		b.filter(b.secured[i])
	}
	b.fence()
	read := map[*plan.Column]bool{}
	plan.WalkQuery(b.everything(), func(e plan.Expr) bool {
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
	defer b.enterPolicies(secured)()
	var places []*plan.Source
	b.eachSource(func(source *plan.Source) {
		if *source == plan.Source(scan) {
			places = append(places, source)
		}
	})
	var source plan.Source = scan
	var conditions [][]*catalog.Policy
	for _, command := range secured.need.filteredBy() {
		for _, alternatives := range conditionsOf(b.Catalog.Protection(secured.table.OID), secured.reader, command, false) {
			if !slices.ContainsFunc(conditions, func(earlier []*catalog.Policy) bool { return slices.Equal(earlier, alternatives) }) {
				conditions = append(conditions, alternatives)
			}
		}
	}
	for _, alternatives := range conditions {
		s := &scope{level: &level{}, clause: &policyClause}
		columns := b.copiesOf(s, provided)
		s.items = []*item{secured.item(columns)}
		if scan.Relation == b.Stored {
			b.showAsDefined(s.items[0], columns)
		}
		filter := &plan.Select{From: source, Where: b.anyPolicy(s, alternatives, false)}
		secured.filters, secured.columns = append(secured.filters, filter), append(secured.columns, columns)
		source = &plan.Derived{Query: filter, Alias: scan.Alias}
	}
	secured.columns = append(secured.columns, provided)
	own := secured.columns[0]
	if scan.RowID != nil {
		own, scan.RowID = own[:len(own)-1], own[len(own)-1]
	}
	scan.Columns, scan.History = own[:len(scan.Columns)], own[len(scan.Columns):]
	for _, place := range places {
		*place = source
	}
}

func (b *binder) enterPolicies(of *securedScan) (leave func()) {
	return b.enter(place{viewpoint: viewpoint{owner: of.owner, policyOf: of, call: of.call}}, nil)
}

// item shows the scan's columns as the table that has the policies does.
func (s *securedScan) item(columns []*plan.Column) *item {
	var shown []*plan.Column
	for _, at := range s.table.PositionsIn(s.scan.Relation) {
		shown = append(shown, columns[at])
	}
	it := tableItem(s.table, nil, shown)
	it.system = map[string]plan.Expr{"tableoid": &plan.Const{Value: pgtypes.IntValue(int64(s.scan.Relation.OID)), T: pgtypes.Oid}}
	return it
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
func conditionsOf(protection catalog.Protection, reader *catalog.Role, command catalog.Command, newRows bool) (conditions [][]*catalog.Policy) {
	restrictive, permissive := protection.PoliciesFor(reader, command, newRows)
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

// anyPolicy is the condition that a row passes one of some policies.
func (b *binder) anyPolicy(s *scope, alternatives []*catalog.Policy, newRows bool) plan.Expr {
	var tests []plan.Expr
	for _, policy := range alternatives {
		tests = append(tests, b.policyCondition(s, policy, newRows))
	}
	return conjoin(true, tests...)
}

func (b *binder) policyCondition(s *scope, policy *catalog.Policy, newRows bool) (condition plan.Expr) {
	node, err := parse.Expr(policy.Condition(newRows))
	if err == nil {
		err = run(func() { condition = b.condition(b.expr(s, node), "POLICY") })
	}
	if err != nil && b.Authority != nil {
		fail(pgerr.From(err).Unplaced())
	} else if err != nil {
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
	plan.EachQuery(b.everything(), func(q plan.Query) {
		if selection, is := q.(*plan.Select); is {
			plan.EachSource(&selection.From, visit)
		}
	})
}
