package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/yoda-proxy/yoda/internal/server/config"
)

const relayOnlyFlag = "relay-only"

// commonFlags choose the state that a verb works on.
type commonFlags struct {
	file      string
	overrides config.Overrides
	// verb is the name of the one that is running.
	verb string
}

func addCommonFlags(root *cobra.Command) *commonFlags {
	common, flags := &commonFlags{}, root.PersistentFlags()
	flags.StringVar(&common.file, "config", "", "configuration `FILE` (default ./"+config.DefaultFile+" if it exists)")
	flags.StringVar(&common.overrides.DataDir, "data", "", "`DIR` that holds all state (default FILE.yoda with --db, else yoda-data)")
	flags.StringVar(&common.overrides.SQLitePath, "db", "", "SQLite `FILE`; one that exists is adopted with its rows")
	flags.StringVar(&common.overrides.SyncMode, "sync-mode", "", "`MODE`: temporal keeps every version of every row, destructive only current rows")
	flags.StringVar(&common.overrides.Upstream, "upstream", "", "`URL` of the Postgres to stand in front of")
	flags.BoolVar(&common.overrides.RelayOnly, relayOnlyFlag, false, "with --upstream: keep no mirror, and relay everything")
	root.PersistentPreRunE = func(verb *cobra.Command, _ []string) error {
		common.verb = verb.Name()
		return applyEnvironment(verb.Flags())
	}
	return common
}

func (c *commonFlags) addListen(verb *cobra.Command) {
	verb.Flags().StringVar(&c.overrides.HTTP, "http", "", "`ADDR` for probes, metrics and the status page")
	c.overrides.HTTPToken = os.Getenv("YODA_HTTP_TOKEN") // A flag would show it to every user of the machine.
	verb.Flags().StringVar(&c.overrides.Listen, "listen", "", "`ADDR` to take clients on (default "+config.DefaultListen+")")
}

// applyEnvironment gives each flag that was not set the value of its variable: YODA_SYNC_MODE for --sync-mode.
func applyEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		value := os.Getenv("YODA_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_")))
		if err == nil && value != "" && !flag.Changed && (flag.Value.Type() == "string" || flag.Name == relayOnlyFlag) {
			err = flag.Value.Set(value)
		}
	})
	return err
}

// load returns the configuration that the flags, the environment and the file make together.
func (c *commonFlags) load() (settings *config.Config, err error) {
	file, settings := c.file, &config.Config{}
	if _, missing := os.Stat(config.DefaultFile); file == "" && missing == nil {
		file = config.DefaultFile
	}
	if file != "" {
		if settings, err = config.Load(file); err != nil {
			return nil, err
		}
	}
	if err := settings.Complete(c.overrides); err != nil {
		return nil, err
	}
	return settings, c.checkExists(settings)
}

// checkExists keeps a verb that looks at a database from making an empty one under a mistyped name.
func (c *commonFlags) checkExists(settings *config.Config) error {
	named := c.overrides.SQLitePath != "" || c.overrides.DataDir != "" || settings.Engine.OLTPPath != ""
	// A sidecar's tables, and declared ones, need no earlier state.
	declared := c.overrides.SQLitePath == "" && slices.ContainsFunc(settings.Tables, config.Table.Declares)
	if !named || c.verb == "serve" || c.verb == "exec" || settings.Sidecar != nil || c.verb == "check" || c.verb == "query" && declared {
		return nil
	}
	path := cmp.Or(settings.Engine.OLTPPath, settings.Engine.DataDir)
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s does not exist; serve and exec create a database", path)
	}
	return nil
}

func newLogger(level slog.Level) *slog.Logger {
	return slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
}
