package lake

import (
	"fmt"
	"math/big"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/yoda-proxy/yoda/internal/engine/duck"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// encoding is how a type is written, and what Iceberg calls it.
type encoding struct {
	node    parquet.Node
	iceberg string
	convert func(pgtypes.Value) parquet.Value
}

const stringType, decimalType = "string", "decimal(%d, %d)"

// Decimals of up to so many digits are stored as integers.
const int32Digits, int64Digits = 9, 18

func parseDecimal(iceberg string) (width, scale int, isDecimal bool) {
	_, err := fmt.Sscanf(iceberg, decimalType, &width, &scale)
	return width, scale, err == nil
}

func int32Value(v pgtypes.Value) parquet.Value { return parquet.Int32Value(int32(v.Int())) }

func int64Value(v pgtypes.Value) parquet.Value { return parquet.Int64Value(v.Int()) }

// encodingOf follows the mirror's representation, which is text for whatever has no exact native type.
func encodingOf(t pgtypes.Type, rep duck.Rep) encoding {
	switch rep.Form {
	case duck.FormBool:
		return encoding{parquet.Leaf(parquet.BooleanType), "boolean", func(v pgtypes.Value) parquet.Value { return parquet.BooleanValue(v.Bool()) }}
	case duck.FormInt16, duck.FormInt32:
		return encoding{parquet.Int(32), "int", int32Value}
	case duck.FormInt64:
		return encoding{parquet.Int(64), "long", int64Value}
	case duck.FormFloat32:
		return encoding{parquet.Leaf(parquet.FloatType), "float", func(v pgtypes.Value) parquet.Value { return parquet.FloatValue(float32(v.Float())) }}
	case duck.FormFloat64:
		return encoding{parquet.Leaf(parquet.DoubleType), "double", func(v pgtypes.Value) parquet.Value { return parquet.DoubleValue(v.Float()) }}
	case duck.FormDecimal:
		return decimalEncoding(rep.Width, rep.Scale)
	case duck.FormDate:
		return encoding{parquet.Date(), "date", dateValue}
	case duck.FormTimestamp:
		if t.OID == pgtypes.TimestampTZOID {
			return encoding{parquet.TimestampAdjusted(parquet.Microsecond, true), "timestamptz", zonedValue}
		}
		return encoding{parquet.TimestampAdjusted(parquet.Microsecond, false), "timestamp", timestampValue}
	case duck.FormBlob:
		return encoding{parquet.Leaf(parquet.ByteArrayType), "binary", func(v pgtypes.Value) parquet.Value { return parquet.ByteArrayValue([]byte(v.Text())) }}
	}
	return encoding{parquet.String(), stringType, func(v pgtypes.Value) parquet.Value {
		return parquet.ByteArrayValue(pgtypes.AppendText([]byte{}, pgtypes.Canonical, t, v))
	}}
}

// decimalEncoding writes the digits, which have the column's scale, in the narrowest type that holds them, as Iceberg demands.
func decimalEncoding(width, scale int) encoding {
	name := fmt.Sprintf(decimalType, width, scale)
	switch {
	case width <= int32Digits:
		return encoding{parquet.Decimal(scale, width, parquet.Int32Type), name, func(v pgtypes.Value) parquet.Value {
			return parquet.Int32Value(int32(v.Numeric().Coefficient().Int64()))
		}}
	case width <= int64Digits:
		return encoding{parquet.Decimal(scale, width, parquet.Int64Type), name, func(v pgtypes.Value) parquet.Value {
			return parquet.Int64Value(v.Numeric().Coefficient().Int64())
		}}
	}
	size := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(width)), nil).BitLen()/8 + 1
	modulus := new(big.Int).Lsh(big.NewInt(1), uint(8*size))
	return encoding{parquet.Decimal(scale, width, parquet.FixedLenByteArrayType(size)), name, func(v pgtypes.Value) parquet.Value {
		return parquet.FixedLenByteArrayValue(new(big.Int).Mod(v.Numeric().Coefficient(), modulus).FillBytes(make([]byte, size)))
	}}
}

// The infinities become the largest values, as DuckDB writes them.
func dateValue(v pgtypes.Value) parquet.Value {
	if days := v.Int(); days == pgtypes.DateInfinity || days == pgtypes.DateNegInfinity {
		return parquet.Int32Value(int32(max(days, -pgtypes.DateInfinity)))
	}
	return parquet.Int32Value(int32(v.Int() + pgtypes.EpochDays))
}

func timestampValue(v pgtypes.Value) parquet.Value {
	if v.Int() == pgtypes.TimestampInfinity {
		return parquet.Int64Value(pgtypes.TimestampInfinity)
	}
	return zonedValue(v)
}

// Trino fails on the other extremes, so those infinities become the ends of SQL's calendar.
var firstMicro, lastMicro = time.Date(1, 1, 1, 0, 0, 0, 0, time.UTC).UnixMicro(), time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC).UnixMicro() - 1

func zonedValue(v pgtypes.Value) parquet.Value {
	switch v.Int() {
	case pgtypes.TimestampNegInfinity:
		return parquet.Int64Value(firstMicro)
	case pgtypes.TimestampInfinity:
		return parquet.Int64Value(lastMicro)
	}
	return parquet.Int64Value(v.Int() + pgtypes.EpochMicros)
}
