// Package lake keeps a copy of the mirror's history as Iceberg tables.
//
// The mirror is the truth. Each file holds a range of one part of a table, and an update compares the range's tally in a
// snapshot of the mirror with the file's. So the same steps follow new versions, erasures, a crash and a lost file.
// A version that ends is written again, with its end, and is deleted by position from the file that had it.
package lake

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/yoda-proxy/yoda/olap"
	"github.com/yoda-proxy/yoda/olap/lake/icetable"
	"github.com/yoda-proxy/yoda/olap/lake/store"
)

const (
	format = 2
	// progressFile says which commit every table has, so that a reader of several can see whole transactions.
	progressFile = "yoda-progress/progress.json"
	// Updates are a second apart, and up to busyPause while each finds changes, since a commit writes about ten files.
	idlePause, busyPause = time.Second, 5 * time.Second
)

type progress struct {
	Format int    `json:"format"`
	Mirror string `json:"mirror"`
	// Seq is the highest _yoda_seq in the files.
	Seq    int64 `json:"seq"`
	Commit int64 `json:"last_commit"`
	// At is no earlier than any snapshot of that commit, and earlier than all of the next.
	At time.Time `json:"at,omitzero"`
}

// Options describe a copy.
type Options struct {
	Mirror *olap.Mirror
	Store  store.Store
	// Catalog is where the tables are announced, if its URL is set.
	Catalog icetable.CatalogOptions
	// TempDir takes each file while it is being built.
	TempDir string
	// Once is for a copy that is not kept current. Its folders have each version once, and no deletes.
	Once bool
	// KeepSnapshots is how long a query may go on reading a snapshot that has been replaced.
	KeepSnapshots time.Duration
	Logger        *slog.Logger
}

// Copy is the writer of a lake. It is safe for concurrent use.
type Copy struct {
	Options
	catalog  *icetable.Catalog
	requests chan request
	editions atomic.Pointer[editionsOf]
	// reshapes rises before a commit that changes a table's columns.
	reshapes atomic.Int64

	mu sync.Mutex
	// tables are by folder. It is nil until the store has been read, and again after a failure.
	tables map[string]*table
	// identity is the mirror's, and seen its tables at the last update.
	identity string
	seen     []*olap.Table
	// commit numbers the updates of all tables, and is the sequence number of their snapshots.
	commit      int64
	committedAt time.Time
	progress    progress
	// firstFormat are files from before the lake was Iceberg. They go once their versions are in tables.
	firstFormat []string
	written     map[string]string
	remarks     []string
}

// ErrCatalog marks a failure of the catalog alone, after which the store is up to date.
var ErrCatalog = errors.New("the lake's catalog is behind")

// New returns a copy that has yet to be updated.
func New(options Options) *Copy {
	c := &Copy{Options: options, requests: make(chan request)}
	if options.Catalog.URL != "" {
		c.catalog = icetable.NewCatalog(options.Catalog, options.Store)
	}
	return c
}

// Follow keeps the copy current until ctx ends. Unless it is hastened, it takes at most a tenth of the time.
func (c *Copy) Follow(ctx context.Context) {
	var asked *request
	for lastFailure, least := "", idlePause; ; {
		started := time.Now()
		changed, err := c.serve(ctx, asked)
		if least = min(least+idlePause/10, busyPause); !changed {
			least = idlePause
		}
		if failure := fmt.Sprint(err); err != nil && ctx.Err() == nil && failure != lastFailure {
			c.Logger.Warn("cannot update the lake; trying again", "error", err)
		}
		lastFailure = fmt.Sprint(err)
		select {
		case <-ctx.Done():
			return
		case r := <-c.requests:
			asked = &r
		case <-time.After(min(max(least, 9*time.Since(started)), time.Minute)):
			asked = nil
		}
	}
}

