package relay

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/yoda-proxy/yoda/internal/pg/charset"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/settings"
	"github.com/yoda-proxy/yoda/router"
	"github.com/yoda-proxy/yoda/router/relay/link"
	"github.com/yoda-proxy/yoda/router/skim"
	"github.com/yoda-proxy/yoda/wire"
)

// session is one client. Only its own goroutine touches it, but for cancel and transactionEnded.
type session struct {
	*Relay
	ctx  context.Context
	conn *wire.Conn
	link *link.Link
	// pooling is nil unless the upstream is a pooler.
	pooling *pooling
	// unmirrored says why the mirror can serve this connection nothing, or is empty.
	unmirrored string

	skimmer skim.Skimmer
	// reported are the settings that the skimmer goes by.
	reported   *link.Reported
	statements map[string]*statement
	portals    map[string]portal
	// preparedBySQL are the statements that PREPARE has made, as far as it was seen.
	preparedBySQL map[string]*statement
	assignments   skim.Assignments
	// justBound is the Bind of a read that the mirror may answer, until something other than its Describe follows.
	justBound *pgproto3.Bind
	// hasStandIns is set once a named statement upstream is not the one that the client prepared.
	hasStandIns bool
	batch       batch
	signature   signature
	// stages counts the temporary tables that fed writes have made.
	stages int
	// lockSent is set from a LOCK statement until its transaction is known to have ended.
	lockSent bool

	// afterAltering become afterTransaction once the statement that they are about is on its way.
	afterAltering []func()

	// staysUpstream says why the transaction's reads will probably have to, so that nobody need ask.
	staysUpstream string
	// timed is the latest statement that was relayed, if that was a read.
	timed *relayed

	state     state
	lastRoute settings.Route
	// running is what a cancel request would stop, while the proxy itself is at work.
	running atomic.Pointer[context.CancelCauseFunc]
	clock   *time.Timer
	began   time.Time

	mu sync.Mutex
	// results are the portals and cursors whose rows come from here, by name.
	results map[string]*result
	// pin serves the transaction that pinnedFor names.
	pin       router.Pin
	pinnedFor string
	pinnedAt  uint64
	// afterTransaction are run when the transaction ends.
	afterTransaction []func()
}

// batch is what has been sent upstream since the last Sync.
type batch struct {
	bound, executed bool
	// worked is set by a relayed statement that may take time.
	worked bool
	// mayHaveSet is set by one that may have changed a setting.
	mayHaveSet bool
	// failed is set after an error, from which on messages are dropped.
	failed bool
	// boundary is the effect of its last statement that began or ended a transaction.
	boundary skim.Effect
}

func newSession(r *Relay, conn *wire.Conn, l *link.Link) *session {
	s := &session{
		Relay: r, conn: conn, link: l, lastRoute: settings.RouteOLTP,
		statements: map[string]*statement{}, portals: map[string]portal{}, results: map[string]*result{},
		preparedBySQL: map[string]*statement{},
	}
	s.startAssignments()
	s.skimmer.ListsHistory = r.ListsHistory(conn.Startup.User)
	switch {
	case l.Database != r.upstream.Database():
		s.unmirrored = "this database is not mirrored"
	case r.Broken != nil:
		s.unmirrored = r.Broken.Error()
	}
	return s
}

func (s *session) serve(ctx context.Context) error {
	s.ctx = ctx
	if err := s.startState(); err != nil {
		return err
	}
	if err := s.link.Speak(func() error { return s.conn.SendReady(wire.TxIdle) }); err != nil {
		return err
	}
	for {
		message, err := s.conn.Receive()
		if err == nil && s.isLeftWaiting(message) {
			err = s.markWaiting()
		}
		if err == nil {
			err = s.handle(message)
		}
		if err == nil && !s.conn.Pending() && s.isLeftWaiting(nil) {
			err = s.markWaiting()
		}
		if err == nil && (!s.conn.Pending() || s.link.Full()) {
			err = s.link.Flush()
		}
		if err != nil {
			return err
		}
	}
}

// handle deals with one message. An error ends the connection.
func (s *session) handle(message wire.Message) (err error) {
	s.tidy()
	if reported := s.link.Reported(); reported != s.reported {
		s.reported, s.skimmer.Backslashes = reported, (*reported)["standard_conforming_strings"] == "off"
	}
	if s.signature.copying && s.followCopy(message) {
		return nil
	}
	switch kind := message.Type(); {
	case kind == 'X':
		s.link.Leave()
		return io.EOF
	case kind == 'S':
		s.signBatch()
		s.takeBack()
		s.link.Forward(message, nil)
		s.endBatch()
	case s.batch.failed:
	case kind == 'Q':
		return s.onQuery(message)
	case kind == 'F' && s.state.restricted():
		return s.conclude(errAsOfWrite)
	case kind == 'P':
		err = s.onParse(message)
	case kind == 'B':
		err = s.onBind(message)
	case kind == 'E':
		err = s.onExecute(message)
	case kind == 'D' && s.pooling != nil:
		s.onDescribe(message)
	case kind == 'C':
		s.onClose(message)
	default:
		s.link.Forward(message, nil)
	}
	if err != nil {
		s.batch.failed = true
		return s.report(err)
	}
	return nil
}

