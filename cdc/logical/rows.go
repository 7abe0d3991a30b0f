package logical

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/yoda-proxy/yoda/cdc"

	"github.com/jackc/pglogrepl"

	"github.com/yoda-proxy/yoda/cdc/logical/pglogical"
	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/olap"
	"github.com/yoda-proxy/yoda/temporal"
)

// maxLookups bounds how many rows of one transaction are read back from the mirror, one by one. Past it a copy is quicker.
const maxLookups = 200

// visibilityPatience bounds the wait for a commit to become visible, which may itself wait for a standby.
const visibilityPatience = time.Second

// binding ties one description of a relation in the stream to the mirrored table that takes its events.
type binding struct {
	sent *pglogrepl.RelationMessage
	oid  pgtypes.OID
	// decoder is nil if the events are not wanted.
	decoder *pglogical.Decoder
}

func (r *run) bind(relation uint32) (*binding, error) {
	sent := r.stream.Relation(relation)
	if sent == nil {
		return nil, fmt.Errorf("the source sent a change to relation %d without describing it", relation)
	}
	if b := r.bindings[relation]; b != nil && b.sent == sent {
		return b, nil
	}
	if err := r.generate(); err != nil {
		return nil, err
	}
	b := &binding{sent: sent}
	t, wanted, err := r.tableOf(pgtypes.OID(relation))
	if wanted && err == nil {
		b.oid = t.Relation.OID
		b.decoder, err = r.decoderFor(sent, b.oid)
	}
	r.bindings[relation] = b
	return b, err
}

// tableOf finds the table that a relation is, or is a partition of, if that takes changes. What the mirror knows goes
// before the source's catalog, which may be ahead of the stream.
func (r *run) tableOf(relation pgtypes.OID) (t cdc.TableStatus, wanted bool, err error) {
	t, known := r.feed.Table(relation)
	if known && t.TakesChanges() {
		return t, true, nil
	}
	survey := r.watcher.Latest().Survey
	if !known && survey.Relations[relation] == nil {
		if survey, err = r.freshSurvey(); err != nil {
			return t, false, err
		}
	}
	now := survey.Relations[relation]
	if now != nil && now.Parent != 0 {
		t, known = r.feed.Table(survey.Root(now).OID)
	}
	holds := func(t cdc.TableStatus) bool {
		return t.TakesChanges() && pglogical.ParseShape(t.Shape).HasLeaf(relation)
	}
	if !known || !holds(t) {
		tables := r.feed.Tables()
		if at := slices.IndexFunc(tables, holds); at >= 0 {
			t, known = tables[at], true
		}
	}
	switch {
	case !known && now == nil:
		// It may have been anyone's partition.
		r.unwatched, r.vanishedBy, r.followed = true, r.watcher.Latest().Moment.Time, nil
	case known && t.State == olap.Unmirrored:
		r.historyOf(t.Relation.OID).written = true
	}
	return t, known && t.TakesChanges(), nil
}

// noteLeaf follows a change that the source sent as one to a partitioned table, and that was to this partition.
func (r *run) noteLeaf(relation, leaf pgtypes.OID) error {
	t, wanted, err := r.tableOf(relation)
	if err = errors.Join(err, r.generate()); wanted && err == nil {
		err = r.addLeaf(t.Relation.OID, leaf)
	}
	if own, known := r.feed.Table(leaf); known && own.TakesChanges() && err == nil {
		err = r.invalidate(leaf, "it became a partition")
	}
	return err
}

func (r *run) addLeaf(oid, leaf pgtypes.OID) error {
	if now := r.watcher.Latest().Survey.Relations[leaf]; leaf == oid || now != nil && now.Class == postgres.Partitioned {
		return nil
	}
	return r.reshape(oid, func(shape *pglogical.Shape) {
		if !shape.HasLeaf(leaf) {
			shape.AddLeaf(leaf)
		}
	})
}

// freshSurvey tries for one that sees the current transaction, which reaches the stream a little before other sessions.
func (r *run) freshSurvey() (*postgres.Survey, error) {
	seen := r.watcher.Latest()
	for deadline := time.Now().Add(visibilityPatience); !seen.Moment.Includes(r.xid) && time.Now().Before(deadline); {
		var err error
		if seen, err = r.watcher.Refresh(r.ctx); err != nil {
			return nil, err
		}
	}
	return seen.Survey, nil
}

// decoderFor follows the schema change that the events show, if any. It returns nil if the table needs a copy instead.
func (r *run) decoderFor(sent *pglogrepl.RelationMessage, oid pgtypes.OID) (*pglogical.Decoder, error) {
	if err := r.addLeaf(oid, pgtypes.OID(sent.RelationID)); err != nil {
		return nil, err
	}
	t, _ := r.feed.Table(oid)
	def := t.Definition
	if decoder := pglogical.NewDecoder(sent, def, r.watcher.Latest().Survey); decoder != nil {
		return decoder, nil
	}
	survey, err := r.freshSurvey()
	if err != nil {
		return nil, err
	}
	var plan *pglogical.Plan
	for _, candidate := range r.publisher.Plans(survey) {
		if candidate.Relation.OID == oid && candidate.Reason == "" {
			plan = candidate
		}
	}
	def, decoder := pglogical.Reshape(sent, def, plan, survey)
	if decoder == nil {
		return nil, r.repair(oid, "its key or columns changed")
	}
	var fills pglogical.Fills
	if plan != nil {
		fills = plan.Fills(t.Relation)
	}
	after := r.proof.since(oid, r.watches(oid, survey))
	r.getAhead(oid)
	return decoder, r.declare(def, fills, after)
}

