package main

import (
	"context"
	"os"
	"os/signal"
	"strconv"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/yoda-proxy/yoda/internal/base/memory"
	"github.com/yoda-proxy/yoda/internal/engine/duck/child"
)

const mirrorVerb = "mirror-process"

// mirrorArgs are those with which a server starts this program again, to run DuckDB.
func mirrorArgs(budget memory.Budget) []string {
	return []string{mirrorVerb, strconv.FormatInt(int64(budget), 10)}
}

func mirrorCommand() *cobra.Command {
	return &cobra.Command{
		Use: mirrorVerb + " BYTES", Hidden: true, Args: cobra.ExactArgs(1),
		RunE: func(verb *cobra.Command, args []string) error {
			budget, err := strconv.ParseInt(args[0], 10, 64)
			if err != nil {
				return err
			}
			signal.Reset(os.Interrupt, syscall.SIGTERM) // It has nothing to save.
			memory.Budget(budget).EnforceOnMirror(context.WithoutCancel(verb.Context()))
			return child.Serve()
		},
	}
}
