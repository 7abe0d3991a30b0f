package ddl

import (
	"maps"
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/depend"
)

func (r *runner) alterOwner(stmt *pg.AlterOwnerStmt) error {
	switch name := objectName(stmt.Object); {
	case stmt.ObjectType == pg.ObjectType_OBJECT_DATABASE:
		return r.alterDatabaseOwner(name[0], stmt.Newowner)
	case stmt.ObjectType == pg.ObjectType_OBJECT_SCHEMA:
		schema, err := r.ownSchema(name[0])
		if err == nil {
			err = r.checkDatabase(catalog.MayCreate)
		}
		if err != nil {
			return err
		}
		return r.changeOwner(r.cat.OfSchema(schema), "", stmt.Newowner)
	case objectKinds[stmt.ObjectType] == catalog.OnType:
		def, err := r.findTypeAs(name, stmt.ObjectType)
		if err != nil {
			return err
		}
		return r.changeOwner(r.cat.OfType(def), def.Schema, stmt.Newowner)
	case isRoutineKind(stmt.ObjectType):
		f, err := r.openRoutine(stmt.ObjectType, stmt.Object.GetObjectWithArgs())
		if err != nil {
			return err
		}
		return r.changeOwner(r.cat.OfRoutine(f.Proc), f.Schema, stmt.Newowner)
	default:
		return r.absentObject(stmt.ObjectType, name)
	}
}

func (r *runner) alterDatabaseOwner(name string, to *pg.RoleSpec) error {
	database, err := r.findDatabase(name)
	switch {
	case err != nil && r.takesAnyRole(): // A dump names the database that it came from.
		return nil
	case err != nil:
		return err
	case !r.who.User.Owns(database.Owner):
		return denied("must be owner of database %s", name)
	case !r.self().Superuser && !r.self().CreateDB:
		return denied("permission denied to change owner of database")
	}
	return r.changeOwner(database, "", to)
}

// alterRelationOwner runs OWNER TO in ALTER TABLE.
func (r *runner) alterRelationOwner(target class, to *pg.RoleSpec) error {
	object := r.cat.OfRelation(target.Relation)
	switch owner, err := r.role(to); {
	case err != nil || owner == object.Owner:
	case target.index != nil:
		r.warn(codes.WrongObjectType, `cannot change owner of index "%s"`, target.name())
		return nil
	case target.Sequence != nil && target.Sequence.OwnerTable != 0:
		return pgerr.New(codes.FeatureNotSupported, `cannot change owner of sequence "%s"`, target.Name).
			WithDetail(`Sequence "%s" is linked to table "%s".`, target.Name, r.cat.Relation(target.Sequence.OwnerTable).Name)
	}
	return r.changeOwner(object, target.Schema, to)
}

// changeOwner gives away an object that the user owns. home is its schema, if it has one.
func (r *runner) changeOwner(object catalog.Securable, home string, to *pg.RoleSpec) error {
	owner, err := r.role(to)
	switch {
	case err != nil && r.takesAnyRole(), err == nil && owner == object.Owner:
		return nil
	case err != nil:
		return err
	}
	if err := r.checkMember(owner); err != nil {
		return err
	}
	if schema := r.cat.Schema(home); schema != nil && !r.who.User.Superuser && home != r.cat.Temp {
		if err := r.cat.OfSchema(schema).Check(r.who.Role(owner), catalog.MayCreate); err != nil {
			return err
		}
	}
	r.handOver(object, owner)
	return nil
}

func (r *runner) handOver(object catalog.Securable, owner pgtypes.OID) {
	object.Protection = object.Clone()
	for num, acl := range object.Columns {
		object.Columns[num] = acl.HandedOver(object.Owner, owner)
	}
	object.ACL, object.Owner = object.ACL.HandedOver(object.Owner, owner), owner
	r.protect(object)
}

// securables lists the database's objects, and the databases that have been given away or granted on.
func (r *runner) securables() []catalog.Securable {
	all := r.cat.Securables()
	for _, key := range slices.Sorted(maps.Keys(r.who.Databases)) {
		all = append(all, r.who.OfDatabase(key))
	}
	return all
}

