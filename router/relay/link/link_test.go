package link

import (
	"context"
	"errors"
	"net"
	"os"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/router/relay/hba"
	"github.com/yoda-proxy/yoda/wire"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

// greeter logs clients in, and then lets them go.
type greeter struct{ upstream *Upstream }

func (greeter) ChecksLogins() bool { return true }

func (g greeter) Handle(ctx context.Context, conn *wire.Conn) error {
	l, err := g.upstream.Open(ctx, conn)
	if err != nil {
		return err
	}
	defer l.hangUp()
	return conn.SendReady(wire.TxIdle)
}

// addressed is an end of a pipe that passes for a connection from some address.
type addressed struct {
	net.Conn
	peer net.Addr
}

func (c addressed) RemoteAddr() net.Addr { return c.peer }

func TestTrustInTheProxyAdmitsOnlyLocalClients(t *testing.T) {
	source, err := postgres.Parse(pgtest.Shared(t).URL("postgres") + "&connect_timeout=60")
	if err != nil {
		t.Fatal(err)
	}
	gate := hba.New(source, nil, false)
	defer gate.Close()
	server, config := &wire.Server{Handler: greeter{NewUpstream(source, gate)}}, source.Config()
	for address, want := range map[string]string{"127.0.0.1": "", "::1": "", "192.0.2.7": "28000"} {
		config.DialFunc = func(context.Context, string, string) (net.Conn, error) {
			client, served := net.Pipe()
			go server.ServeConn(addressed{served, &net.TCPAddr{IP: net.ParseIP(address)}})
			return client, nil
		}
		_, err := pgconn.ConnectConfig(t.Context(), config)
		if refusal, refused := errors.AsType[*pgconn.PgError](err); refused && refusal.Code != want || !refused && (err != nil || want != "") {
			t.Errorf("from %s: got %v, want %q", address, err, want)
		}
	}
}

// In a trace, > starts what is sent and < what is answered. All of it must be settled at its end, and no sooner.
func TestLedger(t *testing.T) {
	for name, trace := range map[string]string{
		"simple":                   ">QQ <TDCTDCZ <EZ",
		"extended":                 ">PBDES <12TDDsZ",
		"without Sync":             ">PDBE <1tT2I",
		"error":                    ">PBEQPSQ <1EZCZ",
		"error before Sync":        ">PBE <1E >BEQS <Z",
		"COPY with an early Sync":  ">PBES <12G >cS <CZ",
		"COPY sent all at once":    ">PBEScS <12GCZ",
		"COPY that fails upstream": ">QQ <GEZ >c <CZ",
	} {
		var g ledger
		sending, answers := false, 0
		for i, c := range []byte(trace) {
			switch {
			case c == ' ':
			case c == '>' || c == '<':
				sending = c == '>'
			case sending:
				g.add(request{kind: c})
			default:
				if g.empty() {
					t.Errorf("%s: nothing is open at %d", name, i)
				}
				g.settle(c)
				answers++
			}
		}
		if !g.empty() || g.skipping || g.copying {
			t.Errorf("%s: %+v is left after %d answers", name, g, answers)
		}
	}
}
