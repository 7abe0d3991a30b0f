package instance

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"strings"

	"github.com/yoda-proxy/yoda/cdc/logical"
	"github.com/yoda-proxy/yoda/cdc/logical/pglogical"
	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/server/config"
	"github.com/yoda-proxy/yoda/internal/server/datadir"
)

// startLogical starts logical capture into the open mirror, without waiting for the source. It returns nil
// if the source is not Postgres, or if every table is polled.
func (in *Instance) startLogical() (*logical.Source, error) {
	sidecar := in.config.Sidecar
	selection := pglogical.Selection{Include: sidecar.Include, Exclude: sidecar.Exclude}
	for _, table := range sidecar.Tables {
		selection.Listed = append(selection.Listed, pglogical.Listed{Name: table.TableName, Columns: table.Columns, Polled: sidecar.Polled(table)})
	}
	if sidecar.SourceType != config.SourcePostgres || sidecar.Capture == config.CapturePoll || selection.Empty() {
		return nil, nil
	}
	source, err := postgres.Parse(sidecar.Source)
	if err != nil {
		return nil, err
	}
	// These are stored before they are used, so that no crash can leave a slot that nobody knows, or notes that nobody trusts.
	state := &in.dir.State
	state.Slot, state.AuthorKey = cmp.Or(state.Slot, "yoda_"+strings.ToLower(rand.Text()[:12])), cmp.Or(state.AuthorKey, rand.Text())
	if err := in.dir.Save(); err != nil {
		return nil, err
	}
	options := pglogical.Options{
		Source: source, Name: in.dir.State.Slot, Publication: sidecar.Publication, Selection: selection, AuthorKey: pglogical.AuthorKey(state.AuthorKey),
		UnboundedWAL: sidecar.UnboundedWAL, NoTrigger: sidecar.DDLTrigger != nil && !*sidecar.DDLTrigger, Copies: sidecar.ForwardWrites,
	}
	return logical.Add(in.pipeline, options), nil
}

// Detach removes a data directory's replication slot, event trigger and publication from the source, and returns their name, or ""
// if it never had any. The mirror and its history stay. It fails with datadir.ErrInUse while a server runs on them.
func Detach(ctx context.Context, c *config.Config) (name string, err error) {
	if c.Sidecar == nil || c.Sidecar.SourceType != config.SourcePostgres {
		return "", errors.New("there is no Postgres source to detach from: give the same --upstream or --config as to serve")
	}
	source, err := postgres.Parse(c.Sidecar.Source)
	if err != nil {
		return "", err
	}
	dir, err := datadir.Open(c.Engine.DataDir)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, dir.Close()) }()
	if dir.State.Slot == "" {
		return "", nil
	}
	return dir.State.Slot, pglogical.Detach(ctx, source, dir.State.Slot)
}
