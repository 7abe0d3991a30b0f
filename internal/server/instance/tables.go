package instance

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/yoda-proxy/yoda/internal/server/config"
)

// createDeclaredTables creates those of the configuration's [[tables]] that do not exist yet.
func (in *Instance) createDeclaredTables(ctx context.Context) error {
	mode := ModeOf(in.config)
	if mode == Proxy || mode == Pure || !slices.ContainsFunc(in.config.Tables, config.Table.Declares) {
		return nil // Without a local store, an entry only describes a table of the source.
	}
	conn, err := Connect(ctx, in.Dial)
	if err != nil {
		return err
	}
	for _, table := range in.config.Tables {
		if err == nil && table.Declares() && !in.follows(table.Name) {
			err = createTable(ctx, conn, table)
		}
	}
	return errors.Join(err, conn.Close(ctx))
}

func (in *Instance) follows(name string) bool {
	return in.config.Sidecar != nil &&
		slices.ContainsFunc(in.config.Sidecar.Tables, func(table config.FollowedTable) bool { return table.TableName == name })
}

func createTable(ctx context.Context, conn *pgx.Conn, table config.Table) error {
	sql, err := table.SQL()
	if err == nil {
		_, err = conn.PgConn().Exec(ctx, sql).ReadAll()
	}
	if err != nil {
		return fmt.Errorf("cannot create the declared table %q: %w", table.Name, err)
	}
	return nil
}
