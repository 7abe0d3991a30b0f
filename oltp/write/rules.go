// Package write runs INSERT, UPDATE, DELETE, MERGE and COPY FROM on SQLite, row by row. Defaults, generated
// columns and constraints follow Postgres's rules here; SQLite itself only keeps unique indexes unique.
//
// A failed statement is not undone: as in Postgres, the caller must roll back to a savepoint or altogether.
// Only the holder of the write lock may run anything in this package.
package write

import (
	"cmp"
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/bind"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/sql/partition"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/oltp/liteschema"
)

// Rules are the defaults and constraints of one catalog, compiled as they are first needed.
type Rules struct {
	binder      bind.Context
	tables      map[pgtypes.OID]*table
	foreignKeys map[pgtypes.OID]*foreignKey
	uniqueKeys  map[pgtypes.OID]*uniqueKey // by constraint
	schemes     *partition.Schemes
}

// NewRules returns the rules of a catalog. names resolves the reg* literals in its expressions.
func NewRules(cat *catalog.Catalog, names pgtypes.ObjectNames) *Rules {
	env := *pgtypes.Canonical
	env.Objects = names
	return &Rules{
		binder: bind.Context{Catalog: cat, Env: &env}, schemes: partition.Of(cat),
		tables: map[pgtypes.OID]*table{}, foreignKeys: map[pgtypes.OID]*foreignKey{}, uniqueKeys: map[pgtypes.OID]*uniqueKey{},
	}
}

// table is what must be done to each row that is written to a relation.
type table struct {
	*catalog.Relation
	// rowIDColumn is the position of the column that is SQLite's rowid, or -1.
	rowIDColumn int
	// locator lists the columns that find a row, in a table without rowids.
	locator []int
	// defaults and generated have an entry, often nil, for each column.
	defaults, generated []eval.Program
	checks              []check
	uniqueKeys          []*uniqueKey
	// references are the table's own foreign keys, and referrers those that point at it.
	references []*foreignKey
	referrers  []referrer
	// members are the table itself and those of its heirs that have been written to through it.
	members             map[pgtypes.OID]*member
	insertion, deletion *change
	// byRowID is made when it is first needed.
	byRowID *lookup
	// callsRoutines is set if a default or a check does.
	callsRoutines bool

	// triggers is nil if there are none. Otherwise rowType is set, and widerUpdate is the last that updateFor has made.
	triggers    []*trigger
	rowType     pgtypes.Type
	widerUpdate *change
}

type check struct {
	name string
	test eval.Program
}

func (r *Rules) table(oid pgtypes.OID) *table {
	if t := r.tables[oid]; t != nil {
		return t
	}
	relation := r.binder.Catalog.Relation(oid)
	t := &table{Relation: relation, rowIDColumn: liteschema.RowIDColumn(relation), members: map[pgtypes.OID]*member{}}
	if relation.WithoutRowID {
		t.locator = positionsOf(relation, relation.PrimaryKey().Columns)
	}
	for _, column := range relation.Columns {
		t.defaults = append(t.defaults, r.compile(t, column.Filler(), column.Type, bind.Default))
		if column.Identity != "" && column.Default != "" {
			t.defaults[len(t.defaults)-1] = r.identity(t, column)
		}
		t.generated = append(t.generated, r.compile(t, column.Generated, column.Type, bind.Generated))
	}
	r.addConstraints(t)
	r.addTriggers(t)
	t.insertion, t.deletion = t.newInsertion(), t.newDeletion()
	r.tables[oid] = t
	return t
}

// addConstraints lists constraints in the order in which Postgres tests them, so that the same one is reported.
func (r *Rules) addConstraints(t *table) {
	for _, constraint := range t.Constraints {
		switch constraint.Kind {
		case catalog.Check:
			t.checks = append(t.checks, check{constraint.Name, r.compile(t, constraint.Check, pgtypes.Bool, bind.Check)})
		case catalog.ForeignKey:
			t.references = append(t.references, r.foreignKey(t.Relation, constraint))
		}
	}
	for _, index := range t.Indexes {
		if index.Unique || index.Excludes() {
			t.uniqueKeys = append(t.uniqueKeys, r.newUniqueKey(t, index))
		}
	}
	for _, child := range r.binder.Catalog.Relations() {
		for _, constraint := range child.Constraints {
			if constraint.Kind == catalog.ForeignKey && r.binder.Catalog.IsPartOf(t.Relation, constraint.RefTable) {
				fk := r.foreignKey(child, constraint)
				t.referrers = append(t.referrers, referrer{fk, pick(fk.parent.PositionsIn(t.Relation), fk.parentColumns)})
			}
		}
	}
	if t.TriggersDisabled {
		t.references, t.referrers = nil, nil
	}
	slices.SortFunc(t.checks, func(a, b check) int { return cmp.Compare(a.name, b.name) })
	slices.SortFunc(t.uniqueKeys, func(a, b *uniqueKey) int { return cmp.Compare(a.index.OID, b.index.OID) })
	slices.SortFunc(t.referrers, func(a, b referrer) int { return cmp.Compare(a.OID, b.OID) })
}

func (r *Rules) bind(sql string, relation *catalog.Relation, target pgtypes.Type, use bind.Use) (plan.Expr, []*plan.Column, error) {
	node, err := parse.Expr(sql)
	if err != nil {
		return nil, nil, err
	}
	return r.binder.TableExpr(node, relation, target, use)
}

// validation returns nil for a type without domains. Its row is the one value.
func (r *Rules) validation(t pgtypes.Type) eval.Program {
	if !t.HasDomain() {
		return nil
	}
	e, value, err := r.binder.Validation(t)
	if err != nil {
		return failing(err)
	}
	return compileOrFail(e, []*plan.Column{value})
}

// compile returns nil for no expression. One that cannot be compiled fails only the writes that need it.
func (r *Rules) compile(t *table, sql string, target pgtypes.Type, use bind.Use) eval.Program {
	if sql == "" {
		return nil
	}
	e, columns, err := r.bind(sql, t.Relation, target, use)
	if err != nil {
		return failing(err)
	}
	t.callsRoutines = t.callsRoutines || plan.CallsRoutine(e)
	return compileOrFail(e, columns)
}

func compileOrFail(e plan.Expr, columns []*plan.Column) eval.Program {
	program, err := eval.Compile(e, columns)
	if err != nil {
		return failing(err)
	}
	return program
}

func failing(err error) eval.Program {
	return func(*eval.Frame, []pgtypes.Value) (pgtypes.Value, error) { return pgtypes.Null, err }
}

func positionsOf(relation *catalog.Relation, nums []int16) []int {
	positions := make([]int, len(nums))
	for i, num := range nums {
		positions[i] = relation.IndexOfNum(num)
	}
	return positions
}

func differAt(positions []int, a, b []pgtypes.Value) bool {
	return slices.ContainsFunc(positions, func(at int) bool { return a[at] != b[at] })
}
