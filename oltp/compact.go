package oltp

import (
	"context"
	"errors"
	"time"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

// compactPatience is how long Compact waits for the write lock, which its caller's own transaction may hold.
const compactPatience = 10 * time.Second

var errInTheWay error = pgerr.New(codes.LockNotAvailable, "an open transaction keeps erased rows from being removed from the SQLite file").
	WithHint("Try again once it has ended, and outside a transaction block.")

// Compact runs a small write transaction, and then writes the file again. That leaves nothing of deleted rows in its pages,
// or in the write-ahead log. Writers wait meanwhile.
func (s *Store) Compact(ctx context.Context, first func(*sqlite.Conn) error) error {
	brief, cancel := context.WithTimeoutCause(ctx, compactPatience, errInTheWay)
	defer cancel()
	err := errInTheWay
	for errors.Is(err, errInTheWay) && s.seats.awaitNone(brief) == nil && brief.Err() == nil {
		err = s.update(brief, func(tx *writeTx) error {
			if len(s.seats.list()) > 0 { // VACUUM renumbers the rows that they have locked.
				return errInTheWay
			}
			if err := first(tx.conn.Conn); err != nil {
				return err
			}
			return tx.vacuum(ctx)
		})
	}
	if err != nil {
		return err
	}
	brief, cancel = context.WithTimeoutCause(ctx, compactPatience, errInTheWay)
	defer cancel()
	if err := s.acquire(brief, nil); err != nil {
		return err
	}
	defer func() { <-s.lock }()
	return s.emptyLog()
}

// vacuum commits, and goes on in a new transaction, without giving up the write lock between.
func (tx *writeTx) vacuum(ctx context.Context) error {
	before := tx.dataVersion
	tx.conn.SetBusyTimeout(compactPatience)
	defer tx.conn.SetBusyTimeout(busyPeriod)
	if err := tx.conn.Exec(ctx, "COMMIT; VACUUM"); err != nil {
		return err
	}
	// VACUUM has moved the schema cookie. Unless that is published below, the next transaction takes it for another program's doing.
	tx.store.dataVersion = -1
	if err := tx.begin(ctx); err != nil {
		return err
	}
	if tx.dataVersion != before {
		_, err := tx.catchUp(context.WithoutCancel(ctx))
		return err
	}
	tx.schema = tx.schema.with(tx.schema.counters)
	return nil
}
