package instance

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/base/disk"
	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/server/config"
	"github.com/yoda-proxy/yoda/internal/server/datadir"
	"github.com/yoda-proxy/yoda/router"
	"github.com/yoda-proxy/yoda/router/local"
	"github.com/yoda-proxy/yoda/wire"
)

// dropPatience is how long DROP DATABASE waits for connections to end, as in Postgres.
const dropPatience = 5 * time.Second

// created are the databases that CREATE DATABASE has made on an embedded server. Each has a data directory inside the first's.
// A nil created has none.
type created struct {
	first *Instance
	// changing is held while one is made or dropped. released belongs to its holder.
	changing sync.Mutex
	released bool

	mu      sync.Mutex
	open    map[string]*Instance
	clients map[*wire.Conn]string
}

// scrap ends the name of a directory that is not a database yet, or no longer. No database's has a dot.
const scrap = ".scrap"

var errStopping = pgerr.New(codes.AdminShutdown, "the database is shutting down")

func newCreated(first *Instance) *created {
	return &created{first: first, open: map[string]*Instance{}, clients: map[*wire.Conn]string{}}
}

func (c *created) path(name string) string { return c.first.dir.Path(datadir.OfDatabase(name)) }

// Names implements local.Databases.
func (c *created) Names() []string { return datadir.Databases(c.first.dir.Path("")) }

// Routers implements local.Databases.
func (c *created) Routers() map[string]*local.Router {
	routers := map[string]*local.Router{}
	for _, db := range c.further() {
		routers[db.name()] = db.handler.(*local.Router)
	}
	return routers
}

// ChecksLogins implements wire.Handler.
func (c *created) ChecksLogins() bool { return c.first.handler.ChecksLogins() }

// Handle implements wire.Handler. The first database's router turns away those who ask for none that exists.
func (c *created) Handle(ctx context.Context, conn *wire.Conn) error {
	router.ConnectToPast(&conn.Startup)
	name := conn.Startup.Database
	c.mu.Lock()
	db := c.open[name]
	if db == nil || !conn.OverTCP() && name == ownerDatabase {
		c.mu.Unlock()
		return c.first.handler.Handle(ctx, conn)
	}
	c.clients[conn] = name
	c.mu.Unlock()
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.clients, conn)
	}()
	return db.handler.Handle(ctx, conn)
}

