package lake

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	// maxFileRows bounds a file, and so the work of writing it again.
	maxFileRows = 1 << 20
	// Trailing files are merged once there are this many; a tiny one is always worth merging.
	mergeCount   = 8
	tinyFileRows = 10_000
)

// tally counts some versions. Where ends are not stored, closed is zero.
type tally struct{ rows, closed int64 }

func (t tally) plus(other tally) tally { return tally{t.rows + other.rows, t.closed + other.closed} }

// file holds the versions of one table and month whose _yoda_seq is from first to last. Its name says all
// that is needed to tell whether it is still right, so a listing is the copy's only state.
type file struct {
	dir, month  string
	first, last int64
	tally
	layout string
}

var filePattern = regexp.MustCompile(`^([^/]+/[^/]+)/yoda_month=([^/]+)/(\d+)-(\d+)-(\d+)-(\d+)-([0-9a-f]{8})\.parquet$`)

func (f file) name() string {
	return fmt.Sprintf("%s/yoda_month=%s/%012d-%012d-%d-%d-%s.parquet", f.dir, f.month, f.first, f.last, f.rows, f.closed, f.layout)
}

func parseFile(name string) (f file, ours bool) {
	parts := filePattern.FindStringSubmatch(name)
	if parts == nil {
		return f, false
	}
	f.dir, f.month, f.layout = parts[1], parts[2], parts[7]
	for i, number := range []*int64{&f.first, &f.last, &f.rows, &f.closed} {
		*number, _ = strconv.ParseInt(parts[3+i], 10, 64)
	}
	return f, f.name() == name
}

func total(files []file) (sum tally) {
	for _, f := range files {
		sum = sum.plus(f.tally)
	}
	return sum
}

// mergeable returns how many of a month's last files should become one. A file joins only those of its own
// order of size, so that each version is written a few times in all.
func mergeable(files []file) int {
	count, rows := 0, int64(0)
	for _, f := range slices.Backward(files) {
		if rows+f.rows > maxFileRows || f.rows > tinyFileRows && f.rows > 4*rows && count > 0 {
			break
		}
		count, rows = count+1, rows+f.rows
	}
	if count < mergeCount {
		return 0
	}
	return count
}

// pathPart spells a name with characters that mean nothing to a file system, a URL or a glob, in any case.
func pathPart(name string) string {
	var part strings.Builder
	for i, c := range []byte(name) {
		if c >= 'a' && c <= 'z' || c >= '0' && c <= '9' || c == '_' && i > 0 {
			part.WriteByte(c)
		} else {
			fmt.Fprintf(&part, "-%02x", c)
		}
	}
	return part.String()
}
