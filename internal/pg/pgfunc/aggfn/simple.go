// Package aggfn implements Postgres's general-purpose, statistical and ordered-set aggregates.
package aggfn

import (
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func init() {
	for _, signature := range []string{"count()", "count(any)", "regr_count(float8,float8)"} {
		pgfunc.RegisterAggregate(signature, func(*pgfunc.Call) pgfunc.Accumulator { return new(counter) })
	}
	for _, name := range []string{
		"int2", "int4", "int8", "float4", "float8", "numeric", "oid", "text", "bpchar",
		"date", "time", "timetz", "timestamp", "timestamptz", "interval", "anyarray", "anyenum", "inet", "money", "tid",
	} {
		pgfunc.RegisterAggregate("min("+name+")", extreme(-1))
		pgfunc.RegisterAggregate("max("+name+")", extreme(1))
	}
	pgfunc.RegisterAggregate("citext.min(citext)", extreme(-1))
	pgfunc.RegisterAggregate("citext.max(citext)", extreme(1))
	and := intFold(func(a, b int64) int64 { return a & b })
	or := intFold(func(a, b int64) int64 { return a | b })
	for _, name := range []string{"int2", "int4", "int8"} {
		pgfunc.RegisterAggregate("bit_and("+name+")", and)
		pgfunc.RegisterAggregate("bit_or("+name+")", or)
		pgfunc.RegisterAggregate("bit_xor("+name+")", intFold(func(a, b int64) int64 { return a ^ b }))
	}
	pgfunc.RegisterAggregate("bool_and(bool)", and)
	pgfunc.RegisterAggregate("every(bool)", and)
	pgfunc.RegisterAggregate("bool_or(bool)", or)
	for _, signature := range []string{"string_agg(text,text)", "string_agg(bytea,bytea)"} {
		pgfunc.RegisterAggregate(signature, func(*pgfunc.Call) pgfunc.Accumulator { return new(joiner) })
	}
}

// counter counts the rows in which no argument is NULL.
type counter int64

func (c *counter) Add(args []pgtypes.Value) error {
	for _, arg := range args {
		if arg.IsNull() {
			return nil
		}
	}
	*c++
	return nil
}

func (c *counter) Result() (pgtypes.Value, error) { return pgtypes.IntValue(int64(*c)), nil }

// fold starts from the first value that is not NULL, and combines it with each later one.
type fold struct {
	state   pgtypes.Value
	combine func(state, v pgtypes.Value) (pgtypes.Value, error)
}

func (f *fold) Add(args []pgtypes.Value) (err error) {
	switch v := args[0]; {
	case v.IsNull():
	case f.state.IsNull():
		f.state = v
	default:
		f.state, err = f.combine(f.state, v)
	}
	return err
}

func (f *fold) Result() (pgtypes.Value, error) { return f.state, nil }

func intFold(op func(a, b int64) int64) pgfunc.Aggregate {
	combine := func(a, b pgtypes.Value) (pgtypes.Value, error) { return pgtypes.IntValue(op(a.Int(), b.Int())), nil }
	return func(*pgfunc.Call) pgfunc.Accumulator { return &fold{combine: combine} }
}

// extreme is min for a direction of -1, and max for 1. Of equal values that are spelled differently,
// Postgres keeps the first char(n), and the last of any other type.
func extreme(direction int) pgfunc.Aggregate {
	return func(call *pgfunc.Call) pgfunc.Accumulator {
		t := call.Args[0]
		return &fold{combine: func(best, v pgtypes.Value) (pgtypes.Value, error) {
			if order := pgtypes.Compare(call.Env, t, v, best) * direction; order > 0 || order == 0 && t.OID != pgtypes.BpcharOID {
				return v, nil
			}
			return best, nil
		}}
	}
}

// joiner is string_agg. A NULL delimiter is an empty one.
type joiner struct {
	text    strings.Builder
	started bool
}

func (j *joiner) Add(args []pgtypes.Value) error {
	if args[0].IsNull() {
		return nil
	}
	if err := pgtypes.CheckLength(int64(j.text.Len() + len(args[0].Text()) + len(args[1].Text()))); err != nil {
		return err
	}
	if j.started {
		j.text.WriteString(args[1].Text())
	}
	j.text.WriteString(args[0].Text())
	j.started = true
	return nil
}

func (j *joiner) Result() (pgtypes.Value, error) {
	if !j.started {
		return pgtypes.Null, nil
	}
	return pgtypes.TextValue(j.text.String()), nil
}
