package local

import (
	"cmp"
	"errors"

	"github.com/yoda-proxy/yoda/internal/pg/settings"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/oltp"
	"github.com/yoda-proxy/yoda/router/timetravel"
	"github.com/yoda-proxy/yoda/wire"
)

// maxRebinds bounds how often a statement starts again because the schema changed under it.
const maxRebinds = 100

// runQuery starts a read or a write on the engine that should have it.
func (s *session) runQuery(frame *eval.Frame, p *prepared) (result outcome, err error) {
	if err := s.router.options.Database.check(s.conn); err != nil { // It may have got its name since the connection began.
		return outcome{}, err
	}
	tree := p.binding.tree
	if frame, err = timetravel.Prepare(frame, tree); err != nil {
		return outcome{}, err
	}
	s.tx.changed.noteStatement(tree)
	s.useStore(tree.Write != nil || len(tree.Writes) > 0 || tree.LocksRows)
	for range maxRebinds {
		if err := s.refresh(p); err != nil {
			return outcome{}, err
		}
		if err := cmp.Or(p.binding.tree.Denied, p.binding.tree.CheckPopulated(), p.binding.folding.Check(frame)); err != nil {
			return outcome{}, err
		}
		if p.binding.tree.Write != nil {
			result, err = s.write(frame, p.binding)
		} else {
			result, err = s.read(frame, p)
		}
		if !errors.Is(err, oltp.ErrCatalogChanged) {
			break
		}
		frame = s.frame(frame.Ctx, frame.Params)
	}
	result.columns = p.binding.columns
	return result, s.hintReadOnly(err)
}

func (s *session) write(frame *eval.Frame, b *binding) (outcome, error) {
	var result oltp.Result
	var err error
	table := b.tree.Write.Common().Table
	switch {
	case !b.profile.NeedsMirror(), s.whyReadOnly() != "", table.Followed: // The store refuses the last two.
		result, err = s.store.Run(frame, b.stored)
	case b.feed != nil:
		result, err = s.runFed(frame, b)
	default:
		_, err = b.profile.Decide(s.situation()) // It says why neither engine will do.
	}
	if _, inserts := b.tree.Write.(*plan.Insert); inserts {
		s.router.loads.note(table, result.Count)
	}
	s.settings.LastRoute = settings.RouteOLTP
	s.router.Stats().Count(settings.RouteOLTP)
	return outcome{rows: result.Rows, tag: wire.Tag{Command: commandOf(b.tree.Write), Rows: result.Count, Counted: true}}, err
}

func commandOf(write plan.Write) string {
	switch write.(type) {
	case *plan.Insert:
		return "INSERT 0"
	case *plan.Update:
		return "UPDATE"
	case *plan.Delete:
		return "DELETE"
	}
	return "MERGE"
}

// readForRoutine keeps to the store, which alone can show a routine what its caller sees.
func (s *session) readForRoutine(frame *eval.Frame, p *prepared) (outcome, error) {
	run := s.store.Run
	if p.stable {
		run = s.store.RunAsCaller
	}
	result, err := run(frame, p.binding.stored)
	return outcome{rows: result.Rows, tag: wire.Tag{Command: "SELECT", Counted: true}}, err
}

// read starts a SELECT.
func (s *session) read(frame *eval.Frame, p *prepared) (outcome, error) {
	if p.variables != nil && !p.binding.profile.NeedsMirror() {
		return s.readForRoutine(frame, p)
	}
	run, err := s.router.reader.Open(frame.Ctx, s.identify(p, frame.Params), reading{s, frame, p.binding})
	if err != nil || run.Route.IsMirror() { // The store notices a changed table by itself.
		changed := s.checkTables(frame.Ctx, p.binding)
		if changed != nil && err == nil {
			run.Close()
		}
		if err = cmp.Or(changed, err); err != nil {
			return outcome{}, err
		}
	}
	s.settings.LastRoute = run.Route
	return outcome{rows: run, tag: wire.Tag{Command: "SELECT", Counted: true}}, nil
}
