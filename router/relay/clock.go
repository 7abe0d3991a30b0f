package relay

import (
	"context"
	"time"

	"github.com/yoda-proxy/yoda/router"
)

// limitTime lets a cancel request and statement_timeout end what the proxy is doing, until stopClock.
func (s *session) limitTime(cancel context.CancelCauseFunc) {
	s.running.Store(&cancel)
	s.began = time.Now()
	s.setClock()
}

// setClock applies statement_timeout as it was last read.
func (s *session) setClock() {
	if s.clock != nil {
		s.clock.Stop()
	}
	if cancel, timeout := s.running.Load(), s.state.values.StatementTimeout; cancel != nil && timeout > 0 {
		s.clock = time.AfterFunc(timeout-time.Since(s.began), func() { (*cancel)(router.ErrStatementTimeout) })
	}
}

func (s *session) stopClock() {
	s.running.Store(nil)
	s.setClock()
}
