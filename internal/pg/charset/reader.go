package charset

import (
	"errors"
	"io"
)

// NewReader decodes a stream. It yields all the text before a fault, and from then on the error.
func (c *Charset) NewReader(source io.Reader) io.Reader {
	return &reader{set: c, source: source, raw: make([]byte, 64<<10)}
}

type reader struct {
	set    *Charset
	source io.Reader
	raw    []byte
	// partial is the start of a character that the last chunk cut short.
	partial []byte
	decoded []byte
	err     error
}

func (r *reader) Read(p []byte) (int, error) {
	for len(r.decoded) == 0 {
		if r.err != nil {
			return 0, r.err
		}
		r.decodeChunk()
	}
	n := copy(p, r.decoded)
	r.decoded = r.decoded[n:]
	return n, nil
}

func (r *reader) decodeChunk() {
	carried := copy(r.raw, r.partial)
	n, readErr := r.source.Read(r.raw[carried:])
	chunk := r.raw[:carried+n]
	r.decoded, r.err = r.set.Decode(chunk)
	r.partial = nil
	if r.err != nil && r.set.table == nil && !errors.Is(readErr, io.EOF) {
		if rest := chunk[len(r.decoded):]; claimedLength(rest[0]) > len(rest) {
			r.partial, r.err = rest, nil
		}
	}
	if r.err == nil {
		r.err = readErr
	}
}
