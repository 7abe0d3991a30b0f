package relay

import (
	"encoding/binary"
	"sync"
	"time"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/settings"
	"github.com/yoda-proxy/yoda/router/policy"
	"github.com/yoda-proxy/yoda/router/relay/link"
)

const (
	maxVerdicts = 8 << 10
	// maxJudged is the length beyond which parsing a read would cost more than the mirror could save.
	maxJudged = 1 << 20
)

// verdict is what is known of every read of one shape under one search path. A wrong one costs only time: it can send
// a read to the upstream, but not to the mirror.
type verdict struct {
	view *view
	path string
	// shape is empty for a statement that turned out to be no read.
	shape string
	// profile is nil if only the upstream can answer, for that reason.
	profile *policy.Profile
	reason  string
	// obstacle is why the mirror cannot answer, should it be the faster.
	obstacle string
}

// verdicts are those of one view.
type verdicts struct {
	mu    sync.RWMutex
	byKey map[string]*verdict
}

func (c *verdicts) get(key []byte) *verdict {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.byKey[string(key)]
}

func (c *verdicts) put(key string, v *verdict) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byKey == nil || len(c.byKey) >= maxVerdicts {
		c.byKey = map[string]*verdict{}
	}
	c.byKey[key] = v
}

// verdictKey completes the key of the statement that was skimmed last.
func (s *session) verdictKey(declared []uint32) []byte {
	key := append(append(s.skimmer.key, 0), s.state.pathKey...)
	for _, oid := range declared {
		key = binary.BigEndian.AppendUint32(key, oid)
	}
	s.skimmer.key = key
	return key
}

// judge returns the verdict on the statement that was skimmed last.
func (s *session) judge(v *view, g gist, text []byte, declared []uint32) *verdict {
	key := s.verdictKey(declared)
	if known := v.verdicts.get(key); known != nil {
		return known
	}
	judged, lasting := s.examine(v, g, text, declared)
	if judged.view, judged.path = v, s.state.pathKey; lasting {
		v.verdicts.put(string(key), judged)
	}
	return judged
}

// examine parses and binds a statement. Its verdict is not lasting if the fault may lie in a value.
func (s *session) examine(v *view, g gist, text []byte, declared []uint32) (judged *verdict, lasting bool) {
	if len(text) > maxJudged {
		return &verdict{}, false
	}
	c := newCommand(&piece{text: s.decode(string(text))}, g, declared)
	r := c.read()
	if r == nil {
		return &verdict{}, true
	}
	judged = &verdict{shape: policy.Shape(r.text)}
	if judged.reason = r.whyUpstreamOnly(v); judged.reason != "" {
		return judged, true
	}
	b, err := s.bind(v, r, declared)
	if err != nil {
		judged.reason = bindReason(err)
		return judged, !isAboutData(err)
	}
	judged.profile, judged.obstacle = b.profile, b.obstacle
	return judged, true
}

func isAboutData(err error) bool { return pgerr.From(err).SQLState()[:2] == "22" }

// bindReason says why a statement did not bind, without the values that a message about data would quote.
func bindReason(err error) string {
	if pgerr.Is(err, codes.Syntax) || isAboutData(err) {
		return "the proxy cannot read it (SQLSTATE " + pgerr.From(err).SQLState() + ")"
	}
	return "for the mirror, " + err.Error()
}

// relayed is a read that the upstream answers.
type relayed struct {
	stats *policy.Stats
	policy.Execution
}

// Finished implements link.Timer.
func (r *relayed) Finished(rows int64, elapsed time.Duration) {
	r.Rows, r.Elapsed = rows, elapsed
	r.stats.Record(r.Execution)
}

func (s *session) timer(e policy.Execution) link.Timer {
	if e.Route = settings.RouteOLTP; e.Shape == "" {
		return nil
	}
	return &relayed{&s.stats, e}
}

// passes reports whether a statement can go upstream without a closer look. judge is asked only about reads.
func (s *session) passes(g gist, judge func(*view) *verdict) (link.Timer, bool) {
	switch {
	case g.namesYoda, g.verb == verbForget:
		return nil, false
	case g.verb == verbCursor:
		return nil, !s.holdsResults()
	case g.verb.isControl():
		return nil, true
	case s.state.restricted(), g.verb == verbAlter && s.Capture != nil, g.verb == verbDeclare && s.holdsResults():
		return nil, false
	case g.verb == verbExecute:
		return nil, !s.hasStandIns && s.state.values.Route != settings.RouteOLAP
	case g.verb != verbRead && g.verb != verbDeclare && g.verb != verbCopy:
		return nil, true
	case s.state.values.Route == settings.RouteOLAP:
		return nil, false
	case s.unmirrored != "":
		return nil, true
	}
	v := s.currentView(s.ctx)
	if v == nil {
		return nil, true
	}
	judged := judge(v)
	reason := judged.reason
	if judged.profile != nil {
		decision, err := s.decide(judged.profile, judged.obstacle, policy.Situation{})
		if err != nil || decision.Route == settings.RouteOLAP {
			return nil, false
		}
		reason = decision.Reason
	}
	return s.timer(policy.Execution{Shape: judged.shape, Reason: reason}), true
}

// noteRelayed records what follows from a statement's going upstream.
func (s *session) noteRelayed(g gist) {
	s.state.note(g)
	switch g.verb {
	case verbRead, verbDeclare, verbCopy, verbExecute, verbWrite:
		s.lastRoute = settings.RouteOLTP
	case verbLock:
		s.lockSent = true
	}
}
