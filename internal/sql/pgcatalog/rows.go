package pgcatalog

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/deparse"
)

// Setting is a row of pg_settings.
type Setting struct {
	Name, Value, Unit, Category, Description, Context, Type, Source, Default string
}

// What a session may offer beyond pgfunc.Session.
type (
	settingLister interface{ Settings() []Setting }
	tableSizer    interface {
		TableSize(*catalog.Relation) (rows, bytes int64)
	}
)

// cells are some of a row's values, by column name.
type cells map[string]pgtypes.Value

// with returns a copy that has further cells.
func (c cells) with(more cells) cells {
	merged := maps.Clone(c)
	maps.Copy(merged, more)
	return merged
}

// listing gathers the rows of one system relation for one session.
type listing struct {
	deparse.Printer
	ctx      context.Context
	session  pgfunc.Session
	relation *catalog.Relation
	wanted   []catalog.Wanted
	rows     [][]pgtypes.Value
	err      error

	// blank is a row with NULL where that is allowed, and elsewhere zero, false or the empty string.
	blank     []pgtypes.Value
	positions map[string]int
}

// listers add the rows that depend on the database. A relation without one has only its built-in rows, if any.
var listers = map[string]func(*listing){}

// unlisted relations would have rows that nothing here can supply, so that an empty answer would mislead.
var unlisted = []string{"pg_stat_activity", "pg_stat_database", "pg_locks", "pg_prepared_statements", "pg_cursors", "pg_statistic", "pg_stats"}

// Rows reads a relation of pg_catalog or information_schema.
func Rows(ctx context.Context, session pgfunc.Session, relation *catalog.Relation, wanted ...catalog.Wanted) (pgtypes.Rows, error) {
	system := systemRelations()[relation.Name]
	if system == nil || slices.Contains(unlisted, relation.Name) {
		return nil, pgerr.Unsupported("reading %s", relation.Name)
	}
	l := newListing(relation)
	l.ctx, l.session, l.wanted, l.Printer = ctx, session, wanted, printerFor(session, pgtypes.Canonical)
	if !listsHistory(session, l.Catalog) {
		l.Catalog = session.Catalog()
	}
	l.rows = slices.Clip(system.builtin())
	if list := listers[relation.Name]; list != nil {
		list(l)
	}
	return pgtypes.RowsOf(l.wantedRows()...), l.err
}

func newListing(relation *catalog.Relation) *listing {
	l := &listing{relation: relation, blank: make([]pgtypes.Value, len(relation.Columns)), positions: map[string]int{}}
	for i, column := range relation.Columns {
		l.positions[column.Name] = i
		switch {
		case !column.NotNull:
		case column.Type.Kind() == pgtypes.KindInt:
			l.blank[i] = number(0)
		case column.Type.Kind() == pgtypes.KindFloat:
			l.blank[i] = pgtypes.FloatValue(0)
		default:
			l.blank[i] = text("")
		}
	}
	return l
}

// add adds a row. Later parts override earlier ones, and cells for which the relation has no column are left out.
func (l *listing) add(parts ...cells) {
	row := slices.Clone(l.blank)
	for _, part := range parts {
		for name, value := range part {
			if at, found := l.positions[name]; found {
				row[at] = value
			}
		}
	}
	l.rows = append(l.rows, row)
}

// printed wraps the result of printing a definition, and keeps the first error.
func (l *listing) printed(definition string, err error) pgtypes.Value {
	l.err = cmp.Or(l.err, err)
	return text(definition)
}

// relations lists the user's relations of some kinds, or of all. Like allRelations, it leaves out those whose rows are not wanted.
func (l *listing) relations(kinds ...catalog.RelationKind) []*catalog.Relation {
	return slices.DeleteFunc(l.Catalog.Relations(), func(r *catalog.Relation) bool {
		return len(kinds) > 0 && !slices.Contains(kinds, r.Kind) || l.isUnwanted(r)
	})
}

// allRelations lists the system's relations and the user's.
func (l *listing) allRelations() []*catalog.Relation {
	return slices.DeleteFunc(slices.Concat(l.Catalog.System.Relations(), l.Catalog.Relations()), l.isUnwanted)
}

func (l *listing) allSchemas() []*catalog.Schema {
	return slices.Concat(l.Catalog.System.Schemas(), l.Catalog.Schemas())
}

func (l *listing) schemaOID(name string) pgtypes.Value {
	if schema := l.Catalog.Schema(name); schema != nil {
		return number(schema.OID)
	}
	return number(0)
}

type integer interface {
	~int | ~int16 | ~int32 | ~int64 | ~uint32
}

func number[N integer](n N) pgtypes.Value { return pgtypes.IntValue(int64(n)) }

func text[S ~string](s S) pgtypes.Value { return pgtypes.TextValue(string(s)) }

// optional is NULL for the empty string.
func optional(s string) pgtypes.Value { return when(s != "", text(s)) }

// when is NULL unless the condition holds.
func when(condition bool, value pgtypes.Value) pgtypes.Value {
	if condition {
		return value
	}
	return pgtypes.Null
}

var (
	flag = pgtypes.BoolValue
	yes  = flag(true)
	no   = flag(false)
	// owner is the role that owns what is built in.
	owner = number(catalog.OwnerRole)
)

func joined[N integer](numbers []N, separator string) string {
	texts := make([]string, len(numbers))
	for i, n := range numbers {
		texts[i] = strconv.FormatInt(int64(n), 10)
	}
	return strings.Join(texts, separator)
}

// vector makes an int2vector or oidvector.
func vector[N integer](numbers []N) pgtypes.Value { return text(joined(numbers, " ")) }

// numberArray is NULL for no numbers.
func numberArray[N integer](numbers []N) pgtypes.Value {
	return when(len(numbers) > 0, text("{"+joined(numbers, ",")+"}"))
}

// textArray is NULL for no texts.
func textArray(texts []string) pgtypes.Value {
	elems := make([]pgtypes.Value, len(texts))
	for i, s := range texts {
		elems[i] = text(s)
	}
	arrayType, _ := pgtypes.Text.Array()
	return when(len(texts) > 0, pgtypes.ArrayValue(arrayType, elems))
}
