package local

import (
	"context"
	"strings"
	"time"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/oltp"
	"github.com/yoda-proxy/yoda/oltp/ddl"
	"github.com/yoda-proxy/yoda/router"
	"github.com/yoda-proxy/yoda/wire"
)

// execute starts any statement.
func (s *session) execute(frame *eval.Frame, p *prepared) (outcome, error) {
	result, err := s.dispatch(frame, p)
	return result, s.withoutHiddenValues(err)
}

func (s *session) dispatch(frame *eval.Frame, p *prepared) (outcome, error) {
	if countsAsQuery(p.Node) {
		s.settings.NoteQuery()
	}
	if p.isQuery() {
		return s.runQuery(frame, p)
	}
	switch node := p.Node.Node.(type) {
	case *pg.Node_TransactionStmt:
		return tagged(s.control(node.TransactionStmt))
	case *pg.Node_VariableSetStmt:
		return tagged(s.set(node.VariableSetStmt))
	case *pg.Node_VariableShowStmt:
		return s.show(node.VariableShowStmt.Name)
	case *pg.Node_PrepareStmt:
		return tagged("PREPARE", s.prepareNamed(p.statement, node.PrepareStmt))
	case *pg.Node_ExecuteStmt:
		target, frame, err := s.resolveExecute(frame, node.ExecuteStmt)
		if err != nil {
			return outcome{}, err
		}
		return s.runQuery(frame, target)
	case *pg.Node_DeallocateStmt:
		return tagged(s.deallocate(node.DeallocateStmt.Name))
	case *pg.Node_DeclareCursorStmt:
		return tagged("DECLARE CURSOR", s.declare(frame, p, node.DeclareCursorStmt))
	case *pg.Node_FetchStmt:
		return s.fetch(frame.Ctx, node.FetchStmt)
	case *pg.Node_ClosePortalStmt:
		return tagged(s.closeCursor(node.ClosePortalStmt.Portalname))
	case *pg.Node_CopyStmt:
		rows, err := s.copy(frame, p.statement, node.CopyStmt)
		return outcome{tag: wire.Tag{Command: "COPY", Rows: rows, Counted: true}}, err
	case *pg.Node_CallStmt:
		return s.call(frame, p)
	case *pg.Node_DoStmt:
		return tagged("DO", s.do(frame, node.DoStmt))
	case *pg.Node_ExplainStmt:
		return s.explain(frame, p, node.ExplainStmt)
	}
	return tagged(s.administer(frame, p))
}

// countsAsQuery reports whether a statement fixes its transaction's isolation level.
func countsAsQuery(node *pg.Node) bool {
	switch node.Node.(type) {
	case *pg.Node_TransactionStmt, *pg.Node_VariableSetStmt, *pg.Node_VariableShowStmt, *pg.Node_LockStmt,
		*pg.Node_ConstraintsSetStmt, *pg.Node_FetchStmt, *pg.Node_ListenStmt, *pg.Node_NotifyStmt, *pg.Node_UnlistenStmt, *pg.Node_CheckPointStmt:
		return false
	}
	return true
}

func tagged(command string, err error) (outcome, error) {
	return outcome{tag: wire.Tag{Command: command}}, err
}

// administer runs the statements that define or maintain things, and returns their tags.
func (s *session) administer(frame *eval.Frame, stmt *prepared) (string, error) {
	switch node := stmt.Node.Node.(type) {
	case *pg.Node_DiscardStmt:
		return s.discard(frame, node.DiscardStmt.Target)
	case *pg.Node_CreatedbStmt:
		return "CREATE DATABASE", s.createDatabase(frame.Ctx, node.CreatedbStmt)
	case *pg.Node_DropdbStmt:
		return "DROP DATABASE", s.dropDatabase(frame.Ctx, node.DropdbStmt)
	case *pg.Node_CreateTableAsStmt:
		if node.CreateTableAsStmt.Query.GetExecuteStmt() != nil {
			return s.createFromPrepared(frame, node.CreateTableAsStmt)
		}
	case *pg.Node_LockStmt:
		return "LOCK TABLE", s.lock(frame, node.LockStmt)
	case *pg.Node_ConstraintsSetStmt:
		s.warnOutsideBlock("SET CONSTRAINTS")
		s.useStore(false)
		return "SET CONSTRAINTS", s.store.SetConstraints(frame, node.ConstraintsSetStmt)
	case *pg.Node_VacuumStmt:
		return s.vacuum(frame, node.VacuumStmt)
	case *pg.Node_CheckPointStmt:
		return "CHECKPOINT", nil // Every commit is durable already.
	case *pg.Node_UnlistenStmt:
		s.notifications.Unlisten(node.UnlistenStmt.Conditionname)
		return "UNLISTEN", nil
	case *pg.Node_ListenStmt:
		s.notifications.Listen(node.ListenStmt.Conditionname)
		return "LISTEN", nil
	case *pg.Node_NotifyStmt:
		return "NOTIFY", s.notifications.Notify(node.NotifyStmt.Conditionname, node.NotifyStmt.Payload)
	}
	if ddl.Handles(stmt.Node) {
		return s.define(frame, stmt)
	}
	words := strings.Fields(strings.ToUpper(stmt.shape()))
	return "", pgerr.Unsupported("%s", strings.Join(words[:min(len(words), 2)], " "))
}

