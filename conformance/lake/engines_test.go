package lake

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

// The keys of the throwaway S3 server.
const accessKey, secretKey = "lake-test", "lake-test-secret"

// tool returns a path in the folder where `make lake-test` installs Spark, Trino and SeaweedFS.
func tool(t *testing.T, path string) string {
	t.Helper()
	if os.Getenv("YODA_TEST_LAKE_TOOLS") == "" {
		t.Skip("run by `make lake-test`")
	}
	return filepath.Join(os.Getenv("YODA_TEST_LAKE_TOOLS"), path)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func writeFiles(t *testing.T, files map[string]string) (dir string) {
	t.Helper()
	dir = t.TempDir()
	for name, text := range files {
		if err := os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(dir, name), []byte(strings.ReplaceAll(text, "$DIR", dir)), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// daemon runs a program until the test ends.
func daemon(t *testing.T, dir, program string, args ...string) {
	t.Helper()
	cmd, log := exec.Command(program, args...), must(os.Create(filepath.Join(dir, "log")))
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, log, log
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGKILL)
		_ = cmd.Wait()
		if text := must(os.ReadFile(log.Name())); t.Failed() {
			t.Logf("the end of %s's log:\n%s", program, text[max(0, len(text)-3000):])
		}
	})
}

// startS3 starts SeaweedFS on loopback, and returns its S3 address.
func startS3(t *testing.T) string {
	t.Helper()
	dir := writeFiles(t, map[string]string{"s3.json": fmt.Sprintf(
		`{"identities": [{"name": "test", "credentials": [{"accessKey": %q, "secretKey": %q}], "actions": ["Admin", "Read", "Write", "List"]}]}`, accessKey, secretKey)})
	args := []string{"server", "-s3", "-dir=.", "-s3.config=s3.json", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false",
		"-s3.port.iceberg=0", "-master.volumeSizeLimitMB=256", "-volume.max=30"}
	var port int
	for _, part := range []string{"master", "volume", "filer", "s3"} {
		port = must(pgtest.FreePort())
		args = append(args, fmt.Sprintf("-%s.port=%d", part, port), fmt.Sprintf("-%s.port.grpc=%d", part, must(pgtest.FreePort())))
	}
	daemon(t, dir, tool(t, "lake/bin/weed"), args...)
	return fmt.Sprint("127.0.0.1:", port)
}

// statementsOf splits a script of view definitions.
func statementsOf(script string) []string {
	return strings.Split(strings.TrimSuffix(script, ";\n"), ";\n")
}

// runSpark runs statements, and returns the first value of each that has rows.
func runSpark(t *testing.T, endpoint string, statements []string) (values []string) {
	t.Helper()
	// conda-forge's Spark has no S3 client, so it borrows the Hadoop file system that Trino ships.
	var jars []string
	for _, pattern := range []string{"trino-*", "aws-java-*", "log-2*", "stats-*", "units-*", "slice-*", "concurrent-*", "configuration-*", "guice-*", "jmxutils-*", "jol-*", "opentelemetry-*"} {
		jars = append(jars, must(filepath.Glob(tool(t, "trino/opt/trino-server/plugin/hive/hdfs/"+pattern)))...)
	}
	settings := map[string]string{
		"spark.driver.extraClassPath": strings.Join(jars, ":"), "spark.hadoop.fs.s3a.impl": "io.trino.hdfs.s3.TrinoS3FileSystem",
		"spark.hadoop.trino.s3.endpoint": endpoint, "spark.hadoop.trino.s3.path-style-access": "true", "spark.hadoop.trino.s3.pin-client-to-current-region": "false",
		"spark.hadoop.trino.s3.access-key": accessKey, "spark.hadoop.trino.s3.secret-key": secretKey, "spark.hadoop.parquet.hadoop.vectored.io.enabled": "false",
		"spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1", "spark.ui.enabled": "false",
		"spark.sql.session.timeZone": "UTC", "spark.sql.shuffle.partitions": "2",
	}
	var stderr strings.Builder
	cmd := exec.Command(tool(t, "lake/bin/python"), must(filepath.Abs("testdata/spark.py")), string(must(json.Marshal(settings))), string(must(json.Marshal(statements))))
	cmd.Dir, cmd.Stderr = t.TempDir(), &stderr
	cmd.Env = append(os.Environ(), "JAVA_HOME="+tool(t, "lake/lib/jvm"), "SPARK_LOCAL_IP=127.0.0.1")
	output, err := cmd.Output()
	if err == nil {
		err = json.Unmarshal(output[bytes.LastIndex(output, []byte("\n["))+1:], &values) // The JVM may print warnings first.
	}
	if err != nil {
		t.Fatalf("Spark: %v\n%s%s", err, output, stderr.String())
	}
	return values
}

