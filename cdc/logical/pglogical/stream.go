package pglogical

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/pg/charset"
)

// ErrDiverged means that the source's log is not the one that the checkpoint was taken in, as after a restore
// from a file system snapshot. The stream has dropped its slot, so that the next one starts afresh.
var ErrDiverged = errors.New("the source's history differs from what the mirror followed")

// Stream is a replication connection. One goroutine reads it; Reach, Poke and Acknowledge are for any.
type Stream struct {
	// Server is the source at the time of connecting.
	Server postgres.Moment

	options Options
	conn    *postgres.Conn
	// helper forces the source's log to disk.
	helper *postgres.Session
	at     Checkpoint
	// replaying is set while the source sends again what came before the checkpoint, and owed until
	// that has included the checkpoint's last transaction.
	replaying, owed bool
	relations       map[uint32]*pglogrepl.RelationMessage
	// described lists the relations that were described since the last change, and leaf is as for Leaf.
	described     []uint32
	leaf          uint32
	inTransaction bool
	// strange is set while the source replays a transaction that it did not send the first time.
	strange bool
	// charset is the source's, if the stream is not converted to UTF-8 there. sent is by the source's clock.
	charset *charset.Charset
	sent    time.Time
	// start is where this connection began to decode.
	start uint64

	// Unseen are the delivered transactions that other sessions may not see yet.
	Unseen Unseen
	// listening is when the reader began to wait for the source, in Unix nanoseconds, or zero.
	listening   atomic.Int64
	synchronous atomic.Bool
	// reported belongs to the goroutine that reports.
	reported uint64

	received, durable, wanted atomic.Uint64
	poked, answer, flush      chan struct{}
	stop                      context.CancelFunc
	running                   sync.WaitGroup
}

// Connect opens a replication connection, or says what to change so that one can be opened.
func Connect(ctx context.Context, options Options) (*Stream, error) {
	conn, err := options.Source.ConnectReplication(ctx)
	if err != nil {
		return nil, advise(err, options.Source)
	}
	s := &Stream{
		options: options, conn: conn, helper: options.Source.NewSession(), relations: map[uint32]*pglogrepl.RelationMessage{},
		poked: make(chan struct{}, 1), answer: make(chan struct{}, 1), flush: make(chan struct{}, 1), stop: func() {},
	}
	if s.Server, err = conn.Now(ctx); err != nil {
		s.Close()
		return nil, err
	}
	s.synchronous.Store(s.Server.Synchronous)
	return s, nil
}

// Start streams what follows a checkpoint. If the slot cannot be proved to continue it, Start makes a new one
// and says why. The stream fails once ctx ends.
func (s *Stream) Start(ctx context.Context, publication *postgres.Publication, from Checkpoint) (broken string, err error) {
	start, broken, err := s.findStart(ctx, publication, from)
	if err == nil {
		err = s.takeRawText(ctx)
	}
	if err == nil {
		// A replication command has no escapes in its strings.
		names := "'" + strings.ReplaceAll(postgres.Quote(publication.Name), "'", "''") + "'"
		if s.charset != nil {
			names = s.charset.EncodeLossy(names)
		}
		err = pglogrepl.StartReplication(ctx, s.conn.PgConn, s.options.Name, pglogrepl.LSN(start), pglogrepl.StartReplicationOptions{
			Mode: pglogrepl.LogicalReplication, PluginArgs: []string{"proto_version '1'", "messages 'true'", "publication_names " + names},
		})
	}
	if err != nil {
		return "", advise(err, s.options.Source)
	}
	s.start = start
	s.received.Store(start)
	s.durable.Store(start)
	ctx, s.stop = context.WithCancel(ctx)
	s.running.Go(func() { s.report(ctx) })
	s.running.Go(func() { s.flushOnDemand(ctx) })
	s.Poke()
	return broken, nil
}

func (s *Stream) findStart(ctx context.Context, publication *postgres.Publication, from Checkpoint) (start uint64, broken string, err error) {
	system, err := pglogrepl.IdentifySystem(ctx, s.conn.PgConn)
	if err != nil {
		return 0, "", err
	}
	slot, err := readSlot(ctx, s.conn, s.options.Name)
	if err != nil {
		return 0, "", err
	}
	// A publication's OID also tells its database from the cluster's others.
	origin := fmt.Sprintf("%s/%d/%d/%s", system.SystemID, system.Timeline, publication.OID, s.options.Name)
	if broken = slot.whyBroken(from, origin, uint64(system.XLogPos)); broken == "" {
		s.at, s.replaying, s.owed = from, slot.Confirmed < from.LSN, from.lastCommit >= slot.Confirmed
		return slot.Confirmed, "", nil
	}
	if err := dropSlot(ctx, s.conn, s.options.Name); err != nil {
		return 0, "", err
	}
	s.options.Logger.Info("creating a replication slot, which waits for the source's open transactions", "slot", s.options.Name, "reason", broken)
	start, err = createSlot(ctx, s.conn, s.options.Name)
	s.at = Checkpoint{LSN: start, origin: origin}
	return start, broken, err
}

