package ddl

import (
	"cmp"
	"slices"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/internal/sql/routine"
)

// The bits of a trigger's timing in the parser's trees.
const timingBefore, timingInstead = 1 << 1, 1 << 6

func invalidTrigger(format string, args ...any) *pgerr.Error {
	return pgerr.New(codes.InvalidObjectDefinition, format, args...)
}

func (r *runner) createTrigger(stmt *pg.CreateTrigStmt) error {
	target, err := r.openWith(stmt.Relation, catalog.MayTrigger)
	if err != nil {
		return err
	}
	t := &catalog.Trigger{Name: stmt.Trigname, Timing: catalog.After, ForEachRow: stmt.Row, Fires: catalog.OnOrigin}
	switch stmt.Timing {
	case timingBefore:
		t.Timing = catalog.Before
	case timingInstead:
		t.Timing = catalog.InsteadOf
	}
	for _, event := range []catalog.Event{catalog.Insert, catalog.Delete, catalog.Update, catalog.Truncate} {
		if stmt.Events&catalog.EventBits[event] != 0 {
			t.Events = append(t.Events, event)
		}
	}
	if len(stmt.Args) > 0 {
		t.Arguments = parse.Names(stmt.Args)
	}
	for _, step := range []func(class, *catalog.Trigger, *pg.CreateTrigStmt) error{
		checkTriggerKind, readTransitions, r.readCondition, r.readTriggerFunction, readWatchedColumns, r.placeTrigger,
	} {
		if err := step(target, t, stmt); err != nil {
			return err
		}
	}
	return r.changeFamily(target.OID, descent{}, r.putting(target.Relation))
}

func checkTriggerKind(target class, t *catalog.Trigger, stmt *pg.CreateTrigStmt) error {
	instead, truncates := t.Timing == catalog.InsteadOf, slices.Contains(t.Events, catalog.Truncate)
	wrongKind := pgerr.New(codes.WrongObjectType, `"%s" is %s`, target.name(), withArticle(target.kind()))
	switch isView := target.kind() == pg.ObjectType_OBJECT_VIEW; {
	case !isView && target.kind() != pg.ObjectType_OBJECT_TABLE:
		return pgerr.New(codes.WrongObjectType, `relation "%s" cannot have triggers`, target.name()).
			WithDetail("This operation is not supported for %s.", plural(target.kind()))
	case !isView && instead:
		return wrongKind.WithDetail("Tables cannot have INSTEAD OF triggers.")
	case isView && !instead && t.ForEachRow:
		return wrongKind.WithDetail("Views cannot have row-level BEFORE or AFTER triggers.")
	case isView && truncates:
		return wrongKind.WithDetail("Views cannot have TRUNCATE triggers.")
	case truncates && t.ForEachRow:
		return pgerr.New(codes.FeatureNotSupported, "TRUNCATE FOR EACH ROW triggers are not supported")
	case instead && !t.ForEachRow:
		return pgerr.New(codes.FeatureNotSupported, "INSTEAD OF triggers must be FOR EACH ROW")
	case instead && stmt.WhenClause != nil:
		return pgerr.New(codes.FeatureNotSupported, "INSTEAD OF triggers cannot have WHEN conditions")
	case instead && stmt.Columns != nil:
		return pgerr.New(codes.FeatureNotSupported, "INSTEAD OF triggers cannot have column lists")
	case isView && stmt.TransitionRels != nil:
		return wrongKind.WithDetail("Triggers on views cannot have transition tables.")
	}
	return nil
}

