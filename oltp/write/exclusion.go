package write

import (
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// exclude makes u look for the rows that conflict with a key under an exclusion constraint, and not for those that have it.
func (r *Rules) exclude(u *uniqueKey, scan *keyedScan) error {
	l, conditions := scan.all(scan.wholeRow()...), plan.Conjuncts(scan.where)
	for i, part := range scan.key {
		input := l.newColumn(part.Type().Bare())
		test, err := r.binder.Operator(u.index.Keys[i].Excludes, part, input)
		if err != nil {
			return err
		}
		l.inputs, conditions = append(l.inputs, input), append(conditions, test)
	}
	if l.query.Where, l.query.Limit = conditions[0], u.find.query.Limit; len(conditions) > 1 {
		l.query.Where = &plan.Logic{Args: conditions}
	}
	u.holders, u.find = u.find, l
	return nil
}

// recheckExclusion tests a key that had a conflict, if a row still has it.
func (u *uniqueKey) recheckExclusion(r *run, key []pgtypes.Value) error {
	results, err := u.holders.collect(r, key)
	if len(results) == 0 {
		return err
	}
	holder := rowFrom(results[0])
	_, other, err := u.conflict(r, holder.values, holder)
	if other != nil {
		return u.conflictWith(r, key, other)
	}
	return err
}

// conflictWith is the error for a key that another row rules out.
func (u *uniqueKey) conflictWith(r *run, key []pgtypes.Value, other *storedRow) error {
	if u.holders == nil {
		return u.violation(r.frame.Env, key)
	}
	existing, err := u.key.of(r.frame, other.values)
	if err != nil {
		return err
	}
	return violation(codes.ExclusionViolation, u.table.Relation, u.index.Name, `conflicting key value violates exclusion constraint "%s"`, u.index.Name).
		WithDetail("%s conflicts with existing k%s.", u.show(r.frame.Env, key), u.show(r.frame.Env, existing)[1:])
}
