package local

import (
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/yoda-proxy/yoda/internal/pg/notify"
)

// Notifications implements sessionfn.Session.
func (s *session) Notifications() *notify.Client { return s.notifications }

// deliver sends the notifications that have come. That is allowed only between transactions.
func (s *session) deliver() {
	encode := s.conn.Charset().EncodeLossy
	for _, message := range s.notifications.Take() {
		s.conn.Send(&pgproto3.NotificationResponse{PID: message.Sender, Channel: encode(message.Channel), Payload: encode(message.Payload)})
	}
}

// deliverWhileIdle is for wire.Readiness.Meanwhile.
func (s *session) deliverWhileIdle(done <-chan struct{}) {
	for {
		select {
		case <-done:
			return
		case <-s.notifications.Arrived():
		}
		if s.deliver(); s.conn.Flush() != nil {
			s.conn.Terminate() // Or else its backlog would grow until it stops those who notify.
			return
		}
	}
}
