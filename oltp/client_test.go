package oltp_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	_ "github.com/yoda-proxy/yoda/internal/pg/pgfunc/builtin"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc/seqfn"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/bind"
	"github.com/yoda-proxy/yoda/internal/sql/deparse"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/oltp"
	"github.com/yoda-proxy/yoda/oltp/ddl"
)

func TestMain(m *testing.M) {
	if path := os.Getenv(crashVariable); path != "" {
		writeUntilKilled(path)
	}
	os.Exit(pgtest.Main(m))
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newPath(t testing.TB) string { return filepath.Join(t.TempDir(), "test.db") }

func open(t testing.TB, path string) *oltp.Store {
	t.Helper()
	store, err := oltp.Open(t.Context(), oltp.Options{Path: path})
	must(t, err)
	t.Cleanup(func() { must(t, store.Close()) })
	return store
}

// otherProgram opens the file as a program would that knows nothing of the store.
func otherProgram(t *testing.T, path, script string) *sqlite.Conn {
	t.Helper()
	conn, err := sqlite.Open(path, sqlite.OpenCreate)
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	must(t, conn.Exec(t.Context(), script))
	return conn
}

// client is the least of a router: it binds SQL and drives a session.
type client struct {
	*oltp.Session
	t       testing.TB
	path    string
	ctx     context.Context
	inBlock bool
}

func connect(t testing.TB, store *oltp.Store) *client {
	c := &client{Session: store.NewSession(), t: t, path: store.Path(), ctx: t.Context()}
	t.Cleanup(c.Rollback)
	return c
}

func (c *client) Sequences() seqfn.Sequences  { return c.Session }
func (*client) SearchPath() []string          { return []string{catalog.PublicSchema} }
func (*client) Setting(string) (string, bool) { return "", false }
func (*client) User() string                  { return "postgres" }
func (*client) Database() string              { return "test" }
func (*client) VirtualRows(context.Context, *catalog.Relation) (pgtypes.Rows, error) {
	return nil, pgerr.Unsupported("a virtual relation")
}

func (c *client) scope() (*eval.Frame, bind.Context) {
	env, cat := *pgtypes.Canonical, c.Catalog()
	env.Objects = deparse.Names{Catalog: cat, SearchPath: c.SearchPath()}
	return &eval.Frame{Ctx: c.ctx, Env: &env, Session: c}, bind.Context{Catalog: cat, SearchPath: c.SearchPath(), Env: &env, Version15: true}
}

// start runs a query or write, and leaves its result open.
func (c *client) start(stmt *parse.Statement) (oltp.Result, []pgtypes.Type, error) {
	for {
		frame, binder := c.scope()
		bound, err := binder.Statement(stmt, nil)
		if err != nil {
			return oltp.Result{}, nil, err
		}
		var types []pgtypes.Type
		for _, column := range bound.Outputs() {
			types = append(types, column.T)
		}
		if result, err := c.Run(frame, oltp.Prepare(binder.Catalog, bound)); !errors.Is(err, oltp.ErrCatalogChanged) {
			return result, types, err
		}
	}
}

// exec returns the rows as text, or else the count of affected rows.
func (c *client) exec(sql string) (string, error) {
	answer, err := c.dispatch(sql)
	switch frame, _ := c.scope(); {
	case err != nil && c.inBlock:
		c.Abort()
	case err != nil:
		c.Rollback()
	case !c.inBlock:
		err = c.Commit(frame)
	}
	return answer, err
}

func (c *client) dispatch(sql string) (string, error) {
	stmt, err := parse.One(sql)
	if err != nil {
		return "", err
	}
	switch frame, binder := c.scope(); {
	case stmt.Node.GetTransactionStmt() != nil:
		return "0", c.control(stmt.Node.GetTransactionStmt())
	case stmt.Node.GetConstraintsSetStmt() != nil:
		return "0", c.SetConstraints(frame, stmt.Node.GetConstraintsSetStmt())
	case ddl.Handles(stmt.Node):
		_, err := c.Define(frame, binder, stmt)
		return "0", err
	}
	result, types, err := c.start(stmt)
	if result.Rows == nil {
		return fmt.Sprint(result.Count), err
	}
	rows, err := pgtypes.Collect(result.Rows)
	var lines []string
	for _, row := range rows {
		texts := make([]string, len(row))
		for i, v := range row {
			if !v.IsNull() {
				texts[i] = pgtypes.Format(pgtypes.Canonical, types[i], v)
			}
		}
		lines = append(lines, strings.Join(texts, "|"))
	}
	return strings.Join(lines, ";"), err
}

func (c *client) control(stmt *pg.TransactionStmt) error {
	switch stmt.Kind {
	case pg.TransactionStmtKind_TRANS_STMT_SAVEPOINT:
		return c.Savepoint(stmt.SavepointName)
	case pg.TransactionStmtKind_TRANS_STMT_RELEASE:
		return c.Release(stmt.SavepointName)
	case pg.TransactionStmtKind_TRANS_STMT_ROLLBACK_TO:
		return c.RollbackTo(stmt.SavepointName)
	case pg.TransactionStmtKind_TRANS_STMT_ROLLBACK:
		c.Rollback()
	}
	c.inBlock = stmt.Kind == pg.TransactionStmtKind_TRANS_STMT_BEGIN
	return nil
}

// do runs statements that must succeed.
func (c *client) do(statements ...string) {
	c.t.Helper()
	for _, sql := range statements {
		if _, err := c.exec(sql); err != nil {
			c.t.Fatalf("%s: %v", sql, err)
		}
	}
}

// expect checks a statement's answer or SQLSTATE.
func (c *client) expect(sql, want string) {
	c.t.Helper()
	got, err := c.exec(sql)
	if err != nil {
		got = pgerr.From(err).SQLState()
	}
	if got != want {
		c.t.Errorf("%s: got %s (%v), want %s", sql, got, err, want)
	}
}
