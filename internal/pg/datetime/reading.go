package datetime

import (
	"strconv"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

// parts is a set of the things that date and time input can state. None may be stated twice.
type parts uint16

const (
	partYear parts = 1 << iota
	partMonth
	partDay
	partYearDay
	partClock
	partZone
	partDaylight
	partMeridiem
	partEra
	partWeekday
	partSpecial

	partDate = partYear | partMonth | partDay
)

func (p parts) has(all parts) bool { return p&all == all }

// reading gathers what the tokens of a date, a time or a timestamp say. A token's meaning depends on what came before.
type reading struct {
	settings Settings
	timeOnly bool
	tokens   []token

	seen  parts
	label int

	civil      Civil
	yearDay    int
	clock      clockParts
	rule       Rule
	special    int
	meridiem   int64
	bc         bool
	shortYear  bool // written with one or two digits
	exactYear  bool // computed, and so already astronomical
	namedZone  bool
	monthNamed bool
}

// read takes in text, and checks that it amounts to a date, or with timeOnly to a time.
func read(text string, settings Settings, timeOnly bool, room int) (*reading, error) {
	tokens, err := lex(text, room)
	if err != nil {
		return nil, err
	}
	r := &reading{settings: settings, timeOnly: timeOnly, tokens: tokens, rule: ZoneRule(settings.Zone)}
	for i := range tokens {
		stated, err := r.token(i)
		if err != nil {
			return nil, err
		}
		if stated&r.seen != 0 {
			return nil, errSyntax
		}
		r.seen |= stated
	}
	if err := r.settleDate(); err != nil {
		return nil, err
	}
	return r, r.settleTime()
}

func (r *reading) token(i int) (parts, error) {
	t := r.tokens[i]
	switch t.kind {
	case tokenWord:
		return r.word(i)
	case tokenSigned:
		return r.offset(t.text)
	}
	label := r.label
	r.label = 0
	switch {
	case label == labelField && t.kind == tokenNumber:
		return 0, pgerr.Unsupported("date and time input with labelled fields")
	case label == labelField || label == labelJulian && (t.kind == tokenClock || r.timeOnly && t.kind == tokenJoined):
		return 0, errSyntax
	case label == labelJulian:
		return r.julian(t.text)
	case t.kind == tokenClock:
		return r.colonClock(t.text)
	case t.kind == tokenJoined:
		return r.joined(i, label == labelTime)
	case label == labelTime:
		return r.packed(t.text, r.seen|partDate)
	}
	return r.number(i)
}

func (r *reading) offset(text string) (parts, error) {
	offset, err := parseOffset(text)
	r.rule = FixedRule(offset)
	return partZone, err
}

func (r *reading) colonClock(text string) (parts, error) {
	var err error
	if r.clock, err = parseClock(text, false); err == nil && !r.timeOnly && !r.clock.withinDay() {
		err = errField
	}
	return partClock, err
}

// julian reads a Julian day, with a fraction or a zone offset.
func (r *reading) julian(text string) (parts, error) {
	c := cursor(text)
	day, err := c.integer(32)
	if err != nil {
		return 0, err
	}
	r.civil, r.exactYear = CivilOf(day-JulianEpoch), true
	switch c.peek() {
	case 0:
		return partDate, nil
	case '.':
		fraction, err := c.fraction()
		r.clock.hour, r.clock.minute, r.clock.second, r.clock.micro = SplitClock(int64(fraction * Day))
		return partDate | partClock, err
	}
	_, err = r.offset(string(c))
	return partDate | partClock | partZone, err
}

// joined reads a date, a zone's name, or hhmmss-zz.
func (r *reading) joined(i int, labelledTime bool) (parts, error) {
	text := r.tokens[i].text
	isDate := !labelledTime && !r.seen.has(partMonth|partDay)
	if r.timeOnly {
		isDate = r.startsWithDate(i) || i == 0 && len(r.tokens) > 1 && r.tokens[1].kind == tokenClock
	}
	if isDate {
		return r.date(text)
	}
	if !labelledTime && !isDigit(text[0]) {
		if !r.zoneName(text) {
			return 0, unknownZone(text)
		}
		return partZone, nil
	}
	dash := strings.IndexByte(text, '-')
	if dash < 0 || r.seen.has(partClock) {
		return 0, errSyntax
	}
	if _, err := r.offset(text[dash:]); err != nil {
		return 0, err
	}
	stated, err := r.packed(text[:dash], r.settled())
	return stated | partZone, err
}

// startsWithDate reports whether token i of a time is a date that is there for the sake of a zone's name.
func (r *reading) startsWithDate(i int) bool {
	return i == 0 && len(r.tokens) > 1 && r.tokens[len(r.tokens)-1].kind == tokenJoined
}

// settled is what a number can no longer state.
func (r *reading) settled() parts {
	if r.timeOnly {
		return r.seen | partDate
	}
	return r.seen
}

func (r *reading) zoneName(name string) bool {
	zone, found := LoadZone(name)
	r.rule, r.namedZone = ZoneRule(zone), true
	return found
}

// date reads a whole date from one token. A month's name goes first, since it decides what the numbers mean.
func (r *reading) date(text string) (parts, error) {
	seen, monthNamed := r.seen, false
	numbers := make([]string, 0, 3)
	for c := cursor(text); c != ""; {
		c.take("+-/_.:")
		if number := c.take(digits); number != "" {
			numbers = append(numbers, number)
		} else if word := keywords[c.take(letters)]; word.kind == wordMonth && !seen.has(partMonth) {
			r.civil.Month, seen, monthNamed = word.value, seen|partMonth, true
		} else {
			return 0, errSyntax
		}
		c = c[min(1, len(c)):]
	}
	for _, number := range numbers {
		stated, err := r.dateField(number, seen, monthNamed)
		if err != nil {
			return 0, err
		}
		if stated&seen != 0 {
			return 0, errSyntax
		}
		seen |= stated
	}
	if seen&^(partYearDay|partZone) != partDate {
		return 0, errSyntax
	}
	return seen &^ r.seen, nil
}

func (r *reading) number(i int) (parts, error) {
	text, settled := r.tokens[i].text, r.settled()
	point := strings.IndexByte(text, '.')
	switch {
	case point >= 0 && (settled&partDate == 0 || r.timeOnly && r.startsWithDate(i)):
		return r.date(text)
	case point > 2, r.timeOnly, len(text) >= 6 && (settled&partDate == 0 || !settled.has(partClock)):
		return r.packed(text, settled)
	}
	return r.dateField(text, settled, r.monthNamed)
}

// dateField reads a number as whichever field is due.
func (r *reading) dateField(text string, seen parts, monthNamed bool) (parts, error) {
	c := cursor(text)
	wide, err := c.integer(32)
	if err != nil {
		return 0, err
	}
	if text[0] == '.' {
		return 0, errSyntax
	}
	if c != "" {
		if r.clock.micro, err = c.micros(); err != nil {
			return 0, err
		}
	}
	n, long, known := int(wide), len(text) >= 3, seen&partDate
	yearFirst := long || r.settings.Order == OrderYMD
	switch {
	case known == partDate:
		return r.packed(text, seen)
	case known == partYear && len(text) == 3 && n >= 1 && n <= 366:
		r.yearDay = n
		return partYearDay | partMonth | partDay, nil
	case known == partMonth|partDay, yearFirst && (known == 0 || known == partMonth && monthNamed):
		r.civil.Year, r.shortYear = n, !long
		return partYear, nil
	case known == partYear|partMonth && monthNamed && long && r.shortYear:
		r.civil.Day, r.civil.Year, r.shortYear = r.civil.Year, n, false
		return partDay, nil
	case known.has(partMonth), known == 0 && r.settings.Order == OrderDMY:
		r.civil.Day = n
		return partDay, nil
	case known == partYear|partDay:
		return 0, errSyntax
	}
	r.civil.Month = n
	return partMonth, nil
}

// packed reads digits without separators: yymmdd, yyyymmdd, hhmm or hhmmss.f.
func (r *reading) packed(text string, seen parts) (parts, error) {
	whole, _, fractional := strings.Cut(text, ".")
	n, err := strconv.ParseInt(whole, 10, 64)
	if err != nil {
		return 0, errSyntax
	}
	if fractional {
		if r.clock.micro, err = cursor(text[len(whole):]).micros(); err != nil {
			return 0, err
		}
	}
	switch {
	case !fractional && !seen.has(partDate) && len(whole) >= 6:
		r.civil = Civil{Year: int(n / 10000), Month: int(n / 100 % 100), Day: int(n % 100)}
		r.shortYear = len(whole) == 6
		return partDate, nil
	case seen.has(partClock) || len(whole) != 4 && len(whole) != 6:
		return 0, errSyntax
	case len(whole) == 4:
		n *= 100
	}
	r.clock.hour, r.clock.minute, r.clock.second = n/10000, n/100%100, n%100
	return partClock, nil
}

func (r *reading) word(i int) (parts, error) {
	text := r.tokens[i].text
	if known, found := abbreviations()[text]; found {
		r.rule = known.rule()
		if known.daylight || r.rule.zone != nil {
			return partZone | partDaylight, nil
		}
		return partZone, nil
	}
	word, found := keywords[text]
	if !found {
		if !r.zoneName(text) {
			return 0, errSyntax
		}
		return partZone, nil
	}
	switch word.kind {
	case wordNoise:
		return 0, nil
	case wordMeridiem:
		r.meridiem = int64(word.value)
		return partMeridiem, nil
	case wordEra:
		r.bc = word.value == 1
		return partEra, nil
	case wordNow:
		return r.now(), nil
	case wordMidnightUTC:
		r.clock, r.rule, r.special = clockParts{}, Rule{}, 0
		return partClock | partZone, nil
	case wordDaylight:
		if !r.seen.has(partZone) || r.namedZone {
			return 0, errSyntax
		}
		r.rule.offset += 3600
		return partDaylight, nil
	case wordLabel:
		last := i == len(r.tokens)-1
		if word.value == labelTime && (last || r.tokens[i+1].kind > tokenJoined || !r.settled().has(partDate)) {
			return 0, errSyntax
		}
		r.label = word.value
		return 0, nil
	}
	return r.dateWord(word)
}

func (r *reading) now() parts {
	offset := OffsetAt(r.settings.Zone, r.settings.Now)
	date, clock := Split(r.settings.Now + int64(offset)*Second)
	r.clock.hour, r.clock.minute, r.clock.second, r.clock.micro = SplitClock(clock)
	if r.timeOnly {
		return partClock
	}
	r.civil, r.rule, r.special = CivilOf(date), FixedRule(offset), 0
	return partDate | partClock | partZone
}

func (r *reading) today() int64 {
	date, _ := Split(ToLocal(r.settings.Zone, r.settings.Now))
	return date
}

// dateWord takes in a word that a time alone may not hold.
func (r *reading) dateWord(word keyword) (parts, error) {
	switch {
	case r.timeOnly:
		return 0, errSyntax
	case word.kind == wordWeekday:
		return partWeekday, nil
	case word.kind == wordSpecial:
		r.special = word.value
		return partSpecial, nil
	case word.kind == wordRelativeDay:
		r.civil, r.special = CivilOf(r.today()+int64(word.value)), 0
		return partDate, nil
	}
	stated := partMonth
	if r.seen&(partMonth|partDay) == partMonth && !r.monthNamed && r.civil.Month >= 1 && r.civil.Month <= 31 {
		// The number that was taken for the month was the day.
		r.civil.Day, stated = r.civil.Month, partDay
	}
	r.civil.Month, r.monthNamed = word.value, true
	return stated, nil
}

func (r *reading) settleDate() error {
	c := &r.civil
	switch {
	case !r.seen.has(partYear) || r.exactYear:
	case r.shortYear && !r.bc && c.Year < 70:
		c.Year += 2000
	case r.shortYear && !r.bc:
		c.Year += 1900
	case c.Year <= 0:
		return errField
	case r.bc:
		c.Year = 1 - c.Year
	}
	if r.seen.has(partYearDay) {
		*c = CivilOf(Civil{c.Year, 1, r.yearDay}.Date())
	}
	switch {
	case r.seen.has(partMonth) && (c.Month < 1 || c.Month > 12), r.seen.has(partDay) && (c.Day < 1 || c.Day > 31):
		return errMonthOrDay
	case r.seen.has(partDate) && !c.Valid():
		return errField
	}
	return nil
}

func (r *reading) settleTime() error {
	if r.seen.has(partMeridiem) {
		if r.clock.hour > 12 {
			return errField
		}
		r.clock.hour = r.clock.hour%12 + r.meridiem
	}
	switch dated := r.seen.has(partDate); {
	case !r.timeOnly:
		if !dated && r.special == 0 {
			return errSyntax
		}
	case !r.clock.withinDay():
		return errField
	case !r.seen.has(partClock), !dated && r.namedZone && !neverChanges(r.rule.zone):
		return errSyntax
	case !dated:
		r.civil = CivilOf(r.today())
	}
	return nil
}
