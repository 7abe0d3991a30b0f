package wire

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

// A connection holds an output buffer only while it has something to send.
var outBuffers = sync.Pool{New: func() any { return new(make([]byte, 0, idleBufferSize)) }}

func (c *Conn) buffer() []byte {
	if c.out == nil {
		c.out = outBuffers.Get().(*[]byte)
	}
	return *c.out
}

// queued stores the buffer, with whole messages added, and writes it out once it is large.
func (c *Conn) queued(buffer []byte) {
	if *c.out = buffer; len(buffer) >= bulkSize {
		_ = c.Flush() // The error is kept, for the next call that can return it.
	}
}

// Send queues a message as it is, with no change of encoding.
func (c *Conn) Send(message pgproto3.BackendMessage) {
	buffer, err := message.Encode(c.buffer())
	if err != nil {
		c.writeErr = err
		return
	}
	c.queued(buffer)
}

// SendRaw queues bytes that are already framed.
func (c *Conn) SendRaw(messages []byte) { c.queued(append(c.buffer(), messages...)) }

// Flush writes all that is queued. Once a write has failed it returns io.EOF, and nothing more is sent.
func (c *Conn) Flush() error {
	if c.out == nil {
		return c.writeErr
	}
	if c.writeErr == nil && len(*c.out) > 0 {
		patience := c.stallTimeout()
		if c.ended.Load() {
			patience = farewellTime
		}
		if left := time.Until(c.writeDeadline); left < patience || left > 2*patience { // Moving a timer for each write would cost more.
			c.writeDeadline = time.Now().Add(patience + patience/64)
			_ = c.socket.SetWriteDeadline(c.writeDeadline)
		}
		if _, err := c.stream.Write(*c.out); err != nil {
			c.writeErr = io.EOF
		}
	}
	if *c.out = (*c.out)[:0]; cap(*c.out) <= 4*bulkSize {
		outBuffers.Put(c.out)
	}
	c.out = nil
	return c.writeErr
}

// begin starts a message whose length seal fills in.
func begin(buffer []byte, messageType byte) (extended []byte, start int) {
	return append(buffer, messageType, 0, 0, 0, 0), len(buffer) + 1
}

func seal(buffer []byte, start int) []byte {
	binary.BigEndian.PutUint32(buffer[start:], uint32(len(buffer)-start))
	return buffer
}

// Tag is a command tag. Rows follows Command if Counted.
type Tag struct {
	Command string
	Rows    int64
	Counted bool
}

// SendComplete ends a statement.
func (c *Conn) SendComplete(tag Tag) {
	buffer, start := begin(c.buffer(), 'C')
	buffer = append(buffer, tag.Command...)
	if tag.Counted {
		buffer = strconv.AppendInt(append(buffer, ' '), tag.Rows, 10)
	}
	c.queued(seal(append(buffer, 0), start))
}

// SendParameter reports a run-time parameter's value.
func (c *Conn) SendParameter(name, value string) {
	c.Send(&pgproto3.ParameterStatus{Name: name, Value: c.charset.EncodeLossy(value)})
}

// TxStatus is the transaction status in ReadyForQuery.
type TxStatus byte

// The transaction statuses.
const (
	TxIdle   TxStatus = 'I'
	TxOpen   TxStatus = 'T'
	TxFailed TxStatus = 'E'
)

// SendReady sends ReadyForQuery, and flushes.
func (c *Conn) SendReady(status TxStatus) error {
	c.SendRaw([]byte{'Z', 0, 0, 0, 5, byte(status)})
	err := c.Flush()
	if status == TxIdle {
		c.MarkIdle()
	}
	return err
}

// locatedError is an error with the SQL text that its offset points into.
type locatedError struct {
	error
	sql string
}

func (e locatedError) Unwrap() error { return e.error }

// InStatement says which SQL text err's offset points into, unless that has been said already.
// An error without it is sent with no position.
func InStatement(err error, sql string) error {
	if err == nil {
		return nil
	}
	if _, located := errors.AsType[locatedError](err); located {
		return err
	}
	return locatedError{err, sql}
}

// SendError sends an error, or a notice if that is its severity, and flushes.
func (c *Conn) SendError(err error) {
	e := pgerr.From(err)
	// Messages quote what clients sent, which may be anything.
	text := func(field string) string {
		return c.charset.EncodeLossy(strings.ReplaceAll(strings.ToValidUTF8(field, "?"), "\x00", "?"))
	}
	severity := cmp.Or(e.Severity, "ERROR")
	response := pgproto3.ErrorResponse{
		Severity: severity, SeverityUnlocalized: severity, Code: string(e.Code),
		Message: text(e.Message), Detail: text(e.Detail), Hint: text(e.Hint), Where: text(e.Where),
		SchemaName: text(e.Schema), TableName: text(e.Table), ColumnName: text(e.Column),
		DataTypeName: text(e.DataType), ConstraintName: text(e.Constraint),
	}
	if located, found := errors.AsType[locatedError](err); found && e.Offset > 0 && e.Offset <= len(located.sql)+1 {
		response.Position = int32(utf8.RuneCountInString(located.sql[:e.Offset-1]) + 1)
	}
	if severity == "ERROR" || severity == "FATAL" {
		c.server.tally.countError(response.Code)
		c.Send(&response)
	} else {
		c.Send((*pgproto3.NoticeResponse)(&response))
	}
	_ = c.Flush() // The error is kept, for the next call that can return it.
}
