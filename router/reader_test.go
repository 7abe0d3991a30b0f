package router_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/cdc"
	"github.com/yoda-proxy/yoda/cdc/trigger"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/pg/settings"
	"github.com/yoda-proxy/yoda/internal/sql/bind"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/olap"
	"github.com/yoda-proxy/yoda/oltp"
	"github.com/yoda-proxy/yoda/router"
	"github.com/yoda-proxy/yoda/router/local"
	"github.com/yoda-proxy/yoda/router/policy"
	"github.com/yoda-proxy/yoda/router/shadow"
	"github.com/yoda-proxy/yoda/temporal"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// database is a SQLite store with a table of 20,000 rows, and its mirror.
type database struct {
	t       *testing.T
	session *oltp.Session
	mirror  router.Captured
	reader  *router.Reader
}

func open(t *testing.T) *database {
	dir, ctx := t.TempDir(), context.Background()
	store, err := oltp.Open(ctx, oltp.Options{Path: filepath.Join(dir, "app.db"), System: local.SystemCatalog()})
	must(t, err)
	t.Cleanup(func() { must(t, store.Close()) })
	mirror, err := olap.Open(ctx, olap.Options{TempDir: dir, Mode: temporal.Temporal})
	must(t, err)
	t.Cleanup(mirror.Close)
	db := &database{t: t, session: store.NewSession(), mirror: router.Captured{Mirror: mirror, Pipeline: cdc.New(mirror, cdc.Options{TempDir: dir})}}
	t.Cleanup(db.mirror.Pipeline.Close)
	t.Cleanup(func() { must(t, db.session.Close()) })
	db.mirror.Pipeline.Add("local", trigger.New(store))
	db.reader = router.NewReader(db.mirror, nil)

	definition, err := parse.One("CREATE TABLE t (id int PRIMARY KEY, n int)")
	must(t, err)
	_, err = db.session.Define(db.frame(ctx), db.binder(), definition)
	must(t, err)
	db.write("INSERT INTO t SELECT i, 1 FROM generate_series(1, 20000) i")
	must(t, db.mirror.Pipeline.Sync(ctx))
	return db
}

func (db *database) frame(ctx context.Context) *eval.Frame {
	return &eval.Frame{Ctx: ctx, Env: pgtypes.Canonical}
}

func (db *database) binder() bind.Context {
	return bind.Context{Catalog: db.session.Catalog(), SearchPath: []string{"public"}, Env: pgtypes.Canonical}
}

func (db *database) bind(sql string) *plan.Statement {
	parsed, err := parse.One(sql)
	must(db.t, err)
	tree, err := db.binder().Statement(parsed, nil)
	must(db.t, err)
	return tree
}

func (db *database) write(sql string) {
	frame := db.frame(context.Background())
	tree := db.bind(sql)
	_, err := db.session.Run(frame, oltp.Prepare(db.session.Catalog(), tree))
	must(db.t, err)
	must(db.t, db.session.Commit(frame))
}

// source answers from the store, and can be told to refuse.
type source struct {
	*database
	sql       string
	route     settings.Route
	estimate  policy.Estimate
	pin       *router.Pin
	notAdmits error
	notAnswer error
	admitted  int
}

// source returns one whose estimate sends the read to the mirror.
func (db *database) source(sql string) *source {
	return &source{database: db, sql: sql, route: settings.RouteAuto, estimate: policy.Estimate{Time: time.Minute, Scans: true}}
}

func (s *source) Settings() *settings.Values { return settings.New("").Current() }

func (s *source) Situate(context.Context) (*policy.Profile, policy.Situation, error) {
	size := func(table *catalog.Relation) (int64, bool) { return s.mirror.Table(table.OID).Rows, true }
	return policy.Analyze(s.bind(s.sql)), policy.Situation{Route: s.route, Rows: size}, nil
}

func (s *source) Estimate(context.Context, policy.Decision) (policy.Estimate, error) {
	return s.estimate, nil
}

func (s *source) Admit(ctx context.Context) (*router.Query, error) {
	s.admitted++
	tree := s.bind(s.sql)
	return &router.Query{Tree: tree, Frame: s.frame(ctx), Position: router.Position{Tables: policy.Analyze(tree).Tables}, Pin: s.pin}, s.notAdmits
}

func (s *source) Answer(ctx context.Context) (pgtypes.Rows, error) {
	if s.notAnswer != nil {
		return nil, s.notAnswer
	}
	result, err := s.session.Run(s.frame(ctx), oltp.Prepare(s.session.Catalog(), s.bind(s.sql)))
	return result.Rows, err
}

func (s *source) Sample(context.Context, *shadow.Answer) error { return errors.ErrUnsupported }

