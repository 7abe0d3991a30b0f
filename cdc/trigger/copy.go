package trigger

import (
	"context"
	"errors"
	"maps"
	"strings"
	"time"

	"github.com/yoda-proxy/yoda/cdc"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/olap"
)

const maxCopyRetry = time.Minute

// retry paces the copies of a table that is not mirrored. Only a change to it can have mended it.
type retry struct {
	// changed and hurried say whether the table has changed, and yoda.sync() been called, since the last copy began.
	changed, hurried bool
	pause            time.Duration
	notBefore        time.Time
}

type copyResult struct {
	table pgtypes.OID
	err   error
}

func (r *run) hurryRetries() {
	for _, retry := range r.retries {
		retry.hurried = true
	}
}

// copyIsDue also keeps the table's retry.
func (r *run) copyIsDue(t cdc.TableStatus) bool {
	oid := t.Relation.OID
	if t.State == olap.Ready {
		return t.NeedsAudit
	}
	if r.retries[oid] == nil {
		r.retries[oid] = &retry{changed: true}
	}
	state := r.retries[oid]
	if !t.NeedsCopy && (t.State != olap.Unmirrored || !state.changed || !state.hurried && time.Now().Before(state.notBefore)) {
		return false
	}
	pause := min(max(2*state.pause, logInterval), maxCopyRetry)
	*state = retry{pause: pause, notBefore: time.Now().Add(pause)}
	return true
}

// startCopies hands the run's connection, with its open snapshot, to a goroutine if any table needs a copy.
func (r *run) startCopies(ctx context.Context, snapshot cdc.Snapshot) error {
	var copies []*cdc.Copy
	maps.DeleteFunc(r.retries, func(oid pgtypes.OID, _ *retry) bool {
		t, _ := r.feed.Table(oid)
		return t.State == olap.Ready
	})
	for _, t := range r.feed.Unsettled() {
		if !r.copyIsDue(t) {
			continue
		}
		c, err := r.feed.BeginReading(t, "trying again after: "+t.Reason)
		if err == nil {
			copies = append(copies, c)
		} else if !errors.Is(err, cdc.ErrCopyCancelled) {
			return err
		}
	}
	if len(copies) == 0 {
		return nil
	}
	conn := r.conn
	r.conn = nil
	r.helpers.Go(func() {
		defer func() { _ = conn.Close() }() // it has only read
		for _, c := range copies {
			if ctx.Err() != nil {
				return
			}
			await := c.Load(ctx, snapshot, r.rowsOf(ctx, conn, c.Definition().Relation))
			r.helpers.Go(func() { r.reportCopy(ctx, c, await()) })
		}
	})
	return nil
}

func (r *run) reportCopy(ctx context.Context, c *cdc.Copy, failure error) {
	if failure == nil || c.IsAudit() { // Whoever asked for an audit hears how it went.
		return
	}
	select {
	case r.copied <- copyResult{table: c.Definition().Relation.OID, err: failure}:
	case <-ctx.Done():
	}
}

func (r *run) rowsOf(ctx context.Context, conn *sqlite.Conn, table *catalog.Relation) pgtypes.Rows {
	var list strings.Builder
	for _, column := range table.Columns {
		list.WriteString(sqlite.Quote(column.StoredAs) + ", ")
	}
	stmt, err := conn.Prepare("SELECT " + list.String() + "NULL FROM " + sqlite.Quote(table.StoredAs))
	if err != nil {
		return pgtypes.RowsFunc(func() ([]pgtypes.Value, error) { return nil, err })
	}
	stmt.Start(ctx)
	return statementRows{rowReader{table: table, loose: r.loose}.stream(stmt.Next), stmt}
}

// statementRows end their statement, which would otherwise keep the connection on its snapshot.
type statementRows struct {
	pgtypes.Rows
	stmt *sqlite.Stmt
}

func (r statementRows) Close() { r.stmt.Close() }

func (r *run) concludeCopy(result copyResult) error {
	if errors.Is(result.err, cdc.ErrCopyCancelled) || errors.Is(result.err, context.Canceled) {
		return nil
	}
	// Someone waits for the table as it is now, which is not as that copy saw it.
	if retry := r.retries[result.table]; retry != nil && retry.changed && retry.hurried {
		return nil
	}
	return r.feed.Fail(result.table, result.err.Error())
}
