package pgtypes

import (
	"encoding/binary"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/datetime"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

func init() {
	codecs[DateOID] = calendarType{
		name: "date", size: 4, parse: datetime.ParseDate, format: datetime.AppendDate,
		valid: func(n int64) bool { return datetime.ValidDate(n) || datetime.InfiniteDate(n) },
	}.codec()
	codecs[TimeOID] = calendarType{
		name: "time", size: 8, parse: datetime.ParseTime, valid: validClock,
		format: func(dst []byte, clock int64, _ datetime.Settings) []byte { return datetime.AppendTime(dst, clock) },
	}.codec()
	validTimestamp := func(n int64) bool { return datetime.ValidTimestamp(n) || datetime.Infinite(n) }
	codecs[TimestampOID] = calendarType{
		name: "timestamp", size: 8, parse: datetime.ParseTimestamp, format: datetime.AppendTimestamp, valid: validTimestamp,
	}.codec()
	codecs[TimestampTZOID] = calendarType{
		name: "timestamp", size: 8, parse: datetime.ParseTimestampTZ, format: datetime.AppendTimestampTZ, valid: validTimestamp,
	}.codec()
	codecs[TimeTZOID] = timeTZCodec()
	codecs[IntervalOID] = intervalCodec()
}

func validClock(clock int64) bool { return clock >= 0 && clock <= datetime.Day }

// calendarType describes a date or time type that is held as one integer.
type calendarType struct {
	name   string
	size   int
	parse  func(text string, settings datetime.Settings) (int64, error)
	format func(dst []byte, n int64, settings datetime.Settings) []byte
	valid  func(n int64) bool
}

func (c calendarType) codec() *codec {
	return &codec{
		parse: func(env *Env, _ Type, text string) (Value, error) {
			n, err := c.parse(text, env.dateSettings())
			return IntValue(n), err
		},
		format: func(dst []byte, env *Env, _ Type, v Value) []byte { return c.format(dst, v.word, env.dateSettings()) },
		decode: c.decode,
		encode: integerEncoder(c.size),
		fit: func(t Type, v Value, _ bool) (Value, error) {
			if t.OID == DateOID || datetime.Infinite(v.word) {
				return v, nil
			}
			return IntValue(datetime.Round(v.word, int(t.Mod))), nil
		},
		key: intKey,
	}
}

func (c calendarType) decode(_ *Env, _ Type, data []byte) (Value, error) {
	n, err := readBigEndian(data, c.size)
	if err != nil {
		return Null, err
	}
	if !c.valid(n) {
		return Null, datetime.OutOfRange(c.name)
	}
	return IntValue(n), nil
}

// TimeTZValue wraps a time with time zone.
func TimeTZValue(t datetime.TimeTZ) Value { return TextValue(string(datetime.AppendTimeTZ(nil, t))) }

// TimeTZ unwraps a time with time zone.
func (v Value) TimeTZ() datetime.TimeTZ { return datetime.TimeTZOf(v.text) }

// The binary form and the order of timetz count offsets westward.
func timeTZCodec() *codec {
	return &codec{
		parse: func(env *Env, _ Type, text string) (Value, error) {
			t, err := datetime.ParseTimeTZ(text, env.dateSettings())
			return TimeTZValue(t), err
		},
		format: formatVerbatim,
		decode: decodeTimeTZ,
		encode: func(dst []byte, _ Type, v Value) []byte {
			t := v.TimeTZ()
			return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(dst, uint64(t.Clock)), uint32(-t.Offset))
		},
		fit: func(to Type, v Value, _ bool) (Value, error) {
			t := v.TimeTZ()
			t.Clock = datetime.Round(t.Clock, int(to.Mod))
			return TimeTZValue(t), nil
		},
		key: func(dst []byte, _ *Env, _ Type, v Value) []byte {
			t := v.TimeTZ()
			return appendIntKey(appendIntKey(dst, t.UTC()), int64(-t.Offset))
		},
	}
}

func decodeTimeTZ(_ *Env, _ Type, data []byte) (Value, error) {
	if err := checkBinarySize(data, 12); err != nil {
		return Null, err
	}
	t := datetime.TimeTZ{Clock: int64(binary.BigEndian.Uint64(data)), Offset: -int(int32(binary.BigEndian.Uint32(data[8:])))}
	switch {
	case !validClock(t.Clock):
		return Null, datetime.OutOfRange("time")
	case max(t.Offset, -t.Offset)/3600 > datetime.MaxOffsetHours:
		return Null, pgerr.New(codes.InvalidTimeZoneDisplacementValue, "time zone displacement out of range")
	}
	return TimeTZValue(t), nil
}

// DurationValue is IntervalValue for an interval in one piece.
func DurationValue(v datetime.Interval) Value { return IntervalValue(v.Months, v.Days, v.Micros) }

// Duration is Interval in one piece.
func (v Value) Duration() datetime.Interval {
	return datetime.Interval{Months: v.months, Days: v.days, Micros: v.word}
}

func intervalCodec() *codec {
	return &codec{
		parse: func(env *Env, t Type, text string) (Value, error) {
			v, err := datetime.ParseInterval(text, datetime.Modifier(t.Mod), env.IntervalStyle)
			return DurationValue(v), err
		},
		format: func(dst []byte, env *Env, _ Type, v Value) []byte {
			return datetime.AppendInterval(dst, v.Duration(), env.IntervalStyle)
		},
		decode: func(_ *Env, _ Type, data []byte) (Value, error) {
			if err := checkBinarySize(data, 16); err != nil {
				return Null, err
			}
			order := binary.BigEndian
			return IntervalValue(int32(order.Uint32(data[12:])), int32(order.Uint32(data[8:])), int64(order.Uint64(data))), nil
		},
		encode: func(dst []byte, _ Type, v Value) []byte {
			order := binary.BigEndian
			return order.AppendUint32(order.AppendUint32(order.AppendUint64(dst, uint64(v.word)), uint32(v.days)), uint32(v.months))
		},
		fit: func(t Type, v Value, _ bool) (Value, error) {
			return DurationValue(v.Duration().Fit(datetime.Modifier(t.Mod))), nil
		},
		key: func(dst []byte, _ *Env, _ Type, v Value) []byte {
			days, micros := v.Duration().Span()
			return appendIntKey(appendIntKey(dst, days), micros)
		},
	}
}
