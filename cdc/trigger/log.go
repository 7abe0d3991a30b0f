package trigger

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/yoda-proxy/yoda/cdc"
	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/internal/engine/sqlite/litecodec"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/olap"
	"github.com/yoda-proxy/yoda/oltp/litecapture"
	"github.com/yoda-proxy/yoda/temporal"
)

// run is one run of the SQLite source.
type run struct {
	*source
	feed    *cdc.Feed
	helpers sync.WaitGroup
	copied  chan copyResult
	conn    *sqlite.Conn
	// tables are the definitions as of the last record read. It is nil until the first pass.
	tables   map[pgtypes.OID]*catalog.Relation
	old, new []pgtypes.Value
	// restUntil keeps comparisons that nobody waits for to a tenth of the time.
	restUntil time.Time
}

func (r *run) follow(ctx context.Context) error {
	ticker := time.NewTicker(logInterval)
	defer ticker.Stop()
	if err := r.store.Refresh(ctx); err != nil {
		return err
	}
	for {
		r.admitFences()
		if err := r.pass(ctx); err != nil {
			return err
		}
		for _, passed := range r.passed {
			close(passed)
		}
		r.passed = nil
		var err error
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-r.wake:
		case <-ticker.C:
			err = r.store.Refresh(ctx)
		case passed := <-r.thorough:
			r.passed = append(r.passed, passed)
			r.hurryRetries()
		case result := <-r.copied:
			err = r.concludeCopy(result)
		}
		if err != nil {
			return err
		}
	}
}

// admitFences has one pass serve all who are waiting for one.
func (r *run) admitFences() {
	for {
		select {
		case passed := <-r.thorough:
			r.passed = append(r.passed, passed)
			r.hurryRetries()
		default:
			return
		}
	}
}

// pass delivers the log as one snapshot of the file has it, and starts from that same snapshot the copies that are needed.
func (r *run) pass(ctx context.Context) (err error) {
	if r.conn == nil {
		if r.conn, err = r.connect(); err != nil {
			return err
		}
	}
	disturbances, schemaVersion := r.store.Disturbances()
	if err := r.conn.Run(ctx, "BEGIN"); err != nil {
		return err
	}
	end, err := litecapture.Position(ctx, r.conn)
	if err != nil {
		return err
	}
	taken := time.Now()
	if continues, err := r.continuesLog(ctx); err != nil {
		return err
	} else if !continues {
		r.tables = nil
	}
	if r.tables == nil || uint64(end) > r.feed.Position().Offset {
		if err := r.deliver(ctx, end); err != nil {
			return err
		}
	}
	position := r.feed.Position()
	r.read.Store(position.Offset)
	r.loaded.Store(schemaVersion)
	if disturbances != r.settled.Load() && (r.passed != nil || taken.After(r.restUntil)) {
		if compared, err := r.compare(ctx, taken, schemaVersion); err != nil {
			return err
		} else if compared {
			r.settled.Store(disturbances)
		}
	}
	if err := r.startCopies(ctx, cdc.Snapshot{Time: taken, Offset: position.Offset}); err != nil || r.conn == nil {
		return err
	}
	return r.conn.Run(ctx, "COMMIT")
}

// continuesLog reports whether the log still has the last record that was read, which a restored backup has not.
// A new mirror can replay a log that has never been pruned.
func (r *run) continuesLog(ctx context.Context) (bool, error) {
	position := r.feed.Position()
	stamp, err := litecapture.Stamp(ctx, r.conn, max(int64(position.Offset), 1))
	return stamp != "" && (stamp == position.Detail || position.Offset == 0), err
}

// compare gives the mirror every row of the snapshot, so that those which differ get versions.
// It does nothing if the schema has changed again.
func (r *run) compare(ctx context.Context, taken time.Time, schemaVersion int64) (compared bool, err error) {
	if row, err := r.conn.First(ctx, "PRAGMA schema_version"); err != nil || row[0].Int() != schemaVersion {
		return false, err
	}
	defer func() { r.restUntil = time.Now().Add(9 * time.Since(taken)) }()
	position := r.feed.Position()
	if err := r.feed.Begin(cdc.Transaction{Time: taken, Offset: position.Offset}); err != nil {
		return false, err
	}
	for _, t := range r.feed.Tables() {
		if t.State != olap.Ready {
			continue
		}
		// A shutdown makes rows unreadable, and that must not be committed.
		if err := r.feed.Replace(t.Relation.OID, r.rowsOf(ctx, r.conn, t.Relation)); err != nil || ctx.Err() != nil {
			return false, cmp.Or(err, context.Cause(ctx))
		}
	}
	return true, cmp.Or(r.feed.Commit(position), r.feed.Flush())
}

