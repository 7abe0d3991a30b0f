package pglogical

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/olap"
)

// The values of catalog.Relation.ReplicaIdentity.
const identityDefault, identityFull, identityIndex = "", "f", "i"

// Plan is how one selected table is captured, as of one survey. It never changes.
type Plan struct {
	// Definition has a Fingerprint and a Shape only if the table can be mirrored.
	olap.Definition
	// Reason says why it cannot.
	Reason string

	survey *postgres.Survey
	table  *postgres.Relation
	leaves []*postgres.Relation
	shape  *Shape
	// viaRoot is set if its partitions' changes are published as its own.
	viaRoot bool
	// publish lists what our own publication should name for this table.
	publish []*postgres.Relation
}

// planTable leaves the publication to Plan.cover. With mayCopy, what cannot be published is planned as a copy.
func planTable(survey *postgres.Survey, table *postgres.Relation, columns []string, publication *postgres.Publication, mayCopy bool) *Plan {
	p := &Plan{survey: survey, table: table, leaves: survey.Leaves(table)}
	p.Relation, p.Owner = table.Relation, table.Owner
	if index := identityIndexOf(table.Relation); index != nil {
		p.Key = indexColumns(index)
	} else if key := table.PrimaryKey(); key != nil {
		p.Key, p.DeferredKey = key.Columns, key.Deferrable
	}
	if len(columns) > 0 {
		p.Relation = narrow(table.Relation, columns, p.Key)
	}
	p.Reason = cmp.Or(p.checkTable(), p.checkColumns(columns, publication))
	if kind := p.copyKind(); kind != "" && mayCopy && p.Reason == "" {
		p.planCopy(kind)
		return p
	}
	switch p.Reason = cmp.Or(p.Reason, p.checkLeaves(publication)); {
	case p.Reason != "":
	case table.Class == postgres.Partitioned && (table.PrimaryKey() == nil || p.DeferredKey):
		// Naming the table would publish its future partitions, which are born without a replica identity.
		p.publish = p.leaves
	default:
		p.publish = []*postgres.Relation{table}
	}
	return p
}

// identityIndexOf returns the index by which the source identifies a table's rows, or nil.
func identityIndexOf(r *catalog.Relation) *catalog.Index {
	for _, index := range r.Indexes {
		key := r.ConstraintOf(index)
		primary := key != nil && key.Kind == catalog.PrimaryKey && !key.Deferrable
		if r.ReplicaIdentity == identityDefault && primary || r.ReplicaIdentity == identityIndex && index.ReplicaIdentity {
			return index
		}
	}
	return nil
}

func indexColumns(index *catalog.Index) []int16 {
	nums := make([]int16, len(index.Keys))
	for i, key := range index.Keys {
		nums[i] = key.Column
	}
	return nums
}