// ownersNamed resolves the roles after OWNED BY.
func (r *runner) ownersNamed(nodes []*pg.Node, verb string) ([]pgtypes.OID, error) {
	roles, err := r.roles(nodes)
	for _, role := range roles {
		if !r.who.User.Owns(role) {
			return nil, denied("permission denied to %s objects", verb)
		} else if role < catalog.FirstUserOID {
			return nil, pgerr.New(codes.DependentObjectsStillExist, "cannot %s objects owned by role %s because they are required by the database system", verb, r.who.NameOf(role))
		}
	}
	return roles, err
}

func (r *runner) reassignOwned(stmt *pg.ReassignOwnedStmt) error {
	old, err := r.ownersNamed(stmt.Roles, "reassign")
	if err != nil {
		return err
	}
	owner, err := r.role(stmt.Newrole)
	if err != nil {
		return err
	} else if !r.who.User.Owns(owner) {
		return denied("permission denied to reassign objects")
	}
	for _, object := range r.securables() {
		if slices.Contains(old, object.Owner) {
			r.handOver(object, owner)
		}
	}
	return nil
}

func (r *runner) dropOwned(stmt *pg.DropOwnedStmt) error {
	roles, err := r.ownersNamed(stmt.Roles, "drop")
	if err != nil {
		return err
	}
	var doomed []depend.Object
	for _, object := range r.securables() {
		switch owned := slices.Contains(roles, object.Owner); {
		case owned && object.Kind != catalog.OnDatabase:
			doomed = append(doomed, r.dependent(object))
		case !owned && slices.ContainsFunc(roles, func(role pgtypes.OID) bool { return usesBy(object, role) != nil }):
			r.protect(r.withoutRoles(object, roles))
		}
	}
	for _, d := range r.cat.DefaultACLs {
		if d.ACL = r.withoutGrantees(d.ACL, d.Role, d.Role, roles); slices.Contains(roles, d.Role) {
			d.ACL = unchanged(d)
		}
		r.putDefault(d)
	}
	return r.dropObjects(stmt.Behavior, doomed...)
}

func (r *runner) dependent(object catalog.Securable) depend.Object {
	switch {
	case object.Kind == catalog.OnSchema:
		return depend.Schema(object.OID)
	case object.Kind == catalog.OnRoutine:
		return depend.Routine(object.OID)
	case r.cat.Relation(object.OID) != nil:
		return depend.Relation(object.OID)
	}
	return depend.Type(object.OID)
}

// withoutRoles takes some roles out of an object's grants and policies. A policy that was only for them goes.
func (r *runner) withoutRoles(object catalog.Securable, roles []pgtypes.OID) catalog.Securable {
	all, _ := object.Kind.Privileges()
	grantor, _ := r.bestGrantor(object.Owner, object.Grants(), all)
	object.Protection = object.Clone()
	object.ACL = r.withoutGrantees(object.ACL, object.Owner, grantor, roles)
	for num, acl := range object.Columns {
		if object.Columns[num] = r.withoutGrantees(acl, object.Owner, grantor, roles); len(object.Columns[num]) == 0 {
			delete(object.Columns, num)
		}
	}
	object.Policies = slices.DeleteFunc(object.Policies, func(policy *catalog.Policy) bool {
		policy.Roles = slices.DeleteFunc(slices.Clone(policy.Roles), func(role pgtypes.OID) bool { return slices.Contains(roles, role) })
		return len(policy.Roles) == 0
	})
	return object
}

// withoutGrantees revokes all that one grantor has given to some roles.
func (r *runner) withoutGrantees(acl catalog.ACL, owner, grantor pgtypes.OID, roles []pgtypes.OID) catalog.ACL {
	for _, grant := range slices.Clone(acl) {
		if grant.Grantor == grantor && slices.Contains(roles, grant.Grantee) {
			acl, _ = r.revoke(acl, owner, grant)
		}
	}
	return acl
}
