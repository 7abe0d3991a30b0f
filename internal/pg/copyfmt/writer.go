package copyfmt

import (
	"io"

	"github.com/yoda-proxy/yoda/internal/pg/charset"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// Write writes rows to their end, with one call of out.Write for each, and returns how many there were.
func (f *Format) Write(out io.Writer, rows pgtypes.Rows, env *pgtypes.Env) (count int64, err error) {
	w := writer{Format: f, env: env}
	var line []byte
	if f.binary {
		line = append([]byte(binarySignature), make([]byte, 8)...) // No flags and no extension.
	} else if f.header {
		if err := w.writeHeader(out); err != nil {
			return 0, err
		}
	}
	for ; ; count++ {
		row, err := rows.Next()
		if err != nil {
			return count, err
		} else if row == nil {
			break
		}
		if line, err = w.appendRow(line, row); err != nil {
			return count, err
		}
		if _, err := out.Write(line); err != nil {
			return count, err
		}
		line = line[:0]
	}
	if f.binary {
		_, err = out.Write(append(line, 0xff, 0xff))
	}
	return count, err
}

type writer struct {
	*Format
	env  *pgtypes.Env
	text []byte
}

func (w *writer) writeHeader(out io.Writer) error {
	var line []byte
	for i, column := range w.columns {
		line = w.appendField(w.separate(line, i), []byte(column.Name), false)
	}
	line, err := w.charset.Encode(append(line, '\n'))
	if err == nil {
		_, err = out.Write(line)
	}
	return err
}

func (w *writer) appendRow(dst []byte, row []pgtypes.Value) (_ []byte, err error) {
	if w.binary {
		return w.appendBinaryRow(dst, row)
	}
	for i := range w.columns {
		if dst = w.separate(dst, i); row[i].IsNull() {
			dst = append(dst, w.null...)
			continue
		}
		if w.text, err = charset.UTF8.AppendText(w.text[:0], w.env, w.columns[i].Type, row[i]); err != nil {
			return nil, err
		}
		dst = w.appendField(dst, w.text, w.forceQuote[i])
	}
	return w.charset.Encode(append(dst, '\n'))
}

func (w *writer) separate(dst []byte, column int) []byte {
	if column == 0 {
		return dst
	}
	return append(dst, w.delimiter)
}

func (w *writer) appendField(dst, text []byte, forceQuote bool) []byte {
	if w.csv {
		return w.appendQuoted(dst, text, forceQuote)
	}
	return w.appendEscaped(dst, text)
}
