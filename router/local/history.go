package local

import (
	"context"
	"slices"
	"time"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/oltp/write"
	"github.com/yoda-proxy/yoda/router"
	"github.com/yoda-proxy/yoda/router/timetravel"
)

var _ timetravel.Host = (*session)(nil)

var errNoHistory = pgerr.New(codes.InsufficientPrivilege, "permission denied for history")

// droppedTable finds the history of a table that is gone.
func (s *session) droppedTable(schema, name string) *catalog.Relation {
	if !s.KeepsHistory() || s.rights.NoHistory {
		return nil
	}
	ctx, cancel := context.WithTimeout(s.ctx, dropPatience)
	defer cancel()
	_ = s.router.options.Pipeline.CatchUp(ctx) // A mirror that is behind just has not seen the drop.
	return s.router.mirror.Dropped(schema, name)
}

// dropPatience is how long a name that is not in the catalog waits for the mirror to hear of its table's drop.
const dropPatience = 10 * time.Second

// Archive implements timetravel.Host.
func (s *session) Archive() timetravel.Archive {
	options := s.router.options
	return timetravel.Archive{Mirror: options.Mirror, Pipeline: options.Pipeline, Ledger: options.Ledger}
}

// Admit implements timetravel.Host.
func (s *session) Admit(ctx context.Context, name string, purpose timetravel.Purpose) (access timetravel.Access, err error) {
	if err := s.checkPurpose(purpose); err != nil {
		return access, err
	}
	if purpose.WritesRows() {
		// With the write lock, the table stays as the mirror is about to show it.
		s.useStore(true)
		if err := s.store.Lock(ctx); err != nil {
			return access, err
		}
	}
	schema, relname, err := timetravel.SplitName(ctx, name)
	if err != nil {
		return access, err
	}
	binder := s.binder()
	if purpose.WritesRows() {
		binder.Dropped = nil
	}
	table, err := binder.PastRelation(&pg.RangeVar{Schemaname: schema, Relname: relname, Location: -1})
	if err == nil && purpose == timetravel.Restore {
		err = s.checkRestorable(table)
	} else if err == nil && purpose == timetravel.Undo {
		err = write.Writable(table)
	}
	if err == nil {
		access.Table = table.OID
		access.Policies, err = s.policiesOn(ctx, table, purpose)
	}
	if err != nil {
		return access, err
	}
	return access, s.router.reader.Await(ctx, router.Position{Tables: []*catalog.Relation{table}})
}

func (s *session) checkPurpose(purpose timetravel.Purpose) error {
	switch {
	case s.rights.NoHistory:
		return errNoHistory
	case purpose.OnlyReads():
		return nil
	case purpose == timetravel.Forget && s.rights.ReadOnly:
		return pgerr.New(codes.InsufficientPrivilege, "permission denied for %s: only users who may write own the tables", purpose)
	// A pure sidecar takes no writes, but its history is its own to erase.
	case s.settings.Mode().ReadOnly, !s.settings.Current().AsOf.IsNull(), purpose.WritesRows() && s.whyReadOnly() != "":
		return s.hintReadOnly(pgerr.New(codes.ReadOnlySQLTransaction, "cannot execute %s in a read-only transaction", purpose))
	}
	return nil
}

func (s *session) checkRestorable(table *catalog.Relation) error {
	if err := write.Writable(table); err != nil {
		return err
	}
	if s.tx.changed.include(s.Catalog(), table) {
		return pgerr.Unsupported(`restoring table "%s" in a transaction that has changed it`, table.Name).
			WithHint("Commit or roll back first.")
	}
	return nil
}

// Definitions implements timetravel.Host.
func (s *session) Definitions(context.Context) (*catalog.Catalog, error) { return s.Catalog(), nil }

// Exec implements timetravel.Host.
func (s *session) Exec(ctx context.Context, sql, argument string) (int64, error) {
	result, err := s.runOwn(ctx, sql, argument)
	return result.tag.Rows, err
}

// Numbers implements timetravel.Host.
func (s *session) Numbers(ctx context.Context, sql string, arguments ...string) (numbers [][]int64, err error) {
	result, err := s.runOwn(ctx, sql, arguments...)
	if err != nil {
		return nil, err
	}
	rows, err := pgtypes.Collect(result.rows)
	for _, values := range rows {
		row := make([]int64, len(values))
		for i, value := range values {
			row[i] = value.Int()
		}
		numbers = append(numbers, row)
	}
	return numbers, err
}

// runOwn runs a statement on the store, whatever yoda.route says.
func (s *session) runOwn(ctx context.Context, sql string, arguments ...string) (outcome, error) {
	statements, err := s.parseScript(sql)
	if err != nil {
		return outcome{}, withoutPosition(err)
	}
	p, err := s.prepare(statements[0], slices.Repeat([]pgtypes.OID{pgtypes.TextOID}, len(arguments)))
	if err != nil {
		return outcome{}, withoutPosition(err)
	}
	frame, tree := s.frame(ctx, texts(arguments...)), p.binding.tree
	if tree.Denied != nil {
		return outcome{}, tree.Denied
	} else if tree.Write != nil || len(tree.Writes) > 0 {
		return s.runQuery(frame, p)
	}
	result, err := s.store.Run(frame, p.binding.stored)
	return outcome{rows: result.Rows}, err
}

// changedTables is what a transaction has written to, which the mirror does not show yet.
type changedTables struct {
	// inserted only gained rows. Changes to altered may have cascaded.
	inserted, altered []pgtypes.OID
	// defined is set after a schema change or TRUNCATE, which may have touched any table.
	defined bool
}

func (c *changedTables) note(table *catalog.Relation, onlyInserts bool) {
	list := &c.altered
	if onlyInserts {
		list = &c.inserted
	}
	if !slices.Contains(*list, table.OID) {
		*list = append(*list, table.OID)
	}
}

func (c *changedTables) noteStatement(tree *plan.Statement) {
	for _, w := range tree.AllWrites() {
		insert, inserts := w.(*plan.Insert)
		c.note(w.Common().Table, inserts && (insert.OnConflict == nil || insert.OnConflict.Set == nil))
	}
}

// include reports whether the table may have been changed, directly or through foreign keys' actions.
func (c *changedTables) include(cat *catalog.Catalog, table *catalog.Relation) bool {
	acts := func(action catalog.Action) bool { return action != catalog.NoAction && action != catalog.Restrict }
	reached := []*catalog.Relation{table}
	for i := 0; i < len(reached); i++ {
		if slices.Contains(c.altered, reached[i].OID) {
			return true
		}
		for _, key := range reached[i].Constraints {
			if parent := cat.Relation(key.RefTable); parent != nil && (acts(key.OnDelete) || acts(key.OnUpdate)) && !slices.Contains(reached, parent) {
				reached = append(reached, parent)
			}
		}
	}
	return c.defined || slices.Contains(c.inserted, table.OID)
}
