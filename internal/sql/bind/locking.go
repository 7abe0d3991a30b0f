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
	// MayLock reports whether no other transaction has a row. The policy may have it wait for that one, or fail, instead.
	MayLock(ctx context.Context, table pgtypes.OID, rowID int64, policy pg.LockWaitPolicy) (bool, error)
}

// mayLock is the condition that a locking clause adds for each table. SQL cannot name it.
var mayLock = &pgsig.Proc{Name: "may_lock", Signature: "may_lock", Kind: pgsig.Function, Volatility: pgsig.Stable}

func init() {
	pgfunc.RegisterSessionScalar(mayLock.Signature, func(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
		guard, guards := call.Session.(RowGuard)
		if !guards || args[1].IsNull() {
			return pgtypes.BoolValue(true), nil
		}
		free, err := guard.MayLock(call.Ctx, pgtypes.OID(args[0].Int()), args[1].Int(), pg.LockWaitPolicy(args[2].Int()))
		return pgtypes.BoolValue(free), err
	})
}

// lockRows binds FOR UPDATE and its kin.
func (b *binder) lockRows(s *scope, query *plan.Select, clauses []*pg.Node) {
	if query.Group != nil || query.DistinctOn != nil || query.Windows != nil {
		failAt(-1, codes.FeatureNotSupported, "FOR UPDATE is not allowed with DISTINCT, GROUP BY, aggregates or window functions")
	}
	first := !b.out.LocksRows
	b.out.LocksRows, b.out.Claim = true, nil
	for _, node := range clauses {
		clause, sources := node.GetLockingClause(), []plan.Source{query.From}
		if clause.LockedRels != nil {
			sources = nil
		}
		for _, name := range clause.LockedRels {
			sources = append(sources, lockable(s, name.GetRangeVar()))
		}
		if b.out.NoWait = b.out.NoWait || clause.WaitPolicy == pg.LockWaitPolicy_LockWaitError; !b.Version15 {
			continue // An upstream does its own locking.
		}
		guard := &rowGuards{binder: b, scope: s, policy: clause.WaitPolicy}
		for _, source := range sources {
			guard.source(query, source)
		}
		exclusive := clause.Strength == pg.LockClauseStrength_LCS_FORUPDATE && clause.WaitPolicy == pg.LockWaitPolicy_LockWaitSkip
		if first && exclusive && len(clauses) == 1 && !guard.indirect && guard.scans != nil {
			b.out.Claim = &plan.Claim{Query: query, Scans: guard.scans}
		}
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

// rowGuards adds mayLock to the queries that read the tables of one clause.
type rowGuards struct {
	*binder
	scope  *scope
	policy pg.LockWaitPolicy
	scans  []*plan.Scan
	// indirect is set if the locking query cannot tell the rowids of all its rows.
	indirect bool
}

func (g *rowGuards) source(query *plan.Select, source plan.Source) {
	g.needLock(source)
	switch source := source.(type) {
	case *plan.Join:
		g.indirect = g.indirect || source.Kind != plan.InnerJoin
		g.source(query, source.Left)
		g.source(query, source.Right)
	case *plan.Derived:
		g.indirect = true
		g.query(source.Query)
	case *plan.Scan:
		if table := source.Relation; table.StoredAs == "" || table.WithoutRowID || source.Period != nil {
			g.indirect = true
			return
		}
		if source.RowID == nil {
			source.RowID, source.Locked = g.newColumn(g.scope, "rowid", pgtypes.Int8), true
		}
		number := func(n int64) plan.Expr { return &plan.Const{Value: pgtypes.IntValue(n), T: pgtypes.Int8} }
		guard := &plan.Call{Proc: mayLock, Args: []plan.Expr{number(int64(source.Relation.OID)), source.RowID, number(int64(g.policy))}, T: pgtypes.Bool}
		query.Where, g.scans = conjoin(false, append(plan.Conjuncts(query.Where), guard)...), append(g.scans, source)
	}
}

func (g *rowGuards) query(query plan.Query) {
	switch query := query.(type) {
	case *plan.Select:
		g.source(query, query.From)
	case *plan.SetOp:
		g.query(query.Left)
		g.query(query.Right)
	case *plan.With:
		g.query(query.Body)
	}
}
