package oltp

import (
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
)

// vantage is the state that a statement which calls routines reads. The queries of its stable ones must read the same.
type vantage struct {
	// view is nil until it is needed, and for a statement that began with the write lock.
	view *snapshot
	// clock is that of the transaction's writes when the statement began.
	clock int64
	ended bool
}

func (s *Session) newVantage() *vantage { return &vantage{clock: s.writes.Clock()} }

func (v *vantage) end() {
	if v.ended = true; v.view != nil {
		v.view.release()
		v.view = nil
	}
}

func (s *Session) enter(v *vantage) (leave func()) {
	outer := s.vantage
	s.vantage = v
	return func() { s.vantage = outer }
}

// RunAsCaller is Run for a query of a stable routine.
func (s *Session) RunAsCaller(frame *eval.Frame, st *Statement) (Result, error) {
	v := s.vantage
	if v == nil || v.ended || st.trespasses {
		return s.Run(frame, st)
	}
	rows, err := s.queryFrom(frame, st, v)
	if err != nil {
		return Result{}, err
	}
	return Result{Rows: &vantageRows{Rows: rows, session: s, vantage: v}}, nil
}

// queryWithRoutines starts a query that has a vantage of its own.
func (s *Session) queryWithRoutines(frame *eval.Frame, st *Statement) (pgtypes.Rows, error) {
	v := s.newVantage()
	defer s.enter(v)()
	rows, err := s.queryFrom(frame, st, v)
	if err != nil {
		v.end()
		return nil, err
	}
	return &vantageRows{Rows: rows, session: s, vantage: v, owns: true}, nil
}

func (s *Session) queryFrom(frame *eval.Frame, st *Statement, v *vantage) (_ pgtypes.Rows, err error) {
	program, err := st.query()
	if err != nil {
		return nil, err
	}
	if !s.hasWriter() && !s.writes.HasWrites() && v.view == nil && (st.readsTables || s.settings.Snapshot) {
		if v.view, err = s.view(frame.Ctx, st); err != nil {
			return nil, err
		}
	}
	if rows := program.DirectRows(frame); rows != nil {
		return rows, nil
	}
	var view *snapshot
	switch {
	case v.view != nil && s.temporary.viewOf(v.view.schema.catalog) == st.catalog:
		view = v.view.share()
	case !st.readsTables: // Off the writer, it is not in the way of what its routines do there.
		if view, err = s.store.borrow(frame.Ctx); err != nil {
			return nil, err
		}
	default:
		for _, scan := range st.plan.Scans {
			if s.writes.ChangedSince(scan.Relation.OID, v.clock) {
				return nil, pgerr.Unsupported(`a STABLE or IMMUTABLE function that reads "%s", called by a statement that has changed that table,`, scan.Relation.Name).
					WithHint("Declare the function VOLATILE, and it sees the changes.")
			}
		}
		return s.query(frame, st)
	}
	return view.query(frame, program)
}

// vantageRows are computed, as they are read, from their statement's vantage.
type vantageRows struct {
	pgtypes.Rows
	session *Session
	vantage *vantage
	owns    bool
}

func (r *vantageRows) Next() ([]pgtypes.Value, error) {
	defer r.session.enter(r.vantage)()
	return r.Rows.Next()
}

func (r *vantageRows) Close() {
	if r.Rows.Close(); r.owns {
		r.vantage.end()
	}
}
