package icetable

import (
	"encoding/json"
	"slices"

	"github.com/apache/iceberg-go"
)

const formatVersion = 2

// metadata is the content of a table's metadata file.
type metadata struct {
	FormatVersion      int                     `json:"format-version"`
	UUID               string                  `json:"table-uuid"`
	Location           string                  `json:"location"`
	LastSequence       int64                   `json:"last-sequence-number"`
	LastUpdated        int64                   `json:"last-updated-ms"`
	LastColumnID       int                     `json:"last-column-id"`
	Schemas            []schema                `json:"schemas"`
	CurrentSchemaID    int                     `json:"current-schema-id"`
	Specs              []iceberg.PartitionSpec `json:"partition-specs"`
	DefaultSpecID      int                     `json:"default-spec-id"`
	LastPartitionID    int                     `json:"last-partition-id"`
	SortOrders         json.RawMessage         `json:"sort-orders"`
	DefaultSortOrderID int                     `json:"default-sort-order-id"`
	Properties         map[string]string       `json:"properties"`
	CurrentSnapshotID  int64                   `json:"current-snapshot-id"`
	// Snapshots are in the order of their commits, so the last is the current one.
	Snapshots   []snapshot           `json:"snapshots"`
	SnapshotLog []logEntry           `json:"snapshot-log"`
	Refs        map[string]reference `json:"refs"`
}

const unsorted = `[{"order-id":0,"fields":[]}]`

// Column is one of a table's. Its ID is never given to another.
type Column struct {
	ID   int    `json:"id"`
	Name string `json:"name"`
	// Type is a primitive one, as Iceberg spells it.
	Type     string `json:"type"`
	Required bool   `json:"required"`
}

type schema struct {
	Type    string   `json:"type"`
	ID      int      `json:"schema-id"`
	Columns []Column `json:"fields"`
}

func newSchema(id int, columns []Column) schema { return schema{"struct", id, columns} }

func (s schema) parsed() (*iceberg.Schema, error) {
	text, err := json.Marshal(s.Columns)
	if err != nil {
		return nil, err
	}
	return iceberg.NewSchemaFromJsonFields(s.ID, string(text))
}

type snapshot struct {
	ID           int64             `json:"snapshot-id"`
	Parent       *int64            `json:"parent-snapshot-id,omitempty"`
	Sequence     int64             `json:"sequence-number"`
	At           int64             `json:"timestamp-ms"`
	ManifestList string            `json:"manifest-list"`
	Summary      map[string]string `json:"summary"`
	SchemaID     *int              `json:"schema-id,omitempty"`
}

type logEntry struct {
	At         int64 `json:"timestamp-ms"`
	SnapshotID int64 `json:"snapshot-id"`
}

type reference struct {
	SnapshotID int64  `json:"snapshot-id"`
	Type       string `json:"type"`
}

const mainBranch = "main"

func (m *metadata) current() snapshot { return m.Snapshots[len(m.Snapshots)-1] }

func (m *metadata) schema() schema {
	if at := slices.IndexFunc(m.Schemas, func(s schema) bool { return s.ID == m.CurrentSchemaID }); at >= 0 {
		return m.Schemas[at]
	}
	return schema{}
}

// list makes those the table's snapshots, and drops the schemas that none of them has.
func (m *metadata) list(snapshots []snapshot) {
	m.Snapshots, m.SnapshotLog = snapshots, nil
	for _, s := range snapshots {
		m.SnapshotLog = append(m.SnapshotLog, logEntry{s.At, s.ID})
	}
	m.CurrentSnapshotID, m.LastSequence = m.current().ID, m.current().Sequence
	m.Refs = map[string]reference{mainBranch: {m.CurrentSnapshotID, "branch"}}
	m.Schemas = slices.DeleteFunc(slices.Clone(m.Schemas), func(one schema) bool {
		return !slices.ContainsFunc(snapshots, func(s snapshot) bool { return s.SchemaID != nil && *s.SchemaID == one.ID })
	})
}
