package pglogical

import (
	"context"
	"encoding/binary"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

const (
	// reportInterval is also how often an idle reader of the stream gets to look around.
	reportInterval = 250 * time.Millisecond
	writeTimeout   = time.Minute
	// deathlySilence ends a connection. A source that decodes much without sending any may be silent for minutes.
	deathlySilence = 10 * time.Minute
	// questionTimeout bounds a small query that must not end with its caller's context.
	questionTimeout = 5 * time.Second
)

// Acknowledge lets the source forget what came before an LSN.
func (s *Stream) Acknowledge(lsn uint64) {
	raise(&s.durable, lsn)
	signal(s.answer)
}

// Acknowledged is the highest LSN given to Acknowledge.
func (s *Stream) Acknowledged() uint64 { return s.durable.Load() }

// Poke makes Next return soon, unless it is inside a transaction.
func (s *Stream) Poke() { signal(s.poked) }

// Reach makes sure that the stream gets to an LSN without further writes. The source sends only what it has flushed,
// and neither an asynchronous commit nor an open transaction flushes. All who ask at about one time share one flush.
func (s *Stream) Reach(lsn uint64) {
	if s.received.Load() < lsn {
		raise(&s.wanted, lsn)
		signal(s.flush)
	}
}

func (s *Stream) flushOnDemand(ctx context.Context) {
	for flushed := uint64(0); ; {
		select {
		case <-ctx.Done():
			return
		case <-s.flush:
		}
		lsn := s.wanted.Load()
		if max(s.received.Load(), flushed) >= lsn {
			continue
		}
		// Committing a message writes to no table. A position that the source has not reached is another server's.
		sql := fmt.Sprintf(`SELECT pg_logical_emit_message(true, 'yoda', ''::text)
			WHERE '%s' BETWEEN pg_current_wal_flush_lsn() + 1 AND pg_current_wal_insert_lsn()`, pglogrepl.LSN(lsn))
		if err := s.helper.Do(ctx, func(conn *postgres.Conn) error { return conn.Run(ctx, sql) }); err == nil {
			flushed = lsn
		} else if ctx.Err() == nil {
			s.options.Logger.Debug("could not flush the source's log, so reads wait for it to do so", "error", err)
		}
		s.Poke()
	}
}

// report has a goroutine of its own, so that the source hears from us during a long merge.
func (s *Stream) report(ctx context.Context) {
	// Closing the socket ends the reader's wait.
	defer func() { _ = s.conn.Conn().Close() }()
	ticker := time.NewTicker(reportInterval)
	defer ticker.Stop()
	for ctx.Err() == nil {
		wantsReply := false
		select {
		case <-ctx.Done():
		case <-s.answer:
		case <-s.poked:
			wantsReply = true
		case <-ticker.C:
			wantsReply = true
		}
		if s.sendStatus(wantsReply) != nil || s.Silence() > deathlySilence {
			return
		}
	}
}

// Silence is how long the reader has been waiting for the source, which is asked for a word several times a second.
// It is zero while that is no longer than it should be.
func (s *Stream) Silence() time.Duration {
	since := s.listening.Load()
	if silence := time.Since(time.Unix(0, since)); since != 0 && silence > 2*reportInterval {
		return silence
	}
	return 0
}

func appendStatus(dst []byte, written, flushed uint64, wantsReply bool) ([]byte, error) {
	status := []byte{pglogrepl.StandbyStatusUpdateByteID}
	for _, field := range []uint64{written, flushed, min(written, flushed), uint64(pgtypes.TimestampOf(time.Now()))} {
		status = binary.BigEndian.AppendUint64(status, field)
	}
	return (&pgproto3.CopyData{Data: append(status, byte(pgtypes.BoolValue(wantsReply).Int()))}).Encode(dst)
}

// status takes a flushed position back at once where commits wait for standbys. The slot keeps it, and the source does not
// count a client without one as a standby, whatever synchronous_standby_names says.
func (s *Stream) status(wantsReply bool) (message []byte, err error) {
	durable := s.durable.Load()
	if !s.synchronous.Load() {
		return appendStatus(nil, s.received.Load(), durable, wantsReply)
	}
	if durable != s.reported {
		if message, err = appendStatus(nil, 0, durable, false); err != nil {
			return nil, err
		}
		s.reported = durable
	}
	return appendStatus(message, s.received.Load(), 0, wantsReply)
}

func (s *Stream) sendStatus(wantsReply bool) error {
	message, err := s.status(wantsReply)
	if err == nil {
		err = s.conn.Conn().SetWriteDeadline(time.Now().Add(writeTimeout))
	}
	if err == nil {
		_, err = s.conn.Conn().Write(message)
	}
	return err
}

func raise(level *atomic.Uint64, to uint64) {
	for now := level.Load(); now < to && !level.CompareAndSwap(now, to); now = level.Load() {
		continue
	}
}

func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
