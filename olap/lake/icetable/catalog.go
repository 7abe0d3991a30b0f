package icetable

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"

	"github.com/yoda-proxy/yoda/olap/lake/store"
)

// A catalog's table has these properties, which say what it shows.
const (
	lakeKey  = "yoda.lake"
	tableKey = "yoda.table-uuid"
)

// Catalog announces tables in one namespace of a REST catalog. The tables do not depend on it: it gets a table of its own for
// each, whose snapshots are theirs. One goroutine at a time may use it.
type Catalog struct {
	rest *rest
	lake string
	// told has, for each of our tables there, the metadata that it shows, or nil. It is nil until the namespace has been listed.
	told map[string]*metadata
}

// NewCatalog returns a catalog for the tables of a store.
func NewCatalog(options CatalogOptions, files store.Store) *Catalog {
	return &Catalog{rest: newREST(options), lake: files.URL()}
}

// Show makes the catalog show just those of the store's tables, under those names. It goes on after one has been refused.
func (c *Catalog) Show(ctx context.Context, tables map[string]*Table) (failures error) {
	if c.told == nil {
		if err := c.list(ctx); err != nil {
			return err
		}
	}
	names := slices.Concat(slices.Collect(maps.Keys(c.told)), slices.Collect(maps.Keys(tables)))
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		t := tables[name]
		if t != nil && c.told[name] == t.meta {
			continue
		}
		c.told[name] = nil
		err := c.show(ctx, name, t)
		switch refused := (*refusal)(nil); {
		case err == nil && t == nil:
			delete(c.told, name)
		case err == nil:
			c.told[name] = t.meta
		case statusOf(err) == http.StatusNotFound: // Someone has dropped the namespace.
			c.told = nil
			return errors.Join(failures, fmt.Errorf("table %s: %w", name, err))
		case errors.As(err, &refused):
			failures = errors.Join(failures, fmt.Errorf("table %s: %w", name, err))
		default:
			return errors.Join(failures, err)
		}
	}
	return failures
}

// Shows reports whether the catalog has been told of a table's last commit, under a name.
func (c *Catalog) Shows(name string, t *Table) bool { return t.meta != nil && c.told[name] == t.meta }

// list notes every table of the namespace. Those of other writers are told apart when they are shown.
func (c *Catalog) list(ctx context.Context) error {
	if err := c.rest.configure(ctx); err != nil {
		return err
	}
	namespace := c.rest.Namespace
	err := c.rest.call(ctx, http.MethodGet, "namespaces/"+url.PathEscape(namespace), nil, nil)
	if statusOf(err) == http.StatusNotFound {
		err = c.rest.call(ctx, http.MethodPost, "namespaces", object{"namespace": []string{namespace}}, nil)
	}
	told := map[string]*metadata{}
	for query := ""; err == nil; {
		var page struct {
			Identifiers []struct{ Name string }
			Next        string `json:"next-page-token"`
		}
		err = c.rest.call(ctx, http.MethodGet, c.tables()+query, nil, &page)
		for _, table := range page.Identifiers {
			told[table.Name] = nil
		}
		if query = "?pageToken=" + url.QueryEscape(page.Next); err == nil && page.Next == "" {
			c.told = told
			break
		}
	}
	return err
}

func (c *Catalog) tables() string {
	return "namespaces/" + url.PathEscape(c.rest.Namespace) + "/tables"
}

// shown is what matters of a catalog's table.
type shown struct {
	Metadata struct {
		UUID            string `json:"table-uuid"`
		LastColumnID    int    `json:"last-column-id"`
		CurrentSchemaID int    `json:"current-schema-id"`
		Schemas         []struct {
			ID      int `json:"schema-id"`
			Columns []struct {
				ID   int
				Name string
				Type any // Another writer's may be nested.
			} `json:"fields"`
		}
		Properties map[string]string
		Snapshots  []snapshot
		Refs       map[string]reference
	}
}

