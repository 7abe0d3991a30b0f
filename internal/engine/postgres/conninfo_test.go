package postgres

import (
	"fmt"
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

func TestHostaddrSaysWhereTheServerIs(t *testing.T) {
	for _, format := range []string{
		"hostaddr=127.0.0.1 port=%d user=postgres keepalives=0",
		"postgres:///postgres?user=postgres&hostaddr=127.0.0.1&port=%d",
		"host=localhost hostaddr=127.0.0.1 port=%d user=postgres",
	} {
		source, err := Parse(fmt.Sprintf(format, pgtest.Shared(t).Port))
		if err != nil {
			t.Fatal(err)
		}
		conn, err := source.Connect(t.Context())
		if err != nil {
			t.Fatalf("%s: %v", format, err)
		}
		if got := pgtest.Exec(t, conn.PgConn, "SELECT inet_server_addr()")[0][0]; got != "127.0.0.1" {
			t.Errorf("%s reached %s", format, got)
		}
		conn.Close()
	}
}
