package olap

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/engine/duck"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/temporal"
)

// Change is what one version did to a row. A table without a key has no updates, and only what each transaction left behind.
type Change struct {
	Txn int64
	At  temporal.Instant
	Op  temporal.Op
	// Before is nil for an insert, and for an update whose earlier version has been erased. After is nil for a delete.
	Before, After []pgtypes.Value
	// Seq is the number of the version, and BeforeSeq that of the one which holds Before.
	Seq, BeforeSeq int64
}

// Span is the transactions after one number, up to and including another.
type Span struct{ After, UpTo int64 }

func (s Span) has(column string) string {
	return fmt.Sprintf("(%s > %d AND %[1]s <= %[3]d)", column, s.After, s.UpTo)
}

// ChangeOrder is the order in which changes are read.
type ChangeOrder bool

// The orders. In either, those of one row come as they were made.
const (
	AsCommitted ChangeOrder = false
	RowByRow    ChangeOrder = true
)

// Changes streams one table's.
type Changes struct {
	// Table is as of the state that is read.
	Table *Table
	// Period holds the instants of all of them.
	Period temporal.Period

	snapshot *Snapshot
	// rows is nil if there are none.
	rows *duck.Rows
}

// Changes reads what a span of transactions did to a table. Its cost follows their number, since versions are stored in about
// the order in which they began or ended.
func (m *Mirror) Changes(ctx context.Context, t *Table, span Span, order ChangeOrder) (*Changes, error) {
	s, err := m.snapshot(ctx, true)
	if err != nil {
		return nil, err
	}
	c := &Changes{snapshot: s}
	if c.Table = s.tables.byID[t.ID]; c.Table == nil || c.Table.State != Dropped || !sameColumns(c.Table.Relation, t.Relation) {
		c.Table, err = s.tables.find(t.Relation, true)
	}
	if err == nil {
		err = c.start(ctx, span, order)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return c, nil
}

func (c *Changes) start(ctx context.Context, span Span, order ChangeOrder) error {
	t, conn := c.Table, c.snapshot.conn
	files, err := c.snapshot.coldOf(ctx, t, span)
	if err != nil {
		return err
	}
	older, err := c.snapshot.fetchFor(ctx, t, files)
	if err != nil {
		return err
	}
	var parts []string
	for _, part := range c.snapshot.mirror.versionParts(t) {
		if part == t.past() {
			part = older.with(part, "_from, _op, _txn")
		}
		parts = append(parts, fmt.Sprintf("SELECT _from, _op FROM %s WHERE %s", part, span.has("_txn")))
	}
	found, err := conn.All(ctx, "SELECT min(_from), max(_from), bool_or(_op = 'U') FROM ("+strings.Join(parts, " UNION ALL ")+")",
		pgtypes.TimestampTZ, pgtypes.TimestampTZ, pgtypes.Bool)
	if err != nil || found[0][0].IsNull() {
		return err
	}
	c.Period = temporal.Period{First: temporal.Instant(found[0][0].Int()), Last: temporal.Instant(found[0][1].Int())}
	if found[0][2].Bool() || len(t.Key) == 0 { // What the changes have ended is needed too.
		older, err = c.snapshot.fetchFor(ctx, t, t.coldWhere(func(f ColdFile) bool {
			return slices.Contains(files, f) || f.Last.To >= c.Period.First && f.First.To <= c.Period.Last
		}))
		if err != nil {
			return err
		}
	}
	versions, sorting := t.historyLayout(nil, nil, older).Relation, "txn, seq"
	query := c.keyedSQL(versions, span, found[0][2].Bool())
	if len(t.Key) == 0 {
		query = c.keylessSQL(versions, span)
	} else if order == RowByRow {
		sorting = each(t.identity(), "@") + "seq"
	}
	if t.Dated { // A polled version begins when its row says, and not with its transaction.
		query = fmt.Sprintf("SELECT c.* REPLACE (committed_at AS began) FROM (%s) c JOIN (FROM yoda_transactions WHERE %s) USING (txn)", query, span.has("txn"))
	}
	types := slices.Concat([]pgtypes.Type{pgtypes.Int8, pgtypes.TimestampTZ, pgtypes.Text, pgtypes.Int8, pgtypes.Int8}, t.types(), t.types())
	c.rows, err = conn.Query(ctx, fmt.Sprintf("FROM (%s) ORDER BY %s", query, sorting), types)
	return err
}

// endedSQL is the condition that a version ended while the changes were made.
func (c *Changes) endedSQL() string {
	return fmt.Sprintf("_yoda_to BETWEEN %s AND %s", instant(c.Period.First), instant(c.Period.Last))
}

// keyedSQL lists the span's versions, each with the one before it if there are updates.
func (c *Changes) keyedSQL(versions string, span Span, updates bool) string {
	t := c.Table
	const head = "SELECT _yoda_txn AS txn, _yoda_from AS began, _yoda_operation AS op, _yoda_seq AS seq, "
	if !updates {
		return fmt.Sprintf("%sNULL::BIGINT AS prior, %s%s FROM %s WHERE %s", head, each(t.Stored, "@"), each(t.Stored, "@ AS prior_@"), versions, span.has("_yoda_txn"))
	}
	return fmt.Sprintf(`%sCASE WHEN lag(_yoda_to) OVER row = _yoda_from AND lag(_yoda_operation) OVER row <> 'D' THEN lag(_yoda_seq) OVER row END AS prior, %s%s
		FROM (FROM %s WHERE %s UNION ALL FROM %[4]s WHERE %[6]s AND NOT %[5]s) WINDOW row AS (PARTITION BY %[7]s ORDER BY _yoda_seq) QUALIFY %[5]s`,
		head, each(t.Stored, "@"), each(t.Stored, "lag(@) OVER row AS prior_@"), versions, span.has("_yoda_txn"), c.endedSQL(),
		strings.TrimSuffix(each(t.identity(), "@"), ", "))
}

// keylessSQL lists the rows that outlasted a transaction of the span as inserts, and the earlier ones that it ended as deletes.
func (c *Changes) keylessSQL(versions string, span Span) string {
	values := each(c.Table.Stored, "@") + each(c.Table.Stored, "@ AS prior_@")
	return fmt.Sprintf(`SELECT _yoda_txn AS txn, _yoda_from AS began, 'I' AS op, _yoda_seq AS seq, NULL::BIGINT AS prior, %s
		FROM %s WHERE %s AND _yoda_operation <> 'D' AND _yoda_to IS DISTINCT FROM _yoda_from
		UNION ALL SELECT txn, began, 'D', _yoda_seq, NULL, %[1]s FROM (FROM %[2]s WHERE %[4]s AND _yoda_operation <> 'D' AND _yoda_to > _yoda_from)
		JOIN (SELECT _yoda_from AS began, min(_yoda_txn) AS txn FROM %[2]s WHERE %[3]s GROUP BY 1) ON _yoda_to = began`,
		values, versions, span.has("_yoda_txn"), c.endedSQL())
}

// Empty reports whether the transactions made no version of the table.
func (c *Changes) Empty() bool { return c.rows == nil }

// Next returns nil after the last change. A change's rows are valid until the next call.
func (c *Changes) Next() (*Change, error) {
	if c.rows == nil {
		return nil, nil
	}
	row, err := c.rows.Next()
	if row == nil {
		return nil, err
	}
	change := &Change{Txn: row[0].Int(), At: temporal.Instant(row[1].Int()), Op: temporal.Op(row[2].Text()), Seq: row[3].Int()}
	prior, values, width := row[4], row[5:], len(c.Table.Stored)
	switch {
	case change.Op == temporal.Delete:
		change.Before, change.BeforeSeq = values[:width], change.Seq
	case change.Op == temporal.Update && !prior.IsNull():
		change.Before, change.BeforeSeq, change.After = values[width:], prior.Int(), values[:width]
	default:
		change.After = values[:width]
	}
	return change, nil
}

// Close frees the stream.
func (c *Changes) Close() {
	if c.rows != nil {
		c.rows.Close()
	}
	c.snapshot.Close()
}
