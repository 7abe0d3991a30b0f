package catalog

import (
	"cmp"
	"iter"
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// Extension is an installation of one of pgsig.Extensions.
type Extension struct {
	OID  pgtypes.OID
	Name string
}

// Extensions yields each installed extension with its schema.
func (c *Catalog) Extensions() iter.Seq2[Extension, *Schema] {
	return func(yield func(Extension, *Schema) bool) {
		var homes []*Schema
		for _, schema := range c.schemas {
			if len(schema.Extensions) > 0 {
				homes = append(homes, schema)
			}
		}
		slices.SortFunc(homes, func(a, b *Schema) int { return cmp.Compare(a.OID, b.OID) })
		for _, schema := range homes {
			for _, extension := range schema.Extensions {
				if !yield(extension, schema) {
					return
				}
			}
		}
	}
}

// Extension finds an installed extension. The schema is nil if there is none.
func (c *Catalog) Extension(name string) (Extension, *Schema) {
	for extension, schema := range c.Extensions() {
		if extension.Name == name {
			return extension, schema
		}
	}
	return Extension{}, nil
}

// ContribType finds one of pgtypes.ContribTypes by its standard OID. It is nil unless its extension is installed.
func (c *Catalog) ContribType(standard pgtypes.OID) *pgtypes.Def {
	if c.Upstream != nil {
		return c.Upstream.Types[standard]
	}
	for _, contrib := range pgtypes.ContribTypes {
		if _, schema := c.Extension(contrib.Extension); contrib.Standard == standard && schema != nil {
			return c.types[qualifiedName{schema.Name, contrib.Name}]
		}
	}
	return nil
}

// ExtensionTypes lists those of an installed extension.
func (c *Catalog) ExtensionTypes(name string) (defs []*pgtypes.Def) {
	for _, contrib := range pgtypes.ContribTypes {
		if def := c.ContribType(contrib.Standard); contrib.Extension == name && def != nil {
			defs = append(defs, def)
		}
	}
	return defs
}

// OpClasses yields the operator classes of the installed extensions.
func (c *Catalog) OpClasses() iter.Seq[OpClass] {
	return func(yield func(OpClass) bool) {
		for extension, schema := range c.Extensions() {
			for _, class := range pgsig.ExtensionOpClasses(extension.Name) {
				if !yield(OpClass{class, extension.OID, schema.Name}) {
					return
				}
			}
		}
	}
}

// OpClass is an extension's operator class, as it is installed.
type OpClass struct {
	pgsig.OpClass
	Extension pgtypes.OID
	Schema    string
}
