package trinosql

import (
	"encoding/hex"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// form is how Trino holds a value, spelled as its type.
type form string

const (
	boolean form = "BOOLEAN"
	// An integer may be of any of Trino's widths.
	integer form = "BIGINT"
	// A float4 is held as a double too.
	double    form = "DOUBLE"
	decimal   form = "DECIMAL"
	date      form = "DATE"
	timestamp form = "TIMESTAMP(6)"
	// Each zoned value is in UTC, and so is Trino's session.
	zoned  form = "TIMESTAMP(6) WITH TIME ZONE"
	binary form = "VARBINARY"
	// text is a string, or the canonical text of any other value.
	text form = "VARCHAR"
)

var forms = map[pgtypes.OID]form{
	pgtypes.BoolOID: boolean, pgtypes.Int2OID: integer, pgtypes.Int4OID: integer, pgtypes.Int8OID: integer,
	pgtypes.Float4OID: double, pgtypes.Float8OID: double, pgtypes.DateOID: date, pgtypes.TimestampOID: timestamp,
	pgtypes.TimestampTZOID: zoned, pgtypes.ByteaOID: binary, pgtypes.TimeOID: text,
}

// value is a printed expression.
type value struct {
	t    pgtypes.Type
	form form
	sql  string
	digits
	// shown is SQL for the scale that Postgres shows a decimal with, where that is not always scale.
	shown string
	// isStored is set for a table's column as it is, and isNull for the constant.
	isStored, isNull bool
	// refusal is the error for whatever reads it.
	refusal error
}

// of returns a value in the usual form of its type, which for a numeric is text.
func (p *printer) of(t pgtypes.Type, sql string) value {
	f, isNative := forms[t.OID]
	switch {
	case isNative:
	case t.Kind() == pgtypes.KindInt, t.Contains(losesInText):
		return p.refuse("a value of type %s", t)
	default:
		f = text
	}
	return value{t: t, form: f, sql: sql}
}

func losesInText(t pgtypes.Type) bool {
	return t.Standard() == pgtypes.TSQueryOID || t.IsObjectID() || t.OID == pgtypes.RecordOID && t.Def == nil
}

func truth(sql string) value { return value{t: pgtypes.Bool, form: boolean, sql: "(" + sql + ")"} }

func (v value) typeName() string {
	if v.form == decimal {
		return v.String()
	}
	return string(v.form)
}

func sqlOf(values []value) []string { return each(values, func(v value) string { return v.sql }) }

// Constants are in these years. No ordinary value of the lake comes near their ends, even after a shift.
var (
	firstTime = pgtypes.TimestampOf(time.Date(2, 1, 1, 0, 0, 0, 0, time.UTC))
	lastTime  = pgtypes.TimestampOf(time.Date(9998, 1, 1, 0, 0, 0, 0, time.UTC))
)

const microsPerDay = 86400e6

var timeLayouts = map[form]string{date: time.DateOnly, timestamp: "2006-01-02 15:04:05.000000", zoned: "2006-01-02 15:04:05.000000 UTC"}

func timeLiteral(f form, micros int64) string {
	keyword := "TIMESTAMP "
	if f == date {
		keyword = "DATE "
	}
	return keyword + Quote(time.UnixMicro(micros+pgtypes.EpochMicros).UTC().Format(timeLayouts[f]))
}

func (p *printer) literal(t pgtypes.Type, known pgtypes.Value) value {
	if t.OID == pgtypes.NumericOID {
		return p.decimalLiteral(t, known)
	}
	v, n := p.of(t, ""), known.Int()
	switch v.isNull = known.IsNull(); {
	case v.isNull:
		v.sql = cast("NULL", v.typeName())
	case v.form == boolean:
		v.sql = strconv.FormatBool(known.Bool())
	case v.form == integer && n >= 0:
		v.sql = strconv.FormatInt(n, 10)
	case v.form == integer:
		v.sql = fmt.Sprintf("BIGINT '%d'", n)
	case v.form == double:
		v.sql = "DOUBLE " + Quote(floatText(known.Float()))
	case v.form == binary:
		v.sql = "X" + Quote(hex.EncodeToString([]byte(known.Text())))
	case v.form == text:
		v.sql = Quote(pgtypes.Format(pgtypes.Canonical, t, known))
	case v.form == date && n >= firstTime/microsPerDay && n <= lastTime/microsPerDay:
		v.sql = timeLiteral(date, n*microsPerDay)
	case v.form != date && n >= firstTime && n <= lastTime:
		v.sql = timeLiteral(v.form, n)
	default:
		return p.refuse("a time so far away")
	}
	return v
}

func floatText(f float64) string {
	if math.IsInf(f, 0) {
		return strconv.FormatFloat(f, 'g', -1, 64) + "inity"
	}
	return strconv.FormatFloat(f, 'e', -1, 64)
}

// sent lists the cells in which a value leaves Trino. Times go as text, since its clients round them.
func (v value) sent() []string {
	switch {
	case v.shown != "":
		return []string{v.sql, v.shown}
	case timeLayouts[v.form] != "":
		return []string{cast(cast(v.sql, v.typeName()), string(text))}
	}
	return []string{v.sql}
}

// Row converts a row of the result, as database/sql gives it.
func (s *Statement) Row(cells []any) (row []pgtypes.Value, err error) {
	row = make([]pgtypes.Value, len(s.outputs))
	for i, output := range s.outputs {
		if row[i], err = output.received(cells[0]); err != nil {
			return nil, err
		}
		if output.shown != "" {
			cells = cells[1:]
			if shown, is := cells[0].(int64); is && !row[i].IsNull() {
				row[i] = pgtypes.NumericValue(row[i].Numeric().Round(int(shown)))
			}
		}
		cells = cells[1:]
	}
	return row, nil
}

func (v value) received(cell any) (pgtypes.Value, error) {
	switch cell := cell.(type) {
	case nil:
		return pgtypes.Null, nil
	case bool:
		return pgtypes.BoolValue(cell), nil
	case int64:
		return pgtypes.IntValue(cell), nil
	case float64:
		return pgtypes.FloatValue(cell), nil
	case []byte:
		return pgtypes.TextValue(string(cell)), nil
	case string:
		if v.t.IsString() || v.t.IsOpaque() {
			return pgtypes.TextValue(cell), nil
		} else if v.form == zoned {
			cell = strings.Replace(cell, " UTC", "+00", 1)
		}
		return pgtypes.Parse(pgtypes.Canonical, v.t.Bare(), cell)
	}
	return pgtypes.Null, fmt.Errorf("a %T has come for a value of type %s", cell, v.t)
}
