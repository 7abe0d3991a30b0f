package relay

import (
	"cmp"
	"maps"
	"slices"

	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/bind"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/router"
	"github.com/yoda-proxy/yoda/router/policy"
	"github.com/yoda-proxy/yoda/router/skim"
)

// binding is a read as we understand it, in one view and one state of a connection.
type binding struct {
	view    *view
	meaning router.Meaning
	// declared are the parameter types that it was bound with.
	declared []uint32
	tree     *plan.Statement
	sought   bind.Sought
	profile  *policy.Profile
	// stored are the profile's tables as the mirror has them: a partition is in its topmost table.
	stored []*catalog.Relation
	// obstacle says why the mirror could answer differently from the upstream, or is empty.
	obstacle string
	// aboutProxy is set if the read is of yoda's own relations and functions.
	aboutProxy bool
	// named are the tables and views that its text names, by those names as SQL. types are the same for casts.
	named map[string]*catalog.Relation
	types map[string]pgtypes.OID
	// bodies are the names in its functions' quoted bodies, which are looked up as its own are. uses has both.
	bodies, uses uses
	// settings are those that it asks for, and reads stands for them.
	settings []string
	reads    skim.Settings
}

// noteBodies collects the names that are looked up when the read runs.
func (b *binding) noteBodies(r *read) error {
	for _, f := range b.tree.Functions {
		if !f.Resolved {
			body, err := parse.One(f.Body)
			if err != nil {
				return err
			}
			b.bodies = b.bodies.with(usesOf(body.Node))
		}
	}
	b.uses = r.uses.with(b.bodies)
	return nil
}

func (s *session) meaning(v *view) router.Meaning {
	m := router.MeaningOf(v.catalog, s.state.values, s.state.path, s.link.Database)
	m.Names.Role = s.state.user()
	return m
}

func (s *session) binder(v *view) bind.Context {
	return bind.Context{
		Catalog: v.catalog, SearchPath: s.state.path, Role: s.decode(s.state.user()), Env: s.env(v), Database: s.link.Database, AsOf: s.state.values.AsOf,
	}
}

func (s *session) bind(v *view, r *read, parameters []uint32) (*binding, error) {
	if r.parsed == nil {
		return nil, r.unparsed
	}
	meaning := s.meaning(v)
	if b := r.latest.Load(); b != nil && b.meaning == meaning && (slices.Equal(b.declared, parameters) || slices.Equal(b.parameterOIDs(), parameters)) {
		return b, nil
	}
	types, err := router.ParameterTypes(v.catalog, parameters)
	if err != nil {
		return nil, err
	}
	binder := s.binder(v)
	binder.Sought = &bind.Sought{}
	if s.Mirror != nil && r.isOurs(v) {
		binder.Dropped, binder.Readable = s.mirror.Dropped, func() ([]*catalog.Relation, bool, error) { return s.readable(v) }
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
	b := &binding{
		view: v, meaning: meaning, declared: parameters, tree: tree, sought: *binder.Sought, profile: policy.Analyze(tree),
		named: map[string]*catalog.Relation{}, types: map[string]pgtypes.OID{},
	}
	if err := b.noteBodies(r); err != nil {
		return nil, err
	}
	b.noteNames(binder)
	b.aboutProxy = slices.ContainsFunc(tree.Scans, func(scan *plan.Scan) bool { return scan.Relation.Kind == catalog.Virtual }) ||
		slices.ContainsFunc(tree.Procs, func(proc *pgsig.Proc) bool { return proc.Schema == catalog.YodaSchema })
	b.obstacle = cmp.Or(s.readThroughRoots(b), b.upstreamFunction(), b.noteSettings(), b.partialRead(), b.readsTableOID(), v.rules.Obstacle(tree))
	// What rests on the mirror's tables, as well as on the view, may mean something else next time.
	if !tree.ReadsClock && !tree.ReadsTransactions() && !slices.ContainsFunc(b.stored, func(table *catalog.Relation) bool {
		return b.isDropped(table) || s.Mirror == nil || s.Mirror.Table(table.OID) == nil || s.polled(table) != nil
	}) {
		r.latest.Store(b)
	}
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

func (b *binding) noteNames(binder bind.Context) {
	relations := b.relations()
	for _, name := range b.uses.relations {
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
	for _, access := range b.tree.Accesses { // The stand-in must have the upstream check the rights that their policies need.
		if b.tree.ReadsTransactions() && access.Owner == 0 && !access.InPolicy && slices.Contains(b.tree.Secured, access.Relation.OID) {
			b.named[postgres.QuoteName(access.Relation)] = access.Relation
		}
	}
	for _, names := range b.uses.types {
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
	return b.meaning.Names.Role == other.meaning.Names.Role && slices.Equal(b.tree.Functions, other.tree.Functions) &&
		slices.Equal(b.settings, other.settings) && slices.Equal(b.relations(), other.relations()) && maps.Equal(b.types, other.types) &&
		maps.EqualFunc(b.named, other.named, func(x, y *catalog.Relation) bool { return x.OID == y.OID })
}

// needsClock reports whether the read may depend on when it runs, or on the connection. Text can be cast from 'now'.
func (b *binding) needsClock() bool {
	needs := b.tree.ReadsClock || b.profile.History || slices.ContainsFunc(b.tree.Procs, func(proc *pgsig.Proc) bool { return proc.Volatility != pgsig.Immutable })
	eachExpr(b.tree, func(e plan.Expr) {
		cast, is := e.(*plan.Cast)
		needs = needs || is && (cast.T.OID == pgtypes.TimeTZOID || !isText(cast.T) && (isText(cast.Arg.Type()) || cast.Arg.Type().IsArray()))
	})
	return needs
}

func isText(t pgtypes.Type) bool {
	t, _ = t.Uncollated()
	return t.IsString() || t.IsCitext()
}

// fingerprints are those of the upstream's tables that are read.
func (b *binding) fingerprints() map[pgtypes.OID]string {
	fingerprints := map[pgtypes.OID]string{}
	for _, table := range b.stored {
		if !b.isDropped(table) {
			fingerprints[table.OID] = b.view.survey.Relations[table.OID].Fingerprint
		}
	}
	return fingerprints
}

func (b *binding) parameterOIDs() (oids []uint32) {
	for _, t := range b.tree.Params {
		oids = append(oids, uint32(t.OID))
	}
	return oids
}
