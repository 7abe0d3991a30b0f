package lake

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/parquet-go/parquet-go"
)

// shelf is a lake as a reader sees it, who knows only Iceberg's specification.
type shelf struct {
	url  string
	list func() []string
	read func(name string) ([]byte, error)
}

// version is a row by its columns' names. It lacks those that are NULL. Dates, times and decimals are integers.
type version map[string]string

// iceTable is the current snapshot of a table.
type iceTable struct {
	metadata  string
	snapshots int
	// files are those with rows, and needed all that were read.
	files, needed []string
	deletes       int
	rows          []version
}

// latest names the last metadata file of a folder, or is empty.
func (s shelf) latest(dir string) (name string) {
	last := 0
	for _, candidate := range s.list() {
		var number int
		if rest, below := strings.CutPrefix(candidate, dir+"/metadata/"); below {
			if _, err := fmt.Sscanf(rest, "v%d.metadata.json", &number); err == nil && number > last {
				name, last = candidate, number
			}
		}
	}
	return name
}

func (s shelf) table(dir string) (*iceTable, error) {
	if name := s.latest(dir); name != "" {
		return s.tableAt(name)
	}
	return nil, fmt.Errorf("%s: %w", dir, errNoTable)
}

var errNoTable = errors.New("no table")

func (s shelf) tableAt(name string) (*iceTable, error) {
	t := &iceTable{metadata: name}
	fetch := func(url string) (*bytes.Reader, error) {
		name, inside := strings.CutPrefix(url, s.url+"/")
		if t.needed = append(t.needed, name); !inside {
			return nil, fmt.Errorf("%s: %w", url, fs.ErrNotExist)
		}
		content, err := s.read(name)
		return bytes.NewReader(content), err
	}
	var meta struct {
		Schemas         []*iceberg.Schema
		CurrentSchemaID int   `json:"current-schema-id"`
		Current         int64 `json:"current-snapshot-id"`
		Snapshots       []struct {
			ID   int64  `json:"snapshot-id"`
			List string `json:"manifest-list"`
		}
	}
	content, err := fetch(s.url + "/" + name)
	if err != nil {
		return nil, err
	}
	if err := json.NewDecoder(content).Decode(&meta); err != nil {
		return nil, err
	}
	var entries []iceberg.ManifestEntry
	for _, snapshot := range meta.Snapshots {
		if t.snapshots++; snapshot.ID == meta.Current {
			if entries, err = readEntries(snapshot.List, fetch); err != nil {
				return nil, err
			}
		}
	}
	names := map[int]string{}
	for _, c := range meta.Schemas[slices.IndexFunc(meta.Schemas, func(s *iceberg.Schema) bool { return s.ID == meta.CurrentSchemaID })].Fields() {
		names[c.ID] = c.Name
	}
	deleted := map[[2]string]int64{}
	for _, e := range entries { // Deletes come first.
		file, columns := e.DataFile(), names
		isDeletes := file.ContentType() == iceberg.EntryContentPosDeletes
		if isDeletes {
			columns = map[int]string{2147483546: "path", 2147483545: "position"}
		}
		if content, err = fetch(file.FilePath()); err != nil {
			return nil, err
		}
		rows := readParquet(content, func(f parquet.Field) string { return columns[f.ID()] })
		if int64(len(rows)) != file.Count() || content.Size() != file.FileSizeBytes() {
			return nil, fmt.Errorf("%s is not as its manifest says", file.FilePath())
		}
		for position, row := range rows {
			if isDeletes {
				deleted[[2]string{row["path"], row["position"]}] = e.SequenceNum()
			} else if deleted[[2]string{file.FilePath(), fmt.Sprint(position)}] < e.SequenceNum() {
				t.rows = append(t.rows, row)
			}
		}
		if !isDeletes {
			t.files = append(t.files, path.Base(file.FilePath()))
		}
	}
	t.deletes = len(deleted)
	slices.Sort(t.files)
	return t, nil
}

func readEntries(list string, fetch func(url string) (*bytes.Reader, error)) (entries []iceberg.ManifestEntry, err error) {
	content, err := fetch(list)
	if err != nil {
		return nil, err
	}
	manifests := must(iceberg.ReadManifestList(content))
	slices.SortFunc(manifests, func(a, b iceberg.ManifestFile) int { return int(b.ManifestContent() - a.ManifestContent()) })
	for _, m := range manifests {
		if content, err = fetch(m.FilePath()); err != nil {
			return nil, err
		}
		entries = append(entries, must(iceberg.ReadManifest(m, content, true))...)
	}
	return entries, nil
}

// readParquet leaves out the columns that get no name.
func readParquet(content *bytes.Reader, nameOf func(parquet.Field) string) (rows []version) {
	reader := parquet.NewReader(content)
	defer reader.Close()
	var names []string
	for _, field := range reader.Schema().Fields() {
		names = append(names, nameOf(field))
	}
	for batch := make([]parquet.Row, 256); ; {
		n, err := reader.ReadRows(batch)
		for _, values := range batch[:n] {
			row := version{}
			for i, v := range values {
				if names[i] != "" && !v.IsNull() {
					row[names[i]] = v.String()
				}
			}
			rows = append(rows, row)
		}
		if errors.Is(err, io.EOF) {
			return rows
		}
		must(0, err)
	}
}

// spell lists some columns of each row, in any order of the rows.
func spell(rows []version, columns ...string) []string {
	lines := make([]string, len(rows))
	for i, row := range rows {
		values := make([]string, len(columns))
		for j, name := range columns {
			values[j] = row[name]
		}
		lines[i] = strings.Join(values, "|")
	}
	slices.Sort(lines)
	return lines
}

// firstDifference is empty if two sorted lists are equal.
func firstDifference(got, want []string) string {
	for i := range max(len(got), len(want)) {
		if i >= len(got) || i >= len(want) || got[i] != want[i] {
			return fmt.Sprintf("%d rows, want %d; from row %d on %.300q, want %.300q", len(got), len(want), i, got[i:min(i+1, len(got))], want[i:min(i+1, len(want))])
		}
	}
	return ""
}
