package icetable

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/google/uuid"
)

// maxSnapshots bounds the metadata file, which every commit writes and every query reads.
const maxSnapshots = 10

// Every table has this property, so that another writer's is never taken for ours.
const writerKey, writer = "written-by", "yoda-proxy"

// State is all that a snapshot holds.
type State struct {
	Columns    []Column
	Files      []*File
	Properties map[string]string
}

// Commit is a table's next state.
type Commit struct {
	State
	// Sequence and At must be later than those of the last.
	Sequence int64
	At       time.Time
	// Snapshots that were replaced up to Cutoff are no longer listed.
	Cutoff time.Time
	// Anew makes it another table than the one that the folder had, which is gone at once.
	Anew bool
}

func (s State) properties() map[string]string {
	// Without gc.enabled, no engine may remove files when it drops the table or expires its snapshots.
	properties := map[string]string{writerKey: writer, "gc.enabled": "false"}
	maps.Copy(properties, s.Properties)
	return properties
}

// Commit makes a state the table's, unless it is that already. Its files must be in the store.
func (t *Table) Commit(ctx context.Context, c Commit) error {
	before, next := t.needed(), t.nextMetadata(c)
	old := t.manifests
	if c.Anew = next.Snapshots == nil; c.Anew {
		old = nil
	}
	added := snapshot{ID: 1 + rand.Int64N(math.MaxInt64-1), Sequence: c.Sequence, At: c.At.UnixMilli(), SchemaID: &next.CurrentSchemaID}
	sameSchema := !c.Anew && next.CurrentSchemaID == t.meta.CurrentSchemaID
	manifests, changed := regroup(old, c.Files, added, sameSchema)
	if sameSchema && len(changed) == 0 && len(manifests) == len(old) && maps.Equal(next.Properties, t.meta.Properties) {
		return t.hint(ctx)
	}
	for i, g := range changed {
		name := fmt.Sprintf("%s/metadata/%d-%d-m%d.avro", t.dir, c.Sequence, added.ID, i)
		listed, err := t.writeManifest(ctx, name, next.schema(), added.ID, manifests[g].entries)
		if err != nil {
			return err
		}
		manifests[g] = manifest{listed, manifests[g].entries}
	}
	if !c.Anew {
		added.Parent = new(t.meta.CurrentSnapshotID)
	}
	added.Summary = summarize(old, c.Files)
	added.Summary[firstVersionKey] = strconv.Itoa(t.version + 1)
	if err := t.writeList(ctx, &added, manifests); err != nil {
		return err
	}
	snapshots := unexpired(append(slices.Clip(next.Snapshots), added), c.Cutoff)
	next.list(snapshots[max(0, len(snapshots)-maxSnapshots):])
	if err := t.publish(ctx, next); err != nil {
		return err
	}
	t.manifests = manifests
	needed := t.needed()
	for name := range before {
		if !needed[name] {
			t.garbage = append(t.garbage, garbage{name, added.At})
		}
	}
	return nil
}

// nextMetadata has all but the new snapshot.
func (t *Table) nextMetadata(c Commit) *metadata {
	var next metadata
	if t.meta == nil || c.Anew || t.HasMoved() {
		spec := t.layout.spec()
		next = metadata{
			FormatVersion: formatVersion, UUID: uuid.NewString(), Location: t.url(t.dir), SortOrders: []byte(unsorted),
			Specs: []iceberg.PartitionSpec{spec}, LastPartitionID: spec.LastAssignedFieldID(), CurrentSchemaID: -1,
		}
	} else {
		next = *t.meta
	}
	if !slices.Equal(next.schema().Columns, c.Columns) {
		next.CurrentSchemaID++
		next.Schemas = append(slices.Clip(next.Schemas), newSchema(next.CurrentSchemaID, c.Columns))
	}
	for _, column := range slices.Concat(t.layout.Base, c.Columns) {
		next.LastColumnID = max(next.LastColumnID, column.ID)
	}
	next.Properties, next.LastUpdated = c.properties(), max(next.LastUpdated, c.At.UnixMilli())
	return &next
}

// regroup sorts files into manifests, and lists those that must be written.
func regroup(old map[group]manifest, files []*File, added snapshot, mayKeep bool) (manifests map[group]manifest, changed []group) {
	known := map[string]entry{}
	for _, m := range old {
		for _, e := range m.entries {
			known[e.Name] = e
		}
	}
	manifests = map[group]manifest{}
	for _, f := range files {
		e, isKnown := known[f.Name]
		if !isKnown {
			e = entry{f, added.ID, added.Sequence}
		}
		manifests[f.group()] = manifest{entries: append(manifests[f.group()].entries, e)}
	}
	for g, m := range manifests {
		isNew := func(e entry) bool { return e.snapshotID == added.ID }
		if mayKeep && len(m.entries) == len(old[g].entries) && !slices.ContainsFunc(m.entries, isNew) {
			manifests[g] = old[g]
		} else {
			changed = append(changed, g)
		}
	}
	return manifests, changed
}

func (t *Table) writeList(ctx context.Context, added *snapshot, manifests map[group]manifest) error {
	var list []iceberg.ManifestFile
	for _, m := range manifests {
		list = append(list, m.listed)
	}
	var out bytes.Buffer
	if err := iceberg.WriteManifestList(formatVersion, &out, added.ID, added.Parent, &added.Sequence, 0, list); err != nil {
		return err
	}
	name := fmt.Sprintf("%s/metadata/snap-%d-%d.avro", t.dir, added.Sequence, added.ID)
	added.ManifestList = t.url(name)
	if err := t.put(ctx, name, out.Bytes()); err != nil {
		return err
	}
	// Only the list says which sequence number a new manifest has, and later lists must repeat that.
	numbered, err := iceberg.ReadManifestList(&out)
	for g, m := range manifests {
		if at := slices.Index(list, m.listed); err == nil {
			manifests[g] = manifest{numbered[at], m.entries}
		}
	}
	return err
}

func summarize(old map[group]manifest, files []*File) map[string]string {
	had, kept, operation := map[string]bool{}, 0, "append"
	for _, m := range old {
		for _, e := range m.entries {
			had[e.Name] = true
		}
	}
	totals := map[string]int64{"records": 0, "data-files": 0, "files-size": 0, "delete-files": 0, "position-deletes": 0, "equality-deletes": 0}
	for _, f := range files {
		count, rows := "data-files", "records"
		if f.Deletes != "" {
			count, rows = "delete-files", "position-deletes"
		}
		totals[count]++
		totals[rows] += f.Rows
		totals["files-size"] += f.Size
		if had[f.Name] {
			kept++
		} else if f.Deletes != "" {
			operation = "overwrite"
		}
	}
	if kept < len(had) {
		operation = "overwrite"
	}
	summary := map[string]string{"operation": operation}
	for name, total := range totals {
		summary["total-"+name] = strconv.FormatInt(total, 10)
	}
	return summary
}
