package relay

import "github.com/yoda-proxy/yoda/wire"

// Postgres takes a portal's snapshot at Bind, whereas the mirror would start at Execute. Mostly the one follows the other at once.

// moment is what a portal keeps from its Bind: its snapshot, whose text stays the same until a transaction ends, and the
// role whose rights and policies it has.
type moment struct{ snapshot, role string }

const momentSQL = `SELECT pg_catalog.txid_current_snapshot(), current_user`

// isLeftWaiting reports whether a message, or a pause if that is nil, comes between the latest Bind and its Execute.
func (s *session) isLeftWaiting(next wire.Message) bool {
	switch {
	case s.justBound == nil:
		return false
	case next == nil:
		return true
	}
	name, _ := cut(next.Body())
	return next.Type() != 'D' && (next.Type() != 'E' || string(name) != s.justBound.DestinationPortal)
}

// markWaiting notes the moment of a portal that is left waiting.
func (s *session) markWaiting() error {
	name := s.justBound.DestinationPortal
	p := s.portals[name]
	if s.justBound = nil; p.bind == nil || s.batch.failed {
		return nil
	}
	reply, err := s.ask(s.question(momentSQL))
	if err != nil {
		s.batch.failed = true
		return s.report(err)
	}
	row := reply.Results[0][0]
	p.bound = moment{snapshot: row[0], role: row[1]}
	s.portals[name] = p
	return nil
}

// portalObstacle finds a read of the present whose portal must not see what has been committed since it was bound.
func (g *reading) portalObstacle() string {
	then := g.call.bound
	if then.role != "" && then.role != g.state.user() {
		return "the role has changed since its portal was bound"
	}
	if then.snapshot != "" && then.snapshot != g.state.row[stateSnapshot] && !g.binding.profile.NeedsMirror() && len(g.binding.profile.Tables) > 0 {
		return "a transaction has ended since its portal was bound"
	}
	return ""
}
