// Package render prints result rows for people and for programs.
package render

import (
	"bufio"
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
)

// Format prints one result whose values are text. Write errors stay in out, and query errors in result.
type Format func(out *bufio.Writer, result *pgconn.ResultReader)

// Formats are the formats by name.
var Formats = map[string]Format{"table": Table, "csv": CSV, "json": JSON}

func isNumber(oid uint32) bool {
	return slices.Contains([]uint32{pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.Float4OID, pgtype.Float8OID, pgtype.NumericOID}, oid)
}

// CSV prints a header line and the rows as COPY does: NULL is an empty field, and the empty string is quoted.
func CSV(out *bufio.Writer, result *pgconn.ResultReader) {
	var header [][]byte
	for _, field := range result.FieldDescriptions() {
		header = append(header, []byte(field.Name))
	}
	_, _ = out.Write(appendCSVLine(out.AvailableBuffer(), header))
	for result.NextRow() {
		_, _ = out.Write(appendCSVLine(out.AvailableBuffer(), result.Values()))
	}
}

func appendCSVLine(line []byte, values [][]byte) []byte {
	for i, value := range values {
		if i > 0 {
			line = append(line, ',')
		}
		if value != nil && len(value) == 0 || bytes.ContainsAny(value, ",\"\r\n") || string(value) == `\.` {
			line = append(append(append(line, '"'), bytes.ReplaceAll(value, []byte(`"`), []byte(`""`))...), '"')
		} else {
			line = append(line, value...)
		}
	}
	return append(line, '\n')
}

// JSON prints an array with an object for each row. Numbers, booleans and JSON keep their kind and digits.
func JSON(out *bufio.Writer, result *pgconn.ResultReader) {
	fields, separator := slices.Clone(result.FieldDescriptions()), "\n"
	_ = out.WriteByte('[')
	for result.NextRow() {
		members := make([]string, len(fields))
		for i, value := range result.Values() {
			members[i] = jsonString(fields[i].Name) + ": " + jsonValue(fields[i].DataTypeOID, value)
		}
		_, _ = out.WriteString(separator + "  {" + strings.Join(members, ", ") + "}")
		separator = ",\n"
	}
	_, _ = out.WriteString(strings.TrimPrefix(separator, ",") + "]\n")
}

func jsonValue(oid uint32, value []byte) string {
	switch {
	case value == nil:
		return "null"
	case oid == pgtype.BoolOID && string(value) == "t":
		return "true"
	case oid == pgtype.BoolOID:
		return "false"
	case (isNumber(oid) || oid == pgtype.JSONOID || oid == pgtype.JSONBOID) && json.Valid(value): // NaN is not a JSON number.
		return string(value)
	}
	return jsonString(string(value))
}

func jsonString(text string) string {
	var quoted strings.Builder
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // A string always encodes.
	return strings.TrimSuffix(quoted.String(), "\n")
}
