package monitor

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/yoda-proxy/yoda/internal/base/disk"
	"github.com/yoda-proxy/yoda/internal/pg/settings"
	"github.com/yoda-proxy/yoda/olap"
	"github.com/yoda-proxy/yoda/router/policy"
)

// collector reads the metrics off a fresh report at each scrape.
type collector struct{ Server }

// Describe sends nothing, which tells Prometheus that the set of metrics varies.
func (collector) Describe(chan<- *prometheus.Desc) {}

// scrape sends metrics, all with the same labels.
type scrape struct {
	out    chan<- prometheus.Metric
	labels prometheus.Labels
}

func (s scrape) with(name, value string) scrape {
	s.labels = maps.Clone(s.labels)
	s.labels[name] = strings.ToValidUTF8(value, "?")
	return s
}

func (s scrape) gauge(name, help string, value float64) {
	s.out <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, s.labels), prometheus.GaugeValue, value)
}

func (s scrape) counter(name, help string, value int64) {
	s.out <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, s.labels), prometheus.CounterValue, float64(value))
}

func (c collector) Collect(out chan<- prometheus.Metric) {
	s := scrape{out, prometheus.Labels{}}
	s.server(c.Server)
	for _, subject := range c.Databases() {
		own, report := s, subject.Report()
		if subject.Database != "" {
			own = s.with("database", subject.Database)
		}
		own.capture(subject, report)
		own.tables(report.Tables)
		own.queries(subject, report)
	}
}

// alertedClasses are listed before they have an error, since a rate needs a sample from before.
var alertedClasses = []string{"08", "53", "57", "58", "XX"}

func (s scrape) server(server Server) {
	traffic := server.Traffic()
	s.gauge("yoda_connections", "Clients that are connected.", float64(traffic.Connections))
	s.gauge("yoda_max_connections", "Clients that may be connected.", float64(traffic.MaxConnections))
	s.counter("yoda_connections_total", "Clients that have connected.", traffic.Accepted)
	for _, class := range slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Clone(alertedClasses), maps.Keys(traffic.Errors))))) {
		s.with("class", class).counter("yoda_errors_total", "Errors sent to clients, by the class of their SQLSTATE.", traffic.Errors[class])
	}
	if server.Supervisor != nil {
		s.counter("yoda_mirror_restarts_total", "Times that the mirror's process has crashed, hung or been killed.", server.Supervisor.Deaths())
	}
	s.gauge("yoda_data_bytes", "Size of the data directory.", float64(disk.Used(server.DataDir)))
	if free, size, err := disk.Space(server.DataDir); err == nil {
		s.gauge("yoda_disk_free_bytes", "Free space on the data directory's file system.", float64(free))
		s.gauge("yoda_disk_size_bytes", "Size of the data directory's file system.", float64(size))
	}
}

func (s scrape) capture(subject Subject, report Report) {
	for _, source := range report.Sources {
		own := s.with("source", source.Name)
		own.gauge("yoda_source_up", "Whether the source's changes are being captured.", map[bool]float64{true: 1}[source.Error == ""])
		own.gauge("yoda_lag_seconds", "Age of the oldest captured transaction that the mirror does not show yet.", source.LagSeconds)
		own.gauge("yoda_retained_wal_bytes", "WAL that the source keeps for the mirror.", float64(source.RetainedBytes))
		if source.RetainedLimit > 0 {
			own.gauge("yoda_retained_wal_limit_bytes", "The most that it will; absent without a limit.", float64(source.RetainedLimit))
		}
	}
	if subject.Pipeline != nil {
		first, again := subject.Pipeline.Copies()
		for kind, copies := range map[string]int64{"first": first, "again": again} {
			s.with("kind", kind).counter("yoda_copies_total", "Tables that have been copied, for the first time or again.", copies)
		}
	}
	if !report.LastBackup.IsZero() {
		s.gauge("yoda_backup_age_seconds", "Time since the last backup; absent if there has been none.", time.Since(report.LastBackup).Seconds())
	}
}

func (s scrape) tables(tables []Table) {
	inState, named, gaps := map[string]float64{}, map[string]bool{}, 0
	for _, t := range slices.Backward(tables) {
		if inState[t.State]++; t.State != string(olap.Dropped) && !named[t.Name] {
			named[t.Name], gaps = true, gaps+t.Gaps
			own := s.with("table", t.Name)
			own.gauge("yoda_table_rows", "Current rows in the mirror.", float64(t.Rows))
			own.gauge("yoda_table_versions", "Row versions in the mirror.", float64(t.Versions))
		}
	}
	for _, state := range []olap.State{olap.Copying, olap.Ready, olap.Unmirrored, olap.Dropped} {
		s.with("state", string(state)).gauge("yoda_tables", "Tables in each state.", inState[string(state)])
	}
	s.gauge("yoda_history_gaps", "Gaps in the history of the tables that exist.", float64(gaps))
}

func (s scrape) queries(subject Subject, report Report) {
	for _, route := range report.Routes {
		own := s.with("route", route.Name)
		own.counter("yoda_queries_total", "Queries answered on each route.", route.Queries)
		own.counter("yoda_fallbacks_total", "Queries answered on a route after the other was chosen.", route.Fallbacks)
		own.latency(subject.Stats.Latency(settings.Route(route.Name)))
	}
	for outcome, reads := range map[string]int64{"same": report.Shadow.Same, "different": report.Shadow.Different, "undecided": report.Shadow.Undecided} {
		s.with("outcome", outcome).counter("yoda_shadow_reads_total", "Reads of the mirror that were compared with the source.", reads)
	}
	s.gauge("yoda_shadow_pinned_shapes", "Query shapes that the source answers because the mirror differed.", float64(report.Shadow.Pinned))
	summaries := report.Summaries
	s.gauge("yoda_summaries", "Summaries that are kept up.", float64(len(summaries.List)))
	s.gauge("yoda_summaries_bytes", "Memory that summaries take.", float64(summaries.Bytes))
	s.counter("yoda_summaries_hits_total", "Reads that summaries have answered.", summaries.Hits)
	s.counter("yoda_summaries_builds_total", "Summaries that have been built.", summaries.Builds)
	s.counter("yoda_summaries_drops_total", "Summaries that have been dropped.", summaries.Drops)
}

func (s scrape) latency(latency policy.Latency) {
	var count uint64
	buckets := map[float64]uint64{}
	for i, executions := range latency.Buckets {
		if count += executions; i < len(policy.LatencyBounds) {
			buckets[policy.LatencyBounds[i].Seconds()] = count
		}
	}
	described := prometheus.NewDesc("yoda_query_duration_seconds", "Time from a query's arrival to its last row.", nil, s.labels)
	s.out <- prometheus.MustNewConstHistogram(described, count, latency.Total.Seconds(), buckets)
}
