package plpgsql

import (
	"fmt"
	"slices"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/bind"
)

// statements reads up to the word that ends their list.
func (p *parser) statements() (list []Statement) {
	if p.nesting++; p.nesting > maxNesting {
		fail(codes.StatementTooComplex, "statements are nested more than %d deep", maxNesting)
	}
	for p.seesAssignment() || !p.sees("end", "else", "elsif", "elseif", "when", "exception") {
		if p.takes("null") {
			p.expect(";")
			continue
		}
		label := p.label()
		statement := Statement{Line: p.peek().line}
		statement.Name, statement.Action = p.statement(label)
		p.expect(";")
		list = append(list, statement)
	}
	p.nesting--
	return list
}

func (p *parser) seesAssignment() bool {
	_, length := p.dotted()
	return length > 0 && slices.Contains([]string{":=", "=", "["}, p.ahead(length).word)
}

func (p *parser) statement(label string) (name string, _ Action) {
	switch {
	case p.sees("declare", "begin"):
		return "statement block", p.block(label)
	case p.sees("loop", "while", "for", "foreach"):
		return p.loop(label)
	case label != "", p.sees(";"), p.atEnd():
		p.unexpected("syntax error")
	case p.seesAssignment():
		return "assignment", p.assignment()
	}
	word := p.next().word
	switch name = strings.ToUpper(word); word {
	case "if":
		return name, p.conditional()
	case "case":
		return name, p.choice()
	case "exit", "continue":
		return name, p.exit(name)
	case "return":
		return p.returning()
	case "raise":
		return name, p.raise()
	case "assert":
		assert := &Assert{Condition: p.expression(";", ",")}
		if p.takes(",") {
			assert.Message = p.expression(";")
		}
		return name, assert
	case "perform":
		text := "SELECT " + p.textUntil(";")
		return name, &Run{Source: Source{Query: p.sql(text, text)}, Perform: true}
	case "execute":
		return name, p.execute()
	case "get":
		return p.diagnostics()
	case "open":
		return name, p.open()
	case "fetch", "move":
		return name, p.fetch(word == "move")
	case "close":
		return name, &Close{Cursor: p.cursorVariable()}
	case "commit", "rollback":
		end := &EndTransaction{Commit: word == "commit"}
		if p.takes("and") {
			end.Chain = !p.takes("no")
			p.expect("chain")
		}
		return name, end
	case "call", "do":
	default:
		name = "SQL statement"
	}
	p.at--
	return name, p.plainSQL()
}

func (p *parser) assignment() *Assign {
	start, assign := p.at, &Assign{}
	assign.Target, assign.Path = p.targetWithPath()
	subscripted := p.sees("[")
	if subscripted {
		p.textUntil(":=", "=")
	}
	target := p.text(start, p.at)
	p.at++
	if value := p.textUntil(";"); !subscripted {
		assign.Value = p.expressionOf(value)
	} else {
		assign.Value = p.expressionOf(target + "\n, " + value)
		bind.AssignToElement(assign.Value.Statement.Node.GetSelectStmt())
	}
	assign.Value.Text = p.text(start, p.at)
	return assign
}

func (p *parser) conditional() *Choice {
	choice := &Choice{}
	for more := true; more; more = p.takes("elsif", "elseif") {
		condition := p.expression("then")
		p.at++
		choice.Branches = append(choice.Branches, Branch{condition, p.statements()})
	}
	if p.takes("else") {
		choice.Branches = append(choice.Branches, Branch{Body: p.statements()})
	}
	p.expect("end", "if")
	return choice
}

func (p *parser) choice() *Choice {
	defer func(outer *Scope) { p.scope = outer }(p.scope)
	choice := &Choice{}
	if !p.sees("when") {
		choice.Operand = p.expression("when")
		choice.Holder = p.declare(fmt.Sprint("operand of case ", p.at), pgtypes.Type{})
	}
	for p.takes("when") {
		condition := p.textUntil("then")
		if p.at++; choice.Holder != nil {
			condition = `"` + choice.Holder.Name + `" IN (` + condition + "\n)"
		}
		choice.Branches = append(choice.Branches, Branch{p.expressionOf(condition), p.statements()})
	}
	if choice.MustMatch = !p.takes("else"); !choice.MustMatch {
		choice.Branches = append(choice.Branches, Branch{Body: p.statements()})
	}
	p.expect("end", "case")
	return choice
}

func (p *parser) exit(verb string) *Exit {
	exit := &Exit{Continue: verb == "CONTINUE"}
	if !p.sees("when", ";") {
		exit.Label = p.name()
	}
	switch left := p.scope.enclosing(exit.Label); {
	case left == nil && exit.Label != "":
		fail(codes.Syntax, `there is no label "%s" attached to any block or loop enclosing this statement`, exit.Label)
	case left == nil && exit.Continue:
		fail(codes.Syntax, "CONTINUE cannot be used outside a loop")
	case left == nil:
		fail(codes.Syntax, "EXIT cannot be used outside a loop, unless it has a label")
	case exit.Continue && !left.isLoop:
		fail(codes.Syntax, `block label "%s" cannot be used in CONTINUE`, exit.Label)
	}
	if p.takes("when") {
		exit.When = p.expression(";")
	}
	return exit
}

