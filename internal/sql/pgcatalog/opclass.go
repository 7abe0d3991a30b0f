package pgcatalog

import (
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// OpClass is an operator class: the way in which an index method treats a type.
type OpClass struct {
	OID pgtypes.OID
	// Default is set if an index on the type gets this class without naming it.
	Default bool
}

// FindOpClass resolves the operator class of an index key, which is the type's default if name is empty.
func FindOpClass(method, name string, t pgtypes.Type) (OpClass, error) {
	methodOID := builtinNamed("pg_am", method)
	var named builtinRow
	var standard pgtypes.OID
	bestFit := noFit
	for class := range builtinRows("pg_opclass") {
		if class.oid("opcmethod") != methodOID {
			continue
		}
		if fit := fitOf(t, class.oid("opcintype")); class.get("opcdefault").Bool() && fit > bestFit {
			standard, bestFit = class.oid("oid"), fit
		}
		if class.get("opcname").Text() == name {
			named = class
		}
	}
	switch {
	case name == "" && standard == 0:
		return OpClass{}, pgerr.New(codes.UndefinedObject, `data type %s has no default operator class for access method "%s"`, t, method).
			WithHint("You must specify an operator class for the index or define a default operator class for the data type.")
	case name == "":
		return OpClass{standard, true}, nil
	case named.values == nil:
		return OpClass{}, pgerr.New(codes.UndefinedObject, `operator class "%s" does not exist for access method "%s"`, name, method)
	case fitOf(t, named.oid("opcintype")) == noFit:
		return OpClass{}, pgerr.New(codes.DatatypeMismatch, `operator class "%s" does not accept data type %s`, name, t)
	}
	return OpClass{named.oid("oid"), named.oid("oid") == standard}, nil
}

// fit is how well a class suits a type.
type fit int

const (
	noFit fit = iota
	compatible
	preferred
	exact
)

func fitOf(t pgtypes.Type, input pgtypes.OID) fit {
	const anyArrayOID, anyEnumOID = 2277, 3500
	cast, found := pgsig.FindCast(t.OID, input)
	switch _, isPreferred := pgtypes.Of(input).Category(); {
	case t.OID == input:
		return exact
	case found && cast.Binary && cast.Context == pgsig.Implicit && isPreferred:
		return preferred
	case found && cast.Binary && cast.Context == pgsig.Implicit, input == anyArrayOID && t.IsArray(), input == anyEnumOID && t.IsEnum():
		return compatible
	}
	return noFit
}
