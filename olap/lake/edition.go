package lake

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/engine/duck"
	"github.com/yoda-proxy/yoda/internal/sql/trinosql"
	"github.com/yoda-proxy/yoda/olap"
)

// Edition is one commit of a table of versions, as an engine finds it. It never changes.
type Edition struct {
	olap.Holding
	// Name is the table's in the catalog. It is empty if there is no catalog.
	Name string
	// Location is the URL of its folder, and Metadata the file there that has Snapshot.
	Location, Metadata string
	Snapshot           int64
	// Columns has the table's own, and then those of history.
	Columns []trinosql.Column
	// reshapes is the copy's count at the time.
	reshapes int64
}

// Editions are by the ID of the mirror's table.
type Editions map[int]*Edition

// Editions returns the latest, which are of a state of the mirror that has passed. It never waits.
func (c *Copy) Editions() Editions {
	if latest := c.editions.Load(); latest != nil && latest.mirror == c.Mirror.Identity() {
		return latest.Editions
	}
	return nil
}

type editionsOf struct {
	mirror string
	Editions
}

// NamesHold reports whether an edition's columns have had their names ever since. A catalog reads any snapshot by the latest ones.
func (c *Copy) NamesHold(e *Edition) bool { return e.Name == "" || e.reshapes == c.reshapes.Load() }

// noteEditions keeps the earlier one of a table that is being copied, or that the catalog has not been told of.
func (c *Copy) noteEditions() {
	before, now := c.Editions(), Editions{}
	for t, name := range viewNames(c.shown()) {
		if name = strings.ToLower(name) + historySuffix; c.catalog == nil {
			name = ""
		}
		e := before[t.Table]
		isShown := t.history.Exists() && t.source.State != olap.Copying && (name == "" || c.catalog.Shows(name, t.history))
		if isShown && !c.isLatest(e, t, name) {
			e = c.editionOf(t, name)
		}
		if e != nil {
			now[t.Table] = e
		}
	}
	c.editions.Store(&editionsOf{c.identity, now})
}

func (c *Copy) isLatest(e *Edition, t *table, name string) bool {
	_, _, snapshot := t.history.Current()
	return e != nil && e.Snapshot == snapshot && e.Table == t.source && e.Name == name && c.NamesHold(e)
}

func (c *Copy) editionOf(t *table, name string) *Edition {
	e := &Edition{Holding: olap.Holding{Table: t.source, LastSeq: t.lastSeq(), LastPast: olap.FirstPlace}, Name: name, reshapes: c.reshapes.Load()}
	e.Location, e.Metadata, e.Snapshot = t.history.Current()
	for _, part := range parts {
		for _, f := range t.files[part] {
			if e.Tally = e.Plus(f.remaining); part == olap.Past {
				e.LastPast = f.last
			}
		}
	}
	for _, f := range t.Fields {
		if position := positionOf(t.source, f); f.IsText { // These come last.
			e.Columns[position].Overflow = f.Name
		} else {
			rep := duck.RepOf(t.source.Relation.Columns[position].Type)
			e.Columns = append(e.Columns, trinosql.Column{Name: f.Name, Precision: rep.Width, Scale: rep.Scale, HasExtremes: t.hasExtremes(f.ID, f.Type)})
		}
	}
	for _, column := range historyColumns {
		e.Columns = append(e.Columns, trinosql.Column{Name: column.Name, HasExtremes: t.hasExtremes(column.ID, column.Type)})
	}
	return e
}

// hasExtremes reports whether a column has times beyond boundReach, for which a file gets no bounds.
func (s contents) hasExtremes(id int, typeName string) bool {
	return boundReach[typeName] > 0 && slices.ContainsFunc(slices.Concat(s.files[olap.Past], s.files[olap.Live], s.files[olap.Graves]), func(f *file) bool {
		stats, has := f.Stats[id]
		return has && !stats.IsBounded && stats.Nulls < f.Rows
	})
}

// request asks Follow for a commit.
type request struct {
	done   <-chan struct{}
	answer chan hastened
}

type hastened struct {
	snapshot *olap.Snapshot
	editions Editions
	err      error
}

// Hasten has a copy that is being followed commit now. It returns the state of the mirror that was committed, to be closed.
func (c *Copy) Hasten(ctx context.Context) (*olap.Snapshot, Editions, error) {
	r := request{ctx.Done(), make(chan hastened)}
	select {
	case c.requests <- r:
	case <-ctx.Done():
	}
	select {
	case h := <-r.answer:
		return h.snapshot, h.editions, h.err
	case <-ctx.Done():
		return nil, nil, context.Cause(ctx)
	}
}

// serve is an update. If it was asked for, it hands its snapshot over, so that the asker has nothing to make up for however fast tables change.
func (c *Copy) serve(ctx context.Context, r *request) (changed bool, err error) {
	if r == nil {
		return c.update(ctx, false)
	}
	c.mu.Lock()
	var h hastened
	changed, err = c.updateWith(ctx, false, func(snapshot *olap.Snapshot) { h.snapshot = snapshot })
	h.editions, h.err = c.Editions(), err
	c.mu.Unlock()
	if errors.Is(err, ErrCatalog) { // It may have refused only other tables.
		h.err = nil
	} else if h.snapshot != nil && err != nil {
		h.snapshot.Close()
		h.snapshot = nil
	}
	select {
	case r.answer <- h:
	case <-r.done:
		if h.snapshot != nil {
			h.snapshot.Close()
		}
	}
	return changed, err
}
