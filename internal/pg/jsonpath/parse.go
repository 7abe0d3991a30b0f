package jsonpath

import (
	"slices"
	"strconv"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/decimal"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgregex"
)

// Parse reads a path as the jsonpath type's input function does.
func Parse(text string) (*Path, error) {
	tokens, err := tokenize(text)
	if err != nil {
		return nil, err
	}
	if len(tokens) == 0 {
		return nil, pgerr.New(codes.InvalidTextRepresentation, `invalid input syntax for type jsonpath: "%s"`, text)
	}
	p := parser{tokens: tokens}
	path := &Path{strict: !p.accept("lax") && p.accept("strict")}
	path.root = p.expr(precOr)
	if p.require(len(p.tokens) == 0); p.err != nil {
		return nil, p.err
	}
	return path, nil
}

// parser keeps its first error, after which it sees no more tokens.
type parser struct {
	tokens []token
	// filters and subscripts count those that enclose the current token.
	filters, subscripts int
	err                 error
}

func (p *parser) fail(err error) {
	if err != nil && p.err == nil {
		p.tokens, p.err = nil, err
	}
}

func (p *parser) require(holds bool) {
	if !holds {
		p.fail(syntaxError("syntax error", p.peek().text))
	}
}

func (p *parser) peek() token {
	if len(p.tokens) == 0 {
		return token{}
	}
	return p.tokens[0]
}

// take reads the next token, which must be of one of those kinds.
func (p *parser) take(kinds ...tokenKind) token {
	t := p.peek()
	if p.require(slices.Contains(kinds, t.kind)); p.err == nil {
		p.tokens = p.tokens[1:]
	}
	return t
}

// at reports whether a symbol or keyword is next.
func (p *parser) at(text string) bool {
	t := p.peek()
	return (t.kind == tokenSymbol || t.kind == tokenWord) && strings.EqualFold(t.text, text)
}

func (p *parser) accept(text string) bool {
	found := p.at(text)
	if found {
		p.tokens = p.tokens[1:]
	}
	return found
}

func (p *parser) expect(text string) { p.require(p.accept(text)) }

// operand reads an expression that must be a predicate, or must not be one.
func (p *parser) operand(precedence int, predicate bool) *expr {
	e := p.expr(precedence)
	p.require(e.isPredicate() == predicate)
	return e
}

// expr reads an expression whose operators bind at least as tightly as loosest.
func (p *parser) expr(loosest int) *expr {
	left := p.unary()
	for {
		operator, precedence := op(p.peek().text), precCompare
		if p.peek().kind == tokenSymbol {
			precedence = binaryPrecedence[operator]
		} else if !p.at("starts") && !p.at("like_regex") {
			return left
		}
		if precedence < loosest {
			return left
		}
		logical := precedence <= precAnd
		p.require(left.isPredicate() == logical)
		switch {
		case p.accept("like_regex"):
			left = p.likeRegex(left)
		case p.accept("starts"):
			p.expect("with")
			left = &expr{op: opStartsWith, left: left, right: leaf(p.take(tokenString, tokenVariable))}
		default:
			p.take(tokenSymbol)
			left = &expr{op: operator, left: left, right: p.operand(precedence+1, logical)}
		}
	}
}

func leaf(t token) *expr {
	if t.kind == tokenVariable {
		return &expr{op: opVariable, text: t.text}
	}
	return &expr{op: opLiteral, text: quote(t.text)}
}

func (p *parser) unary() *expr {
	switch sign := op(p.peek().text); {
	case p.accept("+") || p.accept("-"):
		operand := p.operand(precSign, false)
		if !operand.isNumber() || len(operand.steps) > 0 {
			return &expr{op: sign, left: operand}
		}
		if sign == "-" {
			operand.text = decimal.MustParse(operand.text).Neg().String()
		}
		return operand
	case p.accept("!"):
		p.require(p.at("(") || p.at("exists"))
		return &expr{op: opNot, left: p.operand(precSign, true)}
	case p.accept("exists"):
		return &expr{op: opExists, left: p.parenthesized(false)}
	}
	e := p.primary()
	for p.at(".") || p.at("[") || p.at("?") {
		if e.op == opNot || e.op == opExists || e.op == opIsUnknown {
			// Postgres prints such a path in a form that cannot be read back, and values are held as text.
			p.fail(pgerr.Unsupported("a jsonpath accessor on the result of %q", e.op))
		}
		e.steps = append(e.steps, p.step())
	}
	return e
}

func (p *parser) parenthesized(predicate bool) *expr {
	p.expect("(")
	e := p.operand(precOr, predicate)
	p.expect(")")
	return e
}

