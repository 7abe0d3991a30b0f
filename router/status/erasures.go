package status

import "github.com/yoda-proxy/yoda/internal/pg/pgtypes"

var erasureColumns = []pgtypes.Field{
	{Name: "erased_at", Type: pgtypes.TimestampTZ}, {Name: "role_name", Type: pgtypes.Text},
	{Name: "schema_name", Type: pgtypes.Text}, {Name: "table_name", Type: pgtypes.Text}, {Name: "versions", Type: pgtypes.Int8},
}

func (r Report) erasureRows() pgtypes.Rows {
	erasures, err := r.Ledger.Erasures()
	if err != nil {
		return pgtypes.RowsFunc(func() (row, error) { return nil, err })
	}
	rows := make([]row, len(erasures))
	for i, e := range erasures {
		rows[i] = row{
			pgtypes.IntValue(pgtypes.TimestampOf(e.At)), pgtypes.TextValue(e.Role),
			pgtypes.TextValue(e.Schema), pgtypes.TextValue(e.Table), pgtypes.IntValue(e.Versions),
		}
	}
	return pgtypes.RowsOf(rows...)
}
