package status

import (
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/temporal"
)

var summaryColumns = []pgtypes.Field{
	{Name: "id", Type: pgtypes.Int8}, {Name: "query", Type: pgtypes.Text}, {Name: "groups", Type: pgtypes.Int8}, {Name: "size", Type: pgtypes.Int8},
	{Name: "hits", Type: pgtypes.Int8}, {Name: "build_ms", Type: pgtypes.Float8}, {Name: "upkeep_ms", Type: pgtypes.Float8},
	{Name: "saved_ms", Type: pgtypes.Float8}, {Name: "built_at", Type: pgtypes.TimestampTZ}, {Name: "last_used", Type: pgtypes.TimestampTZ},
}

func (r Report) summaryRows() (rows []row) {
	for _, s := range r.Mirror.Summaries().Reports() {
		rows = append(rows, row{
			pgtypes.IntValue(s.ID), pgtypes.TextValue(s.Query), pgtypes.IntValue(s.Groups), pgtypes.IntValue(s.Bytes), pgtypes.IntValue(s.Hits),
			milliseconds(s.Building), milliseconds(s.Upkeep), milliseconds(s.TimeSaved), temporal.At(s.Built).Value(), temporal.At(s.LastUsed).Value(),
		})
	}
	return rows
}
