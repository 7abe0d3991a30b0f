package config

import "github.com/yoda-proxy/yoda/internal/engine/trino"

// DefaultMinCold is "256MB".
const DefaultMinCold = 256 << 20

// Cluster is the [cluster] section: the engine that computes parts of reads from the lake.
type Cluster struct {
	// Trino is a URL, which may have a password.
	Trino string `toml:"trino"`
	// MinCold is how much cold history a read must need to go there by itself.
	MinCold Size `toml:"min_cold"`
}

func (c Cluster) check(check section, hasLake bool) {
	if c.Trino != "" {
		check.valid("trino", trino.Check(c.Trino))
		check.require("trino", hasLake, `needs storage_mode = "parquet"`)
	}
	check.valid("min_cold", c.MinCold.check())
	check.require("min_cold", c.MinCold == "" || c.Trino != "", "needs trino")
}
