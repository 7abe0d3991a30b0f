package catalog

import (
	"cmp"
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// Routine is a function, aggregate or procedure that a user has made.
type Routine struct {
	*pgsig.Proc
	// Body is its SQL. If Resolved, that is RETURN or BEGIN ATOMIC, spelled as the expressions of a Relation are.
	// Otherwise its names are looked up along the caller's search path.
	Body     string
	Resolved bool
	// TakesDomain is set if a parameter is of a domain or a row type, which values do not carry here.
	TakesDomain bool
	// RowOf is the table or view whose rows it returns, or zero.
	RowOf pgtypes.OID
	// Obstacle says why its body cannot take the place of a call, or is empty.
	Obstacle string
	// Definition is set for a routine that runs here, and nil for an upstream's.
	Definition *Definition `json:",omitempty"`
}

// ColumnID identifies a column of a relation.
type ColumnID struct {
	Relation pgtypes.OID
	Num      int16
}

// Definition is what CREATE FUNCTION or CREATE PROCEDURE says beyond the signature and the body.
type Definition struct {
	Language   Language
	Parameters []Parameter
	// Returns is pg_proc.prorettype. The signature has record in place of a row type.
	Returns pgtypes.OID
	// Settings are those of its SET clauses, each as name=value.
	Settings []string `json:",omitempty"`
	// Uses are the relations, routines and types that a Resolved body names.
	Uses []pgtypes.OID `json:",omitempty"`
	// Columns are those that it reads or assigns to.
	Columns []ColumnID `json:",omitempty"`
	// Aggregation is set for an aggregate.
	Aggregation *Aggregation `json:",omitempty"`
	Comment     string       `json:",omitempty"`
	// SecurityDefiner has it run as its owner.
	SecurityDefiner bool
	// The rest is recorded, and changes nothing.
	Leakproof  bool
	Parallel   string
	Cost, Rows float64
}

// The estimates of a routine that gives none.
const DefaultCost, DefaultRows = 100, 1000

// Aggregation is how an aggregate folds its rows. Final is zero if the last state is the result.
type Aggregation struct {
	Step, Final, State pgtypes.OID
	Initial            *string `json:",omitempty"`
	// FinalExtra gives Final a NULL for each argument.
	FinalExtra bool `json:",omitempty"`
}

// Language is one in which routines can be written.
type Language string

// The languages.
const (
	SQL     Language = "sql"
	PLpgSQL Language = "plpgsql"
	// Internal is that of an aggregate.
	Internal Language = "internal"
)

// Mode is an element of pg_proc.proargmodes.
type Mode string

// The modes of parameters.
const (
	In          Mode = "i"
	Out         Mode = "o"
	InOut       Mode = "b"
	Variadic    Mode = "v"
	TableColumn Mode = "t"
)

// Parameter is one parameter of a routine. Its Default is spelled as the expressions of a Relation are.
type Parameter struct {
	Name    string `json:",omitempty"`
	Mode    Mode
	Type    pgtypes.OID
	Default string `json:",omitempty"`
}

// IsInput reports whether the routine gets a value in it.
func (p Parameter) IsInput() bool { return p.Mode != Out && p.Mode != TableColumn }

// IsOutput reports whether it is part of the result.
func (p Parameter) IsOutput() bool { return p.Mode != In && p.Mode != Variadic }

// Takes reports whether a call has an argument for a parameter. That of a procedure has one for each.
func (f *Routine) Takes(p Parameter) bool { return p.IsInput() || f.Kind == pgsig.Procedure }

// InputTypes are what tells a routine from others of its name.
func (f *Routine) InputTypes() (types []pgtypes.OID) {
	for _, p := range f.Definition.Parameters {
		if p.IsInput() {
			types = append(types, p.Type)
		}
	}
	return types
}

// Clone returns a copy that can be changed. Sign must follow a change of its parameters or its name.
func (f *Routine) Clone() *Routine {
	clone := *f
	clone.Proc, clone.Definition = new(*f.Proc), new(*f.Definition)
	clone.Definition.Parameters, clone.Definition.Settings = slices.Clone(f.Definition.Parameters), slices.Clone(f.Definition.Settings)
	return &clone
}

// Sign works out the signature from the definition.
func (c *Catalog) Sign(f *Routine) {
	typeOf := func(oid pgtypes.OID) pgtypes.Type {
		t, _ := c.TypeOf(oid)
		return t
	}
	f.Args, f.ArgNames, f.Outputs, f.Variadic = nil, nil, nil, 0
	f.UserDefined, f.Signature, f.Result = true, f.Schema+"."+f.Name, typeOf(f.Definition.Returns).OID
	var defaults []string
	for _, p := range f.Definition.Parameters {
		t := typeOf(p.Type)
		if f.Takes(p) {
			f.Args, f.ArgNames = append(f.Args, t.OID), append(f.ArgNames, p.Name)
		}
		if p.IsOutput() {
			f.Outputs = append(f.Outputs, pgtypes.Field{Name: p.Name, Type: pgtypes.Of(t.OID)})
		}
		if p.Default != "" {
			defaults = append(defaults, p.Default)
		}
		if p.Mode == Variadic {
			f.Variadic = pgtypes.VariadicElem(t)
		}
	}
	f.Defaults = strings.Join(defaults, ", ")
}

// Routines lists those of a name, in all schemas.
func (c *Catalog) Routines(name string) []*Routine { return c.routines[name] }

// AddRoutine adds a function.
func (c *Catalog) AddRoutine(f *Routine) {
	c.routines[f.Name] = append(slices.Clip(c.routines[f.Name]), f)
}

// AllRoutines lists those that run here, by OID.
func (c *Catalog) AllRoutines() (all []*Routine) {
	for _, overloads := range c.routines {
		all = append(all, overloads...)
	}
	all = slices.DeleteFunc(all, func(f *Routine) bool { return f.Definition == nil })
	slices.SortFunc(all, func(a, b *Routine) int { return cmp.Compare(a.OID, b.OID) })
	return all
}

// Routine finds one that runs here, or returns nil. The name that it last had, if that is known, saves a search.
func (c *Catalog) Routine(oid pgtypes.OID, name string) *Routine {
	is := func(f *Routine) bool { return f.OID == oid && f.Definition != nil }
	if at := slices.IndexFunc(c.routines[name], is); at >= 0 {
		return c.routines[name][at]
	}
	for _, overloads := range c.routines {
		if at := slices.IndexFunc(overloads, is); at >= 0 {
			return overloads[at]
		}
	}
	return nil
}

// FindRoutines lists those that a name can mean, along path if schema is empty. Only a qualified name finds a temporary one.
func (c *Catalog) FindRoutines(schema, name string, path []string) (found []*Routine) {
	if path = slices.DeleteFunc(slices.Clone(path), func(s string) bool { return s == TempSchema }); schema != "" {
		path = []string{c.resolve(schema)}
	}
	for _, schema := range path {
		for _, f := range c.routines[name] {
			hides := func(earlier *Routine) bool { return slices.Equal(earlier.InputTypes(), f.InputTypes()) }
			if f.Schema == schema && f.Definition != nil && !slices.ContainsFunc(found, hides) {
				found = append(found, f)
			}
		}
	}
	return found
}

// PutRoutine adds a routine, or replaces the one with its OID.
func (c *Catalog) PutRoutine(f *Routine) {
	c.DropRoutine(f.OID)
	c.AddRoutine(f)
}

// DropRoutine removes a routine.
func (c *Catalog) DropRoutine(oid pgtypes.OID) {
	old := c.Routine(oid, "")
	if old == nil {
		return
	}
	rest := slices.DeleteFunc(slices.Clone(c.routines[old.Name]), func(f *Routine) bool { return f == old })
	if c.routines[old.Name] = rest; len(rest) == 0 {
		delete(c.routines, old.Name)
	}
}
