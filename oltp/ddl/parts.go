package ddl

import (
	"reflect"
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// This file gives a partition its parts of the indexes, foreign keys and triggers of its parent.

// indexPart restates an index for a partition.
func indexPart(child, parent *catalog.Relation, whole *catalog.Index) *catalog.Index {
	part := &catalog.Index{
		Method: whole.Method, Keys: slices.Clone(whole.Keys), Include: parent.NumsIn(child, whole.Include), Where: whole.Where,
		Unique: whole.Unique, NullsNotDistinct: whole.NullsNotDistinct, Options: whole.Options, Parent: whole.OID,
	}
	for i, num := range parent.NumsIn(child, keyColumns(whole)) {
		part.Keys[i].Column = num
	}
	return part
}

// canStandFor reports whether a partition's own index can become its part of the parent's.
func canStandFor(child, parent *catalog.Relation, own, whole *catalog.Index) bool {
	wanted := indexPart(child, parent, whole)
	sameKey := func(a, b catalog.IndexKey) bool {
		return a.Column == b.Column && a.Expr == b.Expr && a.OpClass == b.OpClass && a.Collation == b.Collation
	}
	return own.Method == wanted.Method && own.Where == wanted.Where && own.Unique == wanted.Unique && own.NullsNotDistinct == wanted.NullsNotDistinct &&
		slices.EqualFunc(own.Keys, wanted.Keys, sameKey) && slices.Equal(own.Include, wanted.Include) &&
		(parent.ConstraintOf(whole) == nil || child.ConstraintOf(own) != nil)
}

func (r *runner) inheritIndex(child, parent *catalog.Relation, whole *catalog.Index) error {
	for _, own := range child.Indexes {
		if own.Parent == 0 && canStandFor(child, parent, own, whole) {
			own.Parent = whole.OID
			return nil
		}
	}
	var key *catalog.Constraint
	if from := parent.ConstraintOf(whole); from != nil {
		key = &catalog.Constraint{Kind: from.Kind, Deferrable: from.Deferrable, InitiallyDeferred: from.InitiallyDeferred}
	}
	return r.addIndex(child, indexPart(child, parent, whole), key)
}

// attachIndex is ALTER INDEX ... ATTACH PARTITION.
func (r *runner) attachIndex(whole class, name *pg.RangeVar) error {
	own, err := r.openAs(name, pg.ObjectType_OBJECT_INDEX)
	switch {
	case err != nil:
		return err
	case whole.PartitionBy == nil:
		return invalidPartition(`index "%s" is not partitioned`, whole.name())
	case own.index.Parent == whole.index.OID:
		return nil
	case own.Bound == nil || own.Parents[0] != whole.OID || own.index.Parent != 0 || r.cat.IndexFor(own.Relation, whole.Relation, whole.index) != nil:
		return pgerr.New(codes.ObjectNotInPrerequisiteState, `cannot attach index "%s" as a partition of index "%s"`, own.name(), whole.name())
	case !canStandFor(own.Relation, whole.Relation, own.index, whole.index):
		return invalidPartition(`cannot attach index "%s" as a partition of index "%s"`, own.name(), whole.name()).WithDetail("The index definitions do not match.")
	}
	own.index.Parent = whole.index.OID
	r.put(own.Relation)
	return nil
}

func (r *runner) inheritForeignKey(child, parent *catalog.Relation, whole *catalog.Constraint) {
	part := *whole
	part.Columns, part.DeleteSets, part.Comment = parent.NumsIn(child, whole.Columns), parent.NumsIn(child, whole.DeleteSets), ""
	for _, own := range child.Constraints {
		if part.OID, part.Name, part.Comment, part.Parent = own.OID, own.Name, own.Comment, 0; reflect.DeepEqual(*own, part) {
			own.Parent = whole.OID
			return
		}
	}
	if part.OID, part.Name, part.Comment, part.Parent = r.newOID(), whole.Name, "", whole.OID; findConstraint(child, part.Name) != nil {
		part.Name, _ = r.nameConstraint(child, "", columnNames(child, part.Columns), "fkey") // A name that is made up is free.
	}
	child.Constraints = append(child.Constraints, &part)
	r.validateLater(child, &part)
}

// triggerPart restates a trigger for a partition, in which it has that OID and that constraint.
func triggerPart(child, parent *catalog.Relation, whole *catalog.Trigger, oid pgtypes.OID, constraint *catalog.Constraint) *catalog.Trigger {
	part := *whole
	part.OID, part.Parent, part.Constraint, part.Columns, part.Comment = oid, whole.OID, constraint, parent.NumsIn(child, whole.Columns), ""
	return &part
}

func (r *runner) inheritTrigger(child, parent *catalog.Relation, whole *catalog.Trigger) error {
	if own := child.Trigger(whole.Name); own != nil && own.Constraint == nil && r.stmt.Node.GetCreateTrigStmt().GetReplace() {
		*own = *triggerPart(child, parent, whole, own.OID, nil)
		return nil
	} else if own != nil {
		return duplicateTrigger(child, whole.Name)
	}
	part := triggerPart(child, parent, whole, r.newOID(), nil)
	if whole.Constraint != nil {
		part.Constraint = new(*whole.Constraint)
		part.Constraint.OID = r.newOID()
	}
	child.Triggers = append(child.Triggers, part)
	return nil
}
