package timetravel

import (
	"fmt"
	"slices"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/olap"
)

// maxNamedRows is how many rows an error names.
const maxNamedRows = 20

// conflicts are the rows that keep a transaction from being undone.
type conflicts struct {
	names []string
	// more is set if there are others.
	more bool
}

func (c *conflicts) add(r *reversal, row []pgtypes.Value) {
	if c.more {
		return
	}
	positions := r.key
	if len(positions) == 0 {
		positions = r.kept
	}
	key, _ := r.objectOf(positions)(row) // The table alone must do for a key that has no JSON form.
	if name := r.label() + " " + key.Text(); !slices.Contains(c.names, name) {
		if c.more = len(c.names) == maxNamedRows; !c.more {
			c.names = append(c.names, name)
		}
	}
}

func (c *conflicts) err(txn int64, what string) error {
	if len(c.names) == 0 {
		return nil
	}
	list := strings.Join(c.names, ", ")
	if c.more {
		list += ", and more"
	}
	return pgerr.New(codes.ObjectNotInPrerequisiteState, "cannot undo transaction %d, since %s: %s", txn, what, list).
		WithHint("Undo the later transactions first, or use yoda.restore().")
}

func (s *subject) presentValueSQL(position int) string {
	return "present." + postgres.Quote(s.columns[position].Name)
}

// find tells which of some rows the table has now, by their keys and their exact values in some columns. It can lock those.
func (s *subject) find(rows [][]pgtypes.Value, compared []int, lock bool) (found []bool, err error) {
	var terms []string
	for _, at := range s.key {
		terms = append(terms, s.presentValueSQL(at)+" = "+s.pastValueSQL(at))
	}
	for _, at := range compared { // Some types have no equality, and some call different values equal.
		terms = append(terms, fmt.Sprintf(`%s::pg_catalog.text COLLATE pg_catalog."C" IS NOT DISTINCT FROM %s::pg_catalog.text`, s.presentValueSQL(at), s.pastValueSQL(at)))
	}
	sql := fmt.Sprintf("SELECT past.n FROM %s JOIN %s AS present ON %s", pastRowsSQL(1), s.name(), allOf(terms))
	if lock {
		sql += " FOR UPDATE OF present"
	}
	numbers, err := s.host.Numbers(s.call.Ctx, sql, s.argument(rows))
	found = make([]bool, len(rows))
	for _, number := range numbers {
		found[number[0]-1] = true
	}
	return found, err
}

// allOf nests by halves, since a chain for a thousand columns would be too deep for SQLite.
func allOf(terms []string) string {
	if half := len(terms) / 2; half > 0 {
		return "(" + allOf(terms[:half]) + ") AND (" + allOf(terms[half:]) + ")"
	}
	return terms[0]
}

// expect adds the rows for which find does not say what is wanted.
func (c *conflicts) expect(r *reversal, rows pgtypes.Rows, compared []int, present, lock bool) error {
	return inBatches(rows, func(batch [][]pgtypes.Value) error {
		found, err := r.find(batch, compared, lock)
		for i, row := range batch {
			if found[i] != present {
				c.add(r, row)
			}
		}
		return err
	})
}

// checkRows locks the rows that the transaction left, and fails unless they, and the keys that it deleted, are as it left them.
func (u *undoing) checkRows() error {
	var changed conflicts
	for _, r := range u.tables {
		if len(r.key) == 0 {
			if err := r.countCopies(&changed); err != nil {
				return err
			}
			continue
		}
		var compared []int
		for at, column := range r.columns {
			if !r.host.Archive().Mirror.Table(r.table.OID).Excludes(column.Num) {
				compared = append(compared, at)
			}
		}
		if err := changed.expect(r, r.each(func(c change) []pgtypes.Value { return c.before }), compared, true, true); err != nil {
			return err
		}
		if err := changed.expect(r, r.each(func(c change) []pgtypes.Value { return onlyFor("I", c, c.after) }), r.key, false, false); err != nil {
			return err
		}
	}
	return changed.err(u.txn.Number, "these rows have changed since")
}

