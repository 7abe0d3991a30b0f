// Package parity compares a server's answers with real Postgres's.
package parity

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
)

// Protocol is a way to send a statement and get its rows.
type Protocol string

// The protocols.
const (
	Simple         Protocol = "simple"
	ExtendedText   Protocol = "extended-text"
	ExtendedBinary Protocol = "extended-binary"
)

// Protocols lists them all.
var Protocols = []Protocol{Simple, ExtendedText, ExtendedBinary}

// Answer is all that a client sees of one statement.
type Answer struct {
	Columns       []string
	Rows          [][]string
	Tag           string
	Code, Message string
}

// Refused reports whether the answer is the clear refusal that is allowed in place of Postgres's answer.
func (a Answer) Refused() bool { return a.Code == "0A000" }

// Equal compares all but an error's wording.
func (a Answer) Equal(other Answer) bool {
	return a.Code == other.Code && a.Tag == other.Tag && slices.Equal(a.Columns, other.Columns) &&
		slices.EqualFunc(a.Rows, other.Rows, func(x, y []string) bool { return slices.EqualFunc(x, y, sameValue) })
}

// withoutFloats has blanks in the place of its floats.
func (a Answer) withoutFloats(ordered bool) Answer {
	a.Rows = slices.Clone(a.Rows)
	for i := range a.Rows {
		a.Rows[i] = slices.Clone(a.Rows[i])
		for j, value := range a.Rows[i] {
			if strings.HasPrefix(value, floatMark) {
				a.Rows[i][j] = ""
			}
		}
	}
	if !ordered {
		slices.SortFunc(a.Rows, slices.Compare)
	}
	return a
}

func (a Answer) String() string {
	if a.Code != "" {
		return a.Code + " " + a.Message
	}
	const shown = 30
	return fmt.Sprintf("%s %v %v", a.Tag, a.Columns, a.Rows[:min(len(a.Rows), shown)])
}

// Against shows where an answer first differs from the wanted one.
func (a Answer) Against(want Answer) string {
	if a.Code == "" && want.Code == "" && slices.Equal(a.Columns, want.Columns) {
		for i := range min(len(a.Rows), len(want.Rows)) {
			if !slices.EqualFunc(a.Rows[i], want.Rows[i], sameValue) {
				return fmt.Sprintf("   got %s, with row %d %v\n  want %s, with row %d %v", a.Tag, i+1, a.Rows[i], want.Tag, i+1, want.Rows[i])
			}
		}
	}
	return fmt.Sprintf("   got %s\n  want %s", a, want)
}

// Ask runs one statement. Rows whose order the statement leaves open are sorted.
func Ask(conn *pgconn.PgConn, protocol Protocol, sql string) Answer {
	return ask(conn, protocol, sql, isOrdered(sql))
}

func ask(conn *pgconn.PgConn, protocol Protocol, sql string, ordered bool) Answer {
	var answer Answer
	var err error
	if protocol == Simple {
		results := conn.Exec(context.Background(), sql)
		for results.NextResult() {
			answer, _ = read(results.ResultReader())
		}
		err = results.Close()
	} else {
		formats := []int16{pgtype.TextFormatCode}
		if protocol == ExtendedBinary {
			formats[0] = pgtype.BinaryFormatCode
		}
		answer, err = read(conn.ExecParams(context.Background(), sql, nil, nil, nil, formats))
	}
	if failure, is := errors.AsType[*pgconn.PgError](err); is {
		return Answer{Code: failure.Code, Message: failure.Message}
	} else if err != nil {
		return Answer{Code: "lost", Message: err.Error()}
	}
	if !ordered {
		slices.SortFunc(answer.Rows, slices.Compare)
	}
	return answer
}

func isOrdered(sql string) bool {
	statement, err := parse.One(sql)
	return err != nil || statement.Node.GetSelectStmt().GetSortClause() != nil || statement.Node.GetFetchStmt() != nil
}

func read(reader *pgconn.ResultReader) (answer Answer, err error) {
	fields := slices.Clone(reader.FieldDescriptions())
	for _, field := range fields {
		kind := strconv.Itoa(int(field.DataTypeOID))
		if field.DataTypeOID >= uint32(catalog.FirstUserOID) {
			kind = "user"
		}
		answer.Columns = append(answer.Columns, field.Name+":"+kind)
	}
	for reader.NextRow() {
		row := make([]string, len(fields))
		for i, value := range reader.Values() {
			row[i] = show(fields[i], value)
		}
		answer.Rows = append(answer.Rows, row)
	}
	tag, err := reader.Close()
	answer.Tag = tag.String()
	return answer, err
}

// floatMark starts a value that may differ in its last digits, since engines add floats in different orders.
const floatMark = "~"

func show(field pgconn.FieldDescription, value []byte) string {
	isFloat := field.DataTypeOID == pgtype.Float4OID || field.DataTypeOID == pgtype.Float8OID
	switch {
	case value == nil:
		return "NULL"
	case field.Format == pgtype.BinaryFormatCode && pgtypes.Of(pgtypes.OID(field.DataTypeOID)).IsArray():
		// The flag for NULLs tells how Postgres happened to build the array: a slice keeps it even if it has none.
		return strconv.Quote(string(value[:4]) + string(value[8:]))
	case field.Format == pgtype.BinaryFormatCode && (field.DataTypeOID >= uint32(catalog.FirstUserOID) || field.DataTypeOID == pgtype.RecordOID):
		return strconv.Quote(string(withoutUserOIDs(value)))
	case isFloat && field.Format == pgtype.TextFormatCode:
		return floatMark + string(value)
	case isFloat && len(value) == 4:
		return floatMark + fmt.Sprint(math.Float32frombits(binary.BigEndian.Uint32(value)))
	case isFloat && len(value) == 8:
		return floatMark + fmt.Sprint(math.Float64frombits(binary.BigEndian.Uint64(value)))
	}
	return strconv.Quote(string(value))
}

func sameValue(a, b string) bool {
	if a == b || !strings.HasPrefix(a, floatMark) || !strings.HasPrefix(b, floatMark) {
		return a == b
	}
	x, errX := strconv.ParseFloat(a[1:], 64)
	y, errY := strconv.ParseFloat(b[1:], 64)
	return errX == nil && errY == nil && x != y && math.Abs(x-y) <= 1e-12*math.Min(math.Abs(x), math.Abs(y))
}
