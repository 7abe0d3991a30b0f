package deparse

import (
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// Stored prints stored expressions, separated by commas, over a table that may be nil, as pg_get_expr does.
func (p Printer) Stored(text string, table *catalog.Relation) (string, error) {
	if table != nil && hasPolicyCondition(p.Catalog.Protection(table.OID), text) {
		return p.StoredPolicy(text, table)
	}
	nodes, err := parse.Exprs(text)
	if err != nil {
		return "", withoutPosition(err)
	}
	printed := make([]string, len(nodes))
	for i, node := range nodes {
		bound, err := bindNode(p.Catalog, node, table, pgtypes.Type{})
		if err != nil {
			return "", err
		}
		printed[i] = p.Expr(bound)
	}
	return strings.Join(printed, ", "), nil
}

// View is pg_get_viewdef.
func (p Printer) View(view *catalog.Relation) (string, error) {
	stmt, err := BindView(p.Catalog, view)
	if err != nil {
		return "", err
	}
	text, err := p.Query(stmt.Query, view)
	return text + ";", err
}

func columnList(table *catalog.Relation, nums []int16) string {
	names := make([]string, len(nums))
	for i, num := range nums {
		names[i] = table.Column(num).Name
	}
	return "(" + quoteAll(names) + ")"
}

// IndexColumn prints one of an index's keys or included columns, counted from zero. It is empty past the last.
func (p Printer) IndexColumn(table *catalog.Relation, index *catalog.Index, at int) (string, error) {
	switch {
	case at < 0 || at >= len(index.Keys)+len(index.Include):
		return "", nil
	case at >= len(index.Keys):
		return pgtypes.QuoteIdent(table.Column(index.Include[at-len(index.Keys)]).Name), nil
	case index.Keys[at].Column != 0:
		return pgtypes.QuoteIdent(table.Column(index.Keys[at].Column).Name), nil
	}
	bound, err := BindExpr(p.Catalog, index.Keys[at].Expr, table, pgtypes.Type{})
	if err != nil {
		return "", err
	}
	if looksLikeCall(bound.Expr) {
		return p.Expr(bound), nil
	}
	return "(" + p.Expr(bound) + ")", nil
}

func looksLikeCall(e plan.Expr) bool {
	switch e := e.(type) {
	case *plan.Call:
		return e.Operator == ""
	case *plan.Coalesce, *plan.NullIf, *plan.MinMax:
		return true
	}
	return false
}

func (p Printer) indexKeys(table *catalog.Relation, index *catalog.Index) ([]string, error) {
	keys := make([]string, len(index.Keys))
	for i, key := range index.Keys {
		text, err := p.IndexColumn(table, index, i)
		if err != nil {
			return nil, err
		}
		keys[i] = text + choose(key.Collation != "", " COLLATE "+pgtypes.QuoteIdent(key.Collation), "") +
			choose(key.OpClass != "", " "+p.opClass(key.OpClass), "") + direction(key.Descending, key.NullsFirst)
	}
	return keys, nil
}

// Index is pg_get_indexdef.
func (p Printer) Index(table *catalog.Relation, index *catalog.Index) (string, error) {
	keys, err := p.indexKeys(table, index)
	if err != nil {
		return "", err
	}
	text := choose(index.Unique, "CREATE UNIQUE INDEX ", "CREATE INDEX ") + pgtypes.QuoteIdent(index.Name) +
		" ON " + choose(table.PartitionBy != nil, "ONLY ", "") + choose(p.Pretty, p.Relation(table.Schema, table.Name), Qualified(table.Schema, table.Name)) +
		" USING " + index.Method + " (" + strings.Join(keys, ", ") + ")" + included(table, index) + nullsClause(index)
	if len(index.Options) > 0 {
		text += " WITH (" + optionList(index.Options) + ")"
	}
	if index.Where == "" {
		return text, nil
	}
	predicate, err := p.Stored(index.Where, table)
	return text + " WHERE " + predicate, err
}

func (p Printer) opClass(name string) string {
	for class := range p.Catalog.OpClasses() {
		if class.Name == name && !slices.Contains(p.SearchPath, class.Schema) {
			return Qualified(class.Schema, name)
		}
	}
	return name
}

func (p Printer) exclusion(table *catalog.Relation, index *catalog.Index) (string, error) {
	keys, err := p.indexKeys(table, index)
	if err != nil {
		return "", err
	}
	for i, key := range index.Keys {
		keys[i] += " WITH " + key.Excludes
	}
	text := "EXCLUDE USING " + index.Method + " (" + strings.Join(keys, ", ") + ")" + included(table, index) +
		choose(len(index.Options) > 0, " WITH ("+optionList(index.Options)+")", "")
	if index.Where == "" {
		return text, nil
	}
	predicate, err := p.Stored(index.Where, table)
	return text + " WHERE (" + predicate + ")", err
}

func included(table *catalog.Relation, index *catalog.Index) string {
	return choose(len(index.Include) > 0, " INCLUDE "+columnList(table, index.Include), "")
}

func nullsClause(index *catalog.Index) string {
	return choose(index.NullsNotDistinct, " NULLS NOT DISTINCT", "")
}

func optionList(options []string) string {
	printed := make([]string, len(options))
	for i, option := range options {
		name, value, _ := strings.Cut(option, "=")
		printed[i] = name + "=" + choose(pgtypes.QuoteIdent(value) == value, value, pgtypes.QuoteLiteral(value))
	}
	return strings.Join(printed, ", ")
}

// ActionNames spells the referential actions.
var ActionNames = map[catalog.Action]string{
	catalog.NoAction: "NO ACTION", catalog.Restrict: "RESTRICT", catalog.Cascade: "CASCADE",
	catalog.SetNull: "SET NULL", catalog.SetDefault: "SET DEFAULT",
}

// ConstraintDef is pg_get_constraintdef.
func (p Printer) ConstraintDef(table *catalog.Relation, c *catalog.Constraint) (string, error) {
	var text string
	switch c.Kind {
	case catalog.Check:
		condition, err := p.Stored(c.Check, table)
		if err != nil {
			return "", err
		}
		text = "CHECK (" + condition + ")" + choose(c.NoInherit, " NO INHERIT", "")
	case catalog.ForeignKey:
		parent := p.Catalog.Relation(c.RefTable)
		text = "FOREIGN KEY " + columnList(table, c.Columns) + " REFERENCES " + p.Relation(parent.Schema, parent.Name) +
			columnList(parent, c.RefColumns) + choose(c.MatchFull, " MATCH FULL", "") +
			choose(c.OnUpdate != catalog.NoAction, " ON UPDATE "+ActionNames[c.OnUpdate], "") +
			choose(c.OnDelete != catalog.NoAction, " ON DELETE "+ActionNames[c.OnDelete], "") +
			choose(c.DeleteSets != nil, " "+columnList(table, c.DeleteSets), "")
	case catalog.Exclusion:
		var err error
		if text, err = p.exclusion(table, table.Index(c.Index)); err != nil {
			return "", err
		}
	default:
		index := table.Index(c.Index)
		if index == nil {
			index = &catalog.Index{}
		}
		text = choose(c.Kind == catalog.PrimaryKey, "PRIMARY KEY", "UNIQUE"+nullsClause(index)) + " " + columnList(table, c.Columns) + included(table, index)
	}
	return text + choose(c.Deferrable, " DEFERRABLE", "") + choose(c.InitiallyDeferred, " INITIALLY DEFERRED", "") + choose(c.NotValid, " NOT VALID", ""), nil
}