func readTransitions(_ class, t *catalog.Trigger, stmt *pg.CreateTrigStmt) error {
	for _, node := range stmt.TransitionRels {
		transition := node.GetTriggerTransition()
		name, word, lacking, having := &t.OldTable, "OLD", catalog.Insert, "a DELETE or UPDATE"
		if transition.IsNew {
			name, word, lacking, having = &t.NewTable, "NEW", catalog.Delete, "an INSERT or UPDATE"
		}
		switch {
		case !transition.IsTable:
			return pgerr.Unsupported("ROW variable naming in the REFERENCING clause").WithHint("Use OLD TABLE or NEW TABLE for naming transition tables.")
		case t.Timing != catalog.After:
			return invalidTrigger("transition table name can only be specified for an AFTER trigger")
		case slices.Contains(t.Events, catalog.Truncate):
			return pgerr.New(codes.FeatureNotSupported, "TRUNCATE triggers with transition tables are not supported")
		case len(t.Events) > 1:
			return pgerr.New(codes.FeatureNotSupported, "transition tables cannot be specified for triggers with more than one event")
		case stmt.Columns != nil:
			return pgerr.New(codes.FeatureNotSupported, "transition tables cannot be specified for triggers with column lists")
		case t.Events[0] == lacking:
			return invalidTrigger("%s TABLE can only be specified for %s trigger", word, having)
		case *name != "":
			return invalidTrigger("%s TABLE cannot be specified multiple times", word)
		}
		if *name = transition.Name; t.OldTable == t.NewTable {
			return invalidTrigger("OLD TABLE name and NEW TABLE name cannot be the same")
		}
	}
	return nil
}

func (r *runner) readCondition(target class, t *catalog.Trigger, stmt *pg.CreateTrigStmt) error {
	if stmt.WhenClause == nil {
		return nil
	}
	readsOID := false
	parse.Walk(stmt.WhenClause, func(node *pg.Node) {
		readsOID = readsOID || slices.Contains(parse.Names(node.GetColumnRef().GetFields()), "tableoid")
	})
	if readsOID {
		return pgerr.Unsupported("a system column in a trigger's WHEN condition")
	}
	when, err := r.binder().TriggerCondition(stmt.WhenClause, target.Relation)
	if err != nil {
		return err
	}
	reads := func(columns []*plan.Column) bool {
		return plan.Reads(when.Expr, func(column *plan.Column) bool { return slices.Contains(columns, column) })
	}
	generated := slices.DeleteFunc(slices.Clone(when.New), func(column *plan.Column) bool { return target.Column(column.Num).Generated == "" })
	switch {
	case !t.ForEachRow && (reads(when.Old) || reads(when.New)):
		return invalidTrigger("statement trigger's WHEN condition cannot reference column values")
	case reads(when.Old) && slices.Contains(t.Events, catalog.Insert):
		return invalidTrigger("INSERT trigger's WHEN condition cannot reference OLD values")
	case reads(when.New) && slices.Contains(t.Events, catalog.Delete):
		return invalidTrigger("DELETE trigger's WHEN condition cannot reference NEW values")
	case t.Timing == catalog.Before && reads(generated):
		return invalidTrigger("BEFORE trigger's WHEN condition cannot reference NEW generated columns")
	}
	t.When = r.printer().Condition(when, target.Relation)
	_, err = eval.Compile(when.Expr, slices.Concat(when.Old, when.New))
	return err
}

func (r *runner) readTriggerFunction(_ class, t *catalog.Trigger, stmt *pg.CreateTrigStmt) error {
	if name := rangeVar(parse.Names(stmt.Funcname)); cmp.Or(name.Schemaname, catalog.SystemSchema) == catalog.SystemSchema {
		if oid := routine.BuiltinTrigger(name.Relname); oid != 0 {
			t.Function, t.FunctionName = oid, name.Relname
			return nil
		}
	}
	f, err := r.findRoutine(pg.ObjectType_OBJECT_FUNCTION, &pg.ObjectWithArgs{Objname: stmt.Funcname})
	switch name := strings.Join(parse.Names(stmt.Funcname), "."); {
	case pgerr.Is(err, codes.FeatureNotSupported):
		return pgerr.Unsupported("the built-in function %s in a trigger", name)
	case err != nil:
		return err
	case !r.mayExecute(f.Proc):
		return r.cat.OfRoutine(f.Proc).Denied()
	case f.Result != pgtypes.TriggerOID:
		return invalidTrigger("function %s must return type trigger", name)
	}
	t.Function, t.FunctionName = f.OID, f.Name
	return nil
}

