package oltp

import (
	"cmp"
	"context"
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/bind"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/oltp/ddl"
	"github.com/yoda-proxy/yoda/oltp/litecapture"
	"github.com/yoda-proxy/yoda/oltp/write"
)

// Define runs a statement that ddl.Handles. It supplies the binder's catalog itself.
func (s *Session) Define(frame *eval.Frame, binder bind.Context, stmt *parse.Statement) (result ddl.Result, err error) {
	if result, tried, err := s.tryEarly(frame, binder, stmt); tried {
		return result, err
	}
	err = s.Attempt(frame, func() (err error) {
		result, err = s.define(frame, binder, stmt)
		return err
	})
	return result, err
}

func (s *Session) define(frame *eval.Frame, binder bind.Context, stmt *parse.Statement) (result ddl.Result, err error) {
	if err := s.lockToWrite(frame.Ctx, "a schema change"); err != nil {
		return ddl.Result{}, err
	}
	if s.defining || s.tx.conn.runner.InCallback() || s.writes.Rehearsing() {
		return ddl.Result{}, pgerr.Unsupported("a schema change by a routine that is called in this place").
			WithHint("Call it from the select list of a query, or in a statement of its own.")
	}
	s.defining = true
	defer func() { s.defining = false }()
	err = s.change(func() error {
		busy, err := s.writer().Settle(frame)
		if err != nil {
			return err
		}
		binder.Catalog = s.Catalog()
		before := s.tx.schema.catalog
		if result, err = ddl.Run(frame, binder, &definition{s, s.tx, frame.Ctx, busy}, stmt); err != nil {
			return err
		}
		return s.awaitAffected(frame.Ctx, before, stmt.Node)
	})
	return result, err
}

// awaitAffected waits for the transactions whose rows a schema change has not seen, although they may concern it.
func (s *Session) awaitAffected(ctx context.Context, before *catalog.Catalog, node *pg.Node) error {
	if !(*peers)(s).Any() {
		return nil
	}
	after := s.tx.schema.catalog
	var affected []*catalog.Relation
	for _, old := range before.Relations() {
		if after.Relation(old.OID) != old {
			affected = append(affected, old)
		}
	}
	for _, table := range after.Relations() {
		if before.Relation(table.OID) == table {
			continue
		}
		related := slices.Clone(table.Parents)
		for _, constraint := range table.Constraints {
			if constraint.Kind == catalog.ForeignKey && before.Relation(table.OID) != nil {
				related = append(related, constraint.RefTable)
			}
		}
		for _, oid := range related {
			affected = append(affected, after.Tree(after.Relation(oid))...)
		}
	}
	changesValues := node.GetAlterDomainStmt() != nil || node.GetAlterEnumStmt().GetOldVal() != "" ||
		node.GetAlterTableStmt().GetObjtype() == pg.ObjectType_OBJECT_TYPE || node.GetRenameStmt().GetRenameType() == pg.ObjectType_OBJECT_ATTRIBUTE
	if err := s.await(ctx, func(other *seat) bool { return changesValues && other.hasWrites }); err != nil {
		return err
	}
	return s.awaitTables(ctx, affected...)
}

// Analyze gathers the statistics by which SQLite plans queries.
func (s *Session) Analyze(frame *eval.Frame) error {
	return s.Attempt(frame, func() error {
		if err := s.Lock(frame.Ctx); err != nil {
			return err
		}
		return s.change(func() error {
			s.store.plans.Purge()
			// The first run creates tables, and so moves SQLite's schema cookie.
			s.tx.schema = s.tx.schema.with(s.tx.schema.counters)
			return s.tx.conn.Exec(context.WithoutCancel(frame.Ctx), "PRAGMA analysis_limit = 1000; ANALYZE")
		})
	})
}

// Feeder is a frame's session that can supply CREATE TABLE AS with rows that SQLite lacks.
type Feeder interface {
	// Feed returns the statement to run in place of an insert, which may be the prepared one. Done is called after it.
	Feed(frame *eval.Frame, insert *plan.Statement, prepared *Statement) (fed *Statement, done func(), err error)
}

