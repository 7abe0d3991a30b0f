package router

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/yoda-proxy/yoda/cdc"
	"github.com/yoda-proxy/yoda/cdc/logical"
	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/olap"
	"github.com/yoda-proxy/yoda/olap/cluster"
)

// Mirror is the analytical engine. It takes plans, parameters and positions, and knows no connection.
type Mirror interface {
	// Table describes a table as of the mirror's last commit, or is nil.
	Table(oid pgtypes.OID) *olap.Table
	// Edition changes when queries of a table may have become much faster or slower.
	Edition(oid pgtypes.OID) int64
	// SummaryEdition does when those of one shape may have.
	SummaryEdition(shape string) int64
	// Stamp tells whether a table has changed between two calls.
	Stamp(oid pgtypes.OID) olap.Stamp
	// Await returns once queries see a position, or says why they will not soon.
	Await(ctx context.Context, position Position) error
	querier
	// QueryLatest is Query for a position that is Latest. After olap.ErrUnmerged, that position is to be awaited as Unmerged.
	QueryLatest(frame *eval.Frame, q plan.Query, request olap.Request) (pgtypes.Rows, error)
	Explain(frame *eval.Frame, q plan.Query, request olap.Request) (sql, enginePlan string, err error)
	ExplainCluster(read cluster.Read) (cluster.Explanation, error)
	// Outlast runs work again if that has failed for want of the mirror's process, once there is another.
	Outlast(ctx context.Context, work func() (repeatable bool, err error)) error
	// Pin holds the present state for several queries.
	Pin(ctx context.Context) (Snapshot, error)
}

// Snapshot is one state of a Mirror. It runs one query at a time.
type Snapshot interface {
	querier
	Close()
}

type querier interface {
	clusterQuerier
	Query(frame *eval.Frame, q plan.Query) (pgtypes.Rows, error)
	// QueryAt is Query in one snapshot of an upstream, for a position that has been awaited. It fails with a *Decline if it
	// cannot show exactly that.
	QueryAt(frame *eval.Frame, q plan.Query, position Position) (pgtypes.Rows, error)
}

// Position is how much of its sources the mirror must have for a read.
type Position struct {
	Tables []*catalog.Relation
	// LSN is the WAL position of an upstream Postgres, and Fingerprints are its tables' definitions there.
	// Where they are missing, the tables' own sources are asked what they have committed.
	LSN          uint64
	Fingerprints map[pgtypes.OID]string
	// Snapshot is the upstream's, as of LSN. A read that is Repeatable must see no more than that.
	Snapshot   postgres.Snapshot
	Repeatable bool
	// Eventual accepts a mirror that is behind by up to MaxLag.
	Eventual bool
	MaxLag   time.Duration
	// Strong rules that out, whatever the settings say.
	Strong bool
	// Insist is set if nothing else can answer, so that even a table's copy is worth the wait.
	Insist bool
	// Latest is set for a read of present rows in any state from here on, which can see changes before they are merged.
	Latest bool
	// Unmerged is set once such a read has found that it cannot. Only their merge is then waited for.
	Unmerged bool
}

// Captured is the Mirror of a DuckDB database in this process, and of the pipeline that feeds it.
type Captured struct {
	*olap.Mirror
	Pipeline *cdc.Pipeline
	// Logical is the source that an LSN refers to, or nil.
	Logical *logical.Source
	// Cluster may be nil.
	Cluster *cluster.Cluster
}

// Pin implements Mirror.
func (c Captured) Pin(ctx context.Context) (Snapshot, error) {
	state, err := c.Snapshot(ctx)
	return capturedState{Snapshot: state, mirror: c}, err
}

// Outlast implements Mirror, also where there is none.
func (c Captured) Outlast(ctx context.Context, work func() (bool, error)) error {
	if c.Mirror != nil {
		return c.Mirror.Outlast(ctx, work)
	}
	_, err := work()
	return err
}

// outdated is a table that the mirror does not have yet as it was bound.
type outdated struct{ error }

func (o outdated) Unwrap() error { return o.error }

// Await implements Mirror.
func (c Captured) Await(ctx context.Context, p Position) error {
	if err := c.Err(); errors.Is(err, olap.ErrLost) {
		return err
	} else if p.Unmerged {
		return c.awaitMerge(ctx, p)
	}
	err := c.reach(ctx, p)
	if _, mayPass := errors.AsType[outdated](err); err == nil || ctx.Err() != nil || !mayPass && !p.Insist {
		return err
	}
	// This follows changes of definitions, most of which need no copy, and waits for a stream that is starting.
	if err := c.catchUp(ctx, cdc.Merged, c.sourcesOf(p.Tables)); err != nil {
		return err
	}
	if copies := p.copies(c.Table); p.Insist && c.Logical != nil && len(copies) > 0 {
		if err := c.Logical.Hasten(ctx, copies); err != nil {
			return err
		}
	}
	if p.Insist || p.Fingerprints == nil {
		wanted := func(t *olap.Table) bool {
			return slices.ContainsFunc(p.Tables, func(table *catalog.Relation) bool { return table.OID == t.Relation.OID })
		}
		if err := c.Pipeline.WaitForCopies(ctx, wanted); err != nil {
			return err
		}
	}
	if p.Fingerprints == nil { // The query itself will say what is wrong with a table.
		return nil
	}
	return c.reach(ctx, p)
}

