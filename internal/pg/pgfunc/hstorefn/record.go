package hstorefn

import (
	"cmp"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func init() {
	pgfunc.RegisterOwnScalar("hstore.hstore(record)", fromRecord)
	pgfunc.RegisterOwnScalar("hstore.populate_record(anyelement,hstore)", intoRecord)
}

// fieldsOf unpacks the first argument.
func fieldsOf(call *pgfunc.Call, args []pgtypes.Value) ([]pgtypes.Field, []pgtypes.Value, error) {
	switch t := call.Args[0]; {
	case t.OID != pgtypes.RecordOID:
		return nil, nil, pgerr.New(codes.DatatypeMismatch, "first argument must be a rowtype")
	case t.Def == nil:
		return nil, nil, pgerr.Unsupported("a record whose fields are not known")
	}
	values, err := pgtypes.UnpackRecord(call.Args[0], args[0])
	return call.Args[0].Def.Fields, values, err
}

func fromRecord(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	fields, values, err := fieldsOf(call, args)
	if err != nil {
		return pgtypes.Null, err
	}
	pairs := make([]pgtypes.Pair, len(fields))
	for i, field := range fields {
		if pairs[i].Key = field.Name; !values[i].IsNull() {
			pairs[i].Value = pgtypes.TextValue(pgtypes.Format(call.Env, field.Type, values[i]))
		}
	}
	return pack(pairs)
}

func intoRecord(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	fields, values, fieldsErr := fieldsOf(call, args)
	h, err := pgtypes.UnpackHstore(args[1])
	if err = cmp.Or(fieldsErr, err); err != nil || args[1].IsNull() {
		return args[0], err
	}
	for i, field := range fields {
		text, found := h.Find(field.Name)
		if !found {
			continue
		}
		if values[i] = text; text.IsNull() {
			continue
		}
		if values[i], err = pgtypes.Parse(call.Env, field.Type, text.Text()); err != nil {
			return pgtypes.Null, err
		}
	}
	return pgtypes.RecordValue(call.Result, values), nil
}
