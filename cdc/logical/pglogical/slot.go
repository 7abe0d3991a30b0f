package pglogical

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// OldestVersion is the first whose walsender and catalogs behave as this package expects.
const OldestVersion = 140000

// CheckServer says what to change if a server's settings do not allow capture, and else what may hurt it.
func CheckServer(ctx context.Context, conn *postgres.Conn, options Options) (warnings []string, err error) {
	var server struct {
		Version          int
		Standby, HasSlot bool
		Level, KeepSize  string
	}
	if err := conn.Get(ctx, &server, `SELECT current_setting('server_version_num')::int AS version, pg_is_in_recovery() AS standby,
		current_setting('wal_level') AS level, current_setting('max_slot_wal_keep_size', true) AS keepsize,
		EXISTS (SELECT FROM pg_replication_slots WHERE slot_name = `+pgtypes.QuoteLiteral(options.Name)+`) AS hasslot`); err != nil {
		return nil, err
	}
	switch {
	case server.Version < OldestVersion:
		return nil, errors.New("logical capture needs PostgreSQL 14 or later: poll this source instead")
	case server.Standby:
		return nil, errors.New("the source is a standby: connect to its primary, or poll it")
	case server.Level != "logical":
		return nil, fmt.Errorf("the source has wal_level = %s: run ALTER SYSTEM SET wal_level = logical, and restart it", server.Level)
	case server.KeepSize == "-1" && !server.HasSlot && !options.UnboundedWAL:
		return nil, errors.New("max_slot_wal_keep_size is unlimited on the source, so a replication slot could fill its disk: run " +
			"ALTER SYSTEM SET max_slot_wal_keep_size = '20GB'; and then SELECT pg_reload_conf(); or set unbounded_wal = true under [sidecar]")
	}
	if server.KeepSize == "-1" {
		warnings = append(warnings, "max_slot_wal_keep_size is unlimited on the source, so its disk can fill while this proxy is stopped: "+
			"set a limit, as in ALTER SYSTEM SET max_slot_wal_keep_size = '20GB', and run `yoda-proxy detach` when you stop for good")
	}
	return warnings, nil
}

// advise adds to a refusal what to change.
func advise(err error, source *postgres.Source) error {
	var advice string
	switch postgres.Code(err) {
	case codes.InsufficientPrivilege:
		advice = "run ALTER ROLE " + pgtypes.QuoteIdent(source.Config().User) + " REPLICATION on the source"
	case codes.TooManyConnections:
		advice = "raise max_wal_senders on the source, and restart it"
	case codes.ConfigurationLimitExceeded:
		advice = "drop an unused replication slot, or raise max_replication_slots on the source and restart it"
	case codes.ObjectInUse:
		advice = "stop the other process that uses a copy of this data directory, if there is one"
	default:
		return err
	}
	return fmt.Errorf("%w: %s", err, advice)
}

// Checkpoint is a place in a stream, with what proves that a later stream continues it.
type Checkpoint struct {
	LSN uint64
	// origin names the cluster, timeline, database, publication and slot.
	origin string
	// lastCommit and lastTime identify the last transaction before LSN.
	lastCommit uint64
	lastTime   int64
	// Impassable is set if the source cannot decode what follows. It is not stored.
	Impassable bool
}

const proofFormat = "%s %d %d"

// Proof is what ParseCheckpoint needs beside the LSN.
func (c Checkpoint) Proof() string {
	return fmt.Sprintf(proofFormat, c.origin, c.lastCommit, c.lastTime)
}

// ParseCheckpoint restores a checkpoint. One whose proof is unreadable continues no stream.
func ParseCheckpoint(lsn uint64, proof string) Checkpoint {
	c := Checkpoint{LSN: lsn}
	if _, err := fmt.Sscanf(proof, proofFormat, &c.origin, &c.lastCommit, &c.lastTime); err != nil {
		return Checkpoint{LSN: lsn}
	}
	return c
}

