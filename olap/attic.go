package olap

import (
	"context"
	"fmt"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// DuckDB gives each of its tables that has a row a block of 256 KB. So the history of small dropped tables is packed into
// one table, as text, and views take the place of their parts. Whatever changes one unpacks it until the next commit.

const (
	createAttic = "CREATE TABLE IF NOT EXISTS yoda_attic (id BIGINT, part VARCHAR, nth BIGINT, place INTEGER, cell VARCHAR)"
	// maxPackedCells is about where text would take as much room as the blocks do.
	maxPackedCells = 50_000
)

// findPacked notes which of the writer's tables are in the attic.
func (w *Writer) findPacked(ctx context.Context) error {
	ids, err := w.conn.All(ctx, "SELECT DISTINCT id FROM yoda_attic", pgtypes.Int8)
	for _, id := range ids {
		w.packed[int(id[0].Int())] = true
	}
	return err
}

// packDropped packs the small dropped tables that the transaction has touched.
func (w *Writer) packDropped(ctx context.Context) error {
	for id := range w.counted {
		t := w.tables[id]
		if t == nil || t.State != Dropped || w.packed[id] || t.Sharing || t.Tombstones+t.Superseded == 0 ||
			(t.Versions()-t.ColdVersions())*int64(len(t.Stored)+len(t.Retired)+len(versionTypes)) > maxPackedCells {
			continue
		}
		if err := w.pack(ctx, t); err != nil {
			return err
		}
	}
	return nil
}

// pack leaves a table as it is if one of its values would not come back from its text.
func (w *Writer) pack(ctx context.Context, t *Table) error {
	s := &script{ctx: ctx, writer: w, err: w.begin(ctx)}
	var views string
	for _, part := range []string{t.graves(), t.past()} {
		if s.err != nil {
			return s.err
		}
		columns, err := w.conn.All(ctx, "SELECT column_name, column_type FROM (DESCRIBE "+part+")", pgtypes.Text, pgtypes.Text)
		if err != nil {
			return err
		}
		var texts, values []string
		exact := "true"
		for i, column := range columns {
			name, stored := column[0].Text(), column[1].Text()
			texts, values = append(texts, name+"::VARCHAR"), append(values, fmt.Sprintf("cells[%d]::%s AS %s", i+1, stored, name))
			if stored != "VARCHAR" {
				exact += fmt.Sprintf(" AND TRY_CAST(%s::VARCHAR AS %s) IS NOT DISTINCT FROM %[1]s", name, stored)
			}
		}
		cells := s.run(`INSERT INTO yoda_attic SELECT %d, '%s', rowid, unnest(range(%d)), unnest([%s]) FROM %[2]s WHERE %[5]s`,
			t.ID, part, len(columns), strings.Join(texts, ", "), exact)
		if rows := map[string]int64{t.graves(): t.Tombstones, t.past(): t.Superseded}[part]; cells != rows*int64(len(columns)) {
			s.run("DELETE FROM yoda_attic WHERE id = %d", t.ID)
			return s.err
		}
		views += fmt.Sprintf(`DROP TABLE %s; CREATE VIEW %[1]s AS SELECT %s
			FROM (SELECT list(cell ORDER BY place) AS cells FROM yoda_attic WHERE id = %d AND part = '%[1]s' GROUP BY nth);`, part, strings.Join(values, ", "), t.ID)
	}
	s.run("%s", views)
	w.packed[t.ID] = true
	return s.err
}

// unpack makes a table's parts tables again, if they are not.
func (w *Writer) unpack(ctx context.Context, t *Table) error {
	if !w.packed[t.ID] {
		return nil
	}
	delete(w.packed, t.ID)
	s := &script{ctx: ctx, writer: w}
	for _, part := range []string{t.graves(), t.past()} {
		s.run("CREATE TEMP TABLE unpacked AS FROM %s; DROP VIEW %[1]s; CREATE TABLE %[1]s AS FROM unpacked ORDER BY _seq; DROP TABLE unpacked", part)
	}
	s.run("DELETE FROM yoda_attic WHERE id = %d", t.ID)
	return s.err
}
