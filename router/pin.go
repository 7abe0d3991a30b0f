package router

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/pg/spool"
	"github.com/yoda-proxy/yoda/olap"
)

// Pin is the state of the mirror that a transaction's first read there saw. The zero Pin has none yet.
type Pin struct {
	mu       sync.Mutex
	snapshot Snapshot
	open     *pinnedRows
	expiry   *time.Timer
}

var errPinLost = pgerr.New(codes.SerializationFailure, "the transaction's snapshot of the mirror was lost with the mirror's process").
	WithHint("Run the transaction again.")

// pinLife is how long an idle transaction keeps a state that its reads can do without. The mirror frees no older rows meanwhile.
const pinLife = 5 * time.Minute

// pinnedRows is a result that can be moved off its snapshot. An error on the way is kept for its place among the rows.
type pinnedRows struct {
	pgtypes.Rows
	closed atomic.Bool
	err    error
}

func (p *Pin) taken() bool {
	if p == nil {
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.snapshot != nil
}

// query runs on the pinned state. With expires, that is let go once it has been idle for long, and the next query takes another.
func (p *Pin) query(ctx context.Context, mirror Mirror, expires bool, run func(querier) (pgtypes.Rows, error)) (pgtypes.Rows, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	seen := p.snapshot != nil
	if !seen {
		snapshot, err := mirror.Pin(ctx)
		if err != nil {
			return nil, err
		}
		p.snapshot = snapshot
	}
	if expires && p.expiry == nil {
		p.expiry = time.AfterFunc(pinLife, p.expire)
	} else if expires {
		p.expiry.Reset(pinLife)
	}
	p.detach()
	rows, err := run(p.snapshot)
	switch lost := errors.Is(err, olap.ErrLost); {
	case lost && seen && !expires:
		return nil, errPinLost
	case lost:
		p.release()
	}
	if err != nil {
		return nil, err
	}
	p.open = &pinnedRows{Rows: rows}
	return p.open, nil
}

// detach frees the snapshot of its open result, since it can have only one.
func (p *Pin) detach() {
	if p.open != nil && !p.open.closed.Load() {
		rest, err := spool.Of(p.open.Rows)
		p.open.Rows, p.open.err = rest.Consume(), err
	}
	p.open = nil
}

// Release is called when the transaction has ended. The pin can then serve the next.
func (p *Pin) Release() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.release()
}

func (p *Pin) release() {
	if p.expiry != nil {
		p.expiry.Stop()
	}
	if p.snapshot != nil {
		p.detach()
		p.snapshot.Close()
		p.snapshot = nil
	}
}

func (p *Pin) expire() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.open != nil && !p.open.closed.Load() {
		p.expiry.Reset(pinLife)
	} else {
		p.release()
	}
}

func (r *pinnedRows) Next() ([]pgtypes.Value, error) {
	row, err := r.Rows.Next()
	if row == nil && err == nil {
		err = r.err
	}
	return row, err
}

func (r *pinnedRows) Close() {
	r.Rows.Close()
	r.closed.Store(true)
}
