package routine

import (
	"cmp"
	"context"
	"slices"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/bind"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/internal/sql/plpgsql"
)

// parsed is shared by all sessions. A routine is replaced and never changed, so its address identifies its body.
var parsed, _ = lru.New[*catalog.Routine, *plpgsql.Function](maxKept)

// compile reads a body. Each statement of one in SQL becomes a Run of its block.
func compile(f *catalog.Routine) (*plpgsql.Function, error) {
	signature := plpgsql.Signature{
		Name: f.Name, ReturnsSet: f.ReturnsSet, ReturnsVoid: f.Result == pgtypes.VoidOID, HasOutput: f.Outputs != nil,
		IsProcedure: f.Kind == pgsig.Procedure && f.OID != 0,
	}
	for _, p := range f.Definition.Parameters {
		if f.Definition.Language == catalog.PLpgSQL || p.IsInput() {
			signature.Parameters = append(signature.Parameters, p.Name)
		}
	}
	if f.Definition.Language == catalog.SQL {
		return compileSQL(f, signature)
	}
	if f.Result == pgtypes.TriggerOID {
		signature.Implicit = triggerVariables
	} else if bind.IsPolymorphic(f.Result) && f.Outputs == nil {
		signature.Implicit = []pgtypes.Field{{Name: resultVariable}}
	}
	return plpgsql.Parse(f.Body, signature)
}

// resultVariable has the type that a polymorphic function returns.
const resultVariable = "$0"

// instanceKey tells apart the uses of a routine whose variables have different types.
type instanceKey struct {
	routine *catalog.Routine
	// types is a hash of the arguments' types, or the OID of the trigger.
	types uint64
}

func keyOf(f *catalog.Routine, args []pgtypes.Type) instanceKey {
	key := instanceKey{routine: f}
	for _, t := range args {
		key.types = key.types*31 + uint64(t.Listed())
	}
	return key
}

// instance is what one session keeps of a routine between calls.
type instance struct {
	*catalog.Routine
	code *plpgsql.Function
	// queries are by their IDs, and nil until they first run.
	queries []*query
	// named has by slot the types that were declared by a name, as that catalog resolves them.
	named   []pgtypes.Type
	catalog *catalog.Catalog
}

func newInstance(f *catalog.Routine, code *plpgsql.Function) *instance {
	return &instance{Routine: f, code: code, queries: make([]*query, code.Queries)}
}

func (m *Machine) instance(key instanceKey) (in *instance, err error) {
	if in = m.instances[key]; in != nil {
		return in, nil
	}
	if err := m.checkLiterals(key.routine.Body); err != nil {
		return nil, err
	}
	code, found := parsed.Get(key.routine)
	if !found {
		if code, err = compile(key.routine); err != nil {
			return nil, err
		}
		parsed.Add(key.routine, code)
	}
	if len(m.instances) >= maxKept {
		clear(m.instances)
	}
	m.instances[key] = newInstance(key.routine, code)
	return m.instances[key], nil
}

func (in *instance) resolveTypes(binder bind.Context) (err error) {
	named := make([]pgtypes.Type, len(in.code.Variables))
	for slot, variable := range in.code.Variables {
		if named[slot], err = resolveType(binder, variable.Type); err != nil {
			return pgerr.From(err).Unplaced()
		}
		if t := named[slot]; t.OID == pgtypes.VoidOID || t.OID == pgtypes.UnknownOID {
			return pgerr.New(codes.FeatureNotSupported, `variable "%s" has pseudo-type %s`, variable.Name, t)
		}
	}
	for _, variable := range in.code.Scalars {
		t := named[variable.Slot]
		if variable.Slot < len(in.Definition.Parameters) {
			t, _ = binder.Catalog.TypeOf(in.Definition.Parameters[variable.Slot].Type)
		}
		if isRecord(t) {
			return pgerr.New(codes.Syntax, `"%s" is not a scalar variable`, variable.Name)
		}
	}
	in.named, in.catalog = named, binder.Catalog
	return nil
}

func resolveType(binder bind.Context, ref plpgsql.TypeRef) (pgtypes.Type, error) {
	switch {
	case ref.Name != nil:
		t, err := binder.Type(ref.Name)
		if pgerr.Is(err, codes.FeatureNotSupported) && ref.Name.ArrayBounds == nil { // A variable can have the row of a system relation.
			if system, missing := binder.RelationNamed(parse.Names(ref.Name.Names)); missing == nil {
				return system.RowType(), nil
			}
		}
		return t, err
	case ref.Column != nil:
		t, err := binder.ColumnType(ref.Column)
		if err != nil {
			err = pgerr.New(codes.Syntax, `invalid type name "%s%%TYPE"`, strings.Join(ref.Column, "."))
		}
		return t, err
	case ref.RowOf != nil:
		table, err := binder.RelationNamed(ref.RowOf)
		if err != nil {
			return pgtypes.Type{}, err
		}
		return table.RowType(), nil
	}
	return ref.Fixed, nil
}

// Check finds the faults for which Postgres refuses to create a routine, which must be in the binder's catalog.
// uses are the statements of a body in SQL, if it could be bound.
func Check(binder bind.Context, session pgfunc.Session, f *catalog.Routine) (uses []*plan.Statement, warnings []*pgerr.Error, err error) {
	code, err := compile(f)
	if err != nil {
		return nil, nil, err
	}
	in := newInstance(f, code)
	if f.Definition.Language == catalog.PLpgSQL {
		warnings, err = checkShadows(session, code)
		return nil, warnings, cmp.Or(err, in.resolveTypes(binder))
	}
	if slices.ContainsFunc(f.Args, bind.IsPolymorphic) {
		return nil, nil, nil
	}
	typeOf := func(oid pgtypes.OID) pgtypes.Type {
		t, _ := binder.Catalog.TypeOf(oid)
		return t
	}
	a := new(Machine).activate(context.Background(), in, bind.ResultOf(f, typeOf))
	for slot, oid := range f.InputTypes() {
		a.declare(slot, typeOf(oid))
	}
	uses, err = a.checkSQL(binder)
	return uses, nil, err
}
