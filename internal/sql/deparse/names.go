package deparse

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// A relation's OID is followed by those of the objects that Postgres makes with it.
const (
	RowArrayOffset  = catalog.RowArrayOffset
	RowTypeOffset   = catalog.RowTypeOffset
	RuleOffset      = RowTypeOffset + 1
	OIDsPerRelation = RuleOffset + 1
)

// Names finds and spells a catalog's objects as a session with that search path does.
type Names struct {
	Catalog    *catalog.Catalog
	SearchPath []string
	// Authority names the roles. It may be nil.
	Authority *catalog.Authority
	// IsFleeting is set for a catalog that is about to be replaced, and so is not worth a directory.
	IsFleeting bool
}

// directory holds what a catalog could answer only by a scan.
type directory struct {
	// owners gives the table of each index, constraint and trigger.
	owners  map[pgtypes.OID]*catalog.Relation
	indexes map[[2]string]pgtypes.OID
}

// directories may be keyed by address, since a catalog that is in use never changes.
var directories, _ = lru.New[*catalog.Catalog, *directory](8)

func (n Names) directory() *directory {
	if known, found := directories.Get(n.Catalog); found {
		return known
	}
	d := &directory{owners: map[pgtypes.OID]*catalog.Relation{}, indexes: map[[2]string]pgtypes.OID{}}
	for _, table := range n.Catalog.Relations() {
		for _, index := range table.Indexes {
			d.owners[index.OID], d.indexes[[2]string{table.Schema, index.Name}] = table, index.OID
		}
		for _, constraint := range table.AllConstraints() {
			d.owners[constraint.OID] = table
		}
		for _, part := range table.KeyParts {
			d.owners[part.OID] = table
		}
		for _, trigger := range table.Triggers {
			d.owners[trigger.OID] = table
		}
	}
	directories.Add(n.Catalog, d)
	return d
}

// FindClass resolves the name of a relation or an index, along the path if schema is empty. An index comes with its table.
func (n Names) FindClass(schema, name string) (*catalog.Relation, *catalog.Index) {
	relation := n.Catalog.FindRelation(schema, name, n.SearchPath)
	if relation != nil && (schema != "" || relation.Kind == catalog.Virtual) {
		return relation, nil
	}
	schemas := n.SearchPath
	switch temp := n.Catalog.Temp; {
	case schema == catalog.TempSchema:
		schemas = []string{temp}
	case schema != "":
		schemas = []string{schema}
	case temp != "":
		schemas = append([]string{temp}, schemas...)
	}
	for _, candidate := range schemas {
		if relation != nil && relation.Schema == candidate {
			break
		}
		if n.IsFleeting {
			if table, index := n.Catalog.FindIndex(candidate, name); index != nil {
				return table, index
			}
		} else if oid, found := n.directory().indexes[[2]string{candidate, name}]; found {
			return n.Class(oid)
		}
	}
	return relation, nil
}

// Class finds a relation, or an index with its table, by OID.
func (n Names) Class(oid pgtypes.OID) (*catalog.Relation, *catalog.Index) {
	if relation := n.Catalog.Relation(oid); relation != nil {
		return relation, nil
	}
	if table := n.directory().owners[oid]; table != nil && table.Index(oid) != nil {
		return table, table.Index(oid)
	}
	return nil, nil
}

// Constraint finds a constraint with its table.
func (n Names) Constraint(oid pgtypes.OID) (*catalog.Relation, *catalog.Constraint) {
	if table := n.directory().owners[oid]; table != nil {
		for _, constraint := range slices.Concat(table.Constraints, n.Catalog.ReferringParts(table)) {
			if constraint.OID == oid {
				return table, constraint
			}
		}
	}
	return nil, nil
}

// Schema finds a schema by OID, or returns nil.
func (n Names) Schema(oid pgtypes.OID) *catalog.Schema {
	for c := n.Catalog; c != nil; c = c.System {
		for _, schema := range c.Schemas() {
			if schema.OID == oid {
				return schema
			}
		}
	}
	return nil
}

// OwnedSequence finds the sequence of a serial or identity column, or returns nil.
func (n Names) OwnedSequence(table *catalog.Relation, column *catalog.Column) *catalog.Relation {
	for _, relation := range slices.Backward(n.Catalog.Relations()) {
		if s := relation.Sequence; s != nil && s.OwnerTable == table.OID && s.OwnerColumn == column.Num {
			return relation
		}
	}
	return nil
}

// SequenceOwner is the inverse of OwnedSequence.
func (n Names) SequenceOwner(sequence *catalog.Relation) (*catalog.Relation, *catalog.Column) {
	table := n.Catalog.Relation(sequence.Sequence.OwnerTable)
	if table == nil {
		return nil, nil
	}
	return table, table.Column(sequence.Sequence.OwnerColumn)
}

// Visible reports whether a relation or an index is what its bare name finds.
func (n Names) Visible(schema, name string) bool {
	found, _ := n.FindClass("", name)
	return found != nil && found.Schema == schema
}

// Qualified spells a name with its schema.
func Qualified(schema, name string) string {
	return pgtypes.QuoteIdent(schema) + "." + pgtypes.QuoteIdent(name)
}

// Relation spells the name of a relation or an index, with its schema where that is needed.
func (n Names) Relation(schema, name string) string {
	if n.Visible(schema, name) {
		return pgtypes.QuoteIdent(name)
	}
	return Qualified(schema, name)
}

// Type spells a type with its modifier, under the name that the catalog has for it now.
func (n Names) Type(t pgtypes.Type) string {
	if t.Named() == nil {
		return pgtypes.FormatType(t, nil)
	}
	if t.Named().RowType != 0 {
		return n.typeName(t.Listed())
	}
	if current, found := n.Catalog.TypeByOID(t.Listed()); found && current.Named() != nil {
		t.Def, t.Domain = current.Def, current.Domain
	}
	if visible, _ := n.Catalog.FindType("", t.Named().Name, n.SearchPath); visible.Listed() == t.Named().OID {
		return pgtypes.FormatType(t, []string{t.Named().Schema})
	}
	return pgtypes.FormatType(t, nil)
}

// ImplicitName makes up the name of a constraint, index or sequence as Postgres does: table_columns_label, with
// the longer part shortened to fit, and a number after the label while the name is taken.
func ImplicitName(table string, columns []string, label string, taken func(string) bool) string {
	middle := strings.Join(columns, "_")
	for attempt, suffix := 1, label; ; attempt++ {
		room := pgtypes.MaxNameLength - len(suffix) - 1
		if middle != "" {
			room--
		}
		forMiddle := min(len(middle), max(room/2, room-len(table)))
		name := clip(table, room-forMiddle) + "_"
		if middle != "" {
			name += clip(middle, forMiddle) + "_"
		}
		if name += suffix; !taken(name) {
			return name
		}
		suffix = label + strconv.Itoa(attempt)
	}
}

// clip keeps the whole characters that fit in a number of bytes.
func clip(text string, bytes int) string {
	if len(text) <= bytes {
		return text
	}
	for bytes > 0 && !utf8.RuneStart(text[bytes]) {
		bytes--
	}
	return text[:bytes]
}
