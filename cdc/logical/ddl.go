package logical

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/yoda-proxy/yoda/cdc/logical/pglogical"
	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/temporal"
)

// deliverSchemaChange follows what the event trigger says of a statement. The next review checks the outcome.
func (r *run) deliverSchemaChange(change pglogical.SchemaChange) error {
	err := r.generate()
	if change.Wide {
		r.doubt(anyTable)
	}
	for _, oid := range change.Altered {
		r.doubt(oid)
	}
	for _, leaf := range slices.Sorted(maps.Keys(change.Born)) {
		err = errors.Join(err, r.reshape(change.Born[leaf], func(shape *pglogical.Shape) {
			if !shape.HasLeaf(leaf) {
				shape.AddNewborn(leaf, fmt.Sprint(r.xid))
			}
		}))
	}
	err = errors.Join(err, r.followColumns(change))
	for oid, leaves := range change.Leaves {
		err = errors.Join(err, r.followAttachments(oid, change.Attached), r.followLeaves(oid, leaves, change.Gradual))
	}
	for _, oid := range change.Regrouped {
		err = errors.Join(err, r.regroup(oid))
	}
	return errors.Join(err, r.deliverDrops(change.Dropped))
}

// followColumns changes the columns of the altered tables in the transaction that did so.
func (r *run) followColumns(change pglogical.SchemaChange) (err error) {
	oids := slices.Collect(maps.Keys(change.Columns))
	if change.Failed {
		for _, t := range r.feed.Tables() {
			oids = append(oids, t.Relation.OID)
		}
	}
	for _, oid := range oids {
		t, known := r.feed.Table(oid)
		if !known || !t.TakesChanges() {
			continue
		}
		survey, err := r.freshSurvey()
		if err != nil {
			return err
		}
		def, fills := change.Follow(t.Definition, survey, r.recast[oid] == r.xid)
		if oid == change.Rewritten {
			r.recast[oid] = r.xid
			if err := r.feed.Rewrote(oid); err != nil {
				return err
			}
		}
		if def.Shape == t.Shape && def.Relation == t.Relation {
			continue
		}
		r.getAhead(oid)
		if err := r.declare(def, fills, r.feed.Complete()); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) regroup(oid pgtypes.OID) error {
	return r.reshape(oid, func(shape *pglogical.Shape) { shape.Regrouped = true })
}

// reshape changes what is known of the partitions of a table that takes changes.
func (r *run) reshape(oid pgtypes.OID, change func(*pglogical.Shape)) error {
	t, known := r.feed.Table(oid)
	if !known || !t.TakesChanges() {
		return nil
	}
	shape := pglogical.ParseShape(t.Shape)
	before := shape.String()
	if shape.HasLeaf(oid) { // It is not partitioned.
		return nil
	}
	if change(shape); shape.String() == before {
		return nil
	}
	t.Fingerprint, t.Shape = "", shape.String()
	return r.redefine(t.Definition)
}

// deliverDrops drops tables in the transaction that did so, once the catalog confirms it.
func (r *run) deliverDrops(oids []pgtypes.OID) error {
	if len(oids) == 0 {
		return nil
	}
	survey, err := r.freshSurvey()
	if err != nil {
		return err
	}
	undisturbed := !slices.ContainsFunc(oids, r.wasDoubtedBefore)
	for _, oid := range oids {
		r.doubt(oid)
	}
	oids = slices.DeleteFunc(oids, func(oid pgtypes.OID) bool { return survey.Relations[oid] != nil })
	for _, oid := range oids {
		if _, known := r.feed.Table(oid); !known {
			continue
		}
		// What earlier DDL did to it can no longer be found out.
		if first, _ := r.proof.first(oid); first.xid != r.xid || !r.watches(oid, survey) {
			err = errors.Join(err, r.distrust(oid, survey))
		}
		r.getAhead(oid)
		err = errors.Join(err, r.feed.Drop(oid))
	}
	for _, t := range r.feed.Tables() {
		if partitions := pglogical.ParseShape(t.Shape); slices.ContainsFunc(oids, partitions.HasLeaf) {
			err = errors.Join(err, r.removeLeaves(t, oids, survey, undisturbed))
		}
	}
	return err
}

// wasDoubtedBefore reports whether an earlier transaction than the current one may have changed a table since the last look.
func (r *run) wasDoubtedBefore(oid pgtypes.OID) bool {
	first, doubted := r.proof.first(oid)
	return doubted && first.xid != r.xid
}

// doubt notes that the current transaction may have changed a table without an event.
func (r *run) doubt(oid pgtypes.OID) {
	r.proof.add(oid, doubt{xid: r.xid, after: r.feed.Complete()})
	r.followed, r.doubted = nil, true
	r.watcher.Nudge()
}

// watches reports whether the stream has told of all that may have changed a table, up to a survey.
// It does not tell of a truncated partition that is published through its table.
func (r *run) watches(oid pgtypes.OID, survey *postgres.Survey) bool {
	publication, err := r.publisher.Publication(survey)
	table := survey.Relations[oid]
	plain := table != nil && table.Class != postgres.Partitioned
	return r.proof.watches(r.publisher.Trigger(survey)) && err == nil && (plain || !publication.ViaRoot)
}

// distrust opens a gap in the history of a table that has changed, from when it may have.
func (r *run) distrust(oid pgtypes.OID, survey *postgres.Survey) error {
	return r.feed.AddGap(oid, temporal.Gap{After: r.proof.since(oid, r.watches(oid, survey)), Until: temporal.Forever})
}

// mayHaveHosted reports, for want of the event trigger, whether a partition may have come and gone since the last review.
// That leaves no trace on its table.
func (r *run) mayHaveHosted(plan *pglogical.Plan, survey *postgres.Survey) bool {
	if !plan.IsPartitioned() || r.proof.watches(r.publisher.Trigger(survey)) {
		return false
	}
	if r.unwatched || r.proved == nil || r.proved == survey {
		return r.unwatched
	}
	for _, pair := range [][2]*postgres.Survey{{r.proved, survey}, {survey, r.proved}} {
		for oid, table := range pair[0].Relations {
			other := pair[1].Relations[oid]
			if table.Parent == 0 && oid != plan.Relation.OID && (other == nil || other.Version != table.Version) && plan.Resembles(table) {
				return true
			}
		}
	}
	return false
}