// slot is a row of pg_replication_slots.
type slot struct {
	Exists, Lost bool
	Confirmed    uint64
	// Retained counts the bytes of WAL that the source keeps for it, and Limit is max_slot_wal_keep_size.
	Retained, Limit int64
}

func readSlot(ctx context.Context, conn *postgres.Conn, name string) (s slot, err error) {
	err = conn.Get(ctx, &s, `SELECT true AS exists, restart_lsn IS NULL OR wal_status = 'lost'
		OR to_jsonb(s) ->> 'invalidation_reason' IS NOT NULL OR database <> current_database() AS lost,
		confirmed_flush_lsn - '0/0' AS confirmed, CASE WHEN NOT pg_is_in_recovery() THEN pg_current_wal_lsn() - restart_lsn END AS retained,
		pg_size_bytes(current_setting('max_slot_wal_keep_size')) AS limit
		FROM pg_replication_slots s WHERE slot_name = `+pgtypes.QuoteLiteral(name))
	return s, err
}

// RetainedWAL returns how many bytes the source keeps for a slot, and its limit on that or zero.
func RetainedWAL(ctx context.Context, conn *postgres.Conn, name string) (retained, limit int64, err error) {
	s, err := readSlot(ctx, conn, name)
	return max(s.Retained, 0), max(s.Limit, 0), err
}

// whyBroken says why a slot cannot continue a checkpoint, or returns "" if it may.
func (s slot) whyBroken(from Checkpoint, origin string, flushed uint64) string {
	switch {
	case from.LSN == 0:
		return "first copy"
	case from.origin != origin:
		return "the source is another server, timeline or database than before, or has another publication"
	case from.Impassable:
		return "the source could not decode a transaction"
	case !s.Exists:
		return "the replication slot was gone"
	case s.Lost:
		return "the source discarded WAL that the replication slot needed"
	case s.Confirmed > from.LSN || s.Confirmed == 0:
		return "the replication slot had moved past the mirror"
	case flushed < from.LSN:
		return "the source went back to an earlier state"
	}
	return ""
}

// dropSlot waits a little for a connection that is just ending to let go of the slot.
func dropSlot(ctx context.Context, conn *postgres.Conn, name string) (err error) {
	const attempts, pause = 20, 100 * time.Millisecond
	for range attempts {
		err = conn.Run(ctx, "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = "+pgtypes.QuoteLiteral(name))
		if postgres.Code(err) != codes.ObjectInUse || sleep(ctx, pause) != nil {
			break
		}
	}
	return err
}

// createSlot returns once the transactions that were writing when it began have ended.
func createSlot(ctx context.Context, conn *postgres.Conn, name string) (uint64, error) {
	options := pglogrepl.CreateReplicationSlotOptions{Mode: pglogrepl.LogicalReplication, SnapshotAction: "NOEXPORT_SNAPSHOT"}
	created, err := pglogrepl.CreateReplicationSlot(ctx, conn.PgConn, name, "pgoutput", options)
	if err != nil {
		return 0, err
	}
	start, err := pglogrepl.ParseLSN(created.ConsistentPoint)
	return uint64(start), err
}

// Detach removes from the source the slot, the event trigger and the publication of that name. A DBA's publication stays.
func Detach(ctx context.Context, source *postgres.Source, name string) error {
	conn, err := source.Connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := dropSlot(ctx, conn, name); err != nil {
		return fmt.Errorf("dropping replication slot %s: %w", name, advise(err, source))
	}
	if err := conn.Run(ctx, "DROP PUBLICATION IF EXISTS "+postgres.Quote(name)); err != nil {
		return fmt.Errorf("dropping publication %s: %w", name, err)
	}
	if err := conn.Run(ctx, dropTriggerSQL(name)); err != nil {
		return fmt.Errorf("dropping the event trigger's schema %s, which takes a superuser: %w", name, err)
	}
	return nil
}

func sleep(ctx context.Context, pause time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(pause):
		return nil
	}
}

// IsSlotBusy reports whether a stream could not start because another connection has its slot.
func IsSlotBusy(err error) bool { return postgres.Code(err) == codes.ObjectInUse }
