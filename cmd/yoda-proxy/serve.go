package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/yoda-proxy/yoda/internal/server/config"
	"github.com/yoda-proxy/yoda/internal/server/instance"
)

func serveCommand(common *commonFlags) *cobra.Command {
	verb := &cobra.Command{
		Use:   "serve",
		Short: "Serve Postgres clients",
		Args:  cobra.NoArgs,
		RunE: func(verb *cobra.Command, _ []string) error {
			hangups := make(chan os.Signal, 1) // One that comes while the data is being opened waits here.
			signal.Notify(hangups, syscall.SIGHUP)
			settings, err := common.load()
			if err != nil {
				return err
			}
			logger := newLogger(slog.LevelInfo)
			return serve(verb.Context(), settings, logger, func(in *instance.Instance, addr net.Addr) error {
				common.reloadOnHangup(verb.Context(), hangups, in, logger)
				logger.Info("listening", "address", addr.String(), "mode", instance.ModeOf(settings), "data", settings.Engine.DataDir)
				return nil
			})
		},
	}
	common.addListen(verb)
	return verb
}

// serve runs a server until ctx ends. It calls ready once clients can connect.
func serve(ctx context.Context, settings *config.Config, logger *slog.Logger, ready func(*instance.Instance, net.Addr) error) (err error) {
	in, err := claim(ctx, settings, logger)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, in.Close()) }()
	listener, err := net.Listen("tcp", settings.Server.Listen)
	if err != nil {
		return fmt.Errorf("cannot listen (choose another address with --listen): %w", err)
	}
	defer listener.Close()
	if err := errors.Join(in.CheckListener(listener), in.ServeControl(), in.StartHTTP()); err != nil {
		return err
	}
	if err := ready(in, listener.Addr()); err != nil {
		return err
	}
	served := make(chan error, 1)
	go func() { served <- in.Serve(listener) }()
	select {
	case err := <-served:
		return err
	case <-ctx.Done():
		logger.Info("shutting down")
		return in.Close()
	}
}
