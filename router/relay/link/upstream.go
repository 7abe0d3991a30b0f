// Package link is one client's own connection to the upstream Postgres. It passes messages on in both directions,
// and lets the proxy put questions of its own between the client's.
package link

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"maps"
	"net"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/base/socket"
	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/router/relay/hba"
	"github.com/yoda-proxy/yoda/wire"
)

// Upstream is the server that clients are relayed to.
type Upstream struct {
	source *postgres.Source
	config *pgconn.Config
	gate   *hba.Gate
	// denials counts the asides that it has refused for lack of a right.
	denials atomic.Int64
}

// NewUpstream relays to a source, whose credentials serve the owner's connections. It takes the gate over.
func NewUpstream(source *postgres.Source, gate *hba.Gate) *Upstream {
	return &Upstream{source: source, config: source.Config(), gate: gate}
}

// Close frees what logins use.
func (u *Upstream) Close() { u.gate.Close() }

// Database is the one that the connection string names.
func (u *Upstream) Database() string { return u.config.Database }

// Open logs a client in upstream, and queues for it all that comes before BackendKeyData. A refusal by the upstream
// is passed on as it came, and Open then returns io.EOF.
func (u *Upstream) Open(ctx context.Context, client *wire.Conn) (*Link, error) {
	if _, overTCP := client.RemoteAddr().(*net.TCPAddr); !overTCP {
		return u.openAsOwner(ctx, client)
	}
	l, first, err := u.greet(ctx, client)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, l.hangUp)()
	if err = l.admit(ctx, first); err == nil {
		err = l.authenticate(first)
	}
	if err == nil {
		err = l.readGreeting()
	}
	if err != nil {
		l.hangUp()
		return nil, err
	}
	return l, nil
}

// greet sends the client's startup message to the upstream, and returns its first answer.
func (u *Upstream) greet(ctx context.Context, client *wire.Conn) (*Link, wire.Message, error) {
	l, first, err := u.greetBy(ctx, u.source.Routes(ctx), client)
	if pgerr.Is(err, codes.ConnectionFailure) && u.source.Relocate(ctx) {
		return u.greetBy(ctx, u.source.Routes(ctx), client)
	}
	return l, first, err
}

// greetBy tries routes in turn.
func (u *Upstream) greetBy(ctx context.Context, routes []*pgconn.FallbackConfig, client *wire.Conn) (*Link, wire.Message, error) {
	startup := &pgproto3.StartupMessage{ProtocolVersion: pgproto3.ProtocolVersion30, Parameters: map[string]string{}}
	for _, parameter := range client.Startup.Parameters {
		startup.Parameters[parameter.Name] = parameter.Value
	}
	failure := errors.New("no server meets target_session_attrs")
	var refusal wire.Message
	for i, route := range routes {
		hasTwin := i+1 < len(routes) && sameServer(route, routes[i+1])
		socket, err := u.dial(ctx, route, hasTwin && routes[i+1].TLSConfig == nil)
		if failure = err; err != nil {
			continue
		}
		l := newLink(u, client, socket)
		l.Database, l.tls = client.Startup.Database, route.TLSConfig
		_ = socket.SetDeadline(time.Now().Add(u.config.ConnectTimeout))
		first, err := l.exchange(startup)
		_ = socket.SetDeadline(time.Time{})
		switch failure = err; {
		case err != nil:
		case hasTwin && isRefusalOfRoute(first): // pg_hba.conf may take the client with TLS but not without, or the reverse.
			refusal = first
		default:
			return l, first, nil
		}
		l.hangUp()
	}
	if refusal != nil {
		client.SendFailure(refusal)
		return nil, nil, io.EOF
	}
	return nil, nil, unreachable(failure)
}

func sameServer(a, b *pgconn.FallbackConfig) bool { return a.Host == b.Host && a.Port == b.Port }

func isRefusalOfRoute(message wire.Message) bool {
	var response pgproto3.ErrorResponse
	return message.Type() == 'E' && response.Decode(message.Body()) == nil && response.Code == string(codes.InvalidAuthorizationSpecification)
}

func unreachable(cause error) error {
	return pgerr.New(codes.ConnectionFailure, "yoda-proxy cannot reach the upstream server").WithDetail("%v", cause)
}

