package proxy

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"math/big"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

func TestRightsHoldAtOnce(t *testing.T) {
	s := start(t, salesSchema+`; CREATE ROLE analyst LOGIN; CREATE ROLE steward;
		CREATE VIEW invoked WITH (security_invoker) AS SELECT * FROM sales; GRANT SELECT ON invoked TO analyst`)
	admin, c := s.upstream(), connect(t, asUser(s.proxied, "analyst"))
	const versions, viewed = "SELECT count(*) FROM yoda_history.sales", "SELECT count(*) FROM totals"
	denied := func(texts ...string) {
		t.Helper()
		for _, sql := range texts {
			c.fails("42501", sql)
		}
	}
	denied(count, versions, viewed, "SELECT count(*) FROM invoked", "SELECT count(*) FROM invoked FOR SYSTEM_TIME ALL")

	admin.exec("GRANT SELECT ON totals TO analyst")
	s.sync()
	c.givesOn("olap", viewed, "4")
	c.gives(viewed+" FOR SYSTEM_TIME AS OF now()", "4")
	denied(count, versions)
	admin.exec("ALTER VIEW totals OWNER TO steward")
	denied(viewed, viewed+" FOR SYSTEM_TIME AS OF now()")

	admin.exec("GRANT SELECT (id, region, amount) ON sales TO analyst")
	s.sync()
	c.givesOn("olap", report, admin.exec(report))
	c.gives(versions+" WHERE region = 'apple'", "750")
	denied("SELECT max(secret) FROM sales", versions+" WHERE secret = 's1'", "SELECT * FROM sales FOR SYSTEM_TIME ALL",
		"SELECT to_json(s) FROM sales FOR SYSTEM_TIME ALL s", "SELECT id FROM yoda_history.sales ORDER BY secret",
		"SELECT 1 FROM yoda_history.sales a JOIN yoda_history.sales b USING (secret)", "EXPLAIN (YODA) SELECT max(secret) FROM sales")

	admin.exec(`GRANT SELECT ON sales TO analyst, steward; ALTER TABLE sales ENABLE ROW LEVEL SECURITY; CREATE POLICY few ON sales USING (id <= 2)`)
	c.gives(count, "2")
	c.gives(viewed, "2")
	c.gives(versions, "2")
	c.gives(viewed+" FOR SYSTEM_TIME ALL", "2")
	c.exec("SET yoda.as_of = 'now'")
	c.gives(count, "2")
	c.exec("RESET yoda.as_of; SET yoda.route = olap")
	c.givesOn("olap", count, "2")

	s.sync()
	superuser := s.client()
	superuser.givesOn("olap", count, "3000")
	superuser.gives(viewed, "2")
	superuser.exec("SET ROLE analyst")
	superuser.gives(count, "2")

	admin.exec("ALTER TABLE sales DISABLE ROW LEVEL SECURITY; REVOKE USAGE ON SCHEMA public FROM PUBLIC")
	denied("SELECT count(*) FROM public.sales", versions)
}

// writeCertificate puts a self-signed server.crt and its server.key in a folder, for the folder's owner.
func writeCertificate(t *testing.T, dir string) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour), DNSNames: []string{"localhost"}}
	certificate, certificateErr := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	private, keyErr := x509.MarshalPKCS8PrivateKey(key)
	info, statErr := os.Stat(dir)
	if err := errors.Join(certificateErr, keyErr, statErr); err != nil {
		t.Fatal(err)
	}
	for name, block := range map[string]*pem.Block{"server.crt": {Type: "CERTIFICATE", Bytes: certificate}, "server.key": {Type: "PRIVATE KEY", Bytes: private}} {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.WriteFile(path, pem.EncodeToMemory(block), 0o600), os.Chown(path, int(info.Sys().(*syscall.Stat_t).Uid), -1)); err != nil {
			t.Fatal(err)
		}
	}
}

func startWithPasswords(t *testing.T) *pgtest.Server {
	t.Helper()
	server := pgtest.Start(t, pgtest.Options{})
	connect(t, server.URL("postgres")).exec(`ALTER ROLE postgres PASSWORD 'owner'; CREATE ROLE scram LOGIN PASSWORD 'sécret';
		CREATE ROLE clear LOGIN PASSWORD 'sécret'; SET password_encryption = md5; CREATE ROLE md5 LOGIN PASSWORD 'sécret'`)
	connect(t, server.URL("postgres")).exec("ALTER SYSTEM SET ssl = on")
	server.Stop(syscall.SIGINT)
	writeCertificate(t, server.DataDir)
	const rules = "local all all trust\nhost all md5 all md5\nhost all clear all password\nhost all all all scram-sha-256\n"
	if err := errors.Join(os.WriteFile(filepath.Join(server.DataDir, "pg_hba.conf"), []byte(rules), 0o600), server.Resume()); err != nil {
		t.Fatal(err)
	}
	return server
}

func TestLogins(t *testing.T) {
	server := startWithPasswords(t)
	for _, upstreamTLS := range []string{"disable", "require"} {
		dir := proxytest.WriteConfig(t, "[server]\ntls_cert = 'server.crt'\ntls_key = 'server.key'\n")
		writeCertificate(t, dir)
		url := fmt.Sprintf("postgres://postgres:owner@127.0.0.1:%d/postgres?sslmode=%s", server.Port, upstreamTLS)
		s := serve(t, dir, url)
		psql := func(options string) (string, error) {
			conninfo := fmt.Sprintf("host=127.0.0.1 port=%d dbname=postgres %s", s.Port, options)
			output, err := exec.Command(pgtest.Program(t, "psql"), "-XwAtc", "SELECT session_user", conninfo).CombinedOutput()
			return strings.TrimSpace(string(output)), err
		}
		for _, clientTLS := range []string{"disable", "require"} {
			for _, user := range []string{"scram", "md5", "clear"} {
				options := fmt.Sprintf("user=%s sslmode=%s", user, clientTLS)
				if got, err := psql(options + " password=sécret"); got != user {
					t.Errorf("%s, upstream sslmode=%s: %s, %v", options, upstreamTLS, got, err)
				}
				wrong := fmt.Sprintf("host=127.0.0.1 port=%d dbname=postgres password=owner %s", s.Port, options)
				if _, err := pgconn.Connect(t.Context(), wrong); codeOf(err) != "28P01" {
					t.Errorf("%s with a wrong password, upstream sslmode=%s: %v", options, upstreamTLS, err)
				}
			}
		}
		for options, want := range map[string]string{
			"user=scram password=sécret sslmode=require channel_binding=require": "channel binding",
			"user=postgres password=owner replication=database":                  "does not relay replication",
			"user=postgres": "no password supplied",
		} {
			if got, err := psql(options); err == nil || !strings.Contains(got, want) {
				t.Errorf("%s: got %s", options, got)
			}
		}
		if got := proxytest.MustRun(t, dir, "query", "--upstream", url, "--format", "csv", "SELECT session_user"); got != "session_user\npostgres\n" {
			t.Errorf("the query verb printed %q", got)
		}
		if strings.Contains(s.Log(), "sécret") || strings.Contains(s.Log(), ":owner") {
			t.Errorf("the log has a password:\n%s", s.Log())
		}
		s.Stop(syscall.SIGTERM)
	}
}
