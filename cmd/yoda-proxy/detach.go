package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/yoda-proxy/yoda/internal/server/datadir"
	"github.com/yoda-proxy/yoda/internal/server/instance"
)

func detachCommand(common *commonFlags) *cobra.Command {
	return &cobra.Command{
		Use:   "detach",
		Short: "Remove the replication slot and publication from the source; history stays",
		Args:  cobra.NoArgs,
		RunE: func(verb *cobra.Command, _ []string) error {
			settings, err := common.load()
			if err != nil {
				return err
			}
			switch name, err := instance.Detach(verb.Context(), settings); {
			case errors.Is(err, datadir.ErrInUse):
				return fmt.Errorf("%w: stop the server first, or it would attach again", err)
			case err != nil:
				return err
			case name == "":
				fmt.Printf("%s has never been attached to a source\n", settings.Engine.DataDir)
			default:
				fmt.Printf("The slot and publication %s are gone from the source\n", name)
			}
			return nil
		},
	}
}