func (s *source) Explain(context.Context) (sql, plan string, err error) {
	return "", "the store's plan", nil
}

func (s *source) read() router.Read { return router.Read{Subject: policy.Subject{Shape: s.sql}} }

// gives checks the route and the first value, as in "olap 20000", or else the SQLSTATE.
func (s *source) gives(want string) {
	s.t.Helper()
	run, err := s.reader.Open(s.t.Context(), s.read(), s)
	var rows [][]pgtypes.Value
	if err == nil {
		rows, err = pgtypes.Collect(run)
	}
	var got string
	if err == nil {
		got = fmt.Sprint(run.Route, " ", rows[0][0].Int())
	} else {
		got = pgerr.From(err).SQLState()
	}
	if got != want {
		s.t.Errorf("%s: got %s (%v), want %s", s.sql, got, err, want)
	}
}

const total = "SELECT sum(n) FROM t"

func TestAReadWaitsForEarlierCommits(t *testing.T) {
	db := open(t)
	for n := range 5 {
		db.write("UPDATE t SET n = n + 1 WHERE id = 1")
		db.source(total).gives(fmt.Sprint("olap ", 20001+n))
	}
	if q := db.reader.Stats().Queries(); len(q) != 1 || q[0].Calls != 5 || q[0].Rows != 5 || q[0].Times.Mirror.Basis != policy.Measured {
		t.Errorf("got %+v", q)
	}
}

func TestWhatTheSourceSaysOfTheMirror(t *testing.T) {
	db := open(t)
	s := db.source(total)
	s.notAdmits = pgerr.New(codes.InsufficientPrivilege, "permission denied")
	s.gives("42501")

	s.notAdmits = &router.Decline{Reason: "it has written", Kind: router.Situational}
	s.gives("oltp 20000")
	if _, fallbacks := db.reader.Stats().Calls(settings.RouteOLTP); fallbacks != 0 {
		t.Errorf("a rule counted as %d fallbacks", fallbacks)
	}

	s.notAdmits, s.admitted = &router.Decline{Reason: "a policy applies", Kind: router.Lasting}, 0
	for range 10 {
		s.gives("oltp 20000")
	}
	if _, fallbacks := db.reader.Stats().Calls(settings.RouteOLTP); s.admitted != 1 || fallbacks != 1 {
		t.Errorf("the check was paid for %d times, with %d fallbacks", s.admitted, fallbacks)
	}
	if e, err := db.reader.Explain(t.Context(), s.read(), s); err != nil || e.Route != settings.RouteOLTP || e.Reason != "a policy applies" || e.Plan != "the store's plan" {
		t.Errorf("got %+v, %v", e, err)
	}
	s.route = settings.RouteOLAP
	s.gives("0A000")

	s.route, s.notAdmits = settings.RouteAuto, nil
	db.reader.Reconsider()
	if e, err := db.reader.Explain(t.Context(), s.read(), s); err != nil || e.Times.Source.Basis != policy.Measured || e.Times.Mirror.Basis != policy.Estimated {
		t.Errorf("after the policy has gone, got %+v, %v", e, err)
	}
}

func TestEachEngineStandsInForTheOther(t *testing.T) {
	db := open(t)
	lookup := db.source("SELECT n FROM t WHERE id = 5")
	lookup.gives("oltp 1")
	lookup.notAnswer = pgerr.Unsupported("this")
	lookup.gives("olap 1")
	lookup.route = settings.RouteOLTP
	lookup.gives("0A000")

	db.source("SELECT sum(1 / (id - 5)) FROM t").gives("22012")

	db.mirror.Pipeline.Close()
	db.write("DELETE FROM t WHERE id = 1")
	db.source(total).gives("oltp 19999")
	db.source("SELECT count(*) FROM t FOR SYSTEM_TIME ALL").gives("57P01")
}

func TestAShortTryOfTheSourceIsStopped(t *testing.T) {
	s := open(t).source("SELECT count(*) FROM t a JOIN t b ON a.id + 0 = b.id + 1")
	s.estimate = policy.Estimate{Time: time.Millisecond, Blind: true}
	s.gives("olap 19999")
	if q := s.reader.Stats().Queries()[0]; q.Fallbacks != 0 || !strings.Contains(q.Reason, "stopped") {
		t.Errorf("got %+v", q)
	}
}

func TestAPinHoldsOneState(t *testing.T) {
	db := open(t)
	s := db.source("SELECT count(*) FROM t FOR SYSTEM_TIME ALL")
	s.pin = &router.Pin{}
	defer s.pin.Release()
	s.gives("olap 20000")
	db.write("UPDATE t SET n = 2 WHERE id = 1")
	db.source(s.sql).gives("olap 20001")
	s.gives("olap 20000")
	s.pin.Release()
	s.gives("olap 20001")
}
