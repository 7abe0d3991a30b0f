package litecodec

import (
	"math"
	"strings"
	"time"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// Years 1 to 9999 are spelled as in ISO 8601. So that all spellings sort bytewise between "-infinity" and
// "infinity", earlier years are counted up to 9999 after one mark, and later ones have seven digits after another.
const (
	earlyMark   = '/'
	lateMark    = 'Y'
	lastISOYear = 9999

	secondsPerDay   = 86400
	microsPerSecond = 1_000_000
	microsPerDay    = secondsPerDay * microsPerSecond
)

func infinities(oid pgtypes.OID) (past, future int64) {
	if oid == pgtypes.DateOID {
		return pgtypes.DateNegInfinity, pgtypes.DateInfinity
	}
	return pgtypes.TimestampNegInfinity, pgtypes.TimestampInfinity
}

func formatTemporal(oid pgtypes.OID, n int64) string {
	var buffer [32]byte
	switch past, future := infinities(oid); {
	case n == past:
		return "-infinity"
	case n == future:
		return "infinity"
	case oid == pgtypes.DateOID:
		return string(appendDate(buffer[:0], n))
	case oid == pgtypes.TimeOID:
		return string(appendTime(buffer[:0], n))
	}
	days, micros := splitDays(n)
	return string(appendTime(append(appendDate(buffer[:0], days), ' '), micros))
}

func splitDays(timestamp int64) (days, micros int64) {
	days, micros = timestamp/microsPerDay, timestamp%microsPerDay
	if micros < 0 {
		return days - 1, micros + microsPerDay
	}
	return days, micros
}

func appendDigits(dst []byte, n int64, width int) []byte {
	dst = append(dst, "0000000"[:width]...)
	for at := len(dst) - 1; n > 0; at, n = at-1, n/10 {
		dst[at] = byte('0' + n%10)
	}
	return dst
}

func appendDate(dst []byte, days int64) []byte {
	year, month, day := time.Unix((days+pgtypes.EpochDays)*secondsPerDay, 0).UTC().Date()
	switch {
	case year < 1:
		dst = appendDigits(append(dst, earlyMark), int64(lastISOYear+year), 4)
	case year > lastISOYear:
		dst = appendDigits(append(dst, lateMark), int64(year), 7)
	default:
		dst = appendDigits(dst, int64(year), 4)
	}
	dst = appendDigits(append(dst, '-'), int64(month), 2)
	return appendDigits(append(dst, '-'), int64(day), 2)
}

func appendTime(dst []byte, micros int64) []byte {
	seconds, fraction := micros/microsPerSecond, micros%microsPerSecond
	dst = appendDigits(dst, seconds/3600, 2)
	dst = appendDigits(append(dst, ':'), seconds/60%60, 2)
	dst = appendDigits(append(dst, ':'), seconds%60, 2)
	if fraction == 0 {
		return dst
	}
	width := 6
	for ; fraction%10 == 0; fraction /= 10 {
		width--
	}
	return appendDigits(append(dst, '.'), fraction, width)
}

// scanner reads fixed-width fields, and remembers whether any was malformed.
type scanner struct {
	rest string
	bad  bool
}

func (s *scanner) accept(c byte) bool {
	if s.rest == "" || s.rest[0] != c {
		return false
	}
	s.rest = s.rest[1:]
	return true
}

func (s *scanner) digits(width int) (n int64) {
	if len(s.rest) < width || !isDigits(s.rest[:width]) {
		s.bad = true
		return 0
	}
	for i := range width {
		n = n*10 + int64(s.rest[i]-'0')
	}
	s.rest = s.rest[width:]
	return n
}

// field reads a separator and two digits that lie between low and high.
func (s *scanner) field(separator byte, low, high int64) int64 {
	separated, n := s.accept(separator), s.digits(2)
	s.bad = s.bad || !separated || n < low || n > high
	return n
}

func (s *scanner) date() (days int64) {
	var year int64
	switch {
	case s.accept(earlyMark):
		year = s.digits(4) - lastISOYear
	case s.accept(lateMark):
		year = s.digits(7)
	default:
		year = s.digits(4)
		s.bad = s.bad || year == 0
	}
	month, day := s.field('-', 1, 12), s.field('-', 1, 31)
	midnight := time.Date(int(year), time.Month(month), int(day), 0, 0, 0, 0, time.UTC)
	s.bad = s.bad || day > 28 && midnight.Day() != int(day)
	return midnight.Unix()/secondsPerDay - pgtypes.EpochDays
}

func (s *scanner) time() (micros int64) {
	micros = (s.digits(2)*3600 + s.field(':', 0, 59)*60 + s.field(':', 0, 59)) * microsPerSecond
	if s.accept('.') {
		width := min(len(strings.TrimSuffix(s.rest, "Z")), 6)
		micros += s.digits(width) * int64(math.Pow10(6-width))
	}
	s.bad = s.bad || micros > microsPerDay
	return micros
}

func parseTemporal(oid pgtypes.OID, text string) (n int64, valid bool) {
	s := scanner{rest: text}
	switch past, future := infinities(oid); {
	case oid == pgtypes.TimeOID:
		n = s.time()
	case text == "-infinity":
		return past, true
	case text == "infinity":
		return future, true
	case oid == pgtypes.DateOID:
		n = s.date()
	default:
		n = s.date() * microsPerDay
		if s.accept(' ') || s.accept('T') {
			n += s.time()
			s.accept('Z')
		}
	}
	return n, !s.bad && s.rest == ""
}

// loadTemporalText reads other programs' spellings. As in SQLite's own functions, a zone offset converts to UTC.
func loadTemporalText(t pgtypes.Type, text string) (pgtypes.Value, error) {
	const compactDate = len("20240131")
	switch {
	case !strings.ContainsAny(text, "0123456789"):
		// Words such as "now" name no fixed instant.
		return pgtypes.Null, pgerr.New(codes.InvalidDatetimeFormat, "it is not a date or time")
	case t.OID != pgtypes.TimeOID && len(text) > compactDate && isDigits(text):
		return pgtypes.Null, errNumberAsTime
	case t.OID == pgtypes.TimestampOID:
		t.OID = pgtypes.TimestampTZOID
	}
	return pgtypes.Parse(pgtypes.Canonical, t, text)
}

// A number may count seconds, milliseconds or Julian days, and its size does not tell which.
var errNumberAsTime = pgerr.New(codes.InvalidDatetimeFormat, "it is a number, whose unit is not known; store it as text, as SQLite's datetime(x, 'unixepoch') gives")
