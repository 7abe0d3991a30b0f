package copyfmt

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

const readBufferSize = 64 << 10

// Reader is a stream of rows read from COPY data. It reads its source to the end before it reports the last row.
type Reader interface {
	pgtypes.Rows
	// Locate gives an error about the latest row its CONTEXT line, unless it has one.
	Locate(err error) error
}

// NewReader reads rows from source.
func (f *Format) NewReader(source io.Reader, env *pgtypes.Env) Reader {
	row := make([]pgtypes.Value, len(f.columns))
	if f.binary {
		return &binaryReader{Format: f, input: bufio.NewReaderSize(source, readBufferSize), env: env, row: row}
	}
	lines := newLineScanner(f, bufio.NewReaderSize(f.charset.NewReader(source), readBufferSize))
	return &textReader{Format: f, source: source, lines: lines, splitter: splitter{Format: f}, env: env, row: row}
}

// locate sets an error's CONTEXT line, unless it has one.
func (f *Format) locate(err error, line int64, detail string) error {
	located := *pgerr.From(err)
	if located.Where == "" {
		located.Where, located.Offset = fmt.Sprintf("COPY %s, line %d%s", f.table, line, detail), 0
	}
	return &located
}

// excerpt quotes data in a CONTEXT line.
func excerpt(data []byte) string {
	const longest = 100
	if len(data) <= longest {
		return `: "` + string(data) + `"`
	}
	return `: "` + strings.ToValidUTF8(string(data[:longest]), "") + `..."`
}

type textReader struct {
	*Format
	source   io.Reader
	lines    *lineScanner
	splitter splitter
	env      *pgtypes.Env
	row      []pgtypes.Value
}

func (r *textReader) Close() {}

func (r *textReader) Locate(err error) error {
	return r.locate(err, r.lines.number, excerpt(r.lines.line))
}

func (r *textReader) Next() ([]pgtypes.Value, error) {
	if r.header && r.lines.number == 0 {
		if err := r.readHeader(); err != nil {
			return nil, err
		}
	}
	found, err := r.lines.scan()
	if !found && err == nil {
		_, err = io.Copy(io.Discard, r.source) // Whatever follows the end marker is ignored.
	}
	if err != nil {
		return nil, r.locate(err, r.lines.number, "")
	} else if !found {
		return nil, nil
	}
	if err := r.readRow(); err != nil {
		return nil, r.Locate(err)
	}
	return r.row, nil
}

func (r *textReader) readHeader() error {
	if _, err := r.lines.scan(); err != nil {
		return r.locate(err, r.lines.number, "")
	}
	if !r.matchHeader {
		return nil
	}
	if err := r.checkHeader(); err != nil {
		return r.Locate(err)
	}
	return nil
}

func (r *textReader) checkHeader() error {
	fields, err := r.splitter.split(r.lines.line)
	if err != nil {
		return err
	}
	if len(fields) != len(r.columns) {
		return badFile("wrong number of fields in header line: got %d, expected %d", len(fields), len(r.columns))
	}
	for i, column := range r.columns {
		if fields[i].null {
			return badFile(`column name mismatch in header line field %d: got null value ("%s"), expected "%s"`, i+1, r.null, column.Name)
		}
		if string(fields[i].text) != column.Name {
			return badFile(`column name mismatch in header line field %d: got "%s", expected "%s"`, i+1, fields[i].text, column.Name)
		}
	}
	return nil
}

func (r *textReader) readRow() error {
	if len(r.columns) == 0 && len(r.lines.line) == 0 {
		return nil
	}
	fields, err := r.splitter.split(r.lines.line)
	if err != nil {
		return err
	}
	if len(fields) > len(r.columns) {
		return badFile("extra data after last expected column")
	}
	for i, column := range r.columns {
		if i == len(fields) {
			return badFile(`missing data for column "%s"`, column.Name)
		}
		text, null := fields[i].text, fields[i].null
		if null && !r.forceNotNull[i] || !null && r.forceNull[i] && string(text) == r.null {
			r.row[i] = pgtypes.Null
		} else if r.row[i], err = pgtypes.Parse(r.env, column.Type, string(text)); err != nil {
			return r.locate(err, r.lines.number, ", column "+column.Name+excerpt(text))
		}
	}
	return nil
}
