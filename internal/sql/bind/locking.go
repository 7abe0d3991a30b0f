package bind

import (
	"context"
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// RowGuard is a session in whose database single rows can be locked.
type RowGuard interface {
	// LockRow reports whether the row is to be had. The policy may have it wait for another transaction, or fail, instead.
	LockRow(ctx context.Context, request RowRequest) (bool, error)
}

// RowRequest asks for a row under a locking clause.
type RowRequest struct {
	Table    pgtypes.OID
	RowID    int64
	Strength pg.LockClauseStrength
	Policy   pg.LockWaitPolicy
	// Takes is set for a row of the result. Any other is only looked at.
	Takes bool
}

// lockRow is the condition that a locking clause adds for each table. SQL cannot name it.
var lockRow = &pgsig.Proc{Name: "lock_row", Signature: "lock_row", Kind: pgsig.Function, Volatility: pgsig.Stable}

func init() {
	pgfunc.RegisterSessionScalar(lockRow.Signature, func(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
		guard, guards := call.Session.(RowGuard)
		if !guards || args[1].IsNull() {
			return pgtypes.BoolValue(true), nil
		}
		free, err := guard.LockRow(call.Ctx, RowRequest{
			Table: pgtypes.OID(args[0].Int()), RowID: args[1].Int(),
			Strength: pg.LockClauseStrength(args[2].Int()), Policy: pg.LockWaitPolicy(args[3].Int()), Takes: args[4].Bool(),
		})
		return pgtypes.BoolValue(free), err
	})
}

// lockedScan is a table under a locking clause, and the query that reads it.
type lockedScan struct {
	*plan.Scan
	reader *plan.Select
	clause *pg.LockingClause
}

// lockedRow is how a query knows a row that it must lock.
type lockedRow struct {
	table, rowID plan.Expr
	clause       *pg.LockingClause
}

func bigint(n int64) plan.Expr { return &plan.Const{Value: pgtypes.IntValue(n), T: pgtypes.Int8} }

func (l lockedScan) row() lockedRow {
	return lockedRow{bigint(int64(l.Relation.OID)), l.RowID, l.clause}
}

func (r lockedRow) condition(takes bool) plan.Expr {
	return &plan.Call{Proc: lockRow, T: pgtypes.Bool, Args: []plan.Expr{
		r.table, r.rowID, bigint(int64(r.clause.Strength)), bigint(int64(r.clause.WaitPolicy)),
		&plan.Const{Value: pgtypes.BoolValue(takes), T: pgtypes.Bool},
	}}
}

// locking is a query with locking clauses.
type locking struct {
	binder *binder
	scope  *scope
	query  *plan.Select
	scans  []lockedScan
	// rows are those of the scans, as the query itself can read them.
	rows []lockedRow
	// unlisted is set if the query cannot tell the rowids of all the rows that it locks.
	unlisted bool
}

// lockRows binds FOR UPDATE and its kin.
func (b *binder) lockRows(s *scope, query *plan.Select, clauses []*pg.Node) {
	if query.Group != nil || query.DistinctOn != nil || query.Windows != nil {
		failAt(-1, codes.FeatureNotSupported, "FOR UPDATE is not allowed with DISTINCT, GROUP BY, aggregates or window functions")
	}
	b.out.LocksRows = true
	// The rows before an OFFSET are locked too, and a routine that writes must stay in the outermost select list.
	l := &locking{binder: b, scope: s, query: query, unlisted: skipsRows(query) ||
		slices.ContainsFunc(query.Targets, func(target plan.Projection) bool { return plan.CallsVolatileRoutine(target.Expr) })}
	for _, node := range clauses {
		clause, sources := node.GetLockingClause(), []plan.Source{query.From}
		if clause.LockedRels != nil {
			sources = nil
		}
		for _, name := range clause.LockedRels {
			sources = append(sources, lockable(s, name.GetRangeVar()))
		}
		b.out.NoWait = b.out.NoWait || clause.WaitPolicy == pg.LockWaitPolicy_LockWaitError
		b.out.SkipsLocked = b.out.SkipsLocked || clause.WaitPolicy == pg.LockWaitPolicy_LockWaitSkip
		for _, source := range sources {
			l.addSource(query, source, clause)
		}
	}
	if !b.Version15 {
		return // An upstream does its own locking.
	}
	for _, scan := range l.scans {
		if scan.RowID == nil {
			scan.RowID, scan.Locked = b.newColumn(s, "rowid", pgtypes.Int8), true
		}
		if l.unlisted || scan.clause.WaitPolicy == pg.LockWaitPolicy_LockWaitSkip {
			scan.reader.Where = conjoin(false, append(plan.Conjuncts(scan.reader.Where), scan.row().condition(false))...)
		}
	}
	if b.out.LocksUnlisted = b.out.LocksUnlisted || l.unlisted; !l.unlisted && l.scans != nil {
		l.rows, b.lockings = l.rowsOf(query.From), append(b.lockings, l)
	}
}

func skipsRows(query *plan.Select) bool {
	offset := query.Offset
	if cast, is := offset.(*plan.Cast); is {
		offset = cast.Arg
	}
	count, isConstant := offset.(*plan.Const)
	return offset != nil && (!isConstant || count.Value != pgtypes.IntValue(0))
}

// rowsOf has the subqueries in a source pass on which rows their own are made of.
func (l *locking) rowsOf(source plan.Source) (rows []lockedRow) {
	switch source := source.(type) {
	case *plan.Join:
		return append(l.rowsOf(source.Left), l.rowsOf(source.Right)...)
	case *plan.Derived:
		return l.passOn(source.Query)
	}
	for _, scan := range l.scans {
		if plan.Source(scan.Scan) == source {
			rows = append(rows, scan.row())
		}
	}
	return rows
}

// passOn adds a query's locked rows to its columns. Only the union of a table with its heirs gets here with any, and as many on each side.
func (l *locking) passOn(query plan.Query) (rows []lockedRow) {
	switch query := query.(type) {
	case *plan.With:
		return l.passOn(query.Body)
	case *plan.Select:
		for _, row := range l.rowsOf(query.From) {
			table, rowID := l.newColumn(), l.newColumn()
			query.Targets = append(query.Targets, plan.Projection{Expr: row.table, Column: table}, plan.Projection{Expr: row.rowID, Column: rowID})
			rows = append(rows, lockedRow{table, rowID, row.clause})
		}
	case *plan.SetOp:
		l.passOn(query.Left)
		for _, row := range l.passOn(query.Right) {
			table, rowID := l.newColumn(), l.newColumn()
			query.Columns, rows = append(query.Columns, table, rowID), append(rows, lockedRow{table, rowID, row.clause})
		}
	}
	return rows
}

func (l *locking) newColumn() *plan.Column {
	return l.binder.newColumn(l.scope, "locked", pgtypes.Int8)
}

// lockResults puts each locking query inside one that locks its rows, so that none is locked which a condition or LIMIT drops.
// It comes last, when their columns have their types.
func (b *binder) lockResults() {
	for _, l := range b.lockings {
		inner, renamed := *l.query, map[plan.Expr]plan.Expr{}
		inner.Targets, inner.OrderBy, inner.Offset = nil, slices.Clone(inner.OrderBy), &plan.Const{Value: pgtypes.IntValue(0), T: pgtypes.Int8}
		pass := func(e plan.Expr, as *plan.Column) *plan.Column {
			column := b.newColumn(l.scope, as.Name, as.T)
			inner.Targets = append(inner.Targets, plan.Projection{Expr: e, Column: column})
			return column
		}
		outer := plan.Select{From: &plan.Derived{Query: &inner, Alias: "locked"}}
		for _, target := range l.query.Targets {
			renamed[target.Column] = pass(target.Expr, target.Column)
			outer.Targets = append(outer.Targets, plan.Projection{Expr: renamed[target.Column], Column: target.Column})
		}
		var rename func(e plan.Expr) plan.Expr
		rename = func(e plan.Expr) plan.Expr {
			if column, is := renamed[e]; is {
				return column
			}
			return plan.Map(e, rename)
		}
		for i, key := range inner.OrderBy {
			inner.OrderBy[i].Expr = rename(key.Expr)
		}
		for _, row := range l.rows {
			row.table, row.rowID = pass(row.table, &plan.Column{T: pgtypes.Int8}), pass(row.rowID, &plan.Column{T: pgtypes.Int8})
			outer.Where = conjoin(false, append(plan.Conjuncts(outer.Where), row.condition(true))...)
		}
		*l.query = outer
	}
}

func lockable(s *scope, name *pg.RangeVar) plan.Source {
	at := slices.IndexFunc(s.items, func(it *item) bool { return it.isCalled("", name.Relname) })
	if at < 0 {
		failAt(name.Location, codes.UndefinedTable, `relation "%s" in FOR UPDATE clause not found in FROM clause`, name.Relname)
	}
	switch s.items[at].source.(type) {
	case *plan.Scan, *plan.Derived:
	default:
		failAt(name.Location, codes.FeatureNotSupported, "FOR UPDATE can be applied only to tables and subqueries")
	}
	return s.items[at].source
}

func (l *locking) addSource(reader *plan.Select, source plan.Source, clause *pg.LockingClause) {
	l.binder.needLock(source)
	switch source := source.(type) {
	case *plan.Join:
		l.addSource(reader, source.Left, clause)
		l.addSource(reader, source.Right, clause)
	case *plan.Derived:
		l.addQuery(source.Query, clause, source.View != nil && source.View.Kind == catalog.Table)
	case *plan.Scan:
		if table := source.Relation; table.IsMaterialized() && l.binder.Version15 {
			failAt(-1, codes.WrongObjectType, `cannot lock rows in materialized view "%s"`, table.Name)
		} else if table.StoredAs == "" || table.WithoutRowID || source.Period != nil {
			l.unlisted = true
		} else {
			l.scans = append(l.scans, lockedScan{source, reader, clause})
		}
	}
}

func (l *locking) addQuery(query plan.Query, clause *pg.LockingClause, isFamily bool) {
	switch query := query.(type) {
	case *plan.Select:
		l.unlisted = l.unlisted || query.Group != nil || query.DistinctOn != nil || query.Windows != nil || skipsRows(query)
		l.addSource(query, query.From, clause)
	case *plan.SetOp:
		l.unlisted = l.unlisted || !isFamily
		l.addQuery(query.Left, clause, isFamily)
		l.addQuery(query.Right, clause, isFamily)
	case *plan.With:
		l.addQuery(query.Body, clause, isFamily)
	}
}
