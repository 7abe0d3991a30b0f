package wire

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/base/socket"
	"github.com/yoda-proxy/yoda/internal/pg/charset"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

const (
	headerSize     = 5
	idleBufferSize = 4 << 10
	// bulkSize is how much is read or written at once while data streams.
	bulkSize = 64 << 10
	// maxLoginMessage bounds what a stranger can make the server hold.
	maxLoginMessage = 64 << 10
)

var (
	errLoginTimeout = fatal(codes.QueryCanceled, "canceling authentication due to timeout")
	errShutdown     = fatal(codes.AdminShutdown, "terminating connection due to administrator command")
	errStalled      = fatal(codes.ConnectionFailure, "terminating connection because the client has stalled")
)

func fatal(code codes.Code, format string, args ...any) *pgerr.Error {
	err := pgerr.New(code, format, args...)
	err.Severity = "FATAL"
	return err
}

// Conn is one client's connection. One goroutine may read from it while another writes.
type Conn struct {
	// Startup is what the client asked for.
	Startup Startup
	// TLS is nil for a connection in the clear.
	TLS *tls.ConnectionState

	server *Server
	socket net.Conn
	// stream is socket, or TLS over it.
	stream  net.Conn
	abandon context.CancelFunc
	key     cancelKey
	charset *charset.Charset

	// in[next:] has been received and not yet returned.
	in         []byte
	next       int
	maxMessage int
	// timeout is what a passed read deadline means; nil while there is none.
	timeout error
	readErr error

	out           *[]byte
	writeErr      error
	writeDeadline time.Time

	// idle is set between transactions, when ending the connection loses nothing.
	idle  atomic.Bool
	ended atomic.Bool
	// messages counts those read, and watched is the count that checkPeer last saw.
	messages atomic.Uint64
	watched  uint64
}

func newConn(server *Server, accepted net.Conn, abandon context.CancelFunc) *Conn {
	direct := socket.Direct(accepted)
	conn := &Conn{server: server, socket: direct, stream: direct, abandon: abandon, charset: charset.UTF8, maxMessage: maxLoginMessage}
	conn.idle.Store(true)
	return conn
}

// Address is the client's IP address as an inet's text, or empty if it did not come by TCP.
func (c *Conn) Address() string {
	tcp, is := c.RemoteAddr().(*net.TCPAddr)
	if !is {
		return ""
	}
	return pgtypes.AddressText(tcp.AddrPort().Addr().Unmap().WithZone(""))
}

// RemoteAddr returns the client's address.
func (c *Conn) RemoteAddr() net.Addr { return c.socket.RemoteAddr() }

// Endpoints are not valid unless the client has come by TCP.
func (c *Conn) Endpoints() (client, server netip.AddrPort) {
	remote, _ := c.socket.RemoteAddr().(*net.TCPAddr)
	local, _ := c.socket.LocalAddr().(*net.TCPAddr)
	return remote.AddrPort(), local.AddrPort()
}

// OverTCP is false for a client on a Unix socket or inside the process.
func (c *Conn) OverTCP() bool {
	_, isTCP := c.RemoteAddr().(*net.TCPAddr)
	return isTCP
}

// IsLocal reports whether the client is on this machine.
func (c *Conn) IsLocal() bool { return isLocal(c.RemoteAddr()) }

// Charset returns the client's encoding.
func (c *Conn) Charset() *charset.Charset { return c.charset }

// SetCharset changes the encoding of all text from here on, except in raw messages.
func (c *Conn) SetCharset(set *charset.Charset) { c.charset = set }

// Admit ends the login's limits, and sends the key with which the client can have cancel called. The handler sends
// AuthenticationOk and the parameters before it, and ReadyForQuery after.
func (c *Conn) Admit(processID uint32, cancel func()) {
	c.maxMessage = cmp.Or(c.server.MaxMessageSize, defaultMaxMessageSize)
	c.setReadTimeout(0, nil)
	c.key = c.server.cancels.add(processID, cancel)
	c.Send(&pgproto3.BackendKeyData{ProcessID: processID, SecretKey: c.key.secret[:]})
}

// Message is a whole frontend message, header included. It is valid until the next read.
type Message []byte

// Type returns the message's type byte.
func (m Message) Type() byte { return m[0] }

// Body returns what follows the header, as pgproto3's Decode methods take it.
func (m Message) Body() []byte { return m[headerSize:] }

