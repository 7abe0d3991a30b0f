// Package status defines yoda.status, yoda.tables and yoda.queries, in which the server reports on itself.
package status

import (
	"errors"
	"time"

	"github.com/yoda-proxy/yoda/cdc"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/pg/settings"
	"github.com/yoda-proxy/yoda/olap"
	"github.com/yoda-proxy/yoda/router/policy"
	"github.com/yoda-proxy/yoda/router/timetravel"
	"github.com/yoda-proxy/yoda/temporal"
)

// Report is where the relations' rows come from.
type Report struct {
	Ledger   *timetravel.Ledger
	Mirror   *olap.Mirror
	Pipeline *cdc.Pipeline
	Stats    *policy.Stats
	// Broken says why there is no Mirror and no Pipeline, if there is none.
	Broken error
}

// ErrRelayOnly is Report.Broken for a server that is meant to have no mirror.
var ErrRelayOnly = errors.New("this instance only relays, and has no mirror")

// schemaOID is followed by the OIDs of the schema's relations, in the order of relations.
const schemaOID pgtypes.OID = 15100

type row = []pgtypes.Value

var relations = []struct {
	name    string
	columns []pgtypes.Field
	rows    func(Report) []row
}{
	{"status", []pgtypes.Field{
		{Name: "source", Type: pgtypes.Text}, {Name: "state", Type: pgtypes.Text}, {Name: "sync_mode", Type: pgtypes.Text},
		{Name: "position", Type: pgtypes.Int8}, {Name: "lag", Type: pgtypes.Interval}, {Name: "lag_seconds", Type: pgtypes.Float8},
		{Name: "error", Type: pgtypes.Text}, {Name: "retained_wal_bytes", Type: pgtypes.Int8},
	}, Report.statusRows},
	{"tables", []pgtypes.Field{
		{Name: "schema_name", Type: pgtypes.Text}, {Name: "table_name", Type: pgtypes.Text}, {Name: "source", Type: pgtypes.Text},
		{Name: "state", Type: pgtypes.Text}, {Name: "reason", Type: pgtypes.Text}, {Name: "rows", Type: pgtypes.Int8},
		{Name: "versions", Type: pgtypes.Int8}, {Name: "rows_copied", Type: pgtypes.Int8}, {Name: "history", Type: pgtypes.Text},
	}, Report.tableRows},
	{"queries", []pgtypes.Field{
		{Name: "query", Type: pgtypes.Text}, {Name: "route", Type: pgtypes.Text}, {Name: "reason", Type: pgtypes.Text},
		{Name: "calls", Type: pgtypes.Int8}, {Name: "rows", Type: pgtypes.Int8}, {Name: "total_ms", Type: pgtypes.Float8},
		{Name: "mean_ms", Type: pgtypes.Float8}, {Name: "max_ms", Type: pgtypes.Float8}, {Name: "fallbacks", Type: pgtypes.Int8},
		{Name: "fallback_reason", Type: pgtypes.Text}, {Name: "oltp_ms", Type: pgtypes.Float8}, {Name: "olap_ms", Type: pgtypes.Float8},
		{Name: "reason_rank", Type: pgtypes.Int8}, {Name: "reason_ms", Type: pgtypes.Float8},
	}, Report.queryRows},
	{"erasures", erasureColumns, nil},
	{catalog.AllTransactions.Name, catalog.TransactionColumns, nil},
	{"summaries", summaryColumns, Report.summaryRows},
}

// AddTo adds the relations, and their schema, to a system catalog.
func AddTo(system *catalog.Catalog) {
	if system.Schema(catalog.YodaSchema) == nil {
		system.PutSchema(&catalog.Schema{OID: schemaOID, Name: catalog.YodaSchema})
	}
	for i, definition := range relations {
		relation := &catalog.Relation{OID: schemaOID + 1 + pgtypes.OID(i), Kind: catalog.Virtual, Schema: catalog.YodaSchema, Name: definition.name}
		for _, column := range definition.columns {
			relation.LastColumnNum++
			relation.Columns = append(relation.Columns, &catalog.Column{Num: relation.LastColumnNum, Name: column.Name, Type: column.Type})
		}
		system.PutRelation(relation)
	}
}

