package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/spf13/cobra"

	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/server/txnlog"
)

func logCommand(common *commonFlags) *cobra.Command {
	var (
		filter      txnlog.Filter
		url, format string
		rows        bool
	)
	verb := &cobra.Command{
		Use:   "log [TXN]",
		Short: "List transactions with who, when and what; with a number, show that one's rows before and after",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(verb *cobra.Command, args []string) (err error) {
			if len(args) > 0 {
				if filter.Txn, err = strconv.ParseInt(args[0], 10, 64); err != nil || filter.Txn <= 0 {
					return fmt.Errorf("%q is not a transaction's number; name a table with --table", args[0])
				}
			}
			out := bufio.NewWriter(os.Stdout)
			var printer txnlog.Printer = &txnlog.Text{Out: out}
			switch {
			case filter.Limit < 0:
				return errors.New("--limit must not be negative")
			case format == "json":
				printer = txnlog.JSON{Encoder: json.NewEncoder(out)}
			case verb.Flags().Changed("format") && format != "text":
				return fmt.Errorf("--format cannot be %q: the choices are text and json", format)
			}
			list := func(conn *pgconn.PgConn) error {
				return cmp.Or(txnlog.Run(verb.Context(), conn, filter, rows || len(args) > 0, printer), out.Flush())
			}
			if url == "" {
				return common.withConnection(verb.Context(), list)
			}
			server, err := postgres.Parse(url)
			if err != nil {
				return err
			}
			login := server.Config()
			login.RuntimeParams["client_encoding"] = "UTF8"
			conn, err := pgconn.ConnectConfig(verb.Context(), login)
			if err != nil {
				return err
			}
			defer conn.Close(verb.Context())
			return list(conn)
		},
	}
	flags := verb.Flags()
	flags.StringVar(&url, "connect", "", "`URL` of a running server, with the role to log in as (default: the owner of the state)")
	flags.StringVar(&filter.Table, "table", "", "only transactions that changed this `TABLE`")
	flags.StringVar(&filter.Key, "key", "", "with --table: only those that changed the row with this key, as `JSON`: '{\"id\": 1}'")
	flags.StringVar(&filter.Role, "role", "", "only those of this `ROLE`")
	flags.StringVar(&filter.Since, "since", "", "only those from this `TIME` on: an instant, or a duration before now such as 15m or 2d")
	flags.StringVar(&filter.Until, "until", "", "only those up to this `TIME`")
	flags.IntVarP(&filter.Limit, "limit", "n", 20, "list at most `N`, newest first; 0 is all")
	flags.BoolVarP(&rows, "patch", "p", false, "show each transaction's rows before and after")
	flags.StringVar(&format, "format", "text", "`FORMAT`: text, or json with an object on each line")
	return verb
}
