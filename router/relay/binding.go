package relay

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/bind"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/router/policy"
)

// binding is a read as we understand it, in one view and one state of a connection.
type binding struct {
	view    *view
	tree    *plan.Statement
	profile *policy.Profile
	// obstacle says why the mirror could answer differently from the upstream, or is empty.
	obstacle string
	// aboutProxy is set if the read is of yoda's own relations and functions.
	aboutProxy bool
	// named are the tables and views that its text names, by those names as SQL. types are the same for casts.
	named map[string]*catalog.Relation
	types map[string]pgtypes.OID
}

func (s *session) binder(v *view) bind.Context {
	return bind.Context{Catalog: v.catalog, SearchPath: s.state.path, Env: s.env(v), Database: s.link.Database, AsOf: s.state.values.AsOf}
}

func (s *session) bind(v *view, r *read, parameters []uint32) (*binding, error) {
	if r.parsed == nil {
		return nil, r.unparsed
	}
	types := make([]pgtypes.Type, len(parameters))
	for i, oid := range parameters {
		var known bool
		if types[i], known = v.catalog.TypeByOID(pgtypes.OID(oid)); !known && oid != 0 {
			return nil, pgerr.Unsupported("a parameter of the type with OID %d", oid)
		} else if pgtypes.OID(oid) == pgtypes.UnknownOID {
			types[i] = pgtypes.Type{}
		}
	}
	binder := s.binder(v)
	if s.Mirror != nil && r.isOurs(v) {
		binder.Dropped = s.droppedTable
	}
	tree, err := binder.Statement(r.parsed, types)
	if err != nil {
		return nil, err
	}
	if narrowed := s.narrowed(v, tree); narrowed != nil {
		binder.Catalog = narrowed
		if tree, err = binder.Statement(r.parsed, types); err != nil {
			return nil, err
		}
	}
	b := &binding{view: v, tree: tree, profile: policy.Analyze(tree), named: map[string]*catalog.Relation{}, types: map[string]pgtypes.OID{}}
	b.noteNames(r, binder)
	b.aboutProxy = slices.ContainsFunc(tree.Scans, func(scan *plan.Scan) bool { return scan.Relation.Kind == catalog.Virtual }) ||
		slices.ContainsFunc(tree.Procs, func(proc *pgsig.Proc) bool { return proc.Schema == catalog.YodaSchema })
	b.obstacle = cmp.Or(b.upstreamFunction(), b.partialRead(r), v.rules.Obstacle(tree))
	return b, nil
}

// narrowed returns a catalog in which polled tables have only the columns that are polled, if that matters here.
// A read of the present that needs another column keeps the whole table, so that the mirror refuses it.
func (s *session) narrowed(v *view, tree *plan.Statement) (narrowed *catalog.Catalog) {
	for _, scan := range tree.Scans {
		t := s.polled(scan.Relation)
		if t == nil || len(t.Relation.Columns) >= len(scan.Relation.Columns) {
			continue
		}
		missing := func(num int16) bool { return t.Relation.Column(num) == nil }
		if scan.Period == nil && slices.ContainsFunc(columnsRead(tree, scan.Relation), missing) {
			continue
		}
		narrow := scan.Relation.Clone()
		narrow.Columns = slices.DeleteFunc(narrow.Columns, func(c *catalog.Column) bool { return missing(c.Num) })
		if narrowed == nil {
			narrowed = v.catalog.Clone()
		}
		narrowed.PutRelation(narrow)
	}
	return narrowed
}

func eachExpr(tree *plan.Statement, visit func(plan.Expr)) {
	plan.WalkQuery(tree.Query, func(e plan.Expr) bool {
		visit(e)
		return true
	})
}

// columnsRead lists the columns of a table or view that a query reads anywhere.
func columnsRead(tree *plan.Statement, relation *catalog.Relation) (nums []int16) {
	eachExpr(tree, func(e plan.Expr) {
		if column, is := e.(*plan.Column); is && column.Table == relation.OID && !slices.Contains(nums, column.Num) {
			nums = append(nums, column.Num)
		}
	})
	return nums
}

func (b *binding) noteNames(r *read, binder bind.Context) {
	relations := b.relations()
	for _, name := range r.uses.relations {
		relation, written := binder.Catalog.FindRelation(name.Schemaname, name.Relname, binder.SearchPath), quoteRelation(name)
		if schema, isHistory := catalog.SchemaOfHistory(name.Schemaname); isHistory {
			if table := binder.Catalog.FindRelation(schema, name.Relname, nil); table != nil && table.Kind == catalog.Table {
				relation, written = table, postgres.QuoteName(table)
			}
		}
		if relation != nil && slices.Contains(relations, relation.OID) { // Otherwise it is the name of a WITH query.
			b.named[written] = relation
		}
	}
	for _, names := range r.uses.types {
		schema, name := splitName(names)
		if t, known := binder.Catalog.FindType(schema, name, binder.SearchPath); known && schema != catalog.SystemSchema {
			b.types[quoteAll(names, ".")] = t.OID
		}
	}
}

func (b *binding) isDropped(table *catalog.Relation) bool {
	return b.view.survey.Relations[table.OID] == nil
}

// relations lists the upstream's tables and views that are read, at any depth.
func (b *binding) relations() (oids []pgtypes.OID) {
	for _, relation := range slices.Concat(b.profile.Tables, b.tree.Views) {
		if !b.isDropped(relation) {
			oids = append(oids, relation.OID)
		}
	}
	slices.Sort(oids)
	return slices.Compact(oids)
}

