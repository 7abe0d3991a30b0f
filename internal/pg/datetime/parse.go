package datetime

import "github.com/yoda-proxy/yoda/internal/pg/pgerr"

// The bytes that Postgres sets aside for each type's tokens. Longer input is a syntax error.
const (
	dateRoom      = 129
	timestampRoom = 153
	intervalRoom  = 256
)

// ParseDate reads a date.
func ParseDate(text string, settings Settings) (int64, error) {
	if date, ok := isoDate(text); ok && len(text) == isoDateLength {
		return date, nil
	}
	r, err := read(text, settings, false, dateRoom)
	if err != nil {
		return 0, inputError(err, "date", text)
	}
	if r.special != 0 {
		return [...]int64{specialEpoch: -UnixEpochDays, specialInfinity: DateInfinity, specialNegInfinity: DateNegInfinity}[r.special], nil
	}
	if date := r.civil.Date(); ValidDate(date) {
		return date, nil
	}
	return 0, TextOutOfRange("date", text)
}

// ParseTimestamp reads a timestamp without time zone. A zone in the text is checked and ignored.
func ParseTimestamp(text string, settings Settings) (int64, error) {
	if local, _, _, ok := isoTimestamp(text); ok {
		return local, nil
	}
	return readTimestamp(text, settings, "timestamp", false)
}

// ParseTimestampTZ reads an instant.
func ParseTimestampTZ(text string, settings Settings) (int64, error) {
	local, offset, zoned, ok := isoTimestamp(text)
	switch {
	case !ok:
		return readTimestamp(text, settings, "timestamp with time zone", true)
	case zoned:
		return local - int64(offset)*Second, nil
	}
	return FromLocal(settings.Zone, local), nil
}

func readTimestamp(text string, settings Settings, typeName string, zoned bool) (int64, error) {
	r, err := read(text, settings, false, timestampRoom)
	if err != nil {
		return 0, inputError(err, typeName, text)
	}
	if r.special != 0 {
		return [...]int64{specialEpoch: -UnixEpochDays * Day, specialInfinity: Infinity, specialNegInfinity: NegInfinity}[r.special], nil
	}
	timestamp, ok := Join(r.civil.Date(), r.clock.micros())
	if ok && zoned {
		timestamp -= int64(r.rule.LocalOffset(timestamp-r.clock.micro)) * Second
	}
	if !ok || !ValidTimestamp(timestamp) {
		return 0, TextOutOfRange("timestamp", text)
	}
	return timestamp, nil
}

// ParseTime reads a time of day.
func ParseTime(text string, settings Settings) (int64, error) {
	if clock, rest, ok := isoClock(text); ok && rest == "" {
		return clock, nil
	}
	r, err := read(text, settings, true, dateRoom)
	if err != nil {
		return 0, inputError(err, "time", text)
	}
	return r.clock.micros(), nil
}

// TimeTZ is a time of day with a zone offset.
type TimeTZ struct {
	Clock  int64
	Offset int
}

// UTC returns the time at Greenwich, which may lie outside the day.
func (t TimeTZ) UTC() int64 { return t.Clock - int64(t.Offset)*Second }

// ParseTimeTZ reads a time with time zone.
func ParseTimeTZ(text string, settings Settings) (TimeTZ, error) {
	if clock, rest, ok := isoClock(text); ok {
		if offset, ok := isoOffset(rest); ok {
			return TimeTZ{clock, offset}, nil
		}
	}
	r, err := read(text, settings, true, dateRoom)
	if err != nil {
		return TimeTZ{}, inputError(err, "time with time zone", text)
	}
	local, _ := Join(r.civil.Date(), r.clock.micros())
	offset := r.rule.LocalOffset(local)
	// Postgres takes these from a POSIX zone, and then cannot read what it prints. A stored value must be readable.
	if max(offset, -offset) >= 16*60*60 {
		return TimeTZ{}, pgerr.Unsupported("a time with an offset of 16 hours or more")
	}
	return TimeTZ{r.clock.micros(), offset}, nil
}

// TimeTZOf reads back what AppendTimeTZ wrote, whose offset may be larger than input allows.
func TimeTZOf(canonical string) TimeTZ {
	clock, rest, _ := isoClock(canonical)
	offset, _ := posixSeconds(rest)
	return TimeTZ{clock, offset}
}

// The functions below read plain ISO 8601 without allocating. Whatever they decline goes to the full parser.

const isoDateLength = len("2006-01-02")

// twoDigits returns the number at text[at:], or one too large for any field.
func twoDigits(text string, at int) int {
	tens, ones := text[at]-'0', text[at+1]-'0'
	if tens > 9 || ones > 9 {
		return 1 << 20
	}
	return int(tens)*10 + int(ones)
}

func isoDate(text string) (date int64, ok bool) {
	if len(text) < isoDateLength || text[4] != '-' || text[7] != '-' {
		return 0, false
	}
	c := Civil{twoDigits(text, 0)*100 + twoDigits(text, 2), twoDigits(text, 5), twoDigits(text, 8)}
	if c.Year < 1 || c.Year > 9999 || !c.Valid() {
		return 0, false
	}
	return c.Date(), true
}

func isoClock(text string) (clock int64, rest string, ok bool) {
	if len(text) < len("15:04:05") || text[2] != ':' || text[5] != ':' {
		return 0, "", false
	}
	minute, second := twoDigits(text, 3), twoDigits(text, 6)
	clock, rest = int64(twoDigits(text, 0)*3600+minute*60+second)*Second, text[8:]
	if len(rest) > 1 && rest[0] == '.' && isDigit(rest[1]) {
		rest = rest[1:]
		for unit := int64(Second / 10); unit > 0 && rest != "" && isDigit(rest[0]); unit /= 10 {
			clock, rest = clock+int64(rest[0]-'0')*unit, rest[1:]
		}
	}
	return clock, rest, minute < 60 && second < 60 && clock <= Day
}

func isoOffset(text string) (offset int, ok bool) {
	minutes := 0
	switch {
	case text == "Z":
		return 0, true
	case len(text) == len("+07:00") && text[3] == ':':
		minutes = twoDigits(text, 4)
	case len(text) != len("+07"):
		return 0, false
	}
	hours := twoDigits(text, 1)
	offset, ok = hours*3600+minutes*60, hours <= MaxOffsetHours && minutes < 60
	if text[0] == '-' {
		return -offset, ok
	}
	return offset, ok && text[0] == '+'
}

func isoTimestamp(text string) (local int64, offset int, zoned, ok bool) {
	date, ok := isoDate(text)
	if !ok || len(text) == isoDateLength {
		return date * Day, 0, false, ok
	}
	clock, rest, ok := isoClock(text[isoDateLength+1:])
	ok = ok && (text[isoDateLength] == ' ' || text[isoDateLength] == 'T')
	if ok && rest != "" {
		offset, ok = isoOffset(rest)
	}
	return date*Day + clock, offset, rest != "", ok
}