// Rows reads one of the relations that AddTo added, other than yoda.transactions, which depends on who asks.
func (r Report) Rows(relation *catalog.Relation) pgtypes.Rows {
	if relation.Name == "erasures" { // The only one that can fail.
		return r.erasureRows()
	}
	if r.Broken != nil && relation.Name != "queries" {
		return pgtypes.RowsOf(r.brokenRows(relation)...)
	}
	return pgtypes.RowsOf(relations[relation.OID-schemaOID-1].rows(r)...)
}

// brokenRows are one row of yoda.status that says what is wrong, and none of any other relation.
func (r Report) brokenRows(relation *catalog.Relation) []row {
	if relation.Name != "status" {
		return nil
	}
	known := map[string]string{"source": "mirror", "state": "failing", "error": r.Broken.Error()}
	if errors.Is(r.Broken, ErrRelayOnly) {
		known = map[string]string{"source": "upstream", "state": "relaying"}
	}
	status := make(row, len(relation.Columns))
	for i, column := range relation.Columns {
		status[i] = optional(known[column.Name])
	}
	return []row{status}
}

func texts(strings ...string) row {
	values := make(row, len(strings))
	for i, text := range strings {
		values[i] = pgtypes.TextValue(text)
	}
	return values
}

func optional(text string) pgtypes.Value {
	if text == "" {
		return pgtypes.Null
	}
	return pgtypes.TextValue(text)
}

func (r Report) statusRows() (rows []row) {
	for _, status := range r.Pipeline.Status() {
		state, failure := "streaming", ""
		if status.Err != nil {
			state, failure = "failing", status.Err.Error()
		} else if len(status.Copied) > 0 {
			state = "copying"
		}
		rows = append(rows, append(texts(status.Source, state, string(r.Mirror.Mode())),
			pgtypes.IntValue(int64(status.Applied)), pgtypes.IntervalValue(0, 0, status.Lag.Microseconds()),
			pgtypes.FloatValue(status.Lag.Seconds()), optional(failure), pgtypes.IntValue(status.Retained)))
	}
	return rows
}

func (r Report) tableRows() (rows []row) {
	copied := map[int]pgtypes.Value{}
	for _, status := range r.Pipeline.Status() {
		for table, count := range status.Copied {
			copied[table] = pgtypes.IntValue(count)
		}
	}
	for _, t := range r.Mirror.Tables() {
		history := ""
		if r.Mirror.Mode() == temporal.Temporal {
			history = t.Gaps.Covered()
		}
		rows = append(rows, append(texts(t.Relation.Schema, t.Relation.Name, t.Source, string(t.State)),
			optional(t.Reason), pgtypes.IntValue(t.Rows), pgtypes.IntValue(t.Versions()), copied[t.ID], optional(history)))
	}
	return rows
}

func milliseconds(d time.Duration) pgtypes.Value {
	return pgtypes.FloatValue(float64(d.Microseconds()) / 1000)
}

func (r Report) queryRows() (rows []row) {
	known := func(t policy.Time) pgtypes.Value {
		if t.Basis == policy.Unknown {
			return pgtypes.Null
		}
		return milliseconds(t.Duration)
	}
	queries, ranks := r.Stats.Queries(), map[string]row{}
	for i, reason := range r.Stats.Reasons() {
		ranks[reason.Reason] = row{pgtypes.IntValue(int64(i + 1)), milliseconds(reason.Total)}
	}
	for _, q := range queries {
		rank, ranked := ranks[q.Reason]
		if !ranked || q.Route != settings.RouteOLTP {
			rank = row{pgtypes.Null, pgtypes.Null}
		}
		rows = append(rows, append(texts(q.Shape, string(q.Route), q.Reason), pgtypes.IntValue(q.Calls), pgtypes.IntValue(q.Rows),
			milliseconds(q.Total), milliseconds(q.Total/time.Duration(q.Calls)), milliseconds(q.Longest),
			pgtypes.IntValue(q.Fallbacks), optional(q.FallbackReason), known(q.Times.Source), known(q.Times.Mirror), rank[0], rank[1]))
	}
	return rows
}
