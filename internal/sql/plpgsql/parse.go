package plpgsql

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/bind"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
)

// maxNesting bounds statements within statements, which are read and run by recursion.
const maxNesting = 500

// Signature is what the reading of a body depends on.
type Signature struct {
	Name string
	// Parameters are the names of all of them, which may be empty.
	Parameters []string
	// Implicit are a trigger function's variables.
	Implicit                           []pgtypes.Field
	ReturnsSet, ReturnsVoid, HasOutput bool
	IsProcedure                        bool
}

type parser struct {
	Signature
	body     string
	tokens   []token
	at       int
	nesting  int
	scope    *Scope
	function *Function
}

// Parse reads a body.
func Parse(body string, signature Signature) (_ *Function, err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case failure:
			err = r.err
		default:
			panic(r)
		}
	}()
	p := &parser{Signature: signature, body: body, tokens: must(scan(body)), function: &Function{}}
	p.scope, p.function.Variables = ParameterScope(signature.Name, signature.Parameters)
	p.function.Found = p.declare("found", pgtypes.Bool)
	for _, field := range signature.Implicit {
		p.declare(field.Name, field.Type)
	}
	for p.takes("#") {
		p.option()
	}
	p.function.Body = p.block(p.label())
	if p.takes(";"); !p.atEnd() {
		p.unexpected("syntax error")
	}
	return p.function, nil
}

// ParameterScope makes a routine's parameters into variables, which go by their names and by their numbers.
func ParameterScope(routine string, parameters []string) (scope *Scope, variables []*Variable) {
	scope = scope.Labelled(routine)
	for i, name := range parameters {
		number := "$" + strconv.Itoa(i+1)
		variable := &Variable{Name: cmp.Or(name, number), Slot: i}
		variables, scope = append(variables, variable), scope.With(number, variable).With(variable.Name, variable)
	}
	return scope, variables
}

func (p *parser) option() {
	switch {
	case p.takes("variable_conflict"):
		conflict, known := Conflicts[p.peek().word]
		if !known {
			p.unexpected("syntax error")
		}
		p.function.Conflict = &conflict
		p.at++
	case p.takes("print_strict_params"):
		if !p.takes("on", "off") {
			p.unexpected("unrecognized print_strict_params option")
		}
	default:
		p.expect("option", "dump")
	}
}

// Conflicts are the values of variable_conflict.
var Conflicts = map[string]bind.Conflict{"error": bind.RefuseConflict, "use_variable": bind.UseVariable, "use_column": bind.UseColumn}

// newVariable makes a variable that is not visible yet.
func (p *parser) newVariable(name string, t pgtypes.Type) *Variable {
	variable := &Variable{Name: name, Slot: len(p.function.Variables), Type: TypeRef{Fixed: t}, Line: p.peek().line}
	p.function.Variables = append(p.function.Variables, variable)
	return variable
}

func (p *parser) declare(name string, t pgtypes.Type) *Variable {
	variable := p.newVariable(name, t)
	p.scope = p.scope.With(name, variable)
	return variable
}

func (p *parser) label() (label string) {
	if p.takes("<<") {
		label = p.name()
		p.expect(">>")
	}
	return label
}

func (p *parser) endLabel(label string) {
	switch end := p.peek().name; {
	case end == "":
	case label == "":
		fail(codes.Syntax, `end label "%s" specified for unlabeled block`, end)
	case end != label:
		fail(codes.Syntax, `end label "%s" differs from block's label "%s"`, end, label)
	default:
		p.at++
	}
}

func (p *parser) block(label string) *Block {
	defer func(outer *Scope) { p.scope = outer }(p.scope)
	p.scope = p.scope.Labelled(label)
	block := &Block{Label: label}
	for declaring := false; !p.takes("begin"); {
		if p.takes("declare") {
			declaring = true
		} else if !declaring {
			p.unexpected("syntax error")
		} else if variable := p.declaration(); variable != nil {
			block.Declared = append(block.Declared, variable)
		}
	}
	if block.Body = p.statements(); p.takes("exception") {
		block.State, block.Message = p.declare("sqlstate", pgtypes.Text), p.declare("sqlerrm", pgtypes.Text)
		block.State.Constant, block.Message.Constant = true, true
		for p.expect("when"); ; {
			if block.Handlers = append(block.Handlers, p.handler()); !p.takes("when") {
				break
			}
		}
	}
	p.expect("end")
	p.endLabel(label)
	return block
}

