package logical

import (
	"maps"
	"slices"

	"github.com/yoda-proxy/yoda/cdc"
	"github.com/yoda-proxy/yoda/cdc/logical/pglogical"
	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// followAttachments takes in the partitions that were attached without rows, unless the mirror has them as tables of their own.
func (r *run) followAttachments(oid pgtypes.OID, attached map[pgtypes.OID]pglogical.Attachment) error {
	return r.reshape(oid, func(shape *pglogical.Shape) {
		for leaf, attachment := range attached {
			if _, known := r.feed.Table(leaf); known || !attachment.Empty {
				shape.Regrouped = true
			} else if !shape.HasLeaf(leaf) {
				shape.AddNewborn(leaf, attachment.Link)
			}
		}
	})
}

// followLeaves compares a table's partitions with those that it has after an ALTER TABLE. Only a detachment can be followed.
func (r *run) followLeaves(oid pgtypes.OID, leaves []pgtypes.OID, gradual bool) error {
	t, known := r.feed.Table(oid)
	if !known || !t.TakesChanges() {
		return nil
	}
	shape := pglogical.ParseShape(t.Shape)
	gone := slices.DeleteFunc(slices.Sorted(maps.Keys(shape.Leaves)), func(leaf pgtypes.OID) bool { return slices.Contains(leaves, leaf) })
	switch {
	case len(shape.Leaves)-len(gone) != len(leaves), len(gone) > 0 && gradual:
		return r.regroup(oid)
	case len(gone) == 0:
		return nil
	}
	survey, err := r.freshSurvey()
	if err != nil {
		return err
	}
	if slices.ContainsFunc(gone, func(leaf pgtypes.OID) bool {
		return survey.Relations[leaf] != nil && survey.Relations[leaf].Parent != 0
	}) {
		return r.regroup(oid)
	}
	return r.removeLeaves(t, gone, survey, !slices.ContainsFunc(gone, r.wasDoubtedBefore))
}

// removeLeaves deletes the rows of the partitions that the current transaction took from a table, or else has that copied.
// No review will find what happened to them before. So unless they are undisturbed by DDL, they must have been published through their table.
func (r *run) removeLeaves(t cdc.TableStatus, relations []pgtypes.OID, survey *postgres.Survey, undisturbed bool) error {
	oid, shape := t.Relation.OID, pglogical.ParseShape(t.Shape)
	leaves := slices.DeleteFunc(slices.Clone(relations), func(leaf pgtypes.OID) bool { return !shape.HasLeaf(leaf) })
	unproven := func(leaf pgtypes.OID) bool { return shape.Leaves[leaf].Route == "" && shape.Leaves[leaf].Born == "" }
	if !r.watches(oid, survey) || shape.Root == "" && !undisturbed || slices.ContainsFunc(leaves, unproven) {
		return r.regroup(oid)
	}
	switch deleted, err := r.emptyLeaves(t, leaves, survey); {
	case err != nil:
		return err
	case !deleted:
		return r.regroup(oid)
	}
	return r.reshape(oid, func(shape *pglogical.Shape) { shape.RemoveLeaves(leaves) })
}

// truncateWhole follows a TRUNCATE that leaves a table without rows.
func (r *run) truncateWhole(t cdc.TableStatus) error {
	oid := t.Relation.OID
	if err := r.feed.Truncate(oid); err != nil || pglogical.ParseShape(t.Shape).HasLeaf(oid) {
		return err
	}
	survey, err := r.freshSurvey()
	if err != nil || !r.watches(oid, survey) {
		return err
	}
	return r.vouchForFiles(oid)
}

// vouchForFiles keeps the next review from taking the new files of truncated partitions for a rewrite.
func (r *run) vouchForFiles(oid pgtypes.OID) error {
	r.getAhead(oid)
	return r.reshape(oid, func(shape *pglogical.Shape) { shape.Followed = true })
}

// truncateLeaves follows a TRUNCATE of some of a table's partitions.
func (r *run) truncateLeaves(t cdc.TableStatus, relations []uint32) error {
	survey, err := r.freshSurvey()
	if err != nil {
		return err
	}
	shape := pglogical.ParseShape(t.Shape)
	leaves := slices.DeleteFunc(slices.Sorted(maps.Keys(shape.Leaves)), func(leaf pgtypes.OID) bool { return !slices.Contains(relations, uint32(leaf)) })
	// Otherwise a partition may have had other bounds for a while.
	if r.watches(t.Relation.OID, survey) {
		switch deleted, err := r.emptyLeaves(t, leaves, survey); {
		case err != nil:
			return err
		case deleted:
			return r.vouchForFiles(t.Relation.OID)
		}
	}
	return r.repair(t.Relation.OID, "a partition was truncated")
}

func (r *run) emptyLeaves(t cdc.TableStatus, leaves []pgtypes.OID, survey *postgres.Survey) (deleted bool, err error) {
	query := pglogical.RowsOf(t.Definition, leaves, survey)
	if query == nil || pglogical.ParseShape(t.Shape).Regrouped {
		return false, nil
	}
	return r.feed.DeleteAll(t.Relation.OID, query)
}
