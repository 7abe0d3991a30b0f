package write

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// maxShownBytes is how much of each value a "Failing row" shows.
const maxShownBytes = 64

func violation(code codes.Code, relation *catalog.Relation, constraint, format string, args ...any) *pgerr.Error {
	err := pgerr.New(code, format, args...)
	err.Schema, err.Table, err.Constraint = relation.Schema, relation.Name, constraint
	return err
}

func show(env *pgtypes.Env, t pgtypes.Type, v pgtypes.Value) string {
	if v.IsNull() {
		return "null"
	}
	return pgtypes.Format(env, t, v)
}

func showKey(env *pgtypes.Env, names []string, types []pgtypes.Type, key []pgtypes.Value) string {
	values := make([]string, len(types))
	for i, t := range types {
		values[i] = show(env, t, key[i])
	}
	return "Key (" + strings.Join(names, ", ") + ")=(" + strings.Join(values, ", ") + ")"
}

func (t *table) withRow(err *pgerr.Error, env *pgtypes.Env, row []pgtypes.Value) error {
	values := make([]string, len(row))
	for i, column := range t.Columns {
		if values[i] = show(env, column.Type, row[i]); len(values[i]) > maxShownBytes {
			end := maxShownBytes
			for !utf8.RuneStart(values[i][end]) {
				end--
			}
			values[i] = values[i][:end] + "..."
		}
	}
	return err.WithDetail("Failing row contains (%s).", strings.Join(values, ", "))
}

func (t *table) nullViolation(env *pgtypes.Env, column string, row []pgtypes.Value) error {
	err := violation(codes.NotNullViolation, t.Relation, "", `null value in column "%s" of relation "%s" violates not-null constraint`, column, t.Name)
	err.Column = column
	return t.withRow(err, env, row)
}

func (t *table) checkViolation(env *pgtypes.Env, name string, row []pgtypes.Value) error {
	err := violation(codes.CheckViolation, t.Relation, name, `new row for relation "%s" violates check constraint "%s"`, t.Name, name)
	return t.withRow(err, env, row)
}

func (u *uniqueKey) show(env *pgtypes.Env, key []pgtypes.Value) string {
	names := make([]string, len(key))
	for i, part := range u.index.Keys {
		if names[i] = part.Expr; part.Expr == "" {
			names[i] = pgtypes.QuoteIdent(u.table.Column(part.Column).Name)
		}
	}
	return showKey(env, names, u.key.types, key)
}

func (u *uniqueKey) violation(env *pgtypes.Env, key []pgtypes.Value) error {
	return violation(codes.UniqueViolation, u.table.Relation, u.index.Name, `duplicate key value violates unique constraint "%s"`, u.index.Name).
		WithDetail("%s already exists.", u.show(env, key))
}

func (fk *foreignKey) childViolation() *pgerr.Error {
	return violation(codes.ForeignKeyViolation, fk.child, fk.Name,
		`insert or update on table "%s" violates foreign key constraint "%s"`, fk.child.Name, fk.Name)
}

func (fk *foreignKey) mixedNulls() error {
	return fk.childViolation().WithDetail("MATCH FULL does not allow mixing of null and nonnull key values.")
}

func (fk *foreignKey) violation(env *pgtypes.Env, kind eventKind, key []pgtypes.Value) error {
	keyIn := func(relation *catalog.Relation, positions []int) string {
		var names []string
		for _, at := range positions {
			names = append(names, relation.Columns[at].Name)
		}
		return showKey(env, names, fk.parentKey.types, key)
	}
	if kind == missingParent {
		return fk.childViolation().WithDetail(`%s is not present in table "%s".`, keyIn(fk.child, fk.childColumns), fk.parent.Name)
	}
	return violation(codes.ForeignKeyViolation, fk.child, fk.Name,
		`update or delete on table "%s" violates foreign key constraint "%s" on table "%s"`, fk.parent.Name, fk.Name, fk.child.Name).
		WithDetail(`%s is still referenced from table "%s".`, keyIn(fk.parent, fk.parentColumns), fk.child.Name)
}

// explain puts SQLite's refusal of a row into Postgres's words, where the catalog knows what it is about.
func (r *run) explain(err error, t *table, old *storedRow, row []pgtypes.Value) error {
	_, subject, _ := strings.Cut(err.Error(), "constraint failed: ")
	switch {
	case row == nil:
	case pgerr.Is(err, codes.UniqueViolation):
		if duplicate := r.explainDuplicate(t, row, old); duplicate != nil {
			return duplicate
		}
		return violation(codes.UniqueViolation, t.Relation, "", "duplicate key value violates unique constraint on %s", subject)
	case sqlite.Is(err, sqlite.ConstraintCheck):
		return t.checkViolation(r.frame.Env, subject, row)
	case sqlite.Is(err, sqlite.ConstraintNotNull):
		if at := slices.IndexFunc(t.Columns, func(c *catalog.Column) bool { return subject == t.StoredAs+"."+c.StoredAs }); at >= 0 {
			return t.nullViolation(r.frame.Env, t.Columns[at].Name, row)
		}
	}
	return err
}
