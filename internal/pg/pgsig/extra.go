package pgsig

import "github.com/yoda-proxy/yoda/internal/pg/pgtypes"

// firstExtraOID lies between Postgres's own objects and the first OID given to users' objects.
const firstExtraOID = 15000

// extraProcs are the functions that are not in Postgres's pg_catalog.
func extraProcs() []*Proc {
	procs := []*Proc{
		{Schema: "yoda", Name: "sync", Result: pgtypes.VoidOID, Volatility: Volatile},
	}
	procs = append(procs, informationSchemaProcs()...)
	procs = append(procs, timeTravelProcs()...)
	procs = append(procs, extensionProcs()...)
	for i, proc := range procs {
		proc.OID, proc.Kind = firstExtraOID+pgtypes.OID(i), Function
	}
	return procs
}

func timeTravelProcs() []*Proc {
	const text, instant, jsonb = pgtypes.TextOID, pgtypes.TimestampTZOID, pgtypes.JSONBOID
	counts := []pgtypes.Field{{Name: "inserted", Type: pgtypes.Int8}, {Name: "updated", Type: pgtypes.Int8}, {Name: "deleted", Type: pgtypes.Int8}}
	change := []pgtypes.Field{
		{Name: "change", Type: pgtypes.Text}, {Name: "key", Type: pgtypes.JSONB}, {Name: "before", Type: pgtypes.JSONB}, {Name: "after", Type: pgtypes.JSONB},
	}
	table := pgtypes.Field{Name: "table_name", Type: pgtypes.Text}
	feed := append([]pgtypes.Field{{Name: "txn", Type: pgtypes.Int8}, {Name: "committed_at", Type: pgtypes.TimestampTZ}, table}, change...)
	procs := []*Proc{
		{Name: "diff", Args: []pgtypes.OID{text, instant, instant}, Outputs: change},
		{Name: "restore", Args: []pgtypes.OID{text, instant}, Outputs: counts},
		{Name: "restore", Args: []pgtypes.OID{text, instant, jsonb}, Outputs: counts},
		{Name: "forget", Args: []pgtypes.OID{text, jsonb}, Result: pgtypes.Int8OID},
		{Name: "forget", Args: []pgtypes.OID{text, jsonb, pgtypes.BoolOID}, ArgNames: []string{"table_name", "key", "cascade"}, Result: pgtypes.Int8OID},
		{Name: "undo", Args: []pgtypes.OID{pgtypes.Int8OID}, ArgNames: []string{"txn"}, Outputs: append([]pgtypes.Field{table}, counts...)},
		{Name: "changes", Args: []pgtypes.OID{pgtypes.Int8OID}, ArgNames: []string{"after_txn"}, Outputs: feed},
		{Name: "changes", Args: []pgtypes.OID{pgtypes.Int8OID, pgtypes.Int8OID}, ArgNames: []string{"after_txn", "last_txn"}, Outputs: feed},
		{Name: "show", Args: []pgtypes.OID{pgtypes.Int8OID}, ArgNames: []string{"txn"}, Outputs: feed},
	}
	for _, proc := range procs {
		if proc.Schema, proc.Volatility = "yoda", Volatile; proc.Outputs != nil {
			proc.Result, proc.ReturnsSet = pgtypes.RecordOID, true
		}
	}
	return procs
}

// informationSchemaProcs are the helpers of the standard's views that drivers call for themselves.
func informationSchemaProcs() []*Proc {
	const anyArrayOID, anyElementOID = 2277, 2283
	procs := []*Proc{{
		Name: "_pg_expandarray", Args: []pgtypes.OID{anyArrayOID}, Result: pgtypes.RecordOID, ReturnsSet: true,
		Outputs: []pgtypes.Field{{Name: "x", Type: pgtypes.Of(anyElementOID)}, {Name: "n", Type: pgtypes.Int4}},
	}}
	for _, limit := range []string{"char_max_length", "char_octet_length", "numeric_precision", "numeric_precision_radix", "numeric_scale", "datetime_precision"} {
		procs = append(procs, &Proc{Name: "_pg_" + limit, Args: []pgtypes.OID{pgtypes.OidOID, pgtypes.Int4OID}, Result: pgtypes.Int4OID})
	}
	for _, proc := range procs {
		proc.Schema, proc.Volatility, proc.Strict = "information_schema", Immutable, true
	}
	return procs
}