func (p *parser) returning() (name string, _ *Return) {
	name, ret := "RETURN", &Return{}
	if hidden, _ := p.scope.Find([]string{p.peek().word}); hidden == nil && p.sees("next", "query") {
		if name += " " + strings.ToUpper(p.peek().word); !p.ReturnsSet {
			fail(codes.DatatypeMismatch, "cannot use %s in a non-SETOF function", name)
		}
		if ret.Next = p.next().word == "next"; !ret.Next {
			ret.Rows = p.source(";")
			return name, ret
		}
	}
	bare := p.sees(";")
	switch {
	case p.IsProcedure && !bare:
		fail(codes.Syntax, "RETURN cannot have a parameter in a procedure")
	case p.ReturnsSet && !ret.Next && !bare:
		fail(codes.DatatypeMismatch, "RETURN cannot have a parameter in function returning set")
	case p.HasOutput && !bare:
		fail(codes.DatatypeMismatch, "%s cannot have a parameter in function with OUT parameters", name)
	case p.ReturnsVoid && !ret.Next && !bare:
		fail(codes.DatatypeMismatch, "RETURN cannot have a parameter in function returning void")
	case !bare, !p.HasOutput && (ret.Next || !p.ReturnsSet && !p.ReturnsVoid):
		ret.Value = p.expression(";")
	}
	return name, ret
}

// source reads a query, or EXECUTE with its USING.
func (p *parser) source(end string) *Source {
	if !p.takes("execute") {
		return &Source{Query: p.query(end)}
	}
	source := &Source{Dynamic: p.expression(end, "using")}
	if p.takes("using") {
		source.Using = p.expressions(end)
	}
	return source
}

func (p *parser) execute() *Run {
	run := &Run{Source: Source{Dynamic: p.expression(";", "into", "using")}}
	for {
		switch {
		case run.Into == nil && p.takes("into"):
			run.Strict, run.Into = p.takes("strict"), p.targets()
		case run.Using == nil && p.takes("using"):
			run.Using = p.expressions(";", "into")
		default:
			return run
		}
	}
}

// plainSQL reads a statement of SQL, and takes its INTO clause out.
func (p *parser) plainSQL() *Run {
	run, first, start, text := &Run{}, p.peek().word, p.at, ""
	// The body of a routine in standard SQL has semicolons between its BEGIN and END.
	for depth, blocks := 0, 0; depth > 0 || blocks > 0 || !p.sees(";"); {
		previous := p.tokens[p.at-1].word
		switch word := p.next().word; {
		case word == "(":
			depth++
		case word == ")":
			depth--
		case word == "atomic" && previous == "begin", word == "case" && blocks > 0:
			blocks++
		case word == "end" && blocks > 0:
			blocks--
		case word != "into" || previous == "insert" || previous == "merge" || first == "import":
		case run.Into != nil:
			p.unexpected("INTO specified more than once")
		default:
			text = p.body[p.tokens[start].start:p.tokens[p.at-1].start]
			run.Strict, run.Into = p.takes("strict"), p.targets()
			start = p.at
		}
	}
	text = strings.TrimSpace(text + p.text(start, p.at))
	run.Query = p.sql(text, text)
	return run
}

var (
	raiseLevels  = []string{"debug", "log", "info", "notice", "warning", "exception"}
	raiseOptions = []string{"errcode", "message", "detail", "hint", "column", "constraint", "datatype", "table", "schema"}
)

func (p *parser) raise() *Raise {
	raise := &Raise{Level: "exception"}
	if p.sees(";") {
		return raise
	}
	if p.sees(raiseLevels...) {
		raise.Level = p.next().word
	}
	switch {
	case p.peek().kind == pg.Token_SCONST:
		if raise.Format = new(p.stringLiteral()); p.takes(",") {
			raise.Arguments = p.expressions(";", "using")
		}
		if wanted := strings.Count(strings.ReplaceAll(*raise.Format, "%%", ""), "%"); wanted > len(raise.Arguments) {
			fail(codes.Syntax, "too few parameters specified for RAISE")
		} else if wanted < len(raise.Arguments) {
			fail(codes.Syntax, "too many parameters specified for RAISE")
		}
	case !p.sees("using"):
		written, named := p.condition()
		raise.Condition, raise.Code = written, named[0]
	}
	for more := p.takes("using"); more; more = p.takes(",") {
		if !p.sees(raiseOptions...) {
			p.unexpected("unrecognized RAISE statement option")
		}
		name := p.next().word
		if !p.takes(":=") {
			p.expect("=")
		}
		raise.Options = append(raise.Options, RaiseOption{name, p.expression(";", ",")})
	}
	return raise
}

var stackedItems = strings.Fields(`returned_sqlstate message_text pg_exception_detail pg_exception_hint pg_exception_context
	column_name constraint_name pg_datatype_name table_name schema_name`)

func (p *parser) diagnostics() (name string, _ *Diagnostics) {
	name, get := "GET DIAGNOSTICS", &Diagnostics{Stacked: p.takes("stacked")}
	area := "CURRENT"
	if get.Stacked {
		name, area = "GET STACKED DIAGNOSTICS", "STACKED"
	} else {
		p.takes("current")
	}
	p.expect("diagnostics")
	for more := true; more; more = p.takes(",") {
		target := p.target()
		if target.Field == "" {
			p.function.Scalars = append(p.function.Scalars, target.Variable)
		}
		if get.Targets = append(get.Targets, target); !p.takes(":=") {
			p.expect("=")
		}
		switch {
		case p.sees("pg_context"):
		case !p.sees("row_count") && !p.sees(stackedItems...):
			p.unexpected("unrecognized GET DIAGNOSTICS item")
		case p.sees("row_count") == get.Stacked:
			fail(codes.Syntax, "diagnostics item %s is not allowed in GET %s DIAGNOSTICS", strings.ToUpper(p.peek().word), area)
		}
		get.Items = append(get.Items, p.next().word)
	}
	return name, get
}