func (p *parser) primary() *expr {
	switch t := p.peek(); {
	case p.accept("("):
		e := p.expr(precOr)
		if p.expect(")"); e.isPredicate() && p.accept("is") {
			p.expect("unknown")
			return &expr{op: opIsUnknown, left: e}
		}
		return e
	case p.accept("$"):
		return &expr{op: opRoot}
	case p.accept("@"):
		if p.filters == 0 {
			p.fail(pgerr.New(codes.Syntax, "@ is not allowed in root expressions"))
		}
		return &expr{op: opCurrent}
	case p.accept("last"):
		if p.subscripts == 0 {
			p.fail(pgerr.New(codes.Syntax, "LAST is allowed only in array subscripts"))
		}
		return &expr{op: opLast}
	case t.kind == tokenWord && (t.text == "true" || t.text == "false" || t.text == "null"):
		return &expr{op: opLiteral, text: p.take(tokenWord).text}
	case t.kind == tokenNumber:
		n, err := decimal.Parse(p.take(tokenNumber).text)
		p.fail(err)
		return &expr{op: opLiteral, text: n.String()}
	}
	return leaf(p.take(tokenString, tokenVariable))
}

var methods = []string{"abs", "ceiling", "datetime", "double", "floor", "keyvalue", "size", "type"}

func (p *parser) step() step {
	switch {
	case p.accept("["):
		return p.subscriptStep()
	case p.accept("?"):
		p.filters++
		defer func() { p.filters-- }()
		return step{kind: stepFilter, operand: p.parenthesized(true)}
	}
	switch p.expect("."); {
	case p.accept("*"):
		return step{kind: stepAnyKey}
	case p.accept("**"):
		return p.descendStep()
	}
	t := p.take(tokenWord, tokenString)
	s := step{kind: stepMethod, name: strings.ToLower(t.text)}
	if t.kind != tokenWord || !slices.Contains(methods, s.name) || !p.accept("(") {
		return step{kind: stepKey, name: t.text}
	}
	if s.name == "datetime" && !p.at(")") {
		s.operand = leaf(p.take(tokenString))
	}
	p.expect(")")
	return s
}

func (p *parser) subscriptStep() step {
	s := step{kind: stepAnyElement}
	if !p.accept("*") {
		s.kind = stepSubscripts
		p.subscripts++
		for more := true; more; more = p.accept(",") {
			sub := subscript{from: p.operand(precAdd, false)}
			if p.accept("to") {
				sub.to = p.operand(precAdd, false)
			}
			s.subscripts = append(s.subscripts, sub)
		}
		p.subscripts--
	}
	p.expect("]")
	return s
}

func (p *parser) descendStep() step {
	s := step{kind: stepDescend, maxLevel: lastLevel}
	if p.accept("{") {
		s.minLevel = p.level()
		if s.maxLevel = s.minLevel; p.accept("to") {
			s.maxLevel = p.level()
		}
		p.expect("}")
	}
	return s
}

func (p *parser) level() int {
	if p.accept("last") {
		return lastLevel
	}
	n, err := strconv.ParseInt(p.peek().text, 10, 32)
	p.require(err == nil)
	p.take(tokenNumber)
	return int(n)
}

func (p *parser) likeRegex(subject *expr) *expr {
	e := &expr{op: opLikeRegex, left: subject, text: p.take(tokenString).text}
	const known = "ismxq"
	var given string
	if p.accept("flag") {
		given = p.take(tokenString).text
	}
	if unknown := []rune(strings.TrimLeft(given, known)); len(unknown) > 0 {
		p.fail(pgerr.New(codes.Syntax, "invalid input syntax for type jsonpath").
			WithDetail(`Unrecognized flag character "%c" in LIKE_REGEX predicate.`, unknown[0]))
	}
	for _, letter := range known {
		if strings.ContainsRune(given, letter) {
			e.flags += string(letter)
		}
	}
	options, err := regexOptions(e.flags)
	p.fail(err)
	e.regex, err = pgregex.Compile(e.text, options)
	p.fail(err)
	return e
}

// regexOptions translates XQuery's flags, in which a dot matches a newline only on request.
func regexOptions(flags string) (options pgregex.Flags, err error) {
	has := func(letter string) bool { return strings.Contains(flags, letter) }
	mode := 'p'
	switch {
	case has("q"):
		mode = 'q'
	case has("x"):
		err = pgerr.New(codes.FeatureNotSupported, `XQuery "x" flag (expanded regular expressions) is not implemented`)
	case has("s") && has("m"):
		mode = 'w'
	case has("s"):
		mode = 's'
	case has("m"):
		mode = 'n'
	}
	if options, _ = options.With(mode); has("i") {
		options |= pgregex.IgnoreCase
	}
	return options, err
}
