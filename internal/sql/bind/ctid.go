package bind

import (
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// ctidOf returns nil unless the item is one table whose rows have rowids.
func (b *binder) ctidOf(it *item) plan.Expr {
	scan, is := it.source.(*plan.Scan)
	if !is || scan.Relation != it.relation || scan.Relation.StoredAs == "" || scan.Relation.WithoutRowID || scan.Period != nil || len(scan.Columns) == 0 {
		return nil
	}
	if scan.Ctid == nil {
		scan.Ctid = b.newColumn(&scope{level: b.owners[scan.Columns[0]]}, "ctid", pgtypes.Of(pgtypes.TidOID))
	}
	return scan.Ctid
}

// checkInnerValues keeps those from clients. A ctid may pick the rows that a statement changes, as in removing duplicates.
func (b *binder) checkInnerValues() {
	if b.out.Write == nil && b.out.Writes == nil && slices.ContainsFunc(b.out.Scans, func(scan *plan.Scan) bool { return scan.Ctid != nil }) {
		unsupported(-1, `system column "ctid" in a statement that writes nothing`)
	}
	for _, t := range slices.Concat(b.out.Params, typesOf(asExprs(b.out.Outputs()))) {
		if pgtypes.Inner(t) {
			unsupported(-1, "type %s", t)
		}
	}
}
