package local

import (
	"context"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/pg/settings"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/router"
	"github.com/yoda-proxy/yoda/router/policy"
	"github.com/yoda-proxy/yoda/router/shadow"
	"github.com/yoda-proxy/yoda/temporal"
)

// reading is the router.Source of one read: the SQLite store, as one session sees it.
type reading struct {
	*session
	frame   *eval.Frame
	binding *binding
}

func (r reading) Settings() *settings.Values { return r.settings.Current() }

func (r reading) Situate(context.Context) (*policy.Profile, policy.Situation, error) {
	return r.binding.profile, r.situation(), nil
}

func (s *session) situation() policy.Situation {
	return policy.Situation{
		Route: s.settings.Current().Route, Wrote: s.holdsWriteLock(), Snapshot: s.settings.Mode().HoldsSnapshot(),
		Rows: s.router.mirroredRows,
	}
}

// Estimate goes by SQLite's plan, which has no costs, and is the same for all values.
func (r reading) Estimate(ctx context.Context, open policy.Decision) (policy.Estimate, error) {
	b := r.binding
	scans := b.scansOnly.Load()
	if scans == nil {
		steps, err := r.store.Steps(ctx, b.stored)
		// If it has no plan, running the read will say why.
		scans = new(err == nil && !strings.Contains(steps, "SEARCH ") && !b.profile.MayStopEarly(strings.Contains(steps, "TEMP B-TREE")))
		b.scansOnly.Store(scans)
	}
	return policy.Estimate{Time: open.ScanTime(), Scans: *scans, Blind: !*scans}, nil
}

// Admit has nothing to check: the binding is of the session's own catalog, and for its own role.
func (r reading) Admit(context.Context) (*router.Query, error) {
	tree := r.binding.tree
	frame, err := r.withAnswers(r.frame, tree)
	if err != nil {
		return nil, err
	}
	q := &router.Query{Tree: tree, Frame: frame, Position: router.Position{Tables: r.binding.profile.Tables, Strong: policiesReadTables(tree)}}
	if r.settings.Mode().HoldsSnapshot() {
		q.Pin = &r.pin
	}
	return q, nil
}

func (r reading) Answer(ctx context.Context) (pgtypes.Rows, error) {
	frame := r.frame
	if ctx != frame.Ctx {
		frame = &eval.Frame{Ctx: ctx, Env: frame.Env, Session: frame.Session, Params: frame.Params}
	}
	result, err := r.store.Run(frame, r.binding.stored)
	return result.Rows, err
}

func (r reading) Sample(ctx context.Context, into *shadow.Answer) error {
	rows, err := r.Answer(ctx)
	if err == nil {
		err = into.Collect(rows, r.binding.tree.Outputs(), r.frame.Env)
	}
	if err != nil {
		return &router.Decline{Reason: "SQLite cannot run it", Cause: err}
	}
	return nil
}

func (r reading) Explain(ctx context.Context) (sql, plan string, err error) {
	return r.store.Explain(ctx, r.binding.stored)
}

// identify names a read for the reader's experience.
func (s *session) identify(p *prepared, arguments []pgtypes.Value) router.Read {
	read := router.Read{Subject: policy.Subject{Shape: p.shape(), Path: s.currentScope().meaning.Names.Path}, Values: p.literals}
	read.Summaries = s.settings.Current().Summaries
	if read.Cursor = p.Node.GetDeclareCursorStmt() != nil; p.literals == 0 {
		read.Values = p.statement.literals()
		for _, argument := range arguments {
			read.Values = read.Values.With([]byte(argument.Text())).Mix(uint64(argument.Int()))
		}
	}
	return read
}

// SyncMirror is yoda.sync().
func (s *session) SyncMirror(ctx context.Context) error {
	if err := s.router.options.Pipeline.Sync(ctx); err != nil {
		return err
	}
	s.router.reader.Reconsider()
	return s.followTables(ctx)
}

// KeepsHistory tells the catalog whether to list the history schemas.
func (s *session) KeepsHistory() bool { return s.router.options.Mirror.Mode() == temporal.Temporal }
