// Package searchfn implements Postgres's functions of full text search.
package searchfn

import (
	"cmp"
	"slices"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/jsonval"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/pg/textsearch"
)

var register = pgfunc.RegisterOwnScalar

func init() {
	register("get_current_ts_config()", func(call *pgfunc.Call, _ []pgtypes.Value) (pgtypes.Value, error) {
		config, err := defaultConfig(call)
		return pgtypes.IntValue(config.OID), err
	})
	configured("to_tsvector", "text", func(call *pgfunc.Call, config textsearch.Config, args []pgtypes.Value) (pgtypes.Value, error) {
		return pgtypes.VectorValue(config.Vector(call.Ctx, 0, args[0].Text()))
	})
	for _, json := range []string{"json", "jsonb"} {
		configured("to_tsvector", json, jsonVector)
		configured(json+"_to_tsvector", json+",jsonb", jsonVector)
	}
	configured("to_tsquery", "text", func(call *pgfunc.Call, config textsearch.Config, args []pgtypes.Value) (pgtypes.Value, error) {
		return pgtypes.QueryValue(config.Query(call.Ctx, args[0].Text()))
	})
	configured("websearch_to_tsquery", "text", func(call *pgfunc.Call, config textsearch.Config, args []pgtypes.Value) (pgtypes.Value, error) {
		return pgtypes.QueryValue(config.WebQuery(call.Ctx, args[0].Text()))
	})
	configured("ts_headline", "text,tsquery", headline)
	configured("ts_headline", "text,tsquery,text", headline)
	for name, op := range map[string]textsearch.Operator{"plainto_tsquery": textsearch.And, "phraseto_tsquery": textsearch.Phrase} {
		configured(name, "text", func(call *pgfunc.Call, config textsearch.Config, args []pgtypes.Value) (pgtypes.Value, error) {
			return pgtypes.QueryValue(config.PlainQuery(call.Ctx, args[0].Text(), op))
		})
	}
}

func defaultConfig(call *pgfunc.Call) (textsearch.Config, error) {
	return textsearch.ConfigNamed(cmp.Or(call.Env.SearchConfig, textsearch.DefaultConfig))
}

// configured registers a function with and without a configuration before its other parameters.
func configured(name, parameters string, f func(*pgfunc.Call, textsearch.Config, []pgtypes.Value) (pgtypes.Value, error)) {
	register(name+"("+parameters+")", func(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
		config, err := defaultConfig(call)
		if err != nil {
			return pgtypes.Null, err
		}
		return f(call, config, args)
	})
	register(name+"(regconfig,"+parameters+")", func(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
		config, err := textsearch.ConfigByOID(args[0].Int())
		if err != nil {
			return pgtypes.Null, err
		}
		return f(call, config, args[1:])
	})
}

func headline(call *pgfunc.Call, config textsearch.Config, args []pgtypes.Value) (pgtypes.Value, error) {
	var list string
	if len(args) > 2 {
		list = args[2].Text()
	}
	options, optionsErr := textsearch.ParseHeadlineOptions(list)
	q, err := pgtypes.UnpackQuery(args[1])
	// Each word may get its marks.
	most := int64(len(args[0].Text())) * int64(2+len(options.StartSel)+len(options.StopSel)+len(options.FragmentDelimiter)) / 2
	if err = cmp.Or(optionsErr, err, pgtypes.CheckLength(most)); err != nil {
		return pgtypes.Null, err
	}
	text, err := config.Headline(call.Ctx, args[0].Text(), q, options)
	return pgtypes.TextValue(text), err
}

// jsonVector takes a document, and optionally the kinds of its parts that count.
func jsonVector(call *pgfunc.Call, config textsearch.Config, args []pgtypes.Value) (_ pgtypes.Value, err error) {
	doc, kinds := jsonval.Of(args[0].Text()), []string{"string"}
	if len(args) > 1 {
		kinds, err = jsonKinds(jsonval.Of(args[1].Text()))
	}
	if err = cmp.Or(err, jsonval.CheckEscapes(doc)); err != nil {
		return pgtypes.Null, err
	}
	var texts []string
	add := func(kind, text string) {
		if slices.Contains(kinds, kind) || slices.Contains(kinds, "all") {
			texts = append(texts, text)
		}
	}
	var visit func(jsonval.Doc)
	visit = func(doc jsonval.Doc) {
		switch doc.Kind() {
		case jsonval.String:
			add("string", doc.Unquote())
		case jsonval.Number:
			add("numeric", string(doc))
		case jsonval.Boolean:
			add("boolean", string(doc))
		case jsonval.Array:
			for element := range doc.Elements() {
				visit(element)
			}
		case jsonval.Object:
			for key, value := range doc.Members() {
				add("key", key)
				visit(value)
			}
		}
	}
	visit(doc)
	return pgtypes.VectorValue(config.Vector(call.Ctx, 1, texts...))
}

func jsonKinds(flags jsonval.Doc) (kinds []string, err error) {
	const hint = `Possible values are: "string", "numeric", "boolean", "key", and "all".`
	list := []jsonval.Doc{flags}
	switch flags.Kind() {
	case jsonval.Object:
		return nil, pgerr.New(codes.InvalidParameterValue, "wrong flag type, only arrays and scalars are allowed")
	case jsonval.Array:
		list = slices.Collect(flags.Elements())
	}
	for _, flag := range list {
		if flag.Kind() != jsonval.String {
			return nil, pgerr.New(codes.InvalidParameterValue, "flag array element is not a string").WithHint(hint)
		}
		kind := strings.ToLower(flag.Unquote())
		if kinds = append(kinds, kind); !slices.Contains([]string{"string", "numeric", "boolean", "key", "all"}, kind) {
			return nil, pgerr.New(codes.InvalidParameterValue, `wrong flag in flag array: "%s"`, flag.Unquote()).WithHint(hint)
		}
	}
	return kinds, nil
}