// redefine changes a table's definition in the midst of the stream, ahead of the sightings.
func (r *run) redefine(def olap.Definition) error {
	r.getAhead(def.Relation.OID)
	return r.feed.Declare(def)
}

func (r *run) invalidate(oid pgtypes.OID, reason string) error {
	r.getAhead(oid)
	if t, known := r.feed.Table(oid); !known || !t.TakesChanges() {
		return nil
	}
	return errors.Join(r.distrust(oid, r.watcher.Latest().Survey), r.feed.Invalidate(oid, reason))
}

// repair is invalidate for a table whose later changes can still be read.
func (r *run) repair(oid pgtypes.OID, reason string) error {
	r.getAhead(oid)
	if t, known := r.feed.Table(oid); !known || !t.TakesChanges() {
		return nil
	}
	return errors.Join(r.distrust(oid, r.watcher.Latest().Survey), r.feed.Repair(oid, olap.Copying, reason))
}

func (r *run) getAhead(oid pgtypes.OID) {
	clear(r.bindings)
	r.reshaped[oid] = r.xid
	r.doubt(oid)
}

func (r *run) deliverRow(relation uint32, event pglogical.Event) error {
	if leaf := r.stream.Leaf(); leaf != 0 {
		if err := r.noteLeaf(pgtypes.OID(relation), pgtypes.OID(leaf)); err != nil {
			return err
		}
	}
	b, err := r.bind(relation)
	if err != nil || b.decoder == nil {
		return err
	}
	change, unreadable := b.decoder.Decode(event)
	if unreadable != nil {
		if b, err = r.relabel(b); err != nil || b.decoder == nil {
			return err
		}
		if change, unreadable = b.decoder.Decode(event); unreadable != nil {
			return r.invalidate(b.oid, unreadable.Error())
		}
	}
	if b != r.generating {
		if err := r.generate(); err != nil {
			return err
		}
	}
	if b.decoder.Generator == nil {
		return r.feed.Apply(b.oid, change)
	}
	return r.queue(b, event, change)
}

// relabel binds a relation again after a value could not be read, since that may be an enum's new label.
func (r *run) relabel(b *binding) (*binding, error) {
	if err := r.generate(); err != nil {
		return nil, err
	}
	survey, err := r.freshSurvey()
	if err != nil {
		return nil, err
	}
	t, _ := r.feed.Table(b.oid)
	if err := r.redefine(pglogical.WithLabels(t.Definition, survey)); err != nil {
		return nil, err
	}
	return r.bind(b.sent.RelationID)
}

// queue holds a change back until its generated columns have been computed.
func (r *run) queue(b *binding, event pglogical.Event, change temporal.Change) (err error) {
	generator := b.decoder.Generator
	var previous []pgtypes.Value
	if generator.NeedsPrevious(event) && r.lookups < maxLookups {
		r.lookups++
		if err = r.generate(); err == nil {
			previous, err = r.feed.PreviousRow(b.oid, change)
		}
		if err != nil {
			return err
		}
	}
	r.generating = b
	full, unknown := generator.Add(event, change, previous)
	switch {
	case unknown != nil:
		return errors.Join(r.invalidate(b.oid, unknown.Error()), r.generate())
	case full:
		return r.generate()
	}
	return nil
}

// generate delivers the changes that queue held back.
func (r *run) generate() error {
	b := r.generating
	if b == nil {
		return nil
	}
	r.generating = nil
	changes, err := b.decoder.Generator.Run(r.ctx, r.session)
	if !postgres.IsPassing(err) {
		return r.invalidate(b.oid, fmt.Sprintf("the source could not compute its generated columns (SQLSTATE %s)", postgres.Code(err)))
	}
	for _, change := range changes {
		if err == nil {
			err = r.feed.Apply(b.oid, change)
		}
	}
	return err
}

func (r *run) deliverTruncation(relations []uint32) error {
	if err := r.generate(); err != nil {
		return err
	}
	done := map[pgtypes.OID]bool{}
	for _, relation := range relations {
		t, wanted, err := r.tableOf(pgtypes.OID(relation))
		switch {
		case err != nil:
		case !wanted || done[t.Relation.OID]:
			continue
		case slices.Contains(relations, uint32(t.Relation.OID)) || pglogical.ParseShape(t.Shape).EmptiedBy(relations):
			err = r.truncateWhole(t)
		default:
			err = r.truncateLeaves(t, relations)
		}
		if err != nil {
			return err
		}
		done[t.Relation.OID] = true
	}
	return nil
}
