package pgcatalog

import (
	"slices"
	"strconv"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// HistoryLister is a session whose catalog can list each table's history as a view. Migration tools must not find those,
// so a query sees them only if it names one, or its role is set to.
type HistoryLister interface {
	KeepsHistory() bool
	// AlwaysListsHistory reports whether the role has list_history.
	AlwaysListsHistory() bool
	// Running returns the statement that is reading the catalog, and its parameters.
	Running() (sql string, parameters []pgtypes.Value)
}

// listsHistory takes the catalog that has the history views.
func listsHistory(session pgfunc.Session, extended *catalog.Catalog) bool {
	lister, can := session.(HistoryLister)
	if !can || !lister.KeepsHistory() {
		return false
	}
	// A tool finds a view by its name, and then asks for the rest by its OID.
	isHistoryOID := func(n int64) bool { return isHistory(pgtypes.OID(n)) && extended.Relation(pgtypes.OID(n)) != nil }
	namesHistory := func(text string) bool {
		n, _ := strconv.ParseInt(strings.Trim(text, "'{}"), 10, 64)
		return isHistoryOID(n) || strings.Contains(strings.ToLower(text), catalog.HistorySchema(catalog.PublicSchema))
	}
	sql, parameters := lister.Running()
	scanned, _ := pg.Scan(sql) // It has been parsed.
	return lister.AlwaysListsHistory() || slices.ContainsFunc(session.SearchPath(), namesHistory) ||
		slices.ContainsFunc(parameters, func(v pgtypes.Value) bool {
			return v.Kind() == pgtypes.KindText && namesHistory(v.Text()) || v.Kind() == pgtypes.KindInt && isHistoryOID(v.Int())
		}) ||
		slices.ContainsFunc(scanned.GetTokens(), func(t *pg.ScanToken) bool {
			return t.Token != pg.Token_SQL_COMMENT && t.Token != pg.Token_C_COMMENT && namesHistory(sql[t.Start:t.End])
		})
}
