package poll

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/temporal"
)

// unit is what an epoch number counts. Zero tells it by the number's magnitude.
type unit time.Duration

var unitsByName = map[string]unit{
	"seconds": unit(time.Second), "milliseconds": unit(time.Millisecond), "microseconds": unit(time.Microsecond),
}

// firstMillisecond is the least number that is not taken for seconds. Each finer unit starts a thousand times higher.
const firstMillisecond int64 = 1e11

var (
	unixEpoch = temporal.At(time.Unix(0, 0))
	// Times outside these are taken for mistakes.
	earliest = temporal.At(time.Date(1, 1, 1, 0, 0, 0, 0, time.UTC))
	latest   = temporal.At(time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC))
)

func timeOf(at temporal.Instant) time.Time { return time.UnixMicro(int64(at - unixEpoch)).UTC() }

// of returns the unit in which a number counts.
func (u unit) of(number int64) unit {
	if u != 0 {
		return u
	}
	u = unit(time.Second)
	for limit := firstMillisecond; number >= limit && u > unit(time.Nanosecond); limit *= 1000 {
		u /= 1000
	}
	return u
}

// count returns the epoch number of an instant, rounded down.
func (u unit) count(at temporal.Instant) int64 {
	micros := int64(at - unixEpoch)
	if u == unit(time.Nanosecond) {
		const limit = 1<<63/1000 - 1
		return min(max(micros, -limit), limit) * 1000
	}
	size := time.Duration(u).Microseconds()
	return (micros - (micros%size+size)%size) / size
}

// literal is a value as the source would spell it in SQL. Only the source makes them, so they are safe to send back.
type literal string

const null literal = "NULL"

func (l literal) isQuoted() bool { return strings.HasPrefix(string(l), "'") }
func (l literal) text() string   { return strings.Trim(string(l), "'") }

// splitNumber reads a decimal number.
func splitNumber(text string) (whole int64, fraction float64, isNumber bool) {
	if strings.ContainsAny(text, "eE") {
		number, err := strconv.ParseFloat(text, 64)
		if err != nil {
			return 0, 0, false
		}
		text = strconv.FormatFloat(number, 'f', -1, 64)
	}
	digits, decimals, hasPoint := strings.Cut(text, ".")
	whole, err := strconv.ParseInt(digits, 10, 64)
	if err == nil && hasPoint {
		if fraction, err = strconv.ParseFloat("0."+decimals, 64); strings.HasPrefix(digits, "-") {
			fraction = -fraction
		}
	}
	return whole, fraction, err == nil
}

// goSuffix is the zone's name and the monotonic reading that Go's Time.String puts after the offset.
var goSuffix = regexp.MustCompile(`( [-+]\d{4}) \S+( m=\S+)?$`)

// instant reads a timestamp, or an epoch number. One without a zone is in UTC.
func (u unit) instant(text string) (at temporal.Instant, readable bool) {
	if whole, fraction, isNumber := splitNumber(text); isNumber {
		return u.of(whole).fromNumber(whole, fraction)
	}
	// Words such as "now" and "infinity" name no time at which a row changed.
	if !strings.ContainsAny(text, "0123456789") {
		return 0, false
	}
	v, err := pgtypes.Parse(pgtypes.Canonical, pgtypes.TimestampTZ, text)
	if err != nil {
		v, err = pgtypes.Parse(pgtypes.Canonical, pgtypes.TimestampTZ, goSuffix.ReplaceAllString(text, "$1"))
	}
	at = temporal.Instant(v.Int())
	return at, err == nil && at >= earliest && at <= latest
}

func (u unit) fromNumber(whole int64, fraction float64) (at temporal.Instant, readable bool) {
	if u == unit(time.Nanosecond) {
		return unixEpoch + temporal.Instant(whole/1000), true
	}
	size := time.Duration(u).Microseconds()
	part := time.Duration(fraction * float64(u)).Round(time.Microsecond)
	return unixEpoch + temporal.Instant(whole*size+part.Microseconds()), whole >= u.count(earliest) && whole <= u.count(latest)
}

// span is the least and the greatest value of a column, in the source's order.
type span struct{ low, high literal }

// filter picks the rows that are later than some instant, and may pick more. Start is the part that an index can use.
type filter struct{ start, exact string }

// numbersAfter filters a column of epoch numbers.
func (u unit) numbersAfter(column string, values span, after temporal.Instant) filter {
	low, _, lowIsNumber := splitNumber(values.low.text())
	high, _, highIsNumber := splitNumber(values.high.text())
	if lowIsNumber && highIsNumber && u.of(low) == u.of(high) {
		return filter{start: fmt.Sprintf("%s > %d", column, u.of(low).count(after))}
	}
	return filter{exact: u.numberIsAfter(column, after)}
}

// numberIsAfter spells the test for a number of any magnitude.
func (u unit) numberIsAfter(number string, after temporal.Instant) string {
	sql := "CASE"
	for limit := firstMillisecond; limit <= firstMillisecond*1e6; limit *= 1000 {
		sql += fmt.Sprintf(" WHEN %s < %d THEN %[1]s > %[3]d", number, limit, u.of(limit-1).count(after))
	}
	return sql + fmt.Sprintf(" ELSE %s > %d END", number, u.of(firstMillisecond*1e6).count(after))
}

var isoDate = regexp.MustCompile(`^'\d{4}-\d\d-\d\d`)

// textStart bounds a column of ISO timestamps. Spellings and offsets vary, so only their dates sort as times do.
func textStart(column string, values span, after temporal.Instant) string {
	if !isoDate.MatchString(string(values.low)) || !isoDate.MatchString(string(values.high)) {
		return ""
	}
	const widestOffset = 16 * time.Hour
	return column + " >= '" + timeOf(after).Add(-widestOffset).Format(time.DateOnly) + "'"
}
