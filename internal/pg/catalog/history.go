package catalog

import (
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// Positions in HistoryColumns.
const (
	HistoryValidFrom = iota
	HistoryValidTo
	HistoryOperation
	HistoryFrom
	HistoryTo
	HistorySeq
	HistoryTxn
)

// HistoryColumns are the columns that every version of a row has beside the user's.
var HistoryColumns = []pgtypes.Field{
	HistoryValidFrom: {Name: "_yoda_valid_from", Type: pgtypes.Int8},
	HistoryValidTo:   {Name: "_yoda_valid_to", Type: pgtypes.Int8},
	HistoryOperation: {Name: "_yoda_operation", Type: pgtypes.Text},
	HistoryFrom:      {Name: "_yoda_from", Type: pgtypes.TimestampTZ},
	HistoryTo:        {Name: "_yoda_to", Type: pgtypes.TimestampTZ},
	HistorySeq:       {Name: "_yoda_seq", Type: pgtypes.Int8},
	HistoryTxn:       {Name: "_yoda_txn", Type: pgtypes.Int8},
}

// IsHistoryColumn reports whether name is reserved for history, so that no table may use it.
func IsHistoryColumn(name string) bool {
	for _, column := range HistoryColumns {
		if column.Name == name {
			return true
		}
	}
	return false
}

const historySchema = "yoda_history"

// HistorySchema names the schema that shows the versions of a schema's tables.
func HistorySchema(schema string) string {
	if schema == PublicSchema {
		return historySchema
	}
	return historySchema + "_" + schema
}

// SchemaOfHistory is the inverse of HistorySchema.
func SchemaOfHistory(name string) (schema string, isHistory bool) {
	if name == historySchema {
		return PublicSchema, true
	}
	return strings.CutPrefix(name, historySchema+"_")
}
