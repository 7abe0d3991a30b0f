package bench

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/testkit/parity"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

// tpcdsKeys are the keys that are not a table's first column.
var tpcdsKeys = map[string]string{
	"store_sales": "ss_item_sk, ss_ticket_number", "store_returns": "sr_item_sk, sr_ticket_number",
	"catalog_sales": "cs_item_sk, cs_order_number", "catalog_returns": "cr_item_sk, cr_order_number",
	"web_sales": "ws_item_sk, ws_order_number", "web_returns": "wr_item_sk, wr_order_number",
	"inventory": "inv_date_sk, inv_item_sk, inv_warehouse_sk",
}

func (d *dataset) texts(b *testing.B, sql string, columns int) [][]pgtypes.Value {
	types := make([]pgtypes.Type, columns)
	for i := range types {
		types[i] = pgtypes.Text
	}
	rows, err := d.duck.All(context.Background(), sql, types...)
	if err != nil {
		b.Fatal(err)
	}
	return rows
}

func generateTPCDS(b *testing.B) *dataset {
	d := generateTables(b, fmt.Sprintf("CALL dsdgen(sf = %g)", 0.3**scale))
	var tables []string
	for _, table := range d.texts(b, "SELECT table_name, sql, column_name FROM duckdb_tables() JOIN duckdb_columns() USING (table_oid, table_name) WHERE column_index = 1", 3) {
		name, key := table[0].Text(), table[2].Text()
		if tpcdsKeys[name] != "" {
			key = tpcdsKeys[name]
		}
		tables, d.schema = append(tables, name), d.schema+table[1].Text()
		d.indexes += fmt.Sprintf("ALTER TABLE %s ADD PRIMARY KEY (%s);", name, key)
	}
	d.export(b, tables)
	return d
}

// BenchmarkTPCDS forces the 99 queries onto the mirror, beside DuckDB alone. Postgres checks the answers that it gives in time.
func BenchmarkTPCDS(b *testing.B) {
	d := generateTPCDS(b)
	direct := startPostgres(b, "en_US.UTF-8").URL("postgres")
	postgres := pgtest.Connect(b, direct)
	d.load(b, postgres)
	pgtest.Exec(b, postgres, "VACUUM")
	pgtest.Exec(b, postgres, "SET statement_timeout = '3s'")
	proxy := scanning(b, proxytest.Serve(b, b.TempDir(), "--upstream", direct).Connect())
	pgtest.Exec(b, proxy, "SELECT yoda.sync(); SET yoda.route = olap")
	var ours, raw []time.Duration
	checked := 0
	for i, query := range d.texts(b, "SELECT query FROM tpcds_queries() ORDER BY query_nr", 1) {
		name, sql := fmt.Sprint("Q", i+1), strings.TrimRight(query[0].Text(), "; \n")
		got, want := parity.Ask(proxy, parity.Simple, sql), parity.Ask(postgres, parity.Simple, sql)
		if want.Code != "57014" && got.Code != "0A000" {
			if checked++; !got.Equal(want) {
				b.Errorf("%s\n%s", name, got.Against(want))
			}
		}
		if got.Code != "" {
			fmt.Println(name, got)
			continue
		}
		fetch(b, proxy, sql)()
		pgtest.Exec(b, proxy, "SELECT yoda.sync()")
		times := paired(fetch(b, proxy, sql), timed(func() { d.exec(b, sql) }))
		ours, raw = append(ours, times[0]), append(raw, times[1])
		fmt.Printf("%-4s %10s   DuckDB %10s %5.2f\n", name, brief(times[0]), brief(times[1]), float64(times[0])/float64(times[1]))
	}
	recordTimes(fmt.Sprintf("TPC-DS geomean of %d queries, %d checked, sidecar", len(ours), checked), "DuckDB in process", geomean(ours), geomean(raw), 1/1.25)
}
