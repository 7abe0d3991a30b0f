package bind

import (
	"context"
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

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

func (l lockedScan) condition(rowID *plan.Column, takes bool) plan.Expr {
	number := func(n int64) plan.Expr { return &plan.Const{Value: pgtypes.IntValue(n), T: pgtypes.Int8} }
	return &plan.Call{Proc: lockRow, T: pgtypes.Bool, Args: []plan.Expr{
		number(int64(l.Relation.OID)), rowID, number(int64(l.clause.Strength)), number(int64(l.clause.WaitPolicy)),
		&plan.Const{Value: pgtypes.BoolValue(takes), T: pgtypes.Bool},
	}}
}

// locking is a query with locking clauses.
type locking struct {
	binder *binder
	scope  *scope
	query  *plan.Select
	scans  []lockedScan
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
	l := &locking{binder: b, scope: s, query: query, unlisted: query.Offset != nil ||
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
			scan.reader.Where = conjoin(false, append(plan.Conjuncts(scan.reader.Where), scan.condition(scan.RowID, false))...)
		}
	}
	if b.out.LocksUnlisted = b.out.LocksUnlisted || l.unlisted; !l.unlisted && l.scans != nil {
		b.lockings = append(b.lockings, l)
	}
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
		for _, scan := range l.scans {
			outer.Where = conjoin(false, append(plan.Conjuncts(outer.Where), scan.condition(pass(scan.RowID, scan.RowID), true))...)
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
		l.unlisted = true
		l.addQuery(source.Query, clause)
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

func (l *locking) addQuery(query plan.Query, clause *pg.LockingClause) {
	switch query := query.(type) {
	case *plan.Select:
		l.addSource(query, query.From, clause)
	case *plan.SetOp:
		l.addQuery(query.Left, clause)
		l.addQuery(query.Right, clause)
	case *plan.With:
		l.addQuery(query.Body, clause)
	}
}
