package monitor

import (
	_ "embed"
	"html/template"
	"net/http"
	"slices"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

//go:embed page.html
var pageText string

var page = template.Must(template.New("page").Funcs(template.FuncMap{
	"count":     func(n int64) string { return message.NewPrinter(language.English).Sprint(n) },
	"megabytes": func(bytes int64) float64 { return float64(bytes) / (1 << 20) },
}).Parse(pageText))

// writePage shows one database in full: the one that is named, or else the first.
func writePage(w http.ResponseWriter, server ServerReport, database string, points []sample) {
	shown := max(slices.IndexFunc(server.All(), func(r Report) bool { return r.Database == database }), 0)
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'")
	w.Header().Set("Cache-Control", "no-store")
	_ = page.Execute(w, struct {
		Report
		Server ServerReport
		Charts []chart
	}{server.All()[shown], server, []chart{
		newChart("Lag, seconds", points, []string{"slowest source"}, func(point sample, _ int) float64 { return point.lagSeconds }),
		newChart("Queries per second", points, []string{"mirror (olap)", "source (oltp)"}, func(point sample, route int) float64 { return point.perSecond[route] }),
	}})
}