// Receive reads one message. After an error the connection is of no more use; io.EOF means that the client left.
func (c *Conn) Receive() (Message, error) {
	if err := c.fill(headerSize); err != nil {
		return nil, err
	}
	c.idle.Store(false)
	c.messages.Add(1)
	length := int(int32(binary.BigEndian.Uint32(c.in[c.next+1:])))
	switch {
	case length < 4:
		c.readErr = fatal(codes.ProtocolViolation, "invalid message length")
	case length > c.maxMessage:
		c.readErr = fatal(codes.ProgramLimitExceeded, "message of %d bytes exceeds the limit of %d", length, c.maxMessage)
	}
	return c.take(1 + length)
}

// Pending reports whether Receive can return a message without waiting for the client.
func (c *Conn) Pending() bool {
	unread := c.in[c.next:]
	return len(unread) >= headerSize && len(unread) > int(binary.BigEndian.Uint32(unread[1:]))
}

func (c *Conn) take(n int) ([]byte, error) {
	if err := c.fill(n); err != nil {
		return nil, err
	}
	c.next += n
	return c.in[c.next-n : c.next : c.next], nil
}

func (c *Conn) fill(n int) error {
	for c.readErr == nil && len(c.in)-c.next < n {
		c.makeRoom(n)
		got, err := c.stream.Read(c.in[len(c.in):cap(c.in)])
		c.in = c.in[:len(c.in)+got]
		if err != nil && len(c.in)-c.next < n {
			c.readErr = c.explain(err)
		}
	}
	return c.readErr
}

// makeRoom moves the unread bytes to the front of a buffer of fitting size. The buffer grows only as data arrives,
// never by what a header claims, and shrinks again when the client rests.
func (c *Conn) makeRoom(needed int) {
	unread, size := c.in[c.next:], cap(c.in)
	switch {
	case size == 0 || len(unread) == 0 && (size > bulkSize || c.idle.Load()):
		size = idleBufferSize
	case len(c.in) == size:
		size = max(size, min(4*size, max(needed, bulkSize)))
	}
	if size != cap(c.in) {
		c.in = append(make([]byte, 0, size), unread...)
	} else if c.next > 0 {
		c.in = append(c.in[:0], unread...)
	}
	c.next = 0
}

func (c *Conn) explain(err error) error {
	switch {
	case c.ended.Load():
		return errShutdown
	case errors.Is(err, os.ErrDeadlineExceeded) && c.timeout != nil:
		return c.timeout
	}
	return io.EOF
}

// setReadTimeout makes reads fail with cause once limit has passed. A zero limit means never.
func (c *Conn) setReadTimeout(limit time.Duration, cause error) {
	switch {
	case limit > 0:
		c.timeout = cause
		_ = c.socket.SetReadDeadline(time.Now().Add(limit))
	case c.timeout != nil:
		c.timeout = nil
		_ = c.socket.SetReadDeadline(time.Time{})
	}
	if c.ended.Load() {
		c.end()
	}
}

func (c *Conn) stallTimeout() time.Duration {
	return cmp.Or(c.server.StallTimeout, defaultStallTimeout)
}

// MarkIdle says that the client is between transactions until its next message, so that a shutdown may end it.
// SendReady does this; a relay calls it when it passes on such a ReadyForQuery.
func (c *Conn) MarkIdle() {
	c.idle.Store(true)
	if c.server.draining.Load() {
		c.end()
	}
}

func (c *Conn) endIfIdle() {
	if c.idle.Load() {
		c.end()
	}
}

// end makes the present or next read fail.
func (c *Conn) end() {
	c.ended.Store(true)
	_ = c.socket.SetReadDeadline(time.Unix(1, 0))
}

// farewellTime is how long a last error may take to reach the client.
const farewellTime = time.Second

// Terminate ends the connection, whatever it is doing. Any goroutine may call it.
func (c *Conn) Terminate() {
	c.end()
	c.abandon()
	_ = c.socket.SetWriteDeadline(time.Now().Add(farewellTime))
}

// checkPeer abandons the connection if it has been on one message since the last check and the client is gone.
func (c *Conn) checkPeer() {
	last := c.watched
	c.watched = c.messages.Load()
	socket, hasDescriptor := c.socket.(syscall.Conn)
	if c.watched != last || c.idle.Load() || !hasDescriptor {
		return
	}
	if raw, err := socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			if hungUp(fd) {
				c.abandon()
			}
		})
	}
}

// finish tells the client why the connection ends, if it is still there to hear it.
func (c *Conn) finish(err error) {
	c.ended.Store(true)
	if err != nil && !errors.Is(err, io.EOF) {
		last := *pgerr.From(err)
		last.Severity = "FATAL"
		c.SendError(&last)
	}
	_ = c.Flush()
	_ = c.stream.Close()
}