// Size returns how many versions and files the copy holds.
func (c *Copy) Size() (versions int64, files int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, t := range c.tables {
		own, count := t.size()
		versions, files = versions+own, files+count
	}
	return versions, files
}

// Reach returns, for the ID of each table, the place of the last superseded version that the lake has.
func (c *Copy) Reach() map[int]olap.Place {
	c.mu.Lock()
	defer c.mu.Unlock()
	reach := map[int]olap.Place{}
	for _, t := range c.tables {
		if files := t.files[olap.Past]; len(files) > 0 {
			reach[t.Table] = files[len(files)-1].last
		}
	}
	return reach
}

// Remarks say where the copy's names or columns are not those that a reader would expect.
func (c *Copy) Remarks() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.remarks
}

// Update brings the copy to the mirror's present state.
func (c *Copy) Update(ctx context.Context) error {
	_, err := c.update(ctx, false)
	return err
}

// Purge is Update, and also removes all earlier snapshots, so that no file holds what the mirror has erased.
func (c *Copy) Purge(ctx context.Context) error {
	_, err := c.update(ctx, true)
	return err
}

func (c *Copy) update(ctx context.Context, purge bool) (changed bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.updateWith(ctx, purge, nil)
}

// updateWith needs the mutex. Unless keep is nil, it takes a snapshot even if nothing has changed, and leaves that to keep.
func (c *Copy) updateWith(ctx context.Context, purge bool, keep func(*olap.Snapshot)) (changed bool, err error) {
	if c.tables == nil || c.identity != c.Mirror.Identity() {
		c.tables, c.seen = nil, nil
		err = c.load(ctx)
	}
	for _, t := range c.tables {
		t.mustPurge = t.mustPurge || purge
	}
	if changed = c.seen == nil || !slices.Equal(c.seen, c.Mirror.Tables()); (changed || keep != nil) && err == nil {
		err = c.advance(ctx, keep)
	}
	if err == nil {
		err = c.tidy(ctx)
	}
	if err != nil && !errors.Is(err, ErrCatalog) {
		c.tables = nil
	}
	return changed, err
}

// advance commits one snapshot of the mirror to all tables.
func (c *Copy) advance(ctx context.Context, keep func(*olap.Snapshot)) error {
	snapshot, err := c.Mirror.ExactSnapshot(ctx)
	if err != nil {
		return err
	}
	if keep == nil {
		keep = (*olap.Snapshot).Close
	}
	defer keep(snapshot)
	if c.identity != c.Mirror.Identity() {
		return errors.New("the mirror has been replaced")
	}
	c.commit++
	drafts, err := c.writeAll(ctx, snapshot)
	if err != nil {
		return err
	}
	c.seen = append([]*olap.Table{}, snapshot.Tables()...)
	// All files are there, so the tables' commits follow each other closely.
	at := c.tick()
	for _, d := range drafts {
		if err := c.publish(ctx, d.table, d.next, at); err != nil {
			return fmt.Errorf("table %s: %w", d.table.dir, err)
		}
	}
	return c.announce(ctx)
}

// tick returns the time for a snapshot, which is later than any other's.
func (c *Copy) tick() time.Time {
	c.committedAt = time.UnixMilli(max(time.Now().UnixMilli(), c.committedAt.UnixMilli()+1))
	return c.committedAt
}

// draft is a table's next contents, whose files have been written.
type draft struct {
	table *table
	next  contents
}

