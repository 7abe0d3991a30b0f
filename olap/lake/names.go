package lake

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/olap"
)

const (
	progressView, filesSuffix, historySuffix = "yoda_progress", "_files", "_history"
	// textPrefix starts the name of the column that has the values which another's Parquet type cannot hold.
	textPrefix = "_yoda_text_"
)

// names are those that have been given out. Spark and Trino ignore case.
type names map[string]bool

// claim returns a name, with a number after it if it is taken under any of the suffixes.
func (taken names) claim(wanted string, suffixes ...string) string {
	name := wanted
	for n := 2; slices.ContainsFunc(suffixes, func(suffix string) bool { return taken[strings.ToLower(name+suffix)] }); n++ {
		name = wanted + "_" + strconv.Itoa(n)
	}
	for _, suffix := range suffixes {
		taken[strings.ToLower(name+suffix)] = true
	}
	return name
}

// reservedNames are those that no column of a table's own may have.
func reservedNames() names {
	taken := names{}
	for _, c := range catalog.HistoryColumns {
		taken[c.Name] = true
	}
	return taken
}

// viewNames names each table's views, and its tables in a catalog. Older tables choose first, so a new one never takes a name away.
func viewNames(tables []*table) map[*table]string {
	taken, given := names{progressView: true}, map[*table]string{}
	for _, t := range slices.SortedFunc(slices.Values(tables), func(a, b *table) int { return cmp.Compare(a.Table, b.Table) }) {
		given[t] = taken.claim(t.usualName(), "", filesSuffix, historySuffix)
	}
	return given
}

// name is the table's, with what tells it from a later one of that name.
func (t *table) name() string {
	return t.source.Relation.Name + path.Base(t.dir)[len(pathPart(t.source.Relation.Name)):]
}

func (t *table) usualName() string {
	if schema := t.source.Relation.Schema; schema != catalog.PublicSchema {
		return schema + "_" + t.name()
	}
	return t.name()
}

// tablesByDir gives each table its folder. Of several with one name, all but the newest are told apart by number.
func tablesByDir(tables []*olap.Table) map[string]*olap.Table {
	byDir := map[string]*olap.Table{}
	slices.Reverse(tables)
	slices.SortStableFunc(tables, func(a, b *olap.Table) int { return cmp.Compare(rank(a), rank(b)) })
	for _, t := range tables {
		dir := pathPart(t.Relation.Schema) + "/" + pathPart(t.Relation.Name)
		for byDir[dir] != nil {
			dir += fmt.Sprint("_dropped_", t.ID)
		}
		byDir[dir] = t
	}
	return byDir
}

func rank(t *olap.Table) int {
	if t.State == olap.Dropped {
		return 1
	}
	return 0
}
