// Package lake keeps a copy of the mirror's history as Parquet files, for Spark and Trino.
//
// Files never change. One is replaced by writing its successor and then removing it, so a crash can leave
// a version twice but never lose one. The views skip such doubles, and the next update removes them.
package lake

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/yoda-proxy/yoda/olap"
)

const (
	format = 1
	// progressFile tells the views up to which _yoda_seq every table is complete, so they see whole transactions.
	progressFile = "yoda-progress/progress.json"
	// setAsideDir takes the files of a history that the mirror no longer has.
	setAsideDir = "yoda-earlier"
	idleCheck   = time.Second
)

type progress struct {
	Format int    `json:"format"`
	Mirror string `json:"mirror"`
	Seq    int64  `json:"seq"`
}

// Options describe a copy.
type Options struct {
	Mirror *olap.Mirror
	Store  Store
	// TempDir takes each file while it is being built.
	TempDir string
	// Once is for a copy that is not kept current. Its files hold each version's end.
	Once   bool
	Logger *slog.Logger
}

// Copy is a Parquet copy. It is safe for concurrent use.
type Copy struct {
	Options
	mu sync.Mutex
	// files holds each table's folder's files. It is nil until the store has been listed, and again after a failure.
	files   map[string][]file
	tables  map[string]*copied
	written map[string]string
	remarks []string
}

// copied is a table whose files were right when the mirror had it in that state.
type copied struct {
	state  *olap.Table
	layout *layout
}

// New returns a copy that has yet to be updated.
func New(options Options) *Copy { return &Copy{Options: options} }

// Follow keeps the copy current until ctx ends. It takes at most a tenth of the time.
func (c *Copy) Follow(ctx context.Context) {
	for lastFailure := ""; ; {
		started := time.Now()
		err := c.Update(ctx)
		pause := min(max(idleCheck, 9*time.Since(started)), time.Minute)
		if failure := fmt.Sprint(err); err != nil && ctx.Err() == nil && failure != lastFailure {
			c.Logger.Warn("cannot update the Parquet copy; trying again", "error", err)
		}
		lastFailure = fmt.Sprint(err)
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// Size returns how many versions and files the copy holds.
func (c *Copy) Size() (versions int64, files int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, list := range c.files {
		versions, files = versions+total(list).rows, files+len(list)
	}
	return versions, files
}

// Remarks say where the copy's names or columns are not those that a reader would expect.
func (c *Copy) Remarks() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.remarks
}

// Update brings the copy to the mirror's present state.
func (c *Copy) Update(ctx context.Context) (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer func() {
		if err != nil {
			c.files = nil
		}
	}()
	if c.files == nil {
		if err := c.load(ctx); err != nil {
			return err
		}
	}
	if c.current(tablesByDir(c.Mirror.Tables())) {
		return nil
	}
	snapshot, err := c.Mirror.Snapshot(ctx)
	if err != nil {
		return err
	}
	defer snapshot.Close()
	tables := tablesByDir(snapshot.Tables())
	for _, dir := range slices.Sorted(maps.Keys(tables)) {
		if err := c.updateTable(history{ctx, snapshot, tables[dir]}, dir); err != nil {
			return fmt.Errorf("table %s: %w", tables[dir].Relation.Name, err)
		}
	}
	maps.DeleteFunc(c.tables, func(dir string, _ *copied) bool { return tables[dir] == nil })
	for dir, files := range c.files {
		if tables[dir] == nil { // The table has another name now.
			if err := c.remove(ctx, files...); err != nil {
				return err
			}
		}
	}
	return c.publish(ctx)
}

func (c *Copy) current(tables map[string]*olap.Table) bool {
	return c.written[progressFile] != "" && maps.EqualFunc(tables, c.tables, func(t *olap.Table, done *copied) bool { return t == done.state })
}

// tablesByDir gives each table its folder. Of several with one name, all but the newest are told apart by number.
func tablesByDir(tables []*olap.Table) map[string]*olap.Table {
	byDir, oids := map[string]*olap.Table{}, map[uint32]bool{}
	slices.Reverse(tables)
	slices.SortStableFunc(tables, func(a, b *olap.Table) int { return cmp.Compare(rank(a), rank(b)) })
	for _, t := range tables {
		dir := pathPart(t.Relation.Schema) + "/" + pathPart(t.Relation.Name)
		if byDir[dir] != nil {
			dir += fmt.Sprint("_dropped_", t.ID)
		}
		// A dropped table whose OID was given to another cannot be read.
		if oid := uint32(t.Relation.OID); !oids[oid] {
			byDir[dir], oids[oid] = t, true
		}
	}
	return byDir
}

func rank(t *olap.Table) int {
	if t.State == olap.Dropped {
		return 1
	}
	return 0
}

// load lists the store. Files of another mirror, or of a later state than this one's, are the only record
// of their history, so they are set aside rather than replaced.
func (c *Copy) load(ctx context.Context) error {
	names, err := c.Store.List(ctx)
	if err != nil {
		return err
	}
	var stored progress
	text, err := c.Store.Read(ctx, progressFile)
	if err == nil {
		err = json.Unmarshal(text, &stored)
	}
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("cannot read %s: %w", progressFile, err)
	case stored.Format > format:
		return fmt.Errorf("%s has format version %d, and this release writes %d", c.Store.URL(), stored.Format, format)
	}
	foreign := stored.Mirror != c.Mirror.Identity() || stored.Seq > c.Mirror.Counter().Last()
	aside := setAsideDir + "/" + time.Now().UTC().Format("20060102T150405")
	files := map[string][]file{}
	for _, name := range names {
		switch f, ours := parseFile(name); {
		case ours && foreign:
			c.Logger.Warn("setting aside a Parquet file that is not of this mirror", "file", name, "to", aside)
			if err := c.Store.Move(ctx, name, aside+"/"+name); err != nil {
				return err
			}
		case ours:
			files[f.dir] = append(files[f.dir], f)
		}
	}
	c.files, c.tables, c.written = files, map[string]*copied{}, map[string]string{}
	if foreign {
		err = c.putProgress(ctx, 0) // Claim the store before the first file.
		delete(c.written, progressFile)
		return err
	}
	return nil
}