// useStore tells the store the transaction's mode, before a statement that reads or writes through it.
func (s *session) useStore(writes bool) {
	if writes {
		s.tx.wrote = true
		s.noteAuthor()
	}
	values, mode := s.settings.Current(), s.settings.Mode()
	s.store.Configure(oltp.Settings{
		Snapshot: mode.HoldsSnapshot(), ReadOnly: mode.ReadOnly || s.whyReadOnly() != "", LockTimeout: values.LockTimeout, Replica: values.Replica,
		Lasting: s.inBlock(), WritesTemporary: s.whyReadOnly() == "",
	})
}

func (s *session) holdsWriteLock() bool { return s.tx.wrote && s.store.Pinned() }

// whyReadOnly returns a hint if writes are refused whatever the transaction's mode.
func (s *session) whyReadOnly() string {
	switch {
	case s.rights.ReadOnly:
		return "This user may only read."
	case s.router.options.ReadOnly:
		return "This server only follows another database. Send writes to that one, or set enable_local_oltp or forward_writes."
	case !s.settings.Current().AsOf.IsNull():
		return "This connection reads the past. RESET yoda.as_of to write."
	}
	return ""
}

func (s *session) hintReadOnly(err error) error {
	if hint := s.whyReadOnly(); hint != "" && pgerr.Is(err, codes.ReadOnlySQLTransaction) {
		return pgerr.From(err).WithHint("%s", hint)
	}
	return err
}

func (s *session) define(frame *eval.Frame, stmt *prepared) (string, error) {
	alone := ddl.OutsideTransaction(stmt.Node)
	if alone != "" {
		if err := s.checkAlone(alone); err != nil {
			return "", err
		}
	}
	if err := s.prepareDefinition(frame.Ctx, stmt.Node); err != nil {
		return "", err
	}
	s.useStore(true)
	s.tx.changed.defined = true
	defer s.router.reader.Reconsider()
	binder := s.binder()
	binder.OwnerAlias = s.Authority().OwnerAlias
	if ddl.QueryOfNewTable(stmt.Node) != nil {
		binder.Variables, binder.Parameters = stmt.variables, stmt.params
	}
	result, err := s.store.Define(frame, binder, stmt.Statement)
	for _, notice := range result.Notices {
		s.Notice(notice)
	}
	if err == nil && result.Cluster != nil {
		s.tx.cluster = result.Cluster
	}
	if err == nil && alone != "" {
		err = s.commit()
	}
	return result.Tag, s.hintReadOnly(err)
}

func (s *session) warnOutsideBlock(statement string) {
	if !s.inBlock() {
		warning := router.NeedsBlock(statement)
		warning.Severity = "WARNING"
		s.Notice(warning)
	}
}

func (s *session) set(node *pg.VariableSetStmt) (tag string, err error) {
	switch {
	case node.Name == "TRANSACTION":
		s.warnOutsideBlock("SET TRANSACTION")
	case node.IsLocal:
		s.warnOutsideBlock("SET LOCAL")
	}
	if tag = "SET"; node.Kind == pg.VariableSetKind_VAR_RESET || node.Kind == pg.VariableSetKind_VAR_RESET_ALL {
		tag = "RESET"
	}
	return tag, s.settings.Execute(node)
}

