package pglogical

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

const (
	copyPoll = 10 * time.Millisecond
	// A table is split into parts of at least partPages, and read on at most maxParts connections.
	partPages, maxParts = 1024, 4
)

// ErrBusy means that a copy must wait for an open transaction.
var ErrBusy = errors.New("its copy waits for an open transaction that locks it, or wrote to it before it was published")

// Writers are the transactions that may have written to a table before it was published. Their changes will not be
// in the stream, so a copy must begin after they have ended. The zero value has not looked for them yet.
type Writers struct {
	found, none bool
	open        []string
	// ended is a position past their ends, on a server whose decoding they may have misled.
	ended uint64
}

// NoWriters is for a table that was published before the slot was made, or has been copied since it was.
func NoWriters() *Writers { return &Writers{found: true, none: true} }

// StaleStream is why a copy must wait for a new connection, which starts at that position or later.
type StaleStream uint64

func (StaleStream) Error() string { return "its copy waits for a new replication connection" }

// losesNewTables reports whether a server is older than the minor releases of May 2025. Once it has decoded a transaction
// that wrote to a table before that was published, it takes the table for unpublished for as long as the connection lasts.
func losesNewTables(version int) bool {
	mended := map[int]int{14: 18, 15: 13, 16: 9, 17: 5}
	return version%10000 < mended[version/10000]
}

// checkStream is for writers that have ended.
func (w *Writers) checkStream(ctx context.Context, conn *postgres.Conn, stream *Stream) error {
	if w.none || !losesNewTables(stream.Server.Version) {
		return nil
	}
	if w.ended == 0 {
		now, err := conn.Now(ctx)
		if err != nil {
			return err
		}
		w.ended = now.LSN
	}
	if stream.start < w.ended {
		return StaleStream(w.ended)
	}
	return nil
}

func (w *Writers) await(ctx context.Context, conn *postgres.Conn, plan *Plan, patience time.Duration) error {
	oids := []string{"0"}
	for _, leaf := range plan.leaves {
		oids = append(oids, fmt.Sprint(leaf.OID))
	}
	// A prepared transaction has no pid, and may be one that was seen under another name.
	query := `SELECT array_agg(virtualtransaction) AS open, count(*) > count(pid) AS prepared FROM pg_locks
		WHERE mode = 'RowExclusiveLock' AND granted AND relation IN (` + strings.Join(oids, ", ") + `)
		AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`
	for deadline := time.Now().Add(patience); !w.found || len(w.open) > 0; {
		var now struct {
			Open     []string
			Prepared bool
		}
		if err := conn.Get(ctx, &now, query); err != nil {
			return err
		}
		if !w.found {
			w.found, w.open = true, now.Open
		} else if !now.Prepared {
			w.open = slices.DeleteFunc(w.open, func(id string) bool { return !slices.Contains(now.Open, id) })
		}
		if len(w.open) == 0 {
			break
		}
		if time.Now().After(deadline) {
			return ErrBusy
		}
		if err := sleep(ctx, copyPoll); err != nil {
			return err
		}
	}
	return nil
}

// Barriers are the transactions that a copy must come after.
type Barriers struct {
	Writers *Writers
	Stream  *Stream
	// Delivered are recent transactions of the stream.
	Delivered []uint32
	// Patience is how long to wait for each of these, and for a lock.
	Patience time.Duration
}

// Reading is a table's rows in one snapshot.
type Reading struct {
	postgres.Moment
	// Parts can be read at once. Each has a connection, until it is closed.
	Parts []pgtypes.Rows
	// Estimate is the source's guess at the number of rows, or zero.
	Estimate int64
	// Digest is set for a relation that is only copied.
	Digest string
	// Wanted is done, with the cause ErrInTheWay, once the parts must be closed. It also ends with Read's context.
	Wanted context.Context
}

// Read opens a snapshot in which the table is as it was planned.
// It fails with ErrChanged, ErrBusy, ErrInTheWay or StaleStream if there is none for now. An audit shares no SQL with a copy, so that
// it can find the copy's faults.
func Read(ctx context.Context, lookout *Lookout, plan *Plan, after Barriers, audit bool) (_ *Reading, err error) {
	source := lookout.spares.source
	leader, err := lookout.spares.take(ctx)
	if err != nil {
		return nil, err
	}
	conns := []*postgres.Conn{leader}
	ctx, post := lookout.watch(ctx)
	post.add(leader)
	defer func() {
		if err != nil {
			for _, conn := range conns {
				conn.Close()
				post.remove(conn)
			}
			err = cmp.Or(context.Cause(ctx), explainRead(err))
		}
	}()
	reading := &Reading{Wanted: ctx}
	if err := after.Writers.await(ctx, leader, plan, after.Patience); err != nil {
		return nil, err
	}
	if err := after.Writers.checkStream(ctx, leader, after.Stream); err != nil {
		return nil, err
	}
	if reading.Moment, err = plan.openSnapshot(ctx, leader, after); err != nil {
		return nil, err
	}
	if plan.IsCopied() {
		if reading.Digest, err = digestOf(ctx, leader, plan.table); err != nil {
			return nil, err
		}
	}
	size, err := plan.measure(ctx, leader)
	if err != nil {
		return nil, err
	}
	if reading.Estimate = size.Rows; audit {
		whole := leader.QueryWhole(ctx, "TABLE "+fromOf(plan.table), plan.Relation.Columns)
		reading.Parts = []pgtypes.Rows{part{Rows: whole, conn: leader, post: post, spares: &lookout.spares}}
		return reading, nil
	}
	for range min(size.Pages/partPages, maxParts, runtime.NumCPU()) - 1 {
		helper, err := joinSnapshot(ctx, source, beginSQL(size.Snapshot, after.Patience)+lockSQL(plan.table))
		if err != nil {
			break // Fewer connections only take longer.
		}
		conns = append(conns, helper)
		post.add(helper)
	}
	for i, conn := range conns {
		reading.Parts = append(reading.Parts, part{Rows: plan.readPart(ctx, conn, size.Pages, i, len(conns)), conn: conn, post: post, spares: &lookout.spares})
	}
	return reading, nil
}

