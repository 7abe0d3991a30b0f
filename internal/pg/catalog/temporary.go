package catalog

import "strings"

// OnCommit is what happens to a temporary table at the end of each transaction. Empty is nothing.
type OnCommit string

// The ON COMMIT actions.
const (
	OnCommitDeleteRows OnCommit = "delete rows"
	OnCommitDrop       OnCommit = "drop"
)

// IsTempSchema reports whether a schema holds some session's temporary objects.
func IsTempSchema(name string) bool { return strings.HasPrefix(name, TempSchema+"_") }

// IsTemporary reports whether the relation lasts only as long as its session.
func (r *Relation) IsTemporary() bool { return IsTempSchema(r.Schema) }

// WithTemp returns the catalog as seen by the session that has this temporary schema, or none.
func (c *Catalog) WithTemp(schema string) *Catalog {
	if c.Temp == schema {
		return c
	}
	view := *c
	view.Temp = schema
	return &view
}

// IsOtherTemp reports whether a schema is another session's temporary one.
func (c *Catalog) IsOtherTemp(schema string) bool { return IsTempSchema(schema) && schema != c.Temp }

// resolve replaces pg_temp by the schema that it stands for.
func (c *Catalog) resolve(schema string) string {
	if schema == TempSchema && c.Temp != "" {
		return c.Temp
	}
	return schema
}
