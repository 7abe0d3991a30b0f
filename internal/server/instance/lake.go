package instance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/yoda-proxy/yoda/internal/server/config"
	"github.com/yoda-proxy/yoda/olap/lake"
	"github.com/yoda-proxy/yoda/olap/lake/icetable"
	"github.com/yoda-proxy/yoda/olap/lake/store"
	"github.com/yoda-proxy/yoda/temporal"
)

func init() { tasks["export"] = forEachDatabase((*Instance).export) }

var errNoHistory = errors.New("a Parquet copy holds history, and this data directory keeps none: turn it on with --sync-mode temporal")

func (in *Instance) newCopy(location string, once bool) (*lake.Copy, error) {
	if in.mirror == nil {
		return nil, errors.New("the mirror is not available")
	}
	if in.mirror.Mode() != temporal.Temporal {
		return nil, errNoHistory
	}
	files, err := store.Open(location)
	if err != nil {
		return nil, err
	}
	options := lake.Options{
		Mirror: in.mirror, Store: files, TempDir: in.dir.Path("tmp"), Once: once, Logger: in.logger,
		KeepSnapshots: in.config.Lake.KeepSnapshots.Or(config.DefaultKeepSnapshots),
	}
	if !once || in.config.Engine.StorageMode == "" { // The catalog shows the kept lake, if there is one.
		options.Catalog = in.lakeCatalog()
	}
	return lake.New(options), nil
}

func (in *Instance) lakeCatalog() icetable.CatalogOptions {
	l := in.config.Lake
	return icetable.CatalogOptions{
		URL: l.Catalog, Warehouse: l.Warehouse, Namespace: in.ownNamespace(l.Namespace), Token: l.Token, Credential: l.Credential, TokenURL: l.TokenURL, Scope: l.Scope,
	}
}

// ownNamespace returns this database's, given the first one's.
func (in *Instance) ownNamespace(configured string) string {
	namespace := cmp.Or(configured, config.DefaultNamespace)
	if in.isFurther() {
		namespace += "_" + strings.ToLower(in.source.Database())
	}
	return namespace
}

// keepParquetCopy keeps the configured copy current, and brings it up to date once more at Close. It is nil if there is none.
func (in *Instance) keepParquetCopy() (*lake.Copy, error) {
	if in.config.Engine.StorageMode == "" || in.mirror == nil {
		return nil, nil
	}
	parquet, err := in.newCopy(in.config.Engine.StoragePath, false)
	if err != nil {
		return nil, err
	}
	if in.tiers.cluster != nil {
		in.tiers.cluster.Attach(parquet)
	}
	in.background(func(ctx context.Context) {
		parquet.Follow(ctx)
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), catchUpPatience)
		defer cancel()
		if err := errors.Join(in.pipeline.CatchUp(ctx), parquet.Purge(ctx)); err != nil {
			in.logger.Warn("the lake is behind until the next start", "error", err)
		}
	})
	return parquet, nil
}

func (in *Instance) export(ctx context.Context, task Task, out io.Writer) error {
	parquet, err := in.newCopy(task.Dir, true)
	if err != nil {
		return err
	}
	if kept, err := store.Open(in.config.Engine.StoragePath); err == nil && in.config.Engine.StorageMode != "" && kept.URL() == parquet.Store.URL() {
		return errors.New("that is the storage_path, whose copy is kept current: export to another place")
	}
	if err := in.pipeline.Sync(ctx); err != nil {
		fmt.Fprintln(out, "The export may lack the latest changes:", err)
	}
	if err := parquet.Update(ctx); err != nil {
		return err
	}
	for _, remark := range parquet.Remarks() {
		fmt.Fprintln(out, remark)
	}
	versions, files := parquet.Size()
	_, err = fmt.Fprintf(out, "%s holds %d versions in %d files, as Iceberg tables, and views in spark.sql and trino.sql\n", task.Dir, versions, files)
	return err
}
