package lake

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/yoda-proxy/yoda/olap"
)

// setAsideDir takes the files of a history that the mirror no longer has.
const setAsideDir = "yoda-earlier"

// load reads the store. What is of another mirror, or of a later state than this one's, is the only record
// of its history, so it is set aside rather than replaced.
func (c *Copy) load(ctx context.Context) error {
	c.identity, c.written = c.Mirror.Identity(), map[string]string{}
	lastSeq := c.Mirror.Counter().Last()
	if err := c.readProgress(ctx); err != nil {
		return err
	}
	names, err := c.Store.List(ctx, isOurs)
	if err != nil {
		return err
	}
	tables, err := c.openTables(ctx, names)
	if err != nil {
		return err
	}
	c.firstFormat = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !firstFormatPattern.MatchString(name) })
	foreign := c.progress.Mirror != c.identity || c.progress.Seq > lastSeq
	c.commit, c.committedAt = c.progress.Commit, time.Time{}
	for _, t := range tables {
		commit, at := t.lastCommit()
		if c.commit = max(c.commit, commit); at.After(c.committedAt) {
			c.committedAt = at
		}
		foreign = foreign || t.history.Exists() && (t.Mirror != c.identity || t.lastSeq() > lastSeq)
		t.mustPurge = commit > c.progress.Commit // The update was cut short, perhaps between the table's two commits.
	}
	if foreign {
		return c.setAside(ctx, tables, names)
	}
	for _, t := range tables {
		// The scripts would take the files of a commit that never came for those of a later one.
		last, _ := t.history.LastCommit()
		if !t.history.Exists() {
			last = c.progress.Commit
		}
		err := t.history.Discard(ctx, func(name string) bool {
			_, commit, _ := originOf(name)
			return commit > last
		})
		if err != nil {
			return err
		}
	}
	c.tables = tables
	return nil
}

func (t *table) lastCommit() (commit int64, at time.Time) {
	commit, at = t.history.LastCommit()
	if later, then := t.current.LastCommit(); later > commit {
		return later, then
	}
	return commit, at
}

func (c *Copy) readProgress(ctx context.Context) error {
	c.progress = progress{}
	text, err := c.Store.Read(ctx, progressFile)
	if err == nil {
		err = json.Unmarshal(text, &c.progress)
	}
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("cannot read %s: %w", progressFile, err)
	case c.progress.Format > format:
		return fmt.Errorf("%s has format version %d, and this release writes %d", c.Store.URL(), c.progress.Format, format)
	}
	return nil
}

func (c *Copy) openTables(ctx context.Context, names []string) (_ map[string]*table, err error) {
	byFolder, tables := map[string][]string{}, map[string]*table{}
	for _, name := range names {
		if folder, ours := folderOf(name); ours {
			byFolder[folder] = append(byFolder[folder], name)
		}
	}
	for folder := range byFolder {
		if dir := strings.TrimSuffix(folder, currentSuffix); tables[dir] == nil {
			if tables[dir], err = c.openTable(ctx, dir, byFolder); err != nil {
				return nil, err
			}
		}
	}
	return tables, nil
}

// setAside moves each table, and any other file of ours, and then claims the store.
func (c *Copy) setAside(ctx context.Context, tables map[string]*table, names []string) error {
	aside := setAsideDir + "/" + time.Now().UTC().Format("20060102T150405")
	for slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, aside+"/") }) {
		aside += "-again"
	}
	if len(tables)+len(c.firstFormat) > 0 {
		c.Logger.Warn("setting aside a lake that is not of this mirror", "lake", c.Store.URL(), "to", aside)
	}
	loose := slices.Clone(c.firstFormat)
	for _, name := range names {
		if dir, _, ours := originOf(name); ours && tables[dir] != nil && !tables[dir].history.Exists() {
			loose = append(loose, name)
		}
	}
	for _, name := range loose {
		if err := c.Store.Copy(ctx, name, aside+"/"+name); err != nil {
			return err
		}
	}
	dirs := slices.Sorted(maps.Keys(tables))
	for _, dir := range dirs {
		if err := c.duplicate(ctx, tables[dir], aside+"/"+dir); err != nil {
			return err
		}
	}
	for _, dir := range dirs {
		if err := tables[dir].drop(ctx); err != nil {
			return err
		}
	}
	if err := c.removeFirstFormat(ctx); err != nil {
		return err
	}
	if err := c.putProgress(ctx, progress{Format: format, Mirror: c.identity, Commit: c.commit}); err != nil {
		return err
	}
	c.tables = map[string]*table{}
	return nil
}

// duplicate makes a table in an empty folder that has the contents of another.
func (c *Copy) duplicate(ctx context.Context, t *table, dir string) error {
	if !t.history.Exists() {
		return nil
	}
	next := contents{t.description, map[olap.Part][]*file{}}
	for part, files := range t.files {
		for _, f := range files {
			carried, err := c.carry(ctx, piece{Slice: olap.Slice{Tally: f.remaining}, file: f}, dir)
			if err != nil {
				return err
			}
			next.files[part] = append(next.files[part], carried)
		}
	}
	return c.publish(ctx, newTable(c.Store, dir), next, c.committedAt)
}

func (t *table) drop(ctx context.Context) error {
	if err := t.current.Drop(ctx); err != nil {
		return err
	}
	return t.history.Drop(ctx)
}

func (c *Copy) removeFirstFormat(ctx context.Context) error {
	for ; len(c.firstFormat) > 0; c.firstFormat = c.firstFormat[1:] {
		if err := c.Store.Remove(ctx, c.firstFormat[0]); err != nil {
			return err
		}
	}
	return nil
}
