package instance

import (
	"cmp"
	"context"
	"errors"
	"os"
	"time"

	"github.com/yoda-proxy/yoda/cdc/logical"
	"github.com/yoda-proxy/yoda/cdc/poll"
	"github.com/yoda-proxy/yoda/oltp"
	"github.com/yoda-proxy/yoda/router/local"
)

const (
	// catalogPeriod is how soon a source's new and changed tables can be named in a statement.
	catalogPeriod = 50 * time.Millisecond
	// startPatience is how long start-up waits for logical capture to list its tables.
	startPatience = 10 * time.Second

	defaultRereadWindow = 5 * time.Second
)

// openFollower opens a pure or hybrid sidecar. Both have a local store, since that holds the catalog.
func (in *Instance) openFollower(ctx context.Context) (handler, error) {
	open := in.openCatalog
	if ModeOf(in.config) == Hybrid {
		open = in.openLocal
		if sameFile(in.config.Engine.OLTPPath, in.config.Sidecar.Source) {
			return nil, errors.New("oltp_path names the sidecar's source, which must only be read")
		}
	}
	store, err := open(ctx)
	if err != nil {
		return nil, err
	}
	if err := in.startPolling(ctx); err != nil {
		return nil, err
	}
	if err := in.followLogically(ctx); err != nil {
		return nil, err
	}
	r := in.newRouter(store)
	if err := r.FollowTables(ctx); err != nil {
		return nil, err
	}
	in.background(func(ctx context.Context) { in.keepFollowing(ctx, r) })
	return r, nil
}

func sameFile(a, b string) bool {
	first, err := os.Stat(a)
	second, otherErr := os.Stat(b)
	return err == nil && otherErr == nil && os.SameFile(first, second)
}

// followedSources names the sources whose tables stand beside local ones in the catalog.
func (in *Instance) followedSources() []string {
	if ModeOf(in.config) == Proxy {
		return nil
	}
	return []string{poll.Name, logical.Name}
}

// openCatalog opens the mirror, and a store that will never have tables of its own.
func (in *Instance) openCatalog(ctx context.Context) (*oltp.Store, error) {
	store, err := oltp.Open(ctx, oltp.Options{Path: in.dir.Path("catalog.db"), System: local.SystemCatalog()})
	if err != nil {
		return nil, err
	}
	in.onClose(store.Close)
	in.sqlitePath = store.Path()
	return store, in.openMirror(ctx)
}

// startPolling follows the listed tables that are polled. It fails if the source lacks one, but not if it is down.
func (in *Instance) startPolling(ctx context.Context) error {
	options := in.pollOptions()
	if len(options.Tables) == 0 {
		return in.pipeline.Retire(ctx, poll.Name)
	}
	source, err := poll.New(options)
	if err != nil {
		return err
	}
	in.pipeline.Add(poll.Name, source)
	return source.Check(ctx)
}

func (in *Instance) pollOptions() poll.Options {
	sidecar, deletes := in.config.Sidecar, in.config.Sidecar.DeleteDetection
	options := poll.Options{
		Postgres: in.source, SQLitePath: sidecar.Source,
		// Behind a relay the mirror answers for roles that may see more rows than the one that polls.
		AllRows:  sidecar.ForwardWrites,
		Deletes:  poll.Deletes{Checked: deletes == "", SoftColumn: deletes.SoftDeleteColumn(), DiffCycles: deletes.FullDiffCycles()},
		Interval: in.config.PollInterval(), Window: sidecar.RereadWindow.Or(defaultRereadWindow), PageSize: sidecar.PollBatchSize,
		WatermarkDir: cmp.Or(sidecar.WatermarkPath, in.dir.Path("watermarks")), Mirror: in.mirror, Logger: in.logger,
	}
	for _, t := range sidecar.PolledTables() {
		options.Tables = append(options.Tables, poll.Table{
			Name: t.TableName, Key: t.PrimaryKey, Columns: t.Columns, CreatedAt: t.CreatedAtColumn, UpdatedAt: t.UpdatedAtColumn, Unit: t.TimestampUnit,
		})
	}
	return options
}

// followLogically starts logical capture, if any table needs it, and waits a while for it to find the tables.
func (in *Instance) followLogically(ctx context.Context) error {
	source, err := in.startLogical()
	if err != nil {
		return err
	}
	if source == nil {
		return in.pipeline.Retire(ctx, logical.Name)
	}
	ctx, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	if err := in.pipeline.CatchUp(ctx, logical.Name); err != nil {
		in.logger.Warn("the source has not been reached, so the mirror answers as it stands", "error", err)
	}
	return nil
}

// keepFollowing keeps the catalog's followed tables in line with the mirror's.
func (in *Instance) keepFollowing(ctx context.Context, r *local.Router) {
	ticks, reported := time.Tick(catalogPeriod), ""
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		if err := r.FollowTables(ctx); err != nil && ctx.Err() == nil && err.Error() != reported {
			reported = err.Error()
			in.logger.Warn("a followed table is missing from the catalog", "error", err)
		}
	}
}
