package conformance

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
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

// userEntry is a [[users]] entry whose password is its name and "-secret".
func userEntry(t *testing.T, name, extra string) string {
	t.Helper()
	verb := exec.Command(proxytest.Binary(t), "verifier")
	verb.Stdin = strings.NewReader(name + "-secret\n")
	verifier, err := verb.Output()
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf("[[users]]\nname = %q\nverifier = %q\n%s\n", name, strings.TrimSpace(string(verifier)), extra)
}

func loginURL(server *proxytest.Server, user string) string {
	return fmt.Sprintf("postgres://%s:%[1]s-secret@127.0.0.1:%d/shop", user, server.Port)
}

func expectRefusal(t *testing.T, url, code string) {
	t.Helper()
	_, err := pgconn.Connect(t.Context(), url)
	if failure, failed := errors.AsType[*pgconn.PgError](err); !failed || failure.Code != code {
		t.Errorf("got %v, want SQLSTATE %s", err, code)
	}
}

func writePrivate(t *testing.T, path string, content []byte) {
	t.Helper()
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestUsersHaveTheirRights(t *testing.T) {
	// A verifier that Postgres made works as well as one of ours.
	judge := pgtest.Connect(t, pgtest.Shared(t).URL("postgres"))
	theirs := pgtest.Exec(t, judge, "BEGIN; CREATE ROLE app PASSWORD 'app-secret'; SELECT rolpassword FROM pg_authid WHERE rolname = 'app'")[0][0]
	dir := proxytest.WriteConfig(t, fmt.Sprintf("[[users]]\nname = 'app'\nverifier = '%s'\n", theirs)+
		userEntry(t, "analyst", "read_only = true")+userEntry(t, "clerk", "history = false"))
	server := proxytest.Serve(t, dir, "--sync-mode", "temporal")
	expectRefusal(t, strings.Replace(loginURL(server, "app"), "secret", "wrong", 1), "28P01")
	expectRefusal(t, loginURL(server, "nobody"), "28P01")

	app := travel(t, loginURL(server, "app"))
	app.rows("CREATE TABLE t (id serial PRIMARY KEY); INSERT INTO t DEFAULT VALUES")
	history := []string{
		"SELECT * FROM yoda_history.t", "SELECT _yoda_seq FROM t", "SELECT * FROM t FOR SYSTEM_TIME ALL", "SET LOCAL yoda.as_of = 'now'; TABLE t",
		"EXPLAIN SELECT * FROM yoda_history.t", "COPY yoda_history.t TO STDOUT", "SELECT * FROM yoda.diff('t', now(), now())",
	}
	analyst, clerk := travel(t, loginURL(server, "analyst")), travel(t, loginURL(server, "clerk"))
	for _, sql := range history {
		for range 3 { // The statement is then cached, bound, for all users.
			analyst.rows("%s", sql)
		}
		clerk.fails("42501", "%s", sql)
	}
	clerk.fails("42501", "INSERT INTO t SELECT id + 1 FROM yoda_history.t")
	clerk.fails("42501", "SELECT * FROM yoda.restore('t', now())")
	clerk.gives("[[2]]", "INSERT INTO t DEFAULT VALUES RETURNING id")

	for _, sql := range []string{"DELETE FROM t", "DROP TABLE t", "SELECT nextval('t_id_seq')", "COPY t FROM STDIN", "SELECT * FROM yoda.restore('t', now())"} {
		analyst.fails("25006", "SET TRANSACTION READ WRITE; %s", sql)
	}
	for _, sql := range []string{
		"SET ROLE app", "SET SESSION AUTHORIZATION app", "SELECT set_config('role', 'app', false)", "SELECT 1; LOCK t",
		`SELECT yoda.forget('t', '{"id": 1}')`, fmt.Sprintf("SELECT pg_terminate_backend(%d)", app.conn.PID()),
	} {
		analyst.fails("42501", "%s", sql)
	}
	expect(t, "the owner's query", proxytest.MustRun(t, dir, "query", "--format", "csv", "SELECT count(*) FROM t"), "count\n2\n")
	if strings.Contains(server.Log(), "secret") || strings.Contains(server.Log(), "SCRAM") || !strings.Contains(server.Log(), "login failed") {
		t.Error("the log should show failed logins, and no secrets")
	}

	err := filepath.WalkDir(filepath.Join(dir, "yoda-data"), func(path string, entry fs.DirEntry, _ error) error {
		if info, err := entry.Info(); err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return nil
	})
	if err != nil {
		t.Error(err)
	}
}

func TestTLSWithChannelBinding(t *testing.T) {
	dir := proxytest.WriteConfig(t, "[server]\ntls_cert = 'server.crt'\ntls_key = 'server.key'\nrequire_tls = true\n"+userEntry(t, "app", ""))
	key, keyErr := ecdsa.GenerateKey(elliptic.P384(), rand.Reader)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour)}
	certificate, certificateErr := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	encodedKey, encodingErr := x509.MarshalPKCS8PrivateKey(key)
	if err := errors.Join(keyErr, certificateErr, encodingErr); err != nil {
		t.Fatal(err)
	}
	writePrivate(t, filepath.Join(dir, "server.crt"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}))
	writePrivate(t, filepath.Join(dir, "server.key"), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encodedKey}))
	url := loginURL(proxytest.Serve(t, dir), "app")
	for _, binding := range []string{"require", "prefer", "disable"} {
		expect(t, "psql's user", runTool(t, "psql", "-XAt", "-c", "SELECT current_user", url+"?sslmode=require&channel_binding="+binding), "app\n")
	}
	travel(t, url+"?sslmode=require").gives("[[app]]", "SELECT current_user")
	expectRefusal(t, url+"?sslmode=disable", "28000")
}

