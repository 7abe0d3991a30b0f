package duck

import (
	"context"
	"errors"
	"time"

	"github.com/yoda-proxy/yoda/internal/engine/duck/driver"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

// errClosed is a failure of I/O to those who meet it: nothing is wrong with what they asked.
var errClosed = pgerr.New(codes.Io, "the mirror has been closed")

// ErrLost says that DuckDB's process has crashed, hung or been killed.
var ErrLost = pgerr.New(codes.Io, "%v", driver.ErrLost)

// handle is a connection, result or appender, each of which would keep DuckDB's files open.
type handle interface{ free() }

// use runs calls into DuckDB, unless the database has been closed, and notices if they show it to be unusable.
func (db *DB) use(ctx context.Context, calls func() error) error {
	db.gate.RLock()
	defer db.gate.RUnlock()
	if err := db.Failure(); err != nil {
		return err
	}
	if db.pool != nil {
		defer db.pool.watch(db)()
	}
	err := translate(ctx, calls())
	if db.pool != nil && pgerr.Is(err, codes.OutOfMemory) {
		go db.pool.favour(db)
	}
	if errors.Is(err, errFatal) || errors.Is(err, ErrLost) || pgerr.Is(err, codes.DataCorrupted) {
		db.fail(err)
	}
	return err
}

func (db *DB) watchProcess() {
	select {
	case <-db.handle.Lost():
		db.fail(ErrLost)
	case <-db.Failed():
	}
}

// Failed is closed once the database is closed or unusable, as after a failed checkpoint or on reading a damaged block.
func (db *DB) Failed() <-chan struct{} { return db.alive.Done() }

// Failure says why Failed is closed, or is nil.
func (db *DB) Failure() error { return context.Cause(db.alive) }

// track is called within use.
func (db *DB) track(h handle) {
	db.handlesMu.Lock()
	defer db.handlesMu.Unlock()
	db.handles[h] = struct{}{}
}

// release frees a handle, unless that has been done.
func (db *DB) release(h handle) {
	db.gate.RLock()
	defer db.gate.RUnlock()
	db.handlesMu.Lock()
	_, open := db.handles[h]
	delete(db.handles, h)
	db.handlesMu.Unlock()
	if open {
		h.free()
	}
}

// Close interrupts what is running and closes the files. Connections and results that are still open fail from then on.
func (db *DB) Close() {
	if db.fail(errClosed); db.pool != nil {
		defer db.pool.leave(db)
	}
	locked := make(chan struct{})
	go func() {
		db.gate.Lock()
		close(locked)
	}()
	for waiting := true; waiting; {
		db.interruptAll()
		select {
		case <-locked:
			waiting = false
		case <-time.After(10 * time.Millisecond):
		}
	}
	defer db.gate.Unlock()
	db.handlesMu.Lock()
	defer db.handlesMu.Unlock()
	// Results and appenders go before their connections.
	for _, connections := range []bool{false, true} {
		for h := range db.handles {
			if _, is := h.(*Conn); is == connections {
				delete(db.handles, h)
				h.free()
			}
		}
	}
	db.closeOnce.Do(db.handle.Close)
}

func (db *DB) interruptAll() {
	db.handlesMu.Lock()
	defer db.handlesMu.Unlock()
	for h := range db.handles {
		if conn, is := h.(*Conn); is {
			conn.session.Interrupt()
		}
	}
}

// interrupt stops what the connection is running, if it is still open.
func (c *Conn) interrupt() {
	c.db.handlesMu.Lock()
	defer c.db.handlesMu.Unlock()
	if _, open := c.db.handles[c]; open {
		c.session.Interrupt()
	}
}