// runTrino is runSpark for Trino.
func runTrino(t *testing.T, endpoint string, statements []string) (values []string) {
	t.Helper()
	port := must(pgtest.FreePort())
	server, home := fmt.Sprint("http://127.0.0.1:", port), tool(t, "trino/opt/trino-server")
	dir := writeFiles(t, map[string]string{
		"etc/config.properties": fmt.Sprintf("coordinator=true\nnode.environment=test\nnode.bind-ip=127.0.0.1\nnode.internal-address=127.0.0.1\n"+
			"http-server.http.port=%d\ndiscovery.uri=%s\nplugin.dir=$DIR/plugin\nhttp-server.log.enabled=false\n", port, server),
		"etc/catalog/lake.properties": fmt.Sprintf("connector.name=hive\nhive.metastore=file\nhive.metastore.catalog.dir=file://$DIR/metastore\n"+
			"hive.recursive-directories=true\nhive.timestamp-precision=MICROSECONDS\nhive.parquet.time-zone=UTC\nhive.security=allow-all\n"+
			"hive.s3.endpoint=%s\nhive.s3.path-style-access=true\nhive.s3.aws-access-key=%s\nhive.s3.aws-secret-key=%s\n", endpoint, accessKey, secretKey),
		"plugin/.keep": "",
	})
	if err := os.Symlink(filepath.Join(home, "plugin", "hive"), filepath.Join(dir, "plugin", "hive")); err != nil {
		t.Fatal(err)
	}
	daemon(t, dir, tool(t, "trino/bin/java"), "-Xmx2G", "-XX:TieredStopAtLevel=1", "-Djdk.attach.allowAttachSelf=true", "-Duser.timezone=UTC",
		"-Dconfig=etc/config.properties", "-cp", filepath.Join(home, "lib", "*"), "io.trino.server.TrinoServer")
	proxytest.Eventually(t, "Trino", func() bool {
		_, err := askTrino(server, "CREATE SCHEMA IF NOT EXISTS yoda")
		return err == nil
	})
	for _, sql := range statements {
		rows, err := askTrino(server, sql)
		if err != nil {
			t.Fatalf("Trino: %s: %v", sql, err)
		}
		if strings.HasPrefix(sql, "SELECT") {
			values = append(values, strings.Trim(string(rows[0][0]), `"`))
		}
	}
	return values
}

func askTrino(server, sql string) (rows [][]json.RawMessage, err error) {
	request := must(http.NewRequest(http.MethodPost, server+"/v1/statement", strings.NewReader(sql)))
	for {
		request.Header = http.Header{"X-Trino-User": {"test"}, "X-Trino-Catalog": {"lake"}, "X-Trino-Schema": {"yoda"}}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return nil, err
		}
		var page struct {
			NextURI string
			Data    [][]json.RawMessage
			Error   *struct{ Message string }
		}
		body, _ := io.ReadAll(response.Body)
		_ = response.Body.Close()
		if err := json.Unmarshal(body, &page); err != nil || page.Error != nil {
			return nil, fmt.Errorf("%.600s", body[max(0, strings.Index(string(body), `"error"`)):])
		}
		if rows = append(rows, page.Data...); page.NextURI == "" {
			return rows, nil
		}
		request = must(http.NewRequest(http.MethodGet, page.NextURI, nil))
	}
}
