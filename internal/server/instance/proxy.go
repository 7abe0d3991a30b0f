package instance

import (
	"context"

	"github.com/yoda-proxy/yoda/cdc/logical"
	"github.com/yoda-proxy/yoda/cdc/logical/pglogical"
	"github.com/yoda-proxy/yoda/router/relay"
	"github.com/yoda-proxy/yoda/router/status"
	"github.com/yoda-proxy/yoda/temporal"
)

// openProxy starts even if the upstream is down or the mirror cannot be opened: the application must not depend on either.
func (in *Instance) openProxy(ctx context.Context) (_ handler, err error) {
	options := relay.Options{
		Source: in.source, Upstream: in.upstream, Pooled: in.config.Sidecar.CaptureSource != "", Vacate: in.fleet.vacate,
		Ledger: in.ledger, Shadow: in.shadow, Defaults: in.defaultSettings(), ListsHistory: in.listsHistory, Logger: in.logger,
		AllowFrom: in.config.Sidecar.AllowFrom,
	}
	if in.relaysOnly() {
		options.Broken = status.ErrRelayOnly
		if slot := in.dir.State.Slot; slot != "" {
			in.logger.Warn("this data directory has a replication slot, which holds WAL back while this instance only relays", "slot", slot)
		}
	} else if options.Broken = in.openMirror(ctx); options.Broken != nil {
		in.logger.Error("relaying without a mirror: the upstream answers everything, and there is no history", "error", options.Broken)
	} else if options.Capture, err = in.captureUpstream(ctx); err != nil {
		return nil, err
	}
	options.Mirror, options.Pipeline, options.Cluster = in.mirror, in.pipeline, in.openCluster()
	if options.Capture != nil {
		options.Watcher = options.Capture.Watcher()
		if wanted := in.config.Sidecar.RecordAuthors; in.mirror.Mode() == temporal.Temporal && (wanted == nil || *wanted) {
			options.AuthorKey = pglogical.AuthorKey(in.dir.State.AuthorKey)
		}
	} else {
		in.source.IgnoresLog = true
		options.Watcher = in.source.Watch(nil)
		in.onClose(func() error {
			options.Watcher.Close()
			return nil
		})
	}
	r := relay.New(options)
	in.afterClients = r.Close
	return r, nil
}

// relaysOnly is also true of the source's own database, if only others are to be mirrored.
func (in *Instance) relaysOnly() bool {
	sidecar := in.config.Sidecar
	return sidecar != nil && (sidecar.RelayOnly || sidecar.Databases != nil && !sidecar.Matches(in.source.Database()))
}

// captureUpstream starts both kinds of capture. It returns nil if every table is polled.
func (in *Instance) captureUpstream(ctx context.Context) (*logical.Source, error) {
	capture, err := in.startLogical()
	if err == nil && capture == nil {
		err = in.pipeline.Retire(ctx, logical.Name)
	}
	if err != nil {
		return nil, err
	}
	return capture, in.startPolling(ctx)
}
