package conformance

import (
	"encoding/json"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

func TestLogFindsAndShowsTransactions(t *testing.T) {
	inEachMode(t, func(t *testing.T, at site) {
		dir := t.TempDir()
		server, url := at.serve(t, dir, "--sync-mode", "temporal")
		admin, clerkURL := travel(t, url), strings.Replace(url, "//postgres@", "//log_clerk@", 1)
		admin.define(`CREATE TABLE users (id int PRIMARY KEY, name text); CREATE TABLE "Pay roll" (id text PRIMARY KEY)`)
		if at.flags != nil {
			admin.rows("CREATE ROLE log_clerk LOGIN; GRANT ALL ON users TO log_clerk")
		}
		clerk := travel(t, clerkURL+"&application_name=till")
		commit := func(c traveller, sql string) string {
			c.rows("%s", sql)
			return pgtest.Exec(t, admin.conn, "SELECT max(txn) FROM yoda.transactions")[0][0]
		}
		first := commit(admin, "INSERT INTO users VALUES (1, 'Ann'), (2, 'Bob')")
		between := strings.Trim(admin.now(), "'")
		secret := commit(admin, `INSERT INTO "Pay roll" VALUES ('o''neil')`)
		mistake := commit(clerk, `SET yoda.context = '{"ticket": 7}'; UPDATE users SET name = E'oops\033[2J' WHERE id = 1; DELETE FROM users WHERE id = 2`)
		last := commit(clerk, "INSERT INTO users VALUES (3, 'Cy')")

		log := func(args ...string) string {
			return proxytest.MustRun(t, dir, at.with(append([]string{"log"}, args...)...)...)
		}
		lists := func(want []string, args ...string) {
			t.Helper()
			var got []string
			for _, line := range regexp.MustCompile(`(?m)^txn (\d+)$`).FindAllStringSubmatch(log(args...), -1) {
				got = append(got, line[1])
			}
			expect(t, strings.Join(args, " "), strings.Join(got, " "), strings.Join(want, " "))
		}
		lists([]string{last, mistake, secret, first}, "-n", "0", "--since", "1h")
		lists([]string{last, mistake}, "-n", "2")
		lists([]string{last, mistake}, "--role", "log_clerk")
		lists([]string{mistake, first}, "--table", "public.users", "--key", `{"id": 2}`)
		lists([]string{secret}, "--table", `"Pay roll"`, "--key", `{"id": "o'neil"}`)
		lists([]string{first}, "--until", between)
		lists([]string{last, mistake}, "--since", between, "--table", "users")
		if at.flags != nil {
			lists([]string{last, mistake, first}, "--connect", clerkURL)
			if _, stderr, err := proxytest.Run(t, dir, "log", secret, "--connect", clerkURL); err == nil || !strings.Contains(stderr, "no transaction") {
				t.Errorf("a transaction on a table that the role may not read: %v, %s", err, stderr)
			}
		}

		shown := regexp.MustCompile(`(?m)^Date: .*\n`).ReplaceAllString(log(mistake, "--connect", clerkURL), "")
		expect(t, "one transaction", shown, "txn "+mistake+`
Role:    log_clerk, with till, from 127.0.0.1
Context: {"ticket": 7}

    users: 1 updated, 1 deleted

update users {"id": 1}
- {"id": 1, "name": "Ann"}
+ {"id": 1, "name": "oops\u001b[2J"}

delete users {"id": 2}
- {"id": 2, "name": "Bob"}
`)
		for _, bad := range [][]string{{"--key", `{"id": 1}`}, {"--table", "users", "--key", "1"}, {"--table", "users; DROP TABLE users"}, {"--since", "then"}, {"users"}} {
			if _, _, err := proxytest.Run(t, dir, at.with(append([]string{"log"}, bad...)...)...); err == nil {
				t.Errorf("log %q succeeded", bad)
			}
		}

		server.Stop(syscall.SIGTERM)
		var entry struct {
			Role   string
			Tables []struct{ Inserted int }
		}
		if must(t, json.Unmarshal([]byte(log("-n", "1", "--format", "json")), &entry)); entry.Role != "log_clerk" || entry.Tables[0].Inserted != 1 {
			t.Errorf("without a server, the last transaction is %+v", entry)
		}
	})
}
