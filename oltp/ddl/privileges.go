package ddl

import (
	"cmp"
	"math/bits"
	"slices"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
)

var objectKinds = map[pg.ObjectType]catalog.ObjectKind{
	pg.ObjectType_OBJECT_TABLE: catalog.OnTable, pg.ObjectType_OBJECT_SEQUENCE: catalog.OnSequence, pg.ObjectType_OBJECT_SCHEMA: catalog.OnSchema,
	pg.ObjectType_OBJECT_FUNCTION: catalog.OnRoutine, pg.ObjectType_OBJECT_PROCEDURE: catalog.OnRoutine, pg.ObjectType_OBJECT_ROUTINE: catalog.OnRoutine,
	pg.ObjectType_OBJECT_TYPE: catalog.OnType, pg.ObjectType_OBJECT_DOMAIN: catalog.OnType, pg.ObjectType_OBJECT_DATABASE: catalog.OnDatabase,
}

// granting is a GRANT or REVOKE with its roles and privileges resolved.
type granting struct {
	*runner
	*pg.GrantStmt
	grantees []pgtypes.OID
	// skipped are the grantees that are taken on trust.
	skipped []string
	// whole are the privileges on an object itself, and byColumn those on its columns, by name.
	whole    catalog.Privileges
	byColumn map[string]catalog.Privileges
}

func (r *runner) newGranting(stmt *pg.GrantStmt) (*granting, error) {
	g := &granting{runner: r, GrantStmt: stmt, byColumn: map[string]catalog.Privileges{}}
	if stmt.Grantor != nil {
		if grantor, err := r.role(stmt.Grantor); err != nil || grantor != r.who.User.OID {
			return nil, cmp.Or[error](err, pgerr.New(codes.FeatureNotSupported, "grantor must be current user"))
		}
	}
	for _, node := range stmt.Grantees {
		switch grantee, err := r.grantee(node.GetRoleSpec()); {
		case err == nil && grantee == catalog.PublicRole && stmt.IsGrant && stmt.GrantOption:
			return nil, invalidGrant("grant options can only be granted to roles")
		case err == nil:
			g.grantees = append(g.grantees, grantee)
		case !r.trusted(err):
			return nil, err
		case stmt.IsGrant:
			g.skipped = append(g.skipped, node.GetRoleSpec().Rolename)
		}
	}
	return g, cmp.Or(g.readPrivileges(), r.checkRestriction(stmt))
}

func (g *granting) readPrivileges() error {
	kind, known := objectKinds[g.Objtype]
	valid, _ := kind.Privileges()
	if kind == catalog.OnTable && g.Targtype != pg.GrantTargetType_ACL_TARGET_DEFAULTS { // It may name sequences too.
		valid |= catalog.MayUse
	}
	if len(g.Privileges) == 0 || !known {
		g.whole = valid
		return nil
	}
	for _, node := range g.Privileges {
		asked := node.GetAccessPriv()
		privilege, name := catalog.PrivilegeNamed(asked.PrivName), strings.ToUpper(asked.PrivName)
		switch {
		case asked.PrivName == "":
			privilege = catalog.ColumnPrivileges
		case privilege == 0:
			return pgerr.New(codes.Syntax, `unrecognized privilege type "%s"`, asked.PrivName)
		}
		switch {
		case len(asked.Cols) == 0 && privilege&^valid != 0:
			return invalidGrant("invalid privilege type %s for %s", name, noun(g.Objtype))
		case len(asked.Cols) == 0:
			g.whole |= privilege
		case kind != catalog.OnTable || g.Targtype == pg.GrantTargetType_ACL_TARGET_DEFAULTS:
			return invalidGrant("column privileges are only valid for relations")
		case privilege&^catalog.ColumnPrivileges != 0:
			return invalidGrant("invalid privilege type %s for column", name)
		}
		for _, column := range parse.Names(asked.Cols) {
			g.byColumn[column] |= privilege
		}
	}
	return nil
}

