// Package cluster has Trino compute parts of a read from the lake, and the mirror finish it.
//
// The read has one snapshot of the mirror. Trino reads each table in a commit that is no later, without the versions that have ended
// since. DuckDB computes the same part for the versions that this leaves out, and then the rest of the query over both results.
// Where a part does not add up like that, the lake first commits the very snapshot.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/engine/trino"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/olap"
	"github.com/yoda-proxy/yoda/olap/lake"
)

// Options describe a cluster.
type Options struct {
	Client *trino.Client
	// Schema is where in the client's catalog the lake's tables are, or are to be registered.
	Schema string
	// MinCold is how many bytes of cold files a read must need to come here by itself.
	MinCold int64
	Logger  *slog.Logger
}

// Cluster is safe for concurrent use. The nil Cluster refuses every read.
type Cluster struct {
	Options
	lake     atomic.Pointer[lake.Copy]
	registry registry
	// failedAt is when Trino could last not be reached, in Unix nanoseconds.
	failedAt atomic.Int64
}

const (
	// restAfterFailure is how long reads keep away from a Trino that could not be reached, unless they are forced.
	restAfterFailure = 30 * time.Second
	// A read waits commitPatience for the lake to catch up, and lastPatience if it cannot do without.
	commitPatience, lastPatience = 15 * time.Second, 2 * time.Minute
	attempts                     = 4
)

// New returns a cluster that has no lake yet.
func New(options Options) *Cluster {
	return &Cluster{Options: options, registry: registry{client: options.Client, schema: options.Schema, turn: make(chan struct{}, 1)}}
}

// Attach gives it the lake, which must be followed.
func (c *Cluster) Attach(kept *lake.Copy) { c.lake.Store(kept) }

// Close follows the last read.
func (c *Cluster) Close() error {
	c.registry.close()
	return c.Client.Close()
}

// Read is a query for the mirror.
type Read struct {
	Frame *eval.Frame
	Query plan.Query
	// Forced is set if it must run here or fail.
	Forced bool
	// Pinned is the state of the mirror that it must see. If that is nil, any from now on will do. Rewind may be nil too.
	Pinned *olap.Snapshot
	Rewind olap.Rewind
}

// ErrPassed says that a read which is not forced is the mirror's alone.
var ErrPassed = errors.New("the read is not for the cluster")

// Query runs a read as far as its first row.
func (c *Cluster) Query(read Read) (rows pgtypes.Rows, err error) {
	err = c.try(read, func(d *division) (err error) {
		rows, err = d.run()
		return err
	})
	return rows, err
}

// Explanation is both engines' shares of a read.
type Explanation struct {
	// Parts has Trino's statements, and Tails DuckDB's for the versions that the lake does not have yet.
	Parts, Tails []string
	SQL, Plan    string
}

// Explain asks nothing of Trino.
func (c *Cluster) Explain(read Read) (e Explanation, err error) {
	err = c.try(read, func(d *division) (err error) {
		if e, err = d.explain(); err == nil {
			d.close()
		}
		return err
	})
	return e, err
}

// refusal is why the cluster does not answer, where the mirror might.
type refusal struct {
	reason string
	// cause may quote values.
	cause error
}

func (r *refusal) Error() string { return r.reason }

// try gives use a division, which is use's to close if it succeeds.
func (c *Cluster) try(read Read, use func(*division) error) (err error) {
	switch {
	case !read.Forced && !c.mayPay(read.Query):
		return ErrPassed
	case c == nil || c.lake.Load() == nil:
		err = &refusal{reason: "no [cluster] is configured"}
	default:
		err = c.persist(read, use)
	}
	refused, is := errors.AsType[*refusal](err)
	switch {
	case err != nil && read.Frame.Ctx.Err() != nil:
		return context.Cause(read.Frame.Ctx)
	case !is:
		return err
	case !read.Forced:
		return ErrPassed
	}
	failure := pgerr.New(codes.FeatureNotSupported, "cannot run this query on route cluster: %s", refused.reason).WithHint("SET yoda.route = auto.")
	if refused.cause != nil {
		failure = failure.WithDetail("%v", refused.cause)
	}
	return failure
}

