package olap

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/engine/duck"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/temporal"
)

// The table of transactions starts with catalog.TransactionColumns. One that is incomplete made changes that have no versions.
const createTransactions = `CREATE TABLE yoda_transactions (
	txn BIGINT, committed_at TIMESTAMP, role VARCHAR, application VARCHAR, client_addr VARCHAR, context VARCHAR, incomplete BOOLEAN)`

// transaction is one of a source's, or a copy.
type transaction struct {
	// number is zero until a version needs it.
	number int64
	at     temporal.Instant
	author temporal.Author
	// listed is set once it has its place in the table of transactions, or is about to.
	listed bool
}

// transactions are a writer's.
type transactions struct {
	holder holder
	// current is the one to which new versions belong. It is nil between two, until a version is made there.
	current *transaction
	// clock is the instant of the last that began.
	clock    temporal.Instant
	unstored []*transaction
}

// BeginTransaction starts one of the source's transactions.
func (w *Writer) BeginTransaction(at temporal.Instant) {
	w.transactions.current, w.transactions.clock = &transaction{at: at}, at
}

// EndTransaction ends it.
func (w *Writer) EndTransaction() { w.transactions.current = nil }

// ResumeTransaction gives the next versions to an earlier transaction, whose number Txn has returned.
func (w *Writer) ResumeTransaction(number int64) {
	w.transactions.current = &transaction{number: number, listed: true}
}

// Sign says who made the current transaction.
func (w *Writer) Sign(author temporal.Author) {
	if tx := w.transactions.current; tx != nil {
		tx.author.Amend(author)
	}
}

// Txn returns the number for a table's new versions, and lists their transaction. Outside one, they make their own at that instant.
// Where there is no history it is zero.
func (w *Writer) Txn(t *Table, at temporal.Instant) int64 {
	if !w.hasHistory(t) {
		return 0
	}
	tx := w.numbered(at)
	if !tx.listed {
		tx.listed, w.transactions.unstored = true, append(w.transactions.unstored, tx)
	}
	return tx.number
}

func (w *Writer) hasHistory(t *Table) bool {
	return w.mirror.keepsHistory() && !t.IsCopied() && w.tables[t.ID] == t
}

func (w *Writer) numbered(at temporal.Instant) *transaction {
	own := &w.transactions
	if own.current == nil {
		own.current = &transaction{at: at}
	}
	if own.current.number == 0 {
		own.current.number = w.mirror.numbering.take(&own.holder)
	}
	return own.current
}

// storeTransactions must not be called in the midst of one, whose author may be yet to come.
func (w *Writer) storeTransactions(ctx context.Context) error {
	unstored := w.transactions.unstored
	if w.transactions.current, w.transactions.unstored = nil, nil; len(unstored) == 0 {
		return nil
	}
	if err := w.begin(ctx); err != nil {
		return err
	}
	text := pgtypes.Text
	appender, err := w.conn.Append("yoda_transactions", []pgtypes.Type{pgtypes.Int8, pgtypes.TimestampTZ, text, text, text, text, pgtypes.Bool})
	if err != nil {
		return err
	}
	defer appender.Close()
	for _, tx := range unstored {
		a, application := tx.author, pgtypes.Null
		if a.Role != "" {
			application = pgtypes.TextValue(a.Application)
		}
		row := []pgtypes.Value{pgtypes.IntValue(tx.number), tx.at.Value(), unlessEmpty(a.Role), application, unlessEmpty(a.Address), unlessEmpty(a.Context), pgtypes.Null}
		if err := appender.Row(row); err != nil {
			return err
		}
	}
	return appender.Flush()
}

func unlessEmpty(text string) pgtypes.Value {
	if text == "" {
		return pgtypes.Null
	}
	return pgtypes.TextValue(text)
}

// MarkIncomplete says that some changes of those transactions will get no versions.
func (w *Writer) MarkIncomplete(ctx context.Context, txns []int64) error {
	if len(txns) == 0 {
		return nil
	}
	rows := make([][]pgtypes.Value, len(txns))
	for i, txn := range txns {
		rows[i] = []pgtypes.Value{pgtypes.IntValue(txn)}
	}
	s := &script{ctx: ctx, writer: w, err: w.begin(ctx)}
	if s.err == nil {
		s.err = lend(ctx, w.conn, "erased", []duck.Column{{Name: "_txn", Rep: duck.RepOf(pgtypes.Int8)}}, []pgtypes.Type{pgtypes.Int8}, rows)
	}
	s.pruneTransactions("incomplete = true")
	return s.err
}

