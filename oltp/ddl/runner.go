package ddl

import (
	"cmp"
	"errors"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/bind"
	"github.com/yoda-proxy/yoda/internal/sql/deparse"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/oltp/liteschema"
)

// runner is the state of one statement.
type runner struct {
	frame  *eval.Frame
	base   bind.Context
	tx     Tx
	stmt   *parse.Statement
	result Result
	// caller is base with the role's privileges and policies, which stored definitions must not take in.
	caller bind.Context
	who    *catalog.Authority
	// firstOID is the first that the statement gives out.
	firstOID pgtypes.OID

	// cat is the catalog as changed so far, and stored is the one that SQLite matches.
	cat, stored *catalog.Catalog
	nextOID     pgtypes.OID
	// fills and checks wait for the next flush. Fills are listed by table.
	fills  map[pgtypes.OID][]liteschema.Fill
	checks []func() error
}

func newRunner(frame *eval.Frame, binder bind.Context, tx Tx, stmt *parse.Statement) *runner {
	caller, who := binder, binder.Authority
	if binder.Role, binder.Readable = "", nil; who == nil {
		who = catalog.OwnerAuthority(cmp.Or(binder.OwnerAlias, catalog.OwnerName))
	}
	return &runner{
		caller: caller, who: who, firstOID: binder.Catalog.NextOID,
		frame: frame, base: binder, tx: tx, stmt: stmt, cat: binder.Catalog, stored: binder.Catalog,
		nextOID: binder.Catalog.NextOID, fills: map[pgtypes.OID][]liteschema.Fill{},
	}
}

// binder binds the client's text against the catalog as changed so far.
func (r *runner) binder() bind.Context {
	binder, env := r.base, *r.base.Env
	env.Objects = r.names()
	binder.Catalog, binder.Env = r.cat, &env
	return binder
}

// names spells objects as the client would.
func (r *runner) names() deparse.Names {
	return deparse.Names{IsFleeting: true, Catalog: r.cat, SearchPath: r.base.SearchPath, Authority: r.who}
}

// printer spells expressions as the catalog stores them.
func (r *runner) printer() deparse.Printer { return deparse.ForCatalog(r.cat) }

func (r *runner) newOID() pgtypes.OID {
	r.nextOID++
	return r.nextOID - 1
}

// edit changes a copy of the catalog, since others may hold the present one.
func (r *runner) edit(change func(*catalog.Catalog)) {
	r.cat = r.cat.Clone()
	r.cat.NextOID = r.nextOID
	change(r.cat)
}

// put records a relation as it is now. The caller may go on changing its own copy.
func (r *runner) put(relation *catalog.Relation) {
	r.edit(func(c *catalog.Catalog) {
		if c.PutRelation(relation.Clone()); relation.Kind == catalog.Composite {
			c.Relink(relation.OID + catalog.RowTypeOffset)
		}
	})
}

func (r *runner) notice(code codes.Code, format string, args ...any) {
	r.result.Notices = append(r.result.Notices, pgerr.Notice(code, format, args...))
}

// skipIf turns an error into the notice of IF EXISTS or IF NOT EXISTS, when the statement has that clause.
func (r *runner) skipIf(hasClause bool, err error) error {
	if !hasClause {
		return err
	}
	cause := pgerr.From(err)
	switch cause.Code {
	case codes.DuplicateRelation, codes.DuplicateColumn, codes.DuplicateSchema, codes.DuplicateObject:
		r.notice(cause.Code, "%s, skipping", cause.Message)
	case codes.UndefinedTable, codes.UndefinedColumn, codes.UndefinedSchema, codes.UndefinedObject, codes.UndefinedFunction:
		r.notice(codes.SuccessfulCompletion, "%s, skipping", cause.Message)
	default:
		return err
	}
	return nil
}

// flush makes SQLite match the catalog, publishes the catalog, and runs the waiting checks.
func (r *runner) flush() error {
	r.claimNew(r.who.User.OID)
	if r.spreadOwners(); r.cat != r.stored {
		changes := liteschema.ChangedTables(r.stored, r.cat)
		for i := range changes {
			if err := r.store(&changes[i]); err != nil {
				return err
			}
		}
		if err := liteschema.Save(r.frame.Ctx, r.tx.Conn(), r.stored, r.cat); err != nil {
			return err
		}
		r.stored = r.cat
		r.tx.SetCatalog(r.cat)
		for _, change := range changes {
			if err := r.announce(change); err != nil {
				return err
			}
		}
		clear(r.fills)
	}
	checks := r.checks
	r.checks = nil
	for _, check := range checks {
		if err := check(); err != nil {
			return err
		}
	}
	return nil
}

// announce tells the transaction what happened to a table and its rows.
func (r *runner) announce(change liteschema.Change) error {
	if r.addsPlainIndex() {
		return r.tx.TableIndexed(change.After)
	}
	var defaulted []int16
	rewritten := false
	for _, fill := range r.fillsOf(change) {
		if fill.Default {
			defaulted = append(defaulted, fill.Column)
		}
		// Another program's table is filled by an UPDATE, on which its triggers may change more.
		rewritten = rewritten || !fill.Default || change.Before.Adopted
	}
	return r.tx.TableChanged(change.Before, change.After, defaulted, rewritten)
}

func (r *runner) fillsOf(change liteschema.Change) []liteschema.Fill {
	if change.Before == nil {
		return nil
	}
	return r.fills[change.Before.OID]
}

// store applies one table's change to SQLite, and records the names that it got there.
func (r *runner) store(change *liteschema.Change) error {
	if change.Before != nil {
		reshapes := change.After == nil || r.stmt.Node.GetAlterTableStmt() != nil || r.stmt.Node.GetIndexStmt() != nil
		if reshapes && r.tx.HasPendingChecks(change.Before.OID) {
			return pgerr.New(codes.ObjectInUse, `cannot %s "%s" because it has pending trigger events`, r.result.Tag, change.Before.Name)
		}
		if err := r.tx.TableChanging(change.Before); err != nil {
			return err
		}
	}
	placed, err := liteschema.Apply(r.frame.Ctx, r.tx.Conn(), r.cat, *change, r.fillsOf(*change), func() error { return r.tx.Uncapture(change.Before) })
	if duplicate, is := errors.AsType[*liteschema.DuplicateError](err); is {
		return r.explainDuplicate(*change, duplicate.Index)
	}
	if err == nil && placed != nil {
		change.After = placed
		r.edit(func(c *catalog.Catalog) { c.PutRelation(placed) })
	}
	return err
}

func (r *runner) addsPlainIndex() bool {
	return r.stmt != nil && r.stmt.Node.GetIndexStmt() != nil && !r.stmt.Node.GetIndexStmt().Unique
}
