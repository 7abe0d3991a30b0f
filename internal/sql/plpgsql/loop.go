package plpgsql

import (
	"strconv"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func (p *parser) loop(label string) (name string, _ *Loop) {
	defer func(outer *Scope) { p.scope = outer }(p.scope)
	p.scope = &Scope{outer: p.scope, name: label, isLoop: true}
	loop := &Loop{Label: label}
	switch name = "LOOP"; {
	case p.takes("while"):
		name, loop.While = "WHILE", p.expression("loop")
	case p.takes("foreach"):
		if name, loop.Targets = "FOREACH over array", p.targets(); p.takes("slice") {
			if p.peek().kind != pg.Token_ICONST {
				p.unexpected("syntax error")
			}
			loop.Slice, _ = strconv.Atoi(p.next().text) // The scanner has seen that it is a small integer.
		}
		p.expect("in", "array")
		loop.Array = p.expression("loop")
	case p.takes("for"):
		name = p.forHeading(loop)
	}
	p.expect("loop")
	loop.Body = p.statements()
	p.expect("end", "loop")
	p.endLabel(label)
	return name, loop
}

// forHeading looks past IN first, since what follows tells whether the loop declares its variable.
func (p *parser) forHeading(loop *Loop) (name string) {
	variables := p.at
	p.textUntil("in")
	p.at++
	heading := p.at
	own := func(t pgtypes.Type) {
		if heading-variables != 2 || p.tokens[variables].name == "" {
			fail(codes.Syntax, "this FOR loop must have only one target variable")
		}
		loop.Targets = []Target{{Variable: p.declare(p.tokens[variables].name, t)}}
	}
	if cursor, _ := p.scope.Find([]string{p.peek().name}); cursor != nil && cursor.Cursor != nil {
		loop.Cursor = p.open()
		own(pgtypes.Of(pgtypes.RecordOID))
		return "FOR over cursor"
	}
	p.textUntil("loop", "..")
	isRange := p.sees("..")
	if p.at = heading; isRange {
		loop.Range = &Range{Reverse: p.takes("reverse"), From: p.expression("..")}
		p.at++
		if loop.Range.To = p.expression("loop", "by"); p.takes("by") {
			loop.Range.Step = p.expression("loop")
		}
		own(pgtypes.Int4)
		return "FOR with integer loop variable"
	}
	p.at = variables
	loop.Targets = p.targets()
	p.expect("in")
	if loop.Rows = p.source("loop"); loop.Rows.Dynamic != nil {
		return "FOR over EXECUTE statement"
	}
	return "FOR over SELECT rows"
}
