package monitor

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/yoda-proxy/yoda/router/policy"
)

const (
	sampleEvery = 2 * time.Second
	keptSamples = int(time.Hour/sampleEvery) + 1
	// The charts' drawing area, in the units of their SVG.
	chartWidth, chartHeight = 600, 140
)

// sample is one point of the charts.
type sample struct {
	lagSeconds float64
	// perSecond is the rate of queries on each of Report.Routes.
	perSecond []float64
}

type samples struct {
	mu   sync.Mutex
	list []sample
}

// record adds up all databases' queries, and takes the greatest lag.
func (s *samples) record(ctx context.Context, server Server) {
	ticks := time.NewTicker(sampleEvery)
	defer ticks.Stop()
	for before := map[*policy.Stats][]Route{}; ; {
		point, now := sample{perSecond: make([]float64, 2)}, map[*policy.Stats][]Route{}
		for _, subject := range server.Databases() {
			now[subject.Stats] = subject.routes()
			for i, earlier := range before[subject.Stats] {
				point.perSecond[i] += float64(now[subject.Stats][i].Queries-earlier.Queries) / sampleEvery.Seconds()
			}
			if subject.Pipeline != nil {
				for _, status := range subject.Pipeline.Status() {
					point.lagSeconds = max(point.lagSeconds, status.Lag.Seconds())
				}
			}
		}
		before = now
		s.mu.Lock()
		s.list = append(s.list[max(0, len(s.list)+1-keptSamples):], point)
		s.mu.Unlock()
		select {
		case <-ctx.Done():
			return
		case <-ticks.C:
		}
	}
}

func (s *samples) all() []sample {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.list)
}

// chart is a few lines on one scale, from zero to Top.
type chart struct {
	Title string
	Top   float64
	Span  time.Duration
	Lines []line
}

type line struct {
	Name   string
	Latest float64
	Points string
}

// newChart draws one line for each name; value reads the line's value in a sample.
func newChart(title string, points []sample, names []string, value func(point sample, line int) float64) chart {
	c := chart{Title: title, Top: 1, Span: time.Duration(max(len(points)-1, 1)) * sampleEvery}
	for _, point := range points {
		for i := range names {
			c.Top = max(c.Top, value(point, i))
		}
	}
	magnitude := math.Pow(10, math.Floor(math.Log10(c.Top)))
	c.Top = math.Ceil(c.Top/magnitude) * magnitude
	for i, name := range names {
		l, coordinates := line{Name: name}, make([]string, len(points))
		for at, point := range points {
			l.Latest = value(point, i)
			coordinates[at] = fmt.Sprintf("%.1f,%.1f", chartWidth*float64(at)/float64(max(len(points)-1, 1)), chartHeight*(1-l.Latest/c.Top))
		}
		l.Points = strings.Join(coordinates, " ")
		c.Lines = append(c.Lines, l)
	}
	return c
}
