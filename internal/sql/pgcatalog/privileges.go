package pgcatalog

import (
	"slices"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// privilegeTest is one of the has_..._privilege functions. Their arguments are a role, which may be left out,
// those that name an object, and a list of privileges.
type privilegeTest struct {
	objectArgs int
	kind       catalog.ObjectKind
	valid      catalog.Privileges
	// regType is the type of the object's name. It is zero where the object is not in the database.
	regType pgtypes.OID
}

func init() {
	of := func(kind catalog.ObjectKind, regType pgtypes.OID) privilegeTest {
		all, _ := kind.Privileges()
		return privilegeTest{1, kind, all, regType}
	}
	for name, test := range map[string]privilegeTest{
		"has_table_privilege":      of(catalog.OnTable, pgtypes.RegClassOID),
		"has_any_column_privilege": {1, catalog.OnTable, catalog.ColumnPrivileges, pgtypes.RegClassOID},
		"has_column_privilege":     {2, catalog.OnTable, catalog.ColumnPrivileges, pgtypes.RegClassOID},
		"has_sequence_privilege":   of(catalog.OnSequence, pgtypes.RegClassOID),
		"has_schema_privilege":     of(catalog.OnSchema, pgtypes.RegNamespaceOID),
		"has_type_privilege":       of(catalog.OnType, pgtypes.RegTypeOID),
		"has_function_privilege":   of(catalog.OnRoutine, pgtypes.RegProcedureOID),
		"has_database_privilege":   of(catalog.OnDatabase, 0),
		"has_language_privilege":   of(catalog.OnType, 0),
		"has_tablespace_privilege": {1, catalog.OnSchema, catalog.MayCreate, 0},
	} {
		register(test.holds, name)
	}
	register(defaultACL, "acldefault")
	register(rowSecurityActive, "row_security_active")
}

const withGrantOption = " WITH GRANT OPTION"

func unknownPrivilege(written string) error {
	return pgerr.New(codes.InvalidParameterValue, `unrecognized privilege type: "%s"`, strings.TrimSpace(written))
}

func (test privilegeTest) holds(in invocation) (pgtypes.Value, error) {
	at, role := len(in.args)-1-test.objectArgs, in.Authority.User
	if at > 0 && in.isNamed(0) && in.args[0].Text() == "public" {
		role = &catalog.Role{}
	} else if at > 0 {
		oid, err := in.role(0)
		if role = in.Authority.Role(oid); err != nil {
			return pgtypes.Null, err
		}
	}
	asked, askedOptions, err := test.parse(in.args[len(in.args)-1].Text())
	if err != nil {
		return pgtypes.Null, err
	}
	object, relation, err := test.find(in, at)
	if object == nil || err != nil {
		return pgtypes.Null, err
	}
	held, options := object.Held(role)
	switch {
	case test.objectArgs == 2 && in.isNamed(at+1):
		column, err := columnNamed(relation, in.args[at+1].Text())
		if err != nil {
			return pgtypes.Null, err
		}
		held, options = object.HeldOnColumn(role, column.Num)
	case test.objectArgs == 2:
		num := int16(in.args[at+1].Int())
		if held, options = object.HeldOnColumn(role, num); num >= 0 && relation.Column(num) == nil {
			return pgtypes.Null, nil
		}
	case test.valid == catalog.ColumnPrivileges:
		held, options = object.HeldOnAnyColumn(role)
	}
	if relation != nil && (relation.Followed || isHistory(relation.OID)) { // Nobody can write to what is not stored here.
		held &= catalog.MaySelect
	}
	return flag(held&asked != 0 || options&askedOptions != 0), nil
}

// find returns nil for an OID that no object has. The relation is nil for other kinds.
func (test privilegeTest) find(in invocation, at int) (*catalog.Securable, *catalog.Relation, error) {
	builtin := &catalog.Securable{Kind: test.kind, Protection: catalog.Protection{Owner: catalog.OwnerRole}}
	if test.kind == catalog.OnDatabase {
		return in.database(at)
	} else if test.regType == 0 {
		return builtin, nil, nil
	}
	if test.regType == pgtypes.RegNamespaceOID && in.isNamed(at) {
		// Unlike the other names, a schema's is taken as it is.
		in.args = slices.Clone(in.args)
		in.args[at] = text(pgtypes.QuoteIdent(in.args[at].Text()))
	}
	oid, err := in.object(at, test.regType)
	if err != nil || in.ObjectName(test.regType, oid) == "" {
		return nil, nil, err
	}
	switch test.kind {
	case catalog.OnSchema:
		return new(schemaRights(in.Catalog, in.Schema(oid))), nil, nil
	case catalog.OnRoutine:
		builtin.Protection = in.Catalog.Protection(oid)
	case catalog.OnType:
		if t, _ := in.Catalog.TypeOf(oid); t.Named() != nil {
			return new(in.Catalog.OfType(t.Named())), nil, nil
		}
	default:
		relation, _ := in.Class(oid)
		if test.kind == catalog.OnSequence && relation.Kind != catalog.Sequence {
			return nil, nil, pgerr.New(codes.WrongObjectType, `"%s" is not a sequence`, relation.Name)
		}
		return new(relationRights(in.Catalog, relation)), relation, nil
	}
	return builtin, nil, nil
}

func (in invocation) database(at int) (*catalog.Securable, *catalog.Relation, error) {
	session, name := in.call.Session, in.args[at].Text()
	if !in.isNamed(at) {
		names := (&listing{session: session}).databaseNames()
		found := slices.IndexFunc(names, func(name string) bool { return DatabaseOID(name) == in.oid(at) })
		if found < 0 {
			return nil, nil, nil
		}
		name = names[found]
	}
	key, exists := databaseKey(session, name)
	if !exists && !strings.HasPrefix(name, "template") {
		return nil, nil, pgerr.New(codes.InvalidCatalogName, `database "%s" does not exist`, name)
	}
	return new(in.Authority.OfDatabase(key)), nil, nil
}

// relationRights is OfRelation, by which a table's history has the table's own.
func relationRights(c *catalog.Catalog, relation *catalog.Relation) catalog.Securable {
	if table := c.Relation(relation.OID - historyOffset); isHistory(relation.OID) && table != nil {
		return c.OfRelation(table)
	}
	return c.OfRelation(relation)
}

// schemaRights is the same for a schema.
func schemaRights(c *catalog.Catalog, schema *catalog.Schema) catalog.Securable {
	if name, isHistory := catalog.SchemaOfHistory(schema.Name); isHistory && c.Schema(name) != nil {
		return c.OfSchema(c.Schema(name))
	}
	return c.OfSchema(schema)
}

func (test privilegeTest) parse(list string) (asked, options catalog.Privileges, err error) {
	for written := range strings.SplitSeq(list, ",") {
		name, passesOn := strings.CutSuffix(strings.ToUpper(strings.TrimSpace(written)), withGrantOption)
		switch privilege := catalog.PrivilegeNamed(name) & test.valid; {
		case privilege == 0:
			return 0, 0, unknownPrivilege(written)
		case passesOn:
			options |= privilege
		default:
			asked |= privilege
		}
	}
	return asked, options, nil
}

func rowSecurityActive(in invocation) (pgtypes.Value, error) {
	oid, err := in.object(0, pgtypes.RegClassOID)
	return flag(in.Catalog.Protection(oid).Restricts(in.Authority.User)), err
}

// defaultRights gives, by the letter of a kind of object, the rights that its owner and that everyone start with.
var defaultRights = map[string]struct{ owner, public string }{
	"r": {"arwdDxt", ""}, "s": {"rwU", ""}, "d": {"CTc", "Tc"}, "f": {"X", "X"}, "l": {"U", "U"}, "L": {"rw", ""},
	"n": {"UC", ""}, "p": {"sA", ""}, "t": {"C", ""}, "F": {"U", ""}, "S": {"U", ""}, "T": {"U", "U"}, "c": {},
}

func defaultACL(in invocation) (pgtypes.Value, error) {
	rights, known := defaultRights[in.args[0].Text()]
	if !known {
		return pgtypes.Null, pgerr.New(codes.Internal, "unrecognized object type abbreviation: %s", in.args[0].Text())
	}
	role := roleInACL(in.Authority, in.oid(1))
	var items []pgtypes.Value
	if rights.public != "" {
		items = append(items, text("="+rights.public+"/"+role))
	}
	if rights.owner != "" {
		items = append(items, text(role+"="+rights.owner+"/"+role))
	}
	return pgtypes.ArrayValue(in.call.Result, items), nil
}
