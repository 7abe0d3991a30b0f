package parse

import (
	pg "github.com/pganalyze/pg_query_go/v6"
)

// Nested locates, in Text, the statement that a DECLARE, a COPY (...), an EXPLAIN or a PREPARE holds.
// For any other statement it is the whole text. Trees tell where only some of their nodes start, so it goes by the tokens.
func (s *Statement) Nested() (start, end int) {
	explain, declare, prepare := s.Node.GetExplainStmt(), s.Node.GetDeclareCursorStmt(), s.Node.GetPrepareStmt()
	if explain == nil && declare == nil && prepare == nil && s.Node.GetCopyStmt().GetQuery() == nil {
		return 0, len(s.Text)
	}
	scanned, err := pg.Scan(s.Text)
	if err != nil {
		return 0, len(s.Text)
	}
	tokens := withoutComments(scanned.Tokens)
	// find returns the first token of a kind outside brackets, from a position on.
	find := func(from int, kind pg.Token) int {
		for at, depth := from, 0; at < len(tokens); at++ {
			switch token := tokens[at].Token; {
			case token == kind && depth == 0:
				return at
			case token == pg.Token_ASCII_40:
				depth++
			case token == pg.Token_ASCII_41:
				depth--
			}
		}
		return len(tokens) - 1
	}
	var before int
	switch end = len(s.Text); {
	case declare != nil:
		before = find(0, pg.Token_FOR)
	case prepare != nil:
		before = find(0, pg.Token_AS)
	case explain == nil:
		before, end = 1, int(tokens[find(2, pg.Token_ASCII_41)].Start)
	case len(explain.Options) > 0 && tokens[1].Token == pg.Token_ASCII_40:
		before = find(2, pg.Token_ASCII_41)
	default: // Each option is one word.
		before = len(explain.Options)
	}
	return int(tokens[before+1].Start), end
}

// Arguments returns the part of an EXECUTE's Text that lists its arguments, brackets included. It must have some.
func (s *Statement) Arguments() (string, error) {
	scanned, err := pg.Scan(s.Text)
	if err != nil {
		return "", err
	}
	start, end := len(s.Text), 0
	for _, token := range scanned.Tokens {
		switch token.Token {
		case pg.Token_ASCII_40:
			start = min(start, int(token.Start))
		case pg.Token_ASCII_41:
			end = int(token.End)
		}
	}
	return s.Text[start:end], nil
}
