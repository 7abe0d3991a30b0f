package main

import (
	"errors"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/yoda-proxy/yoda/internal/server/instance"
)

func exportCommand(common *commonFlags) *cobra.Command {
	task := instance.Task{Name: "export"}
	verb := &cobra.Command{
		Use:   "export --to DIR",
		Short: "Write history as Iceberg tables of Parquet files",
		Args:  cobra.NoArgs,
		RunE: func(verb *cobra.Command, _ []string) (err error) {
			if task.Dir == "" {
				return errors.New("say where to write with --to DIR")
			}
			if !strings.Contains(task.Dir, "://") {
				if task.Dir, err = filepath.Abs(task.Dir); err != nil {
					return err
				}
			}
			return common.runTask(verb.Context(), task)
		},
	}
	verb.Flags().StringVar(&task.Dir, "to", "", "the `DIR`, or s3:// URL, to write to")
	return verb
}
