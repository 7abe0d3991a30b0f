package routine

import (
	"slices"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/sql/bind"
	"github.com/yoda-proxy/yoda/internal/sql/plpgsql"
)

// This file has what the settings of PL/pgSQL turn on.

// settingReader is a session's settings.
type settingReader interface {
	Setting(name string) (value string, found bool)
}

// extraCheck applies one of plpgsql.extra_errors and plpgsql.extra_warnings to a fault. Both results are nil if it is off.
func extraCheck(session settingReader, check string, fault *pgerr.Error) (warning *pgerr.Error, err error) {
	switch {
	case listsCheck(session, "plpgsql.extra_errors", check):
		return nil, fault
	case listsCheck(session, "plpgsql.extra_warnings", check):
		warning = new(*fault)
		warning.Severity = "WARNING"
	}
	return warning, nil
}

func listsCheck(session settingReader, setting, check string) bool {
	list, _ := session.Setting(setting)
	return list != "" && slices.ContainsFunc(strings.Split(strings.ToLower(list), ","), func(item string) bool {
		return strings.TrimSpace(item) == check || strings.TrimSpace(item) == "all"
	})
}

func (a *activation) extraCheck(check string, fault *pgerr.Error) error {
	warning, err := extraCheck(a.m.host, check, fault)
	if warning != nil {
		a.m.host.Notice(warning)
	}
	return err
}

const tooManyRows = "too_many_rows"

func (a *activation) minds(check string) bool {
	return listsCheck(a.m.host, "plpgsql.extra_errors", check) || listsCheck(a.m.host, "plpgsql.extra_warnings", check)
}

func (a *activation) checkWidths(source, target int) error {
	if source == target || a.Definition.Language == catalog.SQL {
		return nil
	}
	return a.extraCheck("strict_multi_assignment", pgerr.New(codes.DatatypeMismatch, "number of source and target fields in assignment does not match").
		WithHint("Make sure the query returns the exact list of columns."))
}

// checkShadows is made when a body is first given.
func checkShadows(session settingReader, code *plpgsql.Function) (warnings []*pgerr.Error, err error) {
	for _, name := range code.Shadowing {
		warning, err := extraCheck(session, "shadowed_variables", pgerr.New(codes.DuplicateAlias, `variable "%s" shadows a previously defined variable`, name))
		if warning == nil {
			return nil, err
		}
		warnings = append(warnings, warning)
	}
	return warnings, nil
}

// conflict is what the body has asked for, or else the session.
func (a *activation) conflict() bind.Conflict {
	if a.code.Conflict != nil {
		return *a.code.Conflict
	}
	setting, _ := a.m.host.Setting("plpgsql.variable_conflict")
	return plpgsql.Conflicts[strings.ToLower(setting)]
}

// checkLiterals refuses SQL that is not read here as the session's settings say.
func (m *Machine) checkLiterals(sql string) error {
	if err := m.host.Parameters().Current().CheckLiterals(sql); err != nil {
		return pgerr.From(err).Unplaced()
	}
	return nil
}
