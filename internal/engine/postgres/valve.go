package postgres

import (
	"errors"
	"net"
	"sync"
)

var errVacated = errors.New("the proxy stays out of the database while a client drops, renames or copies it")

// valve knows a source's open sessions, and can keep all of them out.
type valve struct {
	mu      sync.Mutex
	sockets map[*Conn]net.Conn
	shut    int
}

// admit fails while the valve is shut. Otherwise it notes the session, unless that is nil.
func (v *valve) admit(conn *Conn) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.shut > 0 {
		return errVacated
	}
	if v.sockets == nil {
		v.sockets = map[*Conn]net.Conn{}
	}
	if conn != nil {
		v.sockets[conn] = conn.Conn()
	}
	return nil
}

func (v *valve) forget(conn *Conn) {
	v.mu.Lock()
	defer v.mu.Unlock()
	delete(v.sockets, conn)
}

// Vacate cuts the source's sessions, and refuses new ones until resume. To their users it is an outage like any other.
func (s *Source) Vacate() (resume func()) {
	v := s.valve
	v.mu.Lock()
	defer v.mu.Unlock()
	v.shut++
	for _, socket := range v.sockets {
		_ = socket.Close() // Its session fails either way.
	}
	return sync.OnceFunc(func() {
		v.mu.Lock()
		defer v.mu.Unlock()
		v.shut--
	})
}