func onlyFor(operation string, c change, row []pgtypes.Value) []pgtypes.Value {
	if c.operation() != operation {
		return nil
	}
	return row
}

// imageSQL spells a whole row of a table without a key as one text, by which a join can find it.
func (s *subject) imageSQL(valueSQL func(position int) string) string {
	values := make([]string, len(s.columns))
	for at := range values {
		values[at] = valueSQL(at) + "::pg_catalog.text"
	}
	return "ARRAY[" + strings.Join(values, ", ") + "]::pg_catalog.text[]::pg_catalog.text"
}

// countCopies is checkRows for a table without a key. A statement can only delete all equal rows, so the others are to be put back.
func (r *reversal) countCopies(changed *conflicts) error {
	var distinct [][]pgtypes.Value
	wanted := map[string]int64{}
	if err := r.visit(func(c change) {
		if c.before != nil {
			image := r.argument([][]pgtypes.Value{c.before})
			if wanted[image]++; wanted[image] == 1 {
				distinct = append(distinct, slices.Clone(c.before))
			}
		}
	}); err != nil {
		return err
	}
	past, present := r.imageSQL(r.pastValueSQL), r.imageSQL(r.presentValueSQL)
	sql := fmt.Sprintf(`SELECT past.n, found.copies FROM %s JOIN (SELECT %s, pg_catalog.count(*) FROM %s AS present
		WHERE %[2]s IN (SELECT %[4]s FROM %[1]s) GROUP BY 1) AS found (image, copies) ON found.image = %[4]s`, pastRowsSQL(1), present, r.name(), past)
	return inBatches(pgtypes.RowsOf(distinct...), func(batch [][]pgtypes.Value) error {
		numbers, err := r.host.Numbers(r.call.Ctx, sql, r.argument(batch))
		copies := make([]int64, len(batch))
		for _, found := range numbers {
			copies[found[0]-1] = found[1]
		}
		for i, row := range batch {
			surplus := copies[i] - wanted[r.argument(batch[i:i+1])]
			if surplus < 0 {
				changed.add(r, row)
			}
			for range surplus {
				r.surplus = append(r.surplus, row)
			}
		}
		return err
	})
}

func acts(action catalog.Action) bool {
	return action != catalog.NoAction && action != catalog.Restrict
}

// checkDependents fails if other rows have come to refer to values that the undo takes away. Their foreign keys' actions
// would change them, or else fail it.
func (u *undoing) checkDependents() error {
	var referred conflicts
	for _, r := range u.tables {
		for _, key := range referencesTo(u.definitionOf(r), u.definitions.Relations()) {
			if err := u.checkReference(r, key, &referred); err != nil {
				return err
			}
		}
	}
	return referred.err(u.txn.Number, "other rows now refer to these")
}

func (u *undoing) definitionOf(r *reversal) *catalog.Relation {
	if defined := u.definitions.Relation(r.table.OID); defined != nil {
		return defined
	}
	return r.table
}

// leaves reports whether a change takes away a row's values in some columns.
func (s *subject) leaves(c change, positions []int) bool {
	return c.before != nil && s.identity(c.before, positions) != "" && (c.after == nil || s.identity(c.before, positions) != s.identity(c.after, positions))
}

func (u *undoing) checkReference(r *reversal, key reference, referred *conflicts) error {
	targets, own := r.positionsOf(key.targets), map[string]int64{}
	if targets == nil {
		return nil
	}
	if at := slices.IndexFunc(u.tables, func(child *reversal) bool { return child.table.OID == key.child.OID }); at >= 0 {
		child := u.tables[at]
		columns := child.positionsOf(key.columns)
		if err := child.visit(func(c change) {
			if child.leaves(c, columns) {
				own[child.identity(c.before, columns)]++
			}
		}); err != nil {
			return err
		}
	}
	// Without an action the source itself refuses, unless another row takes the value over.
	regained := map[string]bool{}
	if err := r.visit(func(c change) {
		if r.leaves(change{c.after, c.before}, targets) && (!acts(key.OnDelete) || !acts(key.OnUpdate)) && !slices.Equal(targets, r.key) {
			regained[r.identity(c.after, targets)] = true
		}
	}); err != nil {
		return err
	}
	return inBatches(r.each(func(c change) []pgtypes.Value {
		action := key.OnUpdate
		if c.after == nil {
			action = key.OnDelete
		}
		if !r.leaves(c, targets) || !acts(action) && regained[r.identity(c.before, targets)] {
			return nil
		}
		return c.before
	}), func(batch [][]pgtypes.Value) error {
		counts, err := u.countReferrers(r, key, batch)
		for _, row := range batch {
			if identity := r.identity(row, targets); counts[identity] > own[identity] {
				referred.add(r, row)
			}
		}
		return err
	})
}

