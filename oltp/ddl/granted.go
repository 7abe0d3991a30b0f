package ddl

import (
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
)

// objectsNamed resolves one name after the ON of a GRANT or REVOKE. There are none for what is built in.
func (g *granting) objectsNamed(node *pg.Node) ([]catalog.Securable, error) {
	if g.Targtype == pg.GrantTargetType_ACL_TARGET_ALL_IN_SCHEMA {
		return g.allIn(node.GetString_().GetSval())
	}
	one := func(object catalog.Securable) ([]catalog.Securable, error) { return []catalog.Securable{object}, nil }
	switch name := node.GetString_().GetSval(); objectKinds[g.Objtype] {
	case catalog.OnTable, catalog.OnSequence:
		return g.relationNamed(node.GetRangeVar())
	case catalog.OnSchema:
		if schema, err := g.userSchema(name); err == nil {
			return one(g.cat.OfSchema(schema))
		} else if !pgerr.Is(err, codes.InsufficientPrivilege) {
			return nil, err
		}
	case catalog.OnDatabase:
		if database, err := g.findDatabase(name); err == nil {
			return one(database)
		} else if !g.takesAnyRole() {
			return nil, err
		}
		g.warn(codes.InvalidCatalogName, `database "%s" does not exist, skipping`, name) // A dump names the one that it came from.
		return nil, nil
	case catalog.OnRoutine:
		if f, err := g.findRoutine(g.Objtype, node.GetObjectWithArgs()); err == nil {
			return one(g.cat.OfRoutine(f.Proc))
		} else if isOwn := g.isExtensionFunction(objectName(node)); isOwn && !g.revokesFromPublic() {
			return nil, nil // Everybody may call it, and by no grant of their own.
		} else if !g.takesAnyRole() && !pgerr.Is(err, codes.FeatureNotSupported) && !isOwn {
			return nil, err
		}
	case catalog.OnType:
		if def, err := g.findType(objectName(node), g.Objtype); err == nil {
			return one(g.cat.OfType(def))
		} else if !pgerr.Is(err, codes.FeatureNotSupported) {
			return nil, err
		}
	}
	return nil, g.builtIn()
}

func (g *granting) revokesFromPublic() bool {
	return !g.IsGrant && slices.Contains(g.grantees, catalog.PublicRole)
}

// builtIn answers for an object whose privileges are fixed.
func (g *granting) builtIn() error {
	switch {
	case g.revokesFromPublic(), !g.IsGrant && !g.takesAnyRole():
		return pgerr.Unsupported("revoking privileges on a built-in %s", noun(g.Objtype))
	case objectKinds[g.Objtype] == "" && g.Objtype != pg.ObjectType_OBJECT_LANGUAGE && !g.takesAnyRole():
		return pgerr.Unsupported("privileges on a %s", noun(g.Objtype))
	case g.IsGrant:
		g.warn(codes.WarningPrivilegeNotGranted, "no privileges were granted on this %s", noun(g.Objtype))
	default:
		g.warn(codes.WarningPrivilegeNotRevoked, "no privileges were revoked on this %s", noun(g.Objtype))
	}
	return nil
}

func (r *runner) isExtensionFunction(name []string) bool {
	for extension := range r.cat.Extensions() {
		if pgsig.Procs(extension.Name, name[len(name)-1]) != nil {
			return true
		}
	}
	return false
}

func (g *granting) relationNamed(name *pg.RangeVar) ([]catalog.Securable, error) {
	found, err := g.find(name)
	switch {
	case err != nil:
		return nil, err
	case found.index != nil:
		return nil, wrongObject(`"%s" is an index`, found.name())
	case found.Kind == catalog.Composite:
		return nil, wrongObject(`"%s" is a composite type`, found.name())
	case g.Objtype == pg.ObjectType_OBJECT_SEQUENCE && found.Kind != catalog.Sequence:
		return nil, found.mustBe(g.Objtype)
	case found.Kind == catalog.Virtual:
		return nil, g.builtIn()
	}
	return []catalog.Securable{g.cat.OfRelation(found.Relation)}, nil
}

func (g *granting) allIn(schema string) (objects []catalog.Securable, err error) {
	if err := g.checkQualifiers(&pg.RangeVar{Schemaname: schema}); err != nil {
		return nil, err
	} else if g.cat.System != nil && g.cat.System.Schema(schema) != nil {
		return nil, g.builtIn()
	}
	for _, relation := range g.cat.Relations() {
		if object := g.cat.OfRelation(relation); relation.Schema == schema && object.Kind == objectKinds[g.Objtype] {
			objects = append(objects, object)
		}
	}
	for extension, home := range g.cat.Extensions() {
		if home.Name == schema && isRoutineKind(g.Objtype) && g.revokesFromPublic() {
			g.warn(codes.WarningPrivilegeNotRevoked, `everybody can still call the functions of extension "%s"`, extension.Name)
		}
	}
	for _, f := range g.cat.AllRoutines() {
		ofKind := g.Objtype == pg.ObjectType_OBJECT_ROUTINE || (g.Objtype == pg.ObjectType_OBJECT_PROCEDURE) == (f.Kind == pgsig.Procedure)
		if f.Schema == schema && isRoutineKind(g.Objtype) && ofKind {
			objects = append(objects, g.cat.OfRoutine(f.Proc))
		}
	}
	return objects, nil
}