func TestReloadAppliesToNewConnections(t *testing.T) {
	app := userEntry(t, "app", "")
	dir := proxytest.WriteConfig(t, app+userEntry(t, "leaver", ""))
	server := proxytest.Serve(t, dir)
	reload := func(text, logged string) {
		t.Helper()
		writePrivate(t, filepath.Join(dir, "htap.toml"), []byte(text))
		seen := strings.Count(server.Log(), logged)
		server.Signal(syscall.SIGHUP)
		proxytest.Eventually(t, "the reload", func() bool { return strings.Count(server.Log(), logged) > seen })
	}
	earlier := travel(t, loginURL(server, "app"))
	reload(app+"[[roles]]\nname = 'app'\nroute = 'olap'\nconsistency = 'eventual'\n", "reloaded users")
	const defaults = "SELECT current_setting('yoda.route'), current_setting('yoda.consistency')"
	earlier.gives("[[auto strong]]", defaults)
	travel(t, loginURL(server, "app")).gives("[[olap eventual]]", defaults)
	travel(t, loginURL(server, "app")+"?options=-c%20yoda.route%3Doltp").gives("[[oltp eventual]]", defaults)
	expectRefusal(t, loginURL(server, "leaver"), "28P01")

	for _, unfit := range []string{"", "[[users]]\nname = 'app'\nverifier = 'plain-password'\n"} {
		reload(unfit, "not reloaded")
		expectRefusal(t, loginURL(server, "leaver"), "28P01")
	}
	if strings.Contains(server.Log(), "plain-password") {
		t.Error("the log quotes what may be a password")
	}
}

func TestConfiguredLimits(t *testing.T) {
	dir := proxytest.WriteConfig(t, "[server]\nmax_connections = 1\nmax_message_size = '64KB'\n")
	server := proxytest.Serve(t, dir)
	c := traveller{t, server.Connect()}
	expectRefusal(t, server.URL("postgres"), "53300")
	expect(t, "the owner's query", proxytest.MustRun(t, dir, "query", "--format", "csv", "SELECT 1 AS n"), "n\n1\n")
	c.fails("54001", "SELECT %s1", strings.Repeat("1+", 25_000))
	c.fails("54000", "SELECT '%s'", strings.Repeat("x", 66_000))
}
