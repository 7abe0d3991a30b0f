package pglogical

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/olap"
	"github.com/yoda-proxy/yoda/temporal"
)

// A digest is the same in two snapshots only if they see the same rows. A table's row never changes while it keeps its
// place and its xmin, so those are all that is hashed. Every REFRESH, a concurrent one too, rewrites the view's row of pg_class.

// rowHashSQL turns xmin into a number by its age, which is much quicker than by its text.
// Every two billion transactions that number moves, which costs a copy.
func rowHashSQL(table *postgres.Relation) string {
	seed := "(SELECT age('3'::xid)::int8) - age(xmin)"
	if table.Class == postgres.Partitioned {
		seed = "(" + seed + ") # (tableoid::int8 << 32)"
	}
	return "hashtidextended(ctid, " + seed + ")"
}

// inspectionPatience is short, since the lock may be queued behind a statement that waits for the very reader.
const inspectionPatience = 20 * time.Millisecond

// No more new rows than these are held in memory. A new copy takes the rest.
const maxAddedRows, maxAddedBytes = 200_000, 32 << 20

// tally sums up rows.
type tally struct {
	Relation   pgtypes.OID
	Rows, Hash int64
	// First is the lowest place of a row that is new.
	First string
}

func (t tally) digest() string { return fmt.Sprint(t.Relation, t.Rows, t.Hash) }

// tallyOf counts the rows that pass a condition. isNew is another.
func tallyOf(ctx context.Context, conn *postgres.Conn, table *postgres.Relation, where, isNew string) (t tally, err error) {
	sql := fmt.Sprintf("SELECT %s::regclass::oid::int8 AS relation, count(*) AS rows, bit_xor(%s) AS hash, min(ctid) FILTER (WHERE %s) AS first FROM %s WHERE %s",
		pgtypes.QuoteLiteral(postgres.QuoteName(table.Relation)), rowHashSQL(table), isNew, fromOf(table), where)
	if table.Class == postgres.Materialized {
		sql = fmt.Sprintf("SELECT oid::int8 AS relation, xmin::text::int8 AS hash FROM pg_class WHERE oid = %d", table.OID)
	}
	err = conn.Get(ctx, &t, sql)
	return t, err
}

func digestOf(ctx context.Context, conn *postgres.Conn, table *postgres.Relation) (string, error) {
	all, err := tallyOf(ctx, conn, table, "true", "false")
	return all.digest(), err
}

// newerSQL picks the rows that a snapshot did not see. Where it errs, as on subtransactions, a digest fails to match.
func newerSQL(seen postgres.Snapshot) string {
	since := func(xid uint32) string { return fmt.Sprintf("age(xmin) <= (SELECT age('%d'::xid))", xid) }
	running := make([]string, len(seen.Running))
	for i, xid := range seen.Running {
		running[i] = fmt.Sprint(uint32(xid))
	}
	return fmt.Sprintf("%s AND (%s OR xmin = ANY ('{%s}'::xid[]))", since(seen.Oldest()), since(uint32(seen.Next)), strings.Join(running, ","))
}

// Inspection is one snapshot of the source, in which copies can be compared with it.
type Inspection struct {
	postgres.Moment
	ctx  context.Context
	conn *postgres.Conn
}

// Inspect opens a snapshot of some copied relations. Like a copy, it gives way to any statement that waits for it.
func Inspect(ctx context.Context, lookout *Lookout, conn *postgres.Conn, tables []*postgres.Relation, look func(Inspection) error) error {
	ctx, done := context.WithCancel(ctx)
	defer done()
	watched, post := lookout.watch(ctx)
	post.add(conn)
	begin := beginSQL("", inspectionPatience)
	for _, table := range tables {
		begin += lockSQL(table)
	}
	in := Inspection{ctx: watched, conn: conn}
	err := conn.Run(watched, begin)
	if err == nil {
		in.Moment, err = conn.Now(watched)
	}
	if err == nil {
		err = look(in)
	}
	if err != nil {
		err = cmp.Or(context.Cause(watched), err)
	}
	return cmp.Or(err, conn.Run(ctx, "ROLLBACK"))
}

// ErrOutdated means that only a new copy will bring a table up to date.
var ErrOutdated = errors.New("has changed since it was copied")

// Compare scans a table, and returns its digest and the rows that its copy lacks. It fails with ErrOutdated if the copy
// has any that the table does not. New rows can be found only if right, a snapshot in which the copy was, is not nil.
func (in Inspection) Compare(table *postgres.Relation, copied *olap.Table, right *postgres.Snapshot) (digest string, added [][]pgtypes.Value, err error) {
	isNew := "false"
	if right != nil {
		isNew = newerSQL(*right)
	}
	all, err := tallyOf(in.ctx, in.conn, table, "true", isNew)
	switch {
	case err != nil || all.digest() == copied.Digest:
		return all.digest(), nil, err
	case all.First == "" || all.Rows > copied.Rows+maxAddedRows:
		return "", nil, ErrOutdated
	}
	where := fmt.Sprintf("ctid >= %s AND %s", pgtypes.QuoteLiteral(all.First), isNew)
	fresh, err := tallyOf(in.ctx, in.conn, table, where, "false")
	if err != nil {
		return "", nil, err
	} else if old := (tally{Relation: all.Relation, Rows: all.Rows - fresh.Rows, Hash: all.Hash ^ fresh.Hash}); old.digest() != copied.Digest {
		return "", nil, ErrOutdated
	}
	rows := readWhere(in.ctx, in.conn, table, copied.Relation.Columns, where)
	defer rows.Close()
	for bytes := 0; bytes < maxAddedBytes; {
		row, err := rows.Next()
		if row == nil && (err == nil || postgres.Code(err) != "" || in.conn.IsClosed()) {
			return all.digest(), added, err
		} else if err != nil {
			break // The copy will say which value cannot be read, to those who may know.
		}
		added, bytes = append(added, slices.Clone(row)), bytes+temporal.RowBytes(row)
	}
	return "", nil, ErrOutdated
}
