package lake

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/yoda-proxy/yoda/olap"
	"github.com/yoda-proxy/yoda/olap/lake/icetable"
	"github.com/yoda-proxy/yoda/temporal"
)

const (
	dataDir       = "/data"
	partitionName = "yoda_to_month"
	// currentSuffix ends the folder of the table of current rows. No pathPart has it.
	currentSuffix = "-current"
)

// file holds the versions of one part that come after those of the file before it, up to a last one. Its name says all
// that is needed to tell whether it is still right. Only numbers is ever changed.
type file struct {
	*icetable.File
	part olap.Part
	last olap.Place
	// written counts its rows, and remaining those that deletes has left. That is nil if it has no ended versions.
	written, remaining olap.Tally
	deletes            *icetable.File
	// numbers is nil until it has been needed.
	numbers numberList
}

var (
	dataPattern    = regexp.MustCompile(`^(.+)/data/` + partitionName + `=[^/]+/(\d+)_(live|graves|past)_(-?\d+)_(\d+)_(\d+)\.parquet$`)
	deletesPattern = regexp.MustCompile(`^(.+)/deletes/(\d+)_(?:live|graves)_\d+_(\d+)\.deletes$`)
	// firstFormatPattern matches the files that a lake had before it was Iceberg.
	firstFormatPattern = regexp.MustCompile(`^[^/]+/[^/]+/yoda_month=[^/]+/\d+-\d+-\d+-\d+-[0-9a-f]{8}\.parquet$`)
)

func number(digits string) int64 {
	n, _ := strconv.ParseInt(digits, 10, 64)
	return n
}

// newFile names the file of a slice, for the commit of that number.
func newFile(dir string, commit int64, s olap.Slice) *file {
	f := &file{File: &icetable.File{Rows: s.Rows}, part: s.Part, last: s.Last, written: s.Tally, remaining: s.Tally}
	month, to := "null", temporal.Instant(0)
	if s.Part == olap.Past {
		to = s.Last.To
		ended := time.UnixMicro(zonedValue(to.Value()).Int64()).UTC()
		month = ended.Format("2006-01")
		f.Partition = icetable.Partition{Month: int32((ended.Year()-1970)*12 + int(ended.Month()) - 1), IsKnown: true}
	}
	f.Name = fmt.Sprintf("%s%s/%s=%s/%012d_%s_%d_%d_%d.parquet", dir, dataDir, partitionName, month, commit, s.Part, to, s.Last.Seq, s.Sum)
	return f
}

// parseFile is the inverse of newFile and deletesName. Deletes may be nil.
func parseFile(data, deletes *icetable.File) (f *file, ours bool) {
	parts := dataPattern.FindStringSubmatch(data.Name)
	if parts == nil {
		return nil, false
	}
	f = &file{File: data, part: olap.Part(parts[3]), last: olap.Place{To: temporal.Forever, Seq: number(parts[5])}, deletes: deletes}
	if f.part == olap.Past {
		f.last.To = temporal.Instant(number(parts[4]))
	}
	f.written = olap.Tally{Rows: data.Rows, Sum: number(parts[6])}
	if f.remaining = f.written; deletes != nil {
		if parts = deletesPattern.FindStringSubmatch(deletes.Name); parts == nil {
			return nil, false
		}
		f.remaining = olap.Tally{Rows: data.Rows - deletes.Rows, Sum: number(parts[3])}
	}
	return f, true
}

// deletesName does not end in .parquet, so that those who read a table's folder do not take it for versions.
func (f *file) deletesName(dir string, commit int64) string {
	return fmt.Sprintf("%s/deletes/%012d_%s_%d_%d.deletes", dir, commit, f.part, f.last.Seq, f.remaining.Sum)
}

// originOf returns the folder and the commit for which a file of versions or of deletes was written.
func originOf(name string) (dir string, commit int64, ours bool) {
	for _, pattern := range []*regexp.Regexp{dataPattern, deletesPattern} {
		if parts := pattern.FindStringSubmatch(name); parts != nil {
			return parts[1], number(parts[2]), true
		}
	}
	return "", 0, false
}

// folderOf returns the folder of the Iceberg table to which a file belongs. Those further down are of other lakes.
func folderOf(name string) (dir string, ours bool) {
	if dir, ours = icetable.FolderOf(name); !ours {
		dir, _, ours = originOf(name)
	}
	return dir, ours && strings.Count(dir, "/") == 1
}

func isOurs(name string) bool {
	_, ours := folderOf(name)
	return ours || firstFormatPattern.MatchString(name)
}

// pastLast orders files for removal. If the copy of a version that has its end went first, the scripts would show it as current.
func pastLast(a, b string) int {
	const open = "=null/"
	return strings.Count(b, open) - strings.Count(a, open)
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
