package ddl

import (
	"fmt"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/deparse"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/oltp/liteschema"
)

// validateLater has the next flush check a table's rows against a constraint.
func (r *runner) validateLater(table *catalog.Relation, constraint *catalog.Constraint) {
	if constraint.NotValid || !r.hasRows(table) {
		return
	}
	r.checks = append(r.checks, func() error {
		table := r.cat.Relation(table.OID)
		switch {
		case constraint.Kind == catalog.Check:
			return r.validateCheck(table, constraint)
		case constraint.Kind == catalog.ForeignKey:
			return r.validateForeignKey(table, constraint)
		case constraint.Kind == catalog.Exclusion:
			return r.validateExclusion(table, table.Index(constraint.Index))
		case constraint.Deferrable:
			// SQLite checked the other keys as it built their indexes.
			return r.findDuplicate(table, table.Index(constraint.Index))
		}
		return nil
	})
}

// query reads the stored tables.
func (r *runner) query(sql string) (pgtypes.Rows, *plan.Statement, error) {
	parsed, err := parse.One(sql)
	if err != nil {
		return nil, nil, err
	}
	stmt, err := deparse.Binder(r.stored).Statement(parsed, nil)
	if err != nil {
		return nil, nil, err
	}
	rows, err := r.tx.Query(r.frame, stmt)
	return rows, stmt, err
}

// firstRow returns the first row of such a query as text, or nil if it has none.
func (r *runner) firstRow(sql string) ([]string, error) {
	stream, stmt, err := r.query(sql + " LIMIT 1")
	if err != nil {
		return nil, err
	}
	rows, err := pgtypes.Collect(stream)
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	texts := make([]string, len(rows[0]))
	for i, value := range rows[0] {
		texts[i] = "null"
		if !value.IsNull() {
			texts[i] = pgtypes.Format(r.frame.Env, stmt.Outputs()[i].T, value)
		}
	}
	return texts, nil
}

func qualified(table *catalog.Relation) string {
	return pgtypes.QuoteIdent(table.Schema) + "." + pgtypes.QuoteIdent(table.Name)
}

func violation(err *pgerr.Error, table *catalog.Relation, constraint string) error {
	err.Schema, err.Table, err.Constraint = table.Schema, table.Name, constraint
	return err
}

func (r *runner) validateCheck(table *catalog.Relation, check *catalog.Constraint) error {
	row, err := r.firstRow(fmt.Sprintf("SELECT 1 FROM ONLY %s WHERE NOT (%s)", qualified(table), check.Check))
	if row == nil {
		return err
	}
	return violation(pgerr.New(codes.CheckViolation, `check constraint "%s" of relation "%s" is violated by some row`, check.Name, table.Name), table, check.Name)
}

func (r *runner) validateForeignKey(table *catalog.Relation, key *catalog.Constraint) error {
	parent := r.cat.Relation(key.RefTable)
	names := columnNames(table, key.Columns)
	var values, present, matches []string
	for i, referenced := range columnNames(parent, key.RefColumns) {
		value := "c." + pgtypes.QuoteIdent(names[i])
		values, present = append(values, value), append(present, value+" IS NOT NULL")
		matches = append(matches, "p."+pgtypes.QuoteIdent(referenced)+" = "+value)
	}
	failed := pgerr.New(codes.ForeignKeyViolation, `insert or update on table "%s" violates foreign key constraint "%s"`, table.Name, key.Name)
	all, referenced := strings.Join(present, " AND "), qualified(parent)
	if parent.PartitionBy == nil {
		referenced = "ONLY " + referenced
	}
	if key.MatchFull {
		row, err := r.firstRow(fmt.Sprintf("SELECT 1 FROM ONLY %s c WHERE (%s) AND NOT (%s)", qualified(table), strings.Join(present, " OR "), all))
		if err != nil {
			return err
		}
		if row != nil {
			return violation(failed.WithDetail("MATCH FULL does not allow mixing of null and nonnull key values."), table, key.Name)
		}
	}
	row, err := r.firstRow(fmt.Sprintf("SELECT %s FROM ONLY %s c WHERE %s AND NOT EXISTS (SELECT 1 FROM %s p WHERE %s)",
		strings.Join(values, ", "), qualified(table), all, referenced, strings.Join(matches, " AND ")))
	if row == nil {
		return err
	}
	return violation(failed.WithDetail(`Key (%s)=(%s) is not present in table "%s".`, strings.Join(names, ", "), strings.Join(row, ", "), parent.Name), table, key.Name)
}

func duplicateKeys(index *catalog.Index) *pgerr.Error {
	return pgerr.New(codes.UniqueViolation, `could not create unique index "%s"`, index.Name)
}

// findDuplicate fails if two rows have the same key in an index.
func (r *runner) findDuplicate(table *catalog.Relation, index *catalog.Index) error {
	conditions := []string{"true"}
	if index.Where != "" {
		conditions = append(conditions, index.Where)
	}
	var keys, shown []string
	for i, key := range index.Keys {
		value := key.Expr
		if key.Column != 0 {
			value = pgtypes.QuoteIdent(table.Column(key.Column).Name)
		}
		text, err := deparse.Printer{Names: r.names(), Env: r.frame.Env, Pretty: true}.IndexColumn(table, index, i)
		if err != nil {
			return err
		}
		keys, shown = append(keys, value), append(shown, text)
		if !index.NullsNotDistinct {
			conditions = append(conditions, "("+value+") IS NOT NULL")
		}
	}
	row, err := r.firstRow(fmt.Sprintf("SELECT %[1]s FROM ONLY %s WHERE %s GROUP BY %[1]s HAVING count(*) > 1",
		strings.Join(keys, ", "), qualified(table), strings.Join(conditions, " AND ")))
	if row == nil {
		return err
	}
	return violation(duplicateKeys(index).WithDetail("Key (%s)=(%s) is duplicated.", strings.Join(shown, ", "), strings.Join(row, ", ")), table, index.Name)
}

// explainDuplicate reports a unique index that SQLite could not build, with the key if the old rows show it.
func (r *runner) explainDuplicate(change liteschema.Change, index *catalog.Index) error {
	if len(r.fillsOf(change)) == 0 && len(change.Before.Columns) == len(change.After.Columns) {
		if err := r.findDuplicate(change.After, index); pgerr.Is(err, codes.UniqueViolation) {
			return err
		}
	}
	return violation(duplicateKeys(index), change.After, index.Name)
}
