package pgregex

type nodeKind uint8

const (
	nodeSequence nodeKind = iota
	nodeChoice
	nodeRepeat
	nodeGroup
	nodeBackref
	nodeChar
	nodeAssertion
)

// preference says which of its possible matches a part of a pattern wants.
type preference uint8

const (
	longest preference = 1 << iota
	shortest
)

// unbounded is the maximum of * and +.
const unbounded = -1

// node is a part of a pattern.
type node struct {
	kind     nodeKind
	children []*node
	min, max int // of a repeat
	group    int // of a group or a back-reference
	// target is the group that a back-reference repeats.
	target    *node
	chars     *charSet
	assertion assertion
	// ignoreCase applies to a back-reference.
	ignoreCase bool

	prefers preference
	// preferences holds those of the node and of everything in it.
	preferences            preference
	hasGroups, hasBackrefs bool

	// entry and exit delimit the node's states in the automaton.
	entry, exit int32
}

// combine completes n from its children. Unless it has a preference, it takes the first one among them.
func combine(n node, children ...*node) *node {
	n.children, n.preferences = children, n.prefers
	for _, child := range children {
		if n.prefers == 0 {
			n.prefers = child.prefers
		}
		n.preferences |= child.preferences
		n.hasGroups = n.hasGroups || child.hasGroups
		n.hasBackrefs = n.hasBackrefs || child.hasBackrefs
	}
	return &n
}

// needsDividing reports whether it matters how a match is shared among the node's parts.
func (n *node) needsDividing() bool { return n.hasGroups || n.hasBackrefs }

func sequence(items ...*node) *node { return combine(node{kind: nodeSequence}, items...) }

// branch joins items into pairs of a head and the rest. A run of items without groups whose preferences
// agree is a single head: it takes the most, or the least, that it can as a whole.
func branch(items []*node) *node {
	var heads []*node
	start, seen := 0, preference(0)
	for i, item := range items {
		if seen |= item.preferences; item.needsDividing() || seen == longest|shortest {
			if start < i {
				heads = append(heads, sequence(items[start:i]...))
			}
			heads, start, seen = append(heads, item), i+1, 0
		}
	}
	if start < len(items) || heads == nil {
		heads = append(heads, sequence(items[start:]...))
	}
	rest := heads[len(heads)-1]
	for i := len(heads) - 2; i >= 0; i-- {
		rest = sequence(heads[i], rest)
	}
	return rest
}

// repeat quantifies an atom.
func repeat(atom *node, least, most int, prefers preference) *node {
	if most == 0 {
		return sequence()
	}
	if least == 0 || !atom.hasGroups || atom.hasBackrefs {
		return combine(node{kind: nodeRepeat, min: least, max: most, prefers: prefers}, atom)
	}
	// Only the last round captures, and the earlier ones take their share together.
	earlier := combine(node{kind: nodeRepeat, min: least - 1, max: max(most-1, unbounded), prefers: prefers}, atom)
	earlier.hasGroups = false
	return sequence(earlier, atom)
}
