package ddl

import (
	"cmp"
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/bind"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// Server is a frame's session that has roles, and perhaps other databases. One that is not is the owner's, on a lone database.
type Server interface {
	// DatabaseKey finds a database's key in the catalog.Cluster.
	DatabaseKey(name string) (key string, exists bool)
	// OtherCatalogs are those of the other databases, by name.
	OtherCatalogs() map[string]*catalog.Catalog
	// Confine makes a role the current user until restore, and lets its routines leave nothing behind for the session's own.
	Confine(role pgtypes.OID) (restore func())
	Binder() bind.Context
}

// ChangesCluster reports whether a statement may change what all databases share. Its Result then has that.
func ChangesCluster(node *pg.Node) bool {
	const database = pg.ObjectType_OBJECT_DATABASE
	return ChangesRoles(node) || node.GetReassignOwnedStmt() != nil || node.GetDropOwnedStmt() != nil ||
		node.GetGrantStmt().GetObjtype() == database || node.GetAlterOwnerStmt().GetObjectType() == database
}

// ChangesRoles reports whether it changes who can log in, or as what.
func ChangesRoles(node *pg.Node) bool {
	switch node.GetNode().(type) {
	case *pg.Node_CreateRoleStmt, *pg.Node_AlterRoleStmt, *pg.Node_AlterRoleSetStmt, *pg.Node_DropRoleStmt, *pg.Node_GrantRoleStmt, *pg.Node_AlterDatabaseSetStmt:
		return true
	}
	return node.GetRenameStmt().GetRenameType() == pg.ObjectType_OBJECT_ROLE || node.GetCommentStmt().GetObjtype() == pg.ObjectType_OBJECT_ROLE
}

// rightsAction is action for the statements about roles, owners, privileges and policies.
func (r *runner) rightsAction(node *pg.Node) func() error {
	verb := func(isGrant bool) string { return map[bool]string{true: "GRANT", false: "REVOKE"}[isGrant] }
	switch n := node.GetNode().(type) {
	case *pg.Node_GrantStmt:
		return tagged(r, verb(n.GrantStmt.IsGrant), r.grant, n.GrantStmt)
	case *pg.Node_GrantRoleStmt:
		return tagged(r, verb(n.GrantRoleStmt.IsGrant)+" ROLE", r.grantRole, n.GrantRoleStmt)
	case *pg.Node_AlterDefaultPrivilegesStmt:
		return tagged(r, "ALTER DEFAULT PRIVILEGES", r.alterDefaultPrivileges, n.AlterDefaultPrivilegesStmt)
	case *pg.Node_AlterOwnerStmt:
		return tagged(r, "ALTER "+keyword(n.AlterOwnerStmt.ObjectType), r.alterOwner, n.AlterOwnerStmt)
	case *pg.Node_ReassignOwnedStmt:
		return tagged(r, "REASSIGN OWNED", r.reassignOwned, n.ReassignOwnedStmt)
	case *pg.Node_DropOwnedStmt:
		return tagged(r, "DROP OWNED", r.dropOwned, n.DropOwnedStmt)
	case *pg.Node_CreateRoleStmt:
		return tagged(r, "CREATE ROLE", r.createRole, n.CreateRoleStmt)
	case *pg.Node_AlterRoleStmt:
		return tagged(r, "ALTER ROLE", r.alterRole, n.AlterRoleStmt)
	case *pg.Node_AlterRoleSetStmt:
		return tagged(r, "ALTER ROLE", r.presetForRole, n.AlterRoleSetStmt)
	case *pg.Node_AlterDatabaseSetStmt:
		return tagged(r, "ALTER DATABASE", r.presetForDatabase, n.AlterDatabaseSetStmt)
	case *pg.Node_DropRoleStmt:
		return tagged(r, "DROP ROLE", r.dropRoles, n.DropRoleStmt)
	case *pg.Node_CreatePolicyStmt:
		return tagged(r, "CREATE POLICY", r.createPolicy, n.CreatePolicyStmt)
	case *pg.Node_AlterPolicyStmt:
		return tagged(r, "ALTER POLICY", r.alterPolicy, n.AlterPolicyStmt)
	}
	return nil
}

func denied(format string, args ...any) *pgerr.Error {
	return pgerr.New(codes.InsufficientPrivilege, format, args...)
}

func (r *runner) warn(code codes.Code, format string, args ...any) {
	r.result.Notices = append(r.result.Notices, pgerr.Warning(code, format, args...))
}

func (r *runner) editCluster(change func(*catalog.Cluster)) {
	who := *r.who
	who.Cluster = who.Clone()
	change(who.Cluster)
	r.who, r.result.Cluster = who.As(who.User.OID), who.Cluster
}

// protect records an object's owner, grants and policies.
func (r *runner) protect(object catalog.Securable) {
	if object.Kind == catalog.OnDatabase {
		r.editCluster(func(c *catalog.Cluster) { c.Databases[object.Name] = object.Protection })
	} else {
		r.edit(func(c *catalog.Catalog) { c.PutProtection(object.OID, object.Protection) })
	}
}

func (r *runner) findDatabase(name string) (catalog.Securable, error) {
	key, exists := r.who.DatabaseKey, name == r.base.Database
	if server, is := r.frame.Session.(Server); is {
		key, exists = server.DatabaseKey(name)
	}
	if !exists {
		return catalog.Securable{}, pgerr.New(codes.InvalidCatalogName, `database "%s" does not exist`, name)
	}
	return r.who.OfDatabase(key), nil
}

// checkDatabase fails unless the user has a privilege on the present database.
func (r *runner) checkDatabase(privilege catalog.Privileges) error {
	database := r.who.OfDatabase(r.who.DatabaseKey)
	database.Name = r.base.Database
	return database.Check(r.who.User, privilege)
}

// mayChange fails unless the user owns an object. To drop it, owning its schema will do.
func (r *runner) mayChange(object catalog.Securable, schema string) error {
	if home := r.cat.Schema(schema); r.isNew(object) || home != nil && r.dropsWhole() && r.who.User.Owns(r.cat.OfSchema(home).Owner) {
		return nil
	}
	return object.CheckOwner(r.who.User)
}

func (r *runner) dropsWhole() bool {
	drop := r.stmt.Node.GetDropStmt()
	return drop != nil && drop.RemoveType != pg.ObjectType_OBJECT_TRIGGER
}

func (r *runner) mayExecute(f *pgsig.Proc) bool {
	return r.cat.OfRoutine(f).Check(r.who.User, catalog.MayExecute) == nil
}

// ownSchema is userSchema for one that is itself to be changed.
func (r *runner) ownSchema(name string) (*catalog.Schema, error) {
	schema, err := r.userSchema(name)
	if err != nil {
		return nil, err
	}
	return schema, r.cat.OfSchema(schema).CheckOwner(r.who.User)
}

// targetSchema is userSchema for one that is to get an object.
func (r *runner) targetSchema(name string) (*catalog.Schema, error) {
	schema, err := r.userSchema(name)
	if err != nil {
		return nil, err
	}
	return schema, r.cat.OfSchema(schema).Check(r.who.User, catalog.MayCreate)
}

// openWith is open for a change that takes a privilege on the whole relation, and not its owner.
func (r *runner) openWith(name *pg.RangeVar, privilege catalog.Privileges) (class, error) {
	opened, err := r.openAny(name)
	if err != nil || opened.index != nil || opened.Kind != catalog.Table && opened.Kind != catalog.View {
		return opened, err
	}
	return opened, r.cat.OfRelation(opened.Relation).Check(r.who.User, privilege)
}

// bindToRun binds a query whose rows are going to be stored, under the privileges and policies of a binder's role.
func (r *runner) bindToRun(caller bind.Context, query *parse.Statement) (*plan.Statement, error) {
	caller.Catalog = r.cat
	source, err := caller.Statement(query, nil)
	if err != nil {
		return nil, err
	}
	if source.CallsRoutines() && slices.ContainsFunc(source.Scans, func(scan *plan.Scan) bool { return scan.Period != nil }) {
		caller.Inline = true // The mirror calls none.
		if expanded, err := caller.Statement(query, nil); err == nil {
			source = expanded
		}
	}
	return source, source.Denied
}

func (r *runner) isNew(object catalog.Securable) bool {
	return object.OID >= r.firstOID && object.OID < r.nextOID
}

// ownerOf also knows the owner of a relation that has not been claimed yet.
func (r *runner) ownerOf(relation *catalog.Relation) pgtypes.OID {
	object := r.cat.OfRelation(relation)
	if r.isNew(object) && r.cat.Protections()[relation.OID] == nil {
		return r.who.User.OID
	}
	return object.Owner
}

// claimNew gives the statement's new objects, unless they have one, an owner and their default privileges.
func (r *runner) claimNew(owner pgtypes.OID) {
	if r.firstOID == r.nextOID || !r.who.Matters() && r.cat.DefaultACLs == nil {
		return
	}
	r.edit(func(c *catalog.Catalog) {
		claim := func(object catalog.Securable, home string) {
			if r.isNew(object) && c.Protections()[object.OID] == nil {
				object.Owner, object.ACL = owner, defaultGrants(c, object.Kind, owner, c.Schema(home))
				c.PutProtection(object.OID, object.Protection)
			}
		}
		for _, schema := range c.Schemas() {
			if !catalog.IsTempSchema(schema.Name) {
				claim(c.OfSchema(schema), "")
			}
		}
		for extension := range c.Extensions() {
			claim(catalog.Securable{OID: extension.OID}, "")
		}
		for _, def := range c.Types() {
			if def.Standard == 0 {
				claim(c.OfType(def), def.Schema)
			}
		}
		for _, f := range c.AllRoutines() {
			claim(c.OfRoutine(f.Proc), f.Schema)
		}
		for _, relation := range c.Relations() {
			claim(c.OfRelation(relation), relation.Schema)
		}
	})
}

// spreadOwners gives each table's owner to its sequences, and notes it in the table for history.
func (r *runner) spreadOwners() {
	if r.cat == r.stored || len(r.cat.Protections()) == 0 {
		return
	}
	for _, relation := range r.cat.Relations() {
		object := r.cat.OfRelation(relation)
		switch {
		case relation.Sequence != nil && relation.Sequence.OwnerTable != 0:
			if owner := r.cat.Protection(relation.Sequence.OwnerTable).Owner; owner != object.Owner {
				r.handOver(object, owner)
			}
		case relation.Kind == catalog.Table && !relation.Followed && cmp.Or(relation.Owner, catalog.OwnerRole) != object.Owner:
			relation = relation.Clone()
			if relation.Owner = object.Owner; object.Owner == catalog.OwnerRole {
				relation.Owner = 0
			}
			r.put(relation)
		}
	}
}
