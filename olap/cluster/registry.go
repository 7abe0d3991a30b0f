package cluster

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/yoda-proxy/yoda/internal/engine/trino"
	"github.com/yoda-proxy/yoda/internal/sql/trinosql"
	"github.com/yoda-proxy/yoda/olap/lake"
)

// registry tells Trino's own catalog of the commits that reads need, where the lake has no REST catalog. A registered table
// stays at its metadata file, so each commit gets a name, and the replaced ones go when the next is registered.
type registry struct {
	client *trino.Client
	schema string
	// turn is held while Trino's catalog is changed.
	turn chan struct{}

	mu sync.Mutex
	// tables is nil until what an earlier process has left has been listed.
	tables map[string]*registered
}

type registered struct {
	// table is the ID of the mirror's, or zero if the registration is of no more use.
	table, readers int
}

// registeredName starts with what tells this mirror from others that share the schema.
func registeredName(mirror string, e *lake.Edition) string {
	return fmt.Sprintf("yoda_%.6x_%d_%d", sha256.Sum256([]byte(mirror)), e.Table.ID, e.Snapshot)
}

const prefixLength = len("yoda_") + 2*6

// hold has an edition registered until release, which is told how the read has ended.
func (r *registry) hold(ctx context.Context, name string, e *lake.Edition) (release func(error), err error) {
	select {
	case r.turn <- struct{}{}:
		defer func() { <-r.turn }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if r.tables == nil {
		if err := r.list(ctx, name[:prefixLength]); err != nil {
			return nil, err
		}
	}
	if !r.isUsable(name) {
		r.unregister(ctx, func(t *registered) bool { return t.table == e.Table.ID || t.table == 0 })
		r.note(name, 0) // The call may take effect although it fails.
		err := r.call(ctx, "register_table", name, e.Location, e.Metadata)
		if failure, is := errors.AsType[*trino.Failure](err); err != nil && (!is || !strings.HasSuffix(failure.Name, "ALREADY_EXISTS")) {
			return nil, err
		}
	}
	t := r.note(name, e.Table.ID)
	r.mu.Lock()
	defer r.mu.Unlock()
	t.readers++
	return func(outcome error) {
		r.mu.Lock()
		defer r.mu.Unlock()
		t.readers--
		if failure, is := errors.AsType[*trino.Failure](outcome); is && slices.Contains(outdated, failure.Name) {
			t.table = 0 // Someone may have dropped it.
		}
	}, nil
}

func (r *registry) isUsable(name string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.tables[name] != nil && r.tables[name].table != 0
}

func (r *registry) note(name string, table int) *registered {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.tables[name] == nil {
		r.tables[name] = &registered{}
	}
	r.tables[name].table = table
	return r.tables[name]
}

func (r *registry) list(ctx context.Context, prefix string) error {
	schema, tables := trinosql.Name(r.client.Catalog, r.schema), map[string]*registered{}
	show := func() error {
		return r.client.Query(ctx, "SHOW TABLES FROM "+schema, func(cells []any) error {
			if name, _ := cells[0].(string); strings.HasPrefix(name, prefix) {
				tables[name] = &registered{}
			}
			return nil
		})
	}
	err := show()
	if failure, is := errors.AsType[*trino.Failure](err); is && failure.Name == "SCHEMA_NOT_FOUND" {
		err = r.client.Exec(ctx, "CREATE SCHEMA IF NOT EXISTS "+schema)
	}
	if err == nil {
		r.tables = tables
	}
	return err
}

func (r *registry) call(ctx context.Context, procedure string, args ...string) error {
	list := []string{trinosql.Quote(r.schema)}
	for _, arg := range args {
		list = append(list, trinosql.Quote(arg))
	}
	return r.client.Exec(ctx, "CALL "+trinosql.Name(r.client.Catalog, "system", procedure)+"("+strings.Join(list, ", ")+")")
}

// unregister needs the turn. It touches no file, and what it fails at is listed again by the next process.
func (r *registry) unregister(ctx context.Context, matches func(*registered) bool) {
	var names []string
	r.mu.Lock()
	for name, t := range r.tables {
		if t.readers == 0 && matches(t) {
			names = append(names, name)
			delete(r.tables, name)
		}
	}
	r.mu.Unlock()
	for _, name := range names {
		if _ = r.call(ctx, "unregister_table", name); ctx.Err() != nil {
			r.note(name, 0)
		}
	}
}

func (r *registry) close() {
	const patience = 2 * time.Second
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	select {
	case r.turn <- struct{}{}:
		r.unregister(ctx, func(*registered) bool { return true })
		<-r.turn
	case <-ctx.Done():
	}
}
