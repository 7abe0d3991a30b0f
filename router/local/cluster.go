package local

import (
	"cmp"
	"context"
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/oltp"
	"github.com/yoda-proxy/yoda/oltp/ddl"
)

// The server's roles are stored in its first database. A transaction that changes them has that one's write lock, and keeps
// its own version of them until it commits.

// clusterIn returns the roles as the session sees them, given its catalog.
func (s *session) clusterIn(cat *catalog.Catalog) *catalog.Cluster {
	switch {
	case s.tx.cluster != nil:
		return s.tx.cluster
	case s.router.options.First == nil:
		return cat.Cluster()
	}
	return s.router.cluster()
}

// cluster is the one that was last committed.
func (r *Router) cluster() *catalog.Cluster { return r.first().options.Store.Catalog().Cluster() }

// account finds the role that logs in under a name. It is nil if there is none, or if that is the owner's.
func (r *Router) account(name string) *catalog.Account {
	if account := r.cluster().AccountNamed(name); account != nil && account.OID != catalog.OwnerRole {
		return account
	}
	return nil
}

func (r *Router) logins() []string { return r.options.Store.Logins() }

func (r *Router) databaseKey() string {
	if r.options.First == nil {
		return catalog.FirstDatabase
	}
	return *r.options.Database.name.Load()
}

// DatabaseKey implements ddl.Server.
func (s *session) DatabaseKey(name string) (key string, exists bool) {
	names := s.DatabaseNames()
	if slices.Contains(names[1:], name) {
		return name, true
	}
	return catalog.FirstDatabase, name == names[0] || name == maintenanceDatabase || name == s.Database()
}

// OtherCatalogs implements ddl.Server.
func (s *session) OtherCatalogs() map[string]*catalog.Catalog {
	catalogs := map[string]*catalog.Catalog{}
	if further := s.router.options.Databases; further != nil {
		for name, other := range further.Routers() {
			if other != s.router {
				catalogs[name] = other.options.Store.Catalog()
			}
		}
	}
	if first := s.router.options.First; first != nil {
		catalogs[first.databaseName(s)] = first.options.Store.Catalog()
	}
	return catalogs
}

// lockCluster keeps others from changing the roles until the transaction ends. Its own database's lock comes first, so that
// those who want both cannot wait for each other.
func (s *session) lockCluster(ctx context.Context) error {
	s.useStore(true)
	if err := s.store.Lock(ctx); err != nil || s.router.options.First == nil {
		return err
	}
	if s.firstStore == nil {
		s.firstStore = s.router.options.First.options.Store.NewSession()
	}
	s.firstStore.Configure(oltp.Settings{LockTimeout: s.settings.Current().LockTimeout})
	return s.firstStore.Lock(ctx)
}

// prepareDefinition comes before a schema change is bound.
func (s *session) prepareDefinition(ctx context.Context, node *pg.Node) error {
	switch {
	case !ddl.ChangesCluster(node) || s.settings.Mode().ReadOnly || s.whyReadOnly() != "": // The store refuses the last two.
		return nil
	case ddl.ChangesRoles(node) && s.rights.isLimited():
		return pgerr.New(codes.InsufficientPrivilege, "permission denied to change roles").WithDetail("This user may not read history, and a role might.")
	}
	return s.lockCluster(ctx)
}

// storeCluster comes just before the commit, once the deferred checks have passed. From another database it commits by itself, ahead of the grants that name its roles.
func (s *session) storeCluster() error {
	switch {
	case s.tx.cluster == nil:
		return nil
	case s.firstStore == nil:
		return s.store.PutCluster(s.ctx, s.tx.cluster)
	}
	if err := s.firstStore.PutCluster(s.ctx, s.tx.cluster); err != nil {
		return err
	}
	return s.firstStore.Commit(s.frame(s.ctx, nil))
}

// releaseCluster comes at the end of each transaction.
func (s *session) releaseCluster() {
	if s.tx.cluster = nil; s.firstStore != nil {
		s.firstStore.Rollback()
	}
}

// resetDatabase leaves nothing of an earlier database of that name, and records the new one's owner.
func (s *session) resetDatabase(ctx context.Context, name string, owner pgtypes.OID) error {
	if who := s.Authority(); owner == catalog.OwnerRole && len(who.Databases)+len(who.Presets) == 0 {
		return nil
	}
	if err := s.lockCluster(ctx); err != nil {
		return err
	}
	cluster := s.Authority().Clone()
	if cluster.ForgetDatabase(name); owner != catalog.OwnerRole {
		cluster.Databases[name] = catalog.Protection{Owner: owner}
	}
	s.tx.cluster = cluster
	return s.commit()
}

// checkDatabaseOwner fails unless the user owns a database.
func (s *session) checkDatabaseOwner(name string) error {
	key, _ := s.DatabaseKey(name)
	database := s.Authority().OfDatabase(key)
	database.Name = name
	return database.CheckOwner(s.Authority().User)
}

// newDatabaseOwner checks that the user may create a database, and says whose it will be.
func (s *session) newDatabaseOwner(options []*pg.Node, template string) (owner pgtypes.OID, err error) {
	who := s.Authority()
	owner = who.User.OID
	for _, node := range options {
		if option := node.GetDefElem(); option.Defname == "owner" && option.Arg != nil {
			name := option.Arg.GetString_().GetSval()
			if owner, err = who.Find(name); err != nil && who.Created > 0 && !slices.Contains(s.router.logins(), name) {
				return 0, err
			}
		}
	}
	owner = cmp.Or(owner, catalog.OwnerRole)
	switch account := who.Account(who.User.OID); {
	case account == nil || !account.Superuser && !account.CreateDB:
		return 0, pgerr.New(codes.InsufficientPrivilege, "permission denied to create database")
	case !who.IsMember(who.User.OID, owner):
		return 0, pgerr.New(codes.InsufficientPrivilege, `must be member of role "%s"`, who.NameOf(owner))
	case template != "" && s.checkDatabaseOwner(template) != nil:
		return 0, pgerr.New(codes.InsufficientPrivilege, `permission denied to copy database "%s"`, template)
	}
	return owner, nil
}
