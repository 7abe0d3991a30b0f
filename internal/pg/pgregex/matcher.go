package pgregex

import (
	"context"
	"math"
	"slices"
	"unicode/utf8"
)

// stepsBetweenChecks is how much work is done before looking whether the statement was canceled.
const stepsBetweenChecks = 1 << 16

// matcher runs one pattern over one text. Once err is set, nothing matches any more.
type matcher struct {
	*Regexp
	ctx   context.Context
	text  string
	spans []Span
	// lookbehinds holds, for the pattern of each lookbehind tried so far, the positions at which it can end.
	lookbehinds map[*node][]int
	idle        []*simulation
	steps       int
	err         error
}

func (re *Regexp) matcher(ctx context.Context, text string) *matcher {
	m, reused := re.matchers.Get().(*matcher)
	if !reused {
		m = &matcher{Regexp: re}
	}
	m.ctx, m.text = ctx, text
	return m
}

func (m *matcher) release() {
	*m = matcher{Regexp: m.Regexp, idle: m.idle}
	m.matchers.Put(m)
}

// spend counts work, and reports whether to go on.
func (m *matcher) spend(steps int) bool {
	if m.steps += steps; m.steps > stepsBetweenChecks {
		m.steps, m.err = 0, m.ctx.Err()
	}
	return m.err == nil
}

// thread is one way through the automaton, with the position at which it set out.
type thread struct {
	state int32
	start int
}

// simulation is the working memory of one run. Threads are in the order of their starts.
type simulation struct {
	arrived, waiting []thread
	pending          []int32
	// visited holds the last tick at which each state was reached.
	visited []uint64
	tick    uint64
}

// What a run's visitor can return besides the latest start that is still of interest.
const (
	dropAll = -1
	keepAll = math.MaxInt
)

// run calls visit for each position in the window at which a match of n ends, with the earliest start of such
// a match. Matches start at the window's start or, if floating, anywhere in it.
func (m *matcher) run(n *node, window Span, floating bool, visit func(match Span) (latestStart int)) {
	var sim *simulation
	if last := len(m.idle) - 1; last >= 0 {
		sim, m.idle = m.idle[last], m.idle[:last]
	} else {
		sim = &simulation{visited: make([]uint64, len(m.states))}
	}
	sim.arrived = sim.arrived[:0]
	latestStart := window.Start
	if floating && (n != m.root || !m.anchored) {
		latestStart = keepAll
	}
	for pos := window.Start; (pos <= latestStart || len(sim.arrived) > 0) && m.spend(len(sim.arrived)+1); {
		if len(sim.arrived) == 0 && latestStart == keepAll && n == m.root && m.firstBytes != nil {
			for pos < window.End && !m.firstBytes[m.text[pos]] {
				pos++
			}
		}
		if pos <= latestStart {
			sim.arrived = append(sim.arrived, thread{n.entry, pos})
		}
		if start := m.spread(sim, n.exit, pos); start >= 0 {
			wanted := visit(Span{start, pos})
			if latestStart = min(latestStart, wanted); wanted == dropAll {
				break
			}
		}
		if pos >= window.End {
			break
		}
		c, size := utf8.DecodeRuneInString(m.text[pos:])
		sim.arrived, pos = sim.arrived[:0], pos+size
		for _, t := range sim.waiting {
			if s := &m.states[t.state]; t.start <= latestStart && s.chars.contains(c) {
				sim.arrived = append(sim.arrived, thread{s.next, t.start})
			}
		}
	}
	m.idle = append(m.idle, sim)
}

