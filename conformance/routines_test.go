package conformance

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

const auditedSchema = `
	CREATE TABLE notes (id int PRIMARY KEY, body text, edits int);
	CREATE TABLE audit (id serial PRIMARY KEY, line text);
	CREATE FUNCTION shout(t text, mark text DEFAULT '!') RETURNS text LANGUAGE sql IMMUTABLE RETURN upper(t) || mark;
	CREATE FUNCTION tidy() RETURNS trigger LANGUAGE plpgsql SET search_path = public AS $$
	BEGIN
		NEW.body := shout(NEW.body);
		NEW.edits := coalesce(OLD.edits + 1, 0);
		INSERT INTO audit (line) VALUES (TG_ARGV[0] || ' ' || TG_OP);
		RETURN NEW;
	END $$;
	CREATE PROCEDURE add_note(id int, OUT stored notes) LANGUAGE plpgsql AS $$ BEGIN INSERT INTO notes VALUES (id, 'new') RETURNING * INTO stored; END $$;
	CREATE TRIGGER tidy BEFORE INSERT OR UPDATE OF body ON notes FOR EACH ROW WHEN (NEW.body <> '') EXECUTE FUNCTION tidy('note');
	COMMENT ON TRIGGER tidy ON notes IS 'shouts'`

func TestTriggersLastAndHistoryHasWhatWasStored(t *testing.T) {
	a := adopt(t, "PRAGMA user_version = 1")
	a.define(auditedSchema)
	a.gives("[[(1,NEW!,0)]]", "CALL add_note(1, NULL)")
	a.restart(func() {})
	a.rows("UPDATE notes SET body = 'edited'")
	writeAsAnotherProgram(t, a.path, "INSERT INTO notes (id, body) VALUES (2, 'outside')")
	a.bothGive("[[note INSERT] [note UPDATE]]", "SELECT line FROM audit ORDER BY id")
	a.gives("[[OUTSIDE?]]", "SELECT shout(body, '?') FROM notes FOR SYSTEM_TIME ALL WHERE id = 2")
	a.gives("[[1 NEW! 0] [1 EDITED! 1] [2 outside -1]]", "SELECT id, body, coalesce(edits, -1) FROM notes FOR SYSTEM_TIME ALL ORDER BY 1, 3")
}

func TestDumpHasRoutinesAndTriggers(t *testing.T) {
	t.Parallel()
	judge, subject := embeddedPair(t)
	travel(t, subject).define(auditedSchema + "; CALL add_note(1, NULL)")
	dump := filepath.Join(t.TempDir(), "dump.sql")
	runTool(t, "pg_dump", "-f", dump, subject)
	runScript(t, judge, dump)
	runTool(t, "pg_dump", "--clean", "--if-exists", "-f", dump, judge)
	runScript(t, subject, dump)
	for _, url := range []string{judge, subject} {
		c := travel(t, url)
		c.gives("[[1 AGAIN! 1]]", "UPDATE notes SET body = 'again' RETURNING *")
		c.gives("[[2 shouts]]", "SELECT (SELECT count(*) FROM audit), obj_description(oid, 'pg_trigger') FROM pg_trigger WHERE tgname = 'tidy'")
	}
}

func TestRoutinesCanBeStopped(t *testing.T) {
	t.Parallel()
	server := proxytest.Serve(t, t.TempDir())
	c, other := travel(t, server.URL("postgres")), travel(t, server.URL("postgres"))
	c.rows(`CREATE TABLE t (n int);
		CREATE FUNCTION spin() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_advisory_lock(1); LOOP END LOOP; END $$;
		CREATE CONSTRAINT TRIGGER spin AFTER INSERT ON t INITIALLY DEFERRED FOR EACH ROW WHEN (NEW.n = 0) EXECUTE FUNCTION spin()`)
	c.rows("SET statement_timeout = 50")
	c.fails("57014", "DO $$ BEGIN INSERT INTO t VALUES (1); LOOP BEGIN LOOP END LOOP; EXCEPTION WHEN OTHERS THEN NULL; END; END LOOP; END $$")
	c.rows("RESET statement_timeout")

	var committing sync.WaitGroup
	committing.Go(func() { c.fails("57014", "INSERT INTO t VALUES (0)") })
	proxytest.Eventually(t, "the deferred trigger runs", func() bool {
		return other.rows("SELECT CASE WHEN pg_try_advisory_lock(1) THEN pg_advisory_unlock(1) END IS NULL") == "[[t]]"
	})
	must(t, c.conn.CancelRequest(t.Context()))
	committing.Wait()
	other.gives("[[1]]", "INSERT INTO t VALUES (2); SELECT count(*) FROM t")
}

