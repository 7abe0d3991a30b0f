package monitor

import (
	"cmp"
	"slices"
	"time"

	"github.com/yoda-proxy/yoda/internal/pg/settings"
	"github.com/yoda-proxy/yoda/router/policy"
)

// Saving is what the mirror has spared one shape of query, against the source's time for it.
type Saving struct {
	Shape         string  `json:"shape"`
	Calls         int64   `json:"calls"`
	MeanSeconds   float64 `json:"mean_seconds"`
	SourceSeconds float64 `json:"source_seconds"`
	// Estimated is set unless the source has run it to its end.
	Estimated    bool    `json:"source_estimated"`
	SavedSeconds float64 `json:"saved_seconds"`
}

func (s Subject) savings() []Saving {
	savings := []Saving{}
	for _, q := range s.Stats.Queries() {
		source := q.Times.Source
		if saved := time.Duration(q.Calls)*source.Duration - q.Total; q.Route == settings.RouteOLAP && saved > 0 {
			savings = append(savings, Saving{q.Shape, q.Calls, q.Total.Seconds() / float64(q.Calls), source.Seconds(), source.Basis != policy.Measured, saved.Seconds()})
		}
	}
	slices.SortStableFunc(savings, func(a, b Saving) int { return cmp.Compare(b.SavedSeconds, a.SavedSeconds) })
	return savings[:min(len(savings), maxMissed)]
}

// Summaries are those that are kept now, and counts since the start.
type Summaries struct {
	List   []Summary `json:"list"`
	Bytes  int64     `json:"bytes"`
	Hits   int64     `json:"hits"`
	Builds int64     `json:"builds"`
	Drops  int64     `json:"drops"`
}

// Summary is one of them. What it has saved is against scans of the mirror.
type Summary struct {
	Shape         string  `json:"shape"`
	Groups        int64   `json:"groups"`
	Bytes         int64   `json:"bytes"`
	Hits          int64   `json:"hits"`
	UpkeepSeconds float64 `json:"upkeep_seconds"`
	SavedSeconds  float64 `json:"saved_seconds"`
}

func (s Subject) summaries() Summaries {
	if s.Mirror == nil {
		return Summaries{List: []Summary{}}
	}
	totals := s.Mirror.Summaries().Totals()
	all := Summaries{[]Summary{}, totals.Bytes, totals.Hits, totals.Builds, totals.Drops}
	for _, r := range s.Mirror.Summaries().Reports() {
		all.List = append(all.List, Summary{r.Query, r.Groups, r.Bytes, r.Hits, r.Upkeep.Seconds(), r.TimeSaved.Seconds()})
	}
	return all
}
