package instance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/server/config"
	"github.com/yoda-proxy/yoda/internal/server/datadir"
	"github.com/yoda-proxy/yoda/router"
	"github.com/yoda-proxy/yoda/wire"
)

const (
	// listInterval is how soon a new database is picked up, unless a client comes for it first. That one waits for up to listPatience.
	listInterval, listPatience = 2 * time.Second, 3 * time.Second
)

// fleet is the upstream's databases: the source's own, which is the first, and those further ones that the configuration
// asks for. It hands each client to its database's relay. A nil fleet has none.
type fleet struct {
	first   *Instance
	session *postgres.Session
	stop    func()

	// listing is held during each look at the server's databases. found belongs to its holder.
	listing sync.Mutex
	found   []listed

	mu sync.Mutex
	// members open their database when they are first called, and give nil if they could not.
	members  map[string]func() *Instance
	open     map[string]*Instance
	released bool
	// told has the last failure that was logged about each.
	told map[string]string
}

// listed is a database, with the replication slots that are in it.
type listed struct {
	Name  string
	Slots []string
	// Usable is not set for a template, nor for one that takes no connections.
	Usable bool
}

const databasesSQL = `SELECT datname AS name, ARRAY(SELECT slot_name FROM pg_replication_slots WHERE database = datname ORDER BY 1) AS slots,
	datallowconn AND NOT datistemplate AND datconnlimit <> -2 AS usable FROM pg_database ORDER BY 1`

// MatchingDatabases lists those of a server that the configuration's patterns choose.
func MatchingDatabases(ctx context.Context, sidecar *config.Sidecar, source *postgres.Source) (names []string, err error) {
	conn, err := source.Connect(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	var found []listed
	err = conn.Select(ctx, &found, databasesSQL)
	for _, db := range found {
		if db.Usable && sidecar.Matches(db.Name) {
			names = append(names, db.Name)
		}
	}
	return names, err
}

func newFleet(first *Instance) *fleet {
	return &fleet{
		first: first, session: first.source.NewSession(), stop: func() {}, told: map[string]string{},
		members: map[string]func() *Instance{}, open: map[string]*Instance{},
	}
}

func (f *fleet) wants(database string) bool {
	first := f.first
	return first.config.Sidecar.Matches(database) && !first.config.Sidecar.RelayOnly && database != first.source.Database()
}

func (f *fleet) start() {
	if sidecar := f.first.config.Sidecar; sidecar.Databases == nil || sidecar.RelayOnly {
		return
	}
	f.stop = inBackground(func(ctx context.Context) {
		for ticks := time.Tick(listInterval); ; {
			f.openAll(ctx)
			select {
			case <-ctx.Done():
				return
			case <-ticks:
			}
		}
	})
}

// openAll brings the members in line with the server.
func (f *fleet) openAll(ctx context.Context) {
	if f == nil || f.first.config.Sidecar.Databases == nil {
		return
	}
	f.look(ctx)
	f.mu.Lock()
	members := maps.Clone(f.members)
	f.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if ctx.Err() == nil {
			members[name]()
		}
	}
}

// ChecksLogins implements wire.Handler.
func (*fleet) ChecksLogins() bool { return true }

// Handle implements wire.Handler. The first database's relay passes on the clients of those that are not mirrored.
func (f *fleet) Handle(ctx context.Context, conn *wire.Conn) error {
	router.ConnectToPast(&conn.Startup)
	db, name := f.first, conn.Startup.Database
	if conn.OverTCP() && name != db.upstream.Database() && f.wants(name) {
		if f.member(name) == nil {
			f.look(ctx)
		}
		if open := f.member(name); open != nil {
			db = cmp.Or(open(), db)
		}
	}
	return db.handler.Handle(ctx, conn)
}

func (f *fleet) member(name string) func() *Instance {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.members[name]
}

// look adds the databases that have come, and closes those that have gone.
func (f *fleet) look(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, listPatience)
	defer cancel()
	f.listing.Lock()
	defer f.listing.Unlock()
	var found []listed
	err := f.session.Do(ctx, func(conn *postgres.Conn) error { return conn.Select(ctx, &found, databasesSQL) })
	if f.tell("", err); err != nil {
		return
	}
	f.mu.Lock()
	var gone []func() *Instance
	for name, open := range f.members {
		if !slices.ContainsFunc(found, func(db listed) bool { return db.Name == name }) {
			gone = append(gone, open)
			delete(f.members, name)
		}
	}
	released := f.released
	f.mu.Unlock()
	for _, open := range gone {
		f.close(open())
	}
	if !released && !slices.EqualFunc(found, f.found, func(a, b listed) bool { return a.Name == b.Name }) {
		f.sweep(found)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.found = found
	for _, db := range found {
		if db.Usable && f.wants(db.Name) && f.members[db.Name] == nil && !f.released {
			f.members[db.Name] = sync.OnceValue(func() *Instance { return f.openDatabase(db.Name) })
		}
	}
}

