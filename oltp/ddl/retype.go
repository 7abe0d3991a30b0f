package ddl

import (
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/bind"
	"github.com/yoda-proxy/yoda/internal/sql/deparse"
	"github.com/yoda-proxy/yoda/internal/sql/depend"
	"github.com/yoda-proxy/yoda/internal/sql/pgcatalog"
)

// retypeColumns runs all of a statement's ALTER COLUMN TYPE at once, since each USING reads the old row.
func (r *runner) retypeColumns(table *catalog.Relation, cmds []*pg.AlterTableCmd) error {
	before, graph := r.cat.Relation(table.OID), depend.Of(r.cat)
	var changed []int16
	for _, cmd := range cmds {
		column, err := findColumn(table, cmd.Name)
		if err != nil {
			return err
		}
		if slices.Contains(changed, column.Num) {
			return pgerr.New(codes.FeatureNotSupported, `cannot alter type of column "%s" twice`, column.Name)
		}
		changed = append(changed, column.Num)
		if err := r.retypeColumn(before, column, cmd.Def.GetColumnDef()); err != nil {
			return err
		}
		if err := r.checkRetypeUsers(graph, before, column); err != nil {
			return err
		}
		if err := r.retypeDefault(table, column); err != nil {
			return err
		}
	}
	r.put(table)
	if err := r.rebindIndexes(table); err != nil {
		return err
	}
	if err := r.rebindChecks(table, changed); err != nil {
		return err
	}
	r.put(table)
	return r.recheckForeignKeys(table, changed)
}

func (r *runner) retypeColumn(before *catalog.Relation, column *catalog.Column, def *pg.ColumnDef) error {
	target, err := r.binder().Type(def.TypeName)
	if err != nil {
		return err
	}
	if column.ExtraDimensions = extraDimensions(def.TypeName); column.Generated != "" && def.RawDefault != nil {
		return pgerr.New(codes.InvalidColumnDefinition, "cannot specify USING when altering type of generated column")
	}
	if err := r.checkColumnType(column.Name, target); err != nil {
		return err
	}
	if column.Collation, err = collationOf(def.CollClause.GetCollname(), target); err != nil {
		return err
	}
	old := column.Type
	column.Type, column.Storage = target, ""
	if def.RawDefault == nil && pgtypes.KeepsValues(old, target) && !target.HasDomain() {
		return nil
	}
	source := def.RawDefault
	if source == nil {
		source = pg.MakeColumnRefNode([]*pg.Node{pg.MakeStrNode(column.Name)}, -1)
	}
	if _, err := r.bindExpr(source, before, pgtypes.Type{}, bind.Transform); err != nil {
		return err
	}
	value, err := r.bindExpr(source, before, target, bind.Transform)
	switch {
	case pgerr.Is(err, codes.DatatypeMismatch) && def.RawDefault != nil:
		return pgerr.New(codes.DatatypeMismatch, `result of USING clause for column "%s" cannot be cast automatically to type %s`, column.Name, target).
			WithHint("You might need to add an explicit cast.")
	case pgerr.Is(err, codes.DatatypeMismatch):
		return pgerr.New(codes.DatatypeMismatch, `column "%s" cannot be cast automatically to type %s`, column.Name, target).
			WithHint(`You might need to specify "USING %s::%s".`, pgtypes.QuoteIdent(column.Name), r.names().Type(target))
	case err != nil:
		return err
	}
	return r.fillLater(column, value)
}

