package wire_test

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/wire"
)

// echo answers each simple query with its own text, but for a few words that make it misbehave.
// The extended protocol is compared with Postgres in the router's tests.
type echo struct{ waiting, woken chan struct{} }

func (echo) ChecksLogins() bool { return false }

func (e echo) Handle(ctx context.Context, conn *wire.Conn) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	conn.Send(&pgproto3.AuthenticationOk{})
	conn.Admit(7, cancel)
	return conn.Serve(&echoSession{echo: e, ctx: ctx, conn: conn, status: wire.TxIdle})
}

type echoSession struct {
	wire.Session
	echo
	ctx    context.Context
	conn   *wire.Conn
	status wire.TxStatus
}

func (s *echoSession) Abort() {}
func (s *echoSession) Pause() {}

func (s *echoSession) Ready() wire.Readiness { return wire.Readiness{Status: s.status} }

func (s *echoSession) Query(sql string) error {
	rows := pgtypes.RowsOf([]pgtypes.Value{pgtypes.TextValue(sql)})
	switch sql {
	case "panic":
		panic("on purpose")
	case "begin":
		s.status = wire.TxOpen
	case "commit":
		s.status = wire.TxIdle
	case "wait":
		s.waiting <- struct{}{}
		<-s.ctx.Done()
		s.woken <- struct{}{}
		return s.ctx.Err()
	case "endless":
		defer func() { s.woken <- struct{}{} }()
		row := []pgtypes.Value{pgtypes.TextValue(strings.Repeat("x", 1000))}
		rows = pgtypes.RowsFunc(func() ([]pgtypes.Value, error) { return row, nil })
	}
	columns := []wire.Column{{Name: "text", Type: pgtypes.Text}}
	s.conn.SendRowDescription(columns, nil)
	sent, err := s.conn.SendRows(rows, columns, nil, pgtypes.Canonical, 0)
	s.conn.SendComplete(wire.Tag{Command: "SELECT", Rows: sent, Counted: true})
	return err
}

type running struct {
	echo
	address, url string
}

func serve(t *testing.T, server *wire.Server) running {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	handler := echo{make(chan struct{}, 1), make(chan struct{}, 1)}
	server.Handler, server.Logger = handler, slog.New(slog.DiscardHandler)
	served := make(chan error)
	go func() { served <- server.Serve(listener) }()
	t.Cleanup(func() {
		server.Shutdown(t.Context())
		if err := <-served; err != nil {
			t.Error(err)
		}
	})
	return running{handler, listener.Addr().String(), "postgres://ann@" + listener.Addr().String() + "/db"}
}

func wantCode(t *testing.T, err error, code string) {
	t.Helper()
	if failure, is := errors.AsType[*pgconn.PgError](err); !is || failure.Code != code {
		t.Fatalf("got %v, want SQLSTATE %s", err, code)
	}
}

func exec(conn *pgconn.PgConn, sql string) error {
	_, err := conn.Exec(context.Background(), sql).ReadAll()
	return err
}

func packet(code uint32, body string) string {
	return string(binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, uint32(len(body)+8)), code)) + body
}

// replies sends raw bytes, and lists the types of the messages that come back, with the codes of errors.
func replies(t *testing.T, address, bytes string) string {
	t.Helper()
	socket, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	defer socket.Close()
	if _, err := io.WriteString(socket, bytes); err != nil {
		t.Fatal(err)
	}
	var seen []string
	for frontend := pgproto3.NewFrontend(socket, socket); ; {
		switch message, _ := frontend.Receive(); message := message.(type) {
		case nil:
			return strings.Join(seen, " ")
		case *pgproto3.ErrorResponse:
			seen = append(seen, message.Severity+":"+message.Code)
		case *pgproto3.NegotiateProtocolVersion:
			seen = append(seen, fmt.Sprint(*message))
		case *pgproto3.ReadyForQuery:
			seen = append(seen, "ready")
		}
	}
}

