package link

import (
	"encoding/binary"
	"io"

	"github.com/yoda-proxy/yoda/wire"
)

const (
	headerSize = 5
	// A reader's buffer grows to bulkSize while results stream, and beyond that only for one large message.
	idleSize = 4 << 10
	bulkSize = 128 << 10
)

// reader cuts the upstream's stream into whole messages.
type reader struct {
	source io.Reader
	// buffer[next:] has been received and not yet returned.
	buffer []byte
	next   int
	// resting is set while no large result is expected.
	resting bool
}

// sizeOf returns the size of the message that data starts with, or that of a header if even that is incomplete.
func sizeOf(data []byte) int {
	if len(data) < headerSize {
		return headerSize
	}
	return max(1+int(binary.BigEndian.Uint32(data[1:])), headerSize)
}

// unread waits for at least one whole message, and returns all that has arrived.
func (r *reader) unread() ([]byte, error) {
	for {
		unread := r.buffer[r.next:]
		needed := sizeOf(unread)
		if len(unread) >= needed {
			return unread, nil
		}
		r.makeRoom(needed)
		got, err := r.source.Read(r.buffer[len(r.buffer):cap(r.buffer)])
		if r.buffer = r.buffer[:len(r.buffer)+got]; got == 0 && err != nil {
			return nil, errLost
		}
	}
}

func (r *reader) makeRoom(needed int) {
	unread, size := r.buffer[r.next:], cap(r.buffer)
	switch {
	case size == 0 || r.resting && len(unread) == 0:
		size = idleSize
	case len(r.buffer) == size:
		size = min(4*size, max(needed, bulkSize))
	}
	if size != cap(r.buffer) {
		r.buffer = append(make([]byte, 0, size), unread...)
	} else if r.next > 0 {
		r.buffer = append(r.buffer[:0], unread...)
	}
	r.next = 0
}

// message reads one message, which is valid until the next read.
func (r *reader) message() (wire.Message, error) {
	unread, err := r.unread()
	if err != nil {
		return nil, err
	}
	size := sizeOf(unread)
	r.next += size
	return unread[:size], nil
}
