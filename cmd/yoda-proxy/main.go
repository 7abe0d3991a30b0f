// Command yoda-proxy is a Postgres-protocol server with a DuckDB mirror for reports and time travel.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/spf13/cobra"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/internal/server/datadir"
)

func main() {
	syscall.Umask(0o077)           // DuckDB makes its files as readable as the mask allows, and they hold all the data.
	signal.Ignore(syscall.SIGXFSZ) // On one of DuckDB's threads it would end the process; the write fails anyway.
	sqlite.StopCountingMemory()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	if err := rootCommand().ExecuteContext(ctx); err != nil {
		if failure, is := errors.AsType[*pgconn.PgError](err); is && errors.Unwrap(err) == nil {
			printServerMessage(failure)
		} else {
			fmt.Fprintln(os.Stderr, "yoda-proxy:", err)
		}
		os.Exit(1)
	}
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "yoda-proxy",
		Short:         "A Postgres-protocol server with a DuckDB mirror for reports and time travel",
		Version:       version(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	common := addCommonFlags(root)
	root.AddCommand(serveCommand(common), execCommand(common), queryCommand(common), demoCommand(common), verifierCommand(), &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		Run:   func(*cobra.Command, []string) { fmt.Println("yoda-proxy", version()) },
	})
	root.AddCommand(mirrorCommand(), checkCommand(common), logCommand(common), verifyCommand(common), backupCommand(common))
	root.AddCommand(statusCommand(common), exportCommand(common), detachCommand(common))
	return root
}

func version() string {
	release := "(devel)"
	if build, known := debug.ReadBuildInfo(); known && build.Main.Version != "" {
		release = build.Main.Version
	}
	return fmt.Sprintf("%s, data format %d, %s", release, datadir.Format, runtime.Version())
}

// printServerMessage prints an error or a notice as psql does, with its SQLSTATE.
func printServerMessage(message *pgconn.PgError) {
	fmt.Fprintf(os.Stderr, "%s:  %s (SQLSTATE %s)\n", message.Severity, message.Message, message.Code)
	for _, field := range [][2]string{{"DETAIL", message.Detail}, {"HINT", message.Hint}, {"CONTEXT", message.Where}} {
		if field[1] != "" {
			fmt.Fprintf(os.Stderr, "%s:  %s\n", field[0], field[1])
		}
	}
}