func readWatchedColumns(target class, t *catalog.Trigger, stmt *pg.CreateTrigStmt) error {
	for _, name := range parse.Names(stmt.Columns) {
		column, err := findColumn(target.Relation, name)
		if err != nil {
			return err
		} else if slices.Contains(t.Columns, column.Num) {
			return pgerr.New(codes.DuplicateColumn, `column "%s" specified more than once`, name)
		}
		t.Columns = append(t.Columns, column.Num)
	}
	return nil
}

func duplicateTrigger(table *catalog.Relation, name string) error {
	return pgerr.New(codes.DuplicateObject, `trigger "%s" for relation "%s" already exists`, name, table.Name)
}

func (r *runner) placeTrigger(target class, t *catalog.Trigger, stmt *pg.CreateTrigStmt) error {
	switch old := target.Trigger(t.Name); {
	case stmt.Replace && stmt.Isconstraint:
		return pgerr.Unsupported("CREATE OR REPLACE CONSTRAINT TRIGGER")
	case old != nil && (!stmt.Replace || old.Constraint != nil):
		return duplicateTrigger(target.Relation, t.Name)
	case old != nil:
		t.OID, t.Comment = old.OID, old.Comment
		*old = *t
		return nil
	}
	t.OID, target.Triggers = r.newOID(), append(target.Triggers, t)
	if !stmt.Isconstraint {
		return nil
	}
	t.Constraint = &catalog.Constraint{OID: r.newOID(), Name: t.Name, Kind: catalog.OfTrigger, Deferrable: stmt.Deferrable, InitiallyDeferred: stmt.Initdeferred}
	if stmt.Constrrel != nil {
		other, err := r.find(stmt.Constrrel)
		if err != nil {
			return err
		}
		t.Constraint.RefTable = other.OID
	}
	return checkConstraintName(target.Relation, t.Name)
}

func findTrigger(table *catalog.Relation, name string) (*catalog.Trigger, error) {
	if trigger := table.Trigger(name); trigger != nil {
		return trigger, nil
	}
	return nil, pgerr.New(codes.UndefinedObject, `trigger "%s" for table "%s" does not exist`, name, table.Name)
}

// openTrigger resolves the parts of a relation's name, followed by that of a trigger. The relation is a copy.
func (r *runner) openTrigger(name []string) (*catalog.Relation, *catalog.Trigger, error) {
	target, err := r.open(rangeVar(name[:len(name)-1]))
	if err != nil {
		return nil, nil, err
	}
	trigger, err := findTrigger(target.Relation, name[len(name)-1])
	return target.Relation, trigger, err
}

func renameTrigger(table *catalog.Relation, old, name string) error {
	trigger, err := findTrigger(table, old)
	if err != nil || old == name {
		return err
	} else if table.Trigger(name) != nil {
		return duplicateTrigger(table, name)
	}
	trigger.Name = name
	return nil
}

// triggerSwitches are the subcommands of ALTER TABLE that enable and disable triggers.
var triggerSwitches = map[pg.AlterTableType]catalog.Firing{
	pg.AlterTableType_AT_EnableTrig: catalog.OnOrigin, pg.AlterTableType_AT_EnableTrigAll: catalog.OnOrigin, pg.AlterTableType_AT_EnableTrigUser: catalog.OnOrigin,
	pg.AlterTableType_AT_DisableTrig: catalog.Disabled, pg.AlterTableType_AT_DisableTrigAll: catalog.Disabled, pg.AlterTableType_AT_DisableTrigUser: catalog.Disabled,
	pg.AlterTableType_AT_EnableAlwaysTrig: catalog.Always, pg.AlterTableType_AT_EnableReplicaTrig: catalog.OnReplica,
}

func switchTriggers(table *catalog.Relation, cmd *pg.AlterTableCmd, fires catalog.Firing) (err error) {
	if cmd.Subtype == pg.AlterTableType_AT_EnableTrigAll || cmd.Subtype == pg.AlterTableType_AT_DisableTrigAll {
		table.TriggersDisabled = fires == catalog.Disabled
	}
	for _, trigger := range table.Triggers {
		if cmd.Name == "" || cmd.Name == trigger.Name {
			trigger.Fires = fires
		}
	}
	if cmd.Name != "" {
		_, err = findTrigger(table, cmd.Name)
	}
	return err
}
