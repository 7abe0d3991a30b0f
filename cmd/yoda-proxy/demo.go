package main

import (
	"cmp"
	"log/slog"
	"net"
	"os"

	"github.com/spf13/cobra"

	"github.com/yoda-proxy/yoda/internal/server/config"
	"github.com/yoda-proxy/yoda/internal/server/demo"
	"github.com/yoda-proxy/yoda/internal/server/instance"
)

func demoCommand(common *commonFlags) *cobra.Command {
	verb := &cobra.Command{
		Use:   "demo",
		Short: "Serve a generated shop with some history; it is kept only if --data is given",
		Args:  cobra.NoArgs,
		RunE: func(verb *cobra.Command, _ []string) error {
			// The demo writes tables, so it never takes a database from the file or the environment.
			overrides := config.Overrides{SyncMode: config.Temporal, Listen: cmp.Or(common.overrides.Listen, freeDefaultAddress())}
			overrides.HTTP, overrides.HTTPToken = common.overrides.HTTP, common.overrides.HTTPToken
			if verb.Flags().Changed("data") {
				overrides.DataDir = common.overrides.DataDir
			} else {
				dir, err := os.MkdirTemp("", "yoda-demo-")
				if err != nil {
					return err
				}
				defer os.RemoveAll(dir)
				overrides.DataDir = dir
			}
			settings := &config.Config{Engine: config.Engine{Database: "shop"}}
			if err := settings.Complete(overrides); err != nil {
				return err
			}
			return serve(verb.Context(), settings, newLogger(slog.LevelWarn), func(in *instance.Instance, addr net.Addr) error {
				conn, err := instance.Connect(verb.Context(), in.Dial)
				if err != nil {
					return err
				}
				defer conn.Close(verb.Context())
				return demo.Run(verb.Context(), conn, addr, os.Stdout)
			})
		},
	}
	common.addListen(verb)
	return verb
}

// freeDefaultAddress returns the usual address, or any port if that one is taken.
func freeDefaultAddress() string {
	listener, err := net.Listen("tcp", config.DefaultListen)
	if err != nil || listener.Close() != nil {
		return "127.0.0.1:0"
	}
	return config.DefaultListen
}
