package datetime

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

// Style is the output half of the DateStyle setting.
type Style uint8

// The date output styles.
const (
	StyleISO Style = iota
	StyleSQL
	StylePostgres
	StyleGerman
)

func (s Style) String() string { return [...]string{"ISO", "SQL", "Postgres", "German"}[s] }

// Order is the field-order half of the DateStyle setting.
type Order uint8

// The field orders.
const (
	OrderMDY Order = iota
	OrderDMY
	OrderYMD
)

func (o Order) String() string { return [...]string{"MDY", "DMY", "YMD"}[o] }

// IntervalStyle is the IntervalStyle setting.
type IntervalStyle uint8

// The interval output styles.
const (
	IntervalPostgres IntervalStyle = iota
	IntervalPostgresVerbose
	IntervalSQLStandard
	IntervalISO8601
)

var intervalStyleNames = []string{"postgres", "postgres_verbose", "sql_standard", "iso_8601"}

func (s IntervalStyle) String() string { return intervalStyleNames[s] }

// Settings is the session state on which the text of dates and times depends.
type Settings struct {
	Zone  *time.Location
	Style Style
	Order Order
	// Now is the instant that "now" and "today" refer to.
	Now int64
}

func invalidSetting(name, value string) *pgerr.Error {
	return pgerr.New(codes.InvalidParameterValue, `invalid value for parameter "%s": "%s"`, name, value)
}

// ParseIntervalStyle reads a value of the IntervalStyle setting. SHOW prints the result's String.
func ParseIntervalStyle(value string) (IntervalStyle, error) {
	index := slices.Index(intervalStyleNames, strings.ToLower(value))
	if index < 0 {
		return 0, invalidSetting("IntervalStyle", value).WithHint("Available values: %s.", strings.Join(intervalStyleNames, ", "))
	}
	return IntervalStyle(index), nil
}

// ShowDateStyle spells the DateStyle setting as SHOW does.
func ShowDateStyle(style Style, order Order) string { return style.String() + ", " + order.String() }

// ParseDateStyle reads a value of the DateStyle setting. A half that it does not name stays as given.
func ParseDateStyle(value string, style Style, order Order) (Style, Order, error) {
	if strings.TrimSpace(value) == "" {
		return style, order, nil
	}
	var styles []Style
	var orders []Order
	for word := range strings.SplitSeq(value, ",") {
		word = strings.ToLower(strings.Trim(strings.TrimSpace(word), `"`))
		switch {
		case word == "" || strings.ContainsAny(word, " \t\n"):
			return 0, 0, invalidSetting("DateStyle", value).WithDetail("List syntax is invalid.")
		case word == "iso":
			styles = append(styles, StyleISO)
		case word == "sql":
			styles = append(styles, StyleSQL)
		case strings.HasPrefix(word, "postgres"):
			styles = append(styles, StylePostgres)
		case word == "german":
			styles, order = append(styles, StyleGerman), OrderDMY
		case word == "ymd":
			orders = append(orders, OrderYMD)
		case word == "dmy" || strings.HasPrefix(word, "euro"):
			orders = append(orders, OrderDMY)
		case word == "mdy" || word == "us" || strings.HasPrefix(word, "noneuro"):
			orders = append(orders, OrderMDY)
		case word == "default":
			style, order = StyleISO, OrderMDY
		default:
			return 0, 0, invalidSetting("DateStyle", value).WithDetail(`Unrecognized key word: "%s".`, word)
		}
	}
	styles, orders = slices.Compact(styles), slices.Compact(orders)
	if len(styles) > 1 || len(orders) > 1 {
		return 0, 0, invalidSetting("DateStyle", value).WithDetail(`Conflicting "datestyle" specifications.`)
	}
	return append(styles, style)[0], append(orders, order)[0], nil
}

// ParseTimeZone reads a value of the TimeZone setting: a zone's name, a POSIX specification, a number of hours
// east, or INTERVAL '...'. SHOW prints the result's String.
func ParseTimeZone(value string) (*time.Location, error) {
	invalid := invalidSetting("TimeZone", value)
	var east float64
	if rest, isInterval := strings.CutPrefix(strings.ToLower(value), "interval"); isInterval {
		parts := strings.Split(strings.TrimLeft(rest, " \t\n"), "'")
		if len(parts) != 3 || parts[0] != "" || parts[2] != "" {
			return nil, invalid
		}
		interval, err := ParseInterval(parts[1], NoModifier, IntervalPostgres)
		switch {
		case err != nil:
			return nil, err
		case interval.Months != 0:
			return nil, invalid.WithDetail("Cannot specify months in time zone interval.")
		case interval.Days != 0:
			return nil, invalid.WithDetail("Cannot specify days in time zone interval.")
		}
		east = float64(interval.Micros / Second)
	} else if hours, err := strconv.ParseFloat(strings.TrimLeft(value, " "), 64); err == nil {
		east = hours * 3600
	} else if zone, found := LoadZone(value); found {
		return zone, nil
	} else {
		return nil, invalid
	}
	if !(math.Abs(east) < (maxPOSIXHours+1)*3600) {
		return nil, invalid.WithDetail("UTC timezone offset is out of range.")
	}
	offset := AppendOffset(nil, int(east))
	westward := "+"
	if offset[0] == '+' {
		westward = "-"
	}
	zone, _ := LoadZone(fmt.Sprintf("<%s>%s%s", offset, westward, offset[1:]))
	return zone, nil
}