func (r *runner) grant(stmt *pg.GrantStmt) error {
	g, err := r.newGranting(stmt)
	if err != nil {
		return err
	}
	for _, node := range stmt.Objects {
		objects, err := g.objectsNamed(node)
		for i := 0; err == nil && i < len(objects); i++ {
			err = g.applyTo(objects[i])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (g *granting) applyTo(object catalog.Securable) (err error) {
	all, _ := object.Kind.Privileges()
	switch {
	case len(g.Privileges) == 0 || g.whole&^all == 0:
	case object.Kind == catalog.OnSequence:
		g.warn(codes.InvalidGrantOperation, `sequence "%s" only supports USAGE, SELECT, and UPDATE privileges`, object.Name)
	default:
		return invalidGrant("invalid privilege type USAGE for table")
	}
	if g.skipped != nil && object.Kind == catalog.OnTable {
		object.Skip(g.skipped)
		g.protect(object)
	}
	if len(g.grantees) == 0 {
		return nil
	}
	object.Protection = object.Clone()
	if g.whole&all != 0 {
		if object.ACL, err = g.change(object, object.Grants(), nil, g.whole&all, true); err != nil {
			return err
		}
	}
	if object.Kind == catalog.OnTable {
		if err := g.applyToColumns(object); err != nil {
			return err
		}
	}
	g.protect(object)
	return nil
}

// applyToColumns also takes from each column what is revoked from the whole table.
func (g *granting) applyToColumns(object catalog.Securable) error {
	relation := g.cat.Relation(object.OID)
	asked := map[int16]catalog.Privileges{}
	for name, privileges := range g.byColumn {
		column, err := findColumn(relation, name)
		if err != nil {
			return err
		}
		asked[column.Num] |= privileges
	}
	for _, num := range relation.ColumnNums() {
		privileges := asked[num]
		if !g.IsGrant && object.Columns[num] != nil {
			privileges |= g.whole & catalog.ColumnPrivileges
		}
		if privileges == 0 {
			continue
		}
		acl, err := g.change(object, object.Columns[num], object.Grants(), privileges, asked[num] != 0)
		if err != nil {
			return err
		}
		if object.Columns[num] = acl; len(acl) == 0 {
			delete(object.Columns, num)
		}
	}
	return nil
}

// change grants or revokes in one list, as far as the user may. For a column's, above is that of its table.
func (g *granting) change(object catalog.Securable, acl, above catalog.ACL, asked catalog.Privileges, reports bool) (catalog.ACL, error) {
	grantor, options := g.bestGrantor(object.Owner, slices.Concat(above, acl), asked)
	held, _ := object.Held(g.who.User)
	if onColumn, _ := acl.Gives(g.who.User); options == 0 && held|onColumn == 0 {
		return nil, object.Denied()
	}
	if reports {
		g.warnOfShortfall(object.Name, asked, options)
	}
	for _, grantee := range g.grantees {
		var err error
		if acl, err = g.changeOne(acl, object.Owner, catalog.Grant{Grantee: grantee, Grantor: grantor, Privileges: options}); err != nil {
			return nil, err
		}
		if g.IsGrant && g.GrantOption && grantor != object.Owner && g.restsOn(slices.Concat(above, acl), object.Owner, grantor, grantee, options) {
			return nil, invalidGrant("grant options cannot be granted back to your own grantor")
		}
	}
	return acl, nil
}

func (g *granting) changeOne(acl catalog.ACL, owner pgtypes.OID, grant catalog.Grant) (catalog.ACL, error) {
	if g.GrantOption {
		grant.Options = grant.Privileges
	}
	if g.IsGrant {
		return acl.With(grant), nil
	} else if g.GrantOption {
		grant.Privileges = 0
	}
	rest, cascaded := g.revoke(acl, owner, grant)
	if cascaded && g.Behavior != pg.DropBehavior_DROP_CASCADE {
		return nil, pgerr.New(codes.DependentObjectsStillExist, "dependent privileges exist").WithHint("Use CASCADE to revoke them too.")
	}
	return rest, nil
}

func (g *granting) warnOfShortfall(name string, asked, allowed catalog.Privileges) {
	code, verb := codes.WarningPrivilegeNotRevoked, "could be revoked"
	if g.IsGrant {
		code, verb = codes.WarningPrivilegeNotGranted, "were granted"
	}
	if allowed == 0 {
		g.warn(code, `no privileges %s for "%s"`, verb, name)
	} else if allowed != asked && len(g.Privileges) > 0 {
		g.warn(code, `not all privileges %s for "%s"`, verb, name)
	}
}

// bestGrantor chooses, among the roles whose rights the user has, the one that may pass on most of some privileges.
func (r *runner) bestGrantor(owner pgtypes.OID, acl catalog.ACL, asked catalog.Privileges) (grantor pgtypes.OID, options catalog.Privileges) {
	if grantor = r.who.User.OID; r.who.User.Owns(owner) {
		return owner, asked
	}
	for _, candidate := range r.who.User.Holds {
		_, own := acl.Gives(&catalog.Role{Holds: []pgtypes.OID{candidate}})
		if own &= asked; bits.OnesCount16(uint16(own)) > bits.OnesCount16(uint16(options)) {
			grantor, options = candidate, own
		}
	}
	return grantor, options
}

// revoke takes a grant away, with all that was passed on by virtue of it.
func (r *runner) revoke(acl catalog.ACL, owner pgtypes.OID, grant catalog.Grant) (rest catalog.ACL, cascaded bool) {
	rest, lost := acl.Without(grant)
	_, kept := rest.Gives(r.who.Role(grant.Grantee))
	if lost &^= kept; lost == 0 || grant.Grantee == owner {
		return rest, false
	}
	for _, passed := range slices.Clone(rest) {
		if passed.Grantor == grant.Grantee && passed.Privileges&lost != 0 {
			rest, _ = r.revoke(rest, owner, catalog.Grant{Grantee: passed.Grantee, Grantor: passed.Grantor, Privileges: lost})
			cascaded = true
		}
	}
	return rest, cascaded
}

// restsOn reports whether a grantor has some options only through the grantee.
func (r *runner) restsOn(acl catalog.ACL, owner, grantor, grantee pgtypes.OID, options catalog.Privileges) bool {
	for _, grant := range slices.Clone(acl) {
		if grant.Grantee == grantee && grant.Options != 0 {
			acl, _ = r.revoke(acl, owner, grant)
		}
	}
	_, kept := acl.Gives(r.who.Role(grantor))
	return options&^kept != 0
}
