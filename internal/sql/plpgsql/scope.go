package plpgsql

// Scope is the names that are visible at one place: a list from the latest declaration back. The nil Scope has none.
type Scope struct {
	outer *Scope
	name  string
	// variable is nil where a block or loop starts, whose label name then is.
	variable *Variable
	isLoop   bool
}

// Labelled starts a block.
func (s *Scope) Labelled(label string) *Scope { return &Scope{outer: s, name: label} }

// With adds a name for a variable.
func (s *Scope) With(name string, variable *Variable) *Scope {
	return &Scope{outer: s, name: name, variable: variable}
}

// local finds a name in the innermost block, and returns that block's start.
func (s *Scope) local(name string) (found *Variable, start *Scope) {
	for ; s.variable != nil; s = s.outer {
		if found == nil && s.name == name {
			found = s.variable
		}
	}
	return found, s
}

// Find resolves the start of a dotted name as variable or label.variable, and returns the names that follow.
func (s *Scope) Find(names []string) (_ *Variable, rest []string) {
	for s != nil {
		found, start := s.local(names[0])
		if len(names) > 1 && start.name == names[0] {
			if labelled, _ := s.local(names[1]); labelled != nil {
				return labelled, names[2:]
			}
		}
		if found != nil {
			return found, names[1:]
		}
		s = start.outer
	}
	return nil, nil
}

// enclosing finds the block or loop with a label, or without one the innermost loop.
func (s *Scope) enclosing(label string) *Scope {
	for ; s != nil; s = s.outer {
		if s.variable == nil && (label == "" && s.isLoop || label != "" && s.name == label) {
			return s
		}
	}
	return nil
}
