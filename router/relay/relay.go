// Package relay serves clients in front of an upstream Postgres. Each has its own upstream connection, on which
// everything passes unchanged, except the reads that the mirror can answer exactly and yoda's own statements.
//
// The upstream stays the owner of every connection's state: its transaction, settings, prepared statements and
// cursors. It also parses and binds each read that the mirror answers, so that it describes the result, takes the
// locks and checks the rights. Only the execution is taken from it.
package relay

import (
	"context"
	"errors"
	"log/slog"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/cdc"
	"github.com/yoda-proxy/yoda/cdc/logical"
	"github.com/yoda-proxy/yoda/cdc/logical/pglogical"
	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/engine/postgres/traits"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	_ "github.com/yoda-proxy/yoda/internal/pg/pgfunc/sessionfn" // For yoda.sync() and current_user.
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/olap"
	"github.com/yoda-proxy/yoda/olap/cluster"
	"github.com/yoda-proxy/yoda/router"
	"github.com/yoda-proxy/yoda/router/policy"
	"github.com/yoda-proxy/yoda/router/relay/hba"
	"github.com/yoda-proxy/yoda/router/relay/link"
	"github.com/yoda-proxy/yoda/router/shadow"
	"github.com/yoda-proxy/yoda/router/status"
	"github.com/yoda-proxy/yoda/router/timetravel"
	"github.com/yoda-proxy/yoda/wire"
)

// Options are a relay's parts.
type Options struct {
	// Source is where the relay's own sessions connect, and Upstream where its clients do. Pooled is set if that is a pooler.
	Source, Upstream *postgres.Source
	Pooled           bool
	// Vacate is called before a statement that needs a database to itself is relayed, and resume once its transaction has ended.
	Vacate  func(context.Context, Need) (resume func())
	Watcher *postgres.Watcher
	// Mirror and Pipeline are nil if there is no mirror, and Broken then says why.
	Mirror   *olap.Mirror
	Pipeline *cdc.Pipeline
	Broken   error
	Ledger   *timetravel.Ledger
	Shadow   *shadow.Sampler
	// Cluster may be nil.
	Cluster *cluster.Cluster
	// Capture is nil if no table is followed by logical replication.
	Capture *logical.Source
	// AuthorKey seals the notes of who made each transaction. If it is empty, none are written.
	AuthorKey pglogical.AuthorKey
	// Defaults are the values of yoda's settings for connections that do not choose any.
	Defaults []wire.Parameter
	// AllowFrom are the networks whose clients are admitted where the upstream's pg_hba.conf cannot be read.
	AllowFrom []netip.Prefix
	// ListsHistory reports whether all of a role's catalog queries are to find the history schemas.
	ListsHistory func(role string) bool
	Logger       *slog.Logger
}

// Relay is the wire.Handler of the sidecar proxy.
type Relay struct {
	Options
	upstream  *link.Upstream
	system    *catalog.Catalog
	mirror    router.Captured
	reader    *router.Reader
	inspector *inspector
	syntaxes  *lru.Cache[string, *syntax]
	// stateQuestions read a connection's state.
	stateQuestions messages
	// sizeOf is mirroredRows, kept as a value so that no read has to make one.
	sizeOf func(*catalog.Relation) (int64, bool)

	latest atomic.Pointer[view]
	// building is held while a view is made. After a failure, none is tried before retryAt.
	building sync.Mutex
	retryAt  time.Time
	// altered counts the schema changes that were relayed, and followed those that history reads have waited for.
	altered, followed atomic.Uint64
}

// New returns a relay, which must be closed.
func New(options Options) *Relay {
	r := &Relay{Options: options, upstream: link.NewUpstream(options.Upstream, hba.New(options.Source, options.AllowFrom, options.Pooled)), system: catalog.Empty()}
	r.mirror = router.Captured{Mirror: options.Mirror, Pipeline: options.Pipeline, Cluster: options.Cluster, Logical: options.Capture}
	r.reader, r.sizeOf, r.inspector = router.NewReader(r.mirror, options.Shadow), r.mirroredRows, newInspector(options.Source)
	r.syntaxes, _ = lru.New[string, *syntax](maxSyntaxes) // It fails only on a size below one.
	r.stateQuestions = slices.Concat(questionOf(stateSQL(options.Capture != nil)), questionOf(settingsSQL))
	status.AddTo(r.system)
	return r
}

// Close ends the relay's own connections, once its clients have gone.
func (r *Relay) Close() {
	r.inspector.session.Close()
	r.upstream.Close()
}

// ChecksLogins implements wire.Handler.
func (r *Relay) ChecksLogins() bool { return true }

// Stats returns the statistics of the reads so far.
func (r *Relay) Stats() *policy.Stats { return r.reader.Stats() }

