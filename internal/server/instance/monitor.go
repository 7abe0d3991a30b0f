package instance

import (
	"context"
	"encoding/json"
	"io"

	"github.com/yoda-proxy/yoda/internal/server/monitor"
	"github.com/yoda-proxy/yoda/router/policy"
)

func init() { tasks["status"] = (*Instance).status }

func (in *Instance) subject() monitor.Subject {
	return monitor.Subject{
		Mode: string(ModeOf(in.config)), Mirror: in.mirror, Pipeline: in.pipeline, LastBackup: in.lastBackup,
		RelayOnly: in.relaysOnly(), Shadow: in.shadow,
		Stats: in.server.Handler.(interface{ Stats() *policy.Stats }).Stats(),
	}
}

func (in *Instance) status(_ context.Context, task Task, out io.Writer) error {
	report := in.subject().Report()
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
	in.background(func(ctx context.Context) {
		if err := monitor.Serve(ctx, listener, in.subject(), server.HTTPToken); err != nil {
			in.logger.Error("the HTTP server failed", "error", err)
		}
	})
	return nil
}
