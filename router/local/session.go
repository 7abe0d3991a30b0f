package local

import (
	"context"
	"log/slog"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/advisory"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/notify"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/pg/settings"
	"github.com/yoda-proxy/yoda/internal/sql/bind"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/pgcatalog"
	"github.com/yoda-proxy/yoda/internal/sql/routine"
	"github.com/yoda-proxy/yoda/oltp"
	"github.com/yoda-proxy/yoda/router"
	"github.com/yoda-proxy/yoda/router/skim"
	"github.com/yoda-proxy/yoda/wire"
)

// session is one client's state. Only its own goroutine touches it, but for cancel.
type session struct {
	router    *Router
	conn      *wire.Conn
	ctx       context.Context
	processID uint32
	rights    Rights
	identity  identity

	store *oltp.Session
	// firstStore is a session on the server's first database, once this one has changed roles from another.
	firstStore *oltp.Session
	settings   *settings.Settings
	locks      *advisory.Holder
	routines   *routine.Machine
	tx         transaction
	// notifications has the session's channels, and what its transaction is going to send.
	notifications *notify.Client
	// pin serves a transaction that holds a snapshot.
	pin router.Pin
	// mask is that of the latest simple query.
	mask skim.Mask
	// feed is the mirror's answer while an INSERT consumes it.
	feed pgtypes.Rows

	statements map[string]*prepared
	portals    map[string]*portal
	// waiting are the portals of reads that have been bound, and not started.
	waiting []*portal
	// running is the portal that a cancel request would stop.
	running atomic.Pointer[portal]

	activity activity

	// statementStart is a timestamptz.
	statementStart int64
	scope          *scope
}

// scope is what follows from one catalog and one state of the settings.
type scope struct {
	catalog *catalog.Catalog
	// guarded is the catalog with the rights of latest. As in Postgres, a snapshot does not keep those that have been taken away.
	guarded, latest *catalog.Catalog
	values          *settings.Values
	definer         pgtypes.OID
	who             *catalog.Authority
	// path has only the schemas that the role may use.
	path    []string
	objects pgtypes.ObjectNames
	meaning router.Meaning
	// env is the last that routines have used, or nil.
	env *pgtypes.Env
}

func (s *session) currentScope() *scope {
	cat, values := s.store.Catalog(), s.settings.Current()
	latest := cat
	if s.settings.Mode().HoldsSnapshot() && !s.tx.changed.defined {
		latest = s.router.options.Store.Catalog()
	}
	cluster := s.clusterIn(latest)
	if old := s.scope; old == nil || old.catalog != cat || old.latest != latest || old.values != values || old.who.Cluster != cluster || old.definer != s.identity.definer {
		who, guarded := s.authorityIn(cluster, values), cat
		if !who.User.Superuser { // So pg_dump still sees one state.
			guarded = cat.WithRightsOf(latest)
		}
		path := slices.DeleteFunc(values.SearchPathOf(who.User.Name), func(schema string) bool { return !guarded.MayUseSchema(who.User, schema) })
		s.scope = &scope{
			catalog: cat, guarded: guarded, latest: latest, values: values, definer: s.identity.definer, who: who, path: path,
			objects: pgcatalog.Names(cat, path, who), meaning: router.MeaningOf(guarded, values, path, s.Database()),
		}
		if names := &s.scope.meaning.Names; who.Matters() {
			names.Role, names.Cluster, names.RowSecurityOff = strconv.Itoa(int(who.User.OID)), cluster, values.RowSecurityOff
		}
	}
	return s.scope
}

func (s *session) env() *pgtypes.Env {
	scope := s.currentScope()
	env := scope.values.Env
	env.Objects, env.TransactionStart, env.StatementStart = scope.objects, s.tx.start, s.statementStart
	return &env
}

func (s *session) frame(ctx context.Context, params []pgtypes.Value) *eval.Frame {
	return &eval.Frame{Ctx: ctx, Env: s.env(), Session: s, Params: params}
}

func (s *session) binder() bind.Context {
	scope := s.currentScope()
	binder := bind.Context{
		Catalog: scope.guarded, SearchPath: scope.path, Env: s.env(), Database: s.Database(),
		AsOf: scope.values.AsOf, Dropped: s.droppedTable, Version15: true,
	}
	if scope.who.Matters() {
		binder.Role, binder.Authority, binder.RowSecurityOff, binder.Readable = scope.who.User.Name, scope.who, scope.values.RowSecurityOff, s.readable
	}
	return binder
}

// arrive notes that the client has sent a statement, and starts a transaction if none is open.
func (s *session) arrive() {
	s.statementStart = pgtypes.TimestampOf(time.Now())
	s.begin()
}

var (
	errIdleInTransaction = pgerr.New("25P03", "terminating connection due to idle-in-transaction timeout")
	errIdleSession       = pgerr.New("57P05", "terminating connection due to idle-session timeout")
)

// cancel stops the running statement, if there is one. Any goroutine may call it.
func (s *session) cancel() {
	if p := s.running.Load(); p != nil {
		p.cancel(router.ErrCanceled)
	}
}

func (s *session) reportSettings() {
	s.conn.SetCharset(s.settings.Current().Charset)
	for name, value := range s.settings.Unreported() {
		s.conn.SendParameter(name, value)
	}
}

// Ready implements wire.Session.
func (s *session) Ready() wire.Readiness {
	s.reportSettings()
	s.noteActivity("")
	values := s.settings.Current()
	switch s.tx.state {
	case txBlock:
		return wire.Readiness{Status: wire.TxOpen, IdleLimit: values.IdleInTransactionTimeout, IdleError: errIdleInTransaction}
	case txFailed:
		return wire.Readiness{Status: wire.TxFailed, IdleLimit: values.IdleInTransactionTimeout, IdleError: errIdleInTransaction}
	}
	idle := wire.Readiness{Status: wire.TxIdle, IdleLimit: values.IdleSessionTimeout, IdleError: errIdleSession}
	if len(s.notifications.Channels()) > 0 {
		s.deliver()
		idle.Meanwhile = s.deliverWhileIdle
	}
	return idle
}

// Notice sends a notice, if client_min_messages allows.
func (s *session) Notice(notice *pgerr.Error) {
	if s.settings.Current().Shows(notice.Severity) {
		s.conn.SendError(notice)
	}
}

func (s *session) warn(code codes.Code, format string, args ...any) {
	s.Notice(pgerr.Warning(code, format, args...))
}

// close frees all that the session holds.
func (s *session) close() {
	// The locks must go even if a panic has left a portal unfit to close.
	defer s.closeStore()
	defer s.notifications.Close()
	defer s.locks.UnlockAll()
	defer s.store.Rollback()
	defer s.releaseCluster()
	s.closePortals(func(*portal) bool { return true })
	s.rollback()
}

func (s *session) closeStore() {
	if err := s.store.Close(); err != nil {
		slog.Warn("a session's temporary tables stay until the next start", "error", err)
	}
}
