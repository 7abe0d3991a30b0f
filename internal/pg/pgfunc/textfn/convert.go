package textfn

import (
	"unicode/utf8"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/charset"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func init() {
	register(convertFrom, "convert_from(bytea,name)")
	register(convertTo, "convert_to(text,name)")
	register(convert, "convert(bytea,name,name)")
	register(encodedLength, "length(bytea,name)")
}

// findCharset looks an encoding up. role is how the error refers to it.
func findCharset(name pgtypes.Value, role string) (*charset.Charset, error) {
	set, err := charset.Find(name.Text())
	if set == nil && err == nil {
		err = pgerr.New(codes.InvalidParameterValue, `invalid %s name "%s"`, role, name.Text())
	}
	return set, err
}

func convertFrom(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	source, err := findCharset(args[1], "source encoding")
	if err != nil {
		return pgtypes.Null, err
	}
	text, err := source.Decode([]byte(args[0].Text()))
	return pgtypes.TextValue(string(text)), err
}

func convertTo(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	destination, err := findCharset(args[1], "destination encoding")
	if err != nil {
		return pgtypes.Null, err
	}
	data, err := destination.Encode([]byte(args[0].Text()))
	return pgtypes.TextValue(string(data)), err
}

// convert goes to or from UTF-8. Postgres has its own tables for a few other pairs, and refuses the rest.
func convert(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	source, err := findCharset(args[1], "source encoding")
	if err != nil {
		return pgtypes.Null, err
	}
	destination, err := findCharset(args[2], "destination encoding")
	if err != nil {
		return pgtypes.Null, err
	}
	if source != charset.UTF8 && destination != charset.UTF8 {
		return pgtypes.Null, pgerr.Unsupported("conversion from %s to %s", source.Name, destination.Name)
	}
	text, err := convertFrom(call, args)
	if err != nil {
		return pgtypes.Null, err
	}
	return convertTo(call, []pgtypes.Value{text, args[2]})
}

func encodedLength(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	set, err := findCharset(args[1], "encoding")
	if err != nil {
		return pgtypes.Null, err
	}
	data := []byte(args[0].Text())
	if _, err := set.Decode(data); pgerr.Is(err, codes.CharacterNotInRepertoire) {
		return pgtypes.Null, err
	}
	if set == charset.UTF8 {
		return pgtypes.IntValue(int64(utf8.RuneCount(data))), nil
	}
	return pgtypes.IntValue(int64(len(data))), nil
}