// definition is the transaction as a schema change sees it.
type definition struct {
	session *Session
	tx      *writeTx
	ctx     context.Context
	// busy lists the tables on which deferred checks are waiting.
	busy []pgtypes.OID
}

func (d *definition) Conn() *sqlite.Conn { return d.tx.conn.Conn }

func (d *definition) Logins() []string { return d.tx.store.Logins() }

func (d *definition) SetCatalog(cat *catalog.Catalog) {
	d.tx.schema = newSchema(d.session.temporary.adopt(cat), d.tx.schema.counters)
}

func (d *definition) Query(frame *eval.Frame, stmt *plan.Statement) (pgtypes.Rows, error) {
	return d.session.query(frame, Prepare(d.session.Catalog(), stmt))
}

func (d *definition) Write(frame *eval.Frame, stmt *plan.Statement) (int64, error) {
	st := Prepare(d.session.Catalog(), stmt)
	if feeder, feeds := frame.Session.(Feeder); feeds {
		fed, done, err := feeder.Feed(frame, stmt, st)
		if err != nil {
			return 0, err
		}
		defer done()
		st = fed
	}
	result, err := d.session.write(frame, st)
	if result.Rows != nil {
		result.Rows.Close()
	}
	return result.Count, err
}

func (d *definition) Truncate(table *catalog.Relation) error {
	if err := write.Writable(table); err != nil {
		return err
	}
	if err := d.refuseBusy("TRUNCATE", table); err != nil {
		return err
	}
	return d.Conn().Exec(d.ctx, "DELETE FROM "+sqlite.Quote(table.StoredAs))
}

func (d *definition) HasPendingChecks(table pgtypes.OID) bool {
	return d.session.writes.HasPendingChecks(table)
}

func (d *definition) FireTruncate(frame *eval.Frame, table *catalog.Relation, timing catalog.Timing) error {
	return d.session.writer().FireTruncate(frame, table.OID, timing)
}

func (d *definition) RestartSequence(sequence *catalog.Relation, next int64) error {
	counters, err := d.tx.store.sequences.Restart(d.ctx, d.Conn(), d.tx.schema.counters, sequence.OID, next)
	if err == nil {
		d.tx.schema = d.tx.schema.with(counters)
	}
	return err
}

func (d *definition) TableChanging(before *catalog.Relation) error {
	return d.refuseBusy("ALTER TABLE", before)
}

func (d *definition) Uncapture(before *catalog.Relation) error {
	return litecapture.TableChanging(d.ctx, d.Conn(), before)
}

func (d *definition) TableIndexed(after *catalog.Relation) error {
	return litecapture.TableIndexed(d.ctx, d.Conn(), after)
}

func (d *definition) TableChanged(before, after *catalog.Relation, defaulted []int16, rewritten bool) error {
	sameColumn := func(a, b *catalog.Column) bool {
		return a.Num == b.Num && a.Type.OID == b.Type.OID && a.Type.Mod == b.Type.Mod
	}
	if table := cmp.Or(after, before); !table.IsTemporary() && (before == nil || after == nil || rewritten || !slices.EqualFunc(before.Columns, after.Columns, sameColumn)) {
		d.tx.reshaped++
	}
	return litecapture.TableChanged(d.ctx, d.Conn(), before, after, rewritten, defaulted...)
}

func (d *definition) refuseBusy(command string, table *catalog.Relation) error {
	if d.session.writes.IsWriting(table.OID) {
		return pgerr.New(codes.ObjectInUse, `cannot %s "%s" because it is being used by active queries in this session`, command, table.Name)
	}
	if slices.Contains(d.busy, table.OID) || command == "TRUNCATE" && d.HasPendingChecks(table.OID) {
		return pgerr.New(codes.ObjectInUse, `cannot %s "%s" because it has pending trigger events`, command, table.Name)
	}
	return d.session.awaitTables(d.ctx, table)
}
