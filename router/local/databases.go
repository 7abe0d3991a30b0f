package local

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

// Databases are those that a server has besides its first.
type Databases interface {
	Names() []string
	// Routers has those that are open, by name.
	Routers() map[string]*Router
	// Create makes an empty one, or a copy of the template's present rows.
	Create(ctx context.Context, name, template string) error
	// Drop fails with 55006 if it has connections, unless force ends them.
	Drop(ctx context.Context, name string, force bool) error
}

// DatabaseNames implements pgcatalog.DatabaseLister.
func (s *session) DatabaseNames() []string {
	all := []string{s.router.first().databaseName(s)}
	if further := s.router.options.Databases; further != nil {
		all = append(all, further.Names()...)
	}
	return all
}

// databaseName is that of the router's database. Until it has one, it is what a session calls it.
func (r *Router) databaseName(asker *session) string {
	if name := r.options.Database.name.Load(); name != nil {
		return *name
	}
	return asker.Database()
}

func (r *Router) first() *Router { return cmp.Or(r.options.First, r) }

var emptyTemplates = []string{"template0", "template1"}

func (s *session) hasDatabase(name string) bool {
	return slices.Contains(s.DatabaseNames(), name) || slices.Contains(emptyTemplates, name) || name == maintenanceDatabase
}

func (s *session) mayManageDatabases(command string) error {
	switch {
	case s.router.options.Databases == nil:
		return pgerr.Unsupported("%s on a server that follows another database", command)
	case s.rights.ReadOnly || s.rights.NoHistory:
		return pgerr.New(codes.InsufficientPrivilege, "permission denied for %s", command)
	case s.settings.Mode().ReadOnly:
		return pgerr.New(codes.ReadOnlySQLTransaction, "cannot execute %s in a read-only transaction", command)
	}
	return s.checkAlone(command)
}

func (s *session) createDatabase(ctx context.Context, stmt *pg.CreatedbStmt) error {
	if err := s.mayManageDatabases("CREATE DATABASE"); err != nil {
		return err
	}
	template, err := readDatabaseOptions(stmt.Options)
	switch {
	case err != nil:
		return err
	case template != "" && !s.hasDatabase(template):
		return pgerr.New(codes.InvalidCatalogName, `template database "%s" does not exist`, template)
	case s.hasDatabase(stmt.Dbname):
		return pgerr.New(codes.DuplicateDatabase, `database "%s" already exists`, stmt.Dbname)
	case strings.Contains(stmt.Dbname, "@"):
		return pgerr.Unsupported(`"@" in the name of a database`).WithDetail("It starts the instant as of which a connection reads.")
	case slices.Contains(emptyTemplates, template):
		template = ""
	}
	owner, err := s.newDatabaseOwner(stmt.Options, template)
	if err != nil {
		return err
	}
	// From here on names matter, so the first database can no longer answer to any.
	if err := s.router.first().options.Database.settle(s.Database()); err != nil {
		return err
	}
	if err := s.router.options.Databases.Create(ctx, stmt.Dbname, template); err != nil {
		return err
	}
	return s.resetDatabase(ctx, stmt.Dbname, owner)
}

// databaseOptions has the values of CREATE DATABASE's options that ask for what all databases here are. Nil allows any.
var databaseOptions = map[string][]string{
	"template": nil, "owner": nil, "strategy": nil, "is_template": nil, "encoding": {"utf8", "unicode", "6"}, "tablespace": {"pg_default"},
	"locale": codePointLocales, "lc_collate": {"c.utf8", "c", "posix"}, "lc_ctype": codePointLocales, "locale_provider": {"libc"},
	"connection_limit": {"1"}, "allow_connections": {"true", "on"},
}

var codePointLocales = []string{"c.utf8"}

func readDatabaseOptions(options []*pg.Node) (template string, err error) {
	for _, node := range options {
		option := node.GetDefElem()
		value := option.Arg.GetString_().GetSval()
		if number := option.Arg.GetInteger(); number != nil {
			value = strconv.Itoa(int(number.Ival))
		}
		allowed, known := databaseOptions[option.Defname]
		switch {
		case !known:
			return "", pgerr.New(codes.Syntax, `option "%s" not recognized`, option.Defname).At(option.Location)
		case option.Defname == "template":
			template = value
		case option.Arg == nil, allowed == nil:
		case !slices.Contains(allowed, strings.ToLower(strings.ReplaceAll(value, "-", ""))) || option.Defname == "connection_limit" && value != "-1":
			return "", pgerr.Unsupported("a database with %s %s", option.Defname, value).WithDetail("All databases here are in UTF8, with the locale C.UTF-8.")
		}
	}
	return template, nil
}

func (s *session) dropDatabase(ctx context.Context, stmt *pg.DropdbStmt) error {
	if err := s.mayManageDatabases("DROP DATABASE"); err != nil {
		return err
	}
	switch {
	case !s.hasDatabase(stmt.Dbname) && stmt.MissingOk:
		s.Notice(pgerr.Notice(codes.SuccessfulCompletion, `database "%s" does not exist, skipping`, stmt.Dbname))
		return nil
	case !s.hasDatabase(stmt.Dbname):
		return pgerr.New(codes.InvalidCatalogName, `database "%s" does not exist`, stmt.Dbname)
	case stmt.Dbname == s.router.databaseName(s) || stmt.Dbname == s.Database():
		return pgerr.New(codes.ObjectInUse, "cannot drop the currently open database")
	case slices.Contains(emptyTemplates, stmt.Dbname):
		return pgerr.New(codes.WrongObjectType, "cannot drop a template database")
	case !slices.Contains(s.router.options.Databases.Names(), stmt.Dbname):
		return pgerr.Unsupported("dropping the server's first database").WithHint("Drop its schemas, or start on another data directory.")
	}
	if err := s.checkDatabaseOwner(stmt.Dbname); err != nil {
		return err
	}
	if err := s.router.options.Databases.Drop(ctx, stmt.Dbname, len(stmt.Options) > 0); err != nil {
		return err
	}
	return s.resetDatabase(ctx, stmt.Dbname, catalog.OwnerRole)
}
