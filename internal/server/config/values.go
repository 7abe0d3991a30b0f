package config

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Duration is a length of time such as "500ms", "1h30m" or "90d".
type Duration string

func (d Duration) parse() (time.Duration, error) {
	text, unit := strings.ReplaceAll(string(d), " ", ""), time.Duration(1)
	if days, inDays := strings.CutSuffix(text, "d"); inDays {
		text, unit = days+"h", 24
	}
	parsed, err := time.ParseDuration(text)
	if err != nil || parsed < 0 || parsed*unit/unit != parsed {
		return 0, fmt.Errorf(`is %q, which is not a duration such as "500ms", "5s" or "30d"`, string(d))
	}
	return parsed * unit, nil
}

func (d Duration) check() error {
	if d == "" {
		return nil
	}
	_, err := d.parse()
	return err
}

// Or returns the duration, or fallback if none was set.
func (d Duration) Or(fallback time.Duration) time.Duration {
	if parsed, err := d.parse(); err == nil {
		return parsed
	}
	return fallback
}

// Size is an amount of memory such as "512MB" or "2GB". Units count in 1024s, as in Postgres.
type Size string

// Bytes returns the size, or zero if none was set.
func (s Size) Bytes() int64 {
	text := strings.Replace(strings.ToUpper(strings.ReplaceAll(string(s), " ", "")), "IB", "B", 1)
	for i, unit := range []string{"KB", "MB", "GB", "TB"} {
		if digits, hasUnit := strings.CutSuffix(text, unit); hasUnit {
			if n, err := strconv.ParseFloat(digits, 64); err == nil && n > 0 && n < 1<<20 {
				return int64(n * float64(int64(1)<<(10*(i+1))))
			}
		}
	}
	return 0
}

func (s Size) check() error {
	if s != "" && s.Bytes() == 0 {
		return fmt.Errorf(`is %q, which is not a size such as "512MB" or "2GB"`, string(s))
	}
	return nil
}

func isURL(path string) bool { return strings.Contains(path, "://") }
