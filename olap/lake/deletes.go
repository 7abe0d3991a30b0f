package lake

import (
	"context"
	"encoding/binary"
	"io"
	"iter"
	"slices"

	"github.com/parquet-go/parquet-go"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/olap"
	"github.com/yoda-proxy/yoda/olap/lake/icetable"
	"github.com/yoda-proxy/yoda/temporal"
)

// numberList has the _yoda_seq of each of a file's rows, as its difference from the one before. That mostly takes a byte.
type numberList []byte

// all yields each position with its number.
func (l numberList) all() iter.Seq2[int64, int64] {
	return func(yield func(int64, int64) bool) {
		for position, seq := int64(0), int64(0); len(l) > 0; position++ {
			difference, size := binary.Varint(l)
			if l, seq = l[size:], seq+difference; !yield(position, seq) {
				return
			}
		}
	}
}

func (c *Copy) numbersOf(ctx context.Context, f *file) (numberList, error) {
	if f.numbers == nil {
		list, before := numberList{}, int64(0)
		err := c.readIntegers(ctx, f.File, catalog.HistoryColumns[catalog.HistorySeq].Name, func(seq int64) {
			list, before = binary.AppendVarint(list, seq-before), seq
		})
		if err != nil {
			return nil, err
		}
		f.numbers = slices.Clone(list)
	}
	return f.numbers, nil
}

const positionColumn = "pos"

// deletedIn lists the positions of a file's ended versions, in order.
func (c *Copy) deletedIn(ctx context.Context, f *file) (positions []int64, err error) {
	if f.deletes != nil {
		err = c.readIntegers(ctx, f.deletes, positionColumn, func(position int64) { positions = append(positions, position) })
	}
	return positions, err
}

// deletion is a row of a file of position deletes.
type deletion struct {
	Path     string `parquet:"file_path,dict,id(2147483546)"`
	Position int64  `parquet:"pos,delta,id(2147483545)"`
}

// writeDeletes gives a file, which has not been committed like this, all its deletes.
func (c *Copy) writeDeletes(ctx context.Context, f *file, dir string, positions []int64) error {
	f.deletes = &icetable.File{Name: f.deletesName(dir, c.commit), Rows: int64(len(positions)), Deletes: f.Name}
	return c.upload(ctx, f.deletes, func(out io.Writer) error {
		writer, row := newWriter[deletion](out, parquet.SchemaOf(deletion{})), []deletion{{Path: c.Store.URL() + "/" + f.Name}}
		for _, row[0].Position = range positions {
			if _, err := writer.Write(row); err != nil {
				return err
			}
		}
		return writer.Close()
	})
}

// findEnded returns the positions of all versions in a file that have ended, and the tally of the others. Unless since is
// the beginning, it looks only for those that ended from then on, and takes the earlier ones from the file's deletes.
func (u *update) findEnded(f *file, r olap.Range, since temporal.Instant) (positions []int64, remaining olap.Tally, err error) {
	numbers, err := u.numbersOf(u.ctx, f)
	if remaining = f.written; err == nil && since != temporal.Beginning {
		remaining = f.remaining
		positions, err = u.deletedIn(u.ctx, f)
	}
	if err != nil {
		return nil, remaining, err
	}
	// The range may have seen far more versions than the file has, so it is the file's that are held.
	type row struct{ seq, position int64 }
	var open []row
	for position, seq := range numbers.all() {
		if _, isDeleted := slices.BinarySearch(positions, position); !isDeleted {
			open = append(open, row{seq, position})
		}
	}
	bySeq := func(a, b row) int { return int(a.seq - b.seq) }
	slices.SortFunc(open, bySeq)
	err = u.versions.Ended(r, since, func(seq int64, had olap.Tally) {
		if at, found := slices.BinarySearchFunc(open, row{seq: seq}, bySeq); found {
			positions, remaining = append(positions, open[at].position), remaining.Plus(olap.Tally{Rows: -had.Rows, Sum: -had.Sum})
		}
	})
	slices.Sort(positions)
	return positions, remaining, err
}
