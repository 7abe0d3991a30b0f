package local

import (
	"cmp"
	"context"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/advisory"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/pg/settings"
	"github.com/yoda-proxy/yoda/internal/pg/spool"
	"github.com/yoda-proxy/yoda/internal/sql/bind"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/pgcatalog"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/oltp"
	"github.com/yoda-proxy/yoda/oltp/write"
	"github.com/yoda-proxy/yoda/wire"
)

// Whoever has the store's write lock has every row. So that the workers of a queue do not take turns, SELECT ... FOR UPDATE SKIP LOCKED
// trades that lock for locks on the rows that it has returned. Those are taken, and looked at, only under the write lock.

// maxClaimed is how many rows one statement locks singly. With more it keeps the write lock.
const maxClaimed = 1000

var (
	_ bind.RowGuard  = (*session)(nil)
	_ write.RowGuard = (*session)(nil)
	// errBlocked ends a statement that is going to wait for session.blocker without the write lock, and then start again.
	errBlocked = pgerr.New(codes.LockNotAvailable, "could not obtain lock on row")
)

// MayLock implements bind.RowGuard.
func (s *session) MayLock(ctx context.Context, table pgtypes.OID, rowID int64, policy pg.LockWaitPolicy) (bool, error) {
	row := advisory.Key{Table: table, Number: rowID}
	switch {
	case !s.locks.OthersHaveRow(row):
		return true, nil
	case policy == pg.LockWaitPolicy_LockWaitSkip:
		return false, nil
	case policy == pg.LockWaitPolicy_LockWaitError:
		return false, pgerr.New(codes.LockNotAvailable, `could not obtain lock on row in relation "%s"`, s.Catalog().Relation(table).Name)
	}
	return true, s.blockOn(ctx, row)
}

// AwaitRow implements write.RowGuard.
func (s *session) AwaitRow(ctx context.Context, table pgtypes.OID, rowID int64) error {
	_, err := s.MayLock(ctx, table, rowID, pg.LockWaitPolicy_LockWaitBlock)
	return err
}

// AwaitTable implements oltp.TableGuard.
func (s *session) AwaitTable(ctx context.Context, table pgtypes.OID) error {
	for row, held := s.locks.OthersRow(table); held; row, held = s.locks.OthersRow(table) {
		if err := s.blockOn(ctx, row); err != nil {
			return err
		}
	}
	return nil
}

// blockOn waits in place only if the transaction has earlier writes. It then fails with 40P01 should the row's holder want to write.
func (s *session) blockOn(ctx context.Context, row advisory.Key) error {
	if s.mayRetreat {
		s.blocker = &row
		return errBlocked
	}
	return s.awaitRow(ctx, row)
}

func (s *session) awaitRow(ctx context.Context, row advisory.Key) error {
	defer s.locks.ReleaseTo(s.locks.Mark())
	return s.locks.Lock(ctx, advisory.Lock{Key: row, Shared: true}, false, s.settings.Current().LockTimeout)
}

// yielding runs a statement that takes the write lock, again for as long as it comes to a row that another has locked.
// It gives the lock up afterwards if the statement has changed nothing and says that it can spare it.
func (s *session) yielding(ctx context.Context, run func() (spare bool, err error)) error {
	defer func(outer bool) { s.mayRetreat = outer }(s.mayRetreat)
	if s.mayRetreat = !s.store.Writing() && !s.settings.Mode().HoldsSnapshot(); !s.mayRetreat {
		s.tx.needsWriter = true
		_, err := run()
		return err
	}
	for {
		retreat, notified := s.store.Retreater(), s.notifications.Mark()
		s.tx.needsWriter, s.blocker = false, nil
		spare, err := run()
		if err == nil && s.blocker == nil && spare && !s.tx.needsWriter && s.store.Unchanged() {
			s.locks.NeedsWriter(false)
			return retreat(ctx)
		} else if s.blocker == nil {
			return err
		}
		s.notifications.Restore(notified)
		s.locks.NeedsWriter(false)
		if err := cmp.Or(retreat(ctx), s.awaitRow(ctx, *s.blocker)); err != nil {
			return err
		}
		s.locks.NeedsWriter(true)
	}
}

