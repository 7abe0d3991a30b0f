package instance

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/yoda-proxy/yoda/cdc/trigger"
	"github.com/yoda-proxy/yoda/oltp"
	"github.com/yoda-proxy/yoda/router/local"
	"github.com/yoda-proxy/yoda/wire"
)

// localSource is the name under which the mirror stores its position in the SQLite change log.
const localSource = "local"

// storeFile is the name of the SQLite file in a data directory.
const storeFile = "oltp.db"

func (in *Instance) openEmbedded(ctx context.Context) (handler, error) {
	store, err := in.openLocal(ctx)
	if err != nil {
		return nil, err
	}
	return in.newRouter(store), nil
}

// openLocal opens the SQLite store and the mirror, and starts capture from one to the other.
func (in *Instance) openLocal(ctx context.Context) (*oltp.Store, error) {
	path, err := in.claimSQLite()
	if err != nil {
		return nil, err
	}
	absence, err := in.noticeAbsence(path)
	if err != nil {
		return nil, err
	}
	store, err := oltp.Open(ctx, oltp.Options{Path: path, System: local.SystemCatalog(), CacheBytes: in.budget.Store(), Logins: in.logins})
	if err != nil {
		return nil, fmt.Errorf("cannot open %s: %w", path, err)
	}
	in.onClose(store.Close)
	in.sqlitePath = store.Path()
	if err := in.openMirror(ctx); err != nil {
		return nil, err
	}
	in.pipeline.Add(localSource, trigger.New(store))
	store.AfterSchemaChange(in.pipeline.Pacer(localSource))
	if err := in.catchUp(ctx, store, absence); err != nil {
		in.logger.Warn("the mirror is behind, so SQLite answers for now", "error", err)
	}
	return store, nil
}

// claimSQLite returns the SQLite file's path, once no other process serves that file.
func (in *Instance) claimSQLite() (string, error) {
	given, state := in.config.Engine.OLTPPath, &in.dir.State
	path, err := in.dir.Locate(given, &state.SQLitePath, storeFile)
	if err != nil || state.SQLitePath == "" {
		return path, err
	}
	if _, err := os.Stat(path); given == "" && err != nil {
		return "", fmt.Errorf("the data directory's SQLite file has moved; name it with --db: %w", err)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	// Two data directories on one file would each prune changes that the other has not seen.
	return path, in.dir.Lock(path, path+"-yoda-lock")
}

func (in *Instance) newRouter(store *oltp.Store) *local.Router {
	options := local.Options{
		Store: store, Mirror: in.mirror, Pipeline: in.pipeline, Cluster: in.openCluster(), ReadOnly: ModeOf(in.config) == Pure, Defaults: in.defaultSettings(),
		Authenticate: in.authenticate, ChecksLogins: len(in.config.Users) > 0, Ledger: in.ledger, Shadow: in.shadow, ListsHistory: in.listsHistory, Database: in.databaseName(),
	}
	if in.created != nil {
		options.Databases = in.created
		options.First, _ = in.created.first.handler.(*local.Router)
	}
	return local.New(options)
}

// databaseName is the configured one, else the stem of the SQLite file that was named, else the first that writes.
func (in *Instance) databaseName() *local.DatabaseName {
	state := &in.dir.State
	file := filepath.Base(cmp.Or(state.SQLitePath, "."))
	state.Database = cmp.Or(in.config.Engine.Database, strings.TrimSuffix(file, filepath.Ext(file)), state.Database)
	return local.NewDatabaseName(state.Database, in.dir.Name)
}

// defaultSettings are the configured starting values of connections' settings.
func (in *Instance) defaultSettings() []wire.Parameter {
	lag := in.config.Engine.MaxLag
	if lag == "" {
		return nil
	}
	return []wire.Parameter{{Name: "yoda.max_lag", Value: strconv.FormatInt(lag.Or(0).Milliseconds(), 10) + "ms"}}
}