// reach waits for the rows, and then checks that they are of the tables that the read means.
func (c Captured) reach(ctx context.Context, p Position) (err error) {
	if p.Repeatable {
		_, _ = c.evidence(ctx, p) // The wait may commit a transaction, after which the snapshot cannot be inspected.
	}
	stage := cdc.Merged
	if p.Latest {
		stage = cdc.Listed
	}
	for _, source := range c.sourcesOf(p.Tables) {
		switch {
		case p.Eventual && c.within(source, p.MaxLag):
			if !p.Latest {
				err = c.awaitMerge(ctx, p)
			}
		case p.Fingerprints == nil:
			err = c.catchUp(ctx, stage, []string{source})
		case source == logical.Name && p.LSN == 0:
			err = errors.New("the upstream is a standby")
		case source == logical.Name:
			err = c.Logical.Await(ctx, stage, p.LSN)
		case p.Eventual && slices.ContainsFunc(p.Tables, func(table *catalog.Relation) bool { return c.sourceOf(table) == source }):
			err = errors.New("polling is behind by more than yoda.max_lag")
		}
		if err != nil {
			return err
		}
	}
	for _, table := range p.Tables {
		fingerprint, exists := p.Fingerprints[table.OID]
		if p.Fingerprints != nil && !exists || table == catalog.AllTransactions { // It has been dropped, or is only in the mirror.
			continue
		} else if err := c.Check(table); err != nil {
			return outdated{err}
		}
		if exists && !c.Table(table.OID).Dated && (c.Logical == nil || !c.Logical.Holds(table.OID, fingerprint)) {
			return outdated{fmt.Errorf(`the mirror has not followed a change to the definition of "%s" yet`, table.Name)}
		}
	}
	_, err = c.evidence(ctx, p)
	return err
}

// awaitMerge waits until the tables' pending changes are merged. An eventual read needs only those that another has seen.
func (c Captured) awaitMerge(ctx context.Context, p Position) error {
	for _, table := range p.Tables {
		changes := c.Pending(table.OID)
		if changes == nil || p.Eventual && !changes.Shown() && c.within(changes.Source, p.MaxLag) {
			continue
		}
		if err := c.Pipeline.WaitFor(ctx, changes.Source, cdc.Merged, changes.Until); err != nil {
			return err
		}
	}
	return nil
}

// catchUp asks sources what they have committed. A followed database that cannot be reached is served as it was last seen,
// unless it is an upstream that clients can write to.
func (c Captured) catchUp(ctx context.Context, stage cdc.Stage, sources []string) error {
	for _, source := range sources {
		followed := func(t *olap.Table) bool { return t.Source == source && t.Relation.Followed }
		if err := c.Pipeline.Reach(ctx, stage, source); ctx.Err() != nil {
			return context.Cause(ctx)
		} else if err != nil && (c.Logical != nil && source == logical.Name || !slices.ContainsFunc(c.Tables(), followed)) {
			return err
		}
	}
	return nil
}

func (c Captured) within(source string, lag time.Duration) bool {
	return slices.ContainsFunc(c.Pipeline.Status(), func(status cdc.Status) bool {
		return status.Source == source && status.Err == nil && status.Lag <= lag
	})
}

func (c Captured) sourceOf(table *catalog.Relation) string {
	if t := c.Table(table.OID); t != nil {
		return t.Source
	}
	return ""
}

// sourcesOf names the sources of these tables. Any source may bring a table that the mirror has not heard of.
func (c Captured) sourcesOf(tables []*catalog.Relation) (sources []string) {
	for _, status := range c.Pipeline.Status() {
		if slices.ContainsFunc(tables, func(table *catalog.Relation) bool { return cmp.Or(c.sourceOf(table), status.Source) == status.Source }) {
			sources = append(sources, status.Source)
		}
	}
	return sources
}

// Dropped finds the history of a table that is gone, as bind.Context.Dropped does.
func (c Captured) Dropped(schema, name string) *catalog.Relation {
	for _, t := range slices.Backward(c.Tables()) {
		if t.State == olap.Dropped && t.Relation.Schema == schema && t.Relation.Name == name {
			return t.Relation
		}
	}
	return nil
}
