package lake

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/parquet-go/parquet-go"

	"github.com/yoda-proxy/yoda/internal/engine/duck"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/olap"
	"github.com/yoda-proxy/yoda/olap/lake/icetable"
)

const (
	// A row group is built in memory, and ends at either bound.
	rowGroupRows  = 1 << 17
	rowGroupBytes = 64 << 20
)

// column is one of a file's. It has those values at a position of a version that it holds, and NULL for the others.
type column struct {
	id, source int
	name       string
	holds      func(pgtypes.Value) bool
	encoding
}

func columnsOf(t *olap.Table, fields []field) (columns []column) {
	for _, f := range fields {
		position := positionOf(t, f)
		of := t.Relation.Columns[position].Type
		rep := duck.RepOf(of)
		c := column{f.ID, position, f.InFiles, rep.Holds, encodingOf(of, rep)}
		if f.IsText {
			c.holds, c.encoding = func(v pgtypes.Value) bool { return !rep.Holds(v) }, encodingOf(of, duck.Text)
		}
		columns = append(columns, c)
	}
	for i, c := range catalog.HistoryColumns {
		rep := duck.RepOf(c.Type)
		columns = append(columns, column{historyID(i), len(t.Stored) + i, c.Name, rep.Holds, encodingOf(c.Type, rep)})
	}
	return columns
}

// orderedGroup keeps the table's order of columns, where a parquet.Group sorts them by name.
type orderedGroup struct {
	parquet.Group
	fields []parquet.Field
}

func (g orderedGroup) Fields() []parquet.Field { return g.fields }

func schemaOf(columns []column) *parquet.Schema {
	group := orderedGroup{Group: parquet.Group{}}
	for _, c := range columns {
		group.Group[c.name] = parquet.FieldID(parquet.Optional(c.node), c.id)
	}
	sorted := group.Group.Fields()
	for _, c := range columns {
		group.fields = append(group.fields, sorted[slices.IndexFunc(sorted, func(f parquet.Field) bool { return f.Name() == c.name })])
	}
	return parquet.NewSchema("version", group)
}

func newWriter[T any](out io.Writer, schema *parquet.Schema) *parquet.GenericWriter[T] {
	return parquet.NewGenericWriter[T](out, schema, parquet.Compression(&parquet.Snappy), parquet.MaxRowsPerRowGroup(rowGroupRows),
		// Every reader knows these, unlike the library's defaults.
		parquet.DataPageVersion(1), parquet.DefaultEncoding(&parquet.Plain))
}

// writeVersions gives a file its rows, and its statistics.
func writeVersions(out io.Writer, f *file, columns []column, rows pgtypes.Rows) error {
	writer, stats := newWriter[any](out, schemaOf(columns)), make([]icetable.Stats, len(columns))
	batch, buffered, count := []parquet.Row{make(parquet.Row, len(columns))}, 0, int64(0)
	for ; ; count++ {
		row, err := rows.Next()
		if err != nil {
			return err
		}
		if row == nil {
			break
		}
		for i := range columns {
			c, value := &columns[i], parquet.NullValue().Level(0, 0, i)
			if v := row[c.source]; !v.IsNull() && c.holds(v) {
				value, buffered = c.convert(v).Level(0, 1, i), buffered+len(v.Text())
			}
			batch[0][i] = value
			observe(&stats[i], value)
		}
		if _, err = writer.WriteRows(batch); err == nil && buffered > rowGroupBytes {
			buffered, err = 0, writer.Flush()
		}
		if err != nil {
			return err
		}
	}
	if count != f.Rows {
		return fmt.Errorf("the mirror gave %d versions where it had counted %d", count, f.Rows)
	}
	f.Stats = map[int]icetable.Stats{}
	for i, c := range columns {
		if reach := boundReach[c.iceberg]; reach > 0 && (stats[i].Min < -reach || stats[i].Max > reach) {
			stats[i].IsBounded = false
		}
		f.Stats[c.id] = stats[i]
	}
	return writer.Close()
}

// boundReach is how far from 1970 a bound may be. Engines plan with bounds in calendars of their own, which have no infinity.
var boundReach = map[string]int64{"date": reachDays, "timestamp": reachDays * 86400e6, "timestamptz": reachDays * 86400e6}

const reachDays = 1900 * 365

func observe(stats *icetable.Stats, v parquet.Value) {
	var n int64
	switch {
	case v.IsNull():
		stats.Nulls++
		return
	case v.Kind() == parquet.Int32:
		n = int64(v.Int32())
	case v.Kind() == parquet.Int64:
		n = v.Int64()
	default:
		return
	}
	if !stats.IsBounded {
		stats.Min, stats.Max, stats.IsBounded = n, n, true
	}
	stats.Min, stats.Max = min(stats.Min, n), max(stats.Max, n)
}

// upload builds a file on the local disk, puts it into the store, and notes its size.
func (c *Copy) upload(ctx context.Context, f *icetable.File, write func(io.Writer) error) error {
	if err := os.MkdirAll(c.TempDir, 0o700); err != nil {
		return err
	}
	temp, err := os.CreateTemp(c.TempDir, "parquet-")
	if err != nil {
		return err
	}
	defer temp.Close()
	if err := os.Remove(temp.Name()); err != nil { // So that a crash leaves no rows behind.
		return err
	}
	buffered := bufio.NewWriterSize(temp, 1<<16)
	if err := errors.Join(write(buffered), buffered.Flush()); err != nil {
		return err
	}
	if f.Size, err = temp.Seek(0, io.SeekCurrent); err != nil {
		return err
	}
	return c.Store.Put(ctx, f.Name, io.NewSectionReader(temp, 0, f.Size), f.Size)
}

// errUnreadable says that a file is in the store, and is not what was written.
var errUnreadable = errors.New("a file of the lake is damaged")

// readIntegers visits the values of a file's column of that name, in order.
func (c *Copy) readIntegers(ctx context.Context, f *icetable.File, name string, visit func(int64)) error {
	content, err := c.Store.Open(ctx, f.Name)
	if err != nil {
		return err
	}
	defer content.Close()
	opened, err := parquet.OpenFile(content, f.Size, parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true), parquet.ReadBufferSize(1<<20))
	if err != nil {
		return fmt.Errorf("%w: %s: %w", errUnreadable, f.Name, err)
	}
	leaf, found := opened.Schema().Lookup(name)
	if !found || opened.NumRows() != f.Rows {
		return fmt.Errorf("%w: %s", errUnreadable, f.Name)
	}
	values := make([]parquet.Value, 4096)
	for _, group := range opened.RowGroups() {
		reader := parquet.NewColumnChunkValueReader(group.ColumnChunks()[leaf.ColumnIndex])
		for err == nil {
			var n int
			n, err = reader.ReadValues(values)
			for _, v := range values[:n] {
				visit(v.Int64())
			}
		}
		if _ = reader.Close(); !errors.Is(err, io.EOF) {
			return fmt.Errorf("%w: %s: %w", errUnreadable, f.Name, err)
		}
		err = nil
	}
	return nil
}
