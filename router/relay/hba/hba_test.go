package hba

import (
	"fmt"
	"net/netip"
	"os"
	"strings"
	"testing"

	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

func TestWhereTheRulesCannotBeRead(t *testing.T) {
	server := pgtest.Shared(t)
	admin := pgtest.Connect(t, server.URL("postgres"))
	pgtest.Exec(t, admin, "CREATE ROLE capture LOGIN")
	source, err := postgres.Parse(strings.Replace(server.URL("postgres"), "//postgres@", "//capture@", 1))
	if err != nil {
		t.Fatal(err)
	}
	gate := New(source, []netip.Prefix{netip.MustParsePrefix("192.0.2.0/28")}, false)
	defer gate.Close()
	check := func(address, want string) {
		t.Helper()
		client := &Client{Address: netip.MustParseAddr(address), User: "app", Database: "postgres", Challenge: HashedPassword, BesideUpstream: true}
		if got := fmt.Sprint(gate.Admit(t.Context(), client)); !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %s, want %s", address, got, want)
		}
	}
	check("127.0.0.2", "<nil>")
	check("192.0.2.7", "<nil>")
	check("192.0.2.77", "yoda-proxy cannot read pg_hba.conf")

	pgtest.Exec(t, admin, "GRANT SELECT ON pg_hba_file_rules TO capture; GRANT EXECUTE ON FUNCTION pg_hba_file_rules() TO capture")
	check("127.0.0.1", "<nil>")
	check("192.0.2.7", "no pg_hba.conf entry")
}
