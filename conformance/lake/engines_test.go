package lake

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

// The keys of the throwaway S3 server.
const accessKey, secretKey, region = "lake-test", "lake-test-secret", "us-east-1"

// tool returns a path in the folder where `make lake-test` installs the engines and SeaweedFS.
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

var lastPort = 20_000 + rand.IntN(10_000)

// daemonPort is below the ports of outgoing connections, one of which might take it while a JVM starts.
func daemonPort() int {
	for {
		lastPort++
		if listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: lastPort}); err == nil {
			return must(lastPort, listener.Close())
		}
	}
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

// startS3 starts SeaweedFS on loopback, with the bucket history. It returns the URLs of S3 and of a REST catalog.
func startS3(t *testing.T) (s3, catalog string) {
	t.Helper()
	dir := writeFiles(t, map[string]string{"s3.json": fmt.Sprintf(
		`{"identities": [{"name": "test", "credentials": [{"accessKey": %q, "secretKey": %q}], "actions": ["Admin", "Read", "Write", "List"]}]}`, accessKey, secretKey)})
	args := []string{"server", "-s3", "-dir=.", "-s3.config=s3.json", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false",
		"-master.volumeSizeLimitMB=256", "-volume.max=60"}
	ports := map[string]int{}
	for _, part := range []string{"master.port", "volume.port", "filer.port", "s3.port", "master.port.grpc", "volume.port.grpc", "filer.port.grpc", "s3.port.grpc", "s3.port.iceberg"} {
		ports[part] = daemonPort()
		args = append(args, fmt.Sprintf("-%s=%d", part, ports[part]))
	}
	weed := tool(t, "iceberg/bin/weed")
	daemon(t, dir, weed, args...)
	s3, catalog = fmt.Sprint("http://127.0.0.1:", ports["s3.port"]), fmt.Sprint("http://127.0.0.1:", ports["s3.port.iceberg"])
	proxytest.Eventually(t, "S3", func() bool { return s3Client(s3).MakeBucket(t.Context(), "history", minio.MakeBucketOptions{}) == nil })
	shell := exec.Command(weed, "shell", fmt.Sprintf("-master=127.0.0.1:%d.%d", ports["master.port"], ports["master.port.grpc"]))
	shell.Stdin = strings.NewReader("s3tables.bucket -create -name warehouse -account 000000000000\n")
	if output, err := shell.CombinedOutput(); err != nil || !bytes.Contains(output, []byte("ARN")) {
		t.Fatalf("no warehouse: %v\n%s", err, output)
	}
	return s3, catalog
}

func s3Client(endpoint string) *minio.Client {
	return must(minio.New(strings.TrimPrefix(endpoint, "http://"), &minio.Options{Creds: credentials.NewStaticV4(accessKey, secretKey, ""), Region: region}))
}

// engine reads some columns of a table, which is named by its folder's URL or else is in the catalog. It spells rows as spell does.
type engine func(table string, columns []string, where string) []string

func startPyIceberg(t *testing.T, s3, catalog string) engine {
	t.Helper()
	settings := map[string]string{"uri": catalog, "s3.endpoint": s3, "s3.access-key-id": accessKey, "s3.secret-access-key": secretKey, "s3.region": region}
	cmd := exec.Command(tool(t, "iceberg/bin/python"), "testdata/iceberg.py", string(must(json.Marshal(settings))))
	asks, answers := must(cmd.StdinPipe()), json.NewDecoder(must(cmd.StdoutPipe()))
	cmd.Stderr = os.Stderr
	must(0, cmd.Start())
	t.Cleanup(func() { _ = errors.Join(asks.Close(), cmd.Wait()) })
	return func(table string, columns []string, where string) (lines []string) {
		t.Helper()
		if !strings.Contains(table, "://") {
			table = "yoda." + table
		}
		must(0, json.NewEncoder(asks).Encode(map[string]any{"table": table, "columns": columns, "where": where}))
		if err := answers.Decode(&lines); err != nil {
			t.Fatalf("PyIceberg: %s: %v", table, err)
		}
		slices.Sort(lines)
		return lines
	}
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
	cmd := exec.Command(tool(t, "spark/bin/python"), must(filepath.Abs("testdata/spark.py")), string(must(json.Marshal(settings))), string(must(json.Marshal(statements))))
	cmd.Dir, cmd.Stderr = t.TempDir(), &stderr
	cmd.Env = append(os.Environ(), "JAVA_HOME="+tool(t, "spark/lib/jvm"), "SPARK_LOCAL_IP=127.0.0.1")
	output, err := cmd.Output()
	if err == nil {
		err = json.Unmarshal(output[bytes.LastIndex(output, []byte("\n["))+1:], &values) // The JVM may print warnings first.
	}
	if err != nil {
		t.Fatalf("Spark: %v\n%s%s", err, output, stderr.String())
	}
	return values
}
