package bind

import (
	"fmt"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// callsYoda reports whether the statement calls one of yoda's functions. The mirror cannot, so yoda.transactions is then
// read like the other virtual relations.
func (b *binder) callsYoda() (calls bool) {
	parse.Walk(b.history.root, func(node *pg.Node) {
		names := parse.Names(node.GetFuncCall().GetFuncname())
		calls = calls || len(names) > 1 && names[len(names)-2] == catalog.YodaSchema
	})
	return calls
}

// transactionsItem reads from the mirror the transactions that made a version which the role may read.
func (b *binder) transactionsItem(s *scope, name *pg.RangeVar) *item {
	var tables []*catalog.Relation
	all := b.Readable == nil || name == b.history.unfiltered
	if !all {
		var err error
		if tables, all, err = b.Readable(); err != nil {
			fail(err)
		}
	}
	if all {
		it, _ := b.scanItem(s, catalog.AllTransactions, name.Alias)
		return it
	}
	filter, err := parse.One(visibleTransactionsSQL(tables))
	if err != nil {
		fail(err)
	}
	b.history.unfiltered = filter.Node.GetSelectStmt().FromClause[0].GetRangeVar()
	leave := b.enter(place{viewpoint: b.viewpoint, periods: filter.Periods}, nil)
	var query plan.Query
	err = run(func() { query = b.typedQuery(&scope{parent: &scope{}}, filter.Node.GetSelectStmt()) })
	if leave(); err != nil {
		fail(relocated(err, name.Location))
	}
	query = b.barrierAbove(query)
	for _, column := range query.Outputs() {
		b.owners[column] = s.level
	}
	it := tableItem(catalog.AllTransactions, name.Alias, query.Outputs())
	it.source = &plan.Derived{Query: query, Alias: name.Alias.GetAliasname()}
	return it
}

func visibleTransactionsSQL(tables []*catalog.Relation) string {
	if len(tables) == 0 {
		return "SELECT * FROM yoda.transactions WHERE false"
	}
	return "SELECT * FROM yoda.transactions WHERE txn IN (" + transactionsOfSQL(tables) + ")"
}

// transactionsOfSQL nests by halves, since a chain of thousands of unions would be too deep.
func transactionsOfSQL(tables []*catalog.Relation) string {
	if half := len(tables) / 2; half > 0 {
		return fmt.Sprintf("(%s) UNION ALL (%s)", transactionsOfSQL(tables[:half]), transactionsOfSQL(tables[half:]))
	}
	name := strings.Join([]string{pgtypes.QuoteIdent(tables[0].Schema), pgtypes.QuoteIdent(tables[0].Name)}, ".")
	return "SELECT v._yoda_txn FROM " + name + " FOR SYSTEM_TIME ALL v"
}
