package instance

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/cdc/logical"
	"github.com/yoda-proxy/yoda/cdc/logical/pglogical"
	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/server/config"
	"github.com/yoda-proxy/yoda/internal/server/datadir"
)

// startLogical starts logical capture into the open mirror, without waiting for the source. It returns nil
// if the source is not Postgres, or if every table is polled.
func (in *Instance) startLogical() (*logical.Source, error) {
	options, wanted := LogicalOptions(in.config.Sidecar, in.source)
	if !wanted {
		return nil, nil
	}
	// These are stored before they are used, so that no crash can leave a slot that nobody knows, or notes that nobody trusts.
	state := &in.dir.State
	state.Slot, state.AuthorKey = cmp.Or(state.Slot, "yoda_"+strings.ToLower(rand.Text()[:12])), cmp.Or(state.AuthorKey, rand.Text())
	if err := in.dir.Save(); err != nil {
		return nil, err
	}
	options.Name, options.AuthorKey = state.Slot, pglogical.AuthorKey(state.AuthorKey)
	return logical.Add(in.pipeline, options), nil
}

// LogicalOptions are those that follow from the configuration alone. Logical capture is not wanted if every table is polled.
func LogicalOptions(sidecar *config.Sidecar, source *postgres.Source) (_ pglogical.Options, wanted bool) {
	selection := pglogical.Selection{Include: sidecar.Include, Exclude: sidecar.Exclude}
	for _, table := range sidecar.Tables {
		selection.Listed = append(selection.Listed, pglogical.Listed{Name: table.TableName, Columns: table.Columns, Polled: sidecar.Polled(table)})
	}
	return pglogical.Options{
		Source: source, Publication: sidecar.Publication, Selection: selection,
		UnboundedWAL: sidecar.UnboundedWAL, NoTrigger: sidecar.DDLTrigger != nil && !*sidecar.DDLTrigger, Copies: sidecar.ForwardWrites,
	}, source != nil && sidecar.Capture != config.CapturePoll && !selection.Empty()
}

// Detach removes a data directory's replication slots, event triggers and publications from the source, and returns their names.
// The mirrors and their history stay. It fails with datadir.ErrInUse while a server runs on them.
func Detach(ctx context.Context, c *config.Config) (names []string, err error) {
	source, _, err := Sources(c)
	if source == nil {
		return nil, cmp.Or(err, errors.New("there is no Postgres source to detach from: give the same --upstream or --config as to serve"))
	}
	dir, err := datadir.Open(c.Engine.DataDir)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, dir.Close()) }()
	detach := func(from *postgres.Source, state datadir.State) {
		if state.Slot == "" {
			return
		}
		switch failure := pglogical.Detach(ctx, from, state.Slot); {
		case failure == nil:
			names = append(names, state.Slot)
		case from == source || postgres.Code(failure) != codes.InvalidCatalogName: // Otherwise they went with their database.
			err = errors.Join(err, failure)
		}
	}
	detach(source, dir.State)
	for _, name := range datadir.Databases(dir.Path("")) {
		state, failure := datadir.Peek(dir.Path(datadir.OfDatabase(name)))
		err = errors.Join(err, failure)
		detach(source.InDatabase(name), state)
	}
	return names, err
}
