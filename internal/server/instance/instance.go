// Package instance joins the parts into a running server, in the mode that a configuration asks for.
package instance

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/yoda-proxy/yoda/cdc"
	"github.com/yoda-proxy/yoda/internal/base/memory"
	"github.com/yoda-proxy/yoda/internal/server/config"
	"github.com/yoda-proxy/yoda/internal/server/datadir"
	"github.com/yoda-proxy/yoda/olap"
	"github.com/yoda-proxy/yoda/router/shadow"
	"github.com/yoda-proxy/yoda/router/timetravel"
	"github.com/yoda-proxy/yoda/temporal"
	"github.com/yoda-proxy/yoda/wire"
)

// drainTime is how long Close lets running statements finish.
const drainTime = 10 * time.Second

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

// Instance is one open database.
type Instance struct {
	config   *config.Config
	logger   *slog.Logger
	budget   memory.Budget
	dir      *datadir.Dir
	mirror   *olap.Mirror
	pipeline *cdc.Pipeline
	server   *wire.Server
	access   atomic.Pointer[access]
	ledger   *timetravel.Ledger
	traces   traces
	shadow   *shadow.Sampler
	// sqlitePath is the store's file, if there is a store.
	sqlitePath           string
	verifying, backingUp sync.Mutex

	// closers run last to first.
	closers []func() error
	close   func() error
}

// Open opens the state that a completed configuration names, and starts capture. It fails with
// datadir.ErrInUse if another process has that state.
func Open(ctx context.Context, c *config.Config, logger *slog.Logger) (*Instance, error) {
	in := &Instance{config: c, logger: logger, shadow: shadow.New(c.Engine.Shadow, logger), budget: memory.For(c.Engine.MemoryLimit.Bytes())}
	in.close = sync.OnceValue(in.runClosers)
	if err := in.open(ctx); err != nil {
		return nil, errors.Join(err, in.Close())
	}
	return in, nil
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
	if in.server, err = in.newServer(); err != nil {
		return err
	}
	switch ModeOf(in.config) {
	case Embedded:
		in.server.Handler, err = in.openEmbedded(ctx)
	case Proxy:
		in.server.Handler, err = in.openProxy(ctx)
	case Pure, Hybrid:
		in.server.Handler, err = in.openFollower(ctx)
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
	in.onClose(in.drain)
	if err := in.dir.Save(); err != nil {
		return err
	}
	return in.createDeclaredTables(ctx)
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
	options := olap.Options{TempDir: in.dir.Path("tmp"), MemoryLimit: in.budget.Mirror(), SummaryBytes: in.budget.Summaries(), Followed: in.followedSources()}
	options.Exclusions, options.Logger = in.exclusions(), in.logger
	if in.dir.State.SyncMode == config.Temporal {
		options.Mode = temporal.Temporal
	}
	if !engine.OLAPInMemory {
		if options.Path, err = in.dir.Locate(engine.OLAPPath, &in.dir.State.MirrorPath, "mirror.duckdb"); err != nil {
			return err
		}
	}
	mirror, err := olap.Open(ctx, options)
	if err != nil {
		return fmt.Errorf("cannot open the mirror: %w", err)
	}
	in.mirror, in.pipeline = mirror, cdc.New(mirror, cdc.Options{Logger: in.logger, TempDir: options.TempDir, BatchBytes: in.budget.Batch()})
	in.onClose(func() error {
		in.pipeline.Close()
		mirror.Close()
		return nil
	})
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
	go func() {
		if err := in.server.Serve(listener); err != nil {
			in.logger.Error("the control socket failed", "error", err)
		}
	}()
	return nil
}

func (in *Instance) onClose(closer func() error) { in.closers = append(in.closers, closer) }

func (in *Instance) drain() error {
	ctx, cancel := context.WithTimeout(context.Background(), drainTime)
	defer cancel()
	in.server.Shutdown(ctx)
	return nil
}

// Close ends the clients' connections, stops capture and closes the files.
func (in *Instance) Close() error { return in.close() }

func (in *Instance) runClosers() (err error) {
	for _, closer := range slices.Backward(in.closers) {
		err = errors.Join(err, closer())
	}
	return err
}
