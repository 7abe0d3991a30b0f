package pgcatalog

import (
	"slices"
	"sync"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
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

func init() { listers["pg_opclass"] = (*listing).opClasses }

var builtinOpClasses = sync.OnceValue(func() (classes []catalog.OpClass) {
	for row := range builtinRows("pg_opclass") {
		classes = append(classes, catalog.OpClass{OpClass: pgsig.OpClass{
			OID: row.oid("oid"), Method: row.oid("opcmethod"), Name: row.get("opcname").Text(), Input: row.oid("opcintype"), Default: row.get("opcdefault").Bool(),
		}})
	}
	return classes
})

func (l *listing) opClasses() {
	for class := range l.Catalog.OpClasses() {
		input := pgtypes.Of(class.Input)
		if def := l.Catalog.ContribType(input.Scalar().OID); def != nil && input.IsArray() {
			input.OID = def.ArrayOID
		} else if def != nil {
			input.OID = def.OID
		}
		l.add(cells{
			"oid": number(class.OID), "opcmethod": number(class.Method), "opcname": text(class.Name), "opcnamespace": l.schemaOID(class.Schema),
			"opcowner": owner, "opcintype": number(input.OID), "opcdefault": flag(class.Default),
		})
	}
}

// FindOpClass resolves the operator class of an index key, which is the type's default if name is empty.
func FindOpClass(c *catalog.Catalog, method, name string, t pgtypes.Type) (OpClass, error) {
	methodOID := builtinNamed("pg_am", method)
	var named catalog.OpClass
	var standard pgtypes.OID
	bestFit := noFit
	for _, class := range slices.AppendSeq(slices.Clip(builtinOpClasses()), c.OpClasses()) {
		if class.Method != methodOID {
			continue
		}
		if fit := fitOf(t, class.Input); class.Default && fit > bestFit {
			standard, bestFit = class.OID, fit
		}
		if class.Name == name {
			named = class
		}
	}
	switch {
	case name == "" && standard == 0:
		return OpClass{}, pgerr.New(codes.UndefinedObject, `data type %s has no default operator class for access method "%s"`, t, method).
			WithHint("You must specify an operator class for the index or define a default operator class for the data type.")
	case name == "":
		return OpClass{standard, true}, nil
	case named.OID == 0:
		return OpClass{}, pgerr.New(codes.UndefinedObject, `operator class "%s" does not exist for access method "%s"`, name, method)
	case fitOf(t, named.Input) == noFit:
		return OpClass{}, pgerr.New(codes.DatatypeMismatch, `operator class "%s" does not accept data type %s`, name, t)
	}
	return OpClass{named.OID, named.OID == standard}, nil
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
	const anyArrayOID, anyEnumOID, anyRangeOID, anyMultirangeOID = 2277, 3500, 3831, 4537
	cast, found := pgsig.FindCast(t.Standard(), input)
	_, isRange := t.Subtype()
	_, isMultirange := t.MemberRange()
	switch _, isPreferred := pgtypes.Of(input).Category(); {
	case t.Standard() == input:
		return exact
	case found && cast.Binary && cast.Context == pgsig.Implicit && isPreferred:
		return preferred
	case found && cast.Binary && cast.Context == pgsig.Implicit, input == anyArrayOID && t.IsArray(), input == anyEnumOID && t.IsEnum(),
		input == anyRangeOID && isRange, input == anyMultirangeOID && isMultirange:
		return compatible
	}
	return noFit
}
