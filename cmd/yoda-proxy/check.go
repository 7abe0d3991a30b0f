package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/yoda-proxy/yoda/internal/server/config"
	"github.com/yoda-proxy/yoda/internal/server/datadir"
	"github.com/yoda-proxy/yoda/internal/server/instance"
	"github.com/yoda-proxy/yoda/internal/server/preflight"
)

func checkCommand(common *commonFlags) *cobra.Command {
	var format string
	verb := &cobra.Command{
		Use:   "check --upstream URL",
		Short: "Say what a Postgres lacks for capture, and which of its tables and queries the mirror would take; it changes nothing",
		Args:  cobra.NoArgs,
		RunE: func(verb *cobra.Command, _ []string) error {
			if verb.Flags().Changed("format") && format != "table" && format != "json" {
				return fmt.Errorf("--format cannot be %q: the choices are table and json", format)
			}
			settings, err := common.load()
			if err != nil {
				return err
			}
			reports, err := checkDatabases(verb.Context(), settings)
			for i := 0; err == nil && i < len(reports); i++ {
				if format == "json" {
					err = json.NewEncoder(os.Stdout).Encode(reports[i])
				} else if err = reports[i].Print(os.Stdout); i < len(reports)-1 {
					fmt.Println()
				}
			}
			if err == nil && slices.ContainsFunc(reports, func(r *preflight.Report) bool { return !r.Ready() }) {
				return errors.New("something that capture needs is missing")
			}
			return err
		},
	}
	verb.Flags().StringVar(&format, "format", "table", "`FORMAT`: table, or json with an object for each database")
	return verb
}

func checkDatabases(ctx context.Context, settings *config.Config) (reports []*preflight.Report, err error) {
	first, _, err := instance.Sources(settings)
	if first == nil {
		return nil, cmp.Or(err, errors.New("say which Postgres to check with --upstream URL"))
	}
	names := []string{first.Database()}
	if settings.Sidecar.Databases != nil {
		if names, err = instance.MatchingDatabases(ctx, settings.Sidecar, first); err != nil {
			return nil, err
		}
	}
	for _, name := range names {
		dir := settings.Engine.DataDir
		if name != first.Database() {
			dir = filepath.Join(dir, datadir.OfDatabase(name))
		}
		options, logical := instance.LogicalOptions(settings.Sidecar, first.InDatabase(name))
		state, _ := datadir.Peek(dir) // Without one, there is no slot yet.
		options.Name = state.Slot
		report, err := preflight.Check(ctx, options, logical)
		if err != nil {
			return nil, err
		}
		reports = append(reports, report)
	}
	return reports, nil
}
