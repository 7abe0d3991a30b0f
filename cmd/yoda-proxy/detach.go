package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/yoda-proxy/yoda/internal/server/config"
	"github.com/yoda-proxy/yoda/internal/server/datadir"
	"github.com/yoda-proxy/yoda/internal/server/instance"
)

func detachCommand(common *commonFlags) *cobra.Command {
	return &cobra.Command{
		Use:   "detach",
		Short: "Take everything of ours out of the Postgres source or the SQLite file; history stays",
		Args:  cobra.NoArgs,
		RunE: func(verb *cobra.Command, _ []string) error {
			settings, err := common.load()
			if err != nil {
				return err
			}
			detach := detachPostgres
			if settings.Sidecar == nil {
				detach = detachSQLite
			}
			if err = detach(verb.Context(), settings); errors.Is(err, datadir.ErrInUse) {
				return fmt.Errorf("%w: stop the server first, or it would attach again", err)
			}
			return err
		},
	}
}

func detachPostgres(ctx context.Context, settings *config.Config) error {
	names, err := instance.Detach(ctx, settings)
	if err == nil && names == nil {
		fmt.Printf("%s has never been attached to a source\n", settings.Engine.DataDir)
	}
	for _, name := range names {
		fmt.Printf("The slot and publication %s are gone from the source\n", name)
	}
	return err
}

func detachSQLite(ctx context.Context, settings *config.Config) error {
	path, lost, err := instance.Release(ctx, settings, newLogger(slog.LevelWarn))
	if err != nil {
		return err
	}
	fmt.Printf("The triggers, catalog and change log are gone from %s\n", path)
	for _, index := range lost {
		fmt.Printf("The unique index %s is gone too, since only the server could compute it\n", index)
	}
	return nil
}
