package router

import (
	"context"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/pg/spool"
)

// Pin is the state of the mirror that a transaction's first read there saw. The zero Pin has none yet.
type Pin struct {
	snapshot Snapshot
	open     *pinnedRows
}

// pinnedRows is a result that can be moved off its snapshot. An error on the way is kept for its place among the rows.
type pinnedRows struct {
	pgtypes.Rows
	closed bool
	err    error
}

func (p *Pin) taken() bool { return p != nil && p.snapshot != nil }

func (p *Pin) query(ctx context.Context, mirror Mirror, run func(querier) (pgtypes.Rows, error)) (pgtypes.Rows, error) {
	if p.snapshot == nil {
		snapshot, err := mirror.Pin(ctx)
		if err != nil {
			return nil, err
		}
		p.snapshot = snapshot
	}
	p.detach()
	rows, err := run(p.snapshot)
	if err != nil {
		return nil, err
	}
	p.open = &pinnedRows{Rows: rows}
	return p.open, nil
}

// detach frees the snapshot of its open result, since it can have only one.
func (p *Pin) detach() {
	if p.open != nil && !p.open.closed {
		rest, err := spool.Of(p.open.Rows)
		p.open.Rows, p.open.err = rest.Consume(), err
	}
	p.open = nil
}

// Release is called when the transaction has ended. The pin can then serve the next.
func (p *Pin) Release() {
	if p.taken() {
		p.detach()
		p.snapshot.Close()
		p.snapshot = nil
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
	r.closed = true
	r.Rows.Close()
}
