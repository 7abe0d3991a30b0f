// Package timetravel implements yoda.diff, yoda.changes, yoda.show, yoda.restore, yoda.undo and yoda.forget, for any connection that is a Host.
package timetravel

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/cdc"
	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/olap"
	"github.com/yoda-proxy/yoda/temporal"
)

// Purpose is the function for which a table is wanted.
type Purpose string

// The purposes.
const (
	Diff    Purpose = "yoda.diff()"
	Restore Purpose = "yoda.restore()"
	Forget  Purpose = "yoda.forget()"
	Changes Purpose = "yoda.changes()"
	Undo    Purpose = "yoda.undo()"
)

// OnlyReads reports whether the function changes nothing.
func (p Purpose) OnlyReads() bool { return p == Diff || p == Changes }

// WritesRows reports whether it changes the source's rows.
func (p Purpose) WritesRows() bool { return p == Restore || p == Undo }

// Archive is where history is kept.
type Archive struct {
	Mirror   *olap.Mirror
	Pipeline *cdc.Pipeline
	Ledger   *Ledger
}

// Host is a connection on which these functions can run.
type Host interface {
	pgfunc.Session
	Archive() Archive
	// Admit finds a table by its name as SQL spells it, checks the caller's rights for the purpose, and waits until
	// the mirror is current for it. For Restore, the caller's transaction must not have changed the table.
	Admit(ctx context.Context, name string, purpose Purpose) (Access, error)
	// Await returns once the mirror has all that its sources have committed.
	Await(ctx context.Context) error
	// Grants says what the caller may read of each table's history.
	Grants(ctx context.Context, tables []*olap.Table) ([]Grant, error)
	// Definitions returns the source's as they are now.
	Definitions(ctx context.Context) (*catalog.Catalog, error)
	// Exec runs a write with one text parameter as the caller, in the caller's transaction, and counts its rows.
	Exec(ctx context.Context, sql, argument string) (rows int64, err error)
	// Numbers is Exec for a statement with any number of text parameters, whose columns are integers.
	Numbers(ctx context.Context, sql string, arguments ...string) ([][]int64, error)
}

func init() {
	pgfunc.RegisterSessionSet("yoda.diff(text,timestamptz,timestamptz)", diff)
	pgfunc.RegisterSessionScalar("yoda.forget(text,jsonb)", forget)
	pgfunc.RegisterSessionScalar("yoda.forget(text,jsonb,bool)", forget)
	pgfunc.RegisterSessionSet("yoda.changes(int8)", openFeed)
	pgfunc.RegisterSessionSet("yoda.changes(int8,int8)", openFeed)
	pgfunc.RegisterSessionSet("yoda.show(int8)", show)
	for signature := range writers {
		pgfunc.RegisterSessionSet(signature, written)
	}
}

// SplitName reads a table's name as SQL spells it. The schema is empty if it names none.
func SplitName(ctx context.Context, name string) (schema, table string, err error) {
	list, _ := pgtypes.Text.Array()
	call := &pgfunc.Call{Ctx: ctx, Env: pgtypes.Canonical, Args: []pgtypes.Type{pgtypes.Text, pgtypes.Bool}, Result: list}
	parsed, err := pgfunc.ScalarFor(pgsig.BySignature("parse_ident(text,bool)"))(call, []pgtypes.Value{pgtypes.TextValue(name), pgtypes.BoolValue(true)})
	if err != nil {
		return "", "", err
	}
	switch parts, err := pgtypes.UnpackArray(list, parsed); {
	case err != nil:
		return "", "", err
	case len(parts.Elems) == 1:
		return "", parts.Elems[0].Text(), nil
	case len(parts.Elems) == 2:
		return parts.Elems[0].Text(), parts.Elems[1].Text(), nil
	}
	return "", "", pgerr.New(codes.Syntax, "improper relation name (too many dotted names): %s", name)
}

// subject is the table that a call is about, as the mirror has it.
type subject struct {
	host  Host
	call  *pgfunc.Call
	table *catalog.Relation
	// columns are those that the mirror keeps, and key lists positions among them.
	columns []*catalog.Column
	key     []int
	// policies is nil unless they restrict the caller.
	policies *Policies
}

