package lake

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// trino is a coordinator with one worker. Its catalog rest is the REST catalog, folders takes Iceberg tables by their
// location, and hive is for the scripts.
type trino struct {
	t   *testing.T
	url string
}

func startTrino(t *testing.T, s3, catalog string) trino {
	t.Helper()
	ports, home, metastores := []int{daemonPort(), daemonPort()}, tool(t, "trino/opt/trino-server"), t.TempDir()
	cluster := trino{t, fmt.Sprint("http://127.0.0.1:", ports[0])}
	storage := fmt.Sprintf("hive.s3.endpoint=%s\nhive.s3.path-style-access=true\nhive.s3.aws-access-key=%s\nhive.s3.aws-secret-key=%s\n", s3, accessKey, secretKey)
	for i, role := range []string{"coordinator=true\nnode-scheduler.include-coordinator=false\n", "coordinator=false\n"} {
		dir := writeFiles(t, map[string]string{
			"etc/config.properties": role + fmt.Sprintf("node.environment=test\nnode.id=node%d\nnode.bind-ip=127.0.0.1\nnode.internal-address=127.0.0.1\n"+
				"http-server.http.port=%d\ndiscovery.uri=%s\nplugin.dir=$DIR/plugin\nhttp-server.log.enabled=false\n", i, ports[i], cluster.url),
			"etc/catalog/hive.properties": storage + "connector.name=hive\nhive.metastore=file\nhive.metastore.catalog.dir=file://" + metastores + "/hive\n" +
				"hive.recursive-directories=true\nhive.timestamp-precision=MICROSECONDS\nhive.parquet.time-zone=UTC\nhive.security=allow-all\n",
			"etc/catalog/folders.properties": storage + "connector.name=iceberg\niceberg.catalog.type=TESTING_FILE_METASTORE\n" +
				"hive.metastore.catalog.dir=file://" + metastores + "/iceberg\niceberg.register-table-procedure.enabled=true\n",
			"etc/catalog/rest.properties": storage + "connector.name=iceberg\niceberg.catalog.type=rest\niceberg.rest-catalog.uri=" + catalog + "\n",
			"plugin/.keep":                "",
		})
		for _, plugin := range []string{"hive", "iceberg"} {
			must(0, os.Symlink(filepath.Join(home, "plugin", plugin), filepath.Join(dir, "plugin", plugin)))
		}
		daemon(t, dir, tool(t, "trino/bin/java"), "-Xmx2G", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Djdk.attach.allowAttachSelf=true", "-Duser.timezone=UTC",
			"-Dconfig=etc/config.properties", "-cp", filepath.Join(home, "lib", "*"), "io.trino.server.TrinoServer")
	}
	for _, sql := range []string{"CREATE SCHEMA IF NOT EXISTS hive.yoda", "CREATE SCHEMA IF NOT EXISTS folders.yoda", "SELECT 1 / (count(*) - 1) FROM system.runtime.nodes"} {
		deadline := time.Now().Add(10 * time.Minute) // Two of them start slowly on a busy machine.
		for _, err := cluster.try(sql); err != nil; _, err = cluster.try(sql) {
			if time.Sleep(2 * time.Second); time.Now().After(deadline) {
				t.Fatalf("Trino has not started: %v", err)
			}
		}
	}
	return cluster
}

// read is an engine.
func (c trino) read(table string, columns []string, where string) []string {
	c.t.Helper()
	from := "rest.yoda." + table
	if strings.Contains(table, "://") {
		from = "folders.yoda.t"
		c.ask(fmt.Sprintf("CALL folders.system.register_table('yoda', 't', '%s')", table))
		defer c.ask("CALL folders.system.unregister_table('yoda', 't')")
	}
	if where != "" {
		from += " WHERE " + where
	}
	lines := c.ask("SELECT " + strings.Join(columns, ", ") + " FROM " + from)
	slices.Sort(lines)
	return lines
}

func (c trino) ask(sql string) []string {
	c.t.Helper()
	lines, err := c.try(sql)
	if err != nil {
		c.t.Fatalf("Trino: %s: %v", sql, err)
	}
	return lines
}

func (c trino) try(sql string) (lines []string, err error) {
	request := must(http.NewRequest(http.MethodPost, c.url+"/v1/statement", strings.NewReader(sql)))
	for {
		request.Header = http.Header{"X-Trino-User": {"test"}, "X-Trino-Catalog": {"hive"}, "X-Trino-Schema": {"yoda"}}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return nil, err
		}
		var page struct {
			NextURI string
			Data    [][]any
			Error   *struct{ Message string }
		}
		body, _ := io.ReadAll(response.Body)
		_ = response.Body.Close()
		decoder := json.NewDecoder(bytes.NewReader(body))
		if decoder.UseNumber(); decoder.Decode(&page) != nil || page.Error != nil {
			return nil, fmt.Errorf("%.1200s", body[max(0, strings.Index(string(body), `"error"`)):])
		}
		for _, row := range page.Data {
			values := make([]string, len(row))
			for i, value := range row {
				if value != nil {
					values[i] = fmt.Sprint(value)
				}
			}
			lines = append(lines, strings.Join(values, "|"))
		}
		if page.NextURI == "" {
			return lines, nil
		}
		request = must(http.NewRequest(http.MethodGet, page.NextURI, nil))
	}
}
