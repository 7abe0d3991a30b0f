package local

import (
	"sync"
	"sync/atomic"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/wire"
)

// maintenanceDatabase reaches the database whatever its name is, since tools connect to that first.
const maintenanceDatabase = "postgres"

// DatabaseName is the one name of a database, so that a test suite which connects to app_test cannot empty app.
// It is safe for concurrent use.
type DatabaseName struct {
	name atomic.Pointer[string]
	// naming is held while keep stores the name.
	naming sync.Mutex
	keep   func(name string) error
}

// NewDatabaseName takes a name that may be empty. The first one that writes is then given to keep, and is the name from then on.
func NewDatabaseName(name string, keep func(name string) error) *DatabaseName {
	d := &DatabaseName{keep: keep}
	if name != "" {
		d.name.Store(&name)
	}
	return d
}

// check fails with 3D000 for a connection to another name. The owner's connections name no database of their own choice.
func (d *DatabaseName) check(conn *wire.Conn) error {
	asked, name := conn.Startup.Database, d.name.Load()
	if name == nil || *name == asked || asked == maintenanceDatabase || !conn.OverTCP() {
		return nil
	}
	return pgerr.New(codes.InvalidCatalogName, `database "%s" does not exist`, asked).
		WithHint(`This server's first database is "%s". Connect to that, or run CREATE DATABASE.`, *name)
}

// claim is check for a connection that is about to commit a write.
func (d *DatabaseName) claim(conn *wire.Conn) error {
	if asked := conn.Startup.Database; d.name.Load() == nil && asked != maintenanceDatabase && conn.OverTCP() {
		if err := d.settle(asked); err != nil {
			return err
		}
	}
	return d.check(conn)
}

// settle gives the database a name, unless it has one.
func (d *DatabaseName) settle(name string) error {
	d.naming.Lock()
	defer d.naming.Unlock()
	if d.name.Load() == nil {
		if err := d.keep(name); err != nil {
			return pgerr.File(err)
		}
		d.name.Store(&name)
	}
	return nil
}
