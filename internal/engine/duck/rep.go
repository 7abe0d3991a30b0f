package duck

import (
	"encoding/hex"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/derive"
)

// Form is a DuckDB type without its parameters, spelled as in SQL.
type Form string

// The forms in which Postgres values are held.
const (
	// FormText is a string itself, or the canonical text of a value of any other type.
	FormText    Form = "VARCHAR"
	FormBool    Form = "BOOLEAN"
	FormInt16   Form = "SMALLINT"
	FormInt32   Form = "INTEGER"
	FormInt64   Form = "BIGINT"
	FormFloat32 Form = "FLOAT"
	FormFloat64 Form = "DOUBLE"
	FormDecimal Form = "DECIMAL"
	FormDate    Form = "DATE"
	FormTime    Form = "TIME"
	// FormTimestamp also holds timestamptz, in UTC, so that DuckDB's own zone rules never apply.
	FormTimestamp Form = "TIMESTAMP"
	FormInterval  Form = "INTERVAL"
	FormUUID      Form = "UUID"
	FormBlob      Form = "BLOB"
)

// MaxDecimalWidth is the most digits that a DECIMAL has.
const MaxDecimalWidth = 38

// Rep is how values of some Postgres type are represented in DuckDB. It is comparable.
type Rep struct {
	Form Form
	// Width and Scale belong to FormDecimal. Every value prints with exactly Scale digits after the point.
	Width, Scale int `json:",omitempty"`
}

// Text can represent every value of every type.
var Text = Rep{Form: FormText}

// Decimal returns DECIMAL(width, scale).
func Decimal(width, scale int) Rep { return Rep{Form: FormDecimal, Width: width, Scale: scale} }

var nativeForms = map[pgtypes.OID]Form{
	pgtypes.BoolOID: FormBool, pgtypes.Int2OID: FormInt16, pgtypes.Int4OID: FormInt32, pgtypes.Int8OID: FormInt64,
	pgtypes.Float4OID: FormFloat32, pgtypes.Float8OID: FormFloat64, pgtypes.DateOID: FormDate, pgtypes.TimeOID: FormTime,
	pgtypes.TimestampOID: FormTimestamp, pgtypes.TimestampTZOID: FormTimestamp, pgtypes.IntervalOID: FormInterval,
	pgtypes.UUIDOID: FormUUID, pgtypes.ByteaOID: FormBlob,
}

// RepOf returns the best representation of a type. It may not hold every value: see Holds.
func RepOf(t pgtypes.Type) Rep {
	if form, native := nativeForms[t.OID]; native && t.Def == nil {
		return Rep{Form: form}
	}
	if t.Kind() == pgtypes.KindInt { // oid and its kin are unsigned
		return Rep{Form: FormInt64}
	}
	if precision, scale, limited := t.NumericLimits(); t.OID == pgtypes.NumericOID && limited {
		// A negative scale rounds to tens or more: the values are integers with that many more digits.
		if width := max(precision-min(scale, 0), scale); width <= MaxDecimalWidth {
			return Decimal(width, max(scale, 0))
		}
	}
	return Text
}

// SQL names the DuckDB type.
func (r Rep) SQL() string {
	if r.Form == FormDecimal {
		return fmt.Sprintf("DECIMAL(%d,%d)", r.Width, r.Scale)
	}
	return string(r.Form)
}

// Holds reports whether v, of a type that r suits, comes back from r unchanged.
func (r Rep) Holds(v pgtypes.Value) bool {
	if v.IsNull() {
		return true
	}
	switch r.Form {
	case FormDecimal:
		return decimalHolds(v.Text(), r.Width, r.Scale)
	case FormTimestamp:
		return v.Int() == pgtypes.TimestampInfinity || v.Int() < math.MaxInt64-pgtypes.EpochMicros
	default:
		return true
	}
}

// Literal spells a value of type t, which r Holds, as a DuckDB constant of type r.
func (r Rep) Literal(t pgtypes.Type, v pgtypes.Value) string {
	if v.IsNull() {
		return "NULL::" + r.SQL()
	}
	var text string
	switch r.Form {
	case FormText:
		return Quote(textOf(t, v))
	case FormBool:
		return strconv.FormatBool(v.Bool())
	case FormBlob:
		return "unhex('" + hex.EncodeToString([]byte(v.Text())) + "')"
	case FormInterval:
		months, days, micros := v.Interval()
		return fmt.Sprintf("(to_months('%d'::INTEGER) + to_days('%d'::INTEGER) + to_microseconds('%d'::BIGINT))", months, days, micros)
	case FormDate, FormTime, FormTimestamp:
		return timeLiteral(r.Form, v.Int())
	case FormInt16, FormInt32, FormInt64:
		text = strconv.FormatInt(v.Int(), 10)
	case FormFloat32, FormFloat64:
		text = strings.TrimPrefix(strconv.FormatFloat(v.Float(), 'g', -1, 64), "+")
	case FormDecimal, FormUUID:
		text = v.Text()
	}
	return Quote(text) + "::" + r.SQL()
}

func timeLiteral(form Form, n int64) string {
	switch {
	case form == FormTime:
		return fmt.Sprintf("TIME '%02d:%02d:%02d.%06d'", n/3600e6, n/60e6%60, n/1e6%60, n%1e6)
	case form == FormDate && n == pgtypes.DateInfinity, n == pgtypes.TimestampInfinity:
		return "'infinity'::" + string(form)
	case form == FormDate && n == pgtypes.DateNegInfinity, n == pgtypes.TimestampNegInfinity:
		return "'-infinity'::" + string(form)
	case form == FormDate:
		return fmt.Sprintf("(DATE '2000-01-01' + %d)", n)
	}
	return fmt.Sprintf("make_timestamp(%d::BIGINT)", n+pgtypes.EpochMicros)
}

// Quote spells a string constant.
func Quote(text string) string {
	quoted := "'" + strings.ReplaceAll(text, "'", "''") + "'"
	if strings.Contains(text, "\x00") {
		return "(" + strings.ReplaceAll(quoted, "\x00", "' || chr(0) || '") + ")"
	}
	return quoted
}

// heldAsText reports whether values of t already are their text form.
func heldAsText(t pgtypes.Type) bool {
	return t.Kind() == pgtypes.KindText && t.OID != pgtypes.ByteaOID
}

func textOf(t pgtypes.Type, v pgtypes.Value) string {
	if heldAsText(t) {
		return v.Text()
	}
	return pgtypes.Format(pgtypes.Canonical, t, v)
}

// Column is how a query reads one stored column.
type Column struct {
	// Name is a plain identifier that needs no quotes.
	Name string
	Rep  Rep
}

// Layout is how a query reads the rows of one scan.
type Layout struct {
	// Relation is a table name or a parenthesised query, without an alias.
	Relation string
	// Columns match what the scan provides: the table's columns, then those of history if it has a period.
	Columns []Column
	// Rows is about how many rows it has.
	Rows int64
	// Derived are the derived columns that all of them have. Wish is nil if there can be none. It is told, once a query has
	// run, of each formula that the query has read or computed, and of the time that a derived column could have saved.
	Derived []*derive.Column
	Wish    func(formula *derive.Formula, tentative bool, saving time.Duration)
}
