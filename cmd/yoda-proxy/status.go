package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/yoda-proxy/yoda/internal/server/instance"
)

func statusCommand(common *commonFlags) *cobra.Command {
	task, format := instance.Task{Name: "status"}, ""
	verb := &cobra.Command{
		Use:   "status",
		Short: "Show lag, each table's state, and where queries ran",
		Args:  cobra.NoArgs,
		RunE: func(verb *cobra.Command, _ []string) error {
			if verb.Flags().Changed("format") && format != "table" && format != "json" {
				return fmt.Errorf("--format cannot be %q: the choices are table and json", format)
			}
			task.JSON = task.JSON || format == "json"
			return common.runTask(verb.Context(), task)
		},
	}
	verb.Flags().StringVar(&format, "format", "table", "`FORMAT`: table or json")
	verb.Flags().BoolVar(&task.JSON, "json", false, "short for --format json")
	return verb
}
