package plpgsql

import (
	"math"
	"slices"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// The bits of DECLARE's options.
const scroll, noScroll = 0x02, 0x04

func (p *parser) scrolling() int32 {
	switch {
	case p.takes("no"):
		p.expect("scroll")
		return noScroll
	case p.takes("scroll"):
		return scroll
	}
	return 0
}

func (p *parser) boundCursor(name string) *BoundCursor {
	defer func(outer *Scope) { p.scope = outer }(p.scope)
	cursor := &BoundCursor{Options: p.scrolling()}
	p.expect("cursor")
	if p.scope = p.scope.Labelled(name); p.takes("(") {
		for more := true; more; more = p.takes(",") {
			parameter := p.declare(p.name(), pgtypes.Type{})
			parameter.Type, cursor.Parameters = p.typeRef(",", ")"), append(cursor.Parameters, parameter)
		}
		p.expect(")")
	}
	if !p.takes("is") {
		p.expect("for")
	}
	cursor.Query = p.query(";")
	return cursor
}

func (p *parser) cursorVariable() *Variable {
	names, length := p.dotted()
	if length == 0 {
		p.unexpected("syntax error")
	}
	variable, rest := p.scope.Find(names)
	if variable == nil {
		fail(codes.Syntax, `"%s" is not a known variable`, strings.Join(names, "."))
	} else if len(rest) > 0 {
		fail(codes.DatatypeMismatch, "cursor variable must be a simple variable")
	}
	p.at += length
	return variable
}

func (p *parser) open() *Open {
	open := &Open{Cursor: p.cursorVariable()}
	bound := open.Cursor.Cursor
	if bound == nil {
		open.Options = p.scrolling()
		p.expect("for")
		open.Source = *p.source(";")
		return open
	}
	open.Query, open.Options = bound.Query, bound.Options
	switch given := p.takes("("); {
	case given && bound.Parameters == nil:
		fail(codes.Syntax, `cursor "%s" has no arguments`, open.Cursor.Name)
	case given:
		open.Arguments = p.cursorArguments(open.Cursor.Name, bound.Parameters)
	case bound.Parameters != nil:
		fail(codes.Syntax, `cursor "%s" has arguments`, open.Cursor.Name)
	}
	return open
}

func (p *parser) cursorArguments(cursor string, parameters []*Variable) []*SQL {
	arguments := make([]*SQL, len(parameters))
	for i := range parameters {
		if i > 0 && !p.takes(",") {
			fail(codes.Syntax, `not enough arguments for cursor "%s"`, cursor)
		}
		at := i
		if name := p.peek().name; p.ahead(1).word == ":=" {
			if at = slices.IndexFunc(parameters, func(v *Variable) bool { return v.Name == name }); at < 0 {
				fail(codes.Syntax, `cursor "%s" has no argument named "%s"`, cursor, name)
			}
			p.at += 2
		}
		if arguments[at] != nil {
			fail(codes.Syntax, `value for parameter "%s" of cursor "%s" specified more than once`, parameters[at].Name, cursor)
		}
		arguments[at] = p.expression(",", ")")
	}
	if !p.takes(")") {
		fail(codes.Syntax, `too many arguments for cursor "%s"`, cursor)
	}
	return arguments
}

func (p *parser) fetch(move bool) *Fetch {
	fetch := &Fetch{Direction: pg.FetchDirection_FETCH_FORWARD, HowMany: 1}
	several := false
	if _, length := p.dotted(); length == 0 || !slices.Contains([]string{"into", ";"}, p.ahead(length).word) {
		if several = p.direction(fetch); !p.takes("from") {
			p.expect("in")
		}
	}
	if fetch.Cursor = p.cursorVariable(); move {
		return fetch
	}
	p.expect("into")
	if fetch.Into = p.targets(); several {
		fail(codes.FeatureNotSupported, "FETCH statement cannot return multiple rows")
	}
	return fetch
}

// direction reports whether what it has read can pass several rows.
func (p *parser) direction(fetch *Fetch) (several bool) {
	switch {
	case p.takes("next"):
		return false
	case p.takes("prior"):
		fetch.Direction = pg.FetchDirection_FETCH_BACKWARD
		return false
	case p.takes("first"):
		fetch.Direction = pg.FetchDirection_FETCH_ABSOLUTE
		return false
	case p.takes("last"):
		fetch.Direction, fetch.HowMany = pg.FetchDirection_FETCH_ABSOLUTE, -1
		return false
	case p.takes("absolute"):
		fetch.Direction, fetch.Count = pg.FetchDirection_FETCH_ABSOLUTE, p.expression("from", "in")
		return false
	case p.takes("relative"):
		fetch.Direction, fetch.Count = pg.FetchDirection_FETCH_RELATIVE, p.expression("from", "in")
		return false
	case p.takes("backward"):
		fetch.Direction = pg.FetchDirection_FETCH_BACKWARD
	default:
		p.takes("forward")
	}
	switch {
	case p.sees("from", "in"):
		return false
	case p.takes("all"):
		fetch.HowMany = math.MaxInt64
	default:
		fetch.Count = p.expression("from", "in")
	}
	return true
}
