package searchfn

import (
	"context"
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/pg/textsearch"
)

// ofQueries is a function that also gets each of its tsquery arguments unpacked.
type ofQueries func(call *pgfunc.Call, args []pgtypes.Value, queries []*textsearch.Query) (pgtypes.Value, error)

func (f ofQueries) register(signatures ...string) {
	for _, signature := range signatures {
		register(signature, func(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
			var queries []*textsearch.Query
			for i, t := range call.Args {
				if t.OID != pgtypes.TSQueryOID {
					continue
				}
				q, err := pgtypes.UnpackQuery(args[i])
				if queries = append(queries, q); err != nil {
					return pgtypes.Null, err
				}
			}
			return f(call, args, queries)
		})
	}
}

func init() {
	pgfunc.RegisterComparisons("tsquery_", "tsquery")
	joining(textsearch.And).register("tsquery_and(tsquery,tsquery)")
	joining(textsearch.Or).register("tsquery_or(tsquery,tsquery)")
	joining(textsearch.Phrase).register("tsquery_phrase(tsquery,tsquery)", "tsquery_phrase(tsquery,tsquery,int4)")
	ofQueries(negate).register("tsquery_not(tsquery)")
	ofQueries(countNodes).register("numnode(tsquery)")
	ofQueries(indexable).register("querytree(tsquery)")
	containing(0, 1).register("tsq_mcontains(tsquery,tsquery)")
	containing(1, 0).register("tsq_mcontained(tsquery,tsquery)")
	matching(0).register("ts_match_vq(tsvector,tsquery)")
	matching(1).register("ts_match_qv(tsquery,tsvector)")
	ofQueries(matchText).register("ts_match_tq(text,tsquery)", "ts_match_tt(text,text)")
	for name, rank := range map[string]ranker{"ts_rank": textsearch.Vector.Rank, "ts_rank_cd": textsearch.Vector.CoverRank} {
		ranking(rank).register(name+"(tsvector,tsquery)", name+"(tsvector,tsquery,int4)", name+"(_float4,tsvector,tsquery)", name+"(_float4,tsvector,tsquery,int4)")
	}
}

func joining(op textsearch.Operator) ofQueries {
	return func(_ *pgfunc.Call, args []pgtypes.Value, q []*textsearch.Query) (pgtypes.Value, error) {
		distance := pgtypes.BoolValue(op == textsearch.Phrase).Int()
		if len(args) > 2 {
			distance = args[2].Int()
		}
		if err := textsearch.CheckDistance(distance); err != nil {
			return pgtypes.Null, err
		}
		return pgtypes.QueryValue(textsearch.Join(op, q[0], q[1], int16(distance)))
	}
}

func negate(_ *pgfunc.Call, _ []pgtypes.Value, q []*textsearch.Query) (pgtypes.Value, error) {
	return pgtypes.QueryValue(textsearch.Join(textsearch.Not, nil, q[0], 0))
}

func countNodes(_ *pgfunc.Call, _ []pgtypes.Value, q []*textsearch.Query) (pgtypes.Value, error) {
	return pgtypes.IntValue(int64(len(q[0].Nodes()))), nil
}

func indexable(_ *pgfunc.Call, _ []pgtypes.Value, q []*textsearch.Query) (pgtypes.Value, error) {
	if q[0] == nil {
		return pgtypes.TextValue(""), nil
	}
	if part := q[0].Indexable(); part != nil {
		return pgtypes.TextValue(part.String()), nil
	}
	return pgtypes.TextValue("T"), nil
}

// containing takes the positions of the arguments.
func containing(whole, part int) ofQueries {
	return func(_ *pgfunc.Call, _ []pgtypes.Value, q []*textsearch.Query) (pgtypes.Value, error) {
		words := q[whole].Words()
		for word := range q[part].Words() {
			if !words[word] {
				return pgtypes.BoolValue(false), nil
			}
		}
		return pgtypes.BoolValue(true), nil
	}
}

// matching takes the position of the document.
func matching(document int) ofQueries {
	return func(_ *pgfunc.Call, args []pgtypes.Value, q []*textsearch.Query) (pgtypes.Value, error) {
		return pgtypes.BoolValue(textsearch.UnpackVector(args[document].Text(), q[0]).Matches(q[0])), nil
	}
}

func matchText(call *pgfunc.Call, args []pgtypes.Value, q []*textsearch.Query) (pgtypes.Value, error) {
	config, err := defaultConfig(call)
	if err == nil && q == nil {
		q = []*textsearch.Query{nil}
		q[0], err = config.PlainQuery(call.Ctx, args[1].Text(), textsearch.And)
	}
	if err != nil {
		return pgtypes.Null, err
	}
	v, err := config.Vector(call.Ctx, 0, args[0].Text())
	return pgtypes.BoolValue(v.Matches(q[0])), err
}

type ranker func(textsearch.Vector, context.Context, *textsearch.Query, textsearch.Weights, textsearch.Normalization) (float32, error)

func ranking(rank ranker) ofQueries {
	return func(call *pgfunc.Call, args []pgtypes.Value, q []*textsearch.Query) (_ pgtypes.Value, err error) {
		weights, by := textsearch.DefaultWeights, textsearch.Normalization(0)
		if call.Args[0].IsArray() {
			if weights, err = readWeights(call.Args[0], args[0]); err != nil {
				return pgtypes.Null, err
			}
			args = args[1:]
		}
		wanted := q[0]
		if len(args) > 2 { // A normalization may count all the words.
			by, wanted = textsearch.Normalization(args[2].Int()), nil
		}
		v := textsearch.UnpackVector(args[0].Text(), wanted)
		if len(v) == 0 && args[0].Text() != "" {
			v = textsearch.Vector{{}} // An empty document ranks below one that has none of the words.
		}
		result, err := rank(v, call.Ctx, q[0], weights, by)
		return pgtypes.FloatValue(float64(result)), err
	}
}

func readWeights(t pgtypes.Type, v pgtypes.Value) (textsearch.Weights, error) {
	weights := textsearch.DefaultWeights
	given, err := pgtypes.UnpackArray(t, v)
	switch {
	case err != nil:
		return weights, err
	case len(given.Dims) != 1:
		return weights, pgerr.New(codes.ArraySubscript, "array of weight must be one-dimensional")
	case len(given.Elems) < len(weights):
		return weights, pgerr.New(codes.ArraySubscript, "array of weight is too short")
	case slices.ContainsFunc(given.Elems, pgtypes.Value.IsNull):
		return weights, pgerr.New(codes.NullValueNotAllowed, "array of weight must not contain nulls")
	}
	for i := range weights {
		if weight := float32(given.Elems[i].Float()); weight > 1 {
			return weights, pgerr.New(codes.InvalidParameterValue, "weight out of range")
		} else if weight >= 0 {
			weights[i] = weight
		}
	}
	return weights, nil
}
