package olap

import (
	"fmt"
	"slices"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/engine/duck"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/derive"
	"github.com/yoda-proxy/yoda/temporal"
)

// Check says why a table, as a statement was bound to it, cannot be read from the mirror now. The error is 0A000.
func (m *Mirror) Check(bound *catalog.Relation) error {
	if err := m.Err(); err != nil {
		return pgerr.New(codes.FeatureNotSupported, "the mirror is being opened again after a failure").WithDetail("%v", err)
	}
	_, err := m.published.Load().find(bound, false)
	return err
}

func (s *tableSet) find(bound *catalog.Relation, history bool) (*Table, error) {
	var reason string
	t := s.byOID[bound.OID]
	switch {
	case t == nil || bound.Kind != catalog.Table:
		reason = "it is not mirrored"
	case t.State == Copying:
		reason = "it is being copied: " + t.Reason
	case t.State == Unmirrored:
		reason = "it is not mirrored: " + t.Reason
	case t.State == Dropped && !history:
		reason = "it has been dropped"
	case !sameColumns(t.Relation, bound):
		reason = "its columns there are not the same"
	default:
		return t, nil
	}
	return nil, pgerr.New(codes.FeatureNotSupported, "%q cannot be read from the mirror because %s", bound.Name, reason)
}

// historyExpressions compute catalog.HistoryColumns.
var historyExpressions = []string{
	catalog.HistoryValidFrom: "epoch_us(date_trunc('second', _from)) // 1000000",
	catalog.HistoryValidTo:   "epoch_us(date_trunc('second', _to)) // 1000000",
	catalog.HistoryOperation: "_op",
	catalog.HistoryFrom:      "_from",
	catalog.HistoryTo:        "_to",
	catalog.HistorySeq:       "_seq",
	catalog.HistoryTxn:       "_txn",
}

func (t *Table) presentLayout(derived []*derive.Column) duck.Layout {
	return duck.Layout{Relation: t.live(), Columns: t.Stored, Rows: t.Rows, Derived: derived}
}

// historyLayout reads the versions that a period shows, or every version if it is nil. Older must have the cold ones among them.
func (t *Table) historyLayout(period *temporal.Period, derived []*derive.Column, older fetched) duck.Layout {
	list := each(t.Stored, "@")
	shown, derived := t.shownIn(period, derived)
	for _, d := range derived {
		both := d.Name + ", " + d.Note() + ", "
		list, shown = list+both, shown+both
	}
	own := list + "_op, _seq, _from, _txn"
	latest := "SELECT " + own + ", NULL::TIMESTAMP AS _to FROM "
	superseded := "SELECT " + own + ", _to FROM " + older.with(t.superseded(), own+", _to")
	var parts []string
	switch {
	case period == nil:
		parts = []string{superseded, latest + t.live(), latest + t.graves()}
	case period.Empty():
		parts = []string{superseded + " WHERE false"}
	default:
		begun := " WHERE _from <= " + instant(period.Last)
		superseded += begun + " AND _to > " + instant(period.First) + " AND _op <> 'D'"
		if period.First != period.Last {
			superseded += " AND _to > _from"
		}
		parts = []string{superseded, latest + t.live() + begun}
	}
	columns := slices.Clone(t.Stored)
	for i, column := range catalog.HistoryColumns {
		columns = append(columns, duck.Column{Name: column.Name, Rep: duck.RepOf(column.Type)})
		shown += historyExpressions[i] + " AS " + column.Name + ", "
	}
	return duck.Layout{Relation: fmt.Sprintf("(SELECT %s FROM (%s))", shown, strings.Join(parts, " UNION ALL ")), Columns: columns, Rows: t.Rows, Derived: derived}
}

// instant spells a timestamptz. Those too late for DuckDB are later than every version.
func instant(at temporal.Instant) string {
	rep := duck.RepOf(pgtypes.TimestampTZ)
	if !rep.Holds(at.Value()) {
		at = temporal.Forever
	}
	return rep.Literal(pgtypes.TimestampTZ, at.Value())
}
