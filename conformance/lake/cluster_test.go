package lake

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

// stallingProxy passes requests on to S3. Once armed, it sends only the start of a Parquet upload, and signals that.
func stallingProxy(t *testing.T, s3 string, armed *atomic.Bool, stalled chan<- struct{}, release <-chan struct{}) string {
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: s3})
	forward.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, ".parquet") && armed.CompareAndSwap(true, false) {
			reader, writer := io.Pipe()
			go func(body io.Reader) {
				_, _ = io.CopyN(writer, body, r.ContentLength/2)
				stalled <- struct{}{}
				<-release
				writer.CloseWithError(io.ErrUnexpectedEOF)
			}(r.Body)
			r.Body = reader
		}
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// TestClustersReadTheCopy has Spark and Trino answer present and past queries from S3, after a kill during an upload.
func TestClustersReadTheCopy(t *testing.T) {
	s3 := startS3(t)
	client := must(minio.New(s3, &minio.Options{Creds: credentials.NewStaticV4(accessKey, secretKey, "")}))
	proxytest.Eventually(t, "S3", func() bool { return client.MakeBucket(t.Context(), "history", minio.MakeBucketOptions{}) == nil })
	read := func(name string) string {
		text, _ := io.ReadAll(must(client.GetObject(t.Context(), "history", "shop/"+name, minio.GetObjectOptions{})))
		return string(text)
	}
	var armed atomic.Bool
	stalled, release := make(chan struct{}), make(chan struct{})
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL": stallingProxy(t, s3, &armed, stalled, release), "AWS_ACCESS_KEY_ID": accessKey, "AWS_SECRET_ACCESS_KEY": secretKey,
		"AWS_REGION": "us-east-1", "AWS_EC2_METADATA_DISABLED": "true",
	} {
		t.Setenv(name, value)
	}
	server := proxytest.Serve(t, proxytest.WriteConfig(t, fmt.Sprintf(keptCopy, "s3://history/shop")))
	conn := server.Connect()
	caughtUp := func() bool {
		last := pgtest.Exec(t, conn, "SELECT greatest((SELECT max(_yoda_seq) FROM orders), (SELECT max(_yoda_seq) FROM notes))")[0][0]
		return strings.Contains(read("yoda-progress/progress.json"), `"seq":`+last+"}")
	}
	pgtest.Exec(t, conn, `CREATE TABLE orders (id int PRIMARY KEY, amount numeric(10,2), day date, at timestamp, note text, paid bool);
		INSERT INTO orders SELECT n, n / 7.0, date '2024-01-01' + n % 90, timestamp '2024-01-01' + n * interval '1.5 s', 'é' || n, n % 2 = 0 FROM generate_series(1, 30000) n;
		CREATE TABLE notes (n smallint); INSERT INTO notes VALUES (1), (1), (2)`)
	before := pgtest.Exec(t, conn, "SELECT localtimestamp")[0][0]
	proxytest.Eventually(t, "the first upload", caughtUp)

	armed.Store(true)
	pgtest.Exec(t, conn, "UPDATE orders SET amount = -amount WHERE id % 3 = 0; DELETE FROM orders WHERE id % 10 = 0; UPDATE notes SET n = 5 WHERE n = 2")
	<-stalled
	server.Stop(syscall.SIGKILL)
	close(release)
	server.Resume()
	conn = server.Connect()
	pgtest.Exec(t, conn, "UPDATE orders SET id = id + 100000 WHERE id < 50; INSERT INTO orders (id, amount) VALUES (10, 1)")
	proxytest.Eventually(t, "the upload after the kill", caughtUp)

	past := fmt.Sprintf(" WHERE _yoda_from <= TIMESTAMP '%s' AND (_yoda_to IS NULL OR _yoda_to > TIMESTAMP '%[1]s') AND _yoda_operation <> 'D'", before)
	var queries, want []string
	for _, pair := range [][2]string{
		{"sum(amount) FROM orders"}, {"count(*) FROM orders WHERE paid"}, {"max(day) FROM orders"}, {"max(note) FROM orders"}, {"sum(n) FROM notes"},
		{"count(*) FROM orders WHERE at < TIMESTAMP '2024-01-01 01:00:00.5'"},
		{"count(*) FROM orders_files", "count(*) FROM yoda_history.orders"},
		{"count(_yoda_valid_to) FROM orders_history", "count(_yoda_valid_to) FROM yoda_history.orders"},
		{"sum(amount) FROM orders_history" + past, "sum(amount) FROM orders FOR SYSTEM_TIME AS OF '" + before + "'"},
		{"sum(n) FROM notes_history" + past, "sum(n) FROM notes FOR SYSTEM_TIME AS OF '" + before + "'"},
	} {
		if pair[1] == "" {
			pair[1] = pair[0]
		}
		queries, want = append(queries, "SELECT "+pair[0]), append(want, pgtest.Exec(t, conn, "SELECT "+pair[1])[0][0])
	}
	for engine, run := range map[string]func(*testing.T, string, []string) []string{"spark": runSpark, "trino": runTrino} {
		t.Run(engine, func(t *testing.T) {
			if got := run(t, "http://"+s3, append(statementsOf(read(engine+".sql")), queries...)); !slices.Equal(got, want) {
				t.Errorf("got  %q\nwant %q", got, want)
			}
		})
	}
}
