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
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
	"github.com/spf13/cobra"

	"github.com/yoda-proxy/yoda/internal/base/memory"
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

// successorPatience is how long a server that starts right after another was told to stop waits for that to take effect.
const successorPatience = 500 * time.Millisecond

// serve runs a server until ctx ends. It calls ready once clients can connect.
func serve(ctx context.Context, settings *config.Config, logger *slog.Logger, ready func(*instance.Instance, net.Addr) error) (err error) {
	port, err := inheritedPort(settings.Server.Listen)
	if err != nil {
		return err
	}
	defer port.close()
	options := instance.Options{Logger: logger, MirrorArgs: mirrorArgs(memory.For(settings.Engine.MemoryLimit.Bytes()))}
	// While a predecessor finishes, clients are better off in this port's queue than refused.
	in, err := claim(ctx, settings, options, successorPatience, func() { _ = port.open() })
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, in.Close()) }()
	if err := port.open(); err != nil {
		return fmt.Errorf("cannot listen (choose another address with --listen): %w", err)
	}
	for _, listener := range port.listeners {
		if err := in.CheckListener(listener); err != nil {
			return err
		}
	}
	if err := errors.Join(in.ServeControl(), in.StartHTTP()); err != nil {
		return err
	}
	if err := ready(in, port.listeners[0].Addr()); err != nil {
		return err
	}
	served := make(chan error, len(port.listeners))
	for _, listener := range port.listeners {
		go func() { served <- in.Serve(listener) }()
	}
	notifySystemd(logger, daemon.SdNotifyReady)
	select {
	case err := <-served:
		return err
	case <-ctx.Done():
		logger.Info("shutting down")
		notifySystemd(logger, daemon.SdNotifyStopping)
		port.close()
		return in.Close()
	}
}
