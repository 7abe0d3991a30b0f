package depend

import (
	"slices"
	"sync/atomic"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
)

// Binding every stored text is most of a graph's cost, and a migration asks for a graph at each DROP. What a relation's text
// names stays the same for as long as the relation does, so each graph takes over what the last one found.

type storedText struct {
	owner *catalog.Relation
	from  Object
	text  string
}

// mentions are the edges that a text has made, and the columns that it reads.
type mentions struct {
	edges []Edge
	reads []int16
}

// latest is never changed once it is stored.
var latest atomic.Pointer[map[storedText]mentions]

// addText has bind add a text's edges, unless those are known.
func (g *Graph) addText(from Object, text string, bind func() (reads []int16, err error)) []int16 {
	key := storedText{g.catalog.Relation(from.OID), from, text}
	known, found := g.earlier[key]
	if found {
		g.Edges = append(g.Edges, known.edges...)
	} else {
		start := len(g.Edges)
		reads, err := bind()
		if err != nil || key.owner == nil {
			return reads
		}
		known = mentions{slices.Clone(g.Edges[start:]), slices.Clip(reads)}
	}
	g.found[key] = known
	return known.reads
}
