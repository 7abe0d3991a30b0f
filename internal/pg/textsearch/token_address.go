package textsearch

import "github.com/yoda-proxy/yoda/internal/pg/ctype"

// address reads the rest of a host name, a URL or an email address, from within its first label.
func (s *scanner) address(from int, urls bool) (Kind, int) {
	if s.noHost.has(from) {
		return 0, 0
	}
	// A name may end at any label of two or more letters that follows a dot.
	i, named := s.skip(from, isLetterOrDigit), 0
	for among(s.at(i), ".-_") && isLetterOrDigit(s.at(i+1)) {
		label := i + 1
		if i = s.skip(label, isLetterOrDigit); s.text[label-1] == '.' && i > label+1 && s.skip(label, isLetter) == i {
			named = i
		}
	}
	if to := s.mailHost(i); to > 0 {
		return email, to
	}
	if named == 0 {
		s.noHost = span{from, i}
		return 0, 0
	}
	if s.at(named) == ':' && ctype.IsDigit(s.at(named+1)) {
		named = s.skip(named+1, ctype.IsDigit)
	}
	if urls && s.at(named) == '/' && inURL(s.at(named+1)) {
		return url, s.skip(named, inURL)
	}
	return host, named
}

func inURL(c rune) bool { return c > ' ' && c < 0x7f && !among(c, "\"<>\\^`{|}") }

// mailHost reads an @ and a host.
func (s *scanner) mailHost(i int) int {
	if s.at(i) != '@' || !isLetterOrDigit(s.at(i+1)) {
		return 0
	}
	if to, known := s.mailHosts[i]; known {
		return to
	}
	if s.depth >= maxDepth {
		s.err = errTooDeep
		return 0
	}
	s.depth++
	kind, to := s.token(i+1, false)
	if s.depth--; kind != host {
		to = 0
	}
	if s.mailHosts == nil {
		s.mailHosts = map[int]int{}
	}
	s.mailHosts[i] = to
	return to
}

func startsFileName(c rune) bool { return isLetterOrDigit(c) || c == '_' }

// leadingPath reads a path that starts with a slash, a tilde or a dot.
func (s *scanner) leadingPath(i int) int {
	switch {
	case s.at(i) == '/':
		return s.path(i + 1)
	case s.at(i) == '.' && startsFileName(s.at(i+1)):
		return 0
	}
	return s.path(i)
}

// pathAfterName reads the slash or the extension that makes a word a path, and what follows.
func (s *scanner) pathAfterName(i int) int {
	if s.at(i) == '/' || s.at(i) == '.' && startsFileName(s.at(i+1)) {
		return s.path(i + 1)
	}
	return 0
}

// path reads components, from the start of one. It ends after the last that is a name, or "..".
func (s *scanner) path(from int) (to int) {
	if s.noPath.has(from) {
		return 0
	}
	i := from
	for ; ; i++ {
		start := i
		if among(s.at(i), "~.") {
			i++
		}
		if c := s.at(i + 1); s.at(start) == '.' && s.at(i) == '.' && (c == end || c == '/' || ctype.IsSpace(c)) {
			i++
			to = i
		} else if startsFileName(s.at(i)) {
			i = s.fileName(i)
			to = i
		}
		if i == start || s.at(i) != '/' {
			break
		}
	}
	if to == 0 && i > from+1 {
		s.noPath = span{from, i - 1}
	}
	return to
}

func (s *scanner) fileName(i int) int {
	for c := s.at(i); startsFileName(c) || c == '-' || c == '.' && startsFileName(s.at(i+1)); c = s.at(i) {
		i++
	}
	return i
}