// sortedNames names columns, since a partition may number them otherwise than its table does.
func sortedNames(r *catalog.Relation, nums []int16) []string {
	names := make([]string, len(nums))
	for i, num := range nums {
		names[i] = r.Column(num).Name
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// narrow keeps the named columns and the key.
func narrow(r *catalog.Relation, names []string, key []int16) *catalog.Relation {
	r = r.Clone()
	r.Columns = slices.DeleteFunc(r.Columns, func(c *catalog.Column) bool {
		return !slices.Contains(names, c.Name) && !slices.Contains(key, c.Num)
	})
	gone := func(num int16) bool { return r.Column(num) == nil }
	r.Constraints = slices.DeleteFunc(r.Constraints, func(c *catalog.Constraint) bool { return slices.ContainsFunc(c.Columns, gone) })
	r.Indexes = slices.DeleteFunc(r.Indexes, func(index *catalog.Index) bool { return slices.ContainsFunc(indexColumns(index), gone) })
	return r
}

func (p *Plan) checkTable() string {
	switch table := p.table; {
	case table.Class == postgres.Plain && len(table.Children) > 0:
		return "other tables inherit from it"
	case !table.Readable:
		return fmt.Sprintf("the capture role may not read it: grant it SELECT on %s and USAGE on the schema", table)
	case table.Restricted:
		return "row-level security would hide rows from the capture role: give that role BYPASSRLS"
	case len(table.Columns) == 0:
		return "it has no columns"
	}
	return ""
}

func (p *Plan) checkColumns(listed []string, publication *postgres.Publication) string {
	for _, name := range listed {
		if p.table.ColumnIndex(name) < 0 {
			return fmt.Sprintf("it has no column %q, which the configuration lists", name)
		}
	}
	for _, column := range p.Relation.Columns {
		attribute := p.table.Attributes[p.table.IndexOfNum(column.Num)]
		switch {
		case catalog.IsHistoryColumn(column.Name):
			return fmt.Sprintf("the name of column %q is reserved for history", column.Name)
		case p.survey.NamesObjects(column.Type):
			return fmt.Sprintf("column %q has type %s, whose values change when objects are renamed", column.Name, column.Type)
		case isSent(attribute, publication):
		case slices.Contains(p.Key, column.Num):
			return fmt.Sprintf("key column %q is generated, and the source does not send it", column.Name)
		case attribute.Untrusted:
			return fmt.Sprintf("computing generated column %q would run another role's code as the capture role", column.Name)
		case column.Generated == "":
			return fmt.Sprintf("a lock hides the expression of generated column %q for now", column.Name)
		}
	}
	return ""
}

// isSent reports whether the stream carries a column.
func isSent(attribute postgres.Attribute, publication *postgres.Publication) bool {
	return attribute.Generation == "" || attribute.Generation == "s" && publication.Generated
}

func (p *Plan) checkLeaves(publication *postgres.Publication) string {
	for _, leaf := range p.leaves {
		subject := "it"
		if leaf != p.table {
			subject = "its partition " + leaf.String()
		}
		if fault := p.checkLeaf(leaf, publication); fault != "" {
			return subject + " " + fault
		}
	}
	return ""
}

func (p *Plan) checkLeaf(leaf *postgres.Relation, publication *postgres.Publication) string {
	index, full := identityIndexOf(leaf.Relation), leaf.ReplicaIdentity == identityFull
	unsent := func(a postgres.Attribute) bool { return !isSent(a, publication) }
	switch {
	case leaf.Class == postgres.Materialized:
		return "is a materialized view, which Postgres cannot publish"
	case leaf.Class == postgres.Foreign:
		return "is a foreign table, which Postgres cannot publish"
	case leaf.Unlogged:
		return "is unlogged, so its changes are not in the WAL"
	case !full && index == nil:
		return "has no replica identity, so publishing it would make UPDATE and DELETE fail: " +
			"give it a primary key that is not deferrable, or REPLICA IDENTITY FULL"
	case full && p.survey.Version >= generatedSince && slices.ContainsFunc(leaf.Attributes, unsent):
		return "has REPLICA IDENTITY FULL and a generated column that is not published, which makes UPDATE and DELETE fail"
	case !full && (p.DeferredKey || !slices.Equal(sortedNames(leaf.Relation, indexColumns(index)), sortedNames(p.Relation, p.Key))):
		return "identifies rows otherwise than the whole table: give the table a primary key, or the partition REPLICA IDENTITY FULL"
	case publication.ViaRoot && full != (p.table.ReplicaIdentity == identityFull):
		return "has another replica identity than the table, through which it is published"
	}
	return ""
}

// cover completes a plan from what the publication carries. Missing is the reason to give if that is not the whole table.
func (p *Plan) cover(publication *postgres.Publication, missing string) {
	if slices.ContainsFunc(p.survey.Family(p.table), func(member *postgres.Relation) bool { return member.Detaching }) {
		p.Reason = cmp.Or(p.Reason, "one of its partitions is being detached: if that was interrupted, run DETACH PARTITION ... FINALIZE")
	}
	if p.Reason != "" || p.IsCopied() {
		return
	}
	routes := map[pgtypes.OID]string{}
	for _, leaf := range p.leaves {
		route, published, filtered := p.routeOf(leaf, publication)
		switch {
		case !publication.Whole:
			p.Reason = fmt.Sprintf("publication %q must publish inserts, updates, deletes and truncations", publication.Name)
		case !published:
			p.Reason = missing
		case filtered:
			p.Reason = fmt.Sprintf("publication %q has a column list or a row filter for it", publication.Name)
		}
		routes[leaf.OID] = route
	}
	if p.Reason == "" {
		p.shape = p.newShape(publication, routes)
		p.Fingerprint, p.Shape = p.table.Fingerprint, p.shape.String()
	}
}

// routeOf spells out the attachments and publication entries through which a leaf's changes arrive.
func (p *Plan) routeOf(leaf *postgres.Relation, publication *postgres.Publication) (route string, published, filtered bool) {
	published = publication.AllTables
	for r := leaf; r != nil; r = p.survey.Relations[r.Parent] {
		byName, bySchema := publication.Tables[r.OID], publication.Schemas[r.SchemaOID]
		route += fmt.Sprintf("%d,%d,%s;", byName.OID, bySchema.OID, r.Attachment)
		published, filtered = published || byName.OID != 0 || bySchema.OID != 0, filtered || byName.Filtered
	}
	return route, published, filtered
}
