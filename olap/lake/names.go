package lake

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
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

// viewNames names each table's views. Older tables choose first, so a new one never takes a name away.
func viewNames(layouts []*layout) map[*layout]string {
	taken, given := names{progressView: true}, map[*layout]string{}
	for _, l := range slices.SortedFunc(slices.Values(layouts), func(a, b *layout) int { return cmp.Compare(a.id, b.id) }) {
		given[l] = taken.claim(l.usualName(), "", filesSuffix, historySuffix)
	}
	return given
}

func (l *layout) usualName() string {
	if l.schema == catalog.PublicSchema {
		return l.name
	}
	return l.schema + "_" + l.name
}
