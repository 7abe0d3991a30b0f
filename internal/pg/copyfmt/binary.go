package copyfmt

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

const (
	binarySignature = "PGCOPY\n\xff\r\n\x00"
	withOIDsFlag    = 1 << 16
)

var errShortData = badFile("unexpected EOF in COPY data")

type binaryReader struct {
	*Format
	input  *bufio.Reader
	env    *pgtypes.Env
	row    []pgtypes.Value
	data   []byte
	number int64
}

func (r *binaryReader) Close() {}

func (r *binaryReader) Locate(err error) error { return r.locate(err, r.number, "") }

// read returns the next n bytes, or short if the data ends first. It allocates only as they arrive.
func (r *binaryReader) read(n int, short error) ([]byte, error) {
	for r.data = r.data[:0]; len(r.data) < n; {
		have, more := len(r.data), min(n-len(r.data), readBufferSize)
		if have > maxRowSize {
			return nil, errRowTooLarge
		}
		r.data = slices.Grow(r.data, more)[:have+more]
		if _, err := io.ReadFull(r.input, r.data[have:]); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return nil, short
		} else if err != nil {
			return nil, err
		}
	}
	return r.data, nil
}

func (r *binaryReader) readInt32(short error) (int, error) {
	data, err := r.read(4, short)
	if err != nil {
		return 0, err
	}
	return int(int32(binary.BigEndian.Uint32(data))), nil
}

func (r *binaryReader) readHeader() error {
	unrecognized := badFile("COPY file signature not recognized")
	if signature, err := r.read(len(binarySignature), unrecognized); err != nil {
		return err
	} else if string(signature) != binarySignature {
		return unrecognized
	}
	switch flags, err := r.readInt32(badFile("invalid COPY file header (missing flags)")); {
	case err != nil:
		return err
	case flags&withOIDsFlag != 0:
		return badFile("invalid COPY file header (WITH OIDS)")
	case flags>>16 != 0:
		return badFile("unrecognized critical flags in COPY file header")
	}
	missingLength := badFile("invalid COPY file header (missing length)")
	extension, err := r.readInt32(missingLength)
	if err != nil {
		return err
	} else if extension < 0 {
		return missingLength
	}
	_, err = r.read(extension, badFile("invalid COPY file header (wrong length)"))
	return err
}

func (r *binaryReader) Next() ([]pgtypes.Value, error) {
	if r.number == 0 {
		if err := r.readHeader(); err != nil {
			return nil, err
		}
	}
	r.number++
	if err := r.readFieldCount(); errors.Is(err, io.EOF) {
		return nil, nil
	} else if err != nil {
		return nil, r.Locate(err)
	}
	for i, column := range r.columns {
		var err error
		if r.row[i], err = r.readValue(column.Type); err != nil {
			return nil, r.locate(err, r.number, ", column "+column.Name)
		}
	}
	return r.row, nil
}

// readFieldCount returns io.EOF after the last row, whether or not the trailer is there.
func (r *binaryReader) readFieldCount() error {
	data, err := r.read(2, io.EOF)
	if err != nil {
		return err
	}
	switch count := int(int16(binary.BigEndian.Uint16(data))); count {
	case len(r.columns):
		return nil
	case -1:
		if _, err := r.read(1, io.EOF); err != nil {
			return err
		}
		return badFile("received copy data after EOF marker")
	default:
		return badFile("row field count is %d, expected %d", count, len(r.columns))
	}
}

func (r *binaryReader) readValue(t pgtypes.Type) (pgtypes.Value, error) {
	size, err := r.readInt32(errShortData)
	if err != nil || size == -1 {
		return pgtypes.Null, err
	} else if size < 0 {
		return pgtypes.Null, badFile("invalid field size")
	}
	data, err := r.read(size, errShortData)
	if err != nil {
		return pgtypes.Null, err
	}
	return r.charset.ParseBinary(r.env, t, data)
}

func (f *Format) appendBinaryRow(dst []byte, row []pgtypes.Value) (_ []byte, err error) {
	dst = binary.BigEndian.AppendUint16(dst, uint16(len(f.columns)))
	for i := range f.columns {
		if dst = append(dst, 0xff, 0xff, 0xff, 0xff); row[i].IsNull() {
			continue
		}
		start := len(dst)
		if dst, err = f.charset.AppendBinary(dst, f.columns[i].Type, row[i]); err != nil {
			return nil, err
		}
		binary.BigEndian.PutUint32(dst[start-4:], uint32(len(dst)-start))
	}
	return dst, nil
}
