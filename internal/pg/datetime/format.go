package datetime

import (
	"strconv"
	"time"
)

// AppendPadded appends a number that is not negative, with zeros in front up to width.
func AppendPadded(dst []byte, n int64, width int) []byte {
	for limit := int64(10); width > 1; width, limit = width-1, limit*10 {
		if n < limit {
			dst = append(dst, '0')
		}
	}
	return strconv.AppendInt(dst, n, 10)
}

func appendTwo(dst []byte, n int) []byte { return append(dst, byte('0'+n/10), byte('0'+n%10)) }

// appendFraction appends a part of a second, if there is one, without trailing zeros.
func appendFraction(dst []byte, micro int64) []byte {
	if micro == 0 {
		return dst
	}
	n := int(micro)
	dst = appendTwo(appendTwo(appendTwo(append(dst, '.'), n/10000), n/100%100), n%100)
	for dst[len(dst)-1] == '0' {
		dst = dst[:len(dst)-1]
	}
	return dst
}

// AppendTime appends a time of day.
func AppendTime(dst []byte, clock int64) []byte {
	hour, minute, second, micro := SplitClock(clock)
	dst = append(appendTwo(dst, int(hour)), ':')
	dst = append(appendTwo(dst, int(minute)), ':')
	return appendFraction(appendTwo(dst, int(second)), micro)
}

// AppendTimeTZ appends a time with time zone.
func AppendTimeTZ(dst []byte, t TimeTZ) []byte {
	return AppendOffset(AppendTime(dst, t.Clock), t.Offset)
}

// AppendOffset appends a zone offset, with minutes and seconds only where it has them.
func AppendOffset(dst []byte, offset int) []byte { return appendOffset(dst, offset, false) }

func appendOffset(dst []byte, offset int, alwaysMinutes bool) []byte {
	sign := byte('+')
	if offset < 0 {
		sign, offset = '-', -offset
	}
	dst = AppendPadded(append(dst, sign), int64(offset/3600), 2)
	if alwaysMinutes || offset%3600 != 0 {
		dst = appendTwo(append(dst, ':'), offset/60%60)
	}
	if offset%60 != 0 {
		dst = appendTwo(append(dst, ':'), offset%60)
	}
	return dst
}

func appendInfinity(dst []byte, sign int64) []byte {
	if sign < 0 {
		dst = append(dst, '-')
	}
	return append(dst, "infinity"...)
}

func appendYear(dst []byte, c Civil) []byte {
	year, _ := c.EraYear()
	if year > 9999 {
		return strconv.AppendInt(dst, int64(year), 10)
	}
	return appendTwo(appendTwo(dst, year/100), year%100)
}

func appendEra(dst []byte, c Civil) []byte {
	if c.Year <= 0 {
		return append(dst, " BC"...)
	}
	return dst
}

func appendCivil(dst []byte, c Civil, style Style, order Order) []byte {
	if style == StyleISO {
		return appendTwo(append(appendTwo(append(appendYear(dst, c), '-'), c.Month), '-'), c.Day)
	}
	first, second := c.Month, c.Day
	if style == StyleGerman || order == OrderDMY {
		first, second = second, first
	}
	separator := [...]byte{StyleSQL: '/', StylePostgres: '-', StyleGerman: '.'}[style]
	return appendYear(append(appendTwo(append(appendTwo(dst, first), separator), second), separator), c)
}

// AppendDate appends a date.
func AppendDate(dst []byte, date int64, settings Settings) []byte {
	if InfiniteDate(date) {
		return appendInfinity(dst, date)
	}
	c := CivilOf(date)
	return appendEra(appendCivil(dst, c, settings.Style, settings.Order), c)
}

// appendLocal appends a wall-clock time, up to where the zone and the era go.
func appendLocal(dst []byte, local int64, settings Settings) ([]byte, Civil) {
	date, clock := Split(local)
	c := CivilOf(date)
	if settings.Style != StylePostgres {
		return AppendTime(append(appendCivil(dst, c, settings.Style, settings.Order), ' '), clock), c
	}
	dst = append(append(dst, DayNames[Weekday(date)][:3]...), ' ')
	if month := MonthNames[c.Month-1][:3]; settings.Order == OrderDMY {
		dst = append(append(appendTwo(dst, c.Day), ' '), month...)
	} else {
		dst = appendTwo(append(append(dst, month...), ' '), c.Day)
	}
	return appendYear(append(AppendTime(append(dst, ' '), clock), ' '), c), c
}

// AppendTimestamp appends a timestamp without time zone.
func AppendTimestamp(dst []byte, timestamp int64, settings Settings) []byte {
	if Infinite(timestamp) {
		return appendInfinity(dst, timestamp)
	}
	return appendEra(appendLocal(dst, timestamp, settings))
}

// AppendTimestampTZ appends an instant as it reads in the session's zone.
func AppendTimestampTZ(dst []byte, instant int64, settings Settings) []byte {
	if Infinite(instant) {
		return appendInfinity(dst, instant)
	}
	name, offset := ZoneAt(settings.Zone, instant)
	dst, c := appendLocal(dst, instant+int64(offset)*Second, settings)
	if settings.Style == StyleISO {
		return appendEra(AppendOffset(dst, offset), c)
	}
	const longestShown = 10
	return appendEra(append(append(dst, ' '), name[:min(len(name), longestShown)]...), c)
}

// AppendXSD appends a timestamp as JSON holds it: ISO 8601 with a T. zone is nil for one without time zone.
func AppendXSD(dst []byte, timestamp int64, zone *time.Location) []byte {
	if Infinite(timestamp) {
		return appendInfinity(dst, timestamp)
	}
	offset := 0
	if zone != nil {
		offset = OffsetAt(zone, timestamp)
	}
	date, clock := Split(timestamp + int64(offset)*Second)
	c := CivilOf(date)
	dst = AppendTime(append(appendCivil(dst, c, StyleISO, OrderYMD), 'T'), clock)
	if zone != nil {
		dst = appendOffset(dst, offset, true)
	}
	return appendEra(dst, c)
}
