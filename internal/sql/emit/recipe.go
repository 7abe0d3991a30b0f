package emit

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// A site's number means nothing outside its statement, so an index that needs Go holds a recipe instead:
// the computation itself, as JSON. Database files hold recipes, so their form can only be added to.
type recipe struct {
	Expr ingredient
	Args []Input
	Step string `json:",omitempty"`
}

// ingredient is a node of an expression.
type ingredient struct {
	Op   string
	Type pgtypes.Type
	// Text is a constant's canonical text, a function's signature or a comparison.
	Text string `json:",omitempty"`
	// N is an argument's position, or a flag of the node.
	N    int          `json:",omitempty"`
	Args []ingredient `json:",omitempty"`
}

// recipeUse says when calls of Go are spelled as recipes.
type recipeUse uint8

const (
	recipesNever recipeUse = iota
	// recipesIfPossible makes a query spell an expression as an index on it does, so that SQLite sees the match.
	recipesIfPossible
	recipesAlways
)

// IndexExpr spells a key or the predicate of a SQLite index. Keys are equal exactly when their values are.
// columns match stored.
func IndexExpr(e plan.Expr, columns []*plan.Column, stored []StoredColumn, backend Backend) (string, error) {
	p := newPrinter(&sqliteDialect, backend)
	p.recipes, p.frame = recipesAlways, &eval.Frame{Ctx: context.Background(), Env: pgtypes.Canonical}
	for i, column := range columns {
		p.bound[column] = storedValue(column.T, stored[i], stored[i].Name)
	}
	v := p.expr(e)
	var sql string
	if pgtypes.Ordered(v.t) {
		sql = p.key(forEquality, v)
	} else {
		sql = p.settle(v).sql
	}
	if len(p.out.Sites) > 0 {
		p.refuse("this expression in an index")
	}
	return sql, p.err
}

// noteIndexes turns recipes on if one of a table's indexes may hold any.
func (p *printer) noteIndexes(table *catalog.Relation) {
	if !p.hostsGo {
		return
	}
	computed := func(key catalog.IndexKey) bool {
		at := table.IndexOfNum(key.Column)
		return at < 0 || table.Columns[at].Loose || !p.isOwnKey(native(table.Columns[at].Type, ""))
	}
	for _, index := range table.Indexes {
		if index.Where != "" || slices.ContainsFunc(index.Keys, computed) {
			p.recipes = recipesIfPossible
		}
	}
}

// recipeCall spells a computation as a recipe, or returns "".
func (p *printer) recipeCall(d *deferred, last *step) string {
	if p.recipes == recipesNever || last != nil && last.name == "" {
		return ""
	}
	expr, possible := describe(d.expr, d.columns)
	if !possible {
		return ""
	}
	r := recipe{Expr: expr, Args: d.inputs()}
	if last != nil {
		r.Step = last.name
	}
	text, _ := json.Marshal(r) // strings and numbers always marshal
	return call(RecipeFunction, append([]string{p.literal(pgtypes.Text, pgtypes.TextValue(string(text)))}, d.sql()...)...)
}

func flag(set bool) int {
	if set {
		return 1
	}
	return 0
}

func describe(e plan.Expr, args []*plan.Column) (node ingredient, possible bool) {
	node.Type = e.Type()
	switch e := e.(type) {
	case *plan.Column:
		node.Op, node.N = "arg", slices.Index(args, e)
	case *plan.Const:
		if node.Op = "null"; !e.Value.IsNull() && pgtypes.Supported(e.T) {
			node.Op, node.Text = "const", pgtypes.Format(pgtypes.Canonical, e.T, e.Value)
		}
		return node, pgtypes.Supported(e.T)
	case *plan.Call:
		if e.Proc.Volatility == pgsig.Volatile || e.Proc.UserDefined || pgsig.BySignature(e.Proc.Signature) == nil {
			return node, false
		}
		node.Op, node.Text, node.N = "call", e.Proc.Signature, flag(e.ASCII)
	case *plan.Cast:
		if e.Domains != nil {
			return node, false
		}
		node.Op, node.N = "cast", flag(e.Explicit)+2*flag(e.Comparing)
	case *plan.Compare:
		node.Op, node.Text = "compare", string(e.Op)
	case *plan.Collate:
		return describe(e.Arg, args)
	case *plan.Coalesce:
		node.Op = "coalesce"
	case *plan.NullIf:
		node.Op = "nullif"
	case *plan.MinMax:
		node.Op, node.N = "minmax", flag(e.Greatest)
	case *plan.Array:
		node.Op = "array"
	case *plan.Logic:
		node.Op, node.N = "logic", flag(e.Or)
	case *plan.Not:
		node.Op = "not"
	case *plan.IsNull:
		node.Op, node.N = "isnull", flag(e.Negate)
	case *plan.Case:
		node.Op = "case"
	case *plan.In:
		node.Op = "in"
	case *plan.AnyOf: // The types of its own two columns, and its test of them, come before its operands.
		test, possible := describe(e.Test, []*plan.Column{e.Operand, e.Elem})
		if !possible {
			return node, false
		}
		node.Op, node.N, node.Args = "any", flag(e.All), []ingredient{{Op: "null", Type: e.Operand.T}, {Op: "null", Type: e.Elem.T}, test}
	case *plan.Subscript:
		if node.Op = "subscript"; e.Slice {
			return node, false
		}
	default:
		return node, false
	}
	for _, operand := range plan.Operands(e) {
		arg, possible := describe(operand, args)
		if !possible {
			return node, false
		}
		node.Args = append(node.Args, arg)
	}
	return node, true
}

