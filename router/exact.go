package router

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/yoda-proxy/yoda/cdc"
	"github.com/yoda-proxy/yoda/cdc/logical"
	"github.com/yoda-proxy/yoda/cdc/logical/pglogical"
	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/olap"
	"github.com/yoda-proxy/yoda/temporal"
)

// Most reads take any state of the mirror from their position on. Two kinds need exactly one snapshot of the upstream:
// those of a repeatable read transaction, and those of a copied table, which is known to be right only where it was checked.

// copies lists the position's tables of which the mirror has only a copy.
func (p Position) copies(table func(pgtypes.OID) *olap.Table) (copies []*olap.Table) {
	for _, relation := range p.Tables {
		if t := table(relation.OID); t != nil && t.IsCopied() && !slices.Contains(copies, t) {
			copies = append(copies, t)
		}
	}
	return copies
}

func (p Position) needsSnapshot(mirror Mirror) bool {
	return p.Fingerprints != nil && (p.Repeatable || len(p.copies(mirror.Table)) > 0)
}

func isKeyless(t *olap.Table) bool { return t.Copied == olap.Keyless }

// evidence has the upstream confirm the tables without a replica identity, and returns the snapshot that the read is to see.
// That is nil if any state will do.
func (c Captured) evidence(ctx context.Context, p Position) (*logical.Evidence, error) {
	e, err := c.inspect(ctx, p)
	// A check stops at the first table that is out of date.
	for renewed := 0; p.Insist && errors.Is(err, pglogical.ErrOutdated) && renewed < len(p.copies(c.Table)); renewed++ {
		copies := p.copies(c.Table)
		wanted := func(t *olap.Table) bool {
			return slices.ContainsFunc(copies, func(copied *olap.Table) bool { return copied.ID == t.ID })
		}
		if err = c.Logical.Hasten(ctx, copies); err == nil {
			err = c.Pipeline.WaitForCopies(ctx, wanted)
		}
		if err == nil {
			e, err = c.inspect(ctx, p)
		}
	}
	return e, err
}

func (c Captured) inspect(ctx context.Context, p Position) (_ *logical.Evidence, err error) {
	e, copies := logical.Evidence{Moment: postgres.Moment{Snapshot: p.Snapshot}}, p.copies(c.Table)
	switch keyless := slices.ContainsFunc(copies, isKeyless); {
	case c.Logical == nil || !keyless && !p.Repeatable:
		return nil, nil
	case !keyless:
	case p.Repeatable:
		e, err = c.Logical.InspectIn(ctx, slices.DeleteFunc(copies, func(t *olap.Table) bool { return !isKeyless(t) }), p.Snapshot)
	default:
		if e, err = c.Logical.InspectSince(ctx, copies, p.Snapshot); err == nil && len(copies) < len(p.Fingerprints) {
			err = c.Logical.Await(ctx, cdc.Merged, e.LSN)
		}
	}
	return &e, err
}

// QueryAt implements Mirror.
func (c Captured) QueryAt(frame *eval.Frame, q plan.Query, p Position) (pgtypes.Rows, error) {
	return c.queryAt(frame, q, p, c.QueryRewound)
}

// capturedState is the Snapshot of a Captured.
type capturedState struct {
	*olap.Snapshot
	mirror Captured
}

// QueryAt implements Snapshot.
func (s capturedState) QueryAt(frame *eval.Frame, q plan.Query, p Position) (pgtypes.Rows, error) {
	return s.mirror.queryAt(frame, q, p, s.QueryRewound)
}

type rewoundQuery func(*eval.Frame, plan.Query, olap.Rewind) (pgtypes.Rows, error)

func (c Captured) queryAt(frame *eval.Frame, q plan.Query, p Position, query rewoundQuery) (pgtypes.Rows, error) {
	rewind, err := c.rewindTo(frame.Ctx, p)
	if err != nil {
		return nil, err
	}
	return query(frame, q, rewind)
}

func (c Captured) rewindTo(ctx context.Context, p Position) (olap.Rewind, error) {
	e, err := c.evidence(ctx, p)
	return func(state *olap.Snapshot) (map[pgtypes.OID]temporal.Instant, error) {
		instants, err := c.place(ctx, state, p, e)
		return instants, declined(ctx, err)
	}, declined(ctx, err)
}

func declined(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	}
	return &Decline{Reason: err.Error()}
}

// place says how a state of the mirror must be read to show the evidence's snapshot, or why it cannot.
func (c Captured) place(ctx context.Context, state *olap.Snapshot, p Position, e *logical.Evidence) (map[pgtypes.OID]temporal.Instant, error) {
	for _, table := range p.Tables {
		t := state.Table(table.OID)
		if t == nil || t.Source != logical.Name || t.State != olap.Ready || t.Fingerprint != p.Fingerprints[table.OID] {
			return nil, fmt.Errorf(`the mirror does not have "%s" as the snapshot sees it`, table.Name)
		}
	}
	if e == nil {
		return nil, c.confirmViews(ctx, state, p)
	}
	instants := map[pgtypes.OID]temporal.Instant{}
	for _, table := range p.Tables {
		t := state.Table(table.OID)
		if _, inspected := e.Digests[table.OID]; inspected || isKeyless(t) {
			if err := e.Confirm(t); err != nil {
				return nil, err
			}
		} else if at, err := c.instantOf(ctx, state, t, e.Snapshot); err != nil {
			return nil, fmt.Errorf(`table "%s" cannot be read in the upstream's snapshot: %w`, table.Name, err)
		} else if at != temporal.Forever {
			instants[table.OID] = at
		}
	}
	return instants, nil
}

// confirmViews keeps a read from seeing the other writes of a transaction that has just refreshed a materialized view.
// A view that is still as it was copied, after the state was taken, was so all along.
func (c Captured) confirmViews(ctx context.Context, state *olap.Snapshot, p Position) error {
	views := p.copies(state.Table)
	if len(views) == 0 || len(p.Fingerprints) == 1 {
		return nil
	}
	e, err := c.Logical.InspectNow(ctx, views)
	for _, view := range views {
		err = cmp.Or(err, e.Confirm(view))
	}
	return err
}

var errNoPast = errors.New("it has changed since, and the mirror has no history of that time")

// instantOf returns when a table was as a snapshot sees it, or temporal.Forever if it is so in that state of the mirror.
func (c Captured) instantOf(ctx context.Context, state *olap.Snapshot, t *olap.Table, seen postgres.Snapshot) (temporal.Instant, error) {
	hidden, err := c.Logical.Hidden(t.Relation.OID, seen)
	if err != nil || hidden == temporal.Forever {
		return hidden, err
	}
	switch merged, err := state.Clock(ctx, logical.Name); {
	case err != nil || merged < hidden:
		return temporal.Forever, err
	case c.Mode() != temporal.Temporal || t.Gaps.Check(t.Relation.Name, temporal.PeriodOf(plan.AsOf, hidden-1, 0)) != nil:
		return 0, errNoPast
	}
	return hidden - 1, nil
}
