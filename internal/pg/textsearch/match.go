package textsearch

import "slices"

// occurrences tells where an operand is found, with an allowed weight. It is stripped if it is also found without positions.
type occurrences func(operand *Query) (places []int, stripped bool)

// Matches is the operator @@.
func (v Vector) Matches(q *Query) bool { return q != nil && q.holds(v.occurrences) }

func (v Vector) occurrences(operand *Query) (places []int, stripped bool) {
	lexemes, _ := v.named(operand)
	for _, l := range lexemes {
		stripped = stripped || l.Positions == nil
		for _, p := range l.Positions {
			if operand.allows(p) {
				places = append(places, p.Place())
			}
		}
	}
	slices.Sort(places)
	return slices.Compact(places), stripped
}

func (q *Query) holds(find occurrences) bool {
	switch q.Op {
	case Operand:
		places, stripped := find(q)
		return stripped || len(places) > 0
	case Not:
		return !q.Right.holds(find)
	case And:
		return q.Left.holds(find) && q.Right.holds(find)
	case Or:
		return q.Left.holds(find) || q.Right.holds(find)
	}
	m := q.match(find)
	return !m.unknown && !m.fails()
}

// match is where a part of a phrase is found.
type match struct {
	// ends are the places of its last word: those where it is found, or if negated, the only ones where it is not.
	ends    []int
	negated bool
	// width is how far its first word lies before its last.
	width int
	// unknown is set if the answer depends on positions that were stripped.
	unknown bool
}

func (m match) fails() bool { return !m.unknown && !m.negated && len(m.ends) == 0 }

func (m match) inverse() match {
	m.negated = !m.negated && !m.unknown
	return m
}

func (q *Query) match(find occurrences) match {
	switch q.Op {
	case Operand:
		places, stripped := find(q)
		return match{ends: places, unknown: stripped}
	case Not:
		return q.Right.match(find).inverse()
	}
	left, right := q.Left.match(find), q.Right.match(find)
	switch {
	case left.fails() && right.fails(), q.Op != Or && (left.fails() || right.fails()):
		return match{}
	case left.unknown || right.unknown:
		return match{unknown: true}
	case q.Op == Phrase:
		shift := int(q.Distance) + right.width
		return both(left, right, shift, 0, left.width+shift)
	case left.fails():
		return right
	case right.fails():
		return left
	}
	// The narrower side starts where the wider does.
	width := max(left.width, right.width)
	if q.Op == And {
		return both(left, right, width-left.width, width-right.width, width)
	}
	return both(left.inverse(), right.inverse(), width-left.width, width-right.width, width).inverse()
}

// both intersects two matches, after moving each by some places.
func both(left, right match, leftShift, rightShift, width int) match {
	m := match{negated: left.negated && right.negated, width: width}
	for l, r := left.ends, right.ends; len(l)+len(r) > 0; {
		inLeft := len(r) == 0 || len(l) > 0 && l[0]+leftShift <= r[0]+rightShift
		inRight := len(l) == 0 || len(r) > 0 && r[0]+rightShift <= l[0]+leftShift
		var place int
		if inLeft {
			place, l = l[0]+leftShift, l[1:]
		}
		if inRight {
			place, r = r[0]+rightShift, r[1:]
		}
		if found := inLeft != left.negated && inRight != right.negated; found != m.negated {
			m.ends = append(m.ends, place&maxPlace) // Postgres's places wrap around.
		}
	}
	return m
}