func TestStartupAndFramingAsInPostgres(t *testing.T) {
	ours, postgres := serve(t, &wire.Server{}).address, fmt.Sprint("127.0.0.1:", pgtest.Start(t, pgtest.Options{}).Port)
	const user, terminate = "user\x00postgres\x00", "X\x00\x00\x00\x04"
	login := packet(3<<16, user+"\x00")
	for name, bytes := range map[string]string{
		"plain":              login + terminate,
		"newer minor":        packet(3<<16|2, user+"\x00") + terminate,
		"extension":          packet(3<<16, user+"_pq_.new\x00on\x00\x00") + terminate,
		"newer major":        packet(4<<16, user+"\x00"),
		"no user":            packet(3<<16, "\x00"),
		"no terminator":      packet(3<<16, user),
		"stray cancel":       packet(1234<<16|5678, "12345678"),
		"unknown type":       login + "?\x00\x00\x00\x04",
		"unterminated query": login + "Q\x00\x00\x00\x05x" + terminate,
		"invalid text":       login + "Q\x00\x00\x00\x06\xff\x00" + terminate,
		"stray copy data":    login + "d\x00\x00\x00\x05xc\x00\x00\x00\x04" + terminate,
	} {
		if got, want := replies(t, ours, bytes), replies(t, postgres, bytes); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestOptionsComeBeforeOtherSettings(t *testing.T) {
	startup := wire.Startup{Parameters: []wire.Parameter{
		{"user", "ann"}, {"TimeZone", "UTC"}, {"options", ` -c a=1  -cb=x\ y\\ --c-d=e=f`},
	}}
	got, err := startup.Settings()
	if want := []wire.Parameter{{"a", "1"}, {"b", `x y\`}, {"c_d", "e=f"}, {"TimeZone", "UTC"}}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
	for _, options := range []string{"-c", "-c a", "word"} {
		if _, err := (wire.Startup{Parameters: []wire.Parameter{{"options", options}}}).Settings(); err == nil {
			t.Errorf("%q was accepted", options)
		}
	}
}

func TestTLSCanBeRequired(t *testing.T) {
	public, private, _ := ed25519.GenerateKey(nil)
	certificate, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, public, private)
	if err != nil {
		t.Fatal(err)
	}
	config := &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}}}
	server := serve(t, &wire.Server{TLS: config, RequireTLS: true})
	if got := pgtest.Exec(t, pgtest.Connect(t, server.url+"?sslmode=require"), "hello"); got[0][0] != "hello" {
		t.Errorf("got %q", got)
	}
	if got := pgtest.Exec(t, pgtest.Connect(t, server.url+"?sslmode=require&sslnegotiation=direct"), "direct"); got[0][0] != "direct" {
		t.Errorf("got %q", got)
	}
	unnamed, err := tls.Dial("tcp", server.address, &tls.Config{InsecureSkipVerify: true})
	if err != nil {
		t.Fatal(err)
	}
	defer unnamed.Close()
	if answer, _ := io.ReadAll(unnamed); !strings.Contains(string(answer), "without ALPN") {
		t.Errorf("a direct handshake that names no protocol: got %q", answer)
	}
	_, err = pgconn.Connect(t.Context(), server.url+"?sslmode=disable")
	wantCode(t, err, "28000")
	if got := replies(t, server.address, packet(1234<<16|5679, "")+packet(3<<16, "user\x00ann\x00\x00")); got != "FATAL:08P01" {
		t.Errorf("data before the handshake: got %q", got)
	}
}

// publicListener claims an address beyond loopback, without listening there.
type publicListener struct{ net.Listener }

func (publicListener) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4zero, Port: 5433} }
func (publicListener) Close() error   { return nil }

func TestOnlyLoopbackIsServedWithoutLogins(t *testing.T) {
	if err := (&wire.Server{Handler: echo{}}).Serve(publicListener{}); err == nil || !strings.Contains(err.Error(), "without logins") {
		t.Errorf("got %v", err)
	}
}

func TestLimits(t *testing.T) {
	server := serve(t, &wire.Server{MaxMessageSize: 1 << 20, MaxConnections: 1})
	conn := pgtest.Connect(t, server.url)
	_, err := pgconn.Connect(t.Context(), server.url)
	wantCode(t, err, "53300")
	for _, size := range []int{4090, 4091, 4092, 70_000, 1<<20 - 5, 10} {
		if text := strings.Repeat("x", size); pgtest.Exec(t, conn, text)[0][0] != text {
			t.Errorf("a query of %d bytes came back changed", size)
		}
	}
	server = serve(t, &wire.Server{MaxMessageSize: 1 << 20})
	if got := replies(t, server.address, packet(3<<16, "user\x00ann\x00\x00")+"Q\x7f\x00\x00\x00"); got != "ready FATAL:54000" {
		t.Errorf("got %q", got)
	}
	if got := replies(t, serve(t, &wire.Server{LoginTimeout: time.Millisecond}).address, ""); got != "" {
		t.Errorf("a silent client got %q", got)
	}
}

func TestPanicEndsOnlyItsConnection(t *testing.T) {
	server := serve(t, &wire.Server{})
	first, second := pgtest.Connect(t, server.url), pgtest.Connect(t, server.url)
	wantCode(t, exec(first, "panic"), "XX000")
	pgtest.Exec(t, second, "still here")
}

func TestCancelRequest(t *testing.T) {
	server := serve(t, &wire.Server{})
	conn := pgtest.Connect(t, server.url)
	result := conn.Exec(context.Background(), "wait")
	<-server.waiting
	if err := conn.CancelRequest(t.Context()); err != nil {
		t.Fatal(err)
	}
	wantCode(t, result.Close(), "57014")
}

func TestWorkStopsForClientsThatLeaveOrStall(t *testing.T) {
	server := serve(t, &wire.Server{StallTimeout: 50 * time.Millisecond})
	pgtest.Connect(t, server.url).Exec(context.Background(), "endless")
	<-server.woken
	conn := pgtest.Connect(t, server.url)
	conn.Exec(context.Background(), "wait")
	<-server.waiting
	_ = conn.Conn().Close()
	<-server.woken
}

func TestShutdownLetsTransactionsFinish(t *testing.T) {
	server := &wire.Server{}
	running := serve(t, server)
	idle, finishing, stuck := pgtest.Connect(t, running.url), pgtest.Connect(t, running.url), pgtest.Connect(t, running.url)
	pgtest.Exec(t, finishing, "begin")
	result := stuck.Exec(context.Background(), "wait")
	<-running.waiting
	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	go server.Shutdown(ctx)
	_, err := idle.ReceiveMessage(t.Context())
	wantCode(t, err, "57P01")
	pgtest.Exec(t, finishing, "commit")
	_, err = finishing.ReceiveMessage(t.Context())
	wantCode(t, err, "57P01")
	giveUp()
	wantCode(t, result.Close(), "57P01")
}