func (s *session) show(name string) (outcome, error) {
	shown := outcome{tag: wire.Tag{Command: "SHOW"}}
	if !strings.EqualFold(name, "all") {
		canonical, value, err := s.settings.Show(name)
		shown.columns, shown.rows = textColumns(canonical), pgtypes.RowsOf(texts(value))
		return shown, err
	}
	var rows [][]pgtypes.Value
	for _, setting := range s.settings.All() {
		rows = append(rows, texts(setting.Name, setting.Display, setting.Description))
	}
	shown.columns, shown.rows = textColumns("name", "setting", "description"), pgtypes.RowsOf(rows...)
	return shown, nil
}

func texts(strings ...string) []pgtypes.Value {
	values := make([]pgtypes.Value, len(strings))
	for i, text := range strings {
		values[i] = pgtypes.TextValue(text)
	}
	return values
}

func (s *session) discard(frame *eval.Frame, target pg.DiscardMode) (tag string, err error) {
	tag = strings.Replace(target.String(), "_", " ", 1)
	switch target {
	case pg.DiscardMode_DISCARD_SEQUENCES:
		s.store.DiscardSequences()
	case pg.DiscardMode_DISCARD_TEMP:
		return tag, s.store.DiscardTemporary(frame.Ctx)
	case pg.DiscardMode_DISCARD_ALL:
		if err := s.checkAlone(tag); err != nil {
			return "", err
		}
		if err := s.settings.Reset("session_authorization", false); err != nil {
			return "", err
		}
		s.settings.ResetAll()
		s.closePortals(func(*portal) bool { return true })
		clear(s.statements)
		s.locks.UnlockAll()
		s.notifications.Unlisten("")
		s.store.DiscardSequences()
		if err := s.store.DiscardTemporary(frame.Ctx); err != nil {
			return "", err
		}
		return tag, s.commit()
	}
	return tag, nil
}

// rowExclusiveLock is the mode of LOCK TABLE that any write takes.
const rowExclusiveLock = 3

// lock takes the one write lock for any mode that keeps writers out. Readers never wait.
func (s *session) lock(frame *eval.Frame, node *pg.LockStmt) error {
	if !s.inBlock() {
		return router.NeedsBlock("LOCK TABLE")
	}
	var tables []*catalog.Relation
	for _, name := range node.Relations {
		relation, err := s.binder().Relation(name.GetRangeVar())
		if err != nil {
			return withoutPosition(err)
		}
		if relation.Kind == catalog.Sequence {
			return pgerr.New(codes.WrongObjectType, `cannot lock relation "%s"`, relation.Name).
				WithDetail("This operation is not supported for sequences.")
		}
		if err := s.checkLock(relation, node.Mode); err != nil {
			return err
		}
		tables = append(tables, s.Catalog().Tree(relation)...)
	}
	if node.Mode <= rowExclusiveLock {
		return nil
	} else if s.rights.ReadOnly {
		return pgerr.New(codes.InsufficientPrivilege, "permission denied for a lock that keeps writers out")
	}
	s.useStore(true)
	return s.store.LockTables(frame, tables)
}

// withoutPosition drops an error's position, which Postgres gives only for names in queries.
func withoutPosition(err error) error {
	bare := *pgerr.From(err)
	bare.Offset = 0
	return &bare
}

// countPatience is how long ANALYZE waits for pg_class.reltuples to be up to date.
const countPatience = time.Second

// vacuum only refreshes the planner's statistics, if asked: SQLite reuses free space by itself.
func (s *session) vacuum(frame *eval.Frame, node *pg.VacuumStmt) (tag string, err error) {
	tag, analyze := "ANALYZE", !node.IsVacuumcmd
	if node.IsVacuumcmd {
		tag = "VACUUM"
		if err := s.checkAlone(tag); err != nil {
			return "", err
		}
	}
	for _, option := range node.Options {
		analyze = analyze || option.GetDefElem().Defname == "analyze"
	}
	for _, target := range node.Rels {
		if _, err := s.binder().Relation(target.GetVacuumRelation().Relation); err != nil {
			return "", withoutPosition(err)
		}
	}
	if !analyze || s.settings.Mode().ReadOnly || s.whyReadOnly() != "" {
		return tag, nil
	}
	if !s.holdsWriteLock() {
		brief, cancel := context.WithTimeout(frame.Ctx, countPatience)
		defer cancel()
		_ = s.router.options.Pipeline.CatchUp(brief) // Row counts are the mirror's, and only estimates.
	}
	s.useStore(true)
	return tag, s.store.Analyze(frame)
}
