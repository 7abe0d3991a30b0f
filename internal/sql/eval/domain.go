package eval

import (
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// validator fails for a value, which may be NULL, that a domain does not allow.
type validator func(frame *Frame, v pgtypes.Value) error

// restricted adds the checks of its domains to a cast.
func (c *compiler) restricted(cast pgfunc.Scalar, e *plan.Cast) pgfunc.Scalar {
	validate := c.validator(e.T, e.Domains, e.T)
	return func(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
		v, err := cast(call, args)
		if err != nil {
			return pgtypes.Null, err
		}
		return v, validate(&Frame{Ctx: call.Ctx, Env: call.Env, Session: call.Session}, v)
	}
}

// validator blames the outermost of several domains over one another, as Postgres does.
func (c *compiler) validator(t pgtypes.Type, domains plan.Domains, blamed pgtypes.Type) validator {
	if !t.HasDomain() {
		return func(*Frame, pgtypes.Value) error { return nil }
	}
	if t.IsDomain() {
		return c.domainValidator(t, domains, blamed)
	}
	var parts []validator
	for _, part := range t.Parts() {
		parts = append(parts, c.validator(part, domains, part))
	}
	return func(frame *Frame, v pgtypes.Value) (err error) {
		var members pgtypes.Array
		if t.IsArray() {
			members, err = pgtypes.UnpackArray(t, v)
		} else if !v.IsNull() {
			members.Elems, err = pgtypes.UnpackRecord(t, v)
		}
		for i := 0; err == nil && i < len(members.Elems); i++ {
			err = parts[i%len(parts)](frame, members.Elems[i])
		}
		return err
	}
}

func (c *compiler) domainValidator(t pgtypes.Type, domains plan.Domains, blamed pgtypes.Type) validator {
	violation := func(code codes.Code, constraint, format string, args ...any) error {
		err := pgerr.New(code, format, append([]any{domains[blamed.Domain.OID].Shown}, args...)...)
		err.Schema, err.DataType, err.Constraint = blamed.Domain.Schema, blamed.Domain.Name, constraint
		return err
	}
	base, domain := t.Domain.Over.Base, domains[t.Domain.OID]
	inner := c.validator(base, domains, blamed)
	tests := make([]Program, len(domain.Checks))
	for i, check := range domain.Checks {
		var err error
		if tests[i], err = Compile(check.Test, []*plan.Column{domain.Value}); err != nil {
			c.fail(err)
		}
	}
	notNull := false
	for over := t; over.IsDomain(); over = over.Domain.Over.Base {
		notNull = notNull || over.Domain.Over.NotNull
	}
	return func(frame *Frame, v pgtypes.Value) error {
		if notNull && v.IsNull() {
			return violation(codes.NotNullViolation, "", "domain %s does not allow null values")
		}
		if err := inner(frame, v); err != nil {
			return err
		}
		for i, test := range tests {
			if passed, err := test(frame, []pgtypes.Value{v}); err != nil {
				return err
			} else if name := domain.Checks[i].Name; !passed.IsNull() && !passed.Bool() {
				return violation(codes.CheckViolation, name, `value for domain %s violates check constraint "%s"`, name)
			}
		}
		return nil
	}
}
