// Package routine runs functions, procedures, DO blocks and trigger functions, in SQL and in PL/pgSQL. It keeps their
// variables and follows their control flow. Each statement in them is bound and run by the session, like a client's.
package routine

import (
	"cmp"
	"context"
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/pg/settings"
	"github.com/yoda-proxy/yoda/internal/sql/bind"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

const (
	// maxDepth bounds calls within calls.
	maxDepth = 1000
	// maxKept bounds each of the caches.
	maxKept = 1024
)

// Host is the session in which routines run.
type Host interface {
	Catalog() *catalog.Catalog
	Binder() bind.Context
	Frame(ctx context.Context, params []pgtypes.Value) eval.Frame
	settingReader
	Parameters() *settings.Settings
	Notice(*pgerr.Error)
	// Prepare binds a statement. If stable, it is to see what the statement that has called its routine sees.
	Prepare(stmt *parse.Statement, variables *bind.Variables, stable bool) (Statement, error)
	HasCursor(name string) bool
	// ActAs makes a role the current user, until restore.
	ActAs(role pgtypes.OID) (restore func())
	// Subtransaction undoes the work if that fails. err is set if the transaction cannot go on.
	Subtransaction(work func() error) (failure, err error)
	// EndTransaction also starts the next one.
	EndTransaction(commit, chain bool) error
}

// Statement is one that the Host has prepared.
type Statement interface {
	// Tree binds it again if need be. It is nil for anything but a read, a write or a CALL.
	Tree() (*plan.Statement, error)
	Run(ctx context.Context, params []pgtypes.Value) (Result, error)
}

// Result is a statement that has started.
type Result struct {
	// Rows is nil if it returns none. Otherwise it must be closed, and Count means nothing.
	Rows    pgtypes.Rows
	Columns []pgtypes.Field
	Count   int64
}

// Machine runs one session's routines.
type Machine struct {
	host      Host
	instances map[instanceKey]*instance
	// validations test values against the domains of validatedIn.
	validations map[pgtypes.Type]eval.Program
	validatedIn *catalog.Catalog
	folders     map[instanceKey]*folder
	casts       map[[2]pgtypes.Type]pgfunc.Scalar
	// innermost is the running routine, or nil.
	innermost *activation
	// mayCommit is set while nothing but CALL and DO lies between here and a client that has no transaction block.
	mayCommit       bool
	subtransactions int
	cursors         int
}

// NewMachine returns the machine of a session.
func NewMachine(host Host) *Machine {
	return &Machine{host: host, instances: map[instanceKey]*instance{}, casts: map[[2]pgtypes.Type]pgfunc.Scalar{}}
}

// Running reports whether a routine is.
func (m *Machine) Running() bool { return m != nil && m.innermost != nil }

// AllowCommit says whether the client's CALL or DO may end transactions.
func (m *Machine) AllowCommit(allowed bool) { m.mayCommit = allowed }

func (m *Machine) forbidCommit() (restore func()) {
	was := m.mayCommit
	m.mayCommit = false
	return func() { m.mayCommit = was }
}

func (m *Machine) find(oid pgtypes.OID, name string) (*catalog.Routine, error) {
	if f := m.host.Catalog().Routine(oid, name); f != nil {
		return f, nil
	}
	return nil, pgerr.New(codes.UndefinedFunction, "function with OID %d does not exist", oid)
}

// Call runs a routine that returns no set.
func (m *Machine) Call(proc *pgsig.Proc, call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	a, err := m.call(proc, call, args)
	if a == nil || err != nil {
		return pgtypes.Null, err
	}
	return a.result.packed(), nil
}

// CallForRows is pgfunc.RoutineCaller's CallRoutineForRows.
func (m *Machine) CallForRows(proc *pgsig.Proc, call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Rows, error) {
	a, err := m.call(proc, call, args)
	switch {
	case err != nil:
		return nil, err
	case a != nil && a.ReturnsSet:
		return a.rows.Consume(), nil
	case a != nil:
		return pgtypes.RowsOf(a.result.columns(call.Result)), nil
	}
	if f, _ := m.find(proc.OID, proc.Name); f.ReturnsSet {
		return pgtypes.RowsOf(), nil
	}
	return pgtypes.RowsOf(datum{}.columns(call.Result)), nil
}

// call returns the finished activation, which is nil if the routine is strict and was given a NULL.
func (m *Machine) call(proc *pgsig.Proc, call *pgfunc.Call, args []pgtypes.Value) (*activation, error) {
	f, err := m.find(proc.OID, proc.Name)
	if err != nil || f.Strict && slices.ContainsFunc(args, pgtypes.Value.IsNull) {
		return nil, err
	}
	in, err := m.instance(keyOf(f, call.Args))
	if err != nil {
		return nil, err
	}
	a := m.activate(call.Ctx, in, call.Result)
	if err := a.passArguments(call.Args, args); err != nil {
		return nil, err
	}
	return a, m.run(a)
}

// Do runs a DO block.
func (m *Machine) Do(ctx context.Context, stmt *pg.DoStmt) error {
	f := &catalog.Routine{
		Proc:       &pgsig.Proc{Name: inlineName, Kind: pgsig.Procedure, Volatility: pgsig.Volatile, Result: pgtypes.VoidOID},
		Definition: &catalog.Definition{Language: catalog.PLpgSQL, Returns: pgtypes.VoidOID},
	}
	given := map[string]bool{}
	for _, node := range stmt.Args {
		option := node.GetDefElem()
		if given[option.Defname] {
			return pgerr.New(codes.Syntax, "conflicting or redundant options")
		}
		if given[option.Defname] = true; option.Defname == "as" {
			f.Body = option.Arg.GetString_().GetSval()
		} else {
			f.Definition.Language = catalog.Language(option.Arg.GetString_().GetSval())
		}
	}
	switch language := f.Definition.Language; {
	case !given["as"]:
		return pgerr.New(codes.Syntax, "no inline code specified")
	case language == catalog.SQL, language == "c", language == "internal":
		return pgerr.New(codes.FeatureNotSupported, `language "%s" does not support inline code execution`, language)
	case language != catalog.PLpgSQL:
		return pgerr.New(codes.UndefinedObject, `language "%s" does not exist`, language)
	}
	code, err := compile(f)
	if err = cmp.Or(m.checkLiterals(f.Body), err); err != nil {
		return err
	}
	warnings, err := checkShadows(m.host, code)
	if err != nil {
		return err
	}
	for _, warning := range warnings {
		m.host.Notice(warning)
	}
	return m.run(m.activate(ctx, newInstance(f, code), pgtypes.Void))
}

const inlineName = "inline_code_block"

func (m *Machine) run(a *activation) (err error) {
	if a.depth > maxDepth {
		return pgerr.New(codes.StatementTooComplex, "stack depth limit exceeded").WithDetail("Routines can be nested %d deep.", maxDepth)
	}
	if a.Kind != pgsig.Procedure || a.Definition.Language == catalog.SQL || a.Definition.Settings != nil || a.Definition.SecurityDefiner {
		defer m.forbidCommit()()
	}
	if a.Definition.SecurityDefiner {
		defer m.host.ActAs(m.host.Catalog().Protection(a.OID).Owner)()
	}
	if a.Definition.Settings != nil {
		restore, err := m.host.Parameters().Override(a.Definition.Settings)
		if err != nil {
			return err
		}
		defer restore()
	}
	m.innermost = a
	defer func() { m.innermost = a.caller }()
	if a.Definition.Language == catalog.SQL {
		err = a.runSQL()
	} else {
		err = a.runProcedural()
	}
	if err != nil {
		a.rows.Close()
		return a.located(err)
	}
	return nil
}
