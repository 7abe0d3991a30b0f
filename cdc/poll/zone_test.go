package poll

import (
	"testing"
	"time"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/datetime"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/temporal"
)

func TestRowsStampedWhileTheClocksChangeAreFoundAndDated(t *testing.T) {
	column := &catalog.Column{Num: 1, Type: pgtypes.Timestamp}
	for name, days := range map[string][]string{"America/New_York": {"2024-03-10", "2024-11-03"}, "Europe/Berlin": {"2024-03-31", "2024-10-27"}} {
		zone, _ := datetime.LoadZone(name)
		p := &pass{reader: reader{layout: &layout{description: &description{zones: zones{1: zone}}}}}
		for _, day := range days {
			start, _ := time.Parse(time.DateOnly, day)
			for now := start.Add(-4 * time.Hour); now.Before(start.Add(12 * time.Hour)); now = now.Add(7 * time.Minute) {
				p.now = temporal.At(now)
				stamp := now.In(zone).Format(time.DateTime)
				if at, _ := p.instant(column, literal("'"+stamp+"'")); at != p.now {
					t.Errorf("%s in %s, written at %s, is dated %s", stamp, name, now, at)
				}
				stored, _ := p.unit.instant(stamp)
				for _, seen := range []time.Duration{time.Second, 20 * time.Minute, 2 * time.Hour} {
					if bound := p.zones.bound(column, temporal.At(now.Add(-seen))); stored <= bound {
						t.Errorf("%s in %s is not past the cursor of %s before, %s", stamp, name, seen, bound)
					}
				}
			}
		}
	}
}
