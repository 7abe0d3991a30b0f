package olap

import (
	"context"
	"slices"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/engine/duck"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// Exclusion names a column whose values must not be stored. Table is as for Table.IsNamed.
type Exclusion struct {
	Table, Column string `json:",omitempty"`
}

// IsNamed matches a configuration's "schema.table", or "table" in the public schema, in any case.
func (t *Table) IsNamed(name string) bool {
	return strings.EqualFold(name, t.Relation.Schema+"."+t.Relation.Name) ||
		t.Relation.Schema == catalog.PublicSchema && strings.EqualFold(name, t.Relation.Name)
}

// Excludes reports whether the column with that Num is stored as NULL.
func (t *Table) Excludes(num int16) bool { return t.excludesAt(t.Relation.IndexOfNum(num)) }

func (t *Table) excludesAt(position int) bool {
	return position >= 0 && position < len(t.Exclusions) && t.Exclusions[position] != Exclusion{}
}

// Blank clears the excluded values of a row.
func (t *Table) Blank(row []pgtypes.Value) {
	for position := range t.Exclusions {
		if t.excludesAt(position) {
			row[position] = pgtypes.Null
		}
	}
}

func (m *Mirror) exclusionOf(t *Table, column string) Exclusion {
	for _, exclusion := range m.options.Exclusions {
		if t.IsNamed(exclusion.Table) && strings.EqualFold(exclusion.Column, column) {
			return exclusion
		}
	}
	return Exclusion{}
}

// applyExclusions erases the columns that are newly excluded, and reports whether any has stopped being so.
// An exclusion stays with its column through renames, so that a rename cannot leak it.
func (s *script) applyExclusions(t *Table) (lifted bool) {
	m, exclusions := s.writer.mirror, make([]Exclusion, len(t.Stored))
	var erase []duck.Column
	for position, column := range t.Relation.Columns {
		was := t.excludesAt(position)
		if exclusions[position] = m.exclusionOf(t, column.Name); was && slices.Contains(m.options.Exclusions, t.Exclusions[position]) {
			exclusions[position] = t.Exclusions[position]
		}
		is := exclusions[position] != Exclusion{}
		if lifted = lifted || was && !is; is && !was {
			erase = append(erase, t.Stored[position])
			s.dropDerivedFrom(t, t.Stored[position])
		}
	}
	t.Retired = slices.DeleteFunc(t.Retired, func(retired duck.Column) bool {
		unwanted := m.exclusionOf(t, t.RetiredAs[retired.Name]) != Exclusion{}
		if unwanted {
			s.alter(m.parts(t), "DROP COLUMN %s", retired.Name)
			s.writer.described[t.ID] = true
			t.edit(Edit{Target: retired})
			t.Revisions++
		}
		return unwanted
	})
	if !slices.ContainsFunc(exclusions, func(e Exclusion) bool { return e != Exclusion{} }) {
		exclusions = nil
	}
	if !slices.Equal(exclusions, t.Exclusions) {
		t.Exclusions, s.writer.described[t.ID] = exclusions, true
	}
	if len(erase) > 0 && t.Versions() > 0 {
		t.Erasures++
		t.Revisions++
		for _, column := range erase {
			t.edit(Edit{Target: column})
		}
		for _, part := range m.parts(t) {
			s.run("CREATE OR REPLACE TABLE %s AS SELECT * REPLACE (%s) FROM %[1]s", part, each(erase, "CASE WHEN false THEN @ END AS @"))
		}
	}
	return lifted
}

// reconsiderExclusions follows a change of the configuration.
func (w *Writer) reconsiderExclusions(ctx context.Context, t *Table) error {
	s := w.script(ctx, t)
	if lifted := s.applyExclusions(t); s.err != nil || t.State != Ready || !lifted && !t.KeyIsExcluded() {
		return s.err
	}
	progress, err := w.storedProgress(ctx, t.Source)
	gaps := t.Gaps
	if !t.Dated {
		gaps = gaps.Open(max(progress.Known, progress.Clock))
	}
	w.SetState(t, Copying, "its excluded columns have changed", gaps)
	return err
}

// KeyIsExcluded reports whether the rows cannot be told apart for lack of a key column.
func (t *Table) KeyIsExcluded() bool { return slices.ContainsFunc(t.Key, t.Excludes) }

// refuseExcluded fails if a query reads a column that the scan of t would wrongly show as NULL.
func (t *Table) refuseExcluded(q plan.Query, scan *plan.Scan) (err error) {
	if t.Exclusions == nil {
		return nil
	}
	plan.WalkQuery(q, func(e plan.Expr) bool {
		if column, is := e.(*plan.Column); is && err == nil {
			if position := slices.Index(scan.Columns, column); t.excludesAt(position) {
				err = pgerr.New(codes.FeatureNotSupported, "column %q of table %q is excluded from the mirror",
					scan.Relation.Columns[position].Name, scan.Relation.Name)
			}
		}
		return err == nil
	})
	return err
}
