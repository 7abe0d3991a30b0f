package catalog

import (
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// Upstream is what queries in front of a Postgres database can compute with, beyond what every database has.
type Upstream struct {
	// Types are those of pgtypes.ContribTypes that are installed, by their standard OIDs.
	Types map[pgtypes.OID]*pgtypes.Def
	// Functions and Operators are the members of those types' extensions that pgsig knows, by name.
	Functions map[string][]Function
	Operators map[string][]Operator
	// Casts are the OIDs of those extensions' casts.
	Casts []pgtypes.OID
	// Collations are by name.
	Collations map[string][]Collation
	// Default is the database's locale. LocaleOf may have to ask the database for a collation's.
	Default  Locale
	LocaleOf func(Collation) Locale
}

// Object identifies something that the upstream finds by schema and name.
type Object struct {
	OID          pgtypes.OID
	Schema, Name string
}

// Function is an extension's function, as it is installed.
type Function struct {
	Object
	Proc *pgsig.Proc
}

// Operator is an extension's operator, as it is installed.
type Operator struct {
	Object
	Signature *pgsig.Operator
}

// Collation is a row of pg_collation.
type Collation struct {
	Object
	// Key is what Column.Collation calls it.
	Key string
	// Deterministic collations take only identical texts for equal.
	Deterministic bool
}

// Locale is as much of a collation's behaviour as is proven to be the same here.
type Locale struct {
	// Order is nil for that of bytes. Unordered is empty, or says why the order is not at hand.
	Order     pgtypes.Collation
	Unordered string
	// Casing is nil if it is not at hand.
	Casing pgtypes.Casing
	// Classes is set if letters, digits and spaces are those of the C library's locale with that Casing.
	Classes bool
}

// Computed returns the type that queries see a column of type t as, which is opaque only if it has to be.
func (u *Upstream) Computed(t pgtypes.Type) pgtypes.Type {
	if u == nil || !t.IsOpaque() {
		return t
	}
	if builtin := pgtypes.Of(t.OID); pgtypes.Supported(builtin) && !pgtypes.OwnOnly(builtin) {
		return builtin
	}
	for _, def := range u.Types {
		if def.OID == t.Def.OID {
			t.Def = def
		}
	}
	return t
}

// TypeOIDs lists the OIDs of Types and their arrays, in order.
func (u *Upstream) TypeOIDs() (oids []pgtypes.OID) {
	for _, def := range u.Types {
		oids = append(oids, def.OID, def.ArrayOID)
	}
	slices.Sort(oids)
	return oids
}

// CollationByKey finds a column's collation.
func (u *Upstream) CollationByKey(key string) (_ Collation, found bool) {
	// The key is the name, which may itself have dots, after any schema.
	for at := range len(key) {
		if u == nil || at > 0 && key[at-1] != '.' {
			continue
		}
		named := u.Collations[key[at:]]
		if i := slices.IndexFunc(named, func(c Collation) bool { return c.Key == key }); i >= 0 {
			return named[i], true
		}
	}
	return Collation{}, false
}

// FindCollation resolves a name, along path if schema is empty.
func (u *Upstream) FindCollation(schema, name string, path []string) (_ Collation, found bool) {
	for _, candidate := range searched(schema, path) {
		if at := slices.IndexFunc(u.Collations[name], func(c Collation) bool { return c.Schema == candidate }); at >= 0 {
			return u.Collations[name][at], true
		}
	}
	return Collation{}, false
}

// Visible lists the OIDs of the functions, operators and users' collations that have such names in one of some schemas.
func (u *Upstream) Visible(schemas, functions, operators, collations []string) (oids []pgtypes.OID) {
	note := func(o Object) {
		if o.OID >= FirstUserOID && slices.Contains(schemas, o.Schema) {
			oids = append(oids, o.OID)
		}
	}
	for _, name := range functions {
		for _, function := range u.Functions[name] {
			note(function.Object)
		}
	}
	for _, name := range operators {
		for _, operator := range u.Operators[name] {
			note(operator.Object)
		}
	}
	for _, name := range collations {
		for _, collation := range u.Collations[name] {
			note(collation.Object)
		}
	}
	slices.Sort(oids)
	return slices.Compact(oids)
}
