package datetime

import "strconv"

// AppendInterval appends an interval in one of the IntervalStyle forms.
func AppendInterval(dst []byte, v Interval, style IntervalStyle) []byte {
	switch style {
	case IntervalPostgresVerbose:
		return appendVerbose(dst, v)
	case IntervalSQLStandard:
		return appendSQLStandard(dst, v)
	case IntervalISO8601:
		return appendISO8601(dst, v)
	}
	return appendPostgres(dst, v)
}

// wholeFields returns the years, months, days, hours and minutes.
func (v Interval) wholeFields() [5]int64 {
	return [...]int64{int64(v.Months / 12), int64(v.Months % 12), int64(v.Days), v.Micros / Hour, v.Micros / Minute % 60}
}

var fieldNames = [...]string{" year", " mon", " day", " hour", " min"}

func appendCount(dst []byte, n int64, name string) []byte {
	dst = append(strconv.AppendInt(dst, n, 10), name...)
	if n != 1 {
		dst = append(dst, 's')
	}
	return dst
}

// appendDuration appends the size of micros as h:mm:ss.f.
func appendDuration(dst []byte, micros int64, hourWidth int) []byte {
	size := magnitude(micros)
	dst = append(AppendPadded(dst, int64(size/Hour), hourWidth), ':')
	dst = append(appendTwo(dst, int(size/Minute%60)), ':')
	return appendFraction(appendTwo(dst, int(size/Second%60)), int64(size%Second))
}

// appendSeconds appends less than a minute, with its sign.
func appendSeconds(dst []byte, micros int64) []byte {
	if micros < 0 {
		dst, micros = append(dst, '-'), -micros
	}
	return appendFraction(strconv.AppendInt(dst, micros/Second, 10), micros%Second)
}

func appendPostgres(dst []byte, v Interval) []byte {
	var previous int64
	separate := func(n int64) {
		if previous != 0 {
			dst = append(dst, ' ')
		}
		if previous < 0 && n > 0 {
			dst = append(dst, '+')
		}
		previous = n
	}
	fields := v.wholeFields()
	for i, n := range fields[:3] {
		if n != 0 {
			separate(n)
			dst = appendCount(dst, n, fieldNames[i])
		}
	}
	if previous != 0 && v.Micros == 0 {
		return dst
	}
	separate(v.Micros)
	if v.Micros < 0 {
		dst = append(dst, '-')
	}
	return appendDuration(dst, v.Micros, 2)
}

func appendVerbose(dst []byte, v Interval) []byte {
	if v == (Interval{}) {
		return append(dst, "@ 0"...)
	}
	// The first field's sign becomes "ago", and the others are relative to it.
	var direction int64
	relative := func(n int64) int64 {
		if direction == 0 {
			direction = max(-1, min(n, 1))
		}
		return n * direction
	}
	dst = append(dst, '@')
	for i, n := range v.wholeFields() {
		if n != 0 {
			dst = appendCount(append(dst, ' '), relative(n), fieldNames[i])
		}
	}
	if micros := v.Micros % Minute; micros != 0 {
		dst = append(appendSeconds(append(dst, ' '), relative(micros)), " sec"...)
		if magnitude(micros) != Second {
			dst = append(dst, 's')
		}
	}
	if direction < 0 {
		dst = append(dst, " ago"...)
	}
	return dst
}

func appendSQLStandard(dst []byte, v Interval) []byte {
	months, days := int64(v.Months), int64(v.Days)
	negative, positive := min(months, days, v.Micros) < 0, max(months, days, v.Micros) > 0
	yearMonth := func(dst []byte) []byte {
		dst = append(strconv.AppendUint(dst, magnitude(months)/12, 10), '-')
		return strconv.AppendUint(dst, magnitude(months)%12, 10)
	}
	sign := func(dst []byte, n int64) []byte {
		if n < 0 {
			return append(dst, '-')
		}
		return append(dst, '+')
	}
	switch {
	case !negative && !positive:
		return append(dst, '0')
	case negative && positive, months != 0 && (days != 0 || v.Micros != 0):
		// The standard has no such value, so every part gets its own sign.
		dst = append(yearMonth(sign(dst, months)), ' ')
		dst = append(strconv.AppendUint(sign(dst, days), magnitude(days), 10), ' ')
		return appendDuration(sign(dst, v.Micros), v.Micros, 1)
	case negative:
		dst = append(dst, '-')
	}
	if months != 0 {
		return yearMonth(dst)
	}
	if days != 0 {
		dst = append(strconv.AppendUint(dst, magnitude(days), 10), ' ')
	}
	return appendDuration(dst, v.Micros, 1)
}

func appendISO8601(dst []byte, v Interval) []byte {
	if v == (Interval{}) {
		return append(dst, "PT0S"...)
	}
	dst = append(dst, 'P')
	for i, n := range v.wholeFields() {
		designator := "YMDHM"[i]
		if designator == 'H' && v.Micros != 0 {
			dst = append(dst, 'T')
		}
		if n != 0 {
			dst = append(strconv.AppendInt(dst, n, 10), designator)
		}
	}
	if micros := v.Micros % Minute; micros != 0 {
		dst = append(appendSeconds(dst, micros), 'S')
	}
	return dst
}
