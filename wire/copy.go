package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

func (c *Conn) sendCopyResponse(messageType byte, isBinary bool, columns int) {
	buffer, start := begin(c.buffer(), messageType)
	buffer = binary.BigEndian.AppendUint16(append(buffer, formatCode(isBinary)), uint16(columns))
	for range columns {
		buffer = append(buffer, 0, formatCode(isBinary))
	}
	c.queued(seal(buffer, start))
}

// CopyOut starts COPY TO STDOUT. Each Write is one message, which clients expect to be one row. Close ends the
// data; after a failure the error does.
func (c *Conn) CopyOut(isBinary bool, columns int) io.WriteCloser {
	c.sendCopyResponse('H', isBinary, columns)
	return copyWriter{c}
}

type copyWriter struct{ conn *Conn }

func (w copyWriter) Write(row []byte) (int, error) {
	buffer, start := begin(w.conn.buffer(), 'd')
	w.conn.queued(seal(append(buffer, row...), start))
	return len(row), w.conn.writeErr
}

func (w copyWriter) Close() error {
	w.conn.Send(&pgproto3.CopyDone{})
	return w.conn.writeErr
}

// CopyIn starts COPY FROM STDIN. The data ends with io.EOF only when the client has said that it is complete.
// A reader that fails early may leave the rest unread.
func (c *Conn) CopyIn(isBinary bool, columns int) io.Reader {
	c.sendCopyResponse('G', isBinary, columns)
	reader := &copyReader{conn: c}
	if c.Flush() != nil {
		reader.err = errCopyCutOff
	}
	return reader
}

var errCopyCutOff = fatal(codes.ConnectionFailure, "unexpected EOF on client connection with an open transaction")

type copyReader struct {
	conn   *Conn
	unread []byte
	err    error
}

func (r *copyReader) Read(p []byte) (n int, err error) {
	for n < len(p) {
		if len(r.unread) == 0 {
			if r.err != nil || n > 0 && !r.conn.Pending() {
				break
			}
			r.unread, r.err = r.nextData()
		}
		copied := copy(p[n:], r.unread)
		n, r.unread = n+copied, r.unread[copied:]
	}
	if n > 0 {
		return n, nil
	}
	return 0, r.err
}

func (r *copyReader) nextData() ([]byte, error) {
	if !r.conn.Pending() {
		r.conn.setReadTimeout(r.conn.stallTimeout(), errStalled)
	}
	message, err := r.conn.Receive()
	if errors.Is(err, io.EOF) { // It must not pass for the end of the data.
		return nil, errCopyCutOff
	} else if err != nil {
		return nil, err
	}
	switch message.Type() {
	case 'd':
		return message.Body(), nil
	case 'c':
		return nil, io.EOF
	case 'f':
		return nil, pgerr.New(codes.QueryCanceled, "COPY from stdin failed: %s", bytes.TrimSuffix(message.Body(), []byte{0}))
	case 'H', 'S': // Drivers send these after Execute, before they know that the statement is a COPY.
		return nil, nil
	}
	return nil, fatal(codes.ProtocolViolation, "unexpected message type 0x%02X during COPY from stdin", message.Type())
}
