package lake

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/minio/minio-go/v7"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

// tripwire stands in front of S3 and the catalog, and holds the server up at one of the changes that it makes there.
type tripwire struct {
	// left counts down to that change, which is made in full, or of which half the bytes are sent.
	left    atomic.Int64
	halfway atomic.Bool
	tripped chan string
	// only is a part of the paths that count. While hangs is set, no request gets an answer.
	only  string
	hangs atomic.Bool
	// lastUse is in Unix milliseconds.
	lastUse atomic.Int64
	// coldBytes counts what has been fetched of cold files.
	coldBytes atomic.Int64
}

func (w *tripwire) before(t *testing.T, target string) string {
	forward := httputil.NewSingleHostReverseProxy(must(url.Parse(target)))
	forward.ErrorHandler = func(out http.ResponseWriter, _ *http.Request, _ error) { out.WriteHeader(http.StatusBadGateway) }
	forward.ModifyResponse = func(r *http.Response) error {
		if r.Request.Method == http.MethodGet && strings.Contains(r.Request.URL.Path, "/yoda-cold/") {
			w.coldBytes.Add(r.ContentLength)
		}
		return nil
	}
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		w.lastUse.Store(time.Now().UnixMilli())
		for w.hangs.Load() && r.Context().Err() == nil {
			time.Sleep(50 * time.Millisecond)
		}
		if r.Method == http.MethodGet || r.Method == http.MethodHead || !strings.Contains(r.URL.Path, w.only) || w.left.Add(-1) != 0 {
			forward.ServeHTTP(out, r)
			return
		}
		body := must(io.ReadAll(r.Body))
		if w.halfway.Load() {
			body = body[:len(body)/2]
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		forward.ServeHTTP(httptest.NewRecorder(), r)
		w.tripped <- r.Method + " " + r.URL.Path
		<-r.Context().Done()
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// cluster is a server that keeps a lake in S3, and the engines that read it.
type cluster struct {
	*testing.T
	s3      string
	shelf   shelf
	wire    *tripwire
	server  *proxytest.Server
	conn    *pgconn.PgConn
	trino   trino
	engines map[string]engine
}

func s3Shelf(t *testing.T, endpoint, prefix string) shelf {
	client := s3Client(endpoint)
	list := func() (names []string) {
		for object := range client.ListObjectsIter(t.Context(), "history", minio.ListObjectsOptions{Prefix: prefix + "/", Recursive: true}) {
			names = append(names, strings.TrimPrefix(must(object.Key, object.Err), prefix+"/"))
		}
		return names
	}
	return shelf{"s3://history/" + prefix, list, func(name string) ([]byte, error) {
		return io.ReadAll(must(client.GetObject(t.Context(), "history", prefix+"/"+name, minio.GetObjectOptions{})))
	}}
}

func useS3(t *testing.T, endpoint string) {
	for name, value := range map[string]string{"AWS_ENDPOINT_URL": endpoint, "AWS_ACCESS_KEY_ID": accessKey, "AWS_SECRET_ACCESS_KEY": secretKey, "AWS_REGION": region} {
		t.Setenv(name, value)
	}
}

func startCluster(t *testing.T) *cluster {
	s3, catalog := startS3(t)
	c := &cluster{T: t, s3: s3, shelf: s3Shelf(t, s3, "shop"), wire: &tripwire{tripped: make(chan string, 1)}}
	useS3(t, c.wire.before(t, s3))
	// Replaced files go within the update that replaces them, so the kills also come between those steps.
	config := fmt.Sprintf(keptCopy+"[lake]\nkeep_snapshots = '1ms'\ncatalog = '%s'\n", c.shelf.url, c.wire.before(t, catalog))
	c.server = proxytest.Serve(t, proxytest.WriteConfig(t, config))
	c.conn, c.trino = c.server.Connect(), startTrino(t, s3, catalog)
	c.engines = map[string]engine{"PyIceberg": startPyIceberg(t, s3, catalog), "Trino": c.trino.read}
	return c
}

func (c *cluster) exec(sql string) { pgtest.Exec(c, c.conn, sql) }

// isQuiet reports whether the lake has had its last change for a while.
func (c *cluster) isQuiet() bool {
	return time.Since(time.UnixMilli(c.wire.lastUse.Load())) > time.Second
}

func (c *cluster) await(table string, columns ...string) {
	c.Helper()
	awaitTable(c.T, c.conn, c.shelf, table, columns...)
	proxytest.Eventually(c, "the end of the update", c.isQuiet)
}

// reading is what an engine should get from one Iceberg table.
type reading struct {
	folder, name  string
	columns, want []string
}

func (c *cluster) readings(table string, columns ...string) []reading {
	all := slices.Concat([]string{"_yoda_seq", "_yoda_txn", "_yoda_operation", "_yoda_valid_to"}, columns)
	return []reading{
		{c.shelf.url + "/public/" + table, table + "_history", all, answer(c.T, c.conn, all, "yoda_history."+table)},
		{c.shelf.url + "/public/" + table + "-current", table, columns, answer(c.T, c.conn, columns, table)},
	}
}

// agree has each engine read a table's two, from their folders and through the catalog.
func (c *cluster) agree(when, table string, columns ...string) {
	c.Helper()
	c.await(table, columns[0])
	for name, read := range c.engines {
		for _, r := range c.readings(table, columns...) {
			for _, from := range []string{r.folder, r.name} {
				if problem := firstDifference(read(from, r.columns, ""), r.want); problem != "" {
					c.Fatalf("%s, %s reads from %s %s", when, name, from, problem)
				}
			}
		}
	}
}

// killAtEachStep makes one transaction after another, and kills the server one step later in the lake's update each time.
func (c *cluster) killAtEachStep() {
	columns := []string{"id", "amount", "note"}
	for step := int64(1); ; step++ {
		before := c.readings("orders", columns...)
		c.wire.halfway.Store(step == 1)
		c.wire.left.Store(max(step-1, 1))
		c.exec(fmt.Sprintf("UPDATE orders SET amount = amount + 1 WHERE id %% 1000 = %d; DELETE FROM orders WHERE id = %[1]d + 500", step))
		after, killedAt := c.readings("orders", columns...), ""
		last := `"seq":` + pgtest.Exec(c, c.conn, "SELECT max(_yoda_seq) FROM orders")[0][0] + ","
		proxytest.Eventually(c, "the update", func() bool {
			if len(c.wire.tripped) > 0 {
				killedAt = <-c.wire.tripped
			}
			progress, _ := c.shelf.read("yoda-progress/progress.json")
			return killedAt != "" || bytes.Contains(progress, []byte(last)) && c.isQuiet() && len(c.wire.tripped) == 0
		})
		if c.wire.left.Store(-1); killedAt == "" {
			if step < 20 {
				c.Errorf("an update had only %d steps", step)
			}
			return
		}
		c.server.Stop(syscall.SIGKILL)
		c.Logf("killed at %s", killedAt)
		for name, read := range c.engines {
			for i, r := range after {
				for _, from := range []string{r.folder, r.name} {
					if got := read(from, r.columns, ""); !slices.Equal(got, before[i].want) && !slices.Equal(got, r.want) {
						c.Fatalf("%s reads neither state from %s: %s", name, from, firstDifference(got, r.want))
					}
				}
			}
		}
		c.server.Resume()
		c.conn = c.server.Connect()
		c.wire.lastUse.Store(time.Now().UnixMilli())
		c.await("orders", "id", "note")
	}
}

// expectTypes reads a value of each type, with and without a condition that the files' statistics decide.
func (c *cluster) expectTypes() {
	c.exec(`CREATE TABLE kinds (id int PRIMARY KEY, b bool, s smallint, r real, f float8, small numeric(4,1), large numeric(38,2), n numeric,
			d date, ts timestamp, tz timestamptz, y bytea, u uuid, j jsonb);
		INSERT INTO kinds VALUES (1, true, -3, 0.5, 1.25, -123.4, -123456789012345678901234567890123456.78, 1.10, '1960-02-03', '2024-01-02 03:04:05.000006',
			'2024-01-02 09:00+09', 'ab', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '{"a":1}');
		INSERT INTO kinds (id, f, small, d, ts, tz) VALUES (2, 'NaN', 'NaN', 'infinity', 'infinity', 'infinity'), (3, 0, 0, '-infinity', '-infinity', '-infinity')`)
	c.await("kinds", "id")
	const numbers, texts = "|-3|0.5|1.25|-123.4|-123456789012345678901234567890123456.78|1.10|1960-02-03|2024-01-02 03:04:05.000006|", `|a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11|{"a": 1}`
	want := map[string]string{
		"PyIceberg": "True" + numbers + "2024-01-02 00:00:00+00:00|b'ab'" + texts,
		"Trino":     "true" + numbers + "2024-01-02 00:00:00.000 UTC|YWI=" + texts,
	}
	want["Trino"] = strings.Replace(want["Trino"], "05.000006", "05.000", 1) // Its protocol rounds, unless a client asks for more.
	for name, read := range c.engines {
		if got := read("kinds", strings.Fields("b s r f small large n d ts tz y u j"), "id = 1"); !slices.Equal(got, []string{want[name]}) {
			c.Errorf("%s reads %q\nwant %q", name, got, want[name])
		}
		for where, ids := range map[string]string{"s < 0": "[1]", "s > 0": "[]", "f = 1.25": "[1]", "small < -100.0": "[1]", "_yoda_text_small = 'NaN'": "[2]"} {
			if got := fmt.Sprint(read("kinds", []string{"id"}, where)); got != ids {
				c.Errorf("%s finds %s where %s", name, got, where)
			}
		}
	}
	if got := c.trino.read("kinds", []string{"id"}, "d > DATE '9000-01-01' AND ts > TIMESTAMP '9000-01-01' AND tz > TIMESTAMP '9000-01-01 00:00 UTC'"); fmt.Sprint(got) != "[2]" {
		c.Errorf("Trino finds infinity in %s", got)
	}
	if got := c.trino.read("kinds", []string{"id"}, "d < DATE '1000-01-01' AND ts < TIMESTAMP '1000-01-01' AND tz < TIMESTAMP '1000-01-01 00:00 UTC'"); fmt.Sprint(got) != "[3]" {
		c.Errorf("Trino finds -infinity in %s", got)
	}
	c.exec("ALTER TABLE kinds ALTER r TYPE float8, ALTER small TYPE numeric(20,1); DELETE FROM kinds WHERE id = 2")
	c.await("kinds", "id")
	for name, read := range c.engines {
		if got := read("kinds", []string{"r", "small"}, "r > 0.25 AND small < 0.0"); fmt.Sprint(got) != "[0.5|-123.4]" {
			c.Errorf("after a change of types, %s reads %s", name, got)
		}
	}
}

// expectScripts has Spark and Trino answer present and past queries through the views, without Iceberg.
func (c *cluster) expectScripts(instant string) {
	past := fmt.Sprintf(" WHERE _yoda_from <= TIMESTAMP '%s' AND (_yoda_to IS NULL OR _yoda_to > TIMESTAMP '%[1]s') AND _yoda_operation <> 'D'", instant)
	var queries, want []string
	for _, pair := range [][2]string{
		{"sum(amount) FROM sales"}, {"count(*) FROM sales WHERE paid"}, {"max(day) FROM sales"}, {"max(remark) FROM sales"}, {"sum(id) FROM sales"}, {"sum(note) FROM sales"},
		{"count(*) FROM sales WHERE at < TIMESTAMP '2024-01-01 01:00:00.5'"}, {"sum(n) FROM notes"}, {"sum(n) FROM notes JOIN sales ON n + 100000 = id"},
		{"count(_yoda_valid_to) FROM sales_history", "count(_yoda_valid_to) FROM yoda_history.sales"},
		{"sum(amount) FROM sales_history" + past, "sum(amount) FROM sales FOR SYSTEM_TIME AS OF '" + instant + "'"},
		{"sum(n) FROM notes_history" + past, "sum(n) FROM notes FOR SYSTEM_TIME AS OF '" + instant + "'"},
	} {
		queries, want = append(queries, "SELECT "+pair[0]), append(want, pgtest.Exec(c, c.conn, "SELECT "+cmp.Or(pair[1], pair[0]))[0][0])
	}
	var got []string
	for _, sql := range statementsOf(string(must(c.shelf.read("trino.sql")))) {
		c.trino.ask(sql)
	}
	for _, sql := range queries {
		got = append(got, c.trino.ask(sql)...)
	}
	if !slices.Equal(got, want) {
		c.Errorf("Trino's views give %q\nwant %q", got, want)
	}
	if got = runSpark(c.T, c.s3, append(statementsOf(string(must(c.shelf.read("spark.sql")))), queries...)); !slices.Equal(got, want) {
		c.Errorf("Spark's views give %q\nwant %q", got, want)
	}
}

// expectTakeOver uploads a lake of the first release, and has the server go on with it.
func (c *cluster) expectTakeOver() {
	dir, versions := firstLake(c.T)
	old, s := localShelf(filepath.Join(dir, "lake")), s3Shelf(c.T, c.s3, "first")
	for _, name := range old.list() {
		content := must(old.read(name))
		must(s3Client(c.s3).PutObject(c.Context(), "history", "first/"+name, bytes.NewReader(content), int64(len(content)), minio.PutObjectOptions{}))
	}
	config := filepath.Join(dir, "htap.toml")
	must(0, os.WriteFile(config, bytes.Replace(must(os.ReadFile(config)), []byte(`"lake"`), []byte(strconv.Quote(s.url)), 1), 0o600))
	proxytest.MustRun(c, dir, "exec", "SELECT yoda.sync()")
	for name, read := range c.engines {
		for folder, want := range versions {
			if got := len(read(s.url+"/"+folder, []string{"_yoda_seq"}, "")); got != want {
				c.Errorf("%s reads %d versions from %s, which had %d", name, got, folder, want)
			}
		}
	}
	if at := slices.IndexFunc(s.list(), func(name string) bool { return strings.Contains(name, "/yoda_month=") }); at >= 0 {
		c.Errorf("%s is still there", s.list()[at])
	}
}

// TestEnginesReadTheLake is one test, since the engines take long to start.
func TestEnginesReadTheLake(t *testing.T) {
	const secret = "Zq8#kW2!xV"
	c := startCluster(t)
	c.exec(`CREATE TABLE orders (id int PRIMARY KEY, amount numeric(8,2), day date, at timestamp, note text, paid bool, spare text);
		INSERT INTO orders SELECT n, n / 7.0, date '2024-01-01' + n % 90, timestamp '2024-01-01' + n * interval '1.5 s', 'é' || n, n % 2 = 0,
			md5(n::text) || md5((-n)::text) FROM generate_series(1, 6000) n;
		UPDATE orders SET spare = '` + secret + `' WHERE id = 4242; CREATE TABLE notes (n smallint); INSERT INTO notes VALUES (1), (1), (2); CREATE TABLE empty (n int)`)
	instant := pgtest.Exec(t, c.conn, "SELECT localtimestamp")[0][0]
	c.agree("at first", "orders", "id", "amount", "day", "note")
	c.agree("at first", "empty", "n")

	c.exec("UPDATE orders SET amount = -amount WHERE id % 30 = 2; DELETE FROM orders WHERE id % 100 = 0; UPDATE notes SET n = 5 WHERE n = 2")
	c.exec("UPDATE orders SET id = id + 100000 WHERE id < 50; INSERT INTO orders (id, amount) VALUES (100, 1)")
	c.agree("after updates", "orders", "id", "amount", "day", "note")
	c.agree("after updates", "notes", "n")
	if must(c.shelf.table("public/orders")).deletes == 0 {
		t.Error("the engines have not met a position delete")
	}

	holders := func() []string {
		return slices.DeleteFunc(c.shelf.list(), func(name string) bool { return !bytes.Contains(must(c.shelf.read(name)), []byte(secret)) })
	}
	c.exec("DELETE FROM orders WHERE id = 4242")
	if c.await("orders", "id"); len(holders()) == 0 {
		t.Error("the search for a value finds nothing")
	}
	c.exec(`SELECT yoda.forget('orders', '{"id": 4242}')`)
	if c.exec("SELECT yoda.sync()"); len(holders()) > 0 {
		t.Errorf("a forgotten value is in %q", holders())
	}
	c.agree("after an erasure", "orders", "id", "amount", "note")

	if !testing.Short() {
		c.killAtEachStep()
		c.agree("after the kills", "orders", "id", "amount", "note")
	}

	files := must(c.shelf.table("public/orders")).files
	c.exec(`ALTER TABLE orders RENAME note TO remark; ALTER TABLE orders DROP spare, ADD note int, ALTER id TYPE bigint, ALTER amount TYPE numeric(18,2)`)
	c.agree("after schema changes", "orders", "remark", "id", "amount", "note")
	if now := must(c.shelf.table("public/orders")).files; !slices.Equal(now, files) {
		t.Errorf("schema changes made the files %q of %q", now, files)
	}
	c.exec("UPDATE orders SET note = 3, id = id + 5000000000, amount = 1e15 WHERE id = 77")
	c.await("orders", "id")
	c.exec("ALTER TABLE orders RENAME TO sales")
	c.agree("after a rename", "sales", "id", "amount", "remark", "note")
	if got, want := c.trino.ask("SHOW TABLES FROM rest.yoda"), strings.Fields("empty empty_history notes notes_history sales sales_history"); !slices.Equal(got, want) {
		t.Errorf("the catalog has %q", got)
	}
	for name, read := range c.engines {
		for _, where := range []string{"id = 78", "id > 5000000000", "_yoda_to IS NULL AND id < 200", "_yoda_to IS NOT NULL AND amount < 10.00"} {
			columns := []string{"_yoda_seq", "id"}
			if problem := firstDifference(read("sales_history", columns, where), answer(t, c.conn, columns, "yoda_history.sales WHERE "+where)); problem != "" {
				t.Errorf("where %s, %s reads %s", where, name, problem)
			}
		}
	}
	c.expectScripts(instant)
	c.expectTypes()
	c.expectTakeOver()
}
