// Package instance joins the parts into a running server, in the mode that a configuration asks for.
package instance

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/yoda-proxy/yoda/cdc"
	"github.com/yoda-proxy/yoda/internal/base/memory"
	"github.com/yoda-proxy/yoda/internal/engine/duck"
	"github.com/yoda-proxy/yoda/internal/engine/duck/child"
	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/server/config"
	"github.com/yoda-proxy/yoda/internal/server/datadir"
	"github.com/yoda-proxy/yoda/olap"
	"github.com/yoda-proxy/yoda/router/policy"
	"github.com/yoda-proxy/yoda/router/shadow"
	"github.com/yoda-proxy/yoda/router/timetravel"
	"github.com/yoda-proxy/yoda/temporal"
	"github.com/yoda-proxy/yoda/wire"
)

// Mode is where writes go and where changes come from.
type Mode string

// The modes.
const (
	Embedded Mode = "embedded"
	Proxy    Mode = "sidecar proxy"
	Pure     Mode = "pure sidecar"
	Hybrid   Mode = "hybrid"
)

// ModeOf returns the mode that a configuration chooses.
func ModeOf(c *config.Config) Mode {
	switch {
	case c.Sidecar == nil:
		return Embedded
	case c.Sidecar.ForwardWrites:
		return Proxy
	case c.Sidecar.EnableLocalOLTP:
		return Hybrid
	}
	return Pure
}

// Options are what a configuration does not say.
type Options struct {
	Logger *slog.Logger
	// MirrorArgs make this program run child.Serve. If they are nil, DuckDB runs in this process.
	MirrorArgs []string
}

// shared is what all databases of one server have in common.
type shared struct {
	server *wire.Server
	access atomic.Pointer[access]
	budget memory.Budget
	pool   *duck.Pool
	// mirrors counts those that are open.
	mirrors atomic.Int64
	// supervisor is nil if DuckDB runs in this process.
	supervisor *child.Supervisor
	// main is the first database. fleet is nil unless the server stands in front of Postgres, and created unless it is embedded.
	main    *Instance
	fleet   *fleet
	created *created
	// stopBy is when a stopping server is to have let go of its files.
	stopBy atomic.Pointer[time.Time]
}

// handler is a router.
type handler interface {
	wire.Handler
	Stats() *policy.Stats
}

// Instance is one open database. The one that Open returns also has the server, and any further databases.
type Instance struct {
	*shared
	config *config.Config
	logger *slog.Logger
	dir    *datadir.Dir
	// source is where capture and the proxy's own sessions connect, if that is Postgres. upstream is where clients are relayed to.
	source, upstream *postgres.Source
	mirror           *olap.Mirror
	pipeline         *cdc.Pipeline
	handler          handler
	ledger           *timetravel.Ledger
	traces           traces
	tiers            tiers
	shadow           *shadow.Sampler
	// sqlitePath is the store's file, if there is a store.
	sqlitePath           string
	verifying, backingUp sync.Mutex

	stopping
}

// Open opens the state that a completed configuration names, and starts capture. It fails with
// datadir.ErrInUse if another process has that state.
func Open(ctx context.Context, c *config.Config, options Options) (_ *Instance, err error) {
	common := &shared{budget: memory.For(c.Engine.MemoryLimit.Bytes())}
	if common.pool = (&duck.Pool{Bytes: common.budget.Mirror()}); options.MirrorArgs != nil {
		common.supervisor = &child.Supervisor{Args: options.MirrorArgs, Logger: options.Logger}
	}
	in := newInstance(common, c, options.Logger)
	if in.server, err = in.newServer(); err == nil {
		in.source, in.upstream, err = Sources(c)
	}
	if err != nil {
		return nil, err
	}
	if in.main = in; ModeOf(c) == Proxy {
		in.fleet = newFleet(in)
	} else if ModeOf(c) == Embedded {
		in.created = newCreated(in)
	}
	if err = in.open(ctx); err == nil {
		if in.server.Handler = in.handler; in.fleet != nil {
			in.server.Handler = in.fleet
			in.fleet.start()
		} else if in.created != nil {
			in.server.Handler = in.created
			in.created.openAll()
		}
		err = in.createDeclaredTables(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, in.Close())
	}
	return in, nil
}

func newInstance(common *shared, c *config.Config, logger *slog.Logger) *Instance {
	return &Instance{shared: common, config: c, logger: logger, shadow: shadow.New(c.Engine.Shadow, logger)}
}

// Sources returns where a configuration has capture connect, and where clients are relayed to. Both are nil unless it follows Postgres.
func Sources(c *config.Config) (capture, upstream *postgres.Source, err error) {
	if c.Sidecar == nil || c.Sidecar.SourceType != config.SourcePostgres {
		return nil, nil, nil
	}
	if upstream, err = postgres.Parse(c.Sidecar.Source); err != nil || c.Sidecar.CaptureSource == "" {
		return upstream, upstream, err
	}
	if capture, err = postgres.Parse(c.Sidecar.CaptureSource); err != nil {
		return nil, nil, fmt.Errorf("capture_source: %w", err)
	}
	return capture, upstream, nil
}

