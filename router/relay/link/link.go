package link

import (
	"bytes"
	"context"
	"crypto/tls"
	"io"
	"maps"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/wire"
)

// lingerTime is how long the upstream may work on what a client sent just before it left.
const lingerTime = time.Second

var errLost error = &pgerr.Error{Severity: "FATAL", Code: codes.ConnectionFailure, Message: "yoda-proxy lost its connection to the upstream server"}

// Reported holds the settings that the upstream has reported. It is replaced, never changed.
type Reported map[string]string

// Idle is the end of a transaction.
type Idle struct {
	// Answered is set if the upstream has answered all that was sent.
	Answered bool
	Aborted  bool
}

// Link joins a client to its upstream connection. The client's goroutine calls the methods, but for Cancel;
// the link's own goroutine carries the answers back.
type Link struct {
	Database  string
	ProcessID uint32

	upstream *Upstream
	client   *wire.Conn
	socket   net.Conn
	secret   []byte
	// tls is how the socket was secured, if it was.
	tls      *tls.Config
	reported atomic.Pointer[Reported]

	// out and unsent are the messages that wait for Flush.
	out    []byte
	unsent []request
	left   bool

	in     reader
	passed [][]byte
	// rows is the count in the latest command tag of a request that is timed, and failed is set by its error.
	rows   int64
	failed bool
	onIdle func(Idle)
	// aborted is set while the last statement has failed, or was a ROLLBACK.
	aborted bool
	// withheld and concluded belong to asQuery. denials is the upstream's count when the link was opened.
	withheld  wire.Message
	concluded bool
	denials   int64
	// speaking is held by whoever writes to the client.
	speaking sync.Mutex
	wake     chan struct{}
	// ended is closed, after farewell is set, when the upstream has gone.
	ended    chan struct{}
	farewell error

	mu      sync.Mutex
	ledger  ledger
	status  wire.TxStatus
	reply   Reply
	waiting bool
	// dismissed is set by a fatal error, which settles the open requests without answering them.
	dismissed bool
	// shift is added to the position of an error in one statement of a script.
	shift int32
}

func newLink(upstream *Upstream, client *wire.Conn, socket net.Conn) *Link {
	l := &Link{
		upstream: upstream, client: client, socket: socket, in: reader{source: socket}, status: wire.TxIdle,
		wake: make(chan struct{}, 1), ended: make(chan struct{}), farewell: errLost, denials: upstream.denials.Load(),
	}
	l.reported.Store(&Reported{})
	return l
}

// Serve carries answers to the client while serve handles its messages, and then closes the link. The context that
// serve gets also ends when the upstream has gone. onIdle is called, on the link's goroutine, whenever the upstream
// is between transactions.
func (l *Link) Serve(ctx context.Context, onIdle func(Idle), serve func(context.Context) error) (err error) {
	linked, unlink := context.WithCancelCause(ctx)
	l.onIdle = onIdle
	go func() {
		l.carryAnswers()
		unlink(l.farewell)
	}()
	defer context.AfterFunc(ctx, l.hangUp)()
	defer l.close()
	err = serve(linked)
	select {
	case <-l.ended:
		if ctx.Err() == nil {
			return l.farewell
		}
	default:
		defer time.AfterFunc(lingerTime, l.hangUp).Stop()
		l.Tell(&pgproto3.Terminate{})
		_ = l.Flush()
		<-l.ended
	}
	return err
}

// Leave says that the client has said goodbye, so that what it sent before may run to its end.
func (l *Link) Leave() { l.left = true }

// close also stops the statement of a client that has vanished, which Postgres would run on with its locks held.
func (l *Link) close() {
	l.hangUp()
	<-l.ended
	if !l.left && !l.ledger.empty() {
		l.Cancel()
	}
}

func (l *Link) hangUp() { _ = l.socket.Close() }

// Reported returns the settings as of the last ReadyForQuery. The pointer changes whenever one of them does.
func (l *Link) Reported() *Reported { return l.reported.Load() }

func (l *Link) noteParameter(message wire.Message) {
	var parameter pgproto3.ParameterStatus
	if parameter.Decode(message.Body()) == nil {
		reported := maps.Clone(*l.Reported())
		reported[parameter.Name] = parameter.Value
		l.reported.Store(&reported)
	}
}

// Status returns that of the last ReadyForQuery, and whether all that was sent has been answered.
func (l *Link) Status() (status wire.TxStatus, answered bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.status, l.ledger.empty() && len(l.unsent) == 0
}

// Forward queues one of the client's messages. The timer may be nil.
func (l *Link) Forward(message wire.Message, timer Timer) {
	l.out = append(l.out, message...)
	r := request{kind: message.Type(), timer: timer}
	if timer != nil {
		r.began = time.Now()
	}
	l.expect(r)
}

func (l *Link) expect(r request) {
	switch r.kind {
	case 'f':
		l.unsent = append(l.unsent, request{kind: 'c'})
	case 'Q', 'F', 'S', 'P', 'B', 'D', 'E', 'C', 'c':
		l.unsent = append(l.unsent, r)
	}
}

// Full reports whether so much is queued that it should be flushed, even though more is to come.
func (l *Link) Full() bool { return len(l.out) >= bulkSize }

