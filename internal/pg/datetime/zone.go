package datetime

import (
	_ "embed"
	"encoding/binary"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // for hosts that have no zone database

	"github.com/yoda-proxy/yoda/internal/base/tsv"
)

//go:generate ./generate.sh

//go:embed zones.tsv
var zonesTSV string

// namedZones loads each zone of the tz database, by its lower-case name, at most once.
var namedZones = sync.OnceValue(func() map[string]func() (*time.Location, error) {
	zones := map[string]func() (*time.Location, error){}
	for row := range tsv.Rows(zonesTSV) {
		zones[strings.ToLower(row[0])] = sync.OnceValues(func() (*time.Location, error) { return time.LoadLocation(row[0]) })
	}
	return zones
})

// LoadZone finds a zone by its name in any case, or builds it from a POSIX specification such as UTC+3.
func LoadZone(name string) (*time.Location, bool) {
	if load, found := namedZones()[strings.ToLower(name)]; found {
		zone, err := load()
		return zone, err == nil
	}
	return posixZone(strings.ToUpper(name))
}

const (
	maxPOSIXHours = 167
	maxZoneName   = 255

	posixName   = `(<[^>]*>|[^<\d,+-][^\d,+-]*)`
	posixOffset = `([+-]?\d+(?::\d+){0,2})`
	posixRule   = `,(?:J?\d+|M(?:[1-9]|1[0-2])\.[1-5]\.[0-6])(?:/[+-]?\d+(?::\d+){0,2})?`
)

var posixSpec = regexp.MustCompile(`^` + posixName + `?` + posixOffset + `(?:` + posixName + posixOffset + `?(` + posixRule + posixRule + `)?)?$`)

// posixZone builds a zone file that has no history, only a rule.
func posixZone(spec string) (*time.Location, bool) {
	parts := posixSpec.FindStringSubmatch(spec)
	if parts == nil || len(spec) > maxZoneName {
		return nil, false
	}
	standard, daylight := strings.Trim(parts[1], "<>"), strings.Trim(parts[3], "<>")
	west, standardOK := posixSeconds(parts[2])
	if _, daylightOK := posixSeconds(parts[4]); !standardOK || !daylightOK {
		return nil, false
	}
	rule := ""
	if daylight != "" {
		rule = "<" + standard + ">" + parts[2] + "<" + daylight + ">" + parts[4] + parts[5]
	}
	var file []byte
	for range 2 { // the 32-bit and 64-bit sections, which are alike without transitions
		file = append(append(file, "TZif2"...), make([]byte, 15+4*4)...)
		file = binary.BigEndian.AppendUint32(file, 1)
		file = binary.BigEndian.AppendUint32(file, uint32(len(standard)+1))
		file = binary.BigEndian.AppendUint32(file, uint32(-west))
		file = append(append(append(file, 0, 0), standard...), 0)
	}
	zone, err := time.LoadLocationFromTZData(spec, append(file, "\n"+rule+"\n"...))
	return zone, err == nil
}

func posixSeconds(offset string) (seconds int, ok bool) {
	if offset == "" {
		return 0, true
	}
	for i, part := range strings.Split(strings.TrimLeft(offset, "+-"), ":") {
		n, err := strconv.Atoi(part)
		if err != nil || n > [...]int{maxPOSIXHours, 59, 60}[i] {
			return 0, false
		}
		seconds += n * [...]int{3600, 60, 1}[i]
	}
	if offset[0] == '-' {
		seconds = -seconds
	}
	return seconds, true
}

func goTime(zone *time.Location, instant int64) time.Time {
	seconds, _ := FloorDiv(instant, Second)
	return time.Unix(seconds+UnixEpochSeconds, 0).In(zone)
}

// ZoneAt returns the abbreviation and the offset in force at a finite instant.
func ZoneAt(zone *time.Location, instant int64) (abbreviation string, offset int) {
	if zone == time.UTC {
		return "UTC", 0
	}
	return goTime(zone, instant).Zone()
}

// OffsetAt returns the offset in force at a finite instant.
func OffsetAt(zone *time.Location, instant int64) int {
	_, offset := ZoneAt(zone, instant)
	return offset
}

// LocalOffset returns the offset that a wall-clock time has. A time that occurred twice gets the offset from
// after the change, and one that was skipped the offset from before it.
func LocalOffset(zone *time.Location, local int64) int {
	before, after := OffsetAt(zone, local-Day), OffsetAt(zone, local+Day)
	if before == after || OffsetAt(zone, local-int64(after)*Second) == after {
		return after
	}
	return before
}

// ToLocal returns the wall-clock time of a finite instant.
func ToLocal(zone *time.Location, instant int64) int64 {
	return instant + int64(OffsetAt(zone, instant))*Second
}

// FromLocal returns the instant of a finite wall-clock time.
func FromLocal(zone *time.Location, local int64) int64 {
	return local - int64(LocalOffset(zone, local))*Second
}

// neverChanges reports whether a zone has had one offset throughout.
func neverChanges(zone *time.Location) bool {
	start, end := goTime(zone, 0).ZoneBounds()
	return start.IsZero() && end.IsZero()
}
