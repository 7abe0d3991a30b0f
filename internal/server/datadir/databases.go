package datadir

import (
	"fmt"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// DatabasesFolder has a data directory for each of the upstream's further databases.
const DatabasesFolder = "databases"

// OfDatabase is where, below a folder or URL, that of one of the upstream's further databases is.
// Its name needs no quoting anywhere, and differs from any other even where file names ignore case.
func OfDatabase(name string) string {
	var folder strings.Builder
	for _, b := range []byte(name) {
		if 'a' <= b && b <= 'z' || '0' <= b && b <= '9' || b == '_' || b == '-' {
			folder.WriteByte(b)
		} else {
			fmt.Fprintf(&folder, "+%02x", b)
		}
	}
	return path.Join(DatabasesFolder, folder.String())
}

// Databases lists the further databases that have a directory in a data directory.
func Databases(dataDir string) (names []string) {
	entries, _ := os.ReadDir(filepath.Join(dataDir, DatabasesFolder)) // Most have none.
	for _, entry := range entries {
		if name, err := url.PathUnescape(strings.ReplaceAll(entry.Name(), "+", "%")); err == nil && path.Base(OfDatabase(name)) == entry.Name() {
			names = append(names, name)
		}
	}
	return names
}