// publish shows the views what has been written.
func (c *Copy) publish(ctx context.Context) error {
	var layouts []*layout
	seq := int64(0)
	for _, dir := range slices.Sorted(maps.Keys(c.tables)) {
		if l := c.tables[dir].layout; l != nil && len(c.files[dir]) > 0 {
			layouts = append(layouts, l)
		}
		for _, f := range c.files[dir] {
			seq = max(seq, f.last)
		}
	}
	c.remarkOn(layouts)
	return errors.Join(
		c.putText(ctx, "spark.sql", sparkViews(c.Store.URL(), layouts)),
		c.putText(ctx, "trino.sql", trinoViews(c.Store.URL(), layouts)),
		c.putProgress(ctx, seq))
}

func (c *Copy) remarkOn(layouts []*layout) {
	given, before := viewNames(layouts), c.remarks
	c.remarks = nil
	for _, l := range layouts {
		remarks := l.remarks
		if given[l] != l.usualName() {
			remarks = append(slices.Clip(remarks), fmt.Sprintf("its view is called %q, since another table has its name", given[l]))
		}
		for _, remark := range remarks {
			remark = fmt.Sprintf("%s.%s: %s", l.schema, l.name, remark)
			if c.remarks = append(c.remarks, remark); !c.Once && !slices.Contains(before, remark) {
				c.Logger.Warn("the Parquet copy differs from its table", "how", remark)
			}
		}
	}
}

func (c *Copy) putProgress(ctx context.Context, seq int64) error {
	text, err := json.Marshal(progress{format, c.Mirror.Identity(), seq})
	if err != nil {
		return err
	}
	// Readers cache a file's length, so it stays the same.
	return c.putText(ctx, progressFile, fmt.Sprintf("%-159s\n", text))
}

func (c *Copy) putText(ctx context.Context, name, text string) error {
	if c.written[name] == text {
		return nil
	}
	c.written[name] = text
	return c.Store.Put(ctx, name, bytes.NewReader([]byte(text)), int64(len(text)))
}
