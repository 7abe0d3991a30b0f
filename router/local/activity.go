package local

import (
	"maps"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc/sessionfn"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/pg/settings"
	"github.com/yoda-proxy/yoda/internal/sql/pgcatalog"
	"github.com/yoda-proxy/yoda/router/cursor"
)

// maxShownQuery is how much of its last query a session keeps for others to see.
const maxShownQuery = 1023

// activity is the part of a session that other sessions read. Its times are timestamptz values.
type activity struct {
	connected int64
	// whole is the running text at its full length, for the session alone.
	whole string

	mu                           sync.Mutex
	values                       *settings.Values
	state                        txState
	running                      bool
	query                        string
	transactionStart, queryStart int64
}

// noteActivity publishes what the session is doing: running sql, or nothing if that is empty.
func (s *session) noteActivity(sql string) {
	if s.activity.whole = sql; len(sql) > maxShownQuery {
		sql = strings.Clone(strings.ToValidUTF8(sql[:maxShownQuery], ""))
	}
	a := &s.activity
	a.mu.Lock()
	defer a.mu.Unlock()
	a.values, a.state, a.transactionStart = s.settings.Current(), s.tx.state, s.tx.start
	if a.running = sql != ""; a.running {
		a.query, a.queryStart = sql, s.statementStart
	}
}

// CurrentQuery implements sessionfn.Session.
func (s *session) CurrentQuery() string { return s.activity.whole }

// Endpoints implements sessionfn.Session.
func (s *session) Endpoints() (client, server netip.AddrPort) { return s.conn.Endpoints() }

// cells are a row's values by column name. The others are NULL.
type cells = map[string]pgtypes.Value

// sessionViews are the relations of pg_catalog that show connections' state.
var sessionViews = map[string]func(*session) []cells{
	"pg_stat_activity":       (*session).listActivity,
	"pg_prepared_statements": (*session).listStatements,
	"pg_locks":               (*session).listLocks,
	"pg_cursors":             (*session).listCursors,
}

func arrange(relation *catalog.Relation, listed []cells) pgtypes.Rows {
	rows := make([][]pgtypes.Value, len(listed))
	for i, named := range listed {
		for _, column := range relation.Columns {
			rows[i] = append(rows[i], named[column.Name])
		}
	}
	return pgtypes.RowsOf(rows...)
}

func (s *session) listActivity() (rows []cells) {
	for _, other := range s.router.allSessions() {
		row := other.activity.describe()
		// As in Postgres, a query's text is for its own user's eyes.
		if !s.seesQueryOf(other) {
			row["query"] = pgtypes.TextValue("<insufficient privilege>")
		} else {
			client, _ := other.Endpoints()
			row["client_addr"], row["client_port"] = sessionfn.Endpoint(client)
		}
		row["pid"], row["datname"] = pgtypes.IntValue(int64(other.processID)), pgtypes.TextValue(other.Database())
		row["usename"], row["backend_type"] = pgtypes.TextValue(other.conn.Startup.User), pgtypes.TextValue("client backend")
		row["datid"] = pgtypes.IntValue(int64(pgcatalog.DatabaseOID(other.Database())))
		if event := other.waitEvent(); event != "" {
			row["wait_event_type"], row["wait_event"] = pgtypes.TextValue("Lock"), pgtypes.TextValue(event)
		}
		rows = append(rows, row)
	}
	return rows
}

func (a *activity) describe() cells {
	a.mu.Lock()
	defer a.mu.Unlock()
	state := map[txState]string{txNone: "idle", txBlock: "idle in transaction", txFailed: "idle in transaction (aborted)"}[a.state]
	if a.running {
		state = "active"
	}
	row := cells{
		"application_name": pgtypes.TextValue(a.values.ApplicationName), "backend_start": pgtypes.IntValue(a.connected),
		"state": pgtypes.TextValue(state), "query": pgtypes.TextValue(a.query),
	}
	if a.query != "" {
		row["query_start"] = pgtypes.IntValue(a.queryStart)
	}
	if a.state != txNone {
		row["xact_start"] = pgtypes.IntValue(a.transactionStart)
	}
	return row
}

func (s *session) listStatements() (rows []cells) {
	typeList, _ := pgtypes.Of(pgtypes.RegTypeOID).Array()
	for _, name := range slices.Sorted(maps.Keys(s.statements)) {
		p := s.statements[name]
		if name == "" || p.statement == nil {
			continue
		}
		types := make([]pgtypes.Value, len(p.params))
		for i, t := range p.params {
			types[i] = pgtypes.IntValue(int64(t.OID))
		}
		rows = append(rows, cells{
			"name": pgtypes.TextValue(name), "statement": pgtypes.TextValue(p.script), "prepare_time": pgtypes.IntValue(p.kept),
			"parameter_types": pgtypes.ArrayValue(typeList, types), "from_sql": pgtypes.BoolValue(p.fromSQL),
		})
	}
	return rows
}

func (s *session) listCursors() (rows []cells) {
	for _, name := range slices.Sorted(maps.Keys(s.portals)) {
		if p := s.portals[name]; p.prepared.statement != nil {
			rows = append(rows, cells{
				"name": pgtypes.TextValue(name), "statement": pgtypes.TextValue(p.prepared.script), "creation_time": pgtypes.IntValue(p.created),
				"is_holdable": pgtypes.BoolValue(p.options.Has(cursor.Hold)), "is_binary": pgtypes.BoolValue(p.options.Has(cursor.Binary)),
				"is_scrollable": pgtypes.BoolValue(p.options.Has(cursor.Scroll)),
			})
		}
	}
	return rows
}