// mayPay is a quick test that most reads fail.
func (c *Cluster) mayPay(q plan.Query) bool {
	if c == nil || c.lake.Load() == nil || time.Since(time.Unix(0, c.failedAt.Load())) < restAfterFailure {
		return false
	}
	var cold []olap.ColdFile
	for _, scan := range plan.Scans(q) {
		if t := c.lake.Load().Mirror.Table(scan.Relation.OID); t != nil && scan.Period != nil {
			cold = append(cold, t.Cold...)
		}
	}
	return c.isMuch(cold)
}

func (c *Cluster) isMuch(cold []olap.ColdFile) bool {
	var bytes int64
	for i := range cold {
		bytes += cold[i].Size
	}
	return len(cold) > 0 && bytes >= c.MinCold
}

// beyondTrino names the failures that a query with less arithmetic and no subqueries may not have.
var beyondTrino = []string{
	"DIVISION_BY_ZERO", "NUMERIC_VALUE_OUT_OF_RANGE", "INVALID_CAST_ARGUMENT", "INVALID_FUNCTION_ARGUMENT", "SUBQUERY_MULTIPLE_ROWS",
	"GENERIC_USER_ERROR", "NOT_SUPPORTED", "GENERIC_INTERNAL_ERROR", "COMPILER_ERROR", "QUERY_EXCEEDED_COMPILER_LIMIT",
}

// outdated names those of a commit that the lake has replaced meanwhile.
var outdated = []string{"INVALID_ARGUMENTS", "TABLE_NOT_FOUND", "COLUMN_NOT_FOUND", "SCHEMA_NOT_FOUND", "NOT_FOUND"}

var errReshaped = &refusal{reason: "the columns of the lake's tables keep changing"}

func (c *Cluster) persist(read Read, use func(*division) error) error {
	var careful, anew bool
	for attempt := 1; ; attempt++ {
		d, err := c.divide(read, careful, anew)
		if err != nil {
			return err
		} else if err = use(d); err == nil {
			return nil
		}
		d.close()
		failure, isReported := errors.AsType[*trino.Failure](err)
		switch again := attempt < attempts && read.Frame.Ctx.Err() == nil; {
		case again && isReported && !careful && slices.Contains(beyondTrino, failure.Name):
			careful = true
		case again && (errors.Is(err, errReshaped) || isReported && !anew && (failure.IsExternal || slices.Contains(outdated, failure.Name))):
			anew = true
		default:
			return c.describe(read, err)
		}
	}
}

// trinoError is one of talking to Trino.
type trinoError struct{ error }

func (e trinoError) Unwrap() error { return e.error }

func (c *Cluster) describe(read Read, err error) error {
	if _, is := errors.AsType[trinoError](err); !is || read.Frame.Ctx.Err() != nil {
		return err
	}
	refused := &refusal{reason: "Trino cannot be reached", cause: err}
	if failure, isReported := errors.AsType[*trino.Failure](err); isReported {
		refused.reason = "Trino has failed with " + failure.Name
	} else {
		c.failedAt.Store(time.Now().UnixNano())
	}
	if !read.Forced {
		c.Logger.Warn("the mirror answers a read of cold history", "reason", refused.reason)
	}
	return refused
}

// divide plans a read for the lake as it is, or else as it is after a commit.
func (c *Cluster) divide(read Read, careful, anew bool) (*division, error) {
	ctx, kept := read.Frame.Ctx, c.lake.Load()
	editions, snapshot := kept.Editions(), read.Pinned // In this order, the lake cannot be ahead.
	if snapshot == nil {
		var err error
		if snapshot, err = kept.Mirror.ExactSnapshot(ctx); err != nil {
			return nil, err
		}
	}
	d, err := c.split(read, snapshot, editions, careful)
	if err != nil {
		return nil, err
	}
	if !d.wantsCommit && !anew {
		return d.unlessEmpty(nil)
	}
	patience := commitPatience
	if len(d.parts) == 0 && read.Forced {
		patience = lastPatience
	}
	waiting, cancel := context.WithTimeoutCause(ctx, patience, fmt.Errorf("it has had no commit for %s", patience))
	defer cancel()
	if snapshot, editions, err = kept.Hasten(waiting); err != nil {
		return d.unlessEmpty(err)
	}
	if d.close(); read.Pinned != nil {
		snapshot.Close()
		snapshot = read.Pinned
	}
	if d, err = c.split(read, snapshot, editions, careful); err != nil {
		return nil, err
	}
	return d.unlessEmpty(nil)
}