func (p *parser) handler() (handler Handler) {
	for more := true; more; more = p.takes("or") {
		if p.takes("others") {
			handler.Codes = append(handler.Codes, "")
		} else {
			_, named := p.condition()
			handler.Codes = append(handler.Codes, named...)
		}
	}
	p.expect("then")
	handler.Body = p.statements()
	return handler
}

// condition reads the name of an error, or SQLSTATE and its code.
func (p *parser) condition() (written string, named []codes.Code) {
	if p.takes("sqlstate") {
		if written = p.stringLiteral(); !pgerr.IsCode(written) {
			fail(codes.Syntax, `invalid SQLSTATE code at or near "'%s'"`, written)
		}
		return written, []codes.Code{codes.Code(written)}
	}
	written = p.name()
	return written, must(pgerr.Condition(written))
}

// declaration returns nil for an alias.
func (p *parser) declaration() *Variable {
	if twin, _ := p.scope.local(p.peek().name); twin != nil {
		p.unexpected("duplicate declaration")
	}
	name := p.name()
	if hidden, _ := p.scope.Find([]string{name}); hidden != nil {
		p.function.Shadowing = append(p.function.Shadowing, name)
	}
	if p.takes("alias") {
		p.expect("for")
		names, length := p.dotted()
		if length == 0 {
			p.unexpected("syntax error")
		}
		original, rest := p.scope.Find(names)
		if original == nil || len(rest) > 0 {
			fail(codes.UndefinedObject, `variable "%s" does not exist`, strings.Join(names, "."))
		}
		p.at += length
		p.expect(";")
		p.scope = p.scope.With(name, original)
		return nil
	}
	variable := p.newVariable(name, pgtypes.Type{})
	if p.sees("no", "scroll", "cursor") {
		variable.Type.Fixed, variable.Cursor = pgtypes.RefCursor, p.boundCursor(name)
	} else {
		p.typeAndDefault(variable)
	}
	p.expect(";")
	p.scope = p.scope.With(name, variable)
	return variable
}

func (p *parser) typeAndDefault(variable *Variable) {
	variable.Constant = p.takes("constant")
	variable.Type = p.typeRef(";", "collate", "not", "=", ":=", "default")
	if p.sees("collate") {
		panic(failure{pgerr.Unsupported("COLLATE on a variable")})
	}
	if variable.NotNull = p.takes("not"); variable.NotNull {
		p.expect("null")
	}
	if p.takes("=", ":=", "default") {
		variable.Default = p.expression(";")
	} else if variable.NotNull {
		fail(codes.NullValueNotAllowed, `variable "%s" must have a default value, since it's declared NOT NULL`, variable.Name)
	}
}

func (p *parser) typeRef(ends ...string) TypeRef {
	names, length := p.dotted()
	if length == 0 || p.ahead(length).word != "%" {
		cast := must(parse.Expr("NULL::" + p.textUntil(ends...))).GetTypeCast()
		if cast.GetArg().GetAConst() == nil {
			p.unexpected("invalid type name")
		}
		return TypeRef{Name: cast.TypeName}
	}
	if p.at += length + 1; p.takes("rowtype") {
		return TypeRef{RowOf: names}
	}
	p.expect("type")
	if like, rest := p.scope.Find(names); like != nil && len(rest) < 2 {
		return TypeRef{Like: &Target{like, strings.Join(rest, "")}}
	}
	return TypeRef{Column: names}
}

// target reads a variable or a field that is to be assigned to.
func (p *parser) target() Target {
	target, path := p.targetWithPath()
	if len(path) > 0 {
		p.unexpected("syntax error")
	}
	return target
}

func (p *parser) targetWithPath() (target Target, path []string) {
	names, length := p.dotted()
	if length == 0 {
		p.unexpected("syntax error")
	}
	switch target.Variable, path = p.scope.Find(names); {
	case target.Variable == nil:
		fail(codes.Syntax, `"%s" is not a known variable`, strings.Join(names, "."))
	case target.Constant:
		fail(codes.ErrorInAssignment, `variable "%s" is declared CONSTANT`, target.Name)
	case len(path) > 0:
		target.Field, path = path[0], path[1:]
	}
	p.at += length
	return target, path
}

func (p *parser) targets() (targets []Target) {
	for more := true; more; more = p.takes(",") {
		targets = append(targets, p.target())
	}
	return targets
}
