// Package local serves clients in the modes that have a catalog of their own. It holds each connection's state, runs
// its writes on the SQLite store, and is the router's Source for its reads.
package local

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/yoda-proxy/yoda/cdc"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/notify"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/pg/settings"
	"github.com/yoda-proxy/yoda/internal/sql/routine"
	"github.com/yoda-proxy/yoda/olap"
	"github.com/yoda-proxy/yoda/olap/cluster"
	"github.com/yoda-proxy/yoda/oltp"
	"github.com/yoda-proxy/yoda/router"
	"github.com/yoda-proxy/yoda/router/policy"
	"github.com/yoda-proxy/yoda/router/shadow"
	"github.com/yoda-proxy/yoda/router/timetravel"
	"github.com/yoda-proxy/yoda/wire"
)

// Options are a router's engines and rules.
type Options struct {
	// Store must have been opened with SystemCatalog.
	Store    *oltp.Store
	Mirror   *olap.Mirror
	Pipeline *cdc.Pipeline
	Database *DatabaseName
	// Databases is nil if the server can have no others. First is the router of its first one, unless this is that.
	Databases Databases
	First     *Router
	// ReadOnly refuses all writes, as a pure sidecar does.
	ReadOnly bool
	// Defaults are settings, such as yoda.max_lag, with which connections start.
	Defaults []wire.Parameter
	// Authenticate is nil if nobody is asked for a password. ChecksLogins is set if it asks everybody.
	Authenticate Authenticator
	ChecksLogins bool
	// ListsHistory, if set, reports whether a user has list_history.
	ListsHistory func(user string) bool
	// Ledger records the calls of yoda.forget.
	Ledger *timetravel.Ledger
	// Shadow is nil if no read of the mirror is compared with the store.
	Shadow *shadow.Sampler
	// Cluster may be nil.
	Cluster *cluster.Cluster
}

// Authenticator has a client prove that it is conn.Startup.User. role is the one of that name, or nil.
type Authenticator func(conn *wire.Conn, role *catalog.Account) (Rights, error)

// Rights are what a connection may not do. The zero Rights allow everything.
type Rights struct {
	ReadOnly, NoHistory bool
	// OwnRoleOnly keeps it from taking another configured user's name, and from stopping that user's connections.
	OwnRoleOnly bool
}

// Router is the wire.Handler of the modes that have their own catalog.
type Router struct {
	options Options
	started time.Time
	mirror  router.Captured
	reader  *router.Reader
	scripts *repeats[[]*statement]
	// templates has nil for a statement that can have none.
	templates *repeats[*template]
	loads     recentLoads

	hub       notify.Hub
	following atomic.Pointer[following]

	lastTransactionID atomic.Int64
	*registry
}

// registry has the sessions of all a server's databases.
type registry struct {
	lastProcessID atomic.Uint32
	mu            sync.Mutex
	sessions      map[uint32]*session
}

// New returns a router. It owns nothing that needs closing.
func New(options Options) *Router {
	r := &Router{
		options: options, started: time.Now(), mirror: router.Captured{Mirror: options.Mirror, Pipeline: options.Pipeline, Cluster: options.Cluster},
		scripts: newRepeats[[]*statement](), templates: newRepeats[*template](), registry: &registry{sessions: map[uint32]*session{}},
	}
	r.registry = r.first().registry
	r.reader = router.NewReader(r.mirror, options.Shadow)
	// Starting at the clock keeps the numbers rising across restarts.
	r.lastTransactionID.Store(r.started.UnixMicro())
	return r
}

// Stats counts the statements that the router has run.
func (r *Router) Stats() *policy.Stats { return r.reader.Stats() }

// AwaitExclusive returns once no session holds a lock, which another process on the same file would not know of.
func (r *Router) AwaitExclusive(ctx context.Context) error {
	return r.options.Store.AwaitExclusive(ctx)
}

// ChecksLogins implements wire.Handler.
func (r *Router) ChecksLogins() bool { return r.options.ChecksLogins }

// Handle implements wire.Handler.
func (r *Router) Handle(ctx context.Context, conn *wire.Conn) (err error) {
	var rights Rights
	self := identity{login: catalog.OwnerRole, taken: map[string]pgtypes.OID{}}
	role := r.account(conn.Startup.User)
	if role != nil {
		self.login = role.OID
	}
	if r.options.Authenticate != nil {
		if rights, err = r.options.Authenticate(conn, role); err != nil {
			return err
		}
	}
	conn.Send(&pgproto3.AuthenticationOk{})
	router.ConnectToPast(&conn.Startup)
	if err := r.options.Database.check(conn); err != nil {
		return err
	}
	s := &session{
		router: r, conn: conn, ctx: ctx, rights: rights, identity: self, processID: r.lastProcessID.Add(1),
		store: r.options.Store.NewSession(), settings: settings.New(conn.Startup.User),
		statements: map[string]*prepared{}, portals: map[string]*portal{},
	}
	s.locks, s.routines, s.notifications = s.store.Locks(), routine.NewMachine(s), r.hub.NewClient(s.processID)
	s.activity.connected = pgtypes.TimestampOf(time.Now())
	s.noteActivity("")
	r.register(s)
	defer r.unregister(s)
	defer s.close()
	if err := s.admitRole(); err != nil {
		return err
	}
	if err := s.startSettings(); err != nil {
		return err
	}
	s.reportSettings()
	conn.Admit(s.processID, s.cancel)
	return conn.Serve(s)
}

func (r *registry) register(s *session) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sessions[s.processID] = s
}

func (r *registry) unregister(s *session) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.sessions, s.processID)
}

func (r *registry) session(processID uint32) *session {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.sessions[processID]
}

func (r *registry) allSessions() []*session {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.SortedFunc(maps.Values(r.sessions), func(a, b *session) int { return cmp.Compare(a.processID, b.processID) })
}
