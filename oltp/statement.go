package oltp

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite/litequery"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/pg/spool"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/oltp/write"
)

// ErrCatalogChanged says that a statement did not run, because the catalog is no longer the one that it was
// bound against. Bind it again to the session's.
var ErrCatalogChanged error = pgerr.New(codes.SerializationFailure, "the schema changed while the statement was starting")

// noWaitGrace is how long NOWAIT waits for the write lock, whose holder is seldom using the same rows.
const noWaitGrace = 500 * time.Millisecond

var errNoWait = pgerr.New(codes.LockNotAvailable, "could not obtain lock on row").
	WithDetail("Another transaction has the write lock, which covers the whole database.")

// Statement is a bound statement that is compiled on first use. Sessions may share it.
type Statement struct {
	catalog     *catalog.Catalog
	plan        *plan.Statement
	readsTables bool
	// callsRoutines is set if it calls those of the catalog.
	callsRoutines bool
	// trespasses is set if the statement uses another session's temporary table.
	trespasses bool
	// changed are the tables whose rows it writes or locks.
	changed []*catalog.Relation
	query   func() (*litequery.Program, error)

	// program was compiled with rules. Both belong to the holder of the write lock.
	program *write.Program
	rules   *write.Rules
}

// Result is the outcome of a statement.
type Result struct {
	// Rows is nil for a write without RETURNING. It must be closed. It outlasts later statements and the commit,
	// as long as the frame's context does.
	Rows pgtypes.Rows
	// Count is the number of rows that a write affected.
	Count int64
}

// Prepare wraps a statement that was bound against cat.
func Prepare(cat *catalog.Catalog, stmt *plan.Statement) *Statement {
	return &Statement{
		catalog: cat, plan: stmt, callsRoutines: stmt.CallsRoutines(), changed: changedBy(stmt),
		trespasses: stmt.Write != nil && cat.IsOtherTemp(stmt.Write.Common().Table.Schema) ||
			slices.ContainsFunc(stmt.Scans, func(scan *plan.Scan) bool { return cat.IsOtherTemp(scan.Relation.Schema) }),
		readsTables: slices.ContainsFunc(stmt.Scans, func(scan *plan.Scan) bool { return scan.Relation.Kind == catalog.Table }),
		query:       sync.OnceValues(func() (*litequery.Program, error) { return litequery.Compile(stmt.Query, nil) }),
	}
}

func changedBy(stmt *plan.Statement) (tables []*catalog.Relation) {
	for _, write := range stmt.AllWrites() {
		tables = append(tables, write.Common().Table)
	}
	for _, scan := range stmt.Scans {
		if scan.Locked || stmt.LocksUnlisted {
			tables = append(tables, scan.Relation)
		}
	}
	return tables
}

// command names a statement that needs the write lock, and is empty for any other.
func (st *Statement) command() string {
	switch st.plan.Write.(type) {
	case *plan.Insert:
		return "INSERT"
	case *plan.Update:
		return "UPDATE"
	case *plan.Delete:
		return "DELETE"
	case *plan.Merge:
		return "MERGE"
	}
	switch {
	case len(st.plan.Writes) > 0:
		return "SELECT"
	case st.plan.LocksRows && st.readsTables:
		return "SELECT FOR UPDATE"
	}
	return ""
}

func (st *Statement) writes() bool { return st.plan.Write != nil || len(st.plan.Writes) > 0 }

// Run executes a query or a write. After an error other than ErrCatalogChanged, call Abort or Rollback.
func (s *Session) Run(frame *eval.Frame, st *Statement) (result Result, err error) {
	if st.trespasses {
		return Result{}, errOtherTemp
	}
	command := st.command()
	switch {
	case command != "":
		if err := s.CheckWritable(command, st.changed...); err != nil {
			return Result{}, err
		}
		err = s.Attempt(frame, func() (err error) {
			if result.Rows != nil {
				result.Rows.Close()
			}
			result, err = s.runLocking(frame, st)
			return err
		})
	case s.Pinned() && s.snapshot == nil && s.Catalog() != st.catalog:
		return Result{}, ErrCatalogChanged
	default:
		result.Rows, err = s.read(frame, st)
	}
	return result, err
}

func (s *Session) runLocking(frame *eval.Frame, st *Statement) (result Result, err error) {
	ctx, lock, hadLock := frame.Ctx, s.resumeInTurn, s.tx != nil
	if st.plan.NoWait {
		var cancel context.CancelFunc
		lock = s.resume
		ctx, cancel = context.WithTimeoutCause(ctx, noWaitGrace, errNoWait)
		defer cancel()
	}
	if st.plan.LocksUnlisted || s.settings.Snapshot {
		lock = s.Lock
	}
	switch err = lock(ctx); {
	case err != nil:
	case s.Catalog() != st.catalog:
		err = ErrCatalogChanged
	case st.writes():
		err = s.change(func() (err error) {
			result, err = s.write(frame, st)
			return err
		})
	default:
		result.Rows, err = s.readAhead(frame, st)
	}
	// A queue's worker is about to be busy with its job, and other programs should not have to wait for that.
	if err == nil && !hadLock && s.uses == 1 && !s.writes.Pinned() && !s.writes.HasWrites() && (s.writes.Size() == 0 || st.plan.SkipsLocked) {
		s.stepAside()
	}
	return result, err
}