// tablesPerUnion bounds a statement about all tables, whose planning would grow faster than their number.
const tablesPerUnion = 32

// pruneTransactions follows an erasure of versions, whose transactions are in the temporary table erased. Those that have no
// version left go too, and the others get the assignment.
func (s *script) pruneTransactions(assignment string) {
	w := s.writer
	if s.err == nil {
		s.err = w.storeTransactions(s.ctx)
	}
	// The changes that wait for a copy have transactions, and no versions yet.
	if !slices.ContainsFunc(w.Tables(), func(t *Table) bool { return t.State == Copying && !t.IsCopied() }) {
		s.run("CREATE OR REPLACE TEMP TABLE emptied AS SELECT DISTINCT _txn FROM erased")
		s.run("DELETE FROM emptied WHERE _txn IN (SELECT _txn FROM yoda_cold WHERE _txn IN (FROM emptied))")
		for tables := range slices.Chunk(w.Tables(), tablesPerUnion) {
			var remaining []string
			for _, t := range tables {
				for _, part := range w.mirror.versionParts(t) {
					remaining = append(remaining, "SELECT _txn FROM "+part)
				}
			}
			s.run("DELETE FROM emptied WHERE _txn IN (SELECT _txn FROM (%s) WHERE _txn IN (FROM emptied))", strings.Join(remaining, " UNION ALL "))
		}
		s.run("DELETE FROM yoda_transactions WHERE txn IN (FROM emptied); DROP TABLE emptied")
		s.run("UPDATE yoda_sources SET last_txn = %d WHERE name = %s", w.mirror.Numbers().Last, duck.Quote(w.source))
	}
	s.run("UPDATE yoda_transactions SET %s WHERE txn IN (FROM erased)", assignment)
}

// transactionsLayout reads catalog.AllTransactions.
func (m *Mirror) transactionsLayout() (duck.Layout, error) {
	if !m.keepsHistory() {
		return duck.Layout{}, temporal.NoHistory("yoda.transactions")
	}
	layout := duck.Layout{Relation: "yoda_transactions"}
	for _, column := range catalog.AllTransactions.Columns {
		layout.Columns = append(layout.Columns, duck.Column{Name: column.Name, Rep: duck.RepOf(column.Type)})
	}
	return layout, nil
}

// Transaction is what the mirror knows of one, beside its author.
type Transaction struct {
	Number int64
	At     temporal.Instant
	// Incomplete is set if retention has erased some of its versions, or a copy took their place.
	Incomplete bool
}

// TransactionUpTo returns the last transaction whose number is no higher, or nil.
func (m *Mirror) TransactionUpTo(ctx context.Context, number int64) (*Transaction, error) {
	return m.findTransaction(ctx, fmt.Sprintf("txn <= %d ORDER BY txn DESC", number))
}

// TransactionAfter returns the first transaction whose number is higher, or nil.
func (m *Mirror) TransactionAfter(ctx context.Context, number int64) (*Transaction, error) {
	return m.findTransaction(ctx, fmt.Sprintf("txn > %d ORDER BY txn", number))
}

// TransactionFrom returns the first transaction that committed no earlier, or nil.
func (m *Mirror) TransactionFrom(ctx context.Context, at temporal.Instant) (*Transaction, error) {
	return m.findTransaction(ctx, "committed_at >= "+instant(at)+" ORDER BY txn")
}

func (m *Mirror) findTransaction(ctx context.Context, choice string) (*Transaction, error) {
	conn, err := m.db.Load().Connect()
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	rows, err := conn.All(ctx, "SELECT txn, committed_at, incomplete IS TRUE FROM yoda_transactions WHERE "+choice+" LIMIT 1",
		pgtypes.Int8, pgtypes.TimestampTZ, pgtypes.Bool)
	if len(rows) == 0 {
		return nil, err
	}
	return &Transaction{Number: rows[0][0].Int(), At: temporal.Instant(rows[0][1].Int()), Incomplete: rows[0][2].Bool()}, err
}
