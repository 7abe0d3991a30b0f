package pgregex

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// divide shares a span that the automaton accepts for n among n's groups. It fails only where a
// back-reference does not hold, and then leaves those groups unset.
func (m *matcher) divide(n *node, span Span) bool {
	if !n.needsDividing() {
		return true
	}
	switch n.kind {
	case nodeGroup:
		if m.divide(n.children[0], span) {
			m.spans[n.group] = span
			return true
		}
	case nodeBackref:
		return m.repeatsGroup(n, span)
	case nodeChoice:
		return slices.ContainsFunc(n.children, func(child *node) bool { return m.accepts(child, span) && m.divide(child, span) })
	case nodeRepeat:
		return m.divideRepeat(n, span)
	case nodeSequence:
		head, rest := n.children[0], n.children[1]
		for _, middle := range m.preferredEnds(head, span) {
			left, right := Span{span.Start, middle}, Span{middle, span.End}
			if m.accepts(rest, right) && m.divide(head, left) {
				if m.divide(rest, right) {
					return true
				}
				m.unset(head)
			}
		}
	}
	return false
}

func (m *matcher) accepts(n *node, span Span) (accepted bool) {
	m.run(n, span, false, func(match Span) int {
		accepted = match.End == span.End
		return keepAll
	})
	return accepted
}

// preferredEnds lists where n can end if it starts the window, best first.
func (m *matcher) preferredEnds(n *node, window Span) []int {
	ends := m.ends(n, window, false)
	if n.prefers != shortest {
		slices.Reverse(ends)
	}
	return ends
}

func (m *matcher) unset(n *node) {
	if n.kind == nodeGroup {
		m.spans[n.group] = noSpan
	}
	if n.hasGroups {
		for _, child := range n.children {
			m.unset(child)
		}
	}
}

func (m *matcher) repeatsGroup(ref *node, span Span) bool {
	group := m.spans[ref.group]
	if group == noSpan {
		return false
	}
	want, got := m.text[group.Start:group.End], m.text[span.Start:span.End]
	return want == got || ref.ignoreCase && strings.EqualFold(want, got) && (m.flags&ASCII == 0 || beyondASCII(want) == beyondASCII(got))
}

func beyondASCII(text string) string {
	return strings.Map(func(c rune) rune { return max(c, unicode.MaxASCII) }, text)
}

// divideRepeat cuts the span into rounds, each as its own pattern prefers. The groups keep the last round.
func (m *matcher) divideRepeat(n *node, span Span) bool {
	body := n.children[0]
	if body.kind == nodeBackref && m.spans[body.group] == noSpan {
		return false
	}
	if span.Start == span.End && n.min == 0 {
		// One empty round is better than none, unless the body wants as little as possible.
		if body.prefers != shortest && m.accepts(body, span) {
			m.divide(body, span)
		}
		return true
	}
	// The search keeps its own stack, since there can be as many rounds as characters.
	type attempt struct{ start, round int }
	type choice struct {
		start int
		ends  []int
	}
	tried := map[attempt]bool{}
	for stack := []choice{{span.Start, m.preferredEnds(body, span)}}; len(stack) > 0 && m.spend(1); {
		top := &stack[len(stack)-1]
		if len(top.ends) == 0 {
			stack = stack[:len(stack)-1]
			continue
		}
		start, end, round := top.start, top.ends[0], len(stack)
		top.ends = top.ends[1:]
		finished := end == span.End && round >= n.min
		// An empty round is allowed only where the minimum cannot be reached otherwise.
		idle := start == end && (round >= n.min || n.min-round < utf8.RuneCountInString(m.text[end:span.End]))
		next := attempt{end, round + 1}
		if n.max == unbounded {
			next.round = min(next.round, n.min+1)
		}
		if !finished && (idle || round == n.max || tried[next]) {
			continue
		}
		if m.unset(body); !m.divide(body, Span{start, end}) {
			continue
		}
		if finished {
			return true
		}
		tried[next] = true
		stack = append(stack, choice{end, m.preferredEnds(body, Span{end, span.End})})
	}
	m.unset(body)
	return false
}
