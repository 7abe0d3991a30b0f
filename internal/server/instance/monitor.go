package instance

import (
	"context"
	"encoding/json"
	"io"

	"github.com/yoda-proxy/yoda/internal/server/monitor"
)

func init() { tasks["status"] = (*Instance).status }

func (in *Instance) subject() monitor.Subject {
	s := monitor.Subject{
		Mode: string(ModeOf(in.config)), Mirror: in.mirror, Pipeline: in.pipeline, LastBackup: in.lastBackup,
		RelayOnly: in.relaysOnly(), Shadow: in.shadow, Stats: in.handler.Stats(),
	}
	if in.fleet != nil && in.config.Sidecar.Databases != nil || in.created.further() != nil {
		s.Database = in.name()
	}
	return s
}

func (in *Instance) monitored() monitor.Server {
	return monitor.Server{Traffic: in.server.Traffic, Supervisor: in.supervisor, DataDir: in.dir.Path(""), Databases: func() (all []monitor.Subject) {
		for _, db := range in.databases() {
			all = append(all, db.subject())
		}
		return all
	}}
}

func (in *Instance) status(_ context.Context, task Task, out io.Writer) error {
	report := in.monitored().Report()
	if !task.JSON {
		return report.Print(out)
	}
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(report)
}

// StartHTTP starts the probes, the metrics and the status page, if an address is configured for them.
func (in *Instance) StartHTTP() error {
	server := in.config.Server
	if server.HTTP == "" {
		return nil
	}
	listener, err := monitor.Listen(server.HTTP, server.HTTPToken)
	if err != nil {
		return err
	}
	in.logger.Info("serving HTTP", "address", listener.Addr().String())
	in.onStop(inBackground(func(ctx context.Context) {
		if err := monitor.Serve(ctx, listener, in.monitored(), server.HTTPToken); err != nil {
			in.logger.Error("the HTTP server failed", "error", err)
		}
	}))
	return nil
}