// readAhead runs a query to its end, so that all its rows are locked.
func (s *Session) readAhead(frame *eval.Frame, st *Statement) (pgtypes.Rows, error) {
	rows, err := s.read(frame, st)
	if err != nil {
		return nil, err
	}
	all, err := spool.Of(rows)
	if err != nil {
		all.Close()
		return nil, err
	}
	return all.Consume(), nil
}

func (s *Session) read(frame *eval.Frame, st *Statement) (pgtypes.Rows, error) {
	if st.callsRoutines {
		return s.queryWithRoutines(frame, st)
	}
	return s.query(frame, st)
}

func (s *Session) write(frame *eval.Frame, st *Statement) (result Result, err error) {
	if rules := s.tx.schema.rules; st.rules != rules {
		program, err := rules.Compile(st.plan)
		if err != nil {
			return Result{}, err
		}
		st.program, st.rules = program, rules
	}
	result.Count, result.Rows, err = s.writer().Run(frame, st.program)
	return result, err
}

func (s *Session) query(frame *eval.Frame, st *Statement) (pgtypes.Rows, error) {
	program, err := st.query()
	if err != nil {
		return nil, err
	}
	if s.hasWriter() || s.writes.HasWrites() {
		if rows := program.DirectRows(frame); rows != nil { // It may sleep, or wait for an advisory lock.
			return rows, nil
		}
		if s.hasWriter() || st.callsRoutines || s.hasWrittenTo(st.plan.Scans) {
			return s.queryWriter(frame, st, program)
		}
	}
	view, err := s.view(frame.Ctx, st)
	if err != nil {
		return nil, err
	}
	if s.temporary.viewOf(view.schema.catalog) != st.catalog {
		if s.snapshot == nil && st.readsTables { // Otherwise a stream of schema changes could beat every try.
			s.snapshot, s.forRetry = view.share(), true
		}
		view.release()
		return nil, ErrCatalogChanged
	}
	s.endRetry()
	return view.query(frame, program)
}

func (s *Session) hasWrittenTo(scans []*plan.Scan) bool {
	return slices.ContainsFunc(scans, func(scan *plan.Scan) bool { return s.writes.ChangedSince(scan.Relation.OID, 0) })
}

func (s *Session) queryWriter(frame *eval.Frame, st *Statement, program *litequery.Program) (pgtypes.Rows, error) {
	s.use()
	defer s.leave()
	if s.tx == nil {
		if err := s.resume(frame.Ctx); err != nil {
			return nil, err
		} else if s.Catalog() != st.catalog {
			return nil, ErrCatalogChanged
		}
	}
	rows, err := s.tx.conn.runner.Query(frame, program, nil, nil)
	if err != nil || program.ReadsAhead() {
		return rows, err
	}
	return s.writerCursor(rows), nil
}

// query hands the caller's hold on the snapshot to the result.
func (s *snapshot) query(frame *eval.Frame, program *litequery.Program) (pgtypes.Rows, error) {
	rows, err := s.conn.runner.Query(frame, program, nil, nil)
	if err != nil {
		s.release()
		return nil, err
	}
	return &cursor{rows: rows, release: s.release}, nil
}

// view returns what a query reads outside a write transaction. The caller must release it.
func (s *Session) view(ctx context.Context, st *Statement) (_ *snapshot, err error) {
	if s.snapshot == nil && s.settings.Snapshot {
		if s.snapshot, err = s.store.openSnapshot(ctx); err != nil {
			return nil, err
		}
	}
	switch {
	case s.snapshot != nil:
		return s.snapshot.share(), nil
	case st.readsTables:
		return s.store.openSnapshot(ctx)
	}
	return s.store.borrow(ctx)
}

// CopyIn inserts rows that hold values for the columns at those positions, and closes the stream.
func (s *Session) CopyIn(frame *eval.Frame, table *catalog.Relation, columns []int, rows pgtypes.Rows) (count int64, err error) {
	defer rows.Close()
	s.use()
	defer s.leave()
	if err := s.lockToWrite(frame.Ctx, "COPY FROM", table); err != nil {
		return 0, err
	}
	if s.Catalog().Relation(table.OID) != table {
		return 0, ErrCatalogChanged
	}
	err = s.change(func() (err error) {
		count, err = s.writer().CopyIn(frame, table, columns, rows)
		return err
	})
	return count, err
}
