package jsonfn

import (
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func (f flavor) registerAggregates() {
	pgfunc.RegisterAggregate(f.spell("$_agg(anyelement)"), func(call *pgfunc.Call) pgfunc.Accumulator {
		return &arrayAgg{collector{encoder{env: call.Env}, f, call.Args, "[", "]"}}
	})
	pgfunc.RegisterAggregate(f.spell("$_object_agg(any,any)"), func(call *pgfunc.Call) pgfunc.Accumulator {
		return &objectAgg{collector{encoder{env: call.Env}, f, call.Args, "{ ", " }"}}
	})
}

// collector holds the text of an array or object that has not been closed yet.
type collector struct {
	encoder
	flavor           flavor
	types            []pgtypes.Type
	opening, closing string
}

func (c *collector) startItem() (first bool) {
	if first = len(c.out) == 0; first {
		c.write(c.opening)
	} else {
		c.write(", ")
	}
	return first
}

func (c *collector) Result() (pgtypes.Value, error) {
	if len(c.out) == 0 {
		return pgtypes.Null, nil
	}
	return c.flavor.finish(append(c.out, c.closing...))
}

type arrayAgg struct{ collector }

func (a *arrayAgg) Add(args []pgtypes.Value) error {
	if first := a.startItem(); !first && !args[0].IsNull() && isStructured(a.types[0]) {
		a.write("\n ")
	}
	a.value(a.types[0], args[0], plainComma)
	return a.err
}

type objectAgg struct{ collector }

func (a *objectAgg) Add(args []pgtypes.Value) error {
	if args[0].IsNull() {
		if a.flavor != jsonb && a.env.Version() >= 16 {
			return errNullKey()
		}
		return invalid("field name must not be null")
	}
	a.startItem()
	a.member(a.types, args)
	return a.err
}

func errNullKey() error {
	return pgerr.New(codes.NullValueNotAllowed, "null value not allowed for object key")
}
