package oltp

import (
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/sql/deparse"
	"github.com/yoda-proxy/yoda/oltp/sequence"
	"github.com/yoda-proxy/yoda/oltp/write"
)

// schema is a catalog with all that commits and rolls back together with it.
type schema struct {
	catalog  *catalog.Catalog
	counters sequence.Counters
	rules    *write.Rules

	// A schema is published just before its commit, so that a reader who finds the same one before and after
	// taking a snapshot knows that the two match. settled is closed when that commit has succeeded or failed.
	settled chan struct{}
	// cookie is SQLite's schema_version. Any other value means that another program has changed the schema.
	cookie int64
}

func newSchema(cat *catalog.Catalog, counters sequence.Counters) *schema {
	return &schema{catalog: cat, counters: counters, rules: write.NewRules(cat, deparse.Names{Catalog: cat, SearchPath: []string{catalog.PublicSchema}})}
}

// with returns an unpublished schema that has the same catalog.
func (s *schema) with(counters sequence.Counters) *schema {
	return &schema{catalog: s.catalog, counters: counters, rules: s.rules}
}

func (s *Store) currentSchema() *schema {
	for {
		current := s.published.Load()
		<-current.settled
		if s.published.Load() == current {
			return current
		}
	}
}
