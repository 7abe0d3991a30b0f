package icetable

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/apache/iceberg-go"
)

// deletePathID is the id of the column that names a file, in one of position deletes.
const deletePathID = 2147483546

// File is a Parquet file of a table. It never changes.
type File struct {
	// Name is the store's.
	Name       string
	Rows, Size int64
	Partition  Partition
	// Deletes is empty for a file of rows. Otherwise it names the one file whose positions this one deletes.
	Deletes string
	// Stats has an entry for the id of each column that the file has.
	Stats map[int]Stats
}

// Partition is the month of a file's rows, in a table that is partitioned. The zero value is NULL.
type Partition struct {
	// Month counts from January 1970.
	Month   int32
	IsKnown bool
}

// Stats describe one column of a file. Only integers, dates and timestamps have bounds.
type Stats struct {
	Nulls     int64
	Min, Max  int64
	IsBounded bool
}

// group is what the files of one manifest have in common, so that a commit writes few manifests again.
type group struct {
	partition Partition
	deletes   bool
}

func (f *File) group() group { return group{f.Partition, f.Deletes != ""} }

// entry is a file with the snapshot that added it.
type entry struct {
	*File
	snapshotID, sequence int64
}

type manifest struct {
	listed  iceberg.ManifestFile
	entries []entry
}

// boundSizes has the bytes of a bound, for the types that have one.
var boundSizes = map[string]int{"int": 4, "date": 4, "long": 8, "timestamp": 8, "timestamptz": 8}

func (t *Table) describe(f *File, columns []Column) (iceberg.DataFile, error) {
	content, spec, partition := iceberg.EntryContentData, t.layout.spec(), map[int]any{}
	counts, nulls, lower, upper := map[int]int64{}, map[int]int64{}, map[int][]byte{}, map[int][]byte{}
	if f.Deletes != "" {
		content = iceberg.EntryContentPosDeletes
		lower[deletePathID], upper[deletePathID] = []byte(t.url(f.Deletes)), []byte(t.url(f.Deletes))
	}
	if partition[iceberg.PartitionDataIDStart] = nil; f.Partition.IsKnown {
		partition[iceberg.PartitionDataIDStart] = f.Partition.Month
	}
	if spec.IsUnpartitioned() {
		clear(partition)
	}
	for id, stats := range f.Stats {
		counts[id], nulls[id] = f.Rows, stats.Nulls
	}
	for _, c := range columns {
		if stats, size := f.Stats[c.ID], boundSizes[c.Type]; stats.IsBounded && size > 0 {
			lower[c.ID] = binary.LittleEndian.AppendUint64(nil, uint64(stats.Min))[:size]
			upper[c.ID] = binary.LittleEndian.AppendUint64(nil, uint64(stats.Max))[:size]
		}
	}
	builder, err := iceberg.NewDataFileBuilder(spec, content, t.url(f.Name), iceberg.ParquetFile, partition, nil, nil, f.Rows, f.Size)
	if err != nil {
		return nil, err
	}
	return builder.ValueCounts(counts).NullValueCounts(nulls).LowerBoundValues(lower).UpperBoundValues(upper).Build(), nil
}

// writeManifest leaves out the files that a snapshot has removed, whose bounds may be of erased rows.
func (t *Table) writeManifest(ctx context.Context, name string, s schema, snapshotID int64, entries []entry) (iceberg.ManifestFile, error) {
	parsed, err := s.parsed()
	if err != nil {
		return nil, err
	}
	content := iceberg.ManifestContentData
	if entries[0].Deletes != "" {
		content = iceberg.ManifestContentDeletes
	}
	var out bytes.Buffer
	writer, err := iceberg.NewManifestWriter(formatVersion, &out, t.layout.spec(), parsed, snapshotID, iceberg.WithManifestWriterContent(content))
	if err != nil {
		return nil, err
	}
	for _, e := range entries {
		described, err := t.describe(e.File, s.Columns)
		if err != nil {
			return nil, err
		}
		write, status := writer.Existing, iceberg.EntryStatusEXISTING
		if e.snapshotID == snapshotID {
			write, status = writer.Add, iceberg.EntryStatusADDED
		}
		if err := write(iceberg.NewManifestEntry(status, &e.snapshotID, &e.sequence, &e.sequence, described)); err != nil {
			return nil, err
		}
	}
	if err := writer.Close(); err != nil {
		return nil, err
	}
	if err := t.put(ctx, name, out.Bytes()); err != nil {
		return nil, err
	}
	return writer.ToManifestFile(t.url(name), int64(out.Len()), iceberg.WithManifestFileContent(content))
}

func (t *Table) readManifests(ctx context.Context) error {
	content, err := t.store.Read(ctx, t.nameOf(t.meta.current().ManifestList))
	if err != nil {
		return err
	}
	list, err := iceberg.ReadManifestList(bytes.NewReader(content))
	if err != nil {
		return fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	for _, listed := range list {
		if content, err = t.store.Read(ctx, t.nameOf(listed.FilePath())); err != nil {
			return err
		}
		read, err := iceberg.ReadManifest(listed, bytes.NewReader(content), true)
		if err != nil {
			return fmt.Errorf("%w: %w", ErrDamaged, err)
		}
		m := manifest{listed: listed}
		for _, e := range read {
			m.entries = append(m.entries, entry{t.fileOf(e.DataFile()), e.SnapshotID(), e.SequenceNum()})
			t.manifests[m.entries[0].group()] = m
		}
	}
	return nil
}

func (t *Table) fileOf(described iceberg.DataFile) *File {
	f := &File{Name: t.nameOf(described.FilePath()), Rows: described.Count(), Size: described.FileSizeBytes(), Stats: map[int]Stats{}}
	lower, upper := described.LowerBoundValues(), described.UpperBoundValues()
	f.Deletes = t.nameOf(string(lower[deletePathID]))
	switch month := described.Partition()[iceberg.PartitionDataIDStart].(type) {
	case int32:
		f.Partition = Partition{month, true}
	case int:
		f.Partition = Partition{int32(month), true}
	}
	for id, nulls := range described.NullValueCounts() {
		f.Stats[id] = Stats{nulls, boundOf(lower[id]), boundOf(upper[id]), lower[id] != nil}
	}
	return f
}

func boundOf(encoded []byte) int64 {
	switch len(encoded) {
	case 4:
		return int64(int32(binary.LittleEndian.Uint32(encoded)))
	case 8:
		return int64(binary.LittleEndian.Uint64(encoded))
	}
	return 0
}

func (t *Table) url(name string) string { return t.store.URL() + "/" + name }

// nameOf finds a file in the store, also if that has been moved since the metadata was written.
func (t *Table) nameOf(url string) string {
	return strings.TrimPrefix(url, strings.TrimSuffix(t.meta.Location, t.dir))
}