// ParseRecipe returns the site that the first argument of RecipeFunction describes.
func ParseRecipe(text string) (*Site, error) {
	var r recipe
	if err := json.Unmarshal([]byte(text), &r); err != nil {
		return nil, fmt.Errorf("reading an index expression: %w", err)
	}
	args := each(r.Args, func(arg Input) *plan.Column { return &plan.Column{T: arg.Type} })
	e, err := r.Expr.build(args)
	if err != nil {
		return nil, err
	}
	site := &Site{Args: r.Args, Result: e.Type()}
	if site.Scalar, err = eval.Compile(e, args); err != nil {
		return nil, err
	}
	if last := map[string]*step{stepEqualityKey: keyStep(forEquality, e.Type()), stepTrimZeros: trimZerosStep()}[r.Step]; last != nil {
		site.Result, site.Scalar = last.result, last.after(site.Scalar)
	}
	return site, nil
}

func (node ingredient) build(args []*plan.Column) (e plan.Expr, err error) {
	operands := make([]plan.Expr, len(node.Args))
	var own []*plan.Column
	for i, arg := range node.Args {
		visible := args
		if node.Op == "any" && i == 2 {
			own = []*plan.Column{{T: operands[0].Type()}, {T: operands[1].Type()}}
			visible = own
		}
		if operands[i], err = arg.build(visible); err != nil {
			return nil, err
		}
	}
	switch op, arity := node.Op, len(operands); {
	case op == "arg" && node.N >= 0 && node.N < len(args):
		return args[node.N], nil
	case op == "null":
		return &plan.Const{T: node.Type}, nil
	case op == "const":
		v, err := pgtypes.Parse(pgtypes.Canonical, node.Type, node.Text)
		return &plan.Const{Value: v, T: node.Type}, err
	case op == "call" && pgsig.BySignature(node.Text) != nil:
		return &plan.Call{Proc: pgsig.BySignature(node.Text), Args: operands, T: node.Type, ASCII: node.N == 1}, nil
	case op == "cast" && arity == 1:
		return &plan.Cast{Arg: operands[0], T: node.Type, Explicit: node.N == 1, Comparing: node.N == 2}, nil
	case op == "compare" && arity == 2:
		return &plan.Compare{Op: plan.CompareOp(node.Text), Left: operands[0], Right: operands[1]}, nil
	case op == "coalesce":
		return &plan.Coalesce{Args: operands, T: node.Type}, nil
	case op == "nullif" && arity == 2:
		return &plan.NullIf{Left: operands[0], Right: operands[1]}, nil
	case op == "minmax":
		return &plan.MinMax{Greatest: node.N == 1, Args: operands, T: node.Type}, nil
	case op == "array":
		return &plan.Array{Elems: operands, T: node.Type}, nil
	case op == "logic":
		return &plan.Logic{Or: node.N == 1, Args: operands}, nil
	case op == "not" && arity == 1:
		return &plan.Not{Arg: operands[0]}, nil
	case op == "isnull" && arity == 1:
		return &plan.IsNull{Arg: operands[0], Negate: node.N == 1}, nil
	case op == "case" && arity%2 == 1:
		branches := &plan.Case{Else: operands[arity-1], T: node.Type}
		for pair := range slices.Chunk(operands[:arity-1], 2) {
			branches.Whens = append(branches.Whens, plan.When{Cond: pair[0], Then: pair[1]})
		}
		return branches, nil
	case op == "in" && arity > 1:
		return &plan.In{Arg: operands[0], List: operands[1:]}, nil
	case op == "any" && arity == 5:
		return &plan.AnyOf{All: node.N == 1, Operand: own[0], Elem: own[1], Test: operands[2], Left: operands[3], Array: operands[4]}, nil
	case op == "subscript" && arity > 1:
		bounds := each(operands[1:], func(index plan.Expr) plan.Bounds { return plan.Bounds{Upper: index} })
		return &plan.Subscript{Arg: operands[0], Bounds: bounds, T: node.Type}, nil
	}
	return nil, fmt.Errorf("an index expression holds %q, which this version cannot compute", node.Op+" "+node.Text)
}
