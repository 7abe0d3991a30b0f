package pgregex

import "unicode/utf8"

// maxStates bounds an automaton, which nested counts multiply.
const maxStates = 100_000

// assertion is a condition on a position.
type assertion uint8

// The assertions. Those from ahead on are lookarounds, whose node has the pattern to look for as its child.
const (
	atTextStart assertion = iota
	atTextEnd
	atLineStart
	atLineEnd
	atWordStart
	atWordEnd
	atWordEdge
	notAtWordEdge
	ahead
	notAhead
	behind
	notBehind
)

// state leads to next by consuming one of chars. Without chars it leads, if its condition holds, to next and
// to other. State zero is a dead end.
type state struct {
	chars       *charSet
	condition   *node
	next, other int32
}

// builder makes an automaton from back to front. It stops adding once it has too many states.
type builder struct {
	states []state
	// loose is set inside the stand-in for a back-reference: its group's pattern without the assertions.
	// That accepts every text that the reference can, and dividing the match settles the rest.
	loose bool
}

func (b *builder) state(s state) int32 {
	b.states = append(b.states, s)
	return int32(len(b.states) - 1)
}

// add returns the entry of states that match n and go on to next. A repeated node is added several times,
// and any of the copies serves for matching that node alone.
func (b *builder) add(n *node, next int32) int32 {
	if len(b.states) > maxStates {
		return 0
	}
	exit := b.state(state{next: next})
	entry := b.body(n, exit)
	if !b.loose {
		n.entry, n.exit = entry, exit
	}
	return entry
}

// addPart is add for a child of parent. A child that is never matched alone needs no exit of its own.
func (b *builder) addPart(parent, child *node, next int32) int32 {
	if child.kind == nodeChar && !parent.needsDividing() {
		return b.body(child, next)
	}
	return b.add(child, next)
}

func (b *builder) body(n *node, next int32) int32 {
	switch n.kind {
	case nodeChar:
		return b.state(state{chars: n.chars, next: next})
	case nodeAssertion:
		if b.loose {
			return next
		}
		for _, sought := range n.children {
			b.add(sought, 0)
		}
		return b.state(state{condition: n, next: next})
	case nodeBackref:
		outer := b.loose
		b.loose = true
		next, b.loose = b.add(n.target, next), outer
		return next
	case nodeChoice:
		var entry int32
		for _, child := range n.children {
			entry = b.state(state{next: b.add(child, next), other: entry})
		}
		return entry
	case nodeRepeat:
		return b.repeat(n, next)
	}
	for i := len(n.children) - 1; i >= 0; i-- {
		next = b.addPart(n, n.children[i], next)
	}
	return next
}

func (b *builder) repeat(n *node, next int32) int32 {
	entry, required := next, n.min
	if n.max == unbounded {
		loop := b.state(state{other: next})
		round := b.addPart(n, n.children[0], loop)
		b.states[loop].next = round
		if entry = loop; required > 0 {
			entry, required = round, required-1
		}
	}
	for range n.max - n.min {
		entry = b.state(state{next: b.addPart(n, n.children[0], entry), other: next})
	}
	for range required {
		entry = b.addPart(n, n.children[0], entry)
	}
	return entry
}

// studyStart works out where a search need not try.
func (re *Regexp) studyStart() {
	var first [256]bool
	mayBeEmpty := false
	re.anchored = true
	for _, pastAnchors := range []bool{false, true} {
		seen := make([]bool, len(re.states))
		for pending := []int32{re.root.entry}; len(pending) > 0; pending = pending[1:] {
			id := pending[0]
			if id == 0 || seen[id] {
				continue
			}
			seen[id] = true
			switch s := re.states[id]; {
			case id == re.root.exit:
				mayBeEmpty, re.anchored = true, re.anchored && pastAnchors
			case s.chars != nil:
				re.anchored = re.anchored && pastAnchors
				for c := range first {
					first[c] = first[c] || c >= utf8.RuneSelf || s.chars.contains(rune(c))
				}
			case pastAnchors || s.condition == nil || s.condition.assertion != atTextStart:
				pending = append(pending, s.next, s.other)
			}
		}
	}
	if !mayBeEmpty {
		re.firstBytes = &first
	}
}
