package routine

import (
	"cmp"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plpgsql"
)

func (a *activation) raise(raise *plpgsql.Raise) (err error) {
	if raise.Format == nil && raise.Condition == "" && raise.Options == nil {
		if a.handling == nil {
			return pgerr.New(codes.StackedDiagnosticsAccessedWithoutActiveHandler, "RAISE without parameters cannot be used outside an exception handler")
		}
		return a.handling
	}
	report, condition := &pgerr.Error{Code: raise.Code}, raise.Condition
	given := map[string]bool{"errcode": condition != "", "message": raise.Format != nil}
	if raise.Format != nil {
		if report.Message, err = a.format(*raise.Format, raise.Arguments); err != nil {
			return err
		}
	}
	fields := map[string]*string{
		"errcode": &condition, "message": &report.Message, "detail": &report.Detail, "hint": &report.Hint, "column": &report.Column,
		"constraint": &report.Constraint, "datatype": &report.DataType, "table": &report.Table, "schema": &report.Schema,
	}
	for _, option := range raise.Options {
		text, isNull, err := a.printed(option.Value)
		switch {
		case err != nil:
			return err
		case isNull:
			return pgerr.New(codes.NullValueNotAllowed, "RAISE statement option cannot be null")
		case given[option.Name]:
			return pgerr.New(codes.Syntax, "RAISE option already specified: %s", strings.ToUpper(option.Name))
		}
		given[option.Name], *fields[option.Name] = true, text
	}
	if report.Code == "" {
		if report.Code, err = codeOf(condition, raise.Level, given["errcode"]); err != nil {
			return err
		}
	}
	if !given["message"] {
		report.Message = cmp.Or(condition, report.SQLState())
	}
	if raise.Level == "exception" {
		return report
	}
	report.Severity, report.Where = strings.ToUpper(raise.Level), a.context()
	a.m.host.Notice(report)
	return nil
}

func codeOf(condition, level string, given bool) (codes.Code, error) {
	switch {
	case !given && level == "exception":
		return codes.RaiseException, nil
	case !given && level == "warning":
		return codes.Warning, nil
	case !given:
		return codes.SuccessfulCompletion, nil
	case pgerr.IsCode(condition):
		return codes.Code(condition), nil
	}
	named, err := pgerr.Condition(condition)
	if err != nil {
		return "", err
	}
	return named[0], nil
}

// format puts an argument in place of each %. The parser has counted them.
func (a *activation) format(format string, arguments []*plpgsql.SQL) (string, error) {
	var message strings.Builder
	for {
		before, rest, found := strings.Cut(format, "%")
		if message.WriteString(before); !found {
			return message.String(), nil
		}
		if format, found = strings.CutPrefix(rest, "%"); found {
			message.WriteByte('%')
			continue
		}
		text, isNull, err := a.printed(arguments[0])
		if err != nil {
			return "", err
		} else if isNull {
			text = "<NULL>"
		}
		message.WriteString(text)
		arguments = arguments[1:]
	}
}

func (a *activation) assert(assert *plpgsql.Assert) error {
	setting, _ := a.m.host.Setting("plpgsql.check_asserts")
	if on, valid := pgtypes.ParseBool(setting); valid && !on {
		return nil
	}
	if held, err := a.holds(assert.Condition); held || err != nil {
		return err
	}
	if assert.Message != nil {
		if message, isNull, err := a.printed(assert.Message); err != nil {
			return err
		} else if !isNull {
			return pgerr.New(assertFailure, "%s", message)
		}
	}
	return pgerr.New(assertFailure, "assertion failed")
}

func (a *activation) diagnose(get *plpgsql.Diagnostics) error {
	e := a.handling
	if get.Stacked && e == nil {
		return pgerr.New(codes.StackedDiagnosticsAccessedWithoutActiveHandler, "GET STACKED DIAGNOSTICS cannot be used outside an exception handler")
	}
	for i, item := range get.Items {
		var d datum
		switch item {
		case "row_count":
			d = datum{t: pgtypes.Int8, v: pgtypes.IntValue(a.rowCount)}
		case "pg_context":
			d = textDatum(a.context())
		default:
			d = textDatum(map[string]string{
				"returned_sqlstate": e.SQLState(), "message_text": e.Message, "pg_exception_detail": e.Detail, "pg_exception_hint": e.Hint,
				"pg_exception_context": e.Where, "column_name": e.Column, "constraint_name": e.Constraint, "pg_datatype_name": e.DataType,
				"table_name": e.Table, "schema_name": e.Schema,
			}[item])
		}
		if err := a.assign(get.Targets[i], nil, d); err != nil {
			return err
		}
	}
	return nil
}
