package cdc

import (
	"context"

	"github.com/yoda-proxy/yoda/olap"
)

// Freeze does some work of moving a table's old versions to the lake. It can fail with olap.ErrOvertaken.
func (p *Pipeline) Freeze(ctx context.Context, t *olap.Table, f *olap.Freezing) error {
	if err := p.mirror.Freeze(ctx, f); err != nil {
		return err
	}
	return p.move(ctx, t, func(ctx context.Context, w *olap.Writer, t *olap.Table) error { return w.Adopt(ctx, t, f) })
}

// Thaw brings the versions of one of a table's cold files back into the mirror.
func (p *Pipeline) Thaw(ctx context.Context, t *olap.Table, file olap.ColdFile) error {
	release, err := p.mirror.Prefetch(ctx, t, file)
	if err != nil {
		return err
	}
	defer release()
	return p.move(ctx, t, func(ctx context.Context, w *olap.Writer, t *olap.Table) error { return w.Thaw(ctx, t, file.Name) })
}

// move changes where a table's versions are, and no answer.
func (p *Pipeline) move(ctx context.Context, t *olap.Table, work func(context.Context, *olap.Writer, *olap.Table) error) error {
	_, err := p.eraseIn(ctx, t, &erasure{
		keepsAll: true,
		check:    func(*olap.Table) error { return nil },
		erase:    func(ctx context.Context, w *olap.Writer, t *olap.Table) (int64, error) { return 0, work(ctx, w, t) },
	})
	return err
}
