package ddl

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
)

func (r *runner) alterDefaultPrivileges(stmt *pg.AlterDefaultPrivilegesStmt) error {
	options, err := readRoleOptions(stmt.Options)
	if err != nil {
		return err
	}
	g, err := r.newGranting(stmt.Action)
	if err != nil {
		return err
	}
	creators, schemas := []pgtypes.OID{r.who.User.OID}, []pgtypes.OID{0}
	if options.has("roles") {
		if creators, err = r.roles(options["roles"].GetList().Items); err != nil && !r.trusted(err) {
			return err
		}
	}
	if options.has("schemas") {
		if schemas = nil; g.Objtype == pg.ObjectType_OBJECT_SCHEMA {
			return invalidGrant("cannot use IN SCHEMA clause when using GRANT/REVOKE ON SCHEMAS")
		}
	}
	for _, name := range parse.Names(options["schemas"].GetList().GetItems()) {
		schema, err := r.userSchema(name)
		if err != nil {
			return err
		}
		schemas = append(schemas, schema.OID)
	}
	for _, creator := range creators {
		err = r.checkMember(creator)
		for i := 0; err == nil && i < len(schemas); i++ {
			err = g.changeDefault(catalog.DefaultACL{Role: creator, Schema: schemas[i], Kind: objectKinds[g.Objtype]})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func findDefault(c *catalog.Catalog, like catalog.DefaultACL) int {
	return slices.IndexFunc(c.DefaultACLs, func(d catalog.DefaultACL) bool {
		return d.Role == like.Role && d.Schema == like.Schema && d.Kind == like.Kind
	})
}

// unchanged is the list for which nothing need be stored.
func unchanged(d catalog.DefaultACL) catalog.ACL {
	if d.Schema != 0 {
		return nil
	}
	return d.Kind.InitialACL(d.Role).Sorted()
}

func (g *granting) changeDefault(d catalog.DefaultACL) (err error) {
	if at := findDefault(g.cat, d); at >= 0 {
		d = g.cat.DefaultACLs[at]
	} else {
		d.OID, d.ACL = g.newOID(), unchanged(d)
	}
	for _, grantee := range g.grantees {
		if d.ACL, err = g.changeOne(d.ACL, d.Role, catalog.Grant{Grantee: grantee, Grantor: d.Role, Privileges: g.whole}); err != nil {
			return err
		}
	}
	g.putDefault(d)
	return nil
}

func (r *runner) putDefault(d catalog.DefaultACL) {
	r.edit(func(c *catalog.Catalog) {
		c.DefaultACLs = slices.DeleteFunc(slices.Clone(c.DefaultACLs), func(other catalog.DefaultACL) bool { return other.OID == d.OID })
		if d.ACL = d.ACL.Sorted(); !slices.Equal(d.ACL, unchanged(d)) {
			c.DefaultACLs = append(c.DefaultACLs, d)
		}
	})
}

// defaultGrants returns those of a new object, which are nil if they are the usual ones. home may be nil.
func defaultGrants(c *catalog.Catalog, kind catalog.ObjectKind, owner pgtypes.OID, home *catalog.Schema) catalog.ACL {
	general := catalog.DefaultACL{Role: owner, Kind: kind}
	acl := unchanged(general)
	if at := findDefault(c, general); at >= 0 {
		acl = c.DefaultACLs[at].ACL
	}
	for _, d := range c.DefaultACLs {
		for i := 0; home != nil && d.Schema == home.OID && d.Role == owner && d.Kind == kind && i < len(d.ACL); i++ {
			acl = acl.With(d.ACL[i])
		}
	}
	if acl = acl.Sorted(); slices.Equal(acl, unchanged(general)) {
		return nil
	}
	return acl
}
