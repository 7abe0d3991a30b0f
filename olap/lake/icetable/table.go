// Package icetable commits Parquet files to an Iceberg table that has one writer and needs no catalog.
//
// A commit writes manifests, and then takes effect by writing the folder's next metadata file. Nothing that a snapshot needs
// is removed before the metadata has stopped listing it. Manifests are iceberg-go's work; its package table is not used, since
// it brings a query engine and gRPC along.
package icetable

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/iceberg-go"

	"github.com/yoda-proxy/yoda/olap/lake/store"
)

// ErrDamaged says that a table's metadata is incomplete, or cannot be parsed.
var ErrDamaged = errors.New("the table's metadata is damaged")

// Layout is what never changes about a table.
type Layout struct {
	// Base are columns that it always has, with the ids from 1 on.
	Base []Column
	// MonthOf is the id of the one by whose month it is partitioned, or zero. PartitionName names that month.
	MonthOf       int
	PartitionName string
}

func (l Layout) spec() iceberg.PartitionSpec {
	if l.MonthOf == 0 {
		return iceberg.NewPartitionSpec()
	}
	return iceberg.NewPartitionSpec(iceberg.PartitionField{
		SourceIDs: []int{l.MonthOf}, FieldID: iceberg.PartitionDataIDStart, Name: l.PartitionName, Transform: iceberg.MonthTransform{},
	})
}

// Table is the table of one folder. One goroutine at a time may use it, and after an error it must be opened again.
type Table struct {
	store  store.Store
	dir    string
	layout Layout
	// meta is nil before the first commit. version numbers its file, and hinted is the one that hintName has.
	meta            *metadata
	version, hinted int
	manifests       map[group]manifest
	garbage         []garbage
}

// garbage is a file that the current snapshot has not needed since a time, in milliseconds.
type garbage struct {
	name  string
	since int64
}

const (
	hintName = "/metadata/version-hint.text"
	// firstVersionKey has, in a snapshot's summary, the number of the first metadata file in which it was current.
	firstVersionKey = "yoda.first-version"
)

var metadataPattern = regexp.MustCompile(`^(.+)/metadata/(?:v(\d+)\.metadata\.json|snap-\d+-\d+\.avro|\d+-\d+-m\d+\.avro|version-hint\.text)$`)

// FolderOf returns the folder of the table whose metadata includes a file of that name.
func FolderOf(name string) (dir string, isMetadata bool) {
	if parts := metadataPattern.FindStringSubmatch(name); parts != nil {
		return parts[1], true
	}
	return "", false
}

func (t *Table) metadataName(version int) string {
	return fmt.Sprintf("%s/metadata/v%d.metadata.json", t.dir, version)
}

// New returns the table of a folder that has no files.
func New(files store.Store, dir string, layout Layout) *Table {
	return &Table{store: files, dir: dir, layout: layout, manifests: map[group]manifest{}}
}

// Open reads the table of a folder that has those files. Any that it does not need will be removed. With ErrDamaged it returns
// a table that has had no commit.
func Open(ctx context.Context, files store.Store, dir string, layout Layout, names []string) (*Table, error) {
	t := New(files, dir, layout)
	for _, name := range names {
		if parts := metadataPattern.FindStringSubmatch(name); parts != nil {
			version, _ := strconv.Atoi(parts[2])
			t.version = max(t.version, version)
		}
	}
	err := t.read(ctx)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	if err != nil && !errors.Is(err, ErrDamaged) {
		return nil, err
	}
	var since int64
	if err != nil {
		t.meta, t.manifests = nil, map[group]manifest{}
	} else if t.meta != nil && len(t.meta.Snapshots) > 1 {
		since = t.meta.current().At
	}
	needed := t.needed()
	for _, name := range names {
		if !needed[name] {
			t.garbage = append(t.garbage, garbage{name, since})
		}
	}
	return t, err
}

func (t *Table) read(ctx context.Context) error {
	if t.version == 0 {
		return nil
	}
	content, err := t.store.Read(ctx, t.metadataName(t.version))
	if err != nil {
		return err
	}
	t.meta = &metadata{}
	var author struct{ Properties map[string]string }
	if json.Unmarshal(content, &author) == nil && author.Properties[writerKey] != writer {
		return fmt.Errorf("%s is an Iceberg table that %s did not write", t.url(t.dir), writer)
	}
	if err := json.Unmarshal(content, t.meta); err != nil || len(t.meta.Snapshots) == 0 {
		return fmt.Errorf("%w: %s", ErrDamaged, t.metadataName(t.version))
	}
	if hint, err := t.store.Read(ctx, t.dir+hintName); err == nil {
		t.hinted, _ = strconv.Atoi(string(hint))
	}
	return t.readManifests(ctx)
}

// needed has the files of the current snapshot. A reader may have been given any metadata file in which that was current.
func (t *Table) needed() map[string]bool {
	needed := map[string]bool{t.dir + hintName: true}
	if t.meta == nil {
		return needed
	}
	first, _ := strconv.Atoi(t.meta.current().Summary[firstVersionKey])
	for version := cmp.Or(first, t.version); version <= t.version; version++ {
		needed[t.metadataName(version)] = true
	}
	needed[t.nameOf(t.meta.current().ManifestList)] = true
	for _, m := range t.manifests {
		needed[t.nameOf(m.listed.FilePath())] = true
		for _, e := range m.entries {
			needed[e.Name] = true
		}
	}
	return needed
}

