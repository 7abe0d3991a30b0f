package olap

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/yoda-proxy/yoda/internal/engine/duck"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/derive"
)

const (
	// A table has at most maxDerived derived columns, and the mirror maxAllDerived. Before compression, a table's take
	// no more room than its own columns do.
	maxDerived, maxAllDerived = 96, 256
	// maxInputBytes is the average size of a stored value beyond which a chunk of them would be a burden to read.
	maxInputBytes = 16 << 10
	// sampleTime is how long a formula may take over its sample.
	sampleTime = 5 * time.Second
)

// fixedBytes is what a value of a form takes. For a text that is beside its characters.
func fixedBytes(rep duck.Rep) int {
	const narrowDigits = 18
	switch {
	case rep.Form == duck.FormBool:
		return 1
	case rep.Form == duck.FormInt16:
		return 2
	case rep.Form == duck.FormInterval, rep.Form == duck.FormUUID, rep.Width > narrowDigits:
		return 16
	case slices.Contains([]duck.Form{duck.FormInt32, duck.FormFloat32, duck.FormDate, duck.FormText, duck.FormBlob}, rep.Form):
		return 4
	}
	return 8
}

// measure returns what the values of each stored column take on average, and their sum with a version's own.
func (b *build) measure(ctx context.Context) (sizes map[string]int, total int, err error) {
	const versionBytes = 20
	var lengths []string
	for _, column := range b.table.Stored {
		length := map[duck.Form]string{duck.FormText: "strlen(@)", duck.FormBlob: "octet_length(@)"}[column.Rep.Form]
		if length == "" {
			length = "0"
		}
		lengths = append(lengths, "CAST(avg(coalesce("+strings.ReplaceAll(length, "@", column.Name)+", 0)) AS BIGINT)")
	}
	averages, err := b.reader.All(ctx, fmt.Sprintf("SELECT %s FROM (FROM %s LIMIT %d)", strings.Join(lengths, ", "), b.table.live(), derive.SampleRows),
		slices.Repeat([]pgtypes.Type{pgtypes.Int8}, len(lengths))...)
	if err != nil {
		return nil, 0, err
	}
	sizes, total = map[string]int{}, versionBytes
	for i, column := range b.table.Stored {
		sizes[column.Name] = fixedBytes(column.Rep) + int(averages[0][i].Int())
		total += sizes[column.Name]
	}
	return sizes, total, nil
}

// plan chooses a new column's form by a sample of the table. It returns nil if none would be of use.
func (b *build) plan(ctx context.Context, n need, sizes map[string]int) (*derivedColumn, error) {
	const mostSampleBytes = 8 << 20
	var inputs []duck.Column
	for _, name := range n.formula.Inputs {
		position := slices.IndexFunc(b.table.Stored, func(column duck.Column) bool { return column.Name == name })
		if position < 0 || b.table.excludesAt(position) || sizes[name] > maxInputBytes {
			return nil, nil
		}
		inputs = append(inputs, b.table.Stored[position])
	}
	rows, err := b.reader.Query(ctx, fmt.Sprintf("SELECT %s FROM %s WHERE hash(_seq) %% %d = 0",
		each(inputs, "@"), b.table.live(), b.table.Rows/derive.SampleRows+1), n.formula.Types)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	brief, cancel := context.WithTimeout(ctx, sampleTime)
	defer cancel()
	c, sample, count, bytes := newComputation(nil, n.formula, inputs), slices.Clone(n.misfits), 0, 0
	for ; count < derive.SampleRows && bytes < mostSampleBytes; count++ {
		row, err := rows.Next()
		if err != nil {
			return nil, err
		} else if row == nil {
			break
		}
		v, err := c.result(brief, row)
		if errors.Is(err, derive.ErrMisfit) || brief.Err() != nil {
			return nil, context.Cause(ctx)
		} else if err == nil && !v.IsNull() {
			if v.Kind() == pgtypes.KindText {
				v = pgtypes.TextValue(strings.Clone(v.Text()))
			}
			sample, bytes = append(sample, v), bytes+len(v.Text())
		}
	}
	column, useful := n.formula.Plan(sample)
	if !useful {
		return nil, nil
	}
	d := &derivedColumn{Column: column, ID: b.mirror.lastID.Add(1), Rep: duck.RepOf(n.formula.Result.Bare())}
	switch {
	case d.Ranks != nil:
		d.Rep = duck.RepOf(pgtypes.Int8)
	case d.Precision > 0:
		d.Rep = duck.Decimal(d.Precision, d.Scale)
	case d.Rep.Form == duck.FormText || d.Rep.Form == duck.FormBlob:
		d.Bytes = bytes / max(count, 1)
	}
	d.Name, d.Bytes = fmt.Sprint("d", d.ID), d.Bytes+fixedBytes(d.Rep)
	if n.formula.Lasting {
		d.Maker = thisProgram()
	}
	return d, nil
}

// addColumns drops what has fallen out of use or is too narrow, and adds an empty column for each need that has none.
func (b *build) addColumns(ctx context.Context) error {
	isSpent := func(d derivedColumn) bool {
		return b.isDisused(b.id, d) || slices.ContainsFunc(b.needs, func(n need) bool { return n.outgrown == d.Name })
	}
	existing := slices.DeleteFunc(slices.Clone(b.mirror.published.Load().derived[b.id]), isSpent)
	var planned []*derivedColumn
	var sizes map[string]int
	var room int
	for _, n := range b.needs {
		if findDerived(existing, n.formula.Key) != nil || n.isHopeless() {
			continue
		}
		var err error
		if sizes == nil {
			if sizes, room, err = b.measure(ctx); err != nil {
				return err
			}
		}
		d, err := b.plan(ctx, n, sizes)
		if err != nil {
			return err
		} else if d != nil {
			planned = append(planned, d)
		}
	}
	if len(planned) == 0 && len(existing) == len(b.mirror.published.Load().derived[b.id]) {
		return nil
	}
	return b.change(ctx, func(s *script) {
		s.dropDerived(b.table, isSpent)
		for _, d := range planned {
			if b.makeRoom(s, d.Bytes, room) {
				s.addDerived(b.table, *d)
			}
		}
	})
}

// makeRoom drops idle columns, those unused for longest first, until a new one of that size is within the limits.
func (b *build) makeRoom(s *script, bytes, room int) (made bool) {
	columns, elsewhere := s.derivedOf(b.table), 0
	for id, others := range b.mirror.published.Load().derived {
		if id != b.id {
			elsewhere += len(others)
		}
	}
	for _, d := range columns {
		bytes += d.Bytes
	}
	slices.SortFunc(columns, func(x, y derivedColumn) int { return b.lastUse(b.id, x.Key).Compare(b.lastUse(b.id, y.Key)) })
	victims := 0
	for ; bytes > room || len(columns)-victims >= min(maxDerived, maxAllDerived-elsewhere); victims++ {
		if victims == len(columns) || time.Since(b.lastUse(b.id, columns[victims].Key)) < idleTime && b.formula(b.id, columns[victims].Key) != nil {
			return false
		}
		bytes -= columns[victims].Bytes
	}
	s.dropDerived(b.table, func(d derivedColumn) bool { return findDerived(columns[:victims], d.Key) != nil })
	return true
}

func (s *script) addDerived(t *Table, d derivedColumn) {
	for _, column := range d.stored() {
		s.alter(s.writer.mirror.parts(t), "ADD COLUMN %s %s", column.Name, column.Rep.SQL())
	}
	s.writer.derived[t.ID] = append(s.derivedOf(t), d)
}