// tell logs a failure unless it is the same as the last about that database.
func (f *fleet) tell(database string, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case err == nil:
		delete(f.told, database)
	case f.told[database] != err.Error() && !f.released:
		f.told[database] = err.Error()
		f.first.logger.Warn("cannot pick up the upstream's further databases, and will keep trying", "database", database, "error", err)
	}
}

func (f *fleet) openDatabase(name string) *Instance {
	first := f.first
	db := newInstance(first.shared, first.config.OfDatabase(datadir.OfDatabase(name)), first.logger.With("database", name))
	db.source, db.upstream = first.source.InDatabase(name), first.upstream.InDatabase(name)
	db.config.Engine.SyncMode = first.dir.State.SyncMode
	err := db.open(context.Background())
	f.tell(name, err)
	f.mu.Lock()
	usable := err == nil && !f.released
	if usable {
		f.open[name] = db
	} else {
		delete(f.members, name)
	}
	f.mu.Unlock()
	if !usable {
		f.close(db)
		return nil
	}
	return db
}

// close takes a database that may be nil.
func (f *fleet) close(db *Instance) {
	if db == nil {
		return
	}
	f.mu.Lock()
	maps.DeleteFunc(f.open, func(_ string, other *Instance) bool { return other == db })
	f.mu.Unlock()
	if err := db.release(); err != nil {
		db.logger.Warn("the database's mirror did not close cleanly", "error", err)
	}
	db.dismiss()
}

// sweep deals with the directories of databases that are gone or unwanted. One that was renamed is known by its slot. That of
// a dropped one stays if it has history.
func (f *fleet) sweep(found []listed) {
	root := f.first.dir
	for _, name := range datadir.Databases(root.Path("")) {
		path := root.Path(datadir.OfDatabase(name))
		state, err := datadir.Peek(path)
		home := slices.IndexFunc(found, func(db listed) bool { return slices.Contains(db.Slots, state.Slot) })
		switch exists := slices.ContainsFunc(found, func(db listed) bool { return db.Name == name }); {
		case err != nil:
		case home >= 0 && !f.wants(found[home].Name):
			err = fmt.Errorf("it is no longer mirrored, and its slot %s holds WAL back: drop that, or run detach", state.Slot)
		case home >= 0 && !exists:
			err = os.Rename(path, root.Path(datadir.OfDatabase(found[home].Name)))
		case !exists && state.SyncMode != config.Temporal:
			err = os.RemoveAll(path)
		}
		if err != nil {
			f.first.logger.Warn("a further database's directory needs attention", "database", name, "error", err)
		}
	}
}

// further lists the open databases other than the first, by name.
func (f *fleet) further() []*Instance {
	if f == nil {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.SortedFunc(maps.Values(f.open), func(a, b *Instance) int { return cmp.Compare(a.source.Database(), b.source.Database()) })
}

// databases lists an instance, and the further databases if it is the first.
func (in *Instance) databases() []*Instance {
	if in.isFurther() {
		return []*Instance{in}
	}
	return slices.Concat([]*Instance{in}, in.fleet.further(), in.created.further())
}

func (in *Instance) isFurther() bool { return in.main != in }

// name is that of the database.
func (in *Instance) name() string {
	if in.source != nil {
		return in.source.Database()
	}
	return in.dir.StateForBackup().Database
}

// release closes the files of all further databases. Their relays go on.
func (f *fleet) release() error {
	if f == nil {
		return nil
	}
	f.mu.Lock()
	f.released = true
	f.mu.Unlock()
	f.stop()
	f.listing.Lock()
	defer f.listing.Unlock()
	f.session.Close()
	all := f.first.databases()
	failures := make([]error, len(all))
	for i, db := range all { // An erasure replaces the backups, which need them all.
		if db.pipeline != nil && db.pipeline.Settle != nil && len(all) > 1 {
			failures[i] = db.pipeline.Settle(context.Background())
		}
	}
	var closing sync.WaitGroup
	for i, db := range all[1:] {
		closing.Go(func() { failures[i+1] = cmp.Or(db.release(), failures[i+1]) })
	}
	closing.Wait()
	return errors.Join(failures...)
}