// Exists reports whether the table has had a commit.
func (t *Table) Exists() bool { return t.meta != nil }

// HasMoved reports whether the metadata gives the files another place than the one where they are.
func (t *Table) HasMoved() bool { return t.meta != nil && t.meta.Location != t.url(t.dir) }

// LastCommit returns the sequence number and the time of the current snapshot, or zeros.
func (t *Table) LastCommit() (sequence int64, at time.Time) {
	if t.meta == nil {
		return 0, time.Time{}
	}
	return t.meta.LastSequence, time.UnixMilli(t.meta.current().At)
}

// Current returns the URL of the folder, the name of the metadata file there, and the ID of its snapshot. It needs a commit.
func (t *Table) Current() (location, metadataFile string, snapshotID int64) {
	return t.meta.Location, path.Base(t.metadataName(t.version)), t.meta.CurrentSnapshotID
}

// UUID tells the table from any other that the folder has had. It needs a commit.
func (t *Table) UUID() string { return t.meta.UUID }

// Property returns one of the last commit's.
func (t *Table) Property(key string) string {
	if t.meta == nil {
		return ""
	}
	return t.meta.Properties[key]
}

// Files lists those of the current snapshot.
func (t *Table) Files() (files []*File) {
	for _, m := range t.manifests {
		for _, e := range m.entries {
			files = append(files, e.File)
		}
	}
	return files
}

func (t *Table) put(ctx context.Context, name string, content []byte) error {
	return t.store.Put(ctx, name, bytes.NewReader(content), int64(len(content)))
}

// publish writes the next metadata file.
func (t *Table) publish(ctx context.Context, next *metadata) error {
	content, err := json.Marshal(next)
	if err != nil {
		return err
	}
	if err := t.put(ctx, t.metadataName(t.version+1), content); err != nil {
		return err
	}
	t.meta, t.version = next, t.version+1
	return t.hint(ctx)
}

func (t *Table) hint(ctx context.Context) error {
	if t.hinted == t.version {
		return nil
	}
	t.hinted = t.version
	return t.put(ctx, t.dir+hintName, []byte(strconv.Itoa(t.version)))
}

// HasExpired reports whether files have been out of use since a time.
func (t *Table) HasExpired(cutoff time.Time) bool {
	return slices.ContainsFunc(t.garbage, func(g garbage) bool { return g.since <= cutoff.UnixMilli() })
}

// Expire stops listing the snapshots that were replaced up to a time.
func (t *Table) Expire(ctx context.Context, cutoff time.Time) error {
	if t.meta == nil {
		return nil
	}
	kept := unexpired(t.meta.Snapshots, cutoff)
	if len(kept) == len(t.meta.Snapshots) {
		return t.hint(ctx)
	}
	next := *t.meta
	next.list(kept)
	next.LastUpdated = max(next.LastUpdated, time.Now().UnixMilli())
	return t.publish(ctx, &next)
}

func unexpired(snapshots []snapshot, cutoff time.Time) []snapshot {
	for len(snapshots) > 1 && snapshots[1].At <= cutoff.UnixMilli() {
		snapshots = snapshots[1:]
	}
	return snapshots
}

// Sweep removes, in an order of their names, the files that only expired snapshots needed. It follows Expire with the same time.
func (t *Table) Sweep(ctx context.Context, cutoff time.Time, order func(a, b string) int) error {
	var names []string
	t.garbage = slices.DeleteFunc(t.garbage, func(g garbage) bool {
		if g.since <= cutoff.UnixMilli() {
			names = append(names, g.name)
		}
		return g.since <= cutoff.UnixMilli()
	})
	return t.remove(ctx, slices.SortedFunc(slices.Values(names), order))
}

// Discard removes at once those files that are out of use and that match.
func (t *Table) Discard(ctx context.Context, matches func(name string) bool) error {
	var names []string
	t.garbage = slices.DeleteFunc(t.garbage, func(g garbage) bool {
		if matches(g.name) {
			names = append(names, g.name)
		}
		return matches(g.name)
	})
	return t.remove(ctx, names)
}

// Drop removes all of the table. The metadata files go first and in order, so no reader finds an earlier state.
func (t *Table) Drop(ctx context.Context) error {
	all := t.needed()
	for _, g := range t.garbage {
		all[g.name] = true
	}
	names := slices.SortedFunc(maps.Keys(all), func(a, b string) int {
		rank := func(name string) int {
			if strings.HasSuffix(name, ".metadata.json") {
				return len(name)
			}
			return 1 << 20
		}
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a, b))
	})
	return t.remove(ctx, names)
}

// remove leaves alone the files that the table has only borrowed from another's folder.
func (t *Table) remove(ctx context.Context, names []string) error {
	for _, name := range names {
		if !strings.HasPrefix(name, t.dir+"/") {
			continue
		}
		if err := t.store.Remove(ctx, name); err != nil {
			return err
		}
	}
	return nil
}
