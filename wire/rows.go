package wire

import (
	"encoding/binary"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// Column describes one column of a result.
type Column struct {
	Name string
	Type pgtypes.Type
	// Table and Num name the table's column that this one shows; zero if none.
	Table pgtypes.OID
	Num   int16
}

// Formats are format codes as Bind gives them: none for all text, one for all, or one each.
type Formats []int16

// Binary reports whether value i is in binary form.
func (f Formats) Binary(i int) bool {
	if len(f) == 1 {
		i = 0
	}
	return i < len(f) && f[i] == pgproto3.BinaryFormat
}

func (f Formats) checkCodes() error {
	for _, code := range f {
		if code != pgproto3.TextFormat && code != pgproto3.BinaryFormat {
			return pgerr.New(codes.InvalidParameterValue, "unsupported format code: %d", code)
		}
	}
	return nil
}

// Check reports whether results with these columns can be sent in these formats.
func (f Formats) Check(columns []Column) error {
	if len(f) > 1 && len(f) != len(columns) {
		return pgerr.New(codes.ProtocolViolation, "bind message has %d result formats but query has %d columns", len(f), len(columns))
	}
	for i, column := range columns {
		if f.Binary(i) && !pgtypes.HasBinary(column.Type) {
			return pgerr.Unsupported("binary output of type %s", column.Type)
		}
	}
	return f.checkCodes()
}

// SendRowDescription describes a result.
func (c *Conn) SendRowDescription(columns []Column, formats Formats) {
	buffer, start := begin(c.buffer(), 'T')
	buffer = binary.BigEndian.AppendUint16(buffer, uint16(len(columns)))
	for i, column := range columns {
		buffer = append(append(buffer, c.charset.EncodeLossy(column.Name)...), 0)
		buffer = binary.BigEndian.AppendUint32(buffer, uint32(column.Table))
		buffer = binary.BigEndian.AppendUint16(buffer, uint16(column.Num))
		buffer = binary.BigEndian.AppendUint32(buffer, uint32(column.Type.Base().Listed()))
		buffer = binary.BigEndian.AppendUint16(buffer, uint16(column.Type.Size()))
		buffer = binary.BigEndian.AppendUint32(buffer, uint32(column.Type.Mod))
		buffer = append(buffer, 0, formatCode(formats.Binary(i)))
	}
	c.queued(seal(buffer, start))
}

func formatCode(isBinary bool) byte {
	if isBinary {
		return pgproto3.BinaryFormat
	}
	return pgproto3.TextFormat
}

// SendRows streams rows to their end, or until limit of them are sent if it is positive. It does not close them.
// The formats must have passed Check.
func (c *Conn) SendRows(rows pgtypes.Rows, columns []Column, formats Formats, env *pgtypes.Env, limit int64) (sent int64, err error) {
	for ; limit <= 0 || sent < limit; sent++ {
		row, err := rows.Next()
		if row == nil || err != nil {
			return sent, err
		}
		if err := c.sendRow(row, columns, formats, env); err != nil {
			return sent, err
		}
	}
	return sent, nil
}

func (c *Conn) sendRow(row []pgtypes.Value, columns []Column, formats Formats, env *pgtypes.Env) (err error) {
	buffer, start := begin(c.buffer(), 'D')
	buffer = binary.BigEndian.AppendUint16(buffer, uint16(len(columns)))
	for i := range columns {
		buffer = append(buffer, 0xff, 0xff, 0xff, 0xff)
		valueStart := len(buffer)
		switch {
		case row[i].IsNull():
			continue
		case formats.Binary(i):
			buffer, err = c.charset.AppendBinary(buffer, columns[i].Type, row[i])
		default:
			buffer, err = c.charset.AppendText(buffer, env, columns[i].Type, row[i])
		}
		if err != nil {
			return err
		}
		binary.BigEndian.PutUint32(buffer[valueStart-4:], uint32(len(buffer)-valueStart))
	}
	c.queued(seal(buffer, start))
	return c.writeErr
}

// Arguments reads the values in a Bind message, for a statement with those parameter types.
func (c *Conn) Arguments(bind *pgproto3.Bind, types []pgtypes.Type, env *pgtypes.Env) ([]pgtypes.Value, error) {
	formats := Formats(bind.ParameterFormatCodes)
	if len(formats) > 1 && len(formats) != len(bind.Parameters) {
		return nil, pgerr.New(codes.ProtocolViolation, "bind message has %d parameter formats but %d parameters", len(formats), len(bind.Parameters))
	}
	if len(bind.Parameters) != len(types) {
		return nil, pgerr.New(codes.ProtocolViolation, `bind message supplies %d parameters, but prepared statement "%s" requires %d`,
			len(bind.Parameters), bind.PreparedStatement, len(types))
	}
	if err := formats.checkCodes(); err != nil {
		return nil, err
	}
	values := make([]pgtypes.Value, len(types))
	for i, data := range bind.Parameters {
		var err error
		switch {
		case data == nil:
		case formats.Binary(i):
			values[i], err = c.charset.ParseBinary(env, types[i], data)
		default:
			values[i], err = c.charset.ParseText(env, types[i], data)
		}
		if err != nil {
			return nil, err
		}
	}
	return values, nil
}
