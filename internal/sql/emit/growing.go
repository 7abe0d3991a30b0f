package emit

import (
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
)

// growingFrame is a window whose frames all start where their partition does.
type growingFrame struct {
	partition []value
}

// foldPartitions prints a Go aggregate over a growing frame on DuckDB. A list of each frame's rows would take
// quadratic space, so Go gets each partition once, and the partition is taken apart again beside Go's results.
func (p *printer) foldPartitions(c *aggregateCall, args []value, feed *feeder) value {
	rows, passes := c.from, c.filter
	if passes == "" {
		passes = p.boolean(true)
	}
	place := p.extend(rows, "row_number()"+c.over, "count(*)"+c.over)
	fields := slices.Concat([]value{native(pgtypes.Int8, place[0]), native(pgtypes.Int8, place[1]), native(pgtypes.Bool, passes)}, args)
	result := c.result
	site := p.site(&Site{Args: inputsOf(fields), Result: pgtypes.Text, Aggregate: func(frame *eval.Frame) pgfunc.Accumulator {
		return &partitionFold{running: feed.newGroup(frame), result: result}
	}})
	results := p.backend.Call(site, pgtypes.Text, false, []string{call("list", call("row", sqlOf(fields)...))})
	keys := each(c.growing.partition, func(v value) string { return p.key(forEquality, v) })
	name := p.fresh("c")
	rows.from = fill(`(SELECT source.*, $4 FROM (SELECT unnest(list($1)) AS source, unnest(from_json($2, '["VARCHAR"]')) AS $4 FROM $3)) AS $1`,
		rows.alias, results, rows.from+clause(" GROUP BY ", keys), name)
	return c.out.compute(fromText(result, rows.alias+"."+name))
}

// partitionFold takes a partition's rows in any order, each after its position, the size of its frame and whether it
// passes the filter. It yields a JSON array of their results, in that same order.
type partitionFold struct {
	running pgfunc.Accumulator
	result  pgtypes.Type
	rows    []framedRow
}

type framedRow struct {
	position, frameSize int
	passes              bool
	args                []pgtypes.Value
}

func (f *partitionFold) Add(row []pgtypes.Value) error {
	f.rows = append(f.rows, framedRow{int(row[0].Int()) - 1, int(row[1].Int()), row[2].Bool(), slices.Clone(row[3:])})
	return nil
}

func (f *partitionFold) Result() (_ pgtypes.Value, err error) {
	sorted := make([]*framedRow, len(f.rows))
	for i, row := range f.rows {
		sorted[row.position] = &f.rows[i]
	}
	results, added := make([]pgtypes.Value, len(sorted)), 0
	for i, row := range sorted {
		if i > 0 && row.frameSize == added {
			results[i] = results[i-1]
			continue
		}
		for ; added < row.frameSize && err == nil; added++ {
			if sorted[added].passes {
				err = f.running.Add(sorted[added].args)
			}
		}
		if err == nil {
			results[i], err = f.running.Result()
		}
		if err != nil {
			return pgtypes.Null, err
		}
	}
	list := []byte{'['}
	for i, row := range f.rows {
		if i > 0 {
			list = append(list, ',')
		}
		if list = appendJSONText(list, f.result, results[row.position]); len(list) > maxListBytes {
			return pgtypes.Null, errLongList
		}
	}
	return pgtypes.TextValue(string(append(list, ']'))), nil
}
