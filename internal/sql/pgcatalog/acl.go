package pgcatalog

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func init() {
	maps.Copy(listers, map[string]func(*listing){
		"pg_default_acl": (*listing).defaultACLs, "pg_init_privs": (*listing).initialPrivileges,
		"table_privileges": (*listing).tablePrivileges, "role_table_grants": (*listing).tablePrivileges,
		"column_privileges": (*listing).columnPrivileges, "role_column_grants": (*listing).columnPrivileges,
		"routine_privileges": (*listing).routinePrivileges, "role_routine_grants": (*listing).routinePrivileges,
		"usage_privileges": (*listing).usagePrivileges, "role_usage_grants": (*listing).usagePrivileges,
	})
	pgfunc.RegisterSessionSet("aclexplode(_aclitem)", explodeACL)
}

var plainRoleName = regexp.MustCompile(`^\w*$`)

func roleInACL(who *catalog.Authority, role pgtypes.OID) string {
	switch name := who.NameOf(role); {
	case role == catalog.PublicRole:
		return ""
	case who.Account(role) == nil:
		return fmt.Sprint(role)
	case plainRoleName.MatchString(name):
		return name
	default:
		return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
	}
}

// acl is NULL for one that has never been changed.
func (l *listing) acl(acl catalog.ACL) pgtypes.Value {
	if acl != nil && len(acl) == 0 {
		return text("{}")
	}
	items := make([]string, len(acl))
	for i, g := range acl {
		items[i] = roleInACL(l.Authority, g.Grantee) + "=" + g.Letters() + "/" + roleInACL(l.Authority, g.Grantor)
	}
	return textArray(items)
}

// owned makes an object's columns for its owner and its grants, whose names start with a prefix.
func (l *listing) owned(prefix string, p catalog.Protection) cells {
	return cells{prefix + "owner": number(p.Owner), prefix + "acl": l.acl(p.ACL)}
}

var aclItem = regexp.MustCompile(`^((?:"(?:[^"]|"")*")|[^=]*)=([^/]*)/(.*)$`)

var privilegeLetters = map[rune]string{
	'a': "INSERT", 'r': "SELECT", 'w': "UPDATE", 'd': "DELETE", 'D': "TRUNCATE", 'x': "REFERENCES", 't': "TRIGGER",
	'X': "EXECUTE", 'U': "USAGE", 'C': "CREATE", 'T': "TEMPORARY", 'c': "CONNECT", 's': "SET", 'A': "ALTER SYSTEM",
}

// explodeACL lists an ACL's grantors, grantees and privileges. Each item reads grantee=letters/grantor.
func explodeACL(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Rows, error) {
	who := authorityOf(call.Session)
	array, err := pgtypes.UnpackArray(call.Args[0], args[0])
	role := func(name string) pgtypes.Value {
		if len(name) > 1 && name[0] == '"' {
			name = strings.ReplaceAll(name[1:len(name)-1], `""`, `"`)
		}
		oid, missing := who.Find(name)
		if name != "" {
			err = cmp.Or(err, missing)
		}
		return number(oid)
	}
	var rows [][]pgtypes.Value
	for _, item := range array.Elems {
		parts := aclItem.FindStringSubmatch(item.Text())
		if parts == nil {
			return nil, pgerr.New(codes.InvalidTextRepresentation, `invalid input syntax for type aclitem: "%s"`, item.Text())
		}
		for _, letter := range strings.ReplaceAll(parts[2], "*", "") {
			rows = append(rows, []pgtypes.Value{role(parts[3]), role(parts[1]), text(privilegeLetters[letter]), flag(strings.Contains(parts[2], string(letter)+"*"))})
		}
	}
	return pgtypes.RowsOf(rows...), err
}

func (l *listing) defaultACLs() {
	for _, d := range l.Catalog.DefaultACLs {
		kind := string(d.Kind)
		if d.Kind == catalog.OnSequence {
			kind = "S"
		}
		l.add(cells{"oid": number(d.OID), "defaclrole": number(d.Role), "defaclnamespace": number(d.Schema), "defaclobjtype": text(kind), "defaclacl": l.acl(d.ACL)})
	}
}

