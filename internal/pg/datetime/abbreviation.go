package datetime

import (
	_ "embed"
	"iter"
	"strings"
	"sync"
	"time"

	"github.com/yoda-proxy/yoda/internal/base/memo"
	"github.com/yoda-proxy/yoda/internal/base/tsv"
)

//go:embed abbreviations.tsv
var abbreviationsTSV string

// Rule gives the offsets that a zone's name, an abbreviation or a number stands for. The zero Rule is UTC.
type Rule struct {
	offset int
	zone   *time.Location
	// meanings lists, oldest first, what an abbreviation such as MSK has meant in its zone.
	meanings []meaning
}

type meaning struct {
	since  int64
	offset int
}

// FixedRule returns the rule of one offset.
func FixedRule(offset int) Rule { return Rule{offset: offset} }

// ZoneRule returns the rule of a zone.
func ZoneRule(zone *time.Location) Rule { return Rule{zone: zone} }

// Zone returns the zone whose history the rule depends on, or nil.
func (r Rule) Zone() *time.Location { return r.zone }

// WholeZone turns an abbreviation whose meaning has changed into the zone that defines it.
func (r Rule) WholeZone() Rule { return Rule{offset: r.offset, zone: r.zone} }

// OffsetAt returns the offset at a finite instant.
func (r Rule) OffsetAt(instant int64) int {
	switch {
	case r.zone == nil:
		return r.offset
	case len(r.meanings) == 0:
		return OffsetAt(r.zone, instant)
	}
	latest := r.meanings[0]
	for _, m := range r.meanings {
		if m.since <= instant {
			latest = m
		}
	}
	return latest.offset
}

// LocalOffset returns the offset of a finite wall-clock time.
func (r Rule) LocalOffset(local int64) int {
	switch {
	case r.zone == nil:
		return r.offset
	case len(r.meanings) == 0:
		return LocalOffset(r.zone, local)
	}
	return r.OffsetAt(FromLocal(r.zone, local))
}

// FindRule resolves the zone argument of AT TIME ZONE and its kin, in which abbreviations win over names.
func FindRule(name string) (Rule, error) {
	if rule := ruleNamed(name); rule != nil {
		return *rule, nil
	}
	return Rule{}, unknownZone(name)
}

var ruleNamed = memo.ByText(func(name string) *Rule {
	if found, known := abbreviations()[strings.ToLower(name)]; known {
		return new(found.rule())
	}
	if zone, known := LoadZone(name); known {
		return new(ZoneRule(zone))
	}
	return nil
})

type abbreviation struct {
	rule     func() Rule
	daylight bool
}

var abbreviations = sync.OnceValue(func() map[string]abbreviation {
	table := map[string]abbreviation{}
	for row := range tsv.Rows(abbreviationsTSV) {
		table[strings.ToLower(row[0])] = abbreviation{daylight: row.Bool(2), rule: sync.OnceValue(func() Rule {
			if zone, found := LoadZone(row[3]); found {
				return Rule{zone: zone, meanings: meaningsOf(row[0], zone)}
			}
			return FixedRule(row.Int(1))
		})}
	}
	return table
})

func meaningsOf(name string, zone *time.Location) []meaning {
	var meanings []meaning
	// Later changes only repeat a yearly rule.
	const lastYear = 2037
	for at := time.Unix(-1<<33, 0).In(zone); !at.IsZero() && at.Year() < lastYear; _, at = at.ZoneBounds() {
		if current, offset := at.Zone(); current == name {
			meanings = append(meanings, meaning{since: (at.Unix() - UnixEpochSeconds) * Second, offset: offset})
		}
	}
	return meanings
}

// ZoneState is a row of pg_timezone_names or pg_timezone_abbrevs.
type ZoneState struct {
	Name, Abbreviation string
	Offset             int
	Daylight           bool
}

// Zones lists the named zones as they stand at an instant.
func Zones(instant int64) iter.Seq[ZoneState] {
	return func(yield func(ZoneState) bool) {
		for row := range tsv.Rows(zonesTSV) {
			zone, found := LoadZone(row[0])
			if !found {
				continue
			}
			name, offset := ZoneAt(zone, instant)
			if !yield(ZoneState{Name: row[0], Abbreviation: name, Offset: offset, Daylight: goTime(zone, instant).IsDST()}) {
				return
			}
		}
	}
}

// Abbreviations lists the zone abbreviations as they stand at an instant.
func Abbreviations(instant int64) iter.Seq[ZoneState] {
	return func(yield func(ZoneState) bool) {
		for row := range tsv.Rows(abbreviationsTSV) {
			known := abbreviations()[strings.ToLower(row[0])]
			if !yield(ZoneState{Abbreviation: row[0], Offset: known.rule().OffsetAt(instant), Daylight: known.daylight}) {
				return
			}
		}
	}
}
