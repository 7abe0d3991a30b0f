// Package wire speaks the server's side of the Postgres protocol, and knows no engine.
//
// A Server takes connections through startup and hands each to a Handler. A handler that answers statements itself
// passes a Session to Conn.Serve; one that relays uses the Conn's messages directly.
package wire

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

// Handler serves connections whose startup message has been read.
type Handler interface {
	// Handle logs the client in and serves it. A *pgerr.Error that it returns reaches the client as FATAL.
	// ctx ends when the client has gone, or when the server will wait for it no longer.
	Handle(ctx context.Context, conn *Conn) error
	// ChecksLogins reports whether clients must prove who they are. If not, only local ones are served.
	ChecksLogins() bool
}

// The limits that apply where a Server's fields are zero.
const (
	defaultMaxMessageSize = 256 << 20
	defaultMaxConnections = 2000
	defaultLoginTimeout   = time.Minute
	defaultStallTimeout   = 5 * time.Minute
)

// Server accepts connections. Set its fields before the first call of a method.
type Server struct {
	Handler Handler
	// TLS is offered to clients if set. RequireTLS refuses TCP clients that do not take it up.
	TLS        *tls.Config
	RequireTLS bool
	// Defaults, if set, gives settings that are added to the startup of a user who has not chosen them.
	Defaults func(user string) []Parameter

	MaxMessageSize int
	MaxConnections int
	LoginTimeout   time.Duration
	// StallTimeout ends a client that reads nothing of a result, or sends nothing in a COPY, for that long.
	StallTimeout time.Duration
	Logger       *slog.Logger

	draining atomic.Bool
	clients  atomic.Int64
	running  sync.WaitGroup
	cancels  cancelRegistry
	tally    tally

	mu               sync.Mutex
	listeners        []net.Listener
	conns            map[*Conn]struct{}
	stopped, drained chan struct{}
}

// Serve accepts connections until Shutdown, after which it returns nil. It closes the listener.
func (s *Server) Serve(listener net.Listener) error {
	defer listener.Close()
	if !isLocal(listener.Addr()) && !s.Handler.ChecksLogins() {
		return fmt.Errorf("refusing to listen on %s without logins: configure users, or listen on a loopback address", listener.Addr())
	}
	s.mu.Lock()
	s.listeners = append(s.listeners, listener)
	s.mu.Unlock()
	for !s.draining.Load() {
		socket, err := listener.Accept()
		switch {
		case err == nil:
			go s.ServeConn(socket)
		case s.draining.Load():
		case errors.Is(err, net.ErrClosed):
			return err
		default: // Most likely out of file descriptors, which passes.
			s.logger().Warn("cannot accept a connection", "error", err)
			time.Sleep(100 * time.Millisecond)
		}
	}
	return nil
}

func isLocal(addr net.Addr) bool {
	tcp, isTCP := addr.(*net.TCPAddr)
	return !isTCP || tcp.IP.IsLoopback()
}

// ServeConn serves one connection, such as an end of a net.Pipe, and closes it.
func (s *Server) ServeConn(socket net.Conn) {
	defer socket.Close()
	ctx, abandon := context.WithCancel(context.Background())
	defer abandon()
	conn := newConn(s, socket, abandon)
	if !s.track(conn) {
		return
	}
	defer s.untrack(conn)
	conn.finish(s.handle(ctx, conn))
}

func (s *Server) handle(ctx context.Context, conn *Conn) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			s.logger().Error("connection ended by a panic", "panic", cause, "stack", string(debug.Stack()))
			err = pgerr.New(codes.Internal, "internal error: %v", cause)
		}
	}()
	conn.setReadTimeout(cmp.Or(s.LoginTimeout, defaultLoginTimeout), errLoginTimeout)
	if isClient, err := conn.readStartup(ctx); !isClient {
		return err
	}
	if conn.OverTCP() { // The owner can still get in when the server is full.
		s.tally.accepted.Add(1)
		defer s.clients.Add(-1)
		if s.clients.Add(1) > int64(cmp.Or(s.MaxConnections, defaultMaxConnections)) {
			return pgerr.New(codes.TooManyConnections, "sorry, too many clients already")
		}
	}
	if s.Defaults != nil {
		conn.Startup.addDefaults(s.Defaults(conn.Startup.User))
	}
	return s.Handler.Handle(ctx, conn)
}

func (s *Server) track(conn *Conn) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.draining.Load() {
		return false
	}
	if s.conns == nil {
		s.conns, s.stopped = map[*Conn]struct{}{}, make(chan struct{})
		go s.watch(s.stopped)
	}
	s.conns[conn] = struct{}{}
	s.running.Add(1)
	return true
}

func (s *Server) untrack(conn *Conn) {
	s.cancels.remove(conn.key)
	s.mu.Lock()
	delete(s.conns, conn)
	s.mu.Unlock()
	s.running.Done()
}

func (s *Server) eachConn(visit func(*Conn)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for conn := range s.conns {
		visit(conn)
	}
}

// watch stops the work of clients that have hung up, which a connection busy with a statement cannot notice.
func (s *Server) watch(stopped <-chan struct{}) {
	for ticks := time.Tick(time.Second); ; {
		select {
		case <-ticks:
			s.eachConn((*Conn).checkPeer)
		case <-stopped:
			return
		}
	}
}

// Drain stops accepting, and ends each connection once it is between transactions. The channel is closed when all handlers have returned.
func (s *Server) Drain() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.draining.Swap(true) {
		return s.drained
	}
	for _, listener := range s.listeners {
		_ = listener.Close()
	}
	for conn := range s.conns {
		conn.endIfIdle()
	}
	s.drained = make(chan struct{})
	go func() {
		if s.running.Wait(); s.stopped != nil {
			close(s.stopped)
		}
		close(s.drained)
	}()
	return s.drained
}

// Shutdown drains until ctx ends, and then cuts off the connections that are left. It returns once every handler has.
func (s *Server) Shutdown(ctx context.Context) {
	drained := s.Drain()
	defer context.AfterFunc(ctx, func() { s.eachConn((*Conn).Terminate) })()
	<-drained
}

func (s *Server) logger() *slog.Logger { return cmp.Or(s.Logger, slog.Default()) }
