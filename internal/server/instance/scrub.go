package instance

import (
	"context"
	"errors"
	"fmt"

	"github.com/yoda-proxy/yoda/olap/lake"
)

// keepCopies starts the Parquet copy, and has yoda.sync() and a clean stop take what has been erased out of the files.
func (in *Instance) keepCopies() error {
	parquet, err := in.keepParquetCopy()
	if err != nil || in.mirror == nil {
		return err
	}
	if parquet != nil {
		in.background(func(ctx context.Context) { in.keepTiers(ctx, parquet) })
	}
	in.pipeline.Settle = func(ctx context.Context) error { return in.settle(ctx, parquet) }
	in.onClose(func() error { return in.pipeline.Settle(context.Background()) })
	return nil
}

// settle takes a copy that may be nil. Only yoda.forget costs the backups, which are the way back from a mistaken setting.
func (in *Instance) settle(ctx context.Context, parquet *lake.Copy) error {
	in.traces.removing.Lock()
	defer in.traces.removing.Unlock()
	scrub := func() error { return in.scrub(ctx, parquet) }
	if err := in.ledger.Settle(func() error {
		if err := in.removingTraces(scrub); err != nil {
			return err
		}
		return in.replaceBackups(ctx)
	}); err != nil {
		return fmt.Errorf("erased versions are still on disk: %w", err)
	}
	if in.tracesAreDue() {
		if err := in.removingTraces(scrub); err != nil {
			in.logger.Warn("what retention or exclude_columns has erased stays on disk until the next attempt", "error", err)
		}
	}
	return nil
}

func (in *Instance) scrub(ctx context.Context, parquet *lake.Copy) error {
	in.tiers.moving.Lock()
	defer in.tiers.moving.Unlock()
	in.backingUp.Lock() // A backup needs the change log, and the mirror's present file.
	err := in.pipeline.Scrub(ctx)
	if err == nil {
		err = in.scrubCold(ctx)
	}
	in.backingUp.Unlock()
	if err != nil || parquet == nil {
		return err
	}
	if err := parquet.Purge(ctx); !errors.Is(err, lake.ErrCatalog) { // The catalog holds no rows.
		return err
	}
	return nil
}
