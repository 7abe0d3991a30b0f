package olap

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/engine/duck"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// Match picks the versions of a table that have one of some lists of values in some of its columns, as a foreign key does.
type Match struct {
	// Columns are names, and each of Values has a value of each one's type.
	Columns []string
	Values  [][]pgtypes.Value
}

// columnsNamed returns nil unless the table has all of them.
func (t *Table) columnsNamed(names []string) (columns []duck.Column, types []pgtypes.Type) {
	for _, name := range names {
		position := t.Relation.ColumnIndex(name)
		if position < 0 {
			return nil, nil
		}
		columns, types = append(columns, t.Stored[position]), append(types, t.Relation.Columns[position].Type)
	}
	return columns, types
}

// lend gives a connection the values, and returns the condition that a version v matches.
func (m Match) lend(ctx context.Context, conn *duck.Conn, t *Table) (condition string, err error) {
	columns, types := t.columnsNamed(m.Columns)
	if columns == nil {
		return "false", nil
	}
	var terms []string
	for i, column := range columns {
		if t := types[i]; t.IsCitext() || t.IsOpaque() && t.Def.Name == "citext" {
			terms = append(terms, fmt.Sprintf("lower(m.%s) = lower(v.%[1]s)", column.Name))
		} else {
			terms = append(terms, fmt.Sprintf("m.%s = v.%[1]s", column.Name))
		}
	}
	stored := slices.DeleteFunc(slices.Clone(m.Values), func(values []pgtypes.Value) bool {
		for i, v := range values {
			if !columns[i].Rep.Holds(v) {
				return true
			}
		}
		return false
	})
	return "EXISTS (FROM matched m WHERE " + strings.Join(terms, " AND ") + ")", lend(ctx, conn, "matched", columns, types, stored)
}

// belongingSQL is the condition that a version v is of a row whose latest version matches.
func (t *Table) belongingSQL(matches string) string {
	if len(t.Key) == 0 {
		return matches
	}
	return fmt.Sprintf("EXISTS (FROM (SELECT %s FROM %s v WHERE %s UNION ALL SELECT %[1]s FROM %[4]s v WHERE %[3]s) latest WHERE %[5]s)",
		each(t.identity(), "@"), t.live(), matches, t.graves(), t.sameIdentity("latest", "v"))
}

// Matching reads the matched columns of each current row that matches.
func (m *Mirror) Matching(ctx context.Context, t *Table, match Match) ([][]pgtypes.Value, error) {
	return m.readMatch(ctx, t, match, match.Columns, func(_ *Snapshot, t *Table, list, matches string) (string, error) {
		return fmt.Sprintf("SELECT %s FROM %s v WHERE %s", list, t.live(), matches), nil
	})
}

// ValuesOfRows lists the values that some columns have ever had, in the rows whose latest version matches.
func (m *Mirror) ValuesOfRows(ctx context.Context, t *Table, match Match, columns []string) ([][]pgtypes.Value, error) {
	return m.readMatch(ctx, t, match, columns, func(s *Snapshot, t *Table, list, matches string) (string, error) {
		older, err := s.fetchFor(ctx, t, t.Cold)
		return fmt.Sprintf("SELECT DISTINCT %s FROM %s v WHERE %s", list, t.historyLayout(nil, nil, older).Relation, t.belongingSQL(matches)), err
	})
}

// matchQuery selects a list of columns, given the condition that a version v matches.
type matchQuery func(s *Snapshot, t *Table, list, matches string) (string, error)

func (m *Mirror) readMatch(ctx context.Context, t *Table, match Match, names []string, query matchQuery) ([][]pgtypes.Value, error) {
	s, err := m.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	if t = s.tables.byID[t.ID]; t == nil {
		return nil, nil
	}
	columns, types := t.columnsNamed(names)
	matches, err := match.lend(ctx, s.conn, t)
	if err != nil || columns == nil {
		return nil, err
	}
	sql, err := query(s, t, each(columns, "v.@"), matches)
	if err != nil {
		return nil, err
	}
	return s.conn.All(ctx, sql, types...)
}

// ForgetMatching erases the versions that match, and all those of the rows whose latest version does. Like Forget, it leaves
// current rows, and returns how many versions there were.
func (w *Writer) ForgetMatching(ctx context.Context, t *Table, match Match) (erased int64, err error) {
	tables := append(w.droppedKin(t), t)
	for _, other := range tables { // Nothing is erased unless all can be.
		if err := w.thawMatching(ctx, other, match.convert(t, other)); err != nil {
			return 0, err
		}
	}
	for _, other := range tables {
		if erased, err = w.forgetMatching(ctx, other, match.convert(t, other)); err != nil {
			return 0, err
		}
	}
	return erased, nil
}

// convert gives the values the types that another table's columns of the same names have.
func (m Match) convert(from, to *Table) Match {
	_, had := from.columnsNamed(m.Columns)
	_, wanted := to.columnsNamed(m.Columns)
	converted := Match{Columns: m.Columns}
	for _, values := range m.Values {
		values = slices.Clone(values)
		for i := range min(len(had), len(wanted)) {
			if had[i].OID != wanted[i].OID && !values[i].IsNull() {
				values[i] = casting(had[i], wanted[i]).apply(values[i])
			}
		}
		converted.Values = append(converted.Values, values)
	}
	return converted
}

// forgottenSQL is the condition that a superseded version v is to be erased.
func (t *Table) forgottenSQL(matches string) string {
	return "(" + matches + " OR " + t.belongingSQL(matches) + ")"
}

func (w *Writer) thawMatching(ctx context.Context, t *Table, match Match) error {
	if len(t.Cold) == 0 {
		return nil
	}
	s := w.script(ctx, t)
	var matches string
	if s.err = w.begin(ctx); s.err == nil {
		matches, s.err = match.lend(ctx, w.conn, t)
	}
	s.thawWhere(t, t.Cold, t.forgottenSQL(matches))
	return s.err
}

func (w *Writer) forgetMatching(ctx context.Context, t *Table, match Match) (int64, error) {
	if !w.mirror.keepsHistory() {
		return 0, nil
	}
	s, before := w.script(ctx, t), t.Versions()
	var matches string
	if s.err = w.begin(ctx); s.err == nil {
		matches, s.err = match.lend(ctx, w.conn, t)
	}
	s.run("CREATE OR REPLACE TEMP TABLE erased AS SELECT _txn FROM %s v WHERE %s", t.live(), matches)
	s.erase(t, t.forgottenSQL(matches), matches)
	if len(t.Retired) > 0 {
		// The current row may still hold the values of columns that were dropped.
		s.run("UPDATE %s v SET %s_op = v._op WHERE %s", t.live(), each(t.Retired, "@ = NULL"), matches)
	}
	s.pruneTransactions("context = NULL")
	s.run("DROP TABLE IF EXISTS matched")
	t.Erasures++
	w.described[t.ID] = true
	return before - t.Versions(), s.err
}
