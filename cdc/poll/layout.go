package poll

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/olap"
)

// layout is a table's configuration, resolved against its description.
type layout struct {
	*description
	// mirrored has the columns of the column list, and the key.
	mirrored olap.Definition
	key      []*catalog.Column
	// created and deleted may be nil.
	created, updated, deleted *catalog.Column
	unit                      unit
	// keyIsProved is set if the source's constraints keep the key unique and never NULL.
	keyIsProved bool
	// shape changes with anything after which the table must be read again.
	shape    string
	warnings []string
}

func newLayout(d dialect, found *description, listed Table, softDelete string) (*layout, error) {
	l := &layout{description: found, unit: unitsByName[listed.Unit]}
	if err := l.findCursors(d, listed); err != nil {
		return nil, err
	}
	if err := l.findKey(listed.Key); err != nil {
		return nil, err
	}
	if l.deleted = l.column(softDelete); softDelete != "" && l.deleted == nil {
		l.warnings = append(l.warnings, fmt.Sprintf("it has no column %q, so its deletes are not seen", softDelete))
	}
	l.adviseIndexes(d)
	columns, err := l.columns(listed.Columns, "columns")
	if err != nil {
		return nil, err
	}
	l.define(columns)
	hash := sha256.New()
	fmt.Fprint(hash, l.OID, l.storage, l.mirrored.Key, l.unit, l.updated.Name, l.deleted != nil, softDelete)
	for _, cursor := range []*catalog.Column{l.updated, l.deleted} {
		if cursor != nil && l.zones[cursor.Num] != nil {
			fmt.Fprint(hash, cursor.Num, l.zones[cursor.Num])
		}
	}
	for _, column := range l.mirrored.Relation.Columns {
		if fmt.Fprint(hash, column.Num, column.Type.OID, column.Type.Mod); column.Type.Def != nil {
			fmt.Fprint(hash, column.Type.Def.Labels)
		}
	}
	l.shape = hex.EncodeToString(hash.Sum(nil)[:16])
	return l, nil
}

// column finds a column as it is written, or else in lower case. It returns nil if there is none.
func (l *layout) column(name string) *catalog.Column {
	for _, name := range []string{name, strings.ToLower(name)} {
		if at := l.ColumnIndex(name); at >= 0 {
			return l.Columns[at]
		}
	}
	return nil
}

// columns finds those that a setting names.
func (l *layout) columns(names []string, setting string) (found []*catalog.Column, err error) {
	for _, name := range names {
		column := l.column(name)
		if column == nil {
			return nil, fmt.Errorf("it has no column %q, which %s names", name, setting)
		}
		found = append(found, column)
	}
	return found, nil
}

func (l *layout) findCursors(d dialect, listed Table) (err error) {
	find := func(name, setting string) (*catalog.Column, error) {
		found, err := l.columns([]string{name}, setting)
		if err != nil {
			return nil, err
		}
		if !d.isCursor(found[0]) {
			return nil, fmt.Errorf("its column %q, which %s names, has the type %s, which holds no times", name, setting, found[0].Type)
		}
		if zone, isLocal := l.zones[found[0].Num]; isLocal && zone == nil {
			return nil, fmt.Errorf("its column %q, which %s names, is in a time zone that is unknown here", name, setting)
		}
		return found[0], nil
	}
	if l.updated, err = find(listed.UpdatedAt, "updated_at_column"); err == nil && listed.CreatedAt != "" {
		l.created, err = find(listed.CreatedAt, "created_at_column")
	}
	return err
}

func (l *layout) findKey(names []string) (err error) {
	if l.key, err = l.columns(names, "primary_key"); err != nil {
		return err
	}
	if own := l.PrimaryKey(); len(names) == 0 && own != nil {
		for _, num := range own.Columns {
			l.key = append(l.key, l.Column(num))
		}
	}
	if len(l.key) == 0 {
		return fmt.Errorf("it has no primary key: name the columns that identify a row in primary_key")
	}
	outsideKey := func(part catalog.IndexKey) bool { return !slices.Contains(l.key, l.Column(part.Column)) }
	l.keyIsProved = !slices.ContainsFunc(l.key, func(c *catalog.Column) bool { return !c.NotNull }) &&
		slices.ContainsFunc(l.Indexes, func(index *catalog.Index) bool { return index.Unique && !slices.ContainsFunc(index.Keys, outsideKey) })
	return nil
}

// isIndexed reports whether an index starts with the column.
func (l *layout) isIndexed(column *catalog.Column) bool {
	return slices.ContainsFunc(l.Indexes, func(index *catalog.Index) bool { return index.Keys[0].Column == column.Num })
}

func (l *layout) adviseIndexes(d dialect) {
	for _, order := range [][]*catalog.Column{l.orderBy(l.updated), l.orderBy(l.deleted), l.key} {
		if order[0] != nil && !l.computed && !l.isIndexed(order[0]) {
			l.warnings = append(l.warnings, fmt.Sprintf("no index starts with %q, so polling scans the table: consider an index on %s (%s)",
				order[0].Name, l.sql, strings.Join(spell(order, d.name), ", ")))
		}
	}
}

func (l *layout) orderBy(cursor *catalog.Column) []*catalog.Column {
	return append([]*catalog.Column{cursor}, l.key...)
}

// define narrows the table to the listed columns and the key. Without a list, it keeps them all.
func (l *layout) define(listed []*catalog.Column) {
	r := l.Clone()
	r.Kind, r.Query, r.Followed = catalog.Table, "", true
	r.Columns = slices.DeleteFunc(r.Columns, func(c *catalog.Column) bool {
		own := l.Column(c.Num)
		return len(listed) > 0 && !slices.Contains(listed, own) && !slices.Contains(l.key, own)
	})
	r.Indexes = slices.DeleteFunc(r.Indexes, func(index *catalog.Index) bool {
		return slices.ContainsFunc(index.Keys, func(part catalog.IndexKey) bool { return r.Column(part.Column) == nil })
	})
	r.Constraints = slices.DeleteFunc(r.Constraints, func(c *catalog.Constraint) bool { return r.Index(c.Index) == nil })
	l.mirrored = olap.Definition{Relation: r, Dated: true, Owner: l.owner}
	for _, column := range l.key {
		l.mirrored.Key = append(l.mirrored.Key, column.Num)
	}
}

func spell(columns []*catalog.Column, each func(*catalog.Column) string) []string {
	spelled := make([]string, len(columns))
	for i, column := range columns {
		spelled[i] = each(column)
	}
	return spelled
}

// where joins the conditions that are not empty.
func where(conditions ...string) string {
	return " WHERE " + cmp.Or(strings.Join(slices.DeleteFunc(conditions, func(c string) bool { return c == "" }), " AND "), "true")
}
