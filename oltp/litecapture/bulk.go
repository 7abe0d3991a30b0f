package litecapture

import (
	"context"
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
)

// packedInserts is a record with many new rows in one blob: each value's kind, a number, and any bytes that it counts.
const packedInserts Kind = -1

var errPacked = errors.New("a packed record of the change log is damaged")

// CanPack reports whether a load may turn triggers off and call LogInserts instead. That needs a table which
// stores values as they are given, and has no triggers but ours.
func CanPack(ctx context.Context, conn *sqlite.Conn, table *catalog.Relation) (bool, error) {
	converts := func(c *catalog.Column) bool { return c.Loose || c.StoredGenerated }
	if !capturable(table) || table.Adopted || table.Lookups != nil || slices.ContainsFunc(table.Columns, converts) {
		return false, nil
	}
	foreign, err := conn.First(ctx, `SELECT 1 FROM sqlite_schema
		WHERE type = 'trigger' AND tbl_name = ?1 COLLATE NOCASE AND name NOT GLOB '_yoda_*'`, sqlite.Text(table.StoredAs))
	return foreign == nil, err
}

// LogInserts logs new rows, laid end to end, in one record. That is far cheaper to write, read and prune.
func LogInserts(ctx context.Context, conn *sqlite.Conn, table *catalog.Relation, rows []sqlite.Value) error {
	size := 0
	for _, v := range rows {
		size += 4 + len(v.Text())
	}
	// The first release declared floats so that SQLite drops the sign of a zero.
	declared, err := conn.Query(ctx, "SELECT type = 'REAL' FROM pragma_table_xinfo(?1) ORDER BY cid", sqlite.Text(table.StoredAs))
	if err != nil {
		return err
	}
	packed := make([]byte, 0, size)
	for i, v := range rows {
		number := v.Int()
		switch {
		case v.Kind() >= sqlite.KindText:
			number = int64(len(v.Text()))
		case v.Kind() == sqlite.KindReal && v.Float() == 0 && declared[i%len(declared)][0].Int() == 1:
			number = 0
		}
		packed = append(binary.AppendVarint(append(packed, byte(v.Kind())), number), v.Text()...)
	}
	return note(ctx, conn, packedInserts, table.OID, sqlite.Blob(string(packed)))
}

// packedRows is what remains of a packed record.
type packedRows struct {
	table *catalog.Relation
	rest  string
	row   []sqlite.Value
}

func (p *packedRows) next() (Event, error) {
	p.row = p.row[:0]
	for range p.table.Columns {
		if p.rest == "" {
			return Event{}, errPacked
		}
		kind := sqlite.Kind(p.rest[0])
		number, size := binary.Varint([]byte(p.rest[1:min(len(p.rest), 1+binary.MaxVarintLen64)]))
		if size <= 0 {
			return Event{}, errPacked
		}
		p.rest = p.rest[1+size:]
		var v sqlite.Value
		switch {
		case kind == sqlite.KindNull:
		case kind == sqlite.KindInteger:
			v = sqlite.Int(number)
		case kind == sqlite.KindReal:
			v = sqlite.Float(math.Float64frombits(uint64(number)))
		case uint64(number) > uint64(len(p.rest)):
			return Event{}, errPacked
		case kind == sqlite.KindText:
			v, p.rest = sqlite.Text(p.rest[:number]), p.rest[number:]
		default:
			v, p.rest = sqlite.Blob(p.rest[:number]), p.rest[number:]
		}
		p.row = append(p.row, v)
	}
	return Event{Kind: Insert, Table: p.table, New: p.row}, nil
}
