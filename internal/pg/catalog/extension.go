package catalog

import (
	"iter"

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
		for _, schema := range c.Schemas() {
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