// Close ends the connection, after a last report of what is durable.
func (s *Stream) Close() {
	s.stop()
	s.running.Wait()
	s.conn.Close()
	s.helper.Close()
}

// Checkpoint is the place after the last whole transaction that Next returned.
func (s *Stream) Checkpoint() Checkpoint { return s.at }

// Relation returns the columns with which a relation's changes now arrive, or nil.
// It is a new pointer each time that the source describes the relation again.
func (s *Stream) Relation(id uint32) *pglogrepl.RelationMessage { return s.relations[id] }

// Sent is when the source sent the last message, by its clock.
func (s *Stream) Sent() time.Time { return s.sent }

// Next returns the next message, which is valid until the next call. Between transactions it may return nil,
// when the source has only said how far it is.
func (s *Stream) Next(ctx context.Context) (pglogrepl.Message, error) {
	for {
		message, position, err := s.receive()
		if err != nil {
			return nil, errors.Join(context.Cause(ctx), err)
		}
		if s.note(message) {
			continue
		}
		if s.replaying {
			if !s.checkReplay(message, position) {
				return nil, errors.Join(ErrDiverged, s.abandon(ctx))
			}
			if s.replaying {
				continue
			}
		}
		switch m := message.(type) {
		case *pglogrepl.BeginMessage:
			s.inTransaction = true
		case *pglogrepl.CommitMessage:
			s.inTransaction = false
			s.at.lastCommit, s.at.lastTime = uint64(m.CommitLSN), m.CommitTime.UnixMicro()
			s.advance(uint64(m.TransactionEndLSN))
		case nil:
			if s.inTransaction {
				continue
			}
			s.advance(position)
		}
		return message, nil
	}
}

func (s *Stream) advance(lsn uint64) {
	s.at.LSN = max(s.at.LSN, lsn)
	s.received.Store(s.at.LSN)
}

// checkReplay reports whether what the source sends again is what it sent the first time.
func (s *Stream) checkReplay(message pglogrepl.Message, position uint64) bool {
	switch m := message.(type) {
	case *pglogrepl.BeginMessage:
		s.strange = false
		switch commit := uint64(m.FinalLSN); {
		case commit >= s.at.LSN:
			s.replaying = false
		case commit > s.at.lastCommit:
			s.strange = true
		case commit == s.at.lastCommit:
			s.owed = m.CommitTime.UnixMicro() != s.at.lastTime
		}
		s.inTransaction = true
	case *pglogrepl.CommitMessage:
		s.inTransaction = false
	case nil:
		s.replaying = s.inTransaction || position < s.at.LSN
	case *pglogrepl.InsertMessage, *pglogrepl.UpdateMessage, *pglogrepl.DeleteMessage, *pglogrepl.TruncateMessage:
		// A transaction of nothing but messages is no proof: a checkpoint may be from a stream that was sent none.
		return !s.strange
	}
	return s.replaying || !s.owed
}

func (s *Stream) abandon(ctx context.Context) error {
	s.stop()
	s.running.Wait()
	s.conn.Close()
	return s.helper.Do(ctx, func(conn *postgres.Conn) error { return dropSlot(ctx, conn, s.options.Name) })
}

// receive returns a message of the plugin's, or else the position in a keepalive. It bypasses pgconn, which would
// not let another goroutine write meanwhile.
func (s *Stream) receive() (pglogrepl.Message, uint64, error) {
	for {
		s.listening.Store(time.Now().UnixNano())
		raw, err := s.conn.Frontend().Receive()
		s.listening.Store(0)
		if err != nil {
			return nil, 0, fmt.Errorf("reading the replication stream: %w", err)
		}
		switch raw := raw.(type) {
		case *pgproto3.ErrorResponse:
			return nil, 0, pgconn.ErrorResponseToPgError(raw)
		case *pgproto3.CopyDone, *pgproto3.CommandComplete:
			return nil, 0, errors.New("the source ended the replication stream")
		case *pgproto3.CopyData:
			if len(raw.Data) > 0 {
				return s.parse(raw.Data[0], raw.Data[1:])
			}
		}
	}
}

func (s *Stream) parse(kind byte, data []byte) (pglogrepl.Message, uint64, error) {
	if kind == pglogrepl.PrimaryKeepaliveMessageByteID {
		keepalive, err := pglogrepl.ParsePrimaryKeepaliveMessage(data)
		if keepalive.ReplyRequested {
			signal(s.answer)
		}
		return nil, uint64(keepalive.ServerWALEnd), err
	}
	record, err := pglogrepl.ParseXLogData(data)
	if err != nil {
		return nil, 0, err
	}
	s.sent = record.ServerTime
	message, err := pglogrepl.Parse(record.WALData)
	return message, 0, err
}
