package ddl

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// This file keeps heirs in step with their parents. A change is made to one table, and what it has changed is then passed down.

// descent is how a statement wants its change passed down.
type descent struct {
	only     bool
	behavior pg.DropBehavior
}

// changeFamily makes a change to a table, if its parents allow that, and to its heirs.
func (r *runner) changeFamily(oid pgtypes.OID, how descent, change func() error) error {
	return r.descend(oid, how, func() error {
		before := r.cat.Relation(oid)
		if err := change(); err != nil {
			return err
		}
		return r.checkHeir(before, r.cat.Relation(oid))
	})
}

// putting is the change that records a copy of a relation.
func (r *runner) putting(relation *catalog.Relation) func() error {
	return func() error {
		r.put(relation)
		return nil
	}
}

func (r *runner) descend(oid pgtypes.OID, how descent, change func() error) error {
	before := r.cat.Relation(oid)
	if err := change(); err != nil {
		return err
	}
	after := r.cat.Relation(oid)
	if err := cmp.Or(checkPartitioned(after), checkTransitionTables(after)); err != nil {
		return err
	}
	for _, child := range r.cat.Children(after) {
		err := r.descend(child.OID, how, func() error {
			if err := r.passColumns(child.OID, before, after, how); err != nil {
				return err
			}
			return r.passRest(r.cat.Relation(child.OID).Clone(), before, after, how)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// checkHeir refuses a change to what a table has from its parents.
func (r *runner) checkHeir(before, after *catalog.Relation) error {
	if before.Parents == nil || !slices.Equal(before.Parents, after.Parents) {
		return nil
	}
	if after.Bound != nil && after.LastColumnNum > before.LastColumnNum {
		return wrongObject("cannot add column to a partition")
	}
	for _, was := range before.Columns {
		switch now := after.Column(was.Num); {
		case r.cat.Sources(before, was.Name) == 0:
		case now == nil:
			return invalidTable(`cannot drop inherited column "%s"`, was.Name)
		case now.Name != was.Name:
			return invalidTable(`cannot rename inherited column "%s"`, was.Name)
		case was.Generated != "" && now.Generated == "":
			return invalidTable("cannot drop generation expression from inherited column")
		case !now.NotNull && after.Bound != nil:
			if parent := r.cat.Relation(after.Parents[0]); parent.Columns[parent.ColumnIndex(now.Name)].NotNull {
				return invalidTable(`column "%s" is marked NOT NULL in parent table`, now.Name)
			}
		}
	}
	for _, was := range before.Constraints {
		if was.Kind == catalog.Check && r.cat.CheckSources(before, was.Name) > 0 && findConstraint(after, was.Name) == nil {
			return invalidTable(`cannot drop or rename inherited constraint "%s" of relation "%s"`, was.Name, after.Name)
		}
	}
	for _, was := range before.Triggers {
		if now := after.Trigger(was.Name); was.Parent != 0 && now == nil {
			return pgerr.New(codes.FeatureNotSupported, `cannot rename trigger "%s" on table "%s"`, was.Name, after.Name)
		} else if was.Parent != 0 && now.Parent == 0 {
			return duplicateTrigger(after, was.Name)
		}
	}
	return nil
}

var errOnly = invalidTable("the change must be made to child tables too").WithHint("Do not specify the ONLY keyword.")

func (r *runner) passColumns(oid pgtypes.OID, before, after *catalog.Relation, how descent) error {
	for _, was := range before.Columns {
		now := after.Column(was.Num)
		if now != nil && now.Name == was.Name && now.NotNull == was.NotNull && now.Default == was.Default && now.Generated == was.Generated {
			continue
		}
		if err := r.passColumn(r.cat.Relation(oid).Clone(), was, now, how); err != nil {
			return err
		}
	}
	for _, column := range after.Columns {
		if before.Column(column.Num) != nil {
			continue
		} else if how.only || column.Identity != "" {
			return invalidTable(`column "%s" cannot be added to child tables in this way`, column.Name)
		}
		if err := r.inheritColumn(oid, column); err != nil {
			return err
		}
	}
	return nil
}

// passColumn repeats the change of one column. now is nil if that was dropped.
func (r *runner) passColumn(child *catalog.Relation, was, now *catalog.Column, how descent) error {
	at := child.ColumnIndex(was.Name)
	if at < 0 {
		return nil // Another of its parents has passed the same change down.
	}
	own, sources := child.Columns[at], r.cat.Sources(child, was.Name)
	switch {
	case how.only && child.Bound != nil && (now == nil || now.NotNull != was.NotNull && now.NotNull != own.NotNull):
		return errOnly
	case now == nil && own.Inherited && sources == 0 && !how.only:
		return r.dropOwnColumn(child, own, how.behavior)
	case now == nil:
		own.Inherited = own.Inherited && sources > 0 && !how.only
	case how.only && now.Generated != was.Generated:
		return pgerr.New(codes.FeatureNotSupported, "ALTER TABLE / DROP EXPRESSION must be applied to child tables too")
	case how.only && now.Name != was.Name:
		return errOnly
	case now.Name != was.Name && sources > 0 && !r.inheritsTwice(child, was.Name, now.Name):
		return invalidTable(`cannot rename inherited column "%s"`, was.Name)
	case now.Name != was.Name:
		if err := renameColumn(class{Relation: child}, was.Name, now.Name); err != nil {
			return err
		}
	case how.only:
	case now.Generated != was.Generated:
		own.Generated = now.Generated
	case now.NotNull != was.NotNull:
		subtype := map[bool]pg.AlterTableType{true: pg.AlterTableType_AT_SetNotNull, false: pg.AlterTableType_AT_DropNotNull}[now.NotNull]
		if err := alterNotNull(child, own, &pg.AlterTableCmd{Subtype: subtype}); err != nil {
			return err
		}
	case now.Identity+was.Identity+own.Identity == "" && own.Generated == "":
		own.Default = now.Default
	}
	r.put(child)
	return nil
}

// inheritsTwice reports whether the parents that still have a column under its old name are about to get the new one too.
func (r *runner) inheritsTwice(child *catalog.Relation, old, name string) bool {
	return !slices.ContainsFunc(child.Parents, func(oid pgtypes.OID) bool {
		parent := r.cat.Relation(oid)
		return parent.ColumnIndex(old) >= 0 && r.cat.Sources(parent, name) == 0 && (r.cat.Sources(parent, old) == 0 || !r.inheritsTwice(parent, old, name))
	})
}

func (r *runner) inheritColumn(oid pgtypes.OID, from *catalog.Column) error {
	if child := r.cat.Relation(oid); child.ColumnIndex(from.Name) >= 0 {
		r.notice(codes.SuccessfulCompletion, `merging definition of column "%s" for child "%s"`, from.Name, child.Name)
		return checkSameType(child.Columns[child.ColumnIndex(from.Name)], from)
	}
	if err := r.flush(); err != nil {
		return err
	}
	before := r.cat.Relation(oid)
	child, column := before.Clone(), inheritedColumn(from)
	if err := r.appendColumn(child, column); err != nil {
		return err
	}
	r.put(child)
	return r.fillNewColumn(before, column)
}

// passRest repeats the changes of constraints and triggers. Those that a partition has as parts of its parent's go with them.
func (r *runner) passRest(child, before, after *catalog.Relation, how descent) error {
	for _, was := range before.Constraints {
		at := slices.IndexFunc(after.Constraints, func(c *catalog.Constraint) bool { return c.OID == was.OID })
		own := findConstraint(child, was.Name)
		switch {
		case was.Kind == catalog.ForeignKey && at >= 0:
			r.passForeignKey(child, after.Constraints[at])
		case !was.IsHeritable() || own == nil:
		case at < 0 && how.only && child.Bound != nil:
			return errOnly
		case at < 0 && own.Inherited && !how.only && r.cat.CheckSources(child, own.Name) == 0:
			child.Constraints = slices.DeleteFunc(child.Constraints, func(c *catalog.Constraint) bool { return c == own })
		case at < 0:
			own.Inherited = own.Inherited && r.cat.CheckSources(child, own.Name) > 0 && !how.only
		case how.only && (after.Constraints[at].Name != was.Name || after.Constraints[at].NotValid != was.NotValid):
			return errOnly
		default:
			if own.Name = after.Constraints[at].Name; own.NotValid && !after.Constraints[at].NotValid {
				own.NotValid = false
				r.validateLater(child, own)
			}
		}
	}
	for _, own := range child.Triggers {
		is := func(t *catalog.Trigger) bool { return t.OID == own.Parent }
		was, now := slices.IndexFunc(before.Triggers, is), slices.IndexFunc(after.Triggers, is)
		if was >= 0 && now >= 0 && !reflect.DeepEqual(before.Triggers[was], after.Triggers[now]) && !how.only {
			if other := child.Trigger(after.Triggers[now].Name); other != nil && other != own {
				return duplicateTrigger(child, other.Name)
			}
			*own = *triggerPart(child, after, after.Triggers[now], own.OID, own.Constraint)
		}
	}
	err := r.inheritNew(child, before, after, !how.only)
	r.put(child)
	return err
}

func (r *runner) passForeignKey(child *catalog.Relation, whole *catalog.Constraint) {
	for _, own := range child.Constraints {
		if own.Parent == whole.OID {
			own.Deferrable, own.InitiallyDeferred = whole.Deferrable, whole.InitiallyDeferred
		}
	}
}

// inheritNew gives a table the objects that a parent has got since before. Only an index or a key can be added without recurse.
func (r *runner) inheritNew(child, before, parent *catalog.Relation, recurse bool) (err error) {
	isPart := child.Bound != nil
	for _, index := range parent.Indexes {
		if err == nil && isPart && recurse && before.Index(index.OID) == nil {
			err = r.inheritIndex(child, parent, index)
		}
	}
	for _, constraint := range parent.Constraints {
		switch {
		case err != nil, slices.ContainsFunc(before.Constraints, func(c *catalog.Constraint) bool { return c.OID == constraint.OID }):
		case !constraint.IsHeritable() && (!isPart || constraint.Kind != catalog.ForeignKey):
		case !recurse && constraint.Kind == catalog.ForeignKey:
			err = wrongObject(`cannot use ONLY for foreign key on partitioned table "%s"`, parent.Name)
		case !recurse:
			err = errOnly
		case constraint.Kind == catalog.Check:
			err = r.inheritCheck(child, parent, constraint)
		default:
			r.inheritForeignKey(child, parent, constraint)
		}
	}
	for _, trigger := range parent.Triggers {
		if err == nil && isPart && trigger.ForEachRow && !slices.ContainsFunc(before.Triggers, func(t *catalog.Trigger) bool { return t.OID == trigger.OID }) {
			err = r.inheritTrigger(child, parent, trigger)
		}
	}
	return err
}

// retypeFamily changes the types of columns in a table and in all its heirs.
func (r *runner) retypeFamily(table *catalog.Relation, cmds []*pg.AlterTableCmd, only bool) error {
	tree := r.cat.Tree(table)
	for _, cmd := range cmds {
		for _, heir := range tree {
			outside := func(oid pgtypes.OID) bool {
				parent := r.cat.Relation(oid)
				return parent.ColumnIndex(cmd.Name) >= 0 && !slices.Contains(tree, parent)
			}
			if slices.ContainsFunc(heir.Parents, outside) {
				return invalidTable(`cannot alter inherited column "%s"`, cmd.Name)
			} else if r.isInPartitionKey(heir, cmd.Name) {
				return invalidTable(`cannot alter column "%s" because it is part of the partition key of relation "%s"`, cmd.Name, heir.Name)
			}
		}
	}
	if only && len(tree) > 1 {
		return errOnly
	}
	for _, heir := range tree {
		if err := r.retypeColumns(r.cat.Relation(heir.OID).Clone(), cmds); err != nil {
			return err
		}
	}
	return nil
}

// repeatBelow runs on a table's heirs a subcommand that sets something, since they may differ where the table had it already.
func (r *runner) repeatBelow(table *catalog.Relation, cmd *pg.AlterTableCmd) error {
	fires, switches := triggerSwitches[cmd.Subtype]
	sets := slices.Contains([]pg.AlterTableType{pg.AlterTableType_AT_ColumnDefault, pg.AlterTableType_AT_SetNotNull, pg.AlterTableType_AT_DropNotNull}, cmd.Subtype)
	if !sets && !switches {
		return nil
	}
	for _, heir := range r.cat.Tree(table)[1:] {
		heir = heir.Clone()
		for _, trigger := range heir.Triggers {
			if switches && trigger.Parent != 0 && (cmd.Name == "" || cmd.Name == trigger.Name) {
				trigger.Fires = fires
			}
		}
		if switches {
			r.put(heir)
		} else if err := r.alterOne(heir, cmd); err != nil {
			return err
		}
	}
	return nil
}
