// Package txnlog lists transactions in the manner of git log. It asks by SQL, so it shows what its connection's role may see.
package txnlog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/server/config"
	"github.com/yoda-proxy/yoda/router/timetravel"
)

const (
	// pageSize is how many transactions one query lists.
	pageSize = 500
	// mostCounted keeps a table's first copy from holding up the list.
	mostCounted = 100_000
)

// Filter chooses transactions. Its empty fields choose all.
type Filter struct {
	Txn int64
	// Table is spelled as in SQL. Key is a JSON object of some of its columns.
	Table, Key, Role string
	// Since and Until are instants, or durations before the present.
	Since, Until string
	Limit        int
}

// Transaction is one entry of the log. Its JSON form is a promise to scripts.
type Transaction struct {
	Txn         int64           `json:"txn"`
	CommittedAt string          `json:"committed_at"`
	Role        *string         `json:"role"`
	Application *string         `json:"application"`
	ClientAddr  *string         `json:"client_addr"`
	Context     json.RawMessage `json:"context"`
	Tables      []Tally         `json:"tables"`
	// Truncated is set if it changed more rows than Tables counts.
	Truncated bool `json:"truncated,omitempty"`
}

// Tally counts what a transaction did to one table.
type Tally struct {
	Table    string `json:"table_name"`
	Inserted int64  `json:"inserted"`
	Updated  int64  `json:"updated"`
	Deleted  int64  `json:"deleted"`
}

// Change is one row, before and after.
type Change struct {
	Txn    int64           `json:"txn"`
	Table  string          `json:"table_name"`
	Change string          `json:"change"`
	Key    json.RawMessage `json:"key"`
	Before json.RawMessage `json:"before"`
	After  json.RawMessage `json:"after"`
}

// Printer is given each transaction, newest first, and then its changes if those were asked for.
type Printer interface {
	Transaction(Transaction) error
	Change(Change) error
}

// query collects conditions, and the parameters that they read.
type query struct {
	conditions []string
	params     [][]byte
}

func (q *query) param(value string) string {
	q.params = append(q.params, []byte(value))
	return "$" + strconv.Itoa(len(q.params))
}

func (f Filter) query(ctx context.Context) (*query, error) {
	q := &query{}
	if f.Txn != 0 {
		q.conditions = append(q.conditions, fmt.Sprint("txn = ", f.Txn))
	}
	if f.Role != "" {
		q.conditions = append(q.conditions, "role = "+q.param(f.Role))
	}
	for _, bound := range [][2]string{{">=", f.Since}, {"<=", f.Until}} {
		if ago := config.Duration(bound[1]).Or(-1); ago >= 0 {
			bound[1] = time.Now().Add(-ago).Format(time.RFC3339Nano)
		}
		if bound[1] != "" {
			q.conditions = append(q.conditions, "committed_at "+bound[0]+" "+q.param(bound[1]))
		}
	}
	if f.Table == "" && f.Key != "" {
		return nil, errors.New("--key needs --table")
	} else if f.Table == "" {
		return q, nil
	}
	schema, table, err := timetravel.SplitName(ctx, f.Table)
	if err != nil {
		return nil, fmt.Errorf("--table: %w", err)
	}
	if table = postgres.Quote(table); schema != "" {
		table = postgres.Quote(schema) + "." + table
	}
	matches, err := f.keyConditions(q)
	q.conditions = append(q.conditions, fmt.Sprintf("txn IN (SELECT _yoda_txn FROM %s FOR SYSTEM_TIME ALL WHERE true%s)", table, matches))
	return q, err
}

func (f Filter) keyConditions(q *query) (conditions string, err error) {
	var members map[string]json.RawMessage
	if f.Key != "" && (json.Unmarshal([]byte(f.Key), &members) != nil || len(members) == 0) {
		return "", errors.New(`--key must be a JSON object, such as '{"id": 1}'`)
	}
	for _, column := range slices.Sorted(maps.Keys(members)) {
		text := string(members[column])
		_ = json.Unmarshal(members[column], &text) // Anything but a string stands for itself.
		conditions += " AND " + postgres.Quote(column) + " = " + q.param(text)
	}
	return conditions, nil
}

// Run prints the transactions that a filter chooses, and with rows their changes too.
func Run(ctx context.Context, conn *pgconn.PgConn, filter Filter, rows bool, out Printer) error {
	q, err := filter.query(ctx)
	if err != nil {
		return err
	}
	for before, printed := "true", 0; ; {
		size := pageSize
		if filter.Limit > 0 {
			size = min(size, filter.Limit-printed)
		}
		page := conn.ExecParams(ctx, fmt.Sprintf(`SELECT txn, committed_at, role, application, client_addr, context FROM yoda.transactions
			WHERE %s ORDER BY txn DESC LIMIT %d`, strings.Join(append(q.conditions, before), " AND "), size), q.params, nil, nil, nil).Read()
		if page.Err != nil {
			return page.Err
		}
		for _, row := range page.Rows {
			if err := describe(ctx, conn, row, rows, out); err != nil {
				return err
			}
			before, printed = "txn < "+string(row[0]), printed+1
		}
		if printed == 0 && filter.Txn != 0 {
			return fmt.Errorf("there is no transaction %d that this role may see", filter.Txn)
		} else if len(page.Rows) < pageSize {
			return nil
		}
	}
}

func optional(text []byte) *string {
	if text == nil {
		return nil
	}
	return new(string(text))
}

func number(text []byte) int64 {
	n, _ := strconv.ParseInt(string(text), 10, 64) // It is the server's bigint.
	return n
}

func describe(ctx context.Context, conn *pgconn.PgConn, row [][]byte, rows bool, out Printer) error {
	t := Transaction{
		Txn: number(row[0]), CommittedAt: string(row[1]), Role: optional(row[2]), Application: optional(row[3]), ClientAddr: optional(row[4]), Context: row[5],
	}
	tallies := conn.ExecParams(ctx, fmt.Sprintf(`SELECT table_name, count(*) FILTER (WHERE change = 'I'), count(*) FILTER (WHERE change = 'U'),
		count(*) FILTER (WHERE change = 'D') FROM (SELECT table_name, change FROM yoda.show(%d) LIMIT %d) c GROUP BY 1 ORDER BY 1`, t.Txn, mostCounted), nil, nil, nil, nil).Read()
	if tallies.Err != nil {
		return tallies.Err
	}
	var counted int64
	for _, row := range tallies.Rows {
		tally := Tally{string(row[0]), number(row[1]), number(row[2]), number(row[3])}
		t.Tables, counted = append(t.Tables, tally), counted+tally.Inserted+tally.Updated+tally.Deleted
	}
	t.Truncated = counted == mostCounted
	if err := out.Transaction(t); err != nil || !rows {
		return err
	}
	changes := conn.ExecParams(ctx, fmt.Sprintf("SELECT table_name, change, key, before, after FROM yoda.show(%d)", t.Txn), nil, nil, nil, nil)
	for changes.NextRow() {
		v := changes.Values()
		if err := out.Change(Change{t.Txn, string(v[0]), string(v[1]), v[2], v[3], v[4]}); err != nil {
			return err
		}
	}
	_, err := changes.Close()
	return err
}