func (in *Instance) open(ctx context.Context) (err error) {
	if in.dir, err = datadir.Open(in.config.Engine.DataDir); err != nil {
		return err
	}
	in.onClose(in.dir.Close)
	if err := in.settleState(); err != nil {
		return err
	}
	in.ledger = &timetravel.Ledger{Path: in.dir.Path("erasures.jsonl")}
	switch ModeOf(in.config) {
	case Embedded:
		in.handler, err = in.openEmbedded(ctx)
	case Proxy:
		in.handler, err = in.openProxy(ctx)
	case Pure, Hybrid:
		in.handler, err = in.openFollower(ctx)
	}
	if err != nil {
		return err
	}
	if in.mirror != nil {
		in.warnOfUnknownExclusions()
		in.startRetention()
	}
	if err := in.keepCopies(); err != nil {
		return err
	}
	return in.dir.Save()
}

// settleState reconciles the configuration with what the data directory remembers.
func (in *Instance) settleState() error {
	state, engine := &in.dir.State, &in.config.Engine
	mode := ModeOf(in.config)
	if state.Mode != "" && state.Mode != string(mode) && (mode == Embedded || mode == Proxy && state.Mode != string(Pure)) {
		// Going on would answer from the wrong database, or hide the rows that were written here.
		return fmt.Errorf("%s belongs to a server in %s mode, and this one would be in %s mode: "+
			"give it the same --upstream or --config as before, or another --data", engine.DataDir, state.Mode, mode)
	}
	state.Mode, state.Format = string(mode), datadir.Format
	switch {
	case state.SyncMode == config.Temporal && engine.SyncMode == config.Destructive:
		in.logger.Warn("this data directory keeps history, so it stays in temporal mode; start a new one to do without", "data", engine.DataDir)
	case engine.SyncMode != "":
		state.SyncMode = engine.SyncMode
	}
	for _, warning := range in.config.Warnings {
		in.logger.Warn(warning)
	}
	if engine.OLAPInMemory && state.SyncMode == config.Temporal {
		in.logger.Warn("the mirror is in memory, so a restart discards all history")
	}
	return nil
}

// openMirror opens the mirror, and a pipeline into it that has no sources yet. Whatever the sources use
// must be opened first, so that it is closed after them.
func (in *Instance) openMirror(ctx context.Context) (err error) {
	engine := in.config.Engine
	options := olap.Options{
		TempDir: in.dir.Path("tmp"), Memory: in.pool, Summaries: memory.Share{Total: in.budget.Summaries(), Users: &in.mirrors},
		Followed: in.followedSources(), Exclusions: in.exclusions(), Logger: in.logger,
	}
	if in.supervisor != nil {
		options.Engine = in.supervisor
	}
	if in.dir.State.SyncMode == config.Temporal {
		options.Mode = temporal.Temporal
	}
	if !engine.OLAPInMemory {
		if options.Path, err = in.dir.Locate(engine.OLAPPath, &in.dir.State.MirrorPath, "mirror.duckdb"); err != nil {
			return err
		}
	}
	if options.Cold, err = in.openColdTier(); err != nil {
		return err
	}
	mirror, err := olap.Open(ctx, options)
	if err != nil {
		return fmt.Errorf("cannot open the mirror: %w", err)
	}
	in.mirrors.Add(1)
	batch := memory.Share{Total: in.budget.Batch(), Users: &in.mirrors}
	in.mirror, in.pipeline = mirror, cdc.New(mirror, cdc.Options{Logger: in.logger, TempDir: options.TempDir, Batch: batch})
	in.onClose(in.closeMirror)
	return in.noteEmptyMirror()
}

// Serve accepts clients until Close.
func (in *Instance) Serve(listener net.Listener) error { return in.server.Serve(listener) }

// CheckListener fails if Serve would refuse to take clients from that listener.
func (in *Instance) CheckListener(listener net.Listener) error {
	if tcp, is := listener.Addr().(*net.TCPAddr); is && !tcp.IP.IsLoopback() && !in.server.Handler.ChecksLogins() {
		return fmt.Errorf("refusing to listen on %s: with no [[users]] configured any name is accepted, so it listens on loopback only", tcp)
	}
	return nil
}

// ServeControl lets other verbs, run on the same state, go through this process.
func (in *Instance) ServeControl() error {
	in.scheduleBackups()
	if err := in.serveTasks(); err != nil {
		return fmt.Errorf("cannot open the task socket: %w", err)
	}
	listener, err := in.dir.Listen(datadir.SQLSocket)
	if err != nil {
		return fmt.Errorf("cannot open the control socket: %w", err)
	}
	in.onStop(func() { _ = listener.Close() }) // Serve may not have begun by then, and must not remove a successor's socket.
	go func() {
		if err := in.server.Serve(listener); err != nil {
			in.logger.Error("the control socket failed", "error", err)
		}
	}()
	return nil
}