// dial connects by one route. If plainWillDo, a server without TLS is no failure.
func (u *Upstream) dial(ctx context.Context, route *pgconn.FallbackConfig, plainWillDo bool) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, u.config.ConnectTimeout)
	defer cancel()
	network, address := pgconn.NetworkAddress(route.Host, route.Port)
	conn, err := u.config.DialFunc(ctx, network, address)
	if conn = socket.Direct(conn); err != nil || route.TLSConfig == nil {
		return conn, err
	}
	return u.secure(ctx, conn, route.TLSConfig, plainWillDo)
}

// secure starts TLS on a new connection, and closes that if it fails.
func (u *Upstream) secure(ctx context.Context, conn net.Conn, config *tls.Config, plainWillDo bool) (_ net.Conn, err error) {
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	accepted := u.config.SSLNegotiation == "direct"
	if !accepted {
		accepted, err = askForTLS(conn)
	}
	switch {
	case err != nil:
	case accepted:
		secured := tls.Client(conn, config)
		if err = secured.HandshakeContext(ctx); err == nil {
			return secured, nil
		}
	case plainWillDo:
		return conn, nil
	default:
		err = errors.New("the server does not offer TLS")
	}
	_ = conn.Close()
	return nil, err
}

func askForTLS(socket net.Conn) (accepted bool, err error) {
	request, _ := (&pgproto3.SSLRequest{}).Encode(nil) // It never fails.
	if _, err := socket.Write(request); err != nil {
		return false, err
	}
	var answer [1]byte
	_, err = io.ReadFull(socket, answer[:])
	return answer[0] == 'S', err
}

// openAsOwner serves the control socket and the process itself, which only those who can read the state can reach.
func (u *Upstream) openAsOwner(ctx context.Context, client *wire.Conn) (*Link, error) {
	config := u.config.Copy()
	for _, parameter := range client.Startup.Parameters {
		if parameter.Name != "user" && parameter.Name != "database" {
			config.RuntimeParams[parameter.Name] = parameter.Value
		}
	}
	conn, err := pgconn.ConnectConfig(ctx, config)
	if refusal, refused := errors.AsType[*pgconn.PgError](err); refused {
		return nil, pgerr.New(codes.Code(refusal.Code), "%s", refusal.Message)
	} else if err != nil {
		return nil, unreachable(cmp.Or(errors.Unwrap(err), err))
	}
	var taken *pgconn.HijackedConn
	if err = conn.SyncConn(ctx); err == nil {
		taken, err = conn.Hijack()
	}
	if err != nil {
		_ = conn.Close(ctx)
		return nil, unreachable(err)
	}
	l := newLink(u, client, taken.Conn)
	l.Database, l.ProcessID, l.secret = u.Database(), taken.PID, taken.SecretKey
	for _, route := range u.source.Routes(ctx) { // Their configurations differ only in the server's name.
		if secured, is := taken.Conn.(*tls.Conn); is && route.TLSConfig != nil && (l.tls == nil || route.Host == secured.ConnectionState().ServerName) {
			l.tls = route.TLSConfig
		}
	}
	l.reported.Store(new(Reported(maps.Clone(taken.ParameterStatuses))))
	client.Send(&pgproto3.AuthenticationOk{})
	for name, value := range taken.ParameterStatuses {
		client.Send(&pgproto3.ParameterStatus{Name: name, Value: value})
	}
	return l, nil
}

// Cancel asks the upstream to stop the connection's statement. Like Postgres, it returns once that has been heard.
func (l *Link) Cancel() {
	ctx, cancel := context.WithTimeout(context.Background(), l.upstream.config.ConnectTimeout)
	defer cancel()
	socket, err := l.upstream.config.DialFunc(ctx, l.socket.RemoteAddr().Network(), l.socket.RemoteAddr().String())
	if _, encrypted := l.socket.(*tls.Conn); err == nil && encrypted { // The request has the connection's secret key.
		socket, err = l.upstream.secure(ctx, socket, cmp.Or(l.tls, l.upstream.config.TLSConfig), false)
	}
	if err != nil {
		return // A cancel request has no answer, not even an error.
	}
	defer socket.Close()
	_ = socket.SetDeadline(time.Now().Add(l.upstream.config.ConnectTimeout))
	if request, err := (&pgproto3.CancelRequest{ProcessID: l.ProcessID, SecretKey: l.secret}).Encode(nil); err == nil {
		_, _ = socket.Write(request)
		_, _ = io.Copy(io.Discard, socket)
	}
}
