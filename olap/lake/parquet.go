package lake

import (
	"fmt"
	"io"
	"math/big"
	"slices"

	"github.com/parquet-go/parquet-go"

	"github.com/yoda-proxy/yoda/internal/engine/duck"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

const (
	decimalBytes = 16
	// A row group is built in memory, and ends at either bound.
	rowGroupRows  = 1 << 17
	rowGroupBytes = 64 << 20
)

// encoding is how a type is written, and what Spark and Trino call it.
type encoding struct {
	node         parquet.Node
	spark, trino string
	convert      func(pgtypes.Value) parquet.Value
}

// column is one of a file's. It has those values of the table's column source that it holds, and NULL for the others.
type column struct {
	name, source string
	holds        func(pgtypes.Value) bool
	encoding
}

func int32Value(v pgtypes.Value) parquet.Value { return parquet.Int32Value(int32(v.Int())) }

func int64Value(v pgtypes.Value) parquet.Value { return parquet.Int64Value(v.Int()) }

// newColumn leaves out the values that the type's representation does not hold, such as NaN in a decimal.
func newColumn(name, source string, t pgtypes.Type) column {
	rep := duck.RepOf(t)
	return column{name, source, rep.Holds, encodingOf(t, rep)}
}

// newTextColumn has the values that newColumn leaves out.
func newTextColumn(name, source string, t pgtypes.Type) column {
	rep := duck.RepOf(t)
	return column{name, source, func(v pgtypes.Value) bool { return !rep.Holds(v) }, encodingOf(t, duck.Text)}
}

// encodingOf follows the mirror's representation, which is text for whatever has no exact native type.
func encodingOf(t pgtypes.Type, rep duck.Rep) encoding {
	switch rep.Form {
	case duck.FormBool:
		return encoding{parquet.Leaf(parquet.BooleanType), "boolean", "boolean", func(v pgtypes.Value) parquet.Value { return parquet.BooleanValue(v.Bool()) }}
	case duck.FormInt16, duck.FormInt32:
		return encoding{parquet.Int(32), "int", "integer", int32Value}
	case duck.FormInt64:
		return encoding{parquet.Int(64), "bigint", "bigint", int64Value}
	case duck.FormFloat32:
		return encoding{parquet.Leaf(parquet.FloatType), "float", "real", func(v pgtypes.Value) parquet.Value { return parquet.FloatValue(float32(v.Float())) }}
	case duck.FormFloat64:
		return encoding{parquet.Leaf(parquet.DoubleType), "double", "double", func(v pgtypes.Value) parquet.Value { return parquet.DoubleValue(v.Float()) }}
	case duck.FormDecimal:
		sql := fmt.Sprintf("decimal(%d,%d)", rep.Width, rep.Scale)
		return encoding{parquet.Decimal(rep.Scale, rep.Width, parquet.FixedLenByteArrayType(decimalBytes)), sql, sql, decimalValue}
	case duck.FormDate:
		return encoding{parquet.Date(), "date", "date", dateValue}
	case duck.FormTimestamp:
		zoned := t.OID == pgtypes.TimestampTZOID
		spark := map[bool]string{true: "timestamp", false: "timestamp_ntz"}[zoned]
		return encoding{parquet.TimestampAdjusted(parquet.Microsecond, zoned), spark, "timestamp(6)", timestampValue}
	case duck.FormBlob:
		return encoding{parquet.Leaf(parquet.ByteArrayType), "binary", "varbinary", func(v pgtypes.Value) parquet.Value { return parquet.ByteArrayValue([]byte(v.Text())) }}
	}
	return encoding{parquet.String(), "string", "varchar", func(v pgtypes.Value) parquet.Value {
		return parquet.ByteArrayValue(pgtypes.AppendText([]byte{}, pgtypes.Canonical, t, v))
	}}
}

var decimalModulus = new(big.Int).Lsh(big.NewInt(1), 8*decimalBytes)

// decimalValue writes the digits, which have the column's scale, in two's complement.
func decimalValue(v pgtypes.Value) parquet.Value {
	digits := new(big.Int).Mod(v.Numeric().Coefficient(), decimalModulus)
	return parquet.FixedLenByteArrayValue(digits.FillBytes(make([]byte, decimalBytes)))
}

// The infinities become the largest values, as DuckDB writes them.
func dateValue(v pgtypes.Value) parquet.Value {
	if days := v.Int(); days == pgtypes.DateInfinity || days == pgtypes.DateNegInfinity {
		return parquet.Int32Value(int32(max(days, -pgtypes.DateInfinity)))
	}
	return parquet.Int32Value(int32(v.Int() + pgtypes.EpochDays))
}

func timestampValue(v pgtypes.Value) parquet.Value {
	if micros := v.Int(); micros == pgtypes.TimestampInfinity || micros == pgtypes.TimestampNegInfinity {
		return parquet.Int64Value(max(micros, -pgtypes.TimestampInfinity))
	}
	return parquet.Int64Value(v.Int() + pgtypes.EpochMicros)
}

// orderedGroup keeps the table's order of columns, where a parquet.Group sorts them by name.
type orderedGroup struct {
	parquet.Group
	fields []parquet.Field
}

func (g orderedGroup) Fields() []parquet.Field { return g.fields }

func schemaOf(columns []column) *parquet.Schema {
	group := orderedGroup{Group: parquet.Group{}}
	for _, c := range columns {
		group.Group[c.name] = parquet.Optional(c.node)
	}
	sorted := group.Group.Fields()
	for _, c := range columns {
		group.fields = append(group.fields, sorted[slices.IndexFunc(sorted, func(f parquet.Field) bool { return f.Name() == c.name })])
	}
	return parquet.NewSchema("version", group)
}

func writeParquet(out io.Writer, columns []column, rows pgtypes.Rows) error {
	writer := parquet.NewWriter(out, schemaOf(columns), parquet.Compression(&parquet.Snappy), parquet.MaxRowsPerRowGroup(rowGroupRows),
		// Every reader knows these, unlike the library's defaults.
		parquet.DataPageVersion(1), parquet.DefaultEncoding(&parquet.Plain))
	batch, buffered := []parquet.Row{make(parquet.Row, len(columns))}, 0
	for {
		row, err := rows.Next()
		if err != nil {
			return err
		}
		if row == nil {
			return writer.Close()
		}
		for i, v := range row {
			batch[0][i], buffered = parquet.NullValue().Level(0, 0, i), buffered+len(v.Text())
			if !v.IsNull() && columns[i].holds(v) {
				batch[0][i] = columns[i].convert(v).Level(0, 1, i)
			}
		}
		if _, err = writer.WriteRows(batch); err == nil && buffered > rowGroupBytes {
			buffered, err = 0, writer.Flush()
		}
		if err != nil {
			return err
		}
	}
}
