package monitor

import (
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/yoda-proxy/yoda/olap"
)

var (
	sourceUp      = prometheus.NewDesc("yoda_source_up", "Whether the source's changes are being captured.", []string{"source"}, nil)
	sourceLag     = prometheus.NewDesc("yoda_lag_seconds", "Age of the oldest captured transaction that the mirror does not show yet.", []string{"source"}, nil)
	retainedWAL   = prometheus.NewDesc("yoda_retained_wal_bytes", "WAL that the source keeps for the mirror.", []string{"source"}, nil)
	tablesIn      = prometheus.NewDesc("yoda_tables", "Tables in each state.", []string{"state"}, nil)
	tableRows     = prometheus.NewDesc("yoda_table_rows", "Current rows in the mirror.", []string{"table"}, nil)
	tableHistory  = prometheus.NewDesc("yoda_table_versions", "Row versions in the mirror.", []string{"table"}, nil)
	queries       = prometheus.NewDesc("yoda_queries_total", "Queries answered on each route.", []string{"route"}, nil)
	fallbacks     = prometheus.NewDesc("yoda_fallbacks_total", "Queries answered on a route after the other was chosen.", []string{"route"}, nil)
	shadowReads   = prometheus.NewDesc("yoda_shadow_reads_total", "Reads of the mirror that were compared with the source.", []string{"outcome"}, nil)
	shadowPins    = prometheus.NewDesc("yoda_shadow_pinned_shapes", "Query shapes that the source answers because the mirror differed.", nil, nil)
	summaryCount  = prometheus.NewDesc("yoda_summaries", "Summaries that are kept up.", nil, nil)
	summaryBytes  = prometheus.NewDesc("yoda_summary_bytes", "Memory that summaries take.", nil, nil)
	summaryHits   = prometheus.NewDesc("yoda_summary_hits_total", "Reads that summaries have answered.", nil, nil)
	summaryBuilds = prometheus.NewDesc("yoda_summary_builds_total", "Summaries that have been built.", nil, nil)
	summaryDrops  = prometheus.NewDesc("yoda_summary_drops_total", "Summaries that have been dropped.", nil, nil)
	backupAge     = prometheus.NewDesc("yoda_backup_age_seconds", "Time since the last backup; absent if there has been none.", nil, nil)
)

// collector reads the metrics off a fresh report at each scrape.
type collector struct{ Subject }

// Describe sends nothing, which tells Prometheus that the set of metrics varies.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	report := c.Report()
	for _, s := range report.Sources {
		gauge(sourceUp, map[bool]float64{true: 1}[s.Error == ""], s.Name)
		gauge(sourceLag, s.LagSeconds, s.Name)
		gauge(retainedWAL, float64(s.RetainedBytes), s.Name)
	}
	inState, named := map[string]float64{}, map[string]bool{}
	for _, t := range slices.Backward(report.Tables) {
		if inState[t.State]++; t.State != string(olap.Dropped) && !named[t.Name] {
			named[t.Name] = true
			gauge(tableRows, float64(t.Rows), t.Name)
			gauge(tableHistory, float64(t.Versions), t.Name)
		}
	}
	for _, state := range []olap.State{olap.Copying, olap.Ready, olap.Unmirrored, olap.Dropped} {
		gauge(tablesIn, inState[string(state)], string(state))
	}
	for _, route := range report.Routes {
		out <- prometheus.MustNewConstMetric(queries, prometheus.CounterValue, float64(route.Queries), route.Name)
		out <- prometheus.MustNewConstMetric(fallbacks, prometheus.CounterValue, float64(route.Fallbacks), route.Name)
	}
	for outcome, reads := range map[string]int64{"same": report.Shadow.Same, "different": report.Shadow.Different, "undecided": report.Shadow.Undecided} {
		out <- prometheus.MustNewConstMetric(shadowReads, prometheus.CounterValue, float64(reads), outcome)
	}
	gauge(shadowPins, float64(report.Shadow.Pinned))
	summaries := report.Summaries
	gauge(summaryCount, float64(len(summaries.List)))
	gauge(summaryBytes, float64(summaries.Bytes))
	for desc, total := range map[*prometheus.Desc]int64{summaryHits: summaries.Hits, summaryBuilds: summaries.Builds, summaryDrops: summaries.Drops} {
		out <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(total))
	}
	if !report.LastBackup.IsZero() {
		gauge(backupAge, time.Since(report.LastBackup).Seconds())
	}
}
