package textfn

import (
	"regexp"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func init() { register(parseIdent, "parse_ident(text,bool)") }

const sqlSpaces = " \t\n\r\f"

var (
	plainIdent  = regexp.MustCompile(`^[A-Za-z_[:^ascii:]][\w$[:^ascii:]]*`)
	quotedIdent = regexp.MustCompile(`^"((?:[^"]|"")*)("?)`)
)

// parseIdent splits a qualified name. Unless it is strict, it ignores what follows the name.
func parseIdent(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	invalid := pgerr.New(codes.InvalidParameterValue, `string is not a valid identifier: "%s"`, args[0].Text())
	var names []pgtypes.Value
	rest := args[0].Text()
	for more := true; more; {
		rest = strings.TrimLeft(rest, sqlSpaces)
		token := plainIdent.FindString(rest)
		name := pgtypes.ASCIICasing.Lower(token)
		switch quoted := quotedIdent.FindStringSubmatch(rest); {
		case token != "":
		case quoted != nil && quoted[2] == "":
			return pgtypes.Null, invalid.WithDetail("String has unclosed double quotes.")
		case quoted != nil && quoted[1] == "":
			return pgtypes.Null, invalid.WithDetail("Quoted identifier must not be empty.")
		case quoted != nil:
			token, name = quoted[0], strings.ReplaceAll(quoted[1], `""`, `"`)
		case strings.HasPrefix(rest, "."):
			return pgtypes.Null, invalid.WithDetail(`No valid identifier before ".".`)
		case len(names) > 0:
			return pgtypes.Null, invalid.WithDetail(`No valid identifier after ".".`)
		default:
			return pgtypes.Null, invalid
		}
		names = append(names, pgtypes.TextValue(name))
		rest, more = strings.CutPrefix(strings.TrimLeft(rest[len(token):], sqlSpaces), ".")
	}
	if rest != "" && args[1].Bool() {
		return pgtypes.Null, invalid
	}
	return pgtypes.ArrayValue(call.Result, names), nil
}
