package searchfn

import (
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/pg/textsearch"
)

var (
	textArray, _ = pgtypes.Text.Array()
	int2Array, _ = pgtypes.Int2.Array()
)

func init() {
	pgfunc.RegisterComparisons("tsvector_", "tsvector")
	register("length(tsvector)", func(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
		return pgtypes.IntValue(int64(len(args[0].Vector()))), nil
	})
	register("tsvector_concat(tsvector,tsvector)", func(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
		return pgtypes.VectorValue(args[0].Vector().Concat(args[1].Vector()))
	})
	register("strip(tsvector)", func(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
		v := args[0].Vector()
		for i := range v {
			v[i].Positions = nil
		}
		return pgtypes.VectorValue(v, nil)
	})
	register("tsvector_to_array(tsvector)", func(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
		var words []pgtypes.Value
		for _, l := range args[0].Vector() {
			words = append(words, pgtypes.TextValue(l.Word))
		}
		return pgtypes.ArrayValue(textArray, words), nil
	})
	register("array_to_tsvector(_text)", fromArray)
	register("setweight(tsvector,char)", setWeight)
	register("setweight(tsvector,char,_text)", setWeight)
	register("ts_delete(tsvector,text)", deleteWords)
	register("ts_delete(tsvector,_text)", deleteWords)
	register("ts_filter(tsvector,_char)", filterWeights)
	pgfunc.RegisterSet(pgfunc.MarkOwn("unnest(tsvector)"), unnest)
}

func fromArray(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	words, err := pgtypes.UnpackArray(textArray, args[0])
	if err != nil {
		return pgtypes.Null, err
	}
	lexemes := make([]textsearch.Lexeme, len(words.Elems))
	for i, word := range words.Elems {
		switch lexemes[i].Word = word.Text(); {
		case word.IsNull():
			return pgtypes.Null, pgerr.New(codes.NullValueNotAllowed, "lexeme array may not contain nulls")
		case word.Text() == "":
			return pgtypes.Null, pgerr.New(codes.ZeroLengthCharacterString, "lexeme array may not contain empty strings")
		case len(word.Text()) > textsearch.MaxLexeme:
			return pgtypes.Null, pgerr.Unsupported("a lexeme of more than %d bytes", textsearch.MaxLexeme)
		}
	}
	return pgtypes.VectorValue(textsearch.NewVector(lexemes))
}

// wordSet reads the last argument, which is one text or an array.
func wordSet(call *pgfunc.Call, args []pgtypes.Value) (words map[string]bool, err error) {
	list := pgtypes.Array{Elems: args[len(args)-1:]}
	if call.Args[len(args)-1].IsArray() {
		list, err = pgtypes.UnpackArray(textArray, list.Elems[0])
	}
	words = map[string]bool{}
	for _, word := range list.Elems {
		words[word.Text()] = true
	}
	return words, err
}

func setWeight(call *pgfunc.Call, args []pgtypes.Value) (_ pgtypes.Value, err error) {
	weight, valid := textsearch.ParseWeight(args[1].Char())
	if !valid {
		return pgtypes.Null, pgerr.New(codes.Internal, "unrecognized weight: %d", int8(args[1].Char()))
	}
	var only map[string]bool
	if len(args) > 2 {
		only, err = wordSet(call, args)
	}
	v := args[0].Vector()
	for _, l := range v {
		for i, p := range l.Positions {
			if only == nil || only[l.Word] {
				l.Positions[i] = p.Weighted(weight)
			}
		}
	}
	return pgtypes.VectorValue(v, err)
}

func deleteWords(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	words, err := wordSet(call, args)
	return pgtypes.VectorValue(slices.DeleteFunc(args[0].Vector(), func(l textsearch.Lexeme) bool { return words[l.Word] }), err)
}

func filterWeights(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	letters, err := pgtypes.UnpackArray(call.Args[1], args[1])
	kept := map[textsearch.Weight]bool{}
	for _, letter := range letters.Elems {
		weight, valid := textsearch.ParseWeight(letter.Char())
		switch kept[weight] = true; {
		case letter.IsNull():
			return pgtypes.Null, pgerr.New(codes.NullValueNotAllowed, "weight array may not contain nulls")
		case !valid:
			return pgtypes.Null, pgerr.New(codes.InvalidParameterValue, `unrecognized weight: "%s"`, letter.Text())
		}
	}
	v := args[0].Vector()
	for i, l := range v {
		v[i].Positions = slices.DeleteFunc(l.Positions, func(p textsearch.Position) bool { return !kept[p.Weight()] })
	}
	return pgtypes.VectorValue(slices.DeleteFunc(v, func(l textsearch.Lexeme) bool { return len(l.Positions) == 0 }), err)
}

func unnest(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Rows, error) {
	var rows [][]pgtypes.Value
	for _, l := range args[0].Vector() {
		var places, weights []pgtypes.Value
		for _, p := range l.Positions {
			places, weights = append(places, pgtypes.IntValue(int64(p.Place()))), append(weights, pgtypes.TextValue(p.Weight().String()))
		}
		row := []pgtypes.Value{pgtypes.TextValue(l.Word), pgtypes.Null, pgtypes.Null}
		if places != nil {
			row[1], row[2] = pgtypes.ArrayValue(int2Array, places), pgtypes.ArrayValue(textArray, weights)
		}
		rows = append(rows, row)
	}
	return pgtypes.RowsOf(rows...), nil
}
