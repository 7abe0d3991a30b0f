package main

import (
	"errors"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/yoda-proxy/yoda/internal/server/instance"
)

func verifyCommand(common *commonFlags) *cobra.Command {
	task := instance.Task{Name: "verify"}
	verb := &cobra.Command{
		Use:   "verify",
		Short: "Compare the mirror with its source, and check its history",
		Args:  cobra.NoArgs,
		RunE:  func(verb *cobra.Command, _ []string) error { return common.runTask(verb.Context(), task) },
	}
	verb.Flags().BoolVar(&task.Repair, "repair", false, "give the rows that differ the source's values, as new versions")
	return verb
}

func backupCommand(common *commonFlags) *cobra.Command {
	var to string
	verb := &cobra.Command{
		Use:   "backup --to DIR",
		Short: "Make a consistent copy of the state; starting on it with --data is the restore",
		Args:  cobra.NoArgs,
		RunE: func(verb *cobra.Command, _ []string) error {
			if to == "" {
				return errors.New("say where with --to DIR")
			}
			dir, err := filepath.Abs(to)
			if err != nil {
				return err
			}
			return common.runTask(verb.Context(), instance.Task{Name: "backup", Dir: dir})
		},
	}
	verb.Flags().StringVar(&to, "to", "", "`DIR` to create, or an empty one")
	return verb
}
