package config

import (
	"strconv"

	"github.com/pelletier/go-toml/v2/unstable"
)

// lineIndex finds the line of each key, since the decoder keeps no positions for values that it accepts.
type lineIndex struct {
	parser unstable.Parser
	lines  map[string]int
	// lengths counts the [[entries]] of each list so far.
	lengths map[string]int
}

func indexLines(text []byte) map[string]int {
	index := &lineIndex{lines: map[string]int{}, lengths: map[string]int{}}
	index.parser.Reset(text)
	for table := ""; index.parser.NextExpression(); {
		switch node := index.parser.Expression(); node.Kind {
		case unstable.Table, unstable.ArrayTable:
			table = index.key("", node)
		case unstable.KeyValue:
			index.value(index.key(table, node), node.Value())
		}
	}
	return index.lines
}

func joinPath(path, key string) string {
	if path == "" {
		return key
	}
	return path + "." + key
}

// key records the line of a node's dotted key, and returns its path.
func (index *lineIndex) key(path string, node *unstable.Node) string {
	for parts := node.Key(); parts.Next(); {
		path = joinPath(path, string(parts.Node().Data))
		if node.Kind == unstable.ArrayTable && parts.IsLast() {
			index.lengths[path]++
		}
		if length := index.lengths[path]; length > 0 {
			path = joinPath(path, strconv.Itoa(length-1))
		}
		if _, seen := index.lines[path]; !seen {
			index.lines[path] = index.parser.Shape(parts.Node().Raw).Start.Line
		}
	}
	return path
}

func (index *lineIndex) value(path string, node *unstable.Node) {
	position := 0
	for children := node.Children(); children.Next(); {
		switch child := children.Node(); child.Kind {
		case unstable.KeyValue:
			index.value(index.key(path, child), child.Value())
		case unstable.InlineTable:
			item := joinPath(path, strconv.Itoa(position))
			index.lines[item] = index.lines[path]
			index.value(item, child)
			position++
		}
	}
}
