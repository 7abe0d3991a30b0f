package relay

import (
	"cmp"

	"github.com/yoda-proxy/yoda/router"
	"github.com/yoda-proxy/yoda/router/policy"
	"github.com/yoda-proxy/yoda/router/skim"
)

const (
	maxVerdicts = 8 << 10
	// maxJudged is the length beyond which parsing a read would cost more than the mirror could save.
	maxJudged = 1 << 20
)

// verdict is what is known of every read of one shape under one role and search path, so that those which the upstream is to answer
// need not be parsed. A wrong one costs only time: it can send a read to the upstream, but not to the mirror.
type verdict struct {
	view       *view
	path, role string
	// profile is nil for a statement that turned out to be no read.
	profile *policy.Profile
	shape   string
	cursor  bool
	// obstacle is why the mirror cannot answer, should it be the faster.
	obstacle string
	// reads are the settings that it asks for, and assigns those that it may change out of the skimmer's sight.
	reads, assigns skim.Settings
}

// verdictKey completes the key of the statement that was skimmed last.
func (s *session) verdictKey(declared []uint32) uint64 {
	key := skim.Hash(0).With(s.skimmer.Key).With([]byte(s.state.pathKey)).With([]byte(s.state.user()))
	for _, oid := range declared {
		key = key.Mix(uint64(oid))
	}
	return uint64(key)
}

// judge returns the verdict on the statement that was skimmed last.
func (s *session) judge(v *view, g skim.Gist, text []byte, declared []uint32) *verdict {
	key := s.verdictKey(declared)
	if known, found := v.verdicts.Get(key); found {
		return known
	}
	judged, lasting := s.examine(v, g, text, declared)
	if judged.view, judged.path, judged.role = v, s.state.pathKey, s.state.user(); lasting {
		v.verdicts.Add(key, judged)
	}
	return judged
}

// examine parses and binds a statement. Its verdict is not lasting if the fault may lie in a value.
func (s *session) examine(v *view, g skim.Gist, text []byte, declared []uint32) (judged *verdict, lasting bool) {
	if len(text) > maxJudged {
		return &verdict{}, false
	}
	c := s.newCommand(&piece{text: s.decode(string(text))}, g, declared)
	if c.node().GetPrepareStmt() != nil {
		c = s.preparedBy(v, c)
	}
	r := s.readIn(c)
	if r == nil {
		return &verdict{}, true
	}
	judged = &verdict{shape: r.shape(), cursor: r.cursor}
	if reason := r.whyUpstreamOnly(v); reason != "" {
		judged.profile = policy.SourceOnly(reason)
		return judged, true
	}
	b, err := s.bind(v, r, c.declared)
	if err != nil {
		if judged.profile = policy.SourceOnly(bindReason(err)); len(r.uses.relations) == 0 {
			judged.assigns = skim.AnySetting // as SELECT set_tenant(7) does
		}
		return judged, !router.IsAboutData(err)
	}
	judged.profile, judged.obstacle, judged.reads = b.profile, cmp.Or(b.obstacle, r.preference(b)), b.reads
	return judged, true
}

// passes reports whether a statement can go upstream without a closer look, and returns its run if it is a read.
// judge is asked only about reads.
func (s *session) passes(g skim.Gist, judge func(*view) (*verdict, skim.Hash)) (*router.Run, bool) {
	switch {
	case g.NamesYoda, g.Verb == skim.Forget, g.NamesDatabase, s.pooling.needsLook(g):
		return nil, false
	case g.Verb == skim.Cursor:
		return nil, !s.holdsResults()
	case g.Verb.IsControl():
		return nil, true
	case s.state.restricted(), g.Verb == skim.Alter && s.Capture != nil, g.Verb == skim.Declare && s.holdsResults():
		return nil, false
	case g.Verb == skim.Execute && s.hasStandIns:
		return nil, false
	case g.Verb != skim.Read && g.Verb != skim.Declare && g.Verb != skim.Copy && g.Verb != skim.Execute:
		return nil, true
	case s.state.values.Route.IsMirror():
		return nil, false
	case s.unmirrored != "":
		return nil, true
	}
	v := s.currentView(s.ctx)
	if v == nil {
		return nil, true
	}
	judged, values := judge(v)
	if judged.profile == nil {
		return nil, true
	}
	s.assignments.Note(judged.assigns, values)
	situation := s.situation()
	situation.Avoid = cmp.Or(judged.obstacle, situation.Avoid)
	run := s.reader.Relay(s.identify(judged.shape, judged.cursor, s.assignments.Into(values, judged.reads)), judged.profile, situation)
	return run, run != nil
}

// passesSimple is passes for the statement of a simple query that was skimmed last.
func (s *session) passesSimple(g skim.Gist, text []byte) (*router.Run, bool) {
	if g.Verb == skim.Prepare {
		s.noteSimplePrepare(g, text)
	} else {
		s.noteAssignments(g, s.skimmer.Values)
	}
	return s.passes(g, func(v *view) (*verdict, skim.Hash) {
		if g.Verb == skim.Execute {
			return s.judgePrepared(v, string(s.skimmer.Name), s.skimmer.Values)
		}
		return s.judge(v, g, text, nil), s.skimmer.Values
	})
}