// resume proves that the mirror continues this log, or else starts again from the log's end.
func (r *run) resume(ctx context.Context, end int64) error {
	r.tables = map[pgtypes.OID]*catalog.Relation{}
	continues, err := r.continuesLog(ctx)
	if err != nil {
		return err
	}
	if continues {
		for _, t := range r.feed.Tables() {
			r.tables[t.Relation.OID] = t.Relation
		}
		return r.feed.Advance(r.feed.Position(), time.Time{})
	}
	tables, err := litecapture.Tables(ctx, r.conn)
	if err != nil {
		return err
	}
	stamp, err := litecapture.Stamp(ctx, r.conn, end)
	if err != nil {
		return err
	}
	r.loose.clear()
	clear(r.retries)
	defs := make([]olap.Definition, len(tables))
	for i, table := range tables {
		r.tables[table.OID], defs[i] = table, definitionOf(table)
	}
	if err := r.feed.Begin(cdc.Transaction{Time: time.Now(), Offset: uint64(end)}); err != nil {
		return err
	}
	if err := r.feed.Restart(defs, "the mirror does not continue the SQLite file's change log"); err != nil {
		return err
	}
	return r.feed.Commit(cdc.Position{Offset: uint64(end), Detail: stamp})
}

func definitionOf(table *catalog.Relation) olap.Definition {
	def := olap.Definition{Relation: table}
	if table.Owner != 0 { // A table continues the history of a dropped one only if they have the same owner.
		def.Owner = fmt.Sprint(table.Owner)
	}
	if key := table.PrimaryKey(); key != nil {
		def.Key, def.DeferredKey = key.Columns, key.Deferrable
	}
	return def
}

func (r *run) deliver(ctx context.Context, end int64) error {
	if err := r.store.Durable(ctx); err != nil {
		return err
	}
	if r.tables == nil {
		if err := r.resume(ctx, end); err != nil {
			return err
		}
	}
	log, err := litecapture.Read(ctx, r.conn, int64(r.feed.Position().Offset), r.tables)
	if err != nil {
		return err
	}
	defer log.Close()
	for {
		tx, found, err := log.NextTransaction()
		if err == nil && found {
			err = r.deliverTransaction(log, tx)
		}
		if err != nil || !found {
			return err
		}
	}
}

func (r *run) deliverTransaction(log *litecapture.Reader, tx litecapture.Transaction) error {
	err := r.feed.Begin(cdc.Transaction{Time: tx.Time, Offset: uint64(tx.Position)})
	for err == nil {
		var event litecapture.Event
		switch event, err = log.Next(); {
		case err != nil:
		case event.Table == nil:
			return cmp.Or(r.feed.Sign(tx.Author), r.feed.Commit(cdc.Position{Offset: uint64(tx.Position), Detail: tx.Stamp}))
		default:
			err = r.deliverEvent(log, event, rowReader{table: event.Table, trusted: !tx.Foreign, loose: r.loose})
		}
	}
	return err
}

var logOperations = [...]temporal.Op{litecapture.Insert: temporal.Insert, litecapture.Update: temporal.Update, litecapture.Delete: temporal.Delete}

func (r *run) deliverEvent(log *litecapture.Reader, event litecapture.Event, reader rowReader) error {
	oid := event.Table.OID
	if retry := r.retries[oid]; retry != nil {
		retry.changed = true
	}
	switch event.Kind {
	case litecapture.Insert, litecapture.Update, litecapture.Delete:
		change, err := r.changeOf(event, reader)
		if err != nil {
			return r.feed.Fail(oid, err.Error())
		}
		return r.feed.Apply(oid, change)
	case litecapture.Create:
		return r.feed.Create(definitionOf(event.Table))
	case litecapture.Declare:
		return r.feed.Declare(definitionOf(event.Table))
	case litecapture.Default:
		value, err := litecodec.Load(event.Table.Column(event.Column).Type, event.Value)
		if err != nil {
			return r.feed.Fail(oid, err.Error())
		}
		return r.feed.Fill(oid, event.Column, value, r.feed.Complete())
	case litecapture.Invalidate:
		if err := r.feed.Declare(definitionOf(event.Table)); err != nil {
			return err
		}
		return r.feed.Invalidate(oid, "another program created or changed it")
	case litecapture.Drop:
		delete(r.retries, oid)
		return r.feed.Drop(oid)
	case litecapture.Rewrite:
		reader.trusted = false
		r.loose.forget(oid)
		return r.feed.Replace(oid, reader.stream(log.NextRow))
	default: // the rest of a rewrite that failed
		return nil
	}
}

func (r *run) changeOf(event litecapture.Event, reader rowReader) (change temporal.Change, err error) {
	change.Op = logOperations[event.Kind]
	var oldErr error
	if event.Old != nil {
		r.old, oldErr = reader.read(r.old, event.Old)
		change.Old = r.old
	}
	if event.New != nil { // It is read in any case, since it may make a column loose.
		r.new, err = reader.read(r.new, event.New)
		change.New = r.new
	}
	return change, cmp.Or(oldErr, err)
}
