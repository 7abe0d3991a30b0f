package proxy

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

// connectFrom logs in from another loopback address, and returns the SQLSTATE of the refusal or else "".
func connectFrom(t *testing.T, address, url string) string {
	t.Helper()
	config, err := pgconn.ParseConfig(url)
	if err != nil {
		t.Fatal(err)
	}
	config.DialFunc = (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(address)}}).DialContext
	conn, err := pgconn.ConnectConfig(t.Context(), config)
	if err != nil {
		return codeOf(err)
	}
	_ = conn.Close(t.Context())
	return ""
}

func TestTheUpstreamsRulesApplyToTheClientsAddress(t *testing.T) {
	server := pgtest.Start(t, pgtest.Options{})
	admin := connect(t, server.URL("postgres"))
	admin.exec("CREATE ROLE staff; CREATE ROLE team IN ROLE staff; CREATE ROLE ann LOGIN PASSWORD 'x' IN ROLE team; CREATE ROLE bob LOGIN PASSWORD 'x' SUPERUSER")
	admin.exec("CREATE DATABASE ann")
	setRules := func(rules string) {
		t.Helper()
		before := admin.exec("SELECT pg_conf_load_time()")
		const proxys = "local all all trust\nhost all postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n"
		if err := os.WriteFile(filepath.Join(server.DataDir, "pg_hba.conf"), []byte(proxys+rules), 0o600); err != nil {
			t.Fatal(err)
		}
		admin.exec("SELECT pg_reload_conf()")
		proxytest.Eventually(t, "the reload", func() bool { return admin.exec("SELECT pg_conf_load_time()") != before })
	}
	s := serve(t, t.TempDir(), server.URL("postgres"))
	outcomes := map[string]int{}
	for _, rules := range []string{
		"",
		"host all ann 127.0.0.2/32 reject\nhost all all 127.0.0.0 255.0.0.0 scram-sha-256",
		"host all +staff 127.0.0.0/30 md5\nhost sameuser all all scram-sha-256",
		"host replication all all trust\nhost samerole,template1 all samenet md5\nhost all all ::/0 trust",
		"hostssl all all all md5\nhostnossl postgres bob,nobody 127.0.0.9/32 password",
	} {
		setRules(rules + "\n")
		for _, address := range []string{"127.0.0.2", "127.0.0.9"} {
			for _, login := range []string{"ann:x@%s/postgres", "ann:x@%s/ann", "bob:x@%s/postgres", "bob:x@%s/ann"} {
				url := func(port int) string {
					return fmt.Sprintf("postgres://"+login+"?sslmode=disable", fmt.Sprint("127.0.0.1:", port))
				}
				got, want := connectFrom(t, address, url(s.Port)), connectFrom(t, address, url(server.Port))
				if outcomes[want]++; got != want {
					t.Errorf("%s from %s under\n%s\ngot %q, want %q", login, address, rules, got, want)
				}
			}
		}
	}
	if outcomes[""] < 10 || outcomes["28000"] < 10 {
		t.Errorf("the cases are one-sided: %v", outcomes)
	}

	// The proxy's own address needs no password for this role, and so proves nothing of a client that does need one.
	setRules("host all all all scram-sha-256\n")
	if got := connectFrom(t, "127.0.0.2", s.proxied); got != "28000" {
		t.Errorf("a client got in without its password: %q", got)
	}
}

// tap passes connections on to a port, and reports the first packet's code of each.
func tap(t *testing.T, port int) (own int, codes chan uint32) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	codes = make(chan uint32, 1000)
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go func() {
				defer client.Close()
				server, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", port))
				var first [8]byte
				if err == nil {
					defer server.Close()
					_, err = io.ReadFull(client, first[:])
				}
				if err != nil {
					return
				}
				codes <- binary.BigEndian.Uint32(first[4:])
				go func() {
					_, _ = io.Copy(server, io.MultiReader(bytes.NewReader(first[:]), client))
					_ = server.Close()
				}()
				_, _ = io.Copy(client, server)
			}()
		}
	}()
	return listener.Addr().(*net.TCPAddr).Port, codes
}

func TestACancelRequestUsesTheConnectionsTLS(t *testing.T) {
	const sslRequest = 1234<<16 | 5679
	port, codes := tap(t, startWithPasswords(t).Port)
	s := serve(t, t.TempDir(), fmt.Sprintf("postgres://postgres:owner@127.0.0.1:%d/postgres?sslmode=require", port))
	c, watcher := connect(t, s.proxied+"&password=owner"), connect(t, s.proxied+"&password=owner")
	sleeping := c.Exec(t.Context(), "SELECT pg_sleep(600)")
	proxytest.Eventually(t, "the statement to start", func() bool {
		return watcher.exec("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'") == "1"
	})
	if err := c.CancelRequest(t.Context()); err != nil {
		t.Fatal(err)
	}
	if err := sleeping.Close(); codeOf(err) != "57014" {
		t.Errorf("got %v", err)
	}
	for len(codes) > 0 {
		if code := <-codes; code != sslRequest {
			t.Errorf("a connection began with %d.%d, unencrypted", code>>16, code&0xffff)
		}
	}
}
