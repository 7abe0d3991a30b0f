package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/spf13/cobra"

	"github.com/yoda-proxy/yoda/internal/server/render"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
)

func execCommand(common *commonFlags) *cobra.Command {
	return &cobra.Command{
		Use:   `exec "SQL"`,
		Short: "Run statements and print their command tags; - reads them from standard input",
		Args:  cobra.ExactArgs(1),
		RunE: func(verb *cobra.Command, args []string) error {
			return runSQL(verb.Context(), common, args[0], render.Table, true)
		},
	}
}

func queryCommand(common *commonFlags) *cobra.Command {
	var name string
	verb := &cobra.Command{
		Use:   `query "SQL"`,
		Short: "Run statements and print their rows; - reads them from standard input",
		Args:  cobra.ExactArgs(1),
		RunE: func(verb *cobra.Command, args []string) error {
			format, known := render.Formats[name]
			if !known {
				return fmt.Errorf("--format cannot be %q: the choices are table, csv and json", name)
			}
			return runSQL(verb.Context(), common, args[0], format, false)
		},
	}
	verb.Flags().StringVar(&name, "format", "table", "`FORMAT`: table, csv or json")
	return verb
}

func runSQL(ctx context.Context, common *commonFlags, sql string, format render.Format, showTags bool) error {
	if sql == "-" {
		text, err := io.ReadAll(os.Stdin)
		if err != nil {
			return err
		}
		sql = strings.TrimPrefix(string(text), "\ufeff")
	}
	out := bufio.NewWriter(os.Stdout)
	err := common.withConnection(ctx, func(conn *pgconn.PgConn) error {
		if isCopy, err := runCopy(ctx, conn, sql, out); isCopy {
			return err
		}
		// Tags wait for the end, since an error rolls back the statements before it.
		var tags []string
		results := conn.Exec(ctx, sql)
		for results.NextResult() {
			result := results.ResultReader()
			if len(result.FieldDescriptions()) > 0 {
				format(out, result)
			}
			if tag, err := result.Close(); err == nil && showTags && tag.String() != "" && !tag.Select() {
				tags = append(tags, tag.String()+"\n")
			}
		}
		if err := results.Close(); err != nil {
			return err
		}
		_, err := out.WriteString(strings.Join(tags, ""))
		return err
	})
	return cmp.Or(err, out.Flush())
}

// runCopy joins a COPY to standard input or output, if sql is one.
func runCopy(ctx context.Context, conn *pgconn.PgConn, sql string, out io.Writer) (isCopy bool, err error) {
	statements, _ := parse.Script(sql) // The server reports syntax errors.
	for _, statement := range statements {
		switch copying := statement.Node.GetCopyStmt(); {
		case copying == nil || copying.Filename != "":
		case len(statements) > 1:
			return true, errors.New("COPY with STDIN or STDOUT must be the only statement here; psql can run whole dumps")
		case copying.IsFrom:
			tag, err := conn.CopyFrom(ctx, os.Stdin, sql)
			if err == nil {
				_, err = fmt.Fprintln(out, tag)
			}
			return true, err
		default:
			_, err := conn.CopyTo(ctx, out, sql)
			return true, err
		}
	}
	return false, nil
}
