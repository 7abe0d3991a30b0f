package bind_test

import (
	"testing"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/bind"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

func TestOnlyWhatMayLeakIsFenced(t *testing.T) {
	const table, reader = catalog.FirstUserOID, catalog.FirstUserOID + 1
	cat := catalog.New(nil)
	cat.PutRelation(&catalog.Relation{OID: table, Kind: catalog.Table, Schema: catalog.PublicSchema, Name: "t", Columns: []*catalog.Column{
		{Num: 1, Name: "n", Type: pgtypes.Int4}, {Num: 2, Name: "s", Type: pgtypes.Text}, {Num: 3, Name: "at", Type: pgtypes.TimestampTZ},
	}})
	cat.PutRelation(&catalog.Relation{OID: reader + 1, Kind: catalog.Table, Schema: catalog.PublicSchema, Name: "open", Columns: cat.Relation(table).Columns})
	cat.PutRole(&catalog.Role{OID: reader, Name: "reader"})
	cat.PutProtection(table, catalog.Protection{RowSecurity: true, Policies: []*catalog.Policy{{Roles: []pgtypes.OID{catalog.PublicRole}, Using: "n % 2 = 0"}}})
	binder := bind.Context{Catalog: cat, SearchPath: []string{catalog.PublicSchema}, Role: "reader", Env: pgtypes.Canonical}
	for sql, want := range map[string]bool{
		"SELECT s::int, sum(1 / n) FROM t WHERE at > now() - interval '1 day' AND (n IN (1, 2) OR s = 'a') GROUP BY 1 HAVING count(*) > 1": false,
		"SELECT 1 FROM t a JOIN (SELECT n, 1 / n FROM t) b USING (n) WHERE NOT EXISTS (SELECT FROM open WHERE s = a.s)":                    false,

		"SELECT 1 FROM t WHERE 1 / n = 1":                             true,
		"SELECT 1 FROM t WHERE n = 1 OR n = 'x'::text::int":           true,
		"SELECT 1 FROM t WHERE n::smallint = 1":                       true,
		"SELECT 1 FROM t WHERE n = 1.5":                               true,
		"SELECT 1 FROM t a JOIN t b ON a.n = b.s::int":                true,
		"SELECT 1 FROM t GROUP BY 1 / n HAVING 1 / n = 1":             true,
		"SELECT (SELECT n FROM t WHERE s = a.s) FROM t a":             true,
		"SELECT 1 FROM t, generate_series(1, n)":                      true,
		"WITH w AS (SELECT 1 / n v FROM t) SELECT FROM w WHERE v = 1": true,

		"SELECT FROM (SELECT 1 v UNION ALL SELECT 1 / n FROM t) u WHERE v = 1": true,
	} {
		statement, err := parse.One(sql)
		if err != nil {
			t.Fatal(err)
		}
		tree, err := binder.Statement(statement, nil)
		if err != nil {
			t.Fatalf("%s: %v", sql, err)
		}
		fences := 0
		plan.EachQuery(tree.Query, func(q plan.Query) {
			if selection, is := q.(*plan.Select); is && selection.Offset != nil {
				fences++
			}
		})
		if want && fences != len(tree.Scans) || !want && fences > 0 {
			t.Errorf("%s has %d fences for %d scans", sql, fences, len(tree.Scans))
		}
	}
}
