package lake

import (
	"fmt"
	"slices"

	"github.com/yoda-proxy/yoda/internal/engine/duck"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/olap"
	"github.com/yoda-proxy/yoda/olap/lake/icetable"
	"github.com/yoda-proxy/yoda/temporal"
)

// description says what a table's files are a copy of. It is stored with each commit.
type description struct {
	Mirror string
	// Table, Erasures and Revisions are the olap.Table's.
	Table, Erasures, Revisions int
	Fields                     []field
	LastID                     int
	// Dropped are the names that dropped fields have in files.
	Dropped []string `json:",omitempty"`
}

// field is a column of the lake that is not one of history.
type field struct {
	icetable.Column
	// InFiles is its name in every Parquet file, which no other field has had. The scripts read by that, and Iceberg by id.
	InFiles string
	// Stored names the mirror's column. A field that IsText has those of its values that the other cannot hold.
	Stored string
	IsText bool             `json:",omitempty"`
	Added  temporal.Instant `json:",omitempty"`
}

// historyColumns are catalog.HistoryColumns.
var historyColumns = func() (columns []icetable.Column) {
	for i, c := range catalog.HistoryColumns {
		columns = append(columns, icetable.Column{ID: historyID(i), Name: c.Name, Type: encodingOf(c.Type, duck.RepOf(c.Type)).iceberg})
	}
	return columns
}()

func historyID(position int) int { return position + 1 }

// firstFieldID leaves room for more columns of history.
const firstFieldID = 101

var (
	historyLayout = icetable.Layout{Base: historyColumns, MonthOf: historyID(catalog.HistoryTo), PartitionName: partitionName}
	currentLayout = icetable.Layout{Base: historyColumns}
)

func (d description) ownColumns() (columns []icetable.Column) {
	for _, f := range d.Fields {
		columns = append(columns, f.Column)
	}
	return columns
}

// currentColumns has one at least. Postgres allows a table without any, but the engines do not.
func (d description) currentColumns() []icetable.Column {
	if len(d.Fields) == 0 {
		return historyColumns[catalog.HistorySeq:][:1]
	}
	return d.ownColumns()
}

// hasDropped reports whether a file holds the values of a field that is gone.
func (d description) hasDropped(f *file) bool {
	for id := range f.Stats {
		if id >= firstFieldID && !slices.ContainsFunc(d.Fields, func(kept field) bool { return kept.ID == id }) {
			return true
		}
	}
	return false
}

func positionOf(t *olap.Table, f field) int {
	return slices.IndexFunc(t.Stored, func(c duck.Column) bool { return c.Name == f.Stored })
}

// fieldsOf lists a table's, without ids. The mirror holds a column as text once a value has not fitted its type.
// Here it keeps that type, and such values go into another field.
func fieldsOf(t *olap.Table) (fields []field) {
	taken := reservedNames()
	for i, c := range t.Relation.Columns {
		f := field{Column: icetable.Column{Name: taken.claim(c.Name, ""), Type: encodingOf(c.Type, duck.RepOf(c.Type)).iceberg}, Stored: t.Stored[i].Name}
		if t.Added != nil {
			f.Added = t.Added[i]
		}
		fields = append(fields, f)
	}
	for i, c := range t.Relation.Columns {
		if t.Stored[i].Rep != duck.RepOf(c.Type) {
			text := icetable.Column{Name: taken.claim(textPrefix+fields[i].Name, ""), Type: stringType}
			fields = append(fields, field{Column: text, Stored: t.Stored[i].Name, IsText: true})
		}
	}
	return fields
}

// evolution is how a table's description changes.
type evolution struct {
	description
	// isRevised says that no file is right any more, and isErased that something has been forgotten.
	isRevised, isErased bool
	// filled are the positions of columns that old versions may have got a value in, as from a default.
	filled []int
}

// evolve keeps the id of each field whose values in the files still hold.
func (d description) evolve(mirror string, t *olap.Table) evolution {
	e := evolution{
		description: description{Mirror: mirror, Table: t.ID, Erasures: t.Erasures, Revisions: t.Revisions, Fields: fieldsOf(t), LastID: max(d.LastID, firstFieldID-1)},
		isRevised:   d.Revisions != t.Revisions, isErased: d.Erasures != t.Erasures,
	}
	gone := slices.Clone(d.Fields)
	for i := range e.Fields {
		f := &e.Fields[i]
		at := slices.IndexFunc(gone, func(old field) bool { return old.Stored == f.Stored && old.IsText == f.IsText })
		if !f.IsText && (at < 0 || gone[at].Added != f.Added) {
			e.filled = append(e.filled, positionOf(t, *f))
		}
		if at >= 0 && canPromote(gone[at].Type, f.Type) {
			f.ID, f.InFiles = gone[at].ID, gone[at].InFiles
			gone = slices.Delete(gone, at, at+1)
			continue
		}
		e.LastID++
		f.ID, e.isRevised = e.LastID, e.isRevised || at >= 0
	}
	if !e.isRevised {
		e.Dropped = slices.Clone(d.Dropped)
		for _, f := range gone {
			e.Dropped = append(e.Dropped, f.InFiles)
		}
	}
	e.nameInFiles()
	return e
}

func (e *evolution) nameInFiles() {
	taken := reservedNames()
	for _, name := range e.Dropped {
		taken.claim(name, "")
	}
	for i, f := range e.Fields {
		if e.isRevised {
			e.Fields[i].InFiles = ""
		} else if f.InFiles != "" {
			taken.claim(f.InFiles, "")
		}
	}
	for i, f := range e.Fields {
		if f.InFiles == "" {
			e.Fields[i].InFiles = taken.claim(f.Name, "")
		}
	}
}

// canPromote reports whether engines read a file's values of one type as another. Iceberg also allows a float to become a double,
// and a decimal to outgrow an integer, but Trino then fails on the file's statistics.
func canPromote(from, to string) bool {
	fromWidth, fromScale, fromDecimal := parseDecimal(from)
	toWidth, toScale, toDecimal := parseDecimal(to)
	return from == to || from == "int" && to == "long" ||
		fromDecimal && toDecimal && fromScale == toScale && fromWidth <= toWidth && (fromWidth <= int64Digits) == (toWidth <= int64Digits)
}

// remarksOn say where the lake's columns are not just a table's.
func remarksOn(t *olap.Table) (remarks []string) {
	for _, f := range fieldsOf(t) {
		switch name := t.Relation.Columns[positionOf(t, f)].Name; {
		case f.IsText:
			remarks = append(remarks, fmt.Sprintf("column %q is NULL where Parquet cannot hold its value, such as NaN, and %q has that as text", name, f.Name))
		case f.Name != name:
			remarks = append(remarks, fmt.Sprintf("column %q is called %q, since another's name differs only in case", name, f.Name))
		}
	}
	return remarks
}
