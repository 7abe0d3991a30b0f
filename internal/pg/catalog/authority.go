package catalog

import (
	"fmt"
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// Authority is who a session acts as, on a server that has its own roles.
type Authority struct {
	*Cluster
	// User is current_user, and SessionUser is session_user.
	User        *Role
	SessionUser pgtypes.OID
	// OwnerAlias is the session's name for OwnerRole.
	OwnerAlias string
	// DatabaseKey is that of the session's database.
	DatabaseKey string
}

// OwnerAuthority is that of the owner under some name, where there are no other roles.
func OwnerAuthority(alias string) *Authority {
	return Authority{Cluster: noRoles, SessionUser: OwnerRole, OwnerAlias: alias, DatabaseKey: FirstDatabase}.As(OwnerRole)
}

// As returns the authority with another current user.
func (a Authority) As(role pgtypes.OID) *Authority {
	a.User = a.Role(role)
	return &a
}

// Matters reports whether any privilege or policy can have an effect.
func (a *Authority) Matters() bool { return a.Created > 0 || !a.User.Superuser }

// Role works out what a role holds. One that has been dropped holds nothing.
func (a *Authority) Role(oid pgtypes.OID) *Role {
	account := a.Account(oid)
	if account == nil {
		return &Role{OID: oid, Name: a.NameOf(oid)}
	}
	return &Role{OID: oid, Name: a.NameOf(oid), Superuser: account.Superuser, Bypasses: account.Superuser || account.Bypasses, Holds: a.above(oid, true)}
}

// above lists a role and those that it is a member of, at any remove.
func (a *Authority) above(oid pgtypes.OID, onlyInherited bool) []pgtypes.OID {
	roles := []pgtypes.OID{oid}
	for i := 0; i < len(roles); i++ {
		if account := a.Account(roles[i]); account == nil || onlyInherited && !account.Inherit {
			continue
		}
		for _, m := range a.Memberships {
			if m.Member == roles[i] && !slices.Contains(roles, m.Role) {
				roles = append(roles, m.Role)
			}
		}
		if roles[i] == a.Database(a.DatabaseKey).Owner {
			roles = append(roles, DatabaseOwnerRole)
		}
	}
	return roles
}

// Belongs reports whether grants make one role a member of another. Unlike IsMember, it makes no exception for superusers.
func (a *Authority) Belongs(member, role pgtypes.OID) bool {
	return slices.Contains(a.above(member, false), role)
}

// IsMember reports whether one role may become another.
func (a *Authority) IsMember(member, role pgtypes.OID) bool {
	return a.Role(member).Superuser || a.Belongs(member, role)
}

// IsAdmin reports whether one role may give another members.
func (a *Authority) IsAdmin(member, role pgtypes.OID) bool {
	return a.Role(member).Superuser || slices.ContainsFunc(a.Memberships, func(m Membership) bool {
		return m.Admin && m.Role == role && a.Belongs(member, m.Member)
	})
}

// NameOf is a role's name, as pg_get_userbyid gives it.
func (a *Authority) NameOf(oid pgtypes.OID) string {
	if oid == OwnerRole {
		return a.OwnerAlias
	} else if account := a.Account(oid); account != nil {
		return account.Name
	}
	return fmt.Sprintf("unknown (OID=%d)", oid)
}

// Find resolves a role's name, or fails with 42704.
func (a *Authority) Find(name string) (pgtypes.OID, error) {
	if name == a.OwnerAlias {
		return OwnerRole, nil
	} else if account := a.AccountNamed(name); account != nil {
		return account.OID, nil
	}
	return 0, pgerr.New(codes.UndefinedObject, `role "%s" does not exist`, name)
}

// Securable is an object that has an owner and privileges.
type Securable struct {
	Protection
	Kind ObjectKind
	OID  pgtypes.OID
	// Noun and Name are for messages. The Name of a database is its key.
	Noun, Name string
}

// OfRelation returns a relation as such an object. A composite type's counts as a type.
func (c *Catalog) OfRelation(r *Relation) Securable {
	object := Securable{c.Protection(r.OID), OnTable, r.OID, r.Noun(), r.Name}
	switch r.Kind {
	case Sequence:
		object.Kind = OnSequence
	case Composite:
		object.Kind, object.Noun = OnType, "type"
	case Virtual:
		if object.Noun, object.ACL = string(Table), OnTable.InitialACL(OwnerRole); !slices.Contains(secretRelations, r.Name) {
			object.ACL = object.ACL.With(Grant{Grantee: PublicRole, Grantor: OwnerRole, Privileges: MaySelect})
		}
	}
	return object
}

// secretRelations are the system's that only superusers may read.
var secretRelations = []string{"pg_authid", "pg_shadow", "pg_statistic", "pg_user_mapping"}

// OfSchema is OfRelation for a schema.
func (c *Catalog) OfSchema(s *Schema) Securable {
	object := Securable{c.Protection(s.OID), OnSchema, s.OID, "schema", s.Name}
	if _, changed := c.protections[s.OID]; changed {
		return object
	}
	if s.OID == publicSchemaOID {
		object.Owner = DatabaseOwnerRole
	}
	if s.OID < FirstUserOID {
		object.ACL = OnSchema.InitialACL(object.Owner).With(Grant{Grantee: PublicRole, Grantor: object.Owner, Privileges: MayUse})
	}
	return object
}

// OfRoutine is OfRelation for a routine.
func (c *Catalog) OfRoutine(f *pgsig.Proc) Securable {
	object := Securable{c.Protection(f.OID), OnRoutine, f.OID, "function", f.Name}
	switch f.Kind {
	case pgsig.Procedure:
		object.Noun = "procedure"
	case pgsig.Aggregate:
		object.Noun = "aggregate"
	}
	return object
}

// OfType is OfRelation for a user's type.
func (c *Catalog) OfType(def *pgtypes.Def) Securable {
	oid := def.OID
	if def.RowType != 0 {
		oid = def.RowType - RowTypeOffset
	}
	object := Securable{c.Protection(oid), OnType, oid, "type", def.Name}
	if relation := c.Relation(oid); relation != nil && relation.Kind != Composite {
		object.ACL = nil // That is the table's, and not its row type's.
	}
	return object
}

// OfDatabase is OfRelation for a database.
func (c *Cluster) OfDatabase(key string) Securable {
	return Securable{Protection: c.Database(key), Kind: OnDatabase, Noun: "database", Name: key}
}

// Securables lists the user's objects.
func (c *Catalog) Securables() (all []Securable) {
	for _, schema := range c.Schemas() {
		all = append(all, c.OfSchema(schema))
	}
	for _, def := range c.Types() {
		all = append(all, c.OfType(def))
	}
	for _, relation := range c.Relations() {
		all = append(all, c.OfRelation(relation))
	}
	for _, f := range c.AllRoutines() {
		all = append(all, c.OfRoutine(f.Proc))
	}
	return all
}

// Grants are those in force on the object as a whole.
func (o Securable) Grants() ACL {
	if o.ACL == nil {
		return o.Kind.InitialACL(o.Owner)
	}
	return o.ACL
}

// Owns reports whether the role has the rights of an owner.
func (r *Role) Owns(owner pgtypes.OID) bool { return r.Superuser || slices.Contains(r.Holds, owner) }

// Held returns a role's privileges on the whole object, and those that it may pass on.
func (o Securable) Held(role *Role) (privileges, options Privileges) {
	all, _ := o.Kind.Privileges()
	if role.Superuser {
		return all, all
	}
	if privileges, options = o.Grants().Gives(role); role.Owns(o.Owner) {
		options = all
	}
	if role.Owns(readAllRole) {
		privileges |= all & o.Kind.implied(MaySelect)
	}
	if role.Owns(writeAllRole) {
		privileges |= all & o.Kind.implied(MayInsert|MayUpdate|MayDelete)
	}
	return privileges, options
}

// implied is what follows for a kind of object from having some privileges on all data.
func (k ObjectKind) implied(onData Privileges) Privileges {
	if k == OnSchema {
		return MayUse
	}
	return onData
}

// HeldOnColumn is Held for one column of a relation.
func (o Securable) HeldOnColumn(role *Role, num int16) (privileges, options Privileges) {
	privileges, options = o.Held(role)
	own, ownOptions := o.Columns[num].Gives(role)
	return privileges | own, options | ownOptions
}

// HeldOnAnyColumn is Held for what the role has on at least one column.
func (o Securable) HeldOnAnyColumn(role *Role) (privileges, options Privileges) {
	privileges, options = o.Held(role)
	for _, acl := range o.Columns {
		own, ownOptions := acl.Gives(role)
		privileges, options = privileges|own, options|ownOptions
	}
	return privileges, options
}

// Denied is the error for a privilege that is lacking.
func (o Securable) Denied() *pgerr.Error {
	return pgerr.New(codes.InsufficientPrivilege, "permission denied for %s %s", o.Noun, o.Name)
}

// Check fails unless the role has one of some privileges on the whole object.
func (o Securable) Check(role *Role, anyOf Privileges) error {
	if held, _ := o.Held(role); held&anyOf == 0 {
		return o.Denied()
	}
	return nil
}

// CheckColumns fails unless the role has a privilege on each of some columns or, given none, on any.
func (o Securable) CheckColumns(role *Role, privilege Privileges, nums []int16) error {
	held, _ := o.HeldOnAnyColumn(role)
	for _, num := range nums {
		own, _ := o.HeldOnColumn(role, num)
		held &= own
	}
	if held&privilege == 0 {
		return o.Denied()
	}
	return nil
}

// CheckOwner fails unless the role has the rights of the object's owner.
func (o Securable) CheckOwner(role *Role) error {
	if !role.Owns(o.Owner) {
		return pgerr.New(codes.InsufficientPrivilege, "must be owner of %s %s", o.Noun, o.Name)
	}
	return nil
}

// MayUseSchema reports whether a role may look names up in a schema. One that does not exist has none to hide.
func (c *Catalog) MayUseSchema(role *Role, name string) bool {
	if role.Superuser {
		return true
	}
	schema := c.Schema(name)
	return schema == nil || schema.Name == c.Temp || c.OfSchema(schema).Check(role, MayUse) == nil
}

// ColumnNums lists those of all the relation's columns.
func (r *Relation) ColumnNums() []int16 {
	nums := make([]int16, len(r.Columns))
	for i, column := range r.Columns {
		nums[i] = column.Num
	}
	return nums
}