// spread moves the threads that have arrived at pos on to the states that wait for a character.
// It returns the earliest start of those that reach exit, or -1.
func (m *matcher) spread(sim *simulation, exit int32, pos int) (start int) {
	sim.tick++
	sim.visited[0], sim.waiting, start = sim.tick, sim.waiting[:0], -1
	for _, t := range sim.arrived {
		for sim.pending = append(sim.pending, t.state); len(sim.pending) > 0; {
			id := sim.pending[len(sim.pending)-1]
			sim.pending = sim.pending[:len(sim.pending)-1]
			if sim.visited[id] == sim.tick {
				continue
			}
			sim.visited[id] = sim.tick
			switch s := &m.states[id]; {
			case id == exit:
				start = t.start
			case s.chars != nil:
				sim.waiting = append(sim.waiting, thread{id, t.start})
			case s.condition == nil || m.holds(s.condition, pos):
				sim.pending = append(sim.pending, s.other, s.next)
			}
		}
	}
	return start
}

func (m *matcher) holds(condition *node, pos int) bool {
	switch condition.assertion {
	case atTextStart:
		return pos == 0
	case atTextEnd:
		return pos == len(m.text)
	case atLineStart:
		return pos == 0 || m.text[pos-1] == '\n'
	case atLineEnd:
		return pos == len(m.text) || m.text[pos] == '\n'
	case ahead, notAhead:
		return m.startsAt(condition.children[0], pos) == (condition.assertion == ahead)
	case behind, notBehind:
		return m.endsAt(condition.children[0], pos) == (condition.assertion == behind)
	}
	previous, _ := utf8.DecodeLastRuneInString(m.text[:pos])
	following, _ := utf8.DecodeRuneInString(m.text[pos:])
	before, after := m.isWord(previous), m.isWord(following)
	switch condition.assertion {
	case atWordStart:
		return !before && after
	case atWordEnd:
		return before && !after
	}
	return (before != after) == (condition.assertion == atWordEdge)
}

func (m *matcher) startsAt(n *node, pos int) (found bool) {
	m.run(n, Span{pos, len(m.text)}, false, func(Span) int {
		found = true
		return dropAll
	})
	return found
}

func (m *matcher) endsAt(n *node, pos int) bool {
	ends, known := m.lookbehinds[n]
	if !known {
		ends = m.ends(n, Span{0, len(m.text)}, true)
		if m.lookbehinds == nil {
			m.lookbehinds = map[*node][]int{}
		}
		m.lookbehinds[n] = ends
	}
	_, found := slices.BinarySearch(ends, pos)
	return found
}

// ends lists, in order, where in the window matches of n end.
func (m *matcher) ends(n *node, window Span, floating bool) (ends []int) {
	m.run(n, window, floating, func(match Span) int {
		ends = append(ends, match.End)
		return keepAll
	})
	return ends
}

// firstEnd returns the earliest position at which a match that starts at or after from ends, or -1.
func (m *matcher) firstEnd(from int) int {
	end := -1
	m.run(m.root, Span{from, len(m.text)}, true, func(match Span) int {
		end = match.End
		return dropAll
	})
	return end
}

// find returns the spans of the first match that starts at or after from, or nil.
func (m *matcher) find(from int) []Span {
	if m.root.hasBackrefs {
		return m.findByTrial(from)
	}
	best := noSpan
	m.run(m.root, Span{from, len(m.text)}, true, func(match Span) int {
		if best = match; m.root.prefers == shortest {
			return match.Start - 1
		}
		return match.Start
	})
	if best == noSpan {
		return nil
	}
	return m.capture(best)
}

// findByTrial tries each match that the automaton proposes until the back-references hold. Like Postgres,
// it takes the starts in batches, and begins no new batch at the very end of the text.
func (m *matcher) findByTrial(from int) []Span {
	for last := m.firstEnd(from); last >= 0; last = m.firstEnd(from) {
		for ; from <= last; from = nextCharacter(m.text, from) {
			for _, end := range m.preferredEnds(m.root, Span{from, len(m.text)}) {
				if spans := m.capture(Span{from, end}); spans != nil {
					return spans
				}
			}
		}
		if from >= len(m.text) {
			break
		}
	}
	return nil
}

// capture returns the spans of a proposed match, or nil if it does not stand.
func (m *matcher) capture(match Span) []Span {
	m.spans = slices.Repeat([]Span{noSpan}, m.groups+1)
	if m.spans[0] = match; !m.divide(m.root, match) {
		return nil
	}
	return m.spans
}