func (c *created) openOne(name string) error {
	own := *c.first.config
	own.Warnings, own.Engine.DataDir, own.Engine.Database, own.Engine.SyncMode = nil, c.path(name), name, c.first.dir.State.SyncMode
	own.Engine.OLTPPath, own.Engine.OLAPPath, own.Engine.StorageMode, own.Engine.StoragePath = "", "", "", ""
	own.Engine.KeepLocal, own.Lake = "", config.Lake{}
	db := newInstance(c.first.shared, &own, c.first.logger.With("database", name))
	if err := db.open(context.Background()); err != nil {
		db.logger.Error("cannot open the database", "error", errors.Join(err, db.release()))
		return pgerr.New(codes.Io, `database "%s" cannot be opened, and the server's log says why`, name)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.open[name] = db
	return nil
}

// Create implements local.Databases.
func (c *created) Create(ctx context.Context, name, template string) (err error) {
	c.changing.Lock()
	defer c.changing.Unlock()
	names, source, staged := c.Names(), c.first, c.path(name)+scrap
	if slices.Contains(names, template) {
		c.mu.Lock()
		source = c.open[template]
		c.mu.Unlock()
	}
	switch {
	case c.released:
		return errStopping
	case slices.Contains(names, name):
		return pgerr.New(codes.DuplicateDatabase, `database "%s" already exists`, name)
	case source == nil, template != "" && source == c.first && template != c.first.name() && template != "postgres":
		return pgerr.New(codes.InvalidCatalogName, `template database "%s" does not exist`, template)
	}
	defer os.RemoveAll(staged)
	if err = errors.Join(os.RemoveAll(staged), os.MkdirAll(staged, 0o700)); err == nil && template != "" {
		file := filepath.Join(staged, storeFile)
		if err = os.WriteFile(file, nil, 0o600); err == nil {
			err = sqlite.Backup(ctx, source.sqlitePath, file)
		}
	}
	if err == nil {
		err = errors.Join(disk.SyncDirectory(staged), os.Rename(staged, c.path(name)), c.syncFolder())
	}
	if err != nil {
		return pgerr.File(err)
	}
	return c.openOne(name)
}

func (c *created) syncFolder() error {
	return errors.Join(disk.SyncDirectory(c.first.dir.Path(datadir.DatabasesFolder)), disk.SyncDirectory(c.first.dir.Path("")))
}

// Drop implements local.Databases.
func (c *created) Drop(ctx context.Context, name string, force bool) error {
	c.changing.Lock()
	defer c.changing.Unlock()
	if c.released {
		return errStopping
	} else if !slices.Contains(c.Names(), name) {
		return pgerr.New(codes.InvalidCatalogName, `database "%s" does not exist`, name)
	}
	db, err := c.vacate(ctx, name, force)
	if err != nil {
		return err
	}
	c.first.backingUp.Lock()   // A backup that has begun may still be reading it.
	c.first.backingUp.Unlock() //nolint:staticcheck // closing it may take a backup too
	if db != nil {
		if err := db.release(); err != nil {
			db.logger.Warn("the dropped database did not close cleanly", "error", err)
		}
	}
	gone := c.path(name) + scrap
	return pgerr.File(errors.Join(os.RemoveAll(gone), os.Rename(c.path(name), gone), c.syncFolder(), os.RemoveAll(gone)))
}

// vacate waits until a database has no clients, and takes it from the open ones. It is nil if it was not among them.
func (c *created) vacate(ctx context.Context, name string, force bool) (*Instance, error) {
	for deadline := time.Now().Add(dropPatience); ; time.Sleep(5 * time.Millisecond) {
		c.mu.Lock()
		db, others := c.open[name], 0
		for conn, database := range c.clients {
			if database != name {
				continue
			}
			if others++; force {
				conn.Terminate()
			}
		}
		if others == 0 {
			delete(c.open, name)
		}
		switch c.mu.Unlock(); {
		case others == 0:
			return db, nil
		case ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case time.Now().After(deadline):
			return nil, pgerr.New(codes.ObjectInUse, `database "%s" is being accessed by other users`, name).
				WithDetail("There are %d other sessions using the database.", others)
		}
	}
}

// openAll also removes what a crash has left of databases that were being made or dropped.
func (c *created) openAll() {
	folder := c.first.dir.Path(datadir.DatabasesFolder)
	entries, _ := os.ReadDir(folder) // Most have none.
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), scrap) {
			continue
		}
		if err := os.RemoveAll(filepath.Join(folder, entry.Name())); err != nil {
			c.first.logger.Warn("cannot remove what is left of a database", "error", err)
		}
	}
	for _, name := range c.Names() {
		_ = c.openOne(name) // It has logged why, and the others can be served.
	}
}

// further lists the open ones, by name.
func (c *created) further() []*Instance {
	if c == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.SortedFunc(maps.Values(c.open), func(a, b *Instance) int { return cmp.Compare(a.name(), b.name()) })
}

// release closes the files of all of them.
func (c *created) release() (err error) {
	if c == nil {
		return nil
	}
	c.changing.Lock()
	defer c.changing.Unlock()
	c.released = true
	if all := c.first.databases(); len(all) > 1 {
		for _, db := range all { // An erasure replaces the backups, which need them all.
			err = errors.Join(err, db.pipeline.Settle(context.Background()))
		}
	}
	for _, db := range c.further() {
		err = errors.Join(err, db.release())
	}
	return err
}
