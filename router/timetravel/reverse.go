package timetravel

import (
	"fmt"
	"slices"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// atOnceBytes is the size up to which an undo is one statement.
const atOnceBytes = 32 << 20

// step is one operation on one table.
type step struct {
	*reversal
	operation string
}

func (u *undoing) write() error {
	size := 0
	for _, r := range u.tables {
		r.knot.tie()
		size += r.size
	}
	write := u.writeAtOnce
	if size > atOnceBytes {
		write = u.writeInTurn
	}
	err := write()
	for _, r := range u.tables {
		if err == nil {
			err = r.knot.untie()
		}
	}
	return err
}

// writeAtOnce makes one statement of all steps. Foreign keys are checked, and act, only at its end, so any order suits them, even
// where rows refer to each other. Unique keys are checked at once, so deletes come first and inserts last.
func (u *undoing) writeAtOnce() error {
	var steps []step
	var writes, counts, arguments []string
	var wanted []int64
	for _, operation := range []string{"D", "U", "I"} {
		for _, r := range u.tables {
			rows, err := pgtypes.Collect(r.rowsFor(operation))
			if err != nil {
				return err
			} else if len(rows) == 0 {
				continue
			}
			steps, arguments, wanted = append(steps, step{r, operation}), append(arguments, r.writerFor(operation).argument(rows)), append(wanted, int64(len(rows)))
			writes = append(writes, fmt.Sprintf("step%d AS (%s RETURNING 1)", len(steps), r.statement(operation, len(steps))))
			counts = append(counts, fmt.Sprintf("(SELECT pg_catalog.count(*) FROM step%d)", len(steps)))
		}
	}
	if len(steps) == 0 {
		return nil
	}
	done, err := u.host.Numbers(u.call.Ctx, "WITH "+strings.Join(writes, ", ")+" SELECT "+strings.Join(counts, ", "), arguments...)
	if err != nil {
		return err
	}
	for i, s := range steps {
		if done[0][i] != wanted[i] {
			return s.errSkipped()
		}
	}
	return nil
}

// writeInTurn runs the steps in batches: a row is inserted before others refer to it, and deleted after they have ceased to.
func (u *undoing) writeInTurn() error {
	var early, inserts, updates, deletes []step
	for _, r := range u.parentsFirst() {
		inserts, updates = append(inserts, step{r, "I"}), append(updates, step{r, "U"})
		if len(referencesTo(u.definitionOf(r), u.definitions.Relations())) == 0 { // This frees its unique values.
			early = append(early, step{r, "D"})
		} else {
			deletes = slices.Insert(deletes, 0, step{r, "D"})
		}
	}
	for _, s := range slices.Concat(early, inserts, updates, deletes) {
		if err := s.run(s.operation, s.rowsFor(s.operation)); err != nil {
			return err
		}
	}
	return nil
}

func (u *undoing) parentsFirst() (sorted []*reversal) {
	visited := map[*reversal]bool{}
	var visit func(*reversal)
	visit = func(r *reversal) {
		if visited[r] {
			return
		}
		visited[r] = true
		for _, parent := range u.tables {
			if len(referencesTo(u.definitionOf(parent), []*catalog.Relation{u.definitionOf(r)})) > 0 {
				visit(parent)
			}
		}
		sorted = append(sorted, r)
	}
	for _, r := range u.tables {
		visit(r)
	}
	return sorted
}

// writerFor has the columns that an operation's rows have. Those of a table without a key are deleted by all their values.
func (r *reversal) writerFor(operation string) *subject {
	if operation == "D" || len(r.key) == 0 {
		return r.subject
	}
	return r.writer
}

// rowsFor streams an operation's rows, without what the knot leaves for later.
func (r *reversal) rowsFor(operation string) pgtypes.Rows {
	changes, surplus := r.each(func(c change) []pgtypes.Value {
		switch {
		case c.operation() != operation, operation == "I" && r.knot.waits(c.after):
			return nil
		case operation == "D", len(r.key) == 0:
			return c.row()
		case operation == "U" && r.knot.tied[r.identity(c.after, r.key)]:
			return pick(r.knot.withKeysOf(c.after, c.before), r.kept)
		}
		return pick(c.after, r.kept)
	}), pgtypes.RowsOf(r.surplus...)
	return pgtypes.RowsFunc(func() ([]pgtypes.Value, error) {
		row, err := changes.Next()
		if row != nil || err != nil || operation == "U" {
			return row, err
		}
		return surplus.Next()
	})
}

func (r *reversal) statement(operation string, parameter int) string {
	if operation == "D" && len(r.key) == 0 {
		return fmt.Sprintf("DELETE FROM %s AS present WHERE %s IN (SELECT %s FROM %s)",
			r.name(), r.imageSQL(r.presentValueSQL), r.imageSQL(r.pastValueSQL), pastRowsSQL(parameter))
	}
	return r.writerFor(operation).writeSQL(operation, parameter)
}

// run writes rows a batch at a time. A batch of deletes may find fewer or more, through a cascade or among equal rows.
func (r *reversal) run(operation string, rows pgtypes.Rows) error {
	var missing int64
	err := inBatches(rows, func(batch [][]pgtypes.Value) error {
		count, err := r.host.Exec(r.call.Ctx, r.statement(operation, 1), r.writerFor(operation).argument(batch))
		if err == nil && operation == "D" && len(r.key) > 0 && count < int64(len(batch)) {
			var left []bool
			if left, err = r.find(batch, nil, false); !slices.Contains(left, true) {
				count = int64(len(batch))
			}
		}
		missing += int64(len(batch)) - count
		return err
	})
	if err == nil && missing != 0 {
		return r.errSkipped()
	}
	return err
}

// errSkipped is for a write that reached other rows than it was given.
func (r *reversal) errSkipped() error {
	if r.policies != nil {
		return r.errFiltered()
	}
	return pgerr.New(codes.ObjectNotInPrerequisiteState, `a trigger, a rule or another transaction kept some rows of table "%s" from being changed`, r.table.Name)
}
