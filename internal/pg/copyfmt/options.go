// Package copyfmt reads and writes the text, CSV and binary formats of COPY, as Postgres 15 does.
package copyfmt

import (
	"slices"
	"strconv"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg_query "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/charset"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// Spec is what a COPY statement says about its data.
type Spec struct {
	// Table is empty for the COPY of a query.
	Table string
	// Columns are those that are copied, and Others names the rest of the table's.
	Columns []pgtypes.Field
	Others  []string
	Options []*pg_query.Node
	Reading bool
	Client  *charset.Charset
}

// Format is a checked set of options for one list of columns.
type Format struct {
	table   string
	columns []pgtypes.Field
	charset *charset.Charset

	binary, csv              bool
	header, matchHeader      bool
	delimiter, quote, escape byte
	null                     string
	// These have an entry for each column.
	forceQuote, forceNotNull, forceNull []bool
}

// Binary reports whether the format is the binary one.
func (f *Format) Binary() bool { return f.binary }

// options are as written, before defaults and checks.
type options struct {
	spec  Spec
	given map[string]*pg_query.DefElem
	texts map[string]string
}

// NewFormat checks a statement's options.
func NewFormat(spec Spec) (*Format, error) {
	f := &Format{table: spec.Table, columns: spec.Columns, charset: spec.Client}
	o := options{spec: spec, given: map[string]*pg_query.DefElem{}, texts: map[string]string{}}
	for _, node := range spec.Options {
		option := node.GetDefElem()
		if o.given[option.Defname] != nil {
			return nil, pgerr.New(codes.Syntax, "conflicting or redundant options").At(option.Location)
		}
		o.given[option.Defname] = option
		if err := o.read(f, option); err != nil {
			return nil, err
		}
	}
	if err := o.punctuate(f); err != nil {
		return nil, err
	}
	if f.binary {
		f.charset = spec.Client // ENCODING has no bearing on binary values.
		for _, column := range f.columns {
			if !pgtypes.HasBinary(column.Type) {
				return nil, pgerr.Unsupported("binary COPY of type %s", column.Type)
			}
		}
	}
	return f, o.markColumns(f)
}

func (o options) read(f *Format, option *pg_query.DefElem) error {
	name, text := option.Defname, argumentText(option.Arg)
	switch name {
	case "format", "delimiter", "null", "quote", "escape", "encoding":
		if option.Arg == nil {
			return pgerr.New(codes.Syntax, "%s requires a parameter", name)
		}
		o.texts[name] = text
	}
	switch name {
	case "delimiter", "null", "quote", "escape":
	case "format":
		if f.csv, f.binary = text == "csv", text == "binary"; !f.csv && !f.binary && text != "text" {
			return pgerr.New(codes.InvalidParameterValue, `COPY format "%s" not recognized`, text).At(option.Location)
		}
	case "encoding":
		var err error
		if f.charset, err = charset.Find(text); f.charset == nil && err == nil {
			return badArgument(option, "a valid encoding name")
		}
		return err
	case "freeze":
		if _, isBool := argumentBool(option.Arg); !isBool {
			return pgerr.New(codes.Syntax, "freeze requires a Boolean value")
		}
	case "header":
		return o.readHeader(f, option)
	case "force_quote", "force_not_null", "force_null":
		if option.Arg.GetList() == nil && (name != "force_quote" || option.Arg.GetAStar() == nil) {
			return badArgument(option, "a list of column names")
		}
	default:
		return pgerr.New(codes.Syntax, `option "%s" not recognized`, name).At(option.Location)
	}
	return nil
}

func (o options) readHeader(f *Format, option *pg_query.DefElem) error {
	var isBool bool
	f.header, isBool = argumentBool(option.Arg)
	switch {
	case isBool:
	case !strings.EqualFold(argumentText(option.Arg), "match"):
		return pgerr.New(codes.Syntax, `header requires a Boolean value or "match"`)
	case !o.spec.Reading:
		return pgerr.New(codes.FeatureNotSupported, `cannot use "%s" with HEADER in COPY TO`, argumentText(option.Arg))
	default:
		f.header, f.matchHeader = true, true
	}
	return nil
}

func badArgument(option *pg_query.DefElem, wanted string) error {
	return pgerr.New(codes.InvalidParameterValue, `argument to option "%s" must be %s`, option.Defname, wanted).At(option.Location)
}

func argumentText(node *pg_query.Node) string {
	switch value := node.GetNode().(type) {
	case *pg_query.Node_Integer:
		return strconv.Itoa(int(value.Integer.Ival))
	case *pg_query.Node_Float:
		return value.Float.Fval
	case *pg_query.Node_Boolean:
		return strconv.FormatBool(value.Boolean.Boolval)
	case *pg_query.Node_AStar:
		return "*"
	}
	return node.GetString_().GetSval()
}

func argumentBool(node *pg_query.Node) (value, isBool bool) {
	text := strings.ToLower(argumentText(node))
	if node.GetInteger() != nil {
		return text == "1", text == "1" || text == "0"
	}
	value = node == nil || text == "true" || text == "on"
	return value, value || text == "false" || text == "off"
}

func (o options) text(name, otherwise string) string {
	if text, given := o.texts[name]; given {
		return text
	}
	return otherwise
}

// punctuate settles the special characters, and refuses options that do not go together.
func (o options) punctuate(f *Format) error {
	delimiter, quote := o.text("delimiter", "\t"), o.text("quote", `"`)
	escape := o.text("escape", quote)
	f.null = o.text("null", `\N`)
	if f.csv {
		delimiter, f.null = o.text("delimiter", ","), o.text("null", "")
	}
	has := func(name string) bool { return o.given[name] != nil }
	syntax, unsupported, invalid := codes.Syntax, codes.FeatureNotSupported, codes.InvalidParameterValue
	for _, rule := range []struct {
		broken  bool
		code    codes.Code
		message string
	}{
		{f.binary && has("delimiter"), syntax, "cannot specify DELIMITER in BINARY mode"},
		{f.binary && has("null"), syntax, "cannot specify NULL in BINARY mode"},
		{len(delimiter) != 1, unsupported, "COPY delimiter must be a single one-byte character"},
		{strings.ContainsAny(delimiter, "\r\n"), invalid, "COPY delimiter cannot be newline or carriage return"},
		{strings.ContainsAny(f.null, "\r\n"), invalid, "COPY null representation cannot use newline or carriage return"},
		{!f.csv && strings.ContainsAny(delimiter, `\.abcdefghijklmnopqrstuvwxyz0123456789`), invalid, `COPY delimiter cannot be "` + delimiter + `"`},
		{f.binary && f.header, unsupported, "cannot specify HEADER in BINARY mode"},
		{!f.csv && has("quote"), unsupported, "COPY quote available only in CSV mode"},
		{len(quote) != 1, unsupported, "COPY quote must be a single one-byte character"},
		{f.csv && delimiter == quote, invalid, "COPY delimiter and quote must be different"},
		{!f.csv && has("escape"), unsupported, "COPY escape available only in CSV mode"},
		{len(escape) != 1, unsupported, "COPY escape must be a single one-byte character"},
		{!f.csv && has("force_quote"), unsupported, "COPY force quote available only in CSV mode"},
		{o.spec.Reading && has("force_quote"), unsupported, "COPY force quote only available using COPY TO"},
		{!f.csv && has("force_not_null"), unsupported, "COPY force not null available only in CSV mode"},
		{!o.spec.Reading && has("force_not_null"), unsupported, "COPY force not null only available using COPY FROM"},
		{!f.csv && has("force_null"), unsupported, "COPY force null available only in CSV mode"},
		{!o.spec.Reading && has("force_null"), unsupported, "COPY force null only available using COPY FROM"},
		{strings.Contains(f.null, delimiter), unsupported, "COPY delimiter must not appear in the NULL specification"},
		{f.csv && strings.Contains(f.null, quote), unsupported, "CSV quote character must not appear in the NULL specification"},
	} {
		if rule.broken {
			return pgerr.New(rule.code, "%s", rule.message)
		}
	}
	f.delimiter, f.quote, f.escape = delimiter[0], quote[0], escape[0]
	return nil
}

func (o options) markColumns(f *Format) (err error) {
	if f.forceQuote, err = o.marked("force_quote"); err != nil {
		return err
	}
	if f.forceNotNull, err = o.marked("force_not_null"); err != nil {
		return err
	}
	f.forceNull, err = o.marked("force_null")
	return err
}

// marked tells for each column whether the option names it.
func (o options) marked(option string) ([]bool, error) {
	argument := o.given[option].GetArg()
	marks := slices.Repeat([]bool{argument.GetAStar() != nil}, len(o.spec.Columns))
	for _, item := range argument.GetList().GetItems() {
		name := item.GetString_().GetSval()
		at := slices.IndexFunc(o.spec.Columns, func(column pgtypes.Field) bool { return column.Name == name })
		switch {
		case at >= 0 && marks[at]:
			return nil, pgerr.New(codes.DuplicateColumn, `column "%s" specified more than once`, name)
		case at >= 0:
			marks[at] = true
		case slices.Contains(o.spec.Others, name):
			return nil, pgerr.New(codes.InvalidColumnReference, `%s column "%s" not referenced by COPY`, strings.ToUpper(option), name)
		case o.spec.Table == "":
			return nil, pgerr.New(codes.UndefinedColumn, `column "%s" does not exist`, name)
		default:
			return nil, pgerr.New(codes.UndefinedColumn, `column "%s" of relation "%s" does not exist`, name, o.spec.Table)
		}
	}
	return marks, nil
}
