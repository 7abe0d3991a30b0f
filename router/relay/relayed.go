package relay

import (
	"sync/atomic"
	"time"

	"github.com/yoda-proxy/yoda/internal/pg/settings"
	"github.com/yoda-proxy/yoda/router"
	"github.com/yoda-proxy/yoda/router/relay/link"
	"github.com/yoda-proxy/yoda/router/skim"
)

const hasWritten = "its transaction has written"

// relayed times a read that the upstream answers.
type relayed struct {
	run *router.Run
	// crowded is set if other statements went with it. The upstream sends their answers together, so its time is not known.
	crowded atomic.Bool
	// declared is the time of its DECLARE, for a cursor, which runs only at its first FETCH.
	declared atomic.Int64
	cursor   bool
}

// Finished implements link.Timer.
func (r *relayed) Finished(rows int64, elapsed time.Duration, failed bool) {
	if r.cursor && r.declared.CompareAndSwap(0, int64(elapsed)) {
		r.run.Account(rows, elapsed)
		return
	} else if !r.cursor {
		r.run.Account(rows, elapsed)
	}
	if !r.crowded.Load() {
		r.run.Teach(elapsed+time.Duration(r.declared.Load()), failed)
	}
}

// noteRelayed records what follows from a statement's going upstream, and returns its timer. run is nil unless it is a read.
func (s *session) noteRelayed(g skim.Gist, run *router.Run) link.Timer {
	s.state.note(g)
	s.noteEffect(g)
	switch g.Verb {
	case skim.Read, skim.Declare, skim.Copy, skim.Execute:
		s.lastRoute = settings.RouteOLTP
	case skim.Write:
		s.lastRoute, s.staysUpstream = settings.RouteOLTP, hasWritten
	case skim.Lock:
		s.lockSent, s.staysUpstream = true, hasWritten
	case skim.Transaction:
		s.staysUpstream = ""
	}
	last := s.timed
	switch {
	case g.Verb == skim.Cursor && last != nil && last.cursor:
		s.timed = nil
		return last
	case g.Verb.IsControl():
		return nil
	case last != nil:
		last.crowded.Store(true) // If it has finished, that changes nothing.
	}
	worked := s.batch.worked
	if s.batch.worked, s.timed = true, nil; run == nil {
		return nil
	}
	s.timed = &relayed{run: run, cursor: g.Verb == skim.Declare}
	s.timed.crowded.Store(worked)
	return s.timed
}
