package yoda_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// layers are those of docs/architecture.md, from the top. A package imports only from its own and from lower ones.
var layers = [][]string{
	{".", "cmd"},
	{"internal/server"},
	{"router"},
	{"cdc"},
	{"oltp"},
	{"olap"},
	{"wire", "temporal", "watermark"},
	{"internal/engine"},
	{"internal/sql"},
	{"internal/pg"},
	{"internal/base"},
}

// forTests may import anything, and only tests may import them.
var forTests = []string{"internal/testkit", "conformance", "bench", "clients"}

func within(dir string, folders []string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return dir == folder || strings.HasPrefix(dir, folder+"/") })
}

func layerOf(dir string) int {
	return slices.IndexFunc(layers, func(folders []string) bool { return within(dir, folders) })
}

func TestImportsPointDown(t *testing.T) {
	const module = "github.com/yoda-proxy/yoda"
	checked := 0
	err := filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		dir := filepath.ToSlash(filepath.Dir(path))
		if err != nil || filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") || within(dir, forTests) {
			return err
		}
		if layerOf(dir) < 0 {
			t.Errorf("%s is in no layer", path)
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		for _, spec := range file.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value)
			if rest, own := strings.CutPrefix(imported, module); own {
				if checked++; layerOf(filepath.ToSlash(filepath.Clean("."+rest))) < layerOf(dir) {
					t.Errorf("%s imports %s, which is not below it", path, imported)
				}
			}
		}
		return nil
	})
	if err != nil || checked == 0 {
		t.Fatalf("checked %d imports: %v", checked, err)
	}
}
