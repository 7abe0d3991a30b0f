package instance

import (
	"context"
	"fmt"

	"github.com/yoda-proxy/yoda/olap/lake"
)

// keepCopies starts the Parquet copy, and has yoda.sync() and a clean stop take what yoda.forget has erased out of every file.
func (in *Instance) keepCopies() error {
	parquet, err := in.keepParquetCopy()
	if err != nil || in.mirror == nil {
		return err
	}
	in.pipeline.Settle = func(ctx context.Context) error {
		if err := in.ledger.Settle(func() error { return in.scrub(ctx, parquet) }); err != nil {
			return fmt.Errorf("erased versions are still on disk: %w", err)
		}
		return nil
	}
	in.onClose(func() error { return in.pipeline.Settle(context.Background()) })
	return nil
}

// scrub takes a copy that may be nil.
func (in *Instance) scrub(ctx context.Context, parquet *lake.Copy) error {
	in.backingUp.Lock() // A backup needs the change log, and the mirror's present file.
	err := in.pipeline.Scrub(ctx)
	in.backingUp.Unlock()
	if err == nil && parquet != nil {
		err = parquet.Update(ctx)
	}
	if err != nil {
		return err
	}
	return in.replaceBackups(ctx)
}
