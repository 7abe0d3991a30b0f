package pgcatalog

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// The session's role owns every object. It can do anything but write to what is not stored here.

var (
	tablePrivileges  = []string{"INSERT", "SELECT", "UPDATE", "DELETE", "TRUNCATE", "REFERENCES", "TRIGGER"}
	columnPrivileges = []string{"INSERT", "SELECT", "UPDATE", "REFERENCES"}
)

// privilegeTest is one of the has_..._privilege functions. Their arguments are a role, which may be left out,
// those that name an object, and a list of privileges.
type privilegeTest struct {
	objectArgs int
	// regType is the type of the object's name. It is zero where the object is not looked up.
	regType    pgtypes.OID
	privileges []string
}

func init() {
	for name, test := range map[string]privilegeTest{
		"has_table_privilege":      {1, pgtypes.RegClassOID, tablePrivileges},
		"has_any_column_privilege": {1, pgtypes.RegClassOID, columnPrivileges},
		"has_column_privilege":     {2, pgtypes.RegClassOID, columnPrivileges},
		"has_sequence_privilege":   {1, pgtypes.RegClassOID, []string{"USAGE", "SELECT", "UPDATE"}},
		"has_schema_privilege":     {1, pgtypes.RegNamespaceOID, []string{"USAGE", "CREATE"}},
		"has_type_privilege":       {1, pgtypes.RegTypeOID, []string{"USAGE"}},
		"has_function_privilege":   {1, pgtypes.RegProcedureOID, []string{"EXECUTE"}},
		"has_database_privilege":   {1, 0, []string{"CREATE", "CONNECT", "TEMPORARY", "TEMP"}},
		"has_language_privilege":   {1, 0, []string{"USAGE"}},
		"has_tablespace_privilege": {1, 0, []string{"CREATE"}},
		"pg_has_role":              {1, 0, []string{"USAGE", "MEMBER"}},
	} {
		register(test.holds, name)
	}
	register(defaultACL, "acldefault")
}

func (test privilegeTest) holds(in invocation) (pgtypes.Value, error) {
	at := len(in.args) - 1 - test.objectArgs
	if role := in.args[0].Text(); at > 0 && in.isNamed(0) && !slices.Contains([]string{in.User, databaseOwner, "public"}, role) {
		return pgtypes.Null, pgerr.New(codes.UndefinedObject, `role "%s" does not exist`, role)
	}
	asked, err := test.parse(in.args[len(in.args)-1].Text())
	if err != nil || test.regType == 0 {
		return yes, err
	}
	if test.regType == pgtypes.RegNamespaceOID && in.isNamed(at) {
		// Unlike the other names, a schema's is taken as it is.
		in.args = slices.Clone(in.args)
		in.args[at] = text(pgtypes.QuoteIdent(in.args[at].Text()))
	}
	oid, err := in.object(at, test.regType)
	if err != nil || in.ObjectName(test.regType, oid) == "" {
		return pgtypes.Null, err
	}
	relation, _ := in.Class(oid)
	switch {
	case test.regType != pgtypes.RegClassOID:
		return yes, nil
	case test.objectArgs == 1:
	case in.isNamed(at + 1):
		_, err = columnNamed(relation, in.args[at+1].Text())
	case in.args[at+1].Int() >= 0 && relation.Column(int16(in.args[at+1].Int())) == nil:
		return pgtypes.Null, nil
	}
	return flag(!relation.Followed && !isHistory(oid) || slices.Contains(asked, "SELECT")), err
}

func (test privilegeTest) parse(list string) ([]string, error) {
	var asked []string
	for written := range strings.SplitSeq(list, ",") {
		written = strings.TrimSpace(written)
		privilege := strings.TrimSuffix(strings.TrimSuffix(strings.ToUpper(written), " WITH GRANT OPTION"), " WITH ADMIN OPTION")
		if !slices.Contains(test.privileges, privilege) {
			return nil, pgerr.New(codes.InvalidParameterValue, `unrecognized privilege type: "%s"`, written)
		}
		asked = append(asked, privilege)
	}
	return asked, nil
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
	role := cmp.Or(objectNames{in.Names}.ObjectName(pgtypes.RegRoleOID, in.oid(1)), fmt.Sprint(in.oid(1)))
	var items []pgtypes.Value
	if rights.public != "" {
		items = append(items, text("="+rights.public+"/"+role))
	}
	if rights.owner != "" {
		items = append(items, text(role+"="+rights.owner+"/"+role))
	}
	return pgtypes.ArrayValue(in.call.Result, items), nil
}