// readLocking runs a query with a locking clause to its end, and reports whether its rows are locked singly.
func (s *session) readLocking(frame *eval.Frame, p *prepared) (result outcome, claimed bool, err error) {
	b := p.binding
	if b.claiming == nil || !s.mayRetreat || b.profile.NeedsMirror() {
		if result, err = s.read(frame, p); err != nil || !s.locks.AnyRows() {
			return result, false, err
		}
		rows, err := spool.Of(result.rows)
		if err != nil {
			rows.Close()
			return outcome{}, false, err
		}
		result.rows = rows.Consume()
		return result, false, nil
	}
	stored, err := s.store.Run(frame, b.claiming)
	if err != nil {
		return outcome{}, false, err
	}
	s.settings.LastRoute = settings.RouteOLTP
	s.router.Stats().Count(settings.RouteOLTP)
	rows, claimed, err := s.claim(stored.Rows, b.tree.Claim.Scans)
	return outcome{rows: rows, tag: wire.Tag{Command: "SELECT", Counted: true}}, claimed, err
}

// claim locks the rows whose rowids end each of a result's, and returns the rest of that.
func (s *session) claim(result pgtypes.Rows, scans []*plan.Scan) (_ pgtypes.Rows, all bool, err error) {
	defer result.Close()
	rows, all := &spool.Spool{}, true
	for count := 1; ; count++ {
		row, err := result.Next()
		if row == nil && err == nil {
			return rows.Consume(), all, nil
		}
		width := len(row) - len(scans)
		for i := 0; err == nil && i < len(scans); i++ {
			all = all && count <= maxClaimed && s.locks.TryLock(advisory.Lock{Key: advisory.Key{Table: scans[i].Relation.OID, Number: row[width+i].Int()}}, false)
		}
		if err == nil {
			err = rows.Add(row[:width]...)
		}
		if err != nil {
			rows.Close()
			return nil, false, err
		}
	}
}

// listLocks is pg_locks. The write lock appears as one on the whole database.
func (s *session) listLocks() (rows []cells) {
	number, text := pgtypes.IntValue, pgtypes.TextValue
	add := func(other *session, mode string, granted bool, row cells) {
		row["database"], row["pid"] = number(int64(pgcatalog.DatabaseOID(other.Database()))), number(int64(other.processID))
		row["mode"], row["granted"], row["fastpath"] = text(mode), pgtypes.BoolValue(granted), pgtypes.BoolValue(false)
		rows = append(rows, row)
	}
	for _, other := range s.router.allSessions() {
		if state := other.store.LockState(); state != oltp.Unlocked {
			add(other, "ExclusiveLock", state == oltp.Locked, cells{"locktype": text("object")})
		}
		for _, entry := range other.locks.Entries() {
			row, mode := cells{"locktype": text("tuple"), "relation": number(int64(entry.Table))}, "ExclusiveLock"
			if entry.Table == 0 {
				row = cells{"locktype": text("advisory"), "classid": number(int64(uint32(entry.Number >> 32))), "objid": number(int64(uint32(entry.Number))), "objsubid": number(1)}
			}
			if entry.Pair {
				row["objsubid"] = number(2)
			}
			if entry.Shared {
				mode = "ShareLock"
			}
			add(other, mode, entry.Granted, row)
		}
	}
	return rows
}

// waitEvent is what kind of lock the session is waiting for, as pg_stat_activity has it, or empty. Any goroutine may call it.
func (s *session) waitEvent() string {
	for _, entry := range s.locks.Entries() {
		if !entry.Granted && entry.Table == 0 {
			return "advisory"
		} else if !entry.Granted {
			return "tuple"
		}
	}
	if s.store.LockState() == oltp.Waiting {
		return "object"
	}
	return ""
}
