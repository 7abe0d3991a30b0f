package local

import (
	"errors"
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/bind"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// withoutHiddenValues takes the detail off a constraint's error, unless the role may read all of the tables whose values it quotes.
func (s *session) withoutHiddenValues(err error) error {
	if err == nil {
		return nil
	}
	failure, is := errors.AsType[*pgerr.Error](err)
	if !is || failure.Table == "" || failure.Detail == "" || s.IsSuperuser() {
		return err
	}
	cat := s.guarded()
	table := cat.FindRelation(failure.Schema, failure.Table, nil)
	if table == nil {
		return err // It was being made, by this role.
	}
	shown := s.readsAllOf(table)
	for _, key := range table.Constraints {
		if key.Name == failure.Constraint && key.Kind == catalog.ForeignKey {
			shown = shown && s.readsAllOf(cat.Relation(key.RefTable))
		}
	}
	if shown {
		return err
	}
	return failure.WithDetail("")
}

func (s *session) readsAllOf(table *catalog.Relation) bool {
	cat, role := s.guarded(), s.Authority().User
	return slices.ContainsFunc(cat.Lineage(table), func(whole *catalog.Relation) bool {
		object := cat.OfRelation(whole)
		return !object.Restricts(role) && object.CheckColumns(role, catalog.MaySelect, whole.ColumnNums()) == nil
	})
}

// checkCopyIn fails unless the role may insert into the columns, and with no policy to test.
func (s *session) checkCopyIn(target copyTarget) error {
	role, object := s.Authority().User, s.guarded().OfRelation(target.table)
	nums := make([]int16, len(target.columns))
	for i, at := range target.columns {
		nums[i] = target.table.Columns[at].Num
	}
	switch err := object.CheckColumns(role, catalog.MayInsert, nums); {
	case err != nil || !object.Restricts(role):
		return err
	case s.settings.Current().RowSecurityOff:
		return bind.RowSecurityIsOff(target.table)
	}
	return pgerr.New(codes.FeatureNotSupported, "COPY FROM not supported with row-level security").WithHint("Use INSERT statements instead.")
}

// checkLock fails unless the role may lock a table in a mode.
func (s *session) checkLock(table *catalog.Relation, mode int32) error {
	const accessShare = 1
	anyOf := catalog.MayUpdate | catalog.MayDelete | catalog.MayTruncate
	switch mode {
	case accessShare:
		anyOf = catalog.MaySelect
	case rowExclusiveLock:
		anyOf |= catalog.MayInsert
	}
	return s.guarded().OfRelation(table).Check(s.Authority().User, anyOf)
}

// policiesReadTables reports whether rows of some table decide which rows a statement may see.
func policiesReadTables(tree *plan.Statement) bool {
	return slices.ContainsFunc(tree.Accesses, func(access plan.Access) bool { return access.InPolicy })
}

// answering is the session with the values of the functions that a statement on history has asked for, which the mirror cannot call.
type answering struct {
	*session
	// answers are by the names of their settings, and nil for NULL.
	answers map[string]*string
}

func (a answering) Setting(name string) (value string, found bool) {
	if answer, asked := a.answers[name]; asked && answer != nil {
		return *answer, true
	} else if asked {
		return "", false
	}
	return a.session.Setting(name)
}

// withAnswers returns the frame in which the mirror runs a statement.
func (s *session) withAnswers(frame *eval.Frame, tree *plan.Statement) (*eval.Frame, error) {
	if len(tree.Asked) == 0 {
		return frame, nil
	}
	if !s.settings.Current().AsOf.IsNull() { // Today's policies go by today's rows.
		restore, err := s.settings.Override([]string{"yoda.as_of="})
		if err != nil {
			return nil, err
		}
		defer restore()
	}
	answers := map[string]*string{}
	for _, f := range tree.Asked {
		t, _ := s.guarded().TypeOf(f.Definition.Returns)
		value, err := s.CallRoutine(f.Proc, frame.Call(nil, t), nil)
		if err != nil {
			return nil, err
		}
		if answers[plan.SettingOf(f)] = nil; !value.IsNull() {
			answers[plan.SettingOf(f)] = new(pgtypes.Format(frame.Env, t, value))
		}
	}
	return &eval.Frame{Ctx: frame.Ctx, Env: frame.Env, Session: answering{s, answers}, Params: frame.Params}, nil
}
