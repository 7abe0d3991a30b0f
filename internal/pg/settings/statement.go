package settings

import (
	"strconv"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// Execute runs a SET or RESET statement.
func (s *Settings) Execute(stmt *pg.VariableSetStmt) error {
	switch stmt.Kind {
	case pg.VariableSetKind_VAR_SET_VALUE:
		value, err := ValueOf(stmt)
		if err != nil {
			return err
		}
		return s.Set(stmt.Name, value, stmt.IsLocal)
	case pg.VariableSetKind_VAR_SET_CURRENT:
		_, value, err := s.Show(stmt.Name)
		if err != nil {
			return err
		}
		return s.Set(stmt.Name, value, stmt.IsLocal)
	case pg.VariableSetKind_VAR_RESET_ALL:
		s.ResetAll()
		return nil
	case pg.VariableSetKind_VAR_SET_MULTI:
		switch stmt.Name {
		case "TRANSACTION":
			return s.SetMode(stmt.Args)
		case "SESSION CHARACTERISTICS":
			return s.setEach("default_", stmt.Args, stmt.IsLocal)
		}
		return pgerr.Unsupported("SET %s", stmt.Name)
	}
	return s.Reset(stmt.Name, stmt.IsLocal)
}

// ValueOf returns the value that a SET gives.
func ValueOf(stmt *pg.VariableSetStmt) (string, error) { return joinArguments(stmt.Name, stmt.Args) }

// SetMode applies the options of BEGIN or SET TRANSACTION.
func (s *Settings) SetMode(options []*pg.Node) error { return s.setEach("", options, true) }

func (s *Settings) setEach(prefix string, options []*pg.Node, local bool) error {
	for _, node := range options {
		option := node.GetDefElem()
		if err := s.Set(prefix+option.Defname, argumentText(option.Arg), local); err != nil {
			return err
		}
	}
	return nil
}

// listParameters take several arguments. The value tells whether they are identifiers.
var listParameters = map[string]bool{
	"search_path": true, "temp_tablespaces": true, "local_preload_libraries": true, "session_preload_libraries": true,
	"datestyle": false, "restrict_nonsystem_relation_kind": false, "wal_consistency_checking": false,
}

func joinArguments(name string, arguments []*pg.Node) (string, error) {
	quoted, isList := listParameters[strings.ToLower(name)]
	if len(arguments) > 1 && !isList {
		return "", pgerr.New(codes.InvalidParameterValue, "SET %s takes only one argument", name)
	}
	texts := make([]string, len(arguments))
	for i, argument := range arguments {
		switch {
		case argument.GetParamRef() != nil:
			return "", pgerr.New(codes.Syntax, `syntax error at or near "$%d"`, argument.GetParamRef().Number).At(argument.GetParamRef().Location)
		case argument.GetTypeCast() != nil:
			interval, err := intervalText(argument.GetTypeCast())
			if err != nil {
				return "", err
			}
			texts[i] = "INTERVAL '" + interval + "'"
		case quoted && argument.GetAConst().GetSval() != nil:
			texts[i] = pgtypes.QuoteIdent(argumentText(argument))
		default:
			texts[i] = argumentText(argument)
		}
	}
	return strings.Join(texts, ", "), nil
}

// intervalText reads the interval of SET TIME ZONE, whose field list decides what a bare number means.
func intervalText(cast *pg.TypeCast) (string, error) {
	t := pgtypes.Interval
	if modifiers := cast.TypeName.Typmods; len(modifiers) > 0 {
		const anyPrecision = 0xffff
		t.Mod = modifiers[0].GetAConst().GetIval().GetIval()<<16 | anyPrecision
	}
	value, err := pgtypes.Parse(pgtypes.Canonical, t, argumentText(cast.Arg))
	if err != nil {
		return "", err
	}
	return pgtypes.Format(pgtypes.Canonical, t, value), nil
}

func argumentText(argument *pg.Node) string {
	constant := argument.GetAConst()
	switch {
	case constant.GetIval() != nil:
		return strconv.Itoa(int(constant.GetIval().Ival))
	case constant.GetFval() != nil:
		return constant.GetFval().Fval
	}
	return constant.GetSval().GetSval()
}

// CheckLiterals refuses SQL that the parser, which always follows the standard, would read differently from what
// the client means while standard_conforming_strings is off.
func (v *Values) CheckLiterals(sql string) error {
	if !v.BackslashEscapes || !strings.Contains(sql, `\`) && !strings.Contains(sql, "&'") {
		return nil
	}
	refusal := pgerr.Unsupported("a backslash in an ordinary string literal while standard_conforming_strings is off").
		WithHint("Write the literal as E'...', or turn standard_conforming_strings on.")
	scanned, err := pg.Scan(sql)
	if err != nil {
		return refusal // An escaped quote ended a literal early.
	}
	for _, token := range scanned.Tokens {
		if text := sql[token.Start:max(token.Start, token.End)]; token.Token == pg.Token_USCONST || strings.HasPrefix(text, "'") && strings.Contains(text, `\`) {
			return refusal.At(token.Start)
		}
	}
	return nil
}