// writeAll leaves the tables without a source that the mirror no longer has in their folders.
func (c *Copy) writeAll(ctx context.Context, snapshot *olap.Snapshot) (drafts []draft, err error) {
	earlier, seen := map[int]contents{}, map[*table]*olap.Table{}
	for _, t := range c.tables {
		seen[t], t.source = t.source, nil
		if t.history.Exists() && !t.history.HasMoved() {
			earlier[t.Table] = t.contents
		}
	}
	sources := tablesByDir(snapshot.Tables())
	for _, dir := range slices.Sorted(maps.Keys(sources)) {
		source, t := sources[dir], c.tables[dir]
		from, isKnown := earlier[source.ID] // It is in another folder if the table has been renamed.
		if !isKnown && !hasHistory(source) {
			continue
		}
		if t == nil {
			t = newTable(c.Store, dir)
			c.tables[dir] = t
		}
		if t.source = source; seen[t] == source {
			continue
		}
		inPlace := isKnown && t.Table == source.ID && !t.history.HasMoved()
		if inPlace {
			from = t.contents
		}
		// A table that is being copied may have versions that will be taken back. Only an erasure cannot wait for that.
		if !inPlace || source.State != olap.Copying || from.Erasures != source.Erasures || from.Revisions != source.Revisions || t.mustPurge {
			from, err = c.write(ctx, t, from, source, snapshot)
		}
		if err == nil && !t.history.Exists() {
			err = c.publish(ctx, t, from, c.tick()) // So that a first copy which fails does not start all over.
		} else {
			drafts = append(drafts, draft{t, from})
		}
		if err != nil {
			return nil, fmt.Errorf("table %s: %w", source.Relation.Name, err)
		}
	}
	return drafts, nil
}

// hasHistory reports whether a table belongs in a lake that does not have it yet.
func hasHistory(t *olap.Table) bool {
	if t.IsCopied() {
		return t.Versions() > t.Rows
	}
	return t.State == olap.Ready || t.Versions() > 0
}

// shown lists the tables that have a source, by folder.
func (c *Copy) shown() []*table {
	tables := slices.DeleteFunc(slices.Collect(maps.Values(c.tables)), func(t *table) bool { return t.source == nil })
	slices.SortFunc(tables, func(a, b *table) int { return strings.Compare(a.dir, b.dir) })
	return tables
}

// announce tells the readers of scripts what has been committed.
func (c *Copy) announce(ctx context.Context) error {
	tables, next := c.shown(), progress{Format: format, Mirror: c.identity, Commit: c.progress.Commit, At: c.progress.At}
	for _, t := range tables {
		if commit, _ := t.lastCommit(); commit > next.Commit {
			next.Commit, next.At = commit, c.committedAt.UTC()
		}
		next.Seq = max(next.Seq, t.lastSeq())
	}
	given := viewNames(tables)
	c.remarkOn(tables, given)
	if err := c.putProgress(ctx, next); err != nil {
		return err
	}
	if err := c.putText(ctx, "spark.sql", sparkViews(c.Store.URL(), tables, given)); err != nil {
		return err
	}
	return c.putText(ctx, "trino.sql", trinoViews(c.Store.URL(), tables, given))
}

func (c *Copy) remarkOn(tables []*table, given map[*table]string) {
	before := c.remarks
	c.remarks = nil
	for _, t := range tables {
		remarks := remarksOn(t.source)
		if given[t] != t.usualName() {
			remarks = append(remarks, fmt.Sprintf("its view is called %q, since another table has its name", given[t]))
		}
		for _, remark := range remarks {
			remark = fmt.Sprintf("%s.%s: %s", t.source.Relation.Schema, t.name(), remark)
			if c.remarks = append(c.remarks, remark); !c.Once && !slices.Contains(before, remark) {
				c.Logger.Warn("the lake differs from its table", "how", remark)
			}
		}
	}
}

func (c *Copy) putProgress(ctx context.Context, next progress) error {
	text, err := json.Marshal(next)
	if err != nil {
		return err
	}
	c.progress = next
	// Readers cache a file's length, so it stays the same.
	return c.putText(ctx, progressFile, fmt.Sprintf("%-199s\n", text))
}

func (c *Copy) putText(ctx context.Context, name, text string) error {
	if c.written[name] == text {
		return nil
	}
	c.written[name] = text
	return c.Store.Put(ctx, name, strings.NewReader(text), int64(len(text)))
}