// countReferrers counts, by the identity of the values, the rows that refer to some rows. An action reaches the rows that are
// hidden from the caller too, so the mirror counts where there may be such.
func (u *undoing) countReferrers(r *reversal, key reference, rows [][]pgtypes.Value) (map[string]int64, error) {
	ctx, mirror, targets, counts := u.call.Ctx, u.host.Archive().Mirror, r.positionsOf(key.targets), map[string]int64{}
	if t := mirror.Table(key.child.OID); t != nil && t.State == olap.Ready && !t.IsCopied() {
		grants, err := u.host.Grants(ctx, []*olap.Table{t})
		if err != nil {
			return nil, err
		} else if !grants[0].Whole || grants[0].Restricted {
			return u.countOnMirror(r, key, t, rows)
		}
	}
	var terms []string
	for i, name := range key.columns {
		terms = append(terms, "present."+postgres.Quote(name)+" = "+r.pastValueSQL(targets[i]))
	}
	numbers, err := u.host.Numbers(ctx, fmt.Sprintf("SELECT past.n, pg_catalog.count(*) FROM %s JOIN %s AS present ON %s GROUP BY 1",
		pastRowsSQL(1), postgres.QuoteName(key.child), allOf(terms)), r.argument(rows))
	for _, found := range numbers {
		counts[r.identity(rows[found[0]-1], targets)] = found[1]
	}
	return counts, err
}

func (u *undoing) countOnMirror(r *reversal, key reference, t *olap.Table, rows [][]pgtypes.Value) (map[string]int64, error) {
	// The rows are locked, so nothing can come to refer to them after this.
	if err := u.host.Await(u.call.Ctx); err != nil {
		return nil, err
	}
	targets := make([][]pgtypes.Value, len(rows))
	for i, row := range rows {
		targets[i] = pick(row, r.positionsOf(key.targets))
	}
	found, err := u.host.Archive().Mirror.Matching(u.call.Ctx, t, key.matchOf(r.table, t.Relation, targets))
	child, counts := newSubject(u.host, u.call, t), map[string]int64{}
	columns, row := child.positionsOf(key.columns), make([]pgtypes.Value, len(child.columns))
	for _, values := range found {
		for i, at := range columns {
			row[at] = values[i]
		}
		counts[child.identity(row, columns)]++
	}
	return counts, err
}

// checkOutcome fails if a foreign key's action has changed or deleted a row that the undo wrote.
func (u *undoing) checkOutcome() error {
	var spoiled conflicts
	for _, r := range u.tables {
		var compared []int
		for _, key := range u.definitionOf(r).Constraints {
			if key.Kind == catalog.ForeignKey && (acts(key.OnDelete) || acts(key.OnUpdate)) {
				compared = append(compared, r.positionsOf(namesOf(u.definitionOf(r), key.Columns))...)
			}
		}
		if compared = slices.DeleteFunc(compared, func(at int) bool { return !slices.Contains(r.kept, at) }); len(compared) == 0 || len(r.key) == 0 {
			continue
		}
		if err := spoiled.expect(r, r.each(func(c change) []pgtypes.Value { return c.after }), compared, true, false); err != nil {
			return err
		}
	}
	return spoiled.err(u.txn.Number, "a foreign key's action would change these rows")
}
