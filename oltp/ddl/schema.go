package ddl

import (
	"cmp"
	"slices"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func (r *runner) checkSchemaName(name string) error {
	switch {
	case strings.HasPrefix(name, "pg_"):
		return pgerr.New(codes.ReservedName, `unacceptable schema name "%s"`, name).WithDetail(`The prefix "pg_" is reserved for system schemas.`)
	case isYodaSchema(name):
		return pgerr.New(codes.ReservedName, `unacceptable schema name "%s"`, name).WithDetail("The name is reserved for the server's status and history.")
	case r.cat.Schema(name) != nil:
		return pgerr.New(codes.DuplicateSchema, `schema "%s" already exists`, name)
	}
	return nil
}

func (r *runner) createSchema(stmt *pg.CreateSchemaStmt) error {
	owner, err := r.schemaOwner(stmt.Authrole)
	if err != nil {
		return err
	}
	name := cmp.Or(stmt.Schemaname, stmt.Authrole.GetRolename(), r.who.NameOf(owner))
	if err := r.checkSchemaName(name); err != nil {
		return r.skipIf(stmt.IfNotExists, err)
	}
	schema := &catalog.Schema{OID: r.newOID(), Name: name}
	r.edit(func(c *catalog.Catalog) { c.PutSchema(schema) })
	defer func(creator *catalog.Authority) { r.who = creator }(r.who)
	r.who = r.who.As(owner)
	r.claimNew(owner)
	r.base.SearchPath = slices.Concat([]string{name}, r.base.SearchPath)
	for _, element := range stmt.SchemaElts {
		if err := r.action(element)(); err != nil {
			return err
		}
		r.claimNew(owner)
	}
	r.result.Tag = "CREATE SCHEMA"
	return nil
}

// schemaOwner is the role after AUTHORIZATION, or else the user.
func (r *runner) schemaOwner(spec *pg.RoleSpec) (pgtypes.OID, error) {
	if err := r.checkDatabase(catalog.MayCreate); err != nil || spec == nil {
		return r.who.User.OID, err
	}
	switch owner, err := r.role(spec); {
	case err == nil:
		return owner, r.checkMember(owner)
	case r.takesAnyRole():
		return r.who.User.OID, nil
	default:
		return 0, err
	}
}

func (r *runner) renameSchema(old, name string) error {
	schema, err := r.ownSchema(old)
	if err != nil {
		return err
	}
	if err := cmp.Or(r.checkDatabase(catalog.MayCreate), r.checkSchemaName(name)); err != nil {
		return err
	}
	if len(schema.Extensions) > 0 {
		return pgerr.Unsupported("renaming a schema that holds an extension")
	}
	r.edit(func(c *catalog.Catalog) {
		c.DropSchema(old)
		c.PutSchema(&catalog.Schema{OID: schema.OID, Name: name, Comment: schema.Comment})
	})
	for _, relation := range r.cat.Relations() {
		if relation.Schema != old {
			continue
		}
		if err := cmp.Or(checkWritable(relation), r.moveRelation(relation.Clone(), name)); err != nil {
			return err
		}
	}
	for _, f := range r.cat.AllRoutines() {
		if f.Schema == old {
			f = f.Clone()
			f.Schema = name
			r.putRoutine(f)
		}
	}
	for _, def := range r.cat.Types() {
		if def.Schema == old {
			moved := *def
			moved.Schema = name
			r.replaceType(def, &moved)
		}
	}
	return nil
}