func explainRead(err error) error {
	switch postgres.Code(err) {
	case codes.LockNotAvailable:
		return ErrBusy
	case codes.UndefinedTable, codes.InvalidSchemaName:
		return ErrChanged
	default:
		return err
	}
}

func beginSQL(snapshot string, patience time.Duration) string {
	sql := "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; "
	if snapshot != "" {
		sql += "SET TRANSACTION SNAPSHOT " + pgtypes.QuoteLiteral(snapshot) + "; "
	}
	return sql + fmt.Sprintf("SET LOCAL lock_timeout = %d", patience.Milliseconds())
}

// lockSQL follows beginSQL before any snapshot is taken, since a rewrite hides the rows from older snapshots.
func lockSQL(table *postgres.Relation) string {
	if table.Class == postgres.Materialized {
		return ""
	}
	return "; LOCK " + postgres.QuoteName(table.Relation) + " IN ACCESS SHARE MODE"
}

// openSnapshot may need several tries: a commit reaches the stream a little before other sessions see it,
// and long before if it waits for a standby.
func (p *Plan) openSnapshot(ctx context.Context, conn *postgres.Conn, after Barriers) (now postgres.Moment, err error) {
	for deadline := time.Now().Add(after.Patience); time.Now().Before(deadline); {
		if err := conn.Run(ctx, beginSQL("", after.Patience)+lockSQL(p.table)); err != nil {
			return now, err
		}
		if p.table.Class == postgres.Materialized {
			if err := lockView(ctx, conn, p.table); err != nil {
				return now, err
			}
		}
		if now, err = conn.Now(ctx); err != nil {
			return now, err
		}
		if !slices.ContainsFunc(after.Delivered, func(xid uint32) bool { return !now.Includes(xid) }) {
			return now, checkUnchanged(ctx, conn, now.Version, p.table)
		}
		if err := errors.Join(conn.Run(ctx, "ROLLBACK"), sleep(ctx, copyPoll)); err != nil {
			return now, err
		}
	}
	return now, ErrBusy
}

func joinSnapshot(ctx context.Context, source *postgres.Source, begin string) (*postgres.Conn, error) {
	conn, err := source.Connect(ctx)
	if err != nil {
		return nil, err
	}
	if err := conn.Run(ctx, begin); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

type tableSize struct {
	// Pages is that of the largest leaf.
	Pages    int
	Rows     int64
	Snapshot string
}

func (p *Plan) measure(ctx context.Context, conn *postgres.Conn) (size tableSize, err error) {
	err = conn.Get(ctx, &size, fmt.Sprintf(`SELECT max(pg_relation_size(oid)) / current_setting('block_size')::int AS pages,
		sum(greatest(reltuples, 0)::int8) AS rows, pg_export_snapshot() AS snapshot
		FROM pg_class WHERE oid = ANY (ARRAY(SELECT %[1]d::oid UNION SELECT relid FROM pg_partition_tree(%[1]d::oid))) AND relkind IN ('r', 'm')`, p.table.OID))
	return size, err
}

// readPart reads the nth of equal ranges of pages, of which the last is open-ended.
func (p *Plan) readPart(ctx context.Context, conn *postgres.Conn, pages, nth, parts int) pgtypes.Rows {
	where := "true"
	if nth > 0 {
		where += fmt.Sprintf(" AND ctid >= '(%d,0)'", pages*nth/parts)
	}
	if nth < parts-1 {
		where += fmt.Sprintf(" AND ctid < '(%d,0)'", pages*(nth+1)/parts)
	}
	return readWhere(ctx, conn, p.table, p.Relation.Columns, where)
}

func readWhere(ctx context.Context, conn *postgres.Conn, table *postgres.Relation, columns []*catalog.Column, where string) pgtypes.Rows {
	names, types := make([]string, len(columns)), make([]pgtypes.Type, len(columns))
	for i, column := range columns {
		names[i], types[i] = postgres.Quote(column.Name), column.Type
	}
	return conn.Query(ctx, fmt.Sprintf("SELECT %s FROM %s WHERE %s", strings.Join(names, ", "), fromOf(table), where), types)
}

func fromOf(table *postgres.Relation) string {
	if table.Class == postgres.Plain {
		return "ONLY " + postgres.QuoteName(table.Relation)
	}
	return postgres.QuoteName(table.Relation)
}

type part struct {
	pgtypes.Rows
	conn   *postgres.Conn
	post   *post
	spares *spares
}

func (p part) Close() {
	p.Rows.Close()
	p.spares.keep(p.conn)
	p.post.remove(p.conn)
}
