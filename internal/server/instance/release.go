package instance

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"

	"github.com/yoda-proxy/yoda/internal/server/config"
	"github.com/yoda-proxy/yoda/oltp"
	"github.com/yoda-proxy/yoda/router/local"
)

// Release takes everything of the server's out of an embedded database's SQLite file, once the mirror has its last
// changes. It returns the file's path, and the indexes that had to go too. It fails with datadir.ErrInUse while a server runs.
func Release(ctx context.Context, c *config.Config, logger *slog.Logger) (path string, lost []string, err error) {
	in, err := Open(ctx, c, Options{Logger: logger})
	if err != nil {
		return "", nil, err
	}
	if in.dir.State.SQLitePath == "" {
		err = fmt.Errorf("there is nothing to detach from: %s holds its own database; give the same --db, --upstream or --config as to serve", c.Engine.DataDir)
	} else {
		err = in.pipeline.Sync(ctx)
	}
	if err != nil {
		return "", nil, errors.Join(err, in.Close())
	}
	// The first closer gives up the locks, and runs last.
	in.closers = slices.Insert(in.closers, 1, func() (err error) {
		if lost, err = oltp.Release(ctx, in.sqlitePath, local.SystemCatalog()); err != nil {
			return err
		}
		return os.Remove(in.dir.Path(in.dir.State.SQLitePath) + "-yoda-lock")
	})
	err = in.Close()
	return in.sqlitePath, lost, err
}
