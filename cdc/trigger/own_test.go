package trigger

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc/seqfn"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/bind"
	"github.com/yoda-proxy/yoda/internal/sql/deparse"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/oltp"
	"github.com/yoda-proxy/yoda/oltp/ddl"
)

// writer is the least of a client of the store.
type writer struct{ *oltp.Session }

func (w writer) Sequences() seqfn.Sequences  { return w.Session }
func (writer) SearchPath() []string          { return []string{catalog.PublicSchema} }
func (writer) Setting(string) (string, bool) { return "", false }
func (writer) User() string                  { return "postgres" }
func (writer) Database() string              { return "test" }
func (writer) VirtualRows(context.Context, *catalog.Relation) (pgtypes.Rows, error) {
	return nil, pgerr.Unsupported("a virtual relation")
}

// transact runs a script as one of the store's own transactions.
func (f *fileRig) transact(script string) error {
	statements, err := parse.Script(script)
	if err != nil {
		return err
	}
	w, env := writer{f.store.NewSession()}, *pgtypes.Canonical
	defer w.Rollback()
	frame := &eval.Frame{Ctx: f.T.Context(), Env: &env, Session: w}
	for _, statement := range statements {
		env.Objects = deparse.Names{Catalog: w.Catalog(), SearchPath: w.SearchPath()}
		if err := w.run(frame, statement); err != nil {
			return fmt.Errorf("%s: %w", statement.Text, err)
		}
	}
	return w.Commit(frame)
}

func (w writer) run(frame *eval.Frame, statement *parse.Statement) error {
	binder := bind.Context{Catalog: w.Catalog(), SearchPath: w.SearchPath(), Env: frame.Env}
	if ddl.Handles(statement.Node) {
		_, err := w.Define(frame, binder, statement)
		return err
	}
	bound, err := binder.Statement(statement, nil)
	if err == nil {
		_, err = w.Run(frame, oltp.Prepare(binder.Catalog, bound))
	}
	return err
}

func TestSchemaChangesArriveInOrderWithRows(t *testing.T) {
	f := newFileRig(t, "")
	f.Must(f.transact(`CREATE TYPE mood AS ENUM ('sad');
		CREATE TABLE t (id serial, n text, gone int, m mood); INSERT INTO t (n, m) VALUES ('1', 'sad'), ('2', 'sad');
		ALTER TABLE t ADD tier int NOT NULL DEFAULT 4, DROP gone; UPDATE t SET tier = 5 WHERE id = 1;
		ALTER TABLE t ADD PRIMARY KEY (id); ALTER TABLE t ALTER n TYPE numeric(4,1) USING n::numeric * id;
		ALTER TABLE t RENAME TO u; ALTER TABLE u RENAME n TO amount; ALTER TYPE mood ADD VALUE 'ok'`),
		f.transact("ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'; INSERT INTO u (amount, m) VALUES (7, 'ok'); DELETE FROM u WHERE id = 1"))
	f.Sync()
	f.Restart()
	f.Expect("SELECT * FROM u", "2 4.0 blue 4", "3 7.0 ok 4")
	f.Expect("SELECT amount, m, tier, _yoda_operation FROM u WHERE id = 2 ORDER BY _yoda_seq",
		"2.0 blue 4 I", "4.0 blue 4 U")
	f.Expect("SELECT count(DISTINCT _yoda_from) FROM u", "2")
	f.Must(f.transact("INSERT INTO u (id) VALUES (8); TRUNCATE u; INSERT INTO u (id) VALUES (9); CREATE TABLE v AS SELECT id FROM u"))
	f.Expect("SELECT u.id, v.id FROM u, v", "9 9")
}

func TestDeferredKeysShiftAndSwap(t *testing.T) {
	f := newFileRig(t, "")
	f.Must(f.transact("CREATE TABLE t (id int PRIMARY KEY DEFERRABLE, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c')"),
		f.transact("UPDATE t SET id = id + 1"), f.transact("UPDATE t SET id = 6 - id"))
	f.Expect("SELECT * FROM t", "4 a", "3 b", "2 c")
	f.Expect("SELECT v, _yoda_operation FROM t WHERE id = 2 ORDER BY _yoda_seq", "b I", "b D", "a I", "a D", "c I")
}

func TestNoReadSeesHalfOfATransfer(t *testing.T) {
	f := newFileRig(t, "")
	f.Must(f.transact("CREATE TABLE a (n int); CREATE TABLE b (id int PRIMARY KEY, n int); INSERT INTO a VALUES (0); INSERT INTO b VALUES (1, 0)"))
	const writers, transfers = 3, 60
	var running sync.WaitGroup
	for range writers {
		running.Go(func() {
			for range transfers {
				if err := f.transact("UPDATE a SET n = n - 1; UPDATE b SET n = n + 1"); err != nil {
					t.Error(err)
				}
			}
		})
	}
	for range 10 {
		f.Expect("SELECT a.n + b.n FROM a, b", "0")
	}
	f.Restart()
	running.Wait()
	f.Expect("SELECT count(*), count(DISTINCT b.n) FROM a JOIN b ON a._yoda_from = b._yoda_from AND a.n + b.n = 0",
		fmt.Sprint(writers*transfers+1, writers*transfers+1))
}