// TestRoutinesAreRefusedWhereTheyWouldSeeOtherRows has the calls for which the store cannot keep the statement's snapshot.
func TestRoutinesAreRefusedWhereTheyWouldSeeOtherRows(t *testing.T) {
	t.Parallel()
	c := travel(t, proxytest.Serve(t, t.TempDir()).URL("postgres"))
	c.rows(`CREATE TABLE t AS SELECT generate_series(1, 3) AS n;
		CREATE FUNCTION grow(n int) RETURNS bool LANGUAGE sql AS 'INSERT INTO t VALUES (n + 10) RETURNING true';
		CREATE FUNCTION size() RETURNS bigint LANGUAGE sql STABLE AS 'SELECT count(*) FROM t'`)
	c.fails("0A000", "DELETE FROM t WHERE grow(n)")
	c.fails("0A000", "INSERT INTO t VALUES (4) RETURNING size()")
	c.gives("[[3]]", "SELECT size()")
}

// inbox is a connection that keeps its notifications.
type inbox struct {
	traveller
	received []string
}

func openInbox(t *testing.T, url string) *inbox {
	t.Helper()
	config, err := pgconn.ParseConfig(url)
	must(t, err)
	in := &inbox{traveller: traveller{t: t}}
	config.OnNotification = func(_ *pgconn.PgConn, n *pgconn.Notification) {
		in.received = append(in.received, n.Channel+":"+n.Payload)
	}
	in.conn, err = pgconn.ConnectConfig(t.Context(), config)
	must(t, err)
	t.Cleanup(func() { in.conn.Close(context.Background()) })
	return in
}

// await returns all that comes up to the message "jobs:end", without sending anything.
func (in *inbox) await() string {
	in.t.Helper()
	ctx, cancel := context.WithTimeout(in.t.Context(), time.Minute)
	defer cancel()
	for !slices.Contains(in.received, "jobs:end") {
		must(in.t, in.conn.WaitForNotification(ctx))
	}
	defer func() { in.received = nil }()
	return strings.Join(in.received, " ")
}

func TestNotificationsComeAtCommit(t *testing.T) {
	t.Parallel()
	judge, subject := embeddedPair(t)
	for _, url := range []string{judge, subject} {
		in, sender := openInbox(t, url), travel(t, url)
		in.rows(`LISTEN jobs; LISTEN "Other"`)
		in.rows("BEGIN; LISTEN never; ROLLBACK")
		in.gives("[[jobs] [Other]]", "SELECT pg_listening_channels()")
		sender.rows(`CREATE TABLE jobs (id int);
			CREATE FUNCTION announce() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_notify('jobs', NEW.id::text); RETURN NULL; END $$;
			CREATE TRIGGER announce AFTER INSERT ON jobs FOR EACH ROW EXECUTE FUNCTION announce()`)
		sender.rows("BEGIN; NOTIFY jobs, 'undone'; ROLLBACK")
		sender.fails("22012", "INSERT INTO jobs VALUES (9); SELECT 1 / 0")
		sender.fails("22023", "SELECT pg_notify('jobs', repeat('x', 8000))")
		sender.rows(`BEGIN; INSERT INTO jobs VALUES (1), (2), (1); SAVEPOINT s; NOTIFY jobs, 'end'; ROLLBACK TO s; NOTIFY never; NOTIFY "Other"; NOTIFY jobs, 'end'; COMMIT`)
		expect(t, "what an idle listener gets", in.await(), "jobs:1 jobs:2 Other: jobs:end")

		in.rows(`UNLISTEN "Other"`)
		in.rows("BEGIN")
		sender.rows(`NOTIFY "Other"; NOTIFY jobs, 'held'`)
		in.rows("NOTIFY jobs, 'end'")
		expect(t, "what a listener gets within a transaction", strings.Join(in.received, " "), "")
		in.rows("COMMIT")
		expect(t, "what it gets afterwards", in.await(), "jobs:held jobs:end")
		in.rows("DISCARD ALL")
		in.gives("[]", "SELECT pg_listening_channels()")
	}
}

func TestNotificationsKeepTheOrderOfCommits(t *testing.T) {
	t.Parallel()
	url := proxytest.Serve(t, t.TempDir()).URL("postgres")
	in := openInbox(t, url)
	in.rows("CREATE TABLE counter AS SELECT 0 AS n; LISTEN jobs")
	const senders, each = 4, 50
	var sending sync.WaitGroup
	for range senders {
		sender := travel(t, url)
		sending.Go(func() {
			for range each {
				sender.rows("UPDATE counter SET n = n + 1 RETURNING pg_notify('jobs', n::text)")
			}
		})
	}
	var want string
	for n := range senders * each {
		want += fmt.Sprintf("jobs:%d ", n+1)
		in.rows("SELECT 1") // Deliveries take turns with the listener's own statements.
	}
	sending.Wait()
	in.rows("NOTIFY jobs, 'end'")
	expect(t, "the notifications", in.await(), want+"jobs:end")
}
