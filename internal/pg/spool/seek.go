package spool

// Resume starts at a position that End or Reader.Position gave.
func (s *Spool) Resume(position int64) *Reader { return &Reader{spool: s, position: position} }

// InMemory reports whether the spool has done without a file so far.
func (s *Spool) InMemory() bool { return s.file == nil }
