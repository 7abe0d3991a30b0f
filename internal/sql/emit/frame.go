package emit

import (
	"math"
	"strconv"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

const microsPerDay = 86_400_000_000

// ruler puts a window's rows, and its frame's offsets, on a scale that the engine can add on.
type ruler struct {
	unit pgtypes.Type
	// position and distance are nil where values and offsets are on that scale already.
	position, distance func(*eval.Frame, pgtypes.Value) (pgtypes.Value, error)
	// inward, unless NULL, is the distance of an infinite offset that starts a frame ahead of its row, or ends one behind.
	inward pgtypes.Value
	// steady, if set, replaces an offset that has months.
	steady func(offset string, kind plan.BoundKind) string
}

// framedOrder spells a window's ORDER BY and frame.
func (p *printer) framedOrder(frame plan.Frame, c windowCall) string {
	var sql string
	terms := c.terms
	scale := ruler{unit: pgtypes.Int8}
	if frame.Mode == plan.FrameRange && frame.End.Kind == plan.Preceding && p.isZero(frame.End.Offset) {
		frame.End = plan.FrameBound{Kind: plan.CurrentRow} // DuckDB would leave some of the row's peers out.
	}
	if frame.Mode == plan.FrameRange && (frame.Start.Offset != nil || frame.End.Offset != nil) {
		var key string
		key, scale = p.rangeKey(terms[0].value, frame)
		sql = " ORDER BY " + key + terms[0].direction()
		if scale.unit.OID == pgtypes.IntervalOID && terms[0].t.OID != pgtypes.DateOID && terms[0].varies() {
			scale.steady = func(offset string, kind plan.BoundKind) string { return p.steadyOffset(c, key, offset, kind) }
		}
	} else {
		sql = p.orderBy(terms)
	}
	sql += " " + string(frame.Mode) + " BETWEEN " + p.frameBound(frame.Mode, frame.Start, "starting", scale) +
		" AND " + p.frameBound(frame.Mode, frame.End, "ending", scale)
	if frame.Exclude != "" {
		sql += " EXCLUDE " + frame.Exclude
	}
	return sql
}

func (p *printer) isZero(offset plan.Expr) bool {
	known, _ := p.known(p.expr(offset))
	if known.Kind() == pgtypes.KindText {
		return known.Numeric().IsZero()
	}
	return known == pgtypes.IntValue(0) || known.Kind() == pgtypes.KindFloat && known.Float() == 0 || known == pgtypes.IntervalValue(0, 0, 0)
}

// rangeKey returns the sort key of a RANGE frame with offsets.
func (p *printer) rangeKey(v value, frame plan.Frame) (string, ruler) {
	t, scale := v.t, ruler{unit: pgtypes.Int8}
	switch {
	case p.typed && (t.OID == pgtypes.Int8OID || t.IsInteger() && p.careful):
		return castSQL(v.sql, "HUGEINT"), scale
	case t.OID == pgtypes.Int8OID:
		// SQLite goes on in floats where an offset overflows, and those cannot tell the lowest values from what lies below.
		const lowest = math.MinInt64 + 2048
		checked := p.through(v, strictStep(t, func(_ *eval.Frame, key pgtypes.Value) (pgtypes.Value, error) {
			if key.Int() < lowest {
				return key, errRange
			}
			return key, nil
		}))
		return fill("CASE WHEN $1 < $2 THEN $3 ELSE $1 END", castSQL(v.sql, "BIGINT"), strconv.FormatInt(lowest, 10), checked.sql), scale
	case t.IsInteger():
		p.out.MayOverreach = p.typed
		return castSQL(v.sql, "BIGINT"), scale
	case t.IsFloat() && (p.isInfinite(frame.Start.Offset) || p.isInfinite(frame.End.Offset)):
		scale = shrunkRuler
	case t.IsFloat() && p.typed:
		return castSQL(v.sql, "DOUBLE"), floatRuler
	case t.IsFloat():
		return v.sql, floatRuler
	case p.typed && (t.OID == pgtypes.DateOID || t.OID == pgtypes.TimestampOID || t.OID == pgtypes.TimestampTZOID && isUTC(p.frame.Env)):
		return castSQL(v.sql, "TIMESTAMP"), ruler{unit: pgtypes.Interval}
	case t.OID == pgtypes.NumericOID:
		scale = numericRuler(v)
	case t.OID == pgtypes.TimeTZOID:
		p.refuse("a RANGE offset over type %s", t)
		return v.sql, scale
	default:
		scale = timeRuler(t)
	}
	return p.through(v, strictStep(scale.unit, scale.position)).sql, scale
}

var errRange = pgerr.Unsupported("a RANGE frame over these values")

// numericRuler counts in units of the last digit.
func numericRuler(v value) ruler {
	digits := 9 // where the type does not say; a value with more is refused
	if _, scale, limited := v.t.NumericLimits(); limited {
		digits = max(scale, 0)
	} else if v.isDecimal() {
		digits = v.scale
	}
	units := func(_ *eval.Frame, v pgtypes.Value) (pgtypes.Value, error) {
		whole, fraction, _ := strings.Cut(v.Text(), ".")
		fraction += strings.Repeat("0", digits)
		n, err := strconv.ParseInt(whole+fraction[:digits], 10, 62)
		if err != nil || strings.Trim(fraction[digits:], "0") != "" {
			return v, errRange
		}
		return pgtypes.IntValue(n), nil
	}
	return ruler{unit: pgtypes.Int8, position: units, distance: units}
}

// timeRuler counts in microseconds. That cannot measure months of a calendar, nor days where clocks change.
func timeRuler(t pgtypes.Type) ruler {
	const far = math.MaxInt64 / 2
	span := func(months, days int32, micros int64) (pgtypes.Value, error) {
		allDays := int64(months)*30 + int64(days)
		if max(allDays, -allDays) > far/2/microsPerDay || micros > far/2 || micros < -far/2 {
			return pgtypes.Null, errRange
		}
		return pgtypes.IntValue(allDays*microsPerDay + micros), nil
	}
	position := func(_ *eval.Frame, v pgtypes.Value) (pgtypes.Value, error) {
		if t.OID == pgtypes.DateOID {
			return span(0, int32(v.Int()), 0)
		}
		return span(v.Interval())
	}
	distance := func(frame *eval.Frame, v pgtypes.Value) (pgtypes.Value, error) {
		months, days, micros := v.Interval()
		switch {
		case t.OID == pgtypes.TimeOID:
			return span(0, 0, micros)
		case t.OID != pgtypes.IntervalOID && months != 0:
			return v, pgerr.Unsupported("a RANGE offset in months here")
		case t.OID == pgtypes.TimestampTZOID && days != 0 && !isUTC(frame.Env):
			return v, pgerr.Unsupported("a RANGE offset in days outside UTC")
		}
		return span(months, days, micros)
	}
	return ruler{unit: pgtypes.Int8, position: position, distance: distance}
}

func (p *printer) frameBound(mode plan.FrameMode, bound plan.FrameBound, end string, scale ruler) string {
	if bound.Offset == nil {
		return string(bound.Kind)
	}
	offset := p.expr(bound.Offset)
	if offset.varies() {
		p.refuse("a frame offset that is not constant")
		return string(bound.Kind)
	}
	check := &step{result: scale.unit, needsFrame: true, apply: func(frame *eval.Frame, v pgtypes.Value) (pgtypes.Value, error) {
		switch {
		case v.IsNull():
			return v, pgerr.New(codes.NullValueNotAllowed, "frame %s offset must not be null", end)
		case !scale.inward.IsNull() && math.IsInf(v.Float(), 1) && (end == "starting") == (bound.Kind == plan.Following):
			return scale.inward, nil
		case isValidOffset(offset.t, v) && scale.distance != nil:
			return scale.distance(frame, v)
		case isValidOffset(offset.t, v):
			return v, nil
		case mode == plan.FrameRange:
			return v, pgerr.New(codes.InvalidWindowFrameOffset, "invalid preceding or following size in window function")
		}
		return v, pgerr.New(codes.InvalidWindowFrameOffset, "frame %s offset must not be negative", end)
	}}
	// SQLite takes a parameter here, but no function call.
	conditional := p.conditional
	p.conditional = 0
	defer func() { p.conditional = conditional }()
	sql := p.through(offset, check).sql
	if scale.steady != nil && p.mayHaveMonths(offset) {
		sql = scale.steady(sql, bound.Kind)
	}
	return sql + " " + string(bound.Kind)
}

func (p *printer) mayHaveMonths(offset value) bool {
	known, is := p.known(offset)
	if !is || known.IsNull() {
		return !is
	}
	months, _, _ := known.Interval()
	return months != 0
}

// steadyOffset gives each row the distance to the furthest bound of the rows so far. A month after January 31 at 01:00
// is earlier than one after January 30 at 23:00, and Postgres never moves a frame's bound back.
func (p *printer) steadyOffset(c windowCall, key, offset string, kind plan.BoundKind) string {
	first := c.terms[0]
	furthest, bound, distance := "max", "$1 + $2", "$2 - $1"
	if first.descending {
		furthest = "min"
	}
	if first.descending == (kind == plan.Following) {
		bound, distance = "$1 - $2", "$1 - $2"
	}
	soFar := " OVER (" + p.partitionBy(c.partition) + " ORDER BY " + key + first.direction() + " ROWS UNBOUNDED PRECEDING)"
	reached := p.extend(c.from, call(furthest, fill(bound, key, offset))+soFar)[0]
	return fill("CASE WHEN isfinite($1) THEN "+distance+" ELSE $3 END", key, reached, offset)
}

func isValidOffset(t pgtypes.Type, v pgtypes.Value) bool {
	switch v.Kind() {
	case pgtypes.KindFloat:
		return v.Float() >= 0
	case pgtypes.KindText:
		return v.Text()[0] != '-' && v.Text() != "NaN"
	case pgtypes.KindInterval:
		return pgtypes.Compare(pgtypes.Canonical, t, v, pgtypes.IntervalValue(0, 0, 0)) >= 0
	}
	return v.Int() >= 0
}