// sameNames reports whether two bindings of a text take its names to mean the same.
func (b *binding) sameNames(other *binding) bool {
	return slices.Equal(b.relations(), other.relations()) && maps.Equal(b.types, other.types) &&
		maps.EqualFunc(b.named, other.named, func(x, y *catalog.Relation) bool { return x.OID == y.OID })
}

// knownHere are the functions of the connection's state whose answers the proxy has.
var knownHere = []string{"current_user", "current_database", "current_schema"}

func (b *binding) upstreamFunction() (obstacle string) {
	for _, proc := range b.tree.Procs {
		if isServerFunction(proc.Name) || pgfunc.NeedsSession(proc) && proc.Schema != catalog.YodaSchema && !slices.Contains(knownHere, proc.Name) {
			return "it calls " + proc.Name + "()"
		}
	}
	eachExpr(b.tree, func(e plan.Expr) {
		t := e.Type()
		if elem, isArray := t.Elem(); isArray {
			t = elem
		}
		if t.IsObjectID() && t.OID != pgtypes.OidOID {
			obstacle = "it needs the names of the upstream's objects"
		}
	})
	return obstacle
}

// partialRead finds ONLY before a table that has partitions, whose rows the mirror holds as one.
func (b *binding) partialRead(r *read) string {
	only := slices.ContainsFunc(b.tree.Views, func(view *catalog.Relation) bool { return strings.Contains(view.Query, "ONLY ") })
	for _, name := range r.uses.relations {
		only = only || !name.Inh
	}
	for _, table := range b.profile.Tables {
		if only && !b.isDropped(table) && len(b.view.survey.Relations[table.OID].Children) > 0 {
			return fmt.Sprintf(`it may read table "%s" without its partitions`, table.Name)
		}
	}
	return ""
}

// standIn returns a query for the upstream with the same columns and no rows. It needs the rights that the read needs.
func (b *binding) standIn() string {
	var columns, reads []string
	for _, column := range b.tree.Outputs() {
		columns = append(columns, nullColumn(column.T, column.Name))
	}
	for _, name := range slices.Sorted(maps.Keys(b.named)) {
		relation := b.named[name]
		var names []string
		for _, num := range columnsRead(b.tree, relation) {
			names = append(names, relation.Column(num).Name)
		}
		reads = append(reads, fmt.Sprintf("(SELECT %s FROM %s) r%d", quoteAll(names, ", "), postgres.QuoteName(relation), len(reads)))
	}
	sql := "SELECT " + strings.Join(columns, ", ")
	if reads != nil {
		sql += " FROM " + strings.Join(reads, ", ")
	}
	return sql + " WHERE false"
}

func nullColumn(t pgtypes.Type, name string) string {
	return "NULL::" + pgtypes.FormatType(t, nil) + " AS " + pgtypes.QuoteIdent(name)
}

func (b *binding) parameterOIDs() (oids []uint32) {
	for _, t := range b.tree.Params {
		oids = append(oids, uint32(t.OID))
	}
	return oids
}

// plainLocale reports whether to_char and its kin write a locale's dates and numbers as they do without one.
func plainLocale(name string) bool {
	return name == "C" || name == "POSIX" || strings.HasPrefix(name, "C.")
}

// settingObstacle says which of the connection's settings the mirror could not apply to a read, or returns "".
func (s *session) settingObstacle(r *read, b *binding) (obstacle string) {
	if s.state.doubt != "" && !b.aboutProxy {
		return s.state.doubt
	}
	if err := s.state.values.CheckLiterals(r.text); err != nil {
		return "standard_conforming_strings is off"
	}
	env := s.state.values.Env
	canonical := env.Zone.String() == "UTC" || env.Zone.String() == "Etc/UTC"
	canonical = canonical && env.DateStyle == pgtypes.DateISO && env.IntervalStyle == pgtypes.IntervalPostgres && env.ExtraFloatDigits > 0 && !env.ByteaEscape
	eachExpr(b.tree, func(e plan.Expr) {
		if call, is := e.(*plan.Call); is && s.readsLocale(call) {
			obstacle = "it formats by the upstream's locale"
		}
		if t := e.Type(); t.IsOpaque() && !canonical && !slices.Contains(settingFreeTypes, strings.TrimPrefix(t.Def.Name, "_")) {
			obstacle = "the mirror has values of type " + t.Def.Name + " only as they are written in UTC and the default styles"
		}
	})
	return obstacle
}

// settingFreeTypes are carried as text that is the same under all settings.
var settingFreeTypes = []string{
	"inet", "cidr", "macaddr", "macaddr8", "bit", "varbit", "xml", "tsvector", "tsquery", "pg_lsn", "citext", "hstore", "ltree",
	"int4range", "int8range", "numrange", "int4multirange", "int8multirange", "nummultirange",
}

// readsLocale reports whether a call's format may have a pattern whose meaning the upstream's locale changes.
func (s *session) readsLocale(call *plan.Call) bool {
	name := call.Proc.Name
	if len(call.Args) != 2 || name != "to_char" && name != "to_number" && name != "to_date" && name != "to_timestamp" {
		return false
	}
	has := func(patterns ...string) bool {
		format, constant := call.Args[1].(*plan.Const)
		return !constant || slices.ContainsFunc(patterns, func(p string) bool { return strings.Contains(strings.ToUpper(format.Value.Text()), p) })
	}
	row, first := s.state.row, call.Args[0].Type()
	if name != "to_number" && !first.IsInteger() && !first.IsFloat() && first.OID != pgtypes.NumericOID {
		return !plainLocale(row[stateTimeLocale]) && has("TM")
	}
	american := strings.HasPrefix(row[stateNumberLocale], "en_US")
	return !plainLocale(row[stateMoneyLocale]) && has("L", "S") || !plainLocale(row[stateNumberLocale]) && !american && has("D", "G")
}
