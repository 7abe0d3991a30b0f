package wire

import (
	"cmp"
	"maps"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgproto3"
)

// Traffic is what a server has seen of its TCP clients.
type Traffic struct {
	Connections, MaxConnections, Accepted int64
	// Errors counts those that any client has been sent, by the class of their SQLSTATE.
	Errors map[string]int64
}

type tally struct {
	accepted atomic.Int64
	mu       sync.Mutex
	errors   map[string]int64
}

// Traffic returns the counts so far.
func (s *Server) Traffic() Traffic {
	s.tally.mu.Lock()
	defer s.tally.mu.Unlock()
	return Traffic{s.clients.Load(), int64(cmp.Or(s.MaxConnections, defaultMaxConnections)), s.tally.accepted.Load(), maps.Clone(s.tally.errors)}
}

func (t *tally) countError(code string) {
	const classLength = 2
	if len(code) < classLength {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.errors == nil {
		t.errors = map[string]int64{}
	}
	t.errors[strings.ToValidUTF8(code[:classLength], "?")]++
}

// CountError is for an ErrorResponse that is sent raw. It may be followed by other messages.
func (c *Conn) CountError(message Message) {
	var response pgproto3.ErrorResponse
	if response.Decode(message.Body()) == nil {
		c.server.tally.countError(response.Code)
	}
}

// SendFailure queues an ErrorResponse that is already framed.
func (c *Conn) SendFailure(message Message) {
	c.CountError(message)
	c.SendRaw(message)
}
