package liteschema

import (
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/depend"
)

// reconciler brings a catalog up to date with the file.
type reconciler struct {
	file
	// private is set while nobody else has seen cat, so that it can be changed in place.
	private bool
	// claimants has the relations that have had a name, in any case, as their own or as an index's.
	claimants map[string][]pgtypes.OID
}

func newReconciler(f file) *reconciler {
	r := &reconciler{file: f, claimants: map[string][]pgtypes.OID{}}
	for _, relation := range f.cat.Relations() {
		r.claimNames(relation)
	}
	return r
}

// shared returns the catalog for a use that may keep it, or cache what it looks up there.
func (r *reconciler) shared() *catalog.Catalog {
	r.private = false
	return r.cat
}

func (r *reconciler) edit(change func(*catalog.Catalog)) {
	if !r.private {
		r.cat, r.private = r.cat.Clone(), true
	}
	change(r.cat)
}

func (r *reconciler) put(table *catalog.Relation) {
	r.edit(func(c *catalog.Catalog) { c.PutRelation(table.Clone()) })
	r.claimNames(table)
}

// drop removes objects that are gone from the file, with all that depended on them.
func (r *reconciler) drop(objects []depend.Object) {
	if len(objects) > 0 {
		doomed, _ := depend.Of(r.shared()).Closure(objects)
		r.edit(func(c *catalog.Catalog) { depend.Remove(c, doomed) })
	}
}

func caseless(name string) string { return strings.ToLower(strings.ToUpper(name)) }

func (r *reconciler) claimNames(relation *catalog.Relation) {
	claim := func(name string) {
		if name = caseless(name); !slices.Contains(r.claimants[name], relation.OID) {
			r.claimants[name] = append(r.claimants[name], relation.OID)
		}
	}
	claim(relation.Name)
	for _, index := range relation.Indexes {
		claim(index.Name)
	}
}

func (r *reconciler) relationExists(schema, name string) bool {
	return slices.ContainsFunc(r.claimants[caseless(name)], func(oid pgtypes.OID) bool {
		other := r.cat.Relation(oid)
		return other != nil && other.Schema == schema && (other.Name == name || other.Adopted && strings.EqualFold(other.Name, name) ||
			slices.ContainsFunc(other.Indexes, func(index *catalog.Index) bool { return index.Name == name }))
	})
}

func (r *reconciler) freeRelationName(schema, name string) string {
	return freeName(pgtypes.TruncateName(name), func(name string) bool { return r.relationExists(schema, name) })
}
