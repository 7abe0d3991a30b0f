package lake

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/olap"
	"github.com/yoda-proxy/yoda/olap/lake/icetable"
	"github.com/yoda-proxy/yoda/olap/lake/store"
)

// descriptionKey is the property that has a table's description.
const descriptionKey = "yoda.description"

// contents is one state of a table.
type contents struct {
	description
	// files has each part's, in order.
	files map[olap.Part][]*file
}

// table is a folder with the Iceberg table of some versions, and one beside it whose table has just the files of the current rows.
type table struct {
	dir              string
	history, current *icetable.Table
	contents
	// source is the mirror's table as it was last seen. It is nil until then.
	source *olap.Table
	// mustPurge is set from when earlier snapshots have become wrong, or hold what was erased, until they are gone.
	mustPurge bool
}

func newTable(files store.Store, dir string) *table {
	return &table{dir: dir, history: icetable.New(files, dir, historyLayout), current: icetable.New(files, dir+currentSuffix, currentLayout)}
}

// openTable reads the tables of a folder, given the files of each folder. What is damaged will be written again.
func (c *Copy) openTable(ctx context.Context, dir string, names map[string][]string) (*table, error) {
	open := func(dir string, layout icetable.Layout) (*icetable.Table, error) {
		opened, err := icetable.Open(ctx, c.Store, dir, layout, names[dir])
		if errors.Is(err, icetable.ErrDamaged) {
			c.Logger.Warn("a table of the lake will be written again", "table", dir, "error", err)
			return opened, nil
		}
		return opened, err
	}
	t := &table{dir: dir}
	var err error
	if t.history, err = open(dir, historyLayout); err != nil {
		return nil, err
	}
	if t.current, err = open(dir+currentSuffix, currentLayout); err != nil || !t.history.Exists() {
		return t, err
	}
	t.files = presentFiles(t.history.Files(), names[dir])
	return t, json.Unmarshal([]byte(t.history.Property(descriptionKey)), &t.description)
}

// presentFiles leaves out those that the store has lost. Their versions then count as missing from the next file.
func presentFiles(listed []*icetable.File, names []string) map[olap.Part][]*file {
	present, deletes, files := map[string]bool{}, map[string]*icetable.File{}, map[olap.Part][]*file{}
	for _, name := range names {
		present[name] = true
	}
	for _, f := range listed {
		deletes[f.Deletes] = f
	}
	for _, data := range listed {
		if f, ours := parseFile(data, deletes[data.Name]); ours && present[f.Name] && (f.deletes == nil || present[f.deletes.Name]) {
			files[f.part] = append(files[f.part], f)
		}
	}
	for _, list := range files {
		slices.SortFunc(list, func(a, b *file) int {
			return cmp.Or(cmp.Compare(a.last.To, b.last.To), cmp.Compare(a.last.Seq, b.last.Seq))
		})
	}
	return files
}

// write returns the contents that a table must have, once it has written their files. It starts from those of an earlier state.
func (c *Copy) write(ctx context.Context, t *table, from contents, source *olap.Table, snapshot *olap.Snapshot) (next contents, err error) {
	u := &update{Copy: c, ctx: ctx, dir: t.dir, versions: snapshot.Versions(ctx, source), evolution: from.evolve(c.identity, source), endedSince: olap.FirstPlace.To}
	u.columns, next = columnsOf(source, u.Fields), contents{u.description, map[olap.Part][]*file{}}
	if u.isRevised {
		from.files = nil
	}
	t.mustPurge = t.mustPurge || u.isRevised || u.isErased
	for _, part := range parts {
		if next.files[part], err = u.part(part, from.files[part]); err != nil {
			break
		}
	}
	return next, err
}

func (s contents) listed(parts ...olap.Part) (listed []*icetable.File) {
	for _, part := range parts {
		for _, f := range s.files[part] {
			if listed = append(listed, f.File); f.deletes != nil {
				listed = append(listed, f.deletes)
			}
		}
	}
	return listed
}

// publish commits a table's next contents, where they differ. History goes first, since it owns the files.
func (c *Copy) publish(ctx context.Context, t *table, next contents, at time.Time) error {
	described, err := json.Marshal(next.description)
	if err != nil {
		return err
	}
	if t.history.Exists() && !slices.Equal(t.ownColumns(), next.ownColumns()) {
		c.reshapes.Add(1)
	}
	anew := t.Table != next.Table
	t.mustPurge = t.mustPurge || anew && t.history.Exists() || t.history.HasMoved()
	commit := icetable.Commit{Sequence: c.commit, At: at, Cutoff: c.cutoff(t), Anew: anew, State: icetable.State{
		Columns: slices.Concat(next.ownColumns(), historyColumns), Files: next.listed(parts...), Properties: map[string]string{descriptionKey: string(described)},
	}}
	if err := t.history.Commit(ctx, commit); err != nil {
		return err
	}
	t.contents = next
	commit.State = icetable.State{Columns: next.currentColumns(), Files: next.listed(olap.Live), Properties: map[string]string{historyKey: t.history.UUID()}}
	commit.Anew = t.current.Property(historyKey) != t.history.UUID()
	return t.current.Commit(ctx, commit)
}

// historyKey is the property of a table of current rows that says whose files it has.
const historyKey = "yoda.history-uuid"

// endOfTime is the cutoff at which only the current snapshot stays.
var endOfTime = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)

// cutoff is the time up to which replaced snapshots may go.
func (c *Copy) cutoff(t *table) time.Time {
	if t.mustPurge || c.Once {
		return endOfTime
	}
	return time.Now().Add(-c.KeepSnapshots)
}

// size counts the versions and their files.
func (s contents) size() (versions int64, files int) {
	for _, list := range s.files {
		for _, f := range list {
			versions, files = versions+f.remaining.Rows, files+1
		}
	}
	return versions, files
}

// lastSeq is the highest number of a version in the files.
func (s contents) lastSeq() (seq int64) {
	for _, list := range s.files {
		for _, f := range list {
			seq = max(seq, f.Stats[historyID(catalog.HistorySeq)].Max)
		}
	}
	return seq
}
