package child

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"slices"
	"sync/atomic"

	capi "github.com/duckdb/duckdb-go-bindings"

	"github.com/yoda-proxy/yoda/internal/engine/duck/driver"
)

// verb says what a message is.
type verb uint64

// Requests of the parent's. Each is answered by done or failed, except for those that say otherwise.
const (
	openDatabase verb = iota + 1
	closeDatabase
	register
	// connect and disconnectQuietly have no answer.
	connect
	disconnect
	disconnectQuietly
	execute
	query
	fetch
	closeResult
	load
	// addRows has no answer: flush tells of its failure.
	addRows
	flush
	closeLoader

	// call is the child's one request. It gets a done for each piece of its results.
	call
	done
	failed
)

const (
	word = 8
	// keptBytes is the largest buffer that outlives its message.
	keptBytes = 8 << 20
)

// line is a socket that carries one conversation. It blocks its thread, as a call into DuckDB would, which saves the poller's detour.
// A message is its length, its verb, and fields that each fill whole words, so that columns can be read where they arrive.
type line struct {
	id     uint64
	file   *os.File
	reader *bufio.Reader
	in     []byte
	out    encoder
	// requests counts those sent or received, so that an interrupt cannot hit a later one.
	requests atomic.Uint64
}

func newLine(id uint64, file *os.File) *line {
	return &line{id: id, file: file, reader: bufio.NewReader(file)}
}

// begin starts a message, which goes with the next send.
func (l *line) begin(v verb) *encoder {
	l.out.end()
	l.out.start = len(l.out.bytes)
	return l.out.int(0).int(int64(v))
}

func (l *line) send() error {
	l.out.end()
	_, err := l.file.Write(l.out.bytes)
	l.out = encoder{bytes: kept(l.out.bytes)}
	return err
}

func kept(buffer []byte) []byte {
	if cap(buffer) > keptBytes {
		return nil
	}
	return buffer[:0]
}

// receive reads a message into a buffer, where it stays until that is used again.
func (l *line) receive(buffer *[]byte) (verb, *decoder, error) {
	var header [2 * word]byte
	if _, err := io.ReadFull(l.reader, header[:]); err != nil {
		return 0, nil, err
	}
	size := int(binary.NativeEndian.Uint64(header[:]))
	*buffer = slices.Grow(kept(*buffer), max(size, 2*word))[:size] // Smaller allocations need not be aligned.
	_, err := io.ReadFull(l.reader, *buffer)
	return verb(binary.NativeEndian.Uint64(header[word:])), &decoder{bytes: *buffer}, err
}

// fail replaces the message that has been begun.
func (l *line) fail(err error) {
	l.out = encoder{bytes: l.out.bytes[:0]}
	failure, fromDuckDB := errors.AsType[*driver.Failure](err)
	if out := l.begin(failed).text(err.Error()).bool(fromDuckDB); fromDuckDB {
		out.int(int64(failure.Kind))
	}
}

// exchange sends what has been begun, and returns the answer. A failure of the line itself is driver.ErrLost.
func (l *line) exchange(buffer *[]byte) (*decoder, error) {
	if l.send() != nil {
		return nil, driver.ErrLost
	}
	return l.answer(buffer)
}

func (l *line) answer(buffer *[]byte) (*decoder, error) {
	outcome, answer, err := l.receive(buffer)
	switch {
	case err != nil:
		return nil, driver.ErrLost
	case outcome == done:
		return answer, nil
	}
	message := answer.text()
	if answer.bool() {
		return nil, &driver.Failure{Kind: capi.ErrorType(answer.int()), Message: message}
	}
	return nil, errors.New(message)
}

type encoder struct {
	bytes []byte
	// start is where the last message begins.
	start int
}

func (e *encoder) end() {
	if len(e.bytes) > 0 {
		binary.NativeEndian.PutUint64(e.bytes[e.start:], uint64(len(e.bytes)-e.start-2*word))
	}
}

func (e *encoder) int(n int64) *encoder {
	e.bytes = binary.NativeEndian.AppendUint64(e.bytes, uint64(n))
	return e
}

func (e *encoder) bool(b bool) *encoder {
	if b {
		return e.int(1)
	}
	return e.int(0)
}

func (e *encoder) pad() { e.bytes = append(e.bytes, make([]byte, -len(e.bytes)&(word-1))...) }

func (e *encoder) text(s string) *encoder {
	e.bytes = append(e.int(int64(len(s))).bytes, s...)
	e.pad()
	return e
}

// decoder panics on a message that is too short.
type decoder struct{ bytes []byte }

func (d *decoder) take(size int) []byte {
	taken := d.bytes[:size:len(d.bytes)]
	d.bytes = d.bytes[(size+word-1)&^(word-1):]
	return taken
}

func (d *decoder) int() int64   { return int64(binary.NativeEndian.Uint64(d.take(word))) }
func (d *decoder) bool() bool   { return d.int() != 0 }
func (d *decoder) text() string { return string(d.take(int(d.int()))) }