// Handle implements wire.Handler, for a client that has been through router.ConnectToPast.
func (r *Relay) Handle(ctx context.Context, conn *wire.Conn) error {
	if err := checkStartup(conn.Startup); err != nil {
		return err
	}
	var pooling *pooling
	if r.Pooled || r.Source.IsPooled() {
		pooling = newPooling(&conn.Startup)
	}
	l, err := r.upstream.Open(ctx, conn)
	if err != nil {
		return err
	}
	s := newSession(r, conn, l)
	s.pooling = pooling
	defer s.close()
	conn.Admit(l.ProcessID, s.cancel)
	return l.Serve(ctx, s.transactionEnded, s.serve)
}

func checkStartup(startup wire.Startup) error {
	asked, _ := startup.Settings() // Options that are not understood here are the upstream's to judge.
	for _, parameter := range asked {
		if on, valid := pgtypes.ParseBool(parameter.Value); parameter.Name == "replication" && (on || !valid) {
			return pgerr.New(codes.FeatureNotSupported, "yoda-proxy does not relay replication connections").
				WithHint("Connect to the upstream server itself.")
		}
	}
	return nil
}

// view is the upstream's definitions at one moment, and what follows from them.
type view struct {
	survey         *postgres.Survey
	catalog        *catalog.Catalog
	rules          *traits.Traits
	definitionsSQL string
	verdicts       *lru.Cache[uint64, *verdict]
}

// currentView returns nil while the upstream's definitions are not known.
func (r *Relay) currentView(ctx context.Context) *view {
	seen, known := r.Watcher.Latest(), r.latest.Load()
	switch {
	case seen == nil:
		return nil
	case known != nil && known.survey == seen.Survey:
		return known
	}
	r.building.Lock()
	defer r.building.Unlock()
	survey, known := r.Watcher.Latest().Survey, r.latest.Load()
	if known != nil && known.survey == survey {
		return known
	}
	v := &view{survey: survey, catalog: r.catalogOf(survey), definitionsSQL: definitionsSQL(survey.Version)}
	v.verdicts, _ = lru.New[uint64, *verdict](maxVerdicts)
	if known != nil && known.survey.Started == survey.Started {
		v.rules = known.rules
	} else if v.rules = r.learnRules(ctx); v.rules == nil {
		return nil
	}
	v.rules.Complete(v.catalog, survey)
	r.latest.Store(v)
	r.syntaxes.Purge() // Their bindings would keep old views alive.
	r.reader.Reconsider()
	return v
}

// catalogOf returns the catalog that reads are bound to. Behind a relay, no table is only in the mirror.
func (r *Relay) catalogOf(survey *postgres.Survey) *catalog.Catalog {
	c := survey.Catalog.Clone()
	c.System = r.system
	for _, relation := range c.Relations() {
		own := *relation
		own.Followed = false
		c.PutRelation(&own)
	}
	return c
}

// learnTime is how long clients may be kept waiting for the rules of text, and the pause after a failure.
const learnTime = 5 * time.Second

func (r *Relay) learnRules(ctx context.Context) (rules *traits.Traits) {
	if time.Now().Before(r.retryAt) {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), learnTime)
	defer cancel()
	rules, err := traits.Learn(ctx, r.Source)
	if err != nil {
		r.retryAt = time.Now().Add(learnTime)
		r.Logger.Warn("cannot learn the upstream's collation, so it answers every read for now", "error", err)
		return nil
	}
	for _, limit := range rules.Limits() {
		r.Logger.Warn("the upstream will answer the reads that depend on its rules for text", "because", limit)
	}
	return rules
}

// mirroredRows is policy.Situation.Rows.
func (r *Relay) mirroredRows(table *catalog.Relation) (rows int64, mirrored bool) {
	if t := r.Mirror.Table(table.OID); t != nil && t.State == olap.Ready {
		return t.Rows, true
	}
	return r.partitionRows(table)
}

// polled returns the mirror's table if it is followed by polling, or else nil.
func (r *Relay) polled(table *catalog.Relation) *olap.Table {
	if r.Mirror != nil {
		if t := r.Mirror.Table(table.OID); t != nil && t.Dated {
			return t
		}
	}
	return nil
}

// sync returns once the mirror, and the view, have all that was committed before the call.
func (r *Relay) sync(ctx context.Context) error {
	if r.Broken != nil {
		return unavailable(r.Broken)
	}
	if r.Capture != nil {
		r.Capture.Recheck(ctx)
	}
	err := r.Pipeline.Sync(ctx)
	if err == nil {
		_, err = r.Watcher.Refresh(ctx)
		r.reader.Reconsider()
	}
	if _, hasCode := errors.AsType[*pgerr.Error](err); err != nil && ctx.Err() == nil && !hasCode {
		return unavailable(err)
	}
	return err
}

func unavailable(cause error) error {
	return pgerr.New(codes.ObjectNotInPrerequisiteState, "%v", cause)
}
