package timetravel

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/pg/spool"
)

// batchBytes is about how much data one of a restore's statements carries.
const batchBytes = 4 << 20

// restore returns how many rows it inserted, updated and deleted.
func restore(call *pgfunc.Call, args []pgtypes.Value) ([][]pgtypes.Value, error) {
	s, err := open(call, args, Restore)
	if err != nil {
		return nil, err
	}
	if err := s.narrowTo(args[1]); err != nil {
		return nil, err
	}
	var key []pgtypes.Value
	if len(args) > 2 {
		if key, err = s.readKey(args[2]); err != nil {
			return nil, err
		}
	}
	work := map[string]*spool.Spool{"I": {}, "U": {}, "D": {}}
	for _, rows := range work {
		defer rows.Close()
	}
	if err := s.sortChanges(args[1], key, work); err != nil {
		return nil, err
	}
	// Deletes come first, to free unique values. But where rows refer to each other, one must be there before it
	// is referred to, and must not go, perhaps taking others along, while it still is.
	order := []string{"D", "U", "I"}
	if s.refersToItself() {
		slices.Reverse(order)
	}
	counts := map[string]int64{}
	for _, operation := range order {
		if counts[operation], err = s.apply(s.writeSQL(operation, 1), work[operation].Read()); err != nil {
			return nil, err
		}
	}
	return [][]pgtypes.Value{{pgtypes.IntValue(counts["I"]), pgtypes.IntValue(counts["U"]), pgtypes.IntValue(counts["D"])}}, nil
}

// sortChanges files the rows that lead from the present back to an instant under their operations.
func (s *subject) sortChanges(instant pgtypes.Value, key []pgtypes.Value, work map[string]*spool.Spool) error {
	present := pgtypes.IntValue(pgtypes.TimestampInfinity)
	if s.policies != nil {
		if err := s.refuseHalfSeen(present, instant, key); err != nil {
			return err
		}
	}
	found, err := s.compare(present, instant, key)
	if err != nil {
		return err
	}
	defer found.rows.Close()
	for {
		c, err := found.next()
		if c == nil {
			return err
		}
		if err := work[c.operation()].Add(c.row()...); err != nil {
			return err
		}
	}
}

// definition is the table as its source defines it now, with the constraints and defaults that the mirror ignores.
func (s *subject) definition() *catalog.Relation {
	return cmp.Or(s.host.Catalog().Relation(s.table.OID), s.table)
}

func (s *subject) refersToItself() bool {
	return slices.ContainsFunc(s.definition().Constraints, func(c *catalog.Constraint) bool {
		return c.Kind == catalog.ForeignKey && c.RefTable == s.table.OID
	})
}

// pastRowsSQL reads a parameter that is a JSON array of rows, each an array of texts. They are numbered from one.
func pastRowsSQL(parameter int) string {
	return fmt.Sprintf("pg_catalog.jsonb_array_elements($%d::pg_catalog.text::pg_catalog.jsonb) WITH ORDINALITY AS past (fields, n)", parameter)
}

// pastValueSQL is a column's value in pastRowsSQL.
func (s *subject) pastValueSQL(position int) string {
	return fmt.Sprintf("(past.fields ->> %d)::%s", position, pgtypes.FormatType(s.columns[position].Type.Bare(), nil))
}

// writeSQL is the statement for one operation, on the rows in a parameter.
func (s *subject) writeSQL(operation string, parameter int) string {
	rows := pastRowsSQL(parameter)
	var names, values, match, assignments []string
	for i, column := range s.columns {
		name, value := postgres.Quote(column.Name), s.pastValueSQL(i)
		defined := cmp.Or(s.definition().Column(column.Num), column)
		if slices.Contains(s.key, i) {
			match = append(match, "present."+name+" = "+value)
		}
		if defined.Generated != "" || defined.StoredGenerated {
			continue
		}
		names, values = append(names, name), append(values, value)
		// Key columns are set too, since equal keys can be spelled differently, as 1.0 and 1.00 are.
		if defined.Identity != catalog.IdentityAlways && (!slices.Contains(s.key, i) || !column.Type.IsInteger()) {
			assignments = append(assignments, name+" = "+value)
		}
	}
	switch where := strings.Join(match, " AND "); operation {
	case "I":
		return fmt.Sprintf("INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE SELECT %s FROM %s", s.name(), strings.Join(names, ", "), strings.Join(values, ", "), rows)
	case "U":
		return fmt.Sprintf("UPDATE %s AS present SET %s FROM %s WHERE %s", s.name(), strings.Join(assignments, ", "), rows, where)
	default:
		return fmt.Sprintf("DELETE FROM %s AS present USING %s WHERE %s", s.name(), rows, where)
	}
}

// apply runs a statement over rows, a batch at a time.
func (s *subject) apply(sql string, rows pgtypes.Rows) (total int64, err error) {
	err = inBatches(rows, func(batch [][]pgtypes.Value) error {
		count, err := s.host.Exec(s.call.Ctx, sql, s.argument(batch))
		if total += count; err == nil && s.policies != nil && count < int64(len(batch)) {
			return s.errFiltered()
		}
		return err
	})
	return total, err
}

// inBatches hands rows over, about batchBytes at a time.
func inBatches(rows pgtypes.Rows, take func(batch [][]pgtypes.Value) error) error {
	var batch [][]pgtypes.Value
	for size := 0; ; {
		row, err := rows.Next()
		if err == nil && batch != nil && (row == nil || size >= batchBytes) {
			err, batch, size = take(batch), nil, 0
		}
		if row == nil || err != nil {
			return err
		}
		batch, size = append(batch, slices.Clone(row)), size+sizeOf(row)
	}
}

// sizeOf is about how many bytes a row takes in an argument.
func sizeOf(row []pgtypes.Value) (size int) {
	const valueOverhead = 16
	for _, value := range row {
		size += valueOverhead + len(value.Text())
	}
	return size
}

// argument spells rows for pastRowsSQL.
func (s *subject) argument(rows [][]pgtypes.Value) string {
	texts := make([][]*string, len(rows))
	for i, row := range rows {
		texts[i] = make([]*string, len(row))
		for at, value := range row {
			if t := s.columns[at].Type; t.OID == pgtypes.TSQueryOID && !value.IsNull() {
				texts[i][at] = new(value.Text()) // What it prints would not keep its grouping.
			} else if !value.IsNull() {
				texts[i][at] = new(pgtypes.Format(pgtypes.Canonical, t, value))
			}
		}
	}
	argument, _ := json.Marshal(texts) // Strings never fail.
	return string(argument)
}
