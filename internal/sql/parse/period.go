package parse

import (
	"slices"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// Period is a FOR SYSTEM_TIME clause.
type Period struct {
	Kind     plan.PeriodKind
	From, To *pg.Node
	Location int32
}

// periodClause is a Period that has yet to find its table.
type periodClause struct {
	period *Period
	// tableAt lists where the table's name may start: before the clause, or before an alias before it.
	tableAt []int32
}

const systemTime = "system_time"

func mentionsSystemTime(sql string) bool {
	const underscore = len("system")
	for at := underscore; at < len(sql); at++ {
		next := strings.IndexByte(sql[at:], '_')
		if next < 0 {
			return false
		}
		at += next
		if rest := sql[at-underscore:]; len(rest) >= len(systemTime) && strings.EqualFold(rest[:len(systemTime)], systemTime) {
			return true
		}
	}
	return false
}

// lifter reads FOR SYSTEM_TIME clauses from a script's tokens.
type lifter struct {
	sql    string
	tokens []*pg.ScanToken
	next   int
}

func liftPeriods(sql string, tokens []*pg.ScanToken) (string, []*periodClause, error) {
	var (
		plain   []byte
		clauses []*periodClause
	)
	for l := (&lifter{sql: sql, tokens: tokens}); l.next < len(tokens); {
		start := l.next
		if !l.atClause() {
			l.next++
			continue
		}
		period, err := l.clause()
		if err != nil {
			return "", nil, err
		}
		clauses = append(clauses, &periodClause{period, l.tableStarts(start)})
		if plain == nil {
			plain = []byte(sql)
		}
		for i := tokens[start].Start; i < l.startOf(l.next); i++ {
			plain[i] = ' '
		}
	}
	if plain == nil {
		return sql, nil, nil
	}
	return string(plain), clauses, nil
}

func (l *lifter) kindAt(i int) pg.Token {
	if i < 0 || i >= len(l.tokens) {
		return pg.Token_NUL
	}
	return l.tokens[i].Token
}

func (l *lifter) startOf(i int) int32 {
	if i >= len(l.tokens) {
		return int32(len(l.sql))
	}
	return l.tokens[i].Start
}

func (l *lifter) textAt(i int) string { return l.sql[l.tokens[i].Start:l.tokens[i].End] }

// atClause tells the clause from such phrases as substring(s FOR system_time).
func (l *lifter) atClause() bool {
	return l.kindAt(l.next) == pg.Token_FOR && l.kindAt(l.next+1) == pg.Token_IDENT &&
		strings.EqualFold(l.textAt(l.next+1), systemTime) &&
		slices.Contains([]pg.Token{pg.Token_AS, pg.Token_FROM, pg.Token_BETWEEN, pg.Token_ALL}, l.kindAt(l.next+2))
}

func (l *lifter) expect(kind pg.Token) error {
	if l.kindAt(l.next) != kind {
		return l.unexpected()
	}
	l.next++
	return nil
}

func (l *lifter) unexpected() error {
	if l.next >= len(l.tokens) {
		return pgerr.New(codes.Syntax, "syntax error at end of input").At(l.startOf(l.next))
	}
	return pgerr.New(codes.Syntax, `syntax error at or near "%s"`, l.textAt(l.next)).At(l.startOf(l.next))
}

func (l *lifter) clause() (period *Period, err error) {
	period = &Period{Location: l.startOf(l.next)}
	form := l.kindAt(l.next + 2)
	l.next += 3
	separator := pg.Token_TO
	switch form {
	case pg.Token_ALL:
		period.Kind = plan.EveryVersion
		return period, nil
	case pg.Token_AS:
		period.Kind = plan.AsOf
		if err = l.expect(pg.Token_OF); err == nil {
			period.From, err = l.instant()
		}
		return period, err
	case pg.Token_FROM:
		period.Kind = plan.FromTo
	default:
		period.Kind, separator = plan.Between, pg.Token_AND
	}
	if period.From, err = l.instant(); err != nil {
		return nil, err
	}
	if err = l.expect(separator); err != nil {
		return nil, err
	}
	period.To, err = l.instant()
	return period, err
}

// instantEnders cannot continue an instant outside brackets.
var instantEnders = []pg.Token{
	pg.Token_ASCII_44, pg.Token_ASCII_59, pg.Token_AND, pg.Token_TO, pg.Token_AS, pg.Token_WHERE, pg.Token_GROUP_P,
	pg.Token_HAVING, pg.Token_WINDOW, pg.Token_ORDER, pg.Token_LIMIT, pg.Token_OFFSET, pg.Token_FETCH, pg.Token_FOR,
	pg.Token_UNION, pg.Token_INTERSECT, pg.Token_EXCEPT, pg.Token_JOIN, pg.Token_INNER_P, pg.Token_LEFT,
	pg.Token_RIGHT, pg.Token_FULL, pg.Token_CROSS, pg.Token_NATURAL, pg.Token_ON, pg.Token_USING,
	pg.Token_RETURNING, pg.Token_TABLESAMPLE, pg.Token_WHEN,
}

// instant reads the longest expression at the cursor. What follows it may be an alias, so Postgres's own
// parser decides where it ends.
func (l *lifter) instant() (*pg.Node, error) {
	var ends []int
	for i, depth := l.next, 0; i < len(l.tokens); i++ {
		kind := l.kindAt(i)
		if depth == 0 && slices.Contains(instantEnders, kind) {
			break
		}
		switch kind {
		case pg.Token_ASCII_40, pg.Token_ASCII_91, pg.Token_CASE:
			depth++
		case pg.Token_ASCII_41, pg.Token_ASCII_93, pg.Token_END_P:
			depth--
		}
		if depth < 0 {
			break
		}
		if depth == 0 {
			ends = append(ends, i+1)
		}
	}
	// After the expression come at most an alias, its columns, and WITH NO DATA or WITH LOCAL CHECK OPTION.
	const maxTrailing = 6
	failure := l.unexpected()
	for i := len(ends) - 1; i >= max(0, len(ends)-1-maxTrailing); i-- {
		const opening = "VALUES("
		start := int(l.startOf(l.next))
		padded := opening + strings.Repeat(" ", max(0, start-len(opening))) + l.sql[start:l.startOf(ends[i])] + "\n)"
		raws, err := parseUnguarded(padded)
		if err == nil {
			l.next = ends[i]
			return raws[0].Stmt.GetSelectStmt().ValuesLists[0].GetList().Items[0], nil
		}
		if i == len(ends)-1 {
			failure = err
			if pgerr.From(err).Offset >= len(padded) { // It is about our own parenthesis, which stands for the next token.
				after := *l
				after.next = ends[i]
				failure = after.unexpected()
			}
		}
	}
	return nil, failure
}

func (l *lifter) tableStarts(clause int) []int32 {
	nameStart := func(last int) int {
		for l.kindAt(last-1) == pg.Token_ASCII_46 {
			last -= 2
		}
		return max(last, 0)
	}
	beforeAlias := clause - 2
	if l.kindAt(beforeAlias) == pg.Token_AS {
		beforeAlias--
	}
	return []int32{l.startOf(nameStart(clause - 1)), l.startOf(nameStart(beforeAlias))}
}

func attachPeriods(statements []*Statement, clauses []*periodClause) error {
	if len(clauses) == 0 {
		return nil
	}
	type owned struct {
		table     *pg.RangeVar
		statement *Statement
	}
	tables := map[int32]owned{}
	for _, statement := range statements {
		// Only an item of FROM is wrapped in a Node inside a query; the target of a write or of DDL is not.
		Walk(statement.Node, func(node *pg.Node) {
			if table := node.GetRangeVar(); table != nil {
				tables[table.Location] = owned{table, statement}
			}
		})
	}
	for _, clause := range clauses {
		at := slices.IndexFunc(clause.tableAt, func(location int32) bool { return tables[location].table != nil })
		if at < 0 {
			return pgerr.New(codes.Syntax, "FOR SYSTEM_TIME must follow the name of a table in FROM").At(clause.period.Location)
		}
		owner := tables[clause.tableAt[at]]
		if owner.statement.Node.GetTruncateStmt() != nil || owner.statement.Node.GetLockStmt() != nil {
			return pgerr.New(codes.Syntax, "FOR SYSTEM_TIME is not allowed here").At(clause.period.Location)
		}
		if owner.statement.Periods == nil {
			owner.statement.Periods = map[*pg.RangeVar]*Period{}
		}
		owner.statement.Periods[owner.table] = clause.period
	}
	return nil
}
