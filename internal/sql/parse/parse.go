// Package parse turns SQL text into Postgres's syntax trees. It guards the parser against input that would
// overflow its stack, and adds FOR SYSTEM_TIME to its grammar.
package parse

import (
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"
	"github.com/pganalyze/pg_query_go/v6/parser"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

// Statement is one parsed statement. Locations in it count from the start of its script.
type Statement struct {
	Node *pg.Node
	// Text is this statement's part of the script, which begins Start bytes into that.
	Text  string
	Start int
	// Periods holds the script's FOR SYSTEM_TIME clauses by the table that each follows.
	Periods map[*pg.RangeVar]*Period
}

// Inner returns a statement nested in s, such as the query of an EXPLAIN, COPY or CREATE VIEW.
func (s *Statement) Inner(node *pg.Node) *Statement {
	return &Statement{Node: node, Text: s.Text, Periods: s.Periods}
}

// space is what SQL takes for white space. Unicode's other kinds can be part of a name.
const space = " \t\n\r\f\v"

// Script parses statements separated by semicolons. Empty ones are left out.
func Script(sql string) ([]*Statement, error) {
	if !utf8.ValidString(sql) || strings.IndexByte(sql, 0) >= 0 {
		return nil, pgerr.New(codes.CharacterNotInRepertoire, `invalid byte sequence for encoding "UTF8"`)
	}
	plain, clauses, err := prepare(sql)
	if err != nil {
		return nil, err
	}
	raws, err := parseUnguarded(plain)
	if err != nil {
		return nil, err
	}
	statements := make([]*Statement, len(raws))
	for i, raw := range raws {
		end := len(sql)
		if raw.StmtLen > 0 {
			end = int(raw.StmtLocation + raw.StmtLen)
		}
		text := strings.TrimLeft(sql[raw.StmtLocation:end], space)
		statements[i] = &Statement{Node: raw.Stmt, Text: strings.TrimRight(text, space), Start: end - len(text)}
	}
	return statements, attachPeriods(statements, clauses)
}

// One parses exactly one statement.
func One(sql string) (*Statement, error) {
	statements, err := Script(sql)
	if err != nil {
		return nil, err
	}
	if len(statements) != 1 {
		return nil, pgerr.New(codes.Syntax, "expected one statement, found %d", len(statements))
	}
	return statements[0], nil
}

// Expr parses one expression.
func Expr(sql string) (*pg.Node, error) {
	nodes, err := Exprs(sql)
	if err != nil {
		return nil, err
	}
	if len(nodes) != 1 {
		return nil, pgerr.New(codes.Syntax, "expected one expression, found %d", len(nodes))
	}
	return nodes[0], nil
}

// Exprs parses expressions separated by commas.
func Exprs(sql string) ([]*pg.Node, error) {
	statement, err := One("VALUES (" + sql + "\n)")
	if err != nil {
		return nil, err
	}
	values := statement.Node.GetSelectStmt()
	if len(values.GetValuesLists()) != 1 || values.SortClause != nil || values.LimitCount != nil || values.LimitOffset != nil {
		return nil, pgerr.New(codes.Syntax, "expected an expression")
	}
	return values.ValuesLists[0].GetList().Items, nil
}

// prepare checks the text's depth and blanks out its FOR SYSTEM_TIME clauses, which keeps every position.
func prepare(sql string) (plain string, clauses []*periodClause, err error) {
	if len(sql) < maxDepth && !mentionsSystemTime(sql) {
		return sql, nil, nil // Too short to be too deep, so the scan can be saved.
	}
	scanned, err := pg.Scan(sql)
	if err != nil {
		return "", nil, syntaxError(sql, err)
	}
	tokens := withoutComments(scanned.Tokens)
	if err := checkDepth(tokens); err != nil {
		return "", nil, err
	}
	return liftPeriods(sql, tokens)
}

func withoutComments(tokens []*pg.ScanToken) []*pg.ScanToken {
	kept := tokens[:0]
	for _, token := range tokens {
		if token.Token != pg.Token_SQL_COMMENT && token.Token != pg.Token_C_COMMENT {
			kept = append(kept, token)
		}
	}
	return kept
}

func parseUnguarded(sql string) ([]*pg.RawStmt, error) {
	tree, err := pg.Parse(sql)
	if err != nil {
		return nil, syntaxError(sql, err)
	}
	return tree.Stmts, nil
}

func syntaxError(sql string, err error) error {
	var failure *parser.Error
	if !errors.As(err, &failure) {
		return tooDeep() // The only other failure is the tree decoder's recursion limit.
	}
	// The parser does not pass its SQLSTATE on, and all but these few of its errors are syntax errors.
	code := codes.Syntax
	switch message := failure.Message; {
	case strings.Contains(message, "implemented"), strings.Contains(message, "supported"):
		code = codes.FeatureNotSupported
	case strings.HasPrefix(message, "frame "):
		code = codes.Windowing
	case strings.HasPrefix(message, "invalid byte sequence"):
		code = codes.CharacterNotInRepertoire
	case message == "invalid Unicode escape" && !strings.Contains(strings.ToUpper(sql), "U&"):
		code = codes.InvalidEscapeSequence
	case strings.HasPrefix(message, "precision for type float"):
		code = codes.InvalidParameterValue
	}
	reported := pgerr.New(code, "%s", failure.Message)
	if failure.Cursorpos > 0 {
		offset := 0
		for range failure.Cursorpos - 1 {
			_, size := utf8.DecodeRuneInString(sql[offset:])
			offset += size
		}
		reported.Offset = offset + 1
	}
	return reported
}

// Tokens scans a text, and leaves its comments out.
func Tokens(sql string) ([]*pg.ScanToken, error) {
	scanned, err := pg.Scan(sql)
	if err != nil {
		return nil, syntaxError(sql, err)
	}
	return withoutComments(scanned.Tokens), nil
}