func hostOf(call *pgfunc.Call, args []pgtypes.Value, purpose Purpose) (Host, error) {
	host, capable := call.Session.(Host)
	switch {
	case !capable:
		return nil, pgerr.Unsupported("%s in this place", purpose)
	case slices.ContainsFunc(args, pgtypes.Value.IsNull):
		// Doing nothing, as a strict function would, could pass for a finished erasure or an empty difference.
		return nil, pgerr.New(codes.NullValueNotAllowed, "the arguments of %s must not be null", purpose)
	}
	return host, nil
}

// open admits the caller to the table that is a call's first argument.
func open(call *pgfunc.Call, args []pgtypes.Value, purpose Purpose) (*subject, error) {
	host, err := hostOf(call, args, purpose)
	if err != nil {
		return nil, err
	}
	access, err := host.Admit(call.Ctx, args[0].Text(), purpose)
	if err != nil {
		return nil, err
	}
	mirror := host.Archive().Mirror
	t := mirror.Table(access.Table)
	switch {
	case mirror.Mode() != temporal.Temporal:
		return nil, temporal.NoHistory(args[0].Text())
	case t == nil:
		return nil, pgerr.New(codes.ObjectNotInPrerequisiteState, `"%s" is not a mirrored table, so it has no history`, args[0].Text())
	case len(t.Key) == 0:
		return nil, pgerr.New(codes.ObjectNotInPrerequisiteState, `%s needs a primary key, and table "%s" has none`, purpose, t.Relation.Name)
	}
	s := newSubject(host, call, t)
	s.policies = access.Policies
	return s, nil
}

func newSubject(host Host, call *pgfunc.Call, t *olap.Table) *subject {
	return &subject{host: host, call: call, table: t.Relation, columns: t.Relation.Columns, key: t.KeyPositions()}
}

// admit is open for a table that the caller has not named.
func (s *subject) admit(purpose Purpose) error {
	access, err := s.host.Admit(s.call.Ctx, s.name(), purpose)
	if s.policies = access.Policies; err == nil && access.Table != s.table.OID {
		return pgerr.New(codes.ObjectNotInPrerequisiteState, `the name of table "%s" now belongs to another`, s.table.Name)
	}
	return err
}

// label is the table's name as SQL spells it, without the schema if that is public.
func (s *subject) label() string {
	if s.table.Schema == catalog.PublicSchema {
		return pgtypes.QuoteIdent(s.table.Name)
	}
	return pgtypes.QuoteIdent(s.table.Schema) + "." + pgtypes.QuoteIdent(s.table.Name)
}

func (s *subject) name() string {
	return postgres.Quote(s.table.Schema) + "." + postgres.Quote(s.table.Name)
}

// readKey reads a key from a jsonb object, which must have just the key's columns.
func (s *subject) readKey(object pgtypes.Value) ([]pgtypes.Value, error) {
	var members map[string]json.RawMessage
	valid := json.Unmarshal([]byte(object.Text()), &members) == nil && len(members) == len(s.key)
	var names []string
	for _, at := range s.key {
		name := s.columns[at].Name
		names, valid = append(names, name), valid && members[name] != nil && string(members[name]) != "null"
	}
	if !valid {
		return nil, pgerr.New(codes.InvalidParameterValue, `invalid key for table "%s"`, s.table.Name).
			WithHint("Give a JSON object with a value for each of these columns, and no others: %s.", strings.Join(names, ", "))
	}
	key := make([]pgtypes.Value, len(s.key))
	for i, at := range s.key {
		var err error
		if key[i], err = s.readMember(s.columns[at].Type, members[names[i]]); err != nil {
			return nil, err
		}
	}
	return key, nil
}

func (s *subject) readMember(t pgtypes.Type, member json.RawMessage) (pgtypes.Value, error) {
	text := string(member)
	if t.OID != pgtypes.JSONBOID {
		_ = json.Unmarshal(member, &text) // Anything but a string stands for itself.
	}
	fitted, err := pgtypes.Parse(s.call.Env, t, text)
	if err != nil || t.Mod == pgtypes.NoMod {
		return fitted, err
	}
	// Rounded to the column's precision, it would name another row.
	if exact, err := pgtypes.Parse(s.call.Env, t.Bare(), text); err != nil || pgtypes.Compare(s.call.Env, t.Bare(), exact, fitted) != 0 {
		return pgtypes.Null, pgerr.New(codes.InvalidParameterValue, `"%s" is more precise than the key of table "%s"`, text, s.table.Name)
	}
	return fitted, nil
}
