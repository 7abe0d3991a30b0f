package catalog

import "github.com/yoda-proxy/yoda/internal/pg/pgtypes"

// TransactionColumns are those of yoda.transactions.
var TransactionColumns = []pgtypes.Field{
	{Name: "txn", Type: pgtypes.Int8}, {Name: "committed_at", Type: pgtypes.TimestampTZ}, {Name: "role", Type: pgtypes.Text},
	{Name: "application", Type: pgtypes.Text}, {Name: "client_addr", Type: pgtypes.Of(pgtypes.InetOID)}, {Name: "context", Type: pgtypes.JSONB},
}

// AllTransactions is the mirror's table behind yoda.transactions. No catalog has it, so no statement can name it.
var AllTransactions = func() *Relation {
	relation := &Relation{Kind: Table, Schema: YodaSchema, Name: "transactions"}
	for _, field := range TransactionColumns {
		relation.LastColumnNum++
		relation.Columns = append(relation.Columns, &Column{Num: relation.LastColumnNum, Name: field.Name, Type: field.Type})
	}
	return relation
}()

// IsTransactions reports whether a relation is yoda.transactions.
func (r *Relation) IsTransactions() bool {
	return r.Kind == Virtual && r.Schema == YodaSchema && r.Name == AllTransactions.Name
}