// initialPrivileges tells pg_dump which grants it need not write.
func (l *listing) initialPrivileges() {
	fresh := catalog.Empty()
	for _, schema := range l.allSchemas() {
		if schema.OID < catalog.FirstUserOID {
			l.add(cells{
				"objoid": number(schema.OID), "classoid": address{class: "pg_namespace"}.classOID(), "privtype": text("i"), "initprivs": l.acl(fresh.OfSchema(schema).ACL),
			})
		}
	}
}

// addGrants adds a row for each of some privileges in a list that the user has a part in. A role_ view leaves out what it has only as PUBLIC.
func (l *listing) addGrants(object catalog.Securable, acl catalog.ACL, listed catalog.Privileges, about ...cells) {
	user := l.Authority.User
	for _, g := range acl {
		grantee, isPublic := l.roleName(g.Grantee), g.Grantee == catalog.PublicRole
		if isPublic {
			grantee = text("PUBLIC")
		}
		if !user.Owns(g.Grantor) && !user.Owns(g.Grantee) && (!isPublic || strings.HasPrefix(l.relation.Name, "role_")) {
			continue
		}
		for privilege, name := range (g.Privileges & listed).Each() {
			l.add(append(about, cells{
				"grantor": l.roleName(g.Grantor), "grantee": grantee, "privilege_type": text(name), "with_hierarchy": yesOrNo(privilege == catalog.MaySelect),
				"is_grantable": yesOrNo(g.Options&privilege != 0 || !isPublic && l.Authority.Role(g.Grantee).Owns(object.Owner)),
			})...)
		}
	}
}

const everyPrivilege = ^catalog.Privileges(0)

func (l *listing) tablePrivileges() {
	for _, relation := range slices.DeleteFunc(l.relations(catalog.Table, catalog.View), (*catalog.Relation).IsMaterialized) {
		object := relationRights(l.Catalog, relation)
		l.addGrants(object, object.Grants(), everyPrivilege, l.table(relation))
	}
}

func (l *listing) columnPrivileges() {
	for _, relation := range slices.DeleteFunc(l.relations(catalog.Table, catalog.View), (*catalog.Relation).IsMaterialized) {
		object := relationRights(l.Catalog, relation)
		for _, column := range relation.Columns {
			acl := object.Grants()
			for _, g := range object.Columns[column.Num] {
				acl = acl.With(g)
			}
			l.addGrants(object, acl, catalog.ColumnPrivileges, l.table(relation), cells{"column_name": text(column.Name)})
		}
	}
}

func (l *listing) routinePrivileges() {
	for _, f := range l.Catalog.AllRoutines() {
		object := l.Catalog.OfRoutine(f.Proc)
		l.addGrants(object, object.Grants(), everyPrivilege, l.specific(f), l.named("routine", f.Schema, f.Name))
	}
}

func (l *listing) usagePrivileges() {
	for _, sequence := range l.relations(catalog.Sequence) {
		object := l.Catalog.OfRelation(sequence)
		l.addGrants(object, object.Grants(), catalog.MayUse, l.named("object", sequence.Schema, sequence.Name), cells{"object_type": text("SEQUENCE")})
	}
	for _, domain := range l.Catalog.Domains() {
		object := l.Catalog.OfType(domain)
		l.addGrants(object, object.Grants(), catalog.MayUse, l.named("object", domain.Schema, domain.Name), cells{"object_type": text("DOMAIN")})
	}
}

// isHidden reports whether information_schema leaves an object out, as it does those that the user has no privilege on.
func (l *listing) isHidden(object catalog.Securable) bool {
	held, _ := object.HeldOnAnyColumn(l.Authority.User)
	return l.relation.Schema == informationSchema && held == 0 && !l.Authority.User.Owns(object.Owner)
}

// hidesColumn is isHidden for one column.
func (l *listing) hidesColumn(relation *catalog.Relation, column *catalog.Column) bool {
	object := relationRights(l.Catalog, relation)
	held, _ := object.HeldOnColumn(l.Authority.User, column.Num)
	return held&catalog.ColumnPrivileges == 0 && !l.Authority.User.Owns(object.Owner)
}
