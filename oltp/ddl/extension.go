package ddl

import (
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// builtinExtension is the one that every Postgres database has, and that old dumps therefore mention.
const builtinExtension = "plpgsql"

func (r *runner) hasExtension(name string) bool {
	_, schema := r.cat.Extension(name)
	return schema != nil || name == builtinExtension
}

func (r *runner) createExtension(stmt *pg.CreateExtensionStmt) error {
	available, place := pgsig.FindExtension(stmt.Extname), &pg.RangeVar{Relname: stmt.Extname}
	switch {
	case r.hasExtension(stmt.Extname):
		return r.skipIf(stmt.IfNotExists, pgerr.New(codes.DuplicateObject, `extension "%s" already exists`, stmt.Extname))
	case available == nil:
		return pgerr.New(codes.FeatureNotSupported, `extension "%s" is not available`, stmt.Extname)
	case r.checkDatabase(catalog.MayCreate) != nil:
		return denied(`permission denied to create extension "%s"`, stmt.Extname).WithHint("Must have CREATE privilege on current database to create this extension.")
	}
	for _, node := range stmt.Options {
		switch option, value := node.GetDefElem().Defname, node.GetDefElem().Arg.GetString_().GetSval(); {
		case option == "schema":
			place.Schemaname = value
		case option == "new_version" && value != available.Version:
			return pgerr.Unsupported(`version "%s" of extension "%s"`, value, stmt.Extname)
		}
	}
	if place.Schemaname == catalog.SystemSchema || place.Schemaname == catalog.TempSchema {
		return pgerr.Unsupported("an extension in %s", place.Schemaname)
	}
	defer func(creator *catalog.Authority) { r.who = creator }(r.who)
	r.who = r.who.As(catalog.OwnerRole) // As a trusted extension in Postgres, it takes no privilege on its schema.
	name, err := r.creationSchema(place)
	if err != nil {
		return err
	}
	schema := *r.cat.Schema(name)
	schema.Extensions = append(slices.Clip(schema.Extensions), catalog.Extension{OID: r.newOID(), Name: stmt.Extname})
	r.edit(func(c *catalog.Catalog) { c.PutSchema(&schema) })
	for _, contrib := range pgtypes.ContribTypes {
		if contrib.Extension != stmt.Extname {
			continue
		}
		def, err := r.newType([]string{name, contrib.Name})
		if err != nil {
			return err
		}
		def.Standard = contrib.Standard
		r.edit(func(c *catalog.Catalog) { c.PutType(def) })
	}
	return nil
}

// updateExtension finds that there is only one version.
func (r *runner) updateExtension(stmt *pg.AlterExtensionStmt) error {
	if !r.hasExtension(stmt.Extname) {
		return pgerr.New(codes.UndefinedObject, `extension "%s" does not exist`, stmt.Extname)
	}
	version := "1.0"
	if available := pgsig.FindExtension(stmt.Extname); available != nil {
		version = available.Version
	}
	for _, node := range stmt.Options {
		if wanted := optionText(node.GetDefElem()); wanted != version {
			return pgerr.Unsupported(`version "%s" of extension "%s"`, wanted, stmt.Extname)
		}
	}
	r.notice(codes.SuccessfulCompletion, `version "%s" of extension "%s" is already installed`, version, stmt.Extname)
	return nil
}
