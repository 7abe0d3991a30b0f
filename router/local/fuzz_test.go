package local_test

import (
	"bytes"
	"io"
	"log/slog"
	"net"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/router/local"
	"github.com/yoda-proxy/yoda/wire"
)

// scripted is a client that has sent all that it will.
type scripted struct {
	net.Conn
	sent    io.Reader
	replies bytes.Buffer
}

func (s *scripted) Read(p []byte) (int, error)  { return s.sent.Read(p) }
func (s *scripted) Write(p []byte) (int, error) { return s.replies.Write(p) }

// FuzzProtocol sends any bytes, from the startup on. The replies must be whole messages, and none an internal error.
func FuzzProtocol(f *testing.F) {
	startup := &pgproto3.StartupMessage{ProtocolVersion: pgproto3.ProtocolVersion30, Parameters: map[string]string{"user": "u", "options": "-c work_mem=1MB"}}
	for _, sent := range []messages{
		{query("BEGIN; SAVEPOINT a; DECLARE c SCROLL CURSOR FOR TABLE t; FETCH LAST c"), describePortal("c"), execute("c", 1), sync},
		{parse("s", "SELECT $1, name FROM t", 23), describeStatement("s"), formatted(bind("p", "s", "\x00\x00\x00\x01"), []int16{1}, 1), execute("p", 1), sync},
		{query("BEGIN; COPY t FROM STDIN"), data("9\tx\n"), done, &pgproto3.CopyFail{}, &pgproto3.Close{ObjectType: 'S'}, &pgproto3.FunctionCall{}},
		append(unnamed("SET NAMES 'latin1'"), parse("", ""), bind("", ""), execute("", 0), query("PREPARE p AS TABLE t; EXECUTE p; CLOSE ALL")),
	} {
		var encoded []byte
		for _, m := range append(messages{startup}, sent...) {
			encoded, _ = m.Encode(encoded)
		}
		f.Add(encoded)
	}
	s := start(f, local.Options{Defaults: []wire.Parameter{{Name: "statement_timeout", Value: "1s"}}})
	pgtest.Exec(f, pgtest.Connect(f, s.url), "CREATE TABLE t (id int, name text); INSERT INTO t VALUES (1, 'a'), (2, 'b')")
	server := &wire.Server{Handler: local.New(s.Options), Logger: slog.New(slog.DiscardHandler)}
	f.Cleanup(func() { server.Shutdown(f.Context()) })
	f.Fuzz(func(t *testing.T, sent []byte) {
		end, _ := net.Pipe()
		client := &scripted{Conn: end, sent: bytes.NewReader(sent)}
		server.ServeConn(client)
		replies := bytes.TrimPrefix(bytes.TrimPrefix(client.replies.Bytes(), []byte("N")), []byte("N")) // Refusals of SSL and GSS.
		for length, frontend := len(replies), pgproto3.NewFrontend(bytes.NewReader(replies), io.Discard); length > 0; {
			reply, err := frontend.Receive()
			must(t, err)
			if failure, failed := reply.(*pgproto3.ErrorResponse); failed && failure.Code == "XX000" {
				t.Fatal(failure.Message)
			}
			encoded, err := reply.Encode(nil)
			must(t, err)
			length -= len(encoded)
		}
	})
}