// Flush writes what is queued.
func (l *Link) Flush() error {
	if len(l.out) == 0 {
		return nil
	}
	l.mu.Lock()
	for _, r := range l.unsent {
		l.ledger.add(r)
	}
	l.mu.Unlock()
	_, err := l.socket.Write(l.out)
	if l.out, l.unsent = l.out[:0], l.unsent[:0]; cap(l.out) > 2*bulkSize {
		l.out, l.unsent = nil, nil
	}
	if err != nil {
		<-l.ended // The upstream's last words may still be on their way to the client.
		return l.farewell
	}
	return nil
}

// Speak lets the proxy write to the client, and flushes. The upstream must have answered all that came before.
func (l *Link) Speak(speak func() error) error {
	l.speaking.Lock()
	defer l.speaking.Unlock()
	err := speak()
	if failure := l.client.Flush(); failure != nil {
		return failure
	}
	return err
}

// carryAnswers runs until the upstream connection ends, and then ends the client's wait for its next message.
func (l *Link) carryAnswers() {
	defer l.client.Interrupt()
	defer close(l.ended)
	for {
		unread, err := l.in.unread()
		if err != nil {
			return
		}
		if l.deliver(unread) != nil {
			l.farewell = io.EOF
			l.hangUp()
			return
		}
	}
}

// deliver hands out the whole messages in data, with one write for all that go to the client.
func (l *Link) deliver(data []byte) error {
	l.speaking.Lock()
	defer l.speaking.Unlock()
	l.mu.Lock()
	passed, last := l.passed[:0], byte(0)
	for size := sizeOf(data); size <= len(data); size = sizeOf(data) {
		if message := l.sort(data[:size]); message != nil {
			if passed, last = extend(l.release(passed, message), message), message.Type(); last == 'E' {
				l.client.CountError(message)
			}
		}
		data, l.in.next = data[size:], l.in.next+size
	}
	l.in.resting = l.ledger.empty()
	idle := l.in.resting && last == 'Z' && l.status == wire.TxIdle
	if l.waiting && !l.dismissed && (l.ledger.empty() || l.ledger.copying) {
		l.waiting = false
		l.wake <- struct{}{}
	}
	l.mu.Unlock()
	if len(passed) == 0 {
		return nil
	}
	for _, run := range passed {
		l.client.SendRaw(run)
	}
	clear(passed)
	if l.passed = passed; idle {
		l.client.MarkIdle() // After the flush, this could hide the client's next message.
	}
	return l.client.Flush()
}

// extend adds a message to a list of runs, as part of the last one if it follows that in memory.
func extend(runs [][]byte, message []byte) [][]byte {
	if len(runs) > 0 {
		if run := &runs[len(runs)-1]; len(*run) < cap(*run) && &(*run)[:len(*run)+1][len(*run)] == &message[0] {
			*run = (*run)[:len(*run)+len(message)]
			return runs
		}
	}
	return append(runs, message)
}

// sort accounts for one message, and returns what the client gets of it, or nil.
func (l *Link) sort(message wire.Message) wire.Message {
	kind := message.Type()
	var asked request
	if head := l.ledger.head(); head != nil {
		asked = *head
	}
	if kind == 'D' && asked.audience <= toClientAsQuery {
		return message
	}
	l.ledger.settle(kind)
	if asked.timer != nil {
		l.time(asked, message)
	}
	if kind == 'C' || kind == 'E' {
		l.aborted = kind == 'E' || string(message.Body()) == "ROLLBACK\x00"
	}
	switch {
	case kind == 'S':
		l.noteParameter(message)
		return message
	case kind == 'A':
		return message
	case kind == 'E' && isFatal(message):
		if l.farewell, l.dismissed = io.EOF, true; asked.audience == asideFromClient {
			return l.failureOfAside(message)
		}
		return message
	case kind == 'Z' && len(message) > headerSize:
		if l.status = wire.TxStatus(message.Body()[0]); l.status == wire.TxIdle {
			l.onIdle(Idle{Answered: l.ledger.empty(), Aborted: l.aborted})
			l.aborted = false
		}
	}
	switch asked.audience {
	case toClient:
		return message
	case toClientInScript:
		return l.inScript(message)
	case toClientAsQuery, toClientAsCopy:
		return l.asQuery(message, asked.audience == toClientAsCopy)
	case asideFromClient:
		return l.failureOfAside(message)
	case errorsToClient:
		if kind == 'E' {
			return message
		}
	case toProxy:
		l.reply.add(message)
	}
	return nil
}

func (l *Link) time(asked request, message wire.Message) {
	kind := message.Type()
	if l.failed = l.failed || kind == 'E'; kind == 'C' {
		l.rows = countIn(message)
	}
	if kind == 'Z' || asked.kind == 'E' && (kind == 'E' || endsExtended(kind)) {
		asked.timer.Finished(l.rows, time.Since(asked.began), l.failed)
		l.rows, l.failed = 0, false
	}
}

// countIn reads the number that ends a command tag, or returns zero if none does.
func countIn(complete wire.Message) int64 {
	tag := bytes.TrimSuffix(complete.Body(), []byte{0})
	count, _ := strconv.ParseInt(string(tag[bytes.LastIndexByte(tag, ' ')+1:]), 10, 64)
	return count
}

func isFatal(message wire.Message) bool {
	var response pgproto3.ErrorResponse
	return response.Decode(message.Body()) == nil && (response.SeverityUnlocalized == "FATAL" || response.SeverityUnlocalized == "PANIC")
}

func (l *Link) inScript(message wire.Message) wire.Message {
	switch message.Type() {
	case 'Z':
		return nil
	case 'E':
		l.reply.Err = &Failure{Told: true}
		return shifted(message, l.shift)
	}
	return message
}