// checkRetypeUsers refuses to change a column that a view, a routine, a trigger or a generated column reads.
func (r *runner) checkRetypeUsers(graph *depend.Graph, table *catalog.Relation, column *catalog.Column) error {
	for _, edge := range graph.Dependents(depend.Column(table.OID, column.Num)) {
		user := edge.From
		switch {
		case user.Class == depend.RuleClass:
			return pgerr.New(codes.FeatureNotSupported, "cannot alter type of a column used by a view or rule").
				WithDetail(`%s depends on column "%s"`, depend.Describe(r.names(), user), column.Name)
		case user.Class == depend.RoutineClass:
			return pgerr.New(codes.FeatureNotSupported, "cannot alter type of a column used by a function or procedure").
				WithDetail(`%s depends on column "%s"`, depend.Describe(r.names(), user), column.Name)
		case user.Class == depend.PolicyClass:
			return pgerr.New(codes.FeatureNotSupported, "cannot alter type of a column used in a policy definition").
				WithDetail(`%s depends on column "%s"`, depend.Describe(r.names(), user), column.Name)
		case user.Class == depend.TriggerClass:
			return pgerr.New(codes.FeatureNotSupported, "cannot alter type of a column used in a trigger definition").
				WithDetail(`%s depends on column "%s"`, depend.Describe(r.names(), user), column.Name)
		case user.Class == depend.DefaultClass && user.Column != column.Num:
			return pgerr.New(codes.FeatureNotSupported, "cannot alter type of a column used by a generated column").
				WithDetail(`Column "%s" is used by generated column "%s".`, column.Name, table.Column(user.Column).Name)
		}
	}
	return nil
}

// retypeDefault converts what supplies a column's values, other than its rows, to its new type.
func (r *runner) retypeDefault(table *catalog.Relation, column *catalog.Column) error {
	if column.Identity != "" {
		if !column.Type.IsInteger() {
			return errIdentityType
		}
		sequence := r.names().OwnedSequence(table, column).Clone()
		retypeSequence(sequence.Sequence, column.Type.OID)
		r.put(sequence)
		return checkSequence(sequence.Sequence)
	}
	text, what := &column.Default, "default"
	if column.Generated != "" {
		text, what = &column.Generated, "generation expression"
	}
	if *text == "" {
		return nil
	}
	err := r.rebind(text, table, column.Type)
	if pgerr.Is(err, codes.DatatypeMismatch) {
		return pgerr.New(codes.DatatypeMismatch, `%s for column "%s" cannot be cast automatically to type %s`, what, column.Name, column.Type)
	}
	return err
}

// rebind restates a stored expression for the table's new types.
func (r *runner) rebind(text *string, table *catalog.Relation, target pgtypes.Type) error {
	bound, err := deparse.BindExpr(r.cat, *text, table, target)
	if err == nil {
		*text = r.printer().Expr(bound)
	}
	return err
}

func (r *runner) rebindIndexes(table *catalog.Relation) error {
	for _, index := range table.Indexes {
		if index.Where != "" {
			if err := r.rebind(&index.Where, table, pgtypes.Bool); err != nil {
				return err
			}
		}
		for i := range index.Keys {
			var err error
			if key := &index.Keys[i]; key.Column == 0 {
				err = r.rebind(&key.Expr, table, pgtypes.Type{})
			} else {
				_, err = pgcatalog.FindOpClass(r.cat, index.Method, key.OpClass, table.Column(key.Column).Type)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func overlaps(a, b []int16) bool {
	return slices.ContainsFunc(a, func(num int16) bool { return slices.Contains(b, num) })
}

func (r *runner) rebindChecks(table *catalog.Relation, changed []int16) error {
	for _, constraint := range table.Constraints {
		if constraint.Kind == catalog.ForeignKey || constraint.Kind != catalog.Exclusion && !overlaps(constraint.Columns, changed) {
			continue
		}
		if constraint.Kind == catalog.Check {
			if err := r.rebind(&constraint.Check, table, pgtypes.Bool); err != nil {
				return err
			}
		}
		r.validateLater(table, constraint)
	}
	return nil
}

func (r *runner) recheckForeignKeys(table *catalog.Relation, changed []int16) error {
	for _, child := range r.cat.Relations() {
		for _, key := range child.Constraints {
			from := key.Kind == catalog.ForeignKey && child.OID == table.OID && overlaps(key.Columns, changed)
			to := key.RefTable == table.OID && overlaps(key.RefColumns, changed)
			if !from && !to {
				continue
			}
			if err := checkForeignKeyColumns(child, r.cat.Relation(key.RefTable), key); err != nil {
				return err
			}
			r.validateLater(child, key)
		}
	}
	return nil
}
