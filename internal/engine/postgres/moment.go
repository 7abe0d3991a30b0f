package postgres

import (
	"context"
	"time"
)

// The sizes of the headers that start a WAL page, and the first page of a segment.
const pageHeader, segmentHeader = 24, 40

// WAL is how a server lays out its log.
type WAL struct{ PageSize, SegmentSize uint64 }

// RecordEnd turns an insert position into one that a stream will reach. When a record ends with its page, the
// insert position is already past the next page's header, where no record ends.
func (w WAL) RecordEnd(insert uint64) uint64 {
	switch {
	case insert%w.SegmentSize == segmentHeader:
		return insert - segmentHeader
	case insert%w.PageSize == pageHeader:
		return insert - pageHeader
	}
	return insert
}

// Moment is a point in a server's life.
type Moment struct {
	WAL
	Snapshot
	// LSN and Time are past the commit of every transaction in the snapshot.
	LSN  uint64
	Time time.Time
	// Began is before the snapshot was taken.
	Began time.Time
	// Synchronous is set if commits may wait for a standby.
	Synchronous bool
	// Started tells one run of a server from every other.
	Started string
	// Version is server_version_num.
	Version int
}

// follows reports whether no transaction has ended since an earlier moment.
func (m Moment) follows(earlier Moment) bool {
	return m.Started == earlier.Started && m.Equal(earlier.Snapshot)
}

// StartedSQL computes Moment.Started.
const StartedSQL = `pg_catalog.encode(pg_catalog.timestamptz_send(pg_catalog.pg_postmaster_start_time()), 'hex')`

const momentSQL = `SELECT current_setting('wal_block_size')::int AS pagesize,
	pg_size_bytes(current_setting('wal_segment_size')) AS segmentsize,
	txid_snapshot_xmax(txid_current_snapshot()) AS next, ARRAY(SELECT txid_snapshot_xip(txid_current_snapshot())) AS running,
	clock_timestamp() AS time, now() AS began, current_setting('synchronous_standby_names') <> '' AS synchronous,
	` + StartedSQL + ` AS started, current_setting('server_version_num')::int AS version`

const lsnSQL = `, CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_insert_lsn() END - '0/0' AS lsn`

// Now reads the present moment. In a repeatable read transaction its snapshot is the transaction's.
func (c *Conn) Now(ctx context.Context) (Moment, error) {
	var now Moment
	sql := momentSQL
	if !c.ignoresLog {
		sql += lsnSQL
	}
	if err := c.Get(ctx, &now, sql); err != nil {
		return now, err
	}
	now.LSN = now.RecordEnd(now.LSN)
	return now, nil
}