// show brings one name up to date with a table, or drops it if that is nil.
func (c *Catalog) show(ctx context.Context, name string, t *Table) error {
	path, there := c.tables()+"/"+url.PathEscape(name), &shown{}
	err := c.rest.call(ctx, http.MethodGet, path, nil, there)
	isOurs := there.Metadata.Properties[lakeKey] == c.lake
	switch {
	case statusOf(err) == http.StatusNotFound:
		there = nil
	case err != nil:
		return err
	case !isOurs && t == nil:
		return nil
	case !isOurs:
		return &refusal{message: "the catalog has a table of that name which is not of this lake"}
	case t == nil || there.Metadata.Properties[tableKey] != t.meta.UUID:
		if err := c.rest.call(ctx, http.MethodDelete, path+"?purgeRequested=false", nil, nil); err != nil {
			return err
		}
		there = nil
	}
	if t == nil {
		return nil
	}
	if there == nil {
		// A catalog numbers a new table's columns from 1, so only the base keeps its ids. The others follow with the first snapshot.
		there = &shown{}
		err := c.rest.call(ctx, http.MethodPost, c.tables(), object{
			"name": name, "schema": newSchema(0, t.layout.Base), "partition-spec": new(t.layout.spec()),
			"properties": State{Properties: map[string]string{"format-version": "2", lakeKey: c.lake, tableKey: t.meta.UUID}}.properties(),
		}, there)
		if err != nil {
			return err
		}
	}
	if updates := there.updatesTo(t.meta); len(updates) > 0 {
		return c.rest.call(ctx, http.MethodPost, path, object{"requirements": there.requirements(), "updates": updates}, nil)
	}
	return nil
}

func (s *shown) requirements() []object {
	return []object{
		{"type": "assert-table-uuid", "uuid": s.Metadata.UUID},
		{"type": "assert-ref-snapshot-id", "ref": mainBranch, "snapshot-id": s.head()},
	}
}

func (s *shown) head() *int64 {
	if main, exists := s.Metadata.Refs[mainBranch]; exists {
		return &main.SnapshotID
	}
	return nil
}

func (s *shown) updatesTo(m *metadata) (updates []object) {
	if id := s.schemaLike(m.schema().Columns); id < 0 {
		next := 0
		for _, known := range s.Metadata.Schemas {
			next = max(next, known.ID+1)
		}
		updates = append(updates,
			object{"action": "add-schema", "schema": newSchema(next, m.schema().Columns), "last-column-id": max(m.LastColumnID, s.Metadata.LastColumnID)},
			object{"action": "set-current-schema", "schema-id": -1})
	} else if id != s.Metadata.CurrentSchemaID {
		updates = append(updates, object{"action": "set-current-schema", "schema-id": id})
	}
	current := m.current()
	if !slices.ContainsFunc(s.Metadata.Snapshots, func(known snapshot) bool { return known.ID == current.ID }) {
		current.Parent, current.SchemaID = s.head(), nil // The catalog has its own numbers for schemas.
		updates = append(updates, object{"action": "add-snapshot", "snapshot": current})
	}
	if head := s.head(); head == nil || *head != current.ID {
		updates = append(updates, object{"action": "set-snapshot-ref", "ref-name": mainBranch, "type": "branch", "snapshot-id": current.ID})
	}
	for _, known := range s.Metadata.Snapshots {
		if !slices.ContainsFunc(m.Snapshots, func(kept snapshot) bool { return kept.ID == known.ID }) {
			updates = append(updates, object{"action": "remove-snapshots", "snapshot-ids": []int64{known.ID}}) // Some take only one at a time.
		}
	}
	return updates
}

// schemaLike returns the id of a schema with those columns, or -1.
func (s *shown) schemaLike(columns []Column) int {
	for _, known := range s.Metadata.Schemas {
		var theirs []Column
		for _, c := range known.Columns {
			theirs = append(theirs, Column{ID: c.ID, Name: c.Name, Type: fmt.Sprint(c.Type)})
		}
		if slices.Equal(theirs, columns) {
			return known.ID
		}
	}
	return -1
}
