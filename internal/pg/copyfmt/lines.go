package copyfmt

import (
	"bufio"
	"errors"
	"io"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

// maxRowSize bounds one row, so that a quote left open cannot pull a whole file into memory.
const maxRowSize = 256 << 20

var errRowTooLarge = pgerr.New(codes.ProgramLimitExceeded, "COPY row exceeds the limit of %d bytes", maxRowSize)

func badFile(format string, args ...any) *pgerr.Error {
	return pgerr.New(codes.BadCopyFileFormat, format, args...)
}

// lineScanner splits text and CSV into rows.
type lineScanner struct {
	*Format
	input *bufio.Reader
	// notable marks the bytes that can end a line, or change the meaning of those that do.
	notable [256]bool
	// ending is that of the first line, which all others must share.
	ending string
	line   []byte
	// number counts lines as an editor would, so a quoted line break adds one.
	number int64
	// ended is set at the end of the input, or at its end marker.
	ended bool
}

func newLineScanner(format *Format, input *bufio.Reader) *lineScanner {
	s := &lineScanner{Format: format, input: input}
	s.notable['\r'], s.notable['\n'], s.notable['\\'] = true, true, true
	if format.csv {
		s.notable[format.quote], s.notable[format.escape] = true, true
	}
	return s
}

// scan reads the next line, without its ending. It returns false when there is none.
func (s *lineScanner) scan() (bool, error) {
	if s.ended {
		return false, nil
	}
	s.line = s.line[:0]
	s.number++
	err := s.readLine()
	if errors.Is(err, io.EOF) {
		s.ended = true
		return len(s.line) > 0, nil
	}
	return err == nil, err
}

func (s *lineScanner) readLine() error {
	quoted, escaped := false, false
	for {
		before := len(s.line)
		c, err := s.skipOrdinary()
		if err != nil {
			return err
		}
		if s.csv {
			escaped = escaped && len(s.line) == before
			quoted = quoted != (c == s.quote && !escaped)
			escaped = quoted && !escaped && c == s.escape && c != s.quote
		}
		switch isBreak := c == '\r' || c == '\n'; {
		case isBreak && !quoted:
			return s.endLine(c)
		case isBreak && (c == '\n') == (s.ending == "\n"):
			s.number++
		case c == '\\' && (!s.csv || len(s.line) == 0):
			if err := s.backslash(); err != nil {
				return err
			}
			continue
		}
		s.line = append(s.line, c)
	}
}

// skipOrdinary adds bytes to the line up to a notable one, which it consumes and returns.
func (s *lineScanner) skipOrdinary() (byte, error) {
	for len(s.line) <= maxRowSize {
		if _, err := s.input.Peek(1); err != nil {
			return 0, err
		}
		chunk, _ := s.input.Peek(s.input.Buffered())
		for i, c := range chunk {
			if s.notable[c] {
				s.line = append(s.line, chunk[:i]...)
				_, err := s.input.Discard(i + 1)
				return c, err
			}
		}
		s.line = append(s.line, chunk...)
		_, _ = s.input.Discard(len(chunk))
	}
	return 0, errRowTooLarge
}

// peek returns the byte at that distance ahead, or zero past the end of the input.
func (s *lineScanner) peek(distance int) (byte, error) {
	ahead, err := s.input.Peek(distance + 1)
	switch {
	case err == nil:
		return ahead[distance], nil
	case errors.Is(err, io.EOF):
		return 0, nil
	}
	return 0, err
}

func (s *lineScanner) endLine(c byte) error {
	found := "\n"
	if c == '\r' && s.ending == "\n" && !s.csv {
		found = "\r"
	} else if c == '\r' {
		next, err := s.peek(0)
		if err != nil {
			return err
		}
		if found = "\r"; next == '\n' && len(s.ending) != 1 {
			found = "\r\n"
			_, _ = s.input.Discard(1)
		}
	}
	if s.ending == "" || s.ending == found {
		s.ending = found
		return nil
	}
	name, spelling := "newline", `\n`
	if c == '\r' {
		name, spelling = "carriage return", `\r`
	}
	if s.csv {
		return badFile("unquoted %s found in data", name).WithHint("Use quoted CSV field to represent %s.", name)
	}
	return badFile("literal %s found in data", name).WithHint(`Use "%s" to represent %s.`, spelling, name)
}

// backslash handles one that may begin the end marker, which it reports as io.EOF.
func (s *lineScanner) backslash() error {
	next, err := s.peek(0)
	if err != nil {
		return err
	}
	if next == '.' {
		if err := s.endMarker(); err != nil {
			return err
		}
	}
	s.line = append(s.line, '\\')
	if !s.csv && next != 0 {
		s.line = append(s.line, next)
		_, err = s.input.Discard(1)
	}
	return err
}

// endMarker looks at what follows a backslash and a period. In CSV they are data unless a line ending follows.
func (s *lineScanner) endMarker() error {
	after, err := s.peek(1)
	lacksReturn := s.ending == "\r\n" && after != '\r'
	if s.ending == "\r\n" && after == '\r' {
		after, err = s.peek(2)
	}
	isBreak := after == '\r' || after == '\n'
	switch {
	case err != nil:
		return err
	case s.csv && (lacksReturn || !isBreak):
		return nil
	case !isBreak || lacksReturn && after != '\n':
		return badFile("end-of-copy marker corrupt")
	case lacksReturn || s.ending != "" && s.ending[len(s.ending)-1] != after:
		return badFile("end-of-copy marker does not match previous newline style")
	}
	return io.EOF
}
