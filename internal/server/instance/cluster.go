package instance

import (
	"cmp"

	"github.com/yoda-proxy/yoda/internal/engine/trino"
	"github.com/yoda-proxy/yoda/internal/server/config"
	"github.com/yoda-proxy/yoda/olap/cluster"
)

// openCluster returns nil if there is none. It gets its lake once that is kept.
func (in *Instance) openCluster() *cluster.Cluster {
	if in.config.Cluster.Trino == "" || in.mirror == nil {
		return nil
	}
	client, err := trino.Open(in.config.Cluster.Trino)
	if err != nil {
		in.logger.Error("no read will use the cluster, since its URL cannot be used", "error", err)
		return nil
	}
	schema := in.ownNamespace(client.Schema)
	if catalog := in.lakeCatalog(); catalog.URL != "" {
		if client.Schema != "" && schema != catalog.Namespace {
			in.logger.Warn("the schema in the cluster's URL is not used, since the tables are in the namespace of the lake's catalog", "namespace", catalog.Namespace)
		}
		schema = catalog.Namespace
	}
	in.tiers.cluster = cluster.New(cluster.Options{
		Client: client, Schema: schema,
		MinCold: cmp.Or(in.config.Cluster.MinCold.Bytes(), config.DefaultMinCold), Logger: in.logger,
	})
	in.onClose(in.tiers.cluster.Close)
	return in.tiers.cluster
}
