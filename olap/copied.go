package olap

import (
	"context"
	"slices"

	"github.com/yoda-proxy/yoda/temporal"
)

// CopyKind is what a relation is whose source sends none of its changes. The mirror has only a copy of it, without history.
type CopyKind string

// The kinds. A table that is followed has none.
const (
	Materialized CopyKind = "materialized view"
	Keyless      CopyKind = "table without a replica identity"
)

// IsCopied reports whether the mirror has only a copy of the table, which its source must confirm before a read.
func (d Definition) IsCopied() bool { return d.Copied != "" }

// ClearCopy frees the rows of a copied table that has never had a history, so that they do not become a part of one.
func (w *Writer) ClearCopy(ctx context.Context, t *Table) error {
	never := temporal.Gaps{{After: temporal.Beginning, Until: temporal.Forever}}
	if !t.IsCopied() || t.Rows == 0 || t.Versions() > t.Rows || !slices.Equal(t.Gaps, never) {
		return nil
	}
	s := w.script(ctx, t)
	t.Rows -= s.run("DELETE FROM %s", t.live())
	return s.err
}