// betweenTransactions reports whether the upstream is known to have no transaction open.
func (s *session) betweenTransactions() bool {
	status, answered := s.link.Status()
	return answered && status == wire.TxIdle && !s.batch.bound
}

// tidy forgets what ended with the last transaction.
func (s *session) tidy() {
	if (s.lockSent || s.staysUpstream != "" || len(s.portals) > 1) && s.betweenTransactions() {
		s.lockSent, s.staysUpstream = false, ""
		clear(s.portals)
	}
}

func (s *session) endBatch() {
	if s.afterAltering != nil {
		s.mu.Lock()
		s.afterTransaction, s.afterAltering = append(s.afterTransaction, s.afterAltering...), nil
		s.mu.Unlock()
	}
	if s.batch = (batch{}); s.pooling != nil {
		s.pooling.lent = s.pooling.lent[:0]
	}
	s.state.batchEnded()
}

// conclude ends a simple query that was not forwarded. The upstream's own ReadyForQuery tells the client its status.
func (s *session) conclude(err error) error {
	if err != nil {
		if err := s.report(err); err != nil {
			return err
		}
	}
	s.batch.failed = err != nil
	s.signBatch()
	s.takeBack()
	s.link.Send(&pgproto3.Sync{})
	s.endBatch()
	return nil
}

// placed is an error in a part of the client's text.
type placed struct {
	error
	within *piece
}

func (e placed) Unwrap() error { return e.error }

func endsConnection(err error) bool {
	return errors.Is(err, io.EOF) || err != nil && pgerr.From(err).Severity == "FATAL"
}

// report sends an error, and sees to it that the upstream's transaction fails as if the error had been its own.
// It returns only an error that ends the connection.
func (s *session) report(err error) error {
	if endsConnection(err) {
		return err
	}
	if _, fromUpstream := errors.AsType[*link.Failure](err); !fromUpstream {
		err = cmp.Or(s.failTransaction(), err)
	}
	failure, fromUpstream := errors.AsType[*link.Failure](err)
	if endsConnection(err) {
		return err
	} else if fromUpstream && failure.Told {
		return nil
	}
	place, isPlaced := errors.AsType[placed](err)
	return s.speak(func() error {
		switch {
		case fromUpstream && isPlaced:
			s.conn.SendFailure(failure.Message(place.within.shift()))
		case fromUpstream:
			s.conn.SendFailure(failure.Message(-1))
		case isPlaced:
			s.conn.SendError(place.within.locate(err))
		default:
			s.conn.SendError(err)
		}
		return nil
	})
}

// failTransaction makes the upstream raise an error, if it has anything to roll back. The name shows in its log.
func (s *session) failTransaction() error {
	if err := s.link.Settle(); err != nil {
		return err
	}
	switch status, _ := s.link.Status(); {
	case status == wire.TxFailed && !s.batch.bound:
		return router.ErrFailedTransaction
	case status != wire.TxIdle || s.batch.executed:
		s.link.Tell(&pgproto3.Describe{ObjectType: 'P', Name: "a statement failed in yoda-proxy"})
	}
	return nil
}

func (s *session) speak(speak func() error) error {
	return s.link.Speak(func() error {
		s.conn.SetCharset(s.charset())
		return speak()
	})
}

func (s *session) complete(tag wire.Tag) error {
	return s.speak(func() error {
		s.conn.SendComplete(tag)
		return nil
	})
}

// charset is the client's encoding. One that is not known here passes for UTF8, and is never routed.
func (s *session) charset() *charset.Charset {
	if name := (*s.link.Reported())["client_encoding"]; name != charset.UTF8.Name {
		if set, _ := charset.Find(name); set != nil {
			return set
		}
	}
	return charset.UTF8
}

// decode reads text that is in the client's encoding. What is not valid is kept, for the upstream to refuse.
func (s *session) decode(text string) string {
	if set := s.charset(); set != charset.UTF8 {
		if decoded, err := set.Decode([]byte(text)); err == nil {
			return string(decoded)
		}
	}
	return text
}

func (s *session) encode(text string) string { return s.charset().EncodeLossy(text) }

func (s *session) cancel() {
	if stop := s.running.Load(); stop != nil {
		(*stop)(router.ErrCanceled)
	}
	s.link.Cancel()
}

// transactionEnded is called on the link's goroutine.
func (s *session) transactionEnded(end link.Idle) {
	if s.pooling != nil {
		s.pooling.transactionEnded(end)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, r := range s.results {
		if !r.held {
			r.close()
			delete(s.results, name)
		}
	}
	if end.Answered { // Otherwise it may be an earlier transaction that has ended.
		s.pin.Release()
		for _, done := range s.afterTransaction {
			done()
		}
		s.afterTransaction = nil
	}
}

func (s *session) close() {
	s.forgetResults()
	s.endBatch()
	s.transactionEnded(link.Idle{Answered: true})
}
