package lake

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path"
	"slices"

	"github.com/yoda-proxy/yoda/olap"
)

// updateTable makes a table's files hold exactly its versions.
func (c *Copy) updateTable(h history, dir string) (err error) {
	done := cmp.Or(c.tables[dir], &copied{})
	if done.state == h.table {
		return nil
	}
	if h.table.State == olap.Ready && !h.table.IsCopied() || h.table.State == olap.Dropped {
		if done.layout == nil || done.layout.shape != shapeOf(h.table) {
			name := h.table.Relation.Name + path.Base(dir)[len(pathPart(h.table.Relation.Name)):]
			if done.layout, err = h.newLayout(dir, name, !c.Once); err != nil {
				return err
			}
		}
		if err := c.reconcile(h, done.layout); err != nil {
			return err
		}
	} else if h.table.Erasures > 0 && (done.state == nil || done.state.Erasures != h.table.Erasures) {
		// The table cannot be read now, and its files may hold what was erased. They are written again once it can.
		if err := c.remove(h.ctx, c.files[dir]...); err != nil {
			return err
		}
	}
	done.state, c.tables[dir] = h.table, done
	return nil
}

func (c *Copy) reconcile(h history, l *layout) error {
	var upTo int64
	months, doubles, obsolete := sortFiles(c.files[l.dir], l.stamp())
	if err := c.remove(h.ctx, doubles...); err != nil {
		return err
	}
	for _, files := range months {
		upTo = max(upTo, files[len(files)-1].last)
	}
	old, fresh, err := h.spans(l, upTo)
	if err != nil {
		return err
	}
	for _, s := range old {
		if months[s.month], err = c.mend(h, l, s, months[s.month]); err != nil {
			return err
		}
	}
	for month, files := range months {
		if _, remains := findMonth(old, month); !remains {
			obsolete, months[month] = append(obsolete, files...), nil
		}
	}
	for _, s := range fresh {
		// New versions go straight into the merged file, if a merge is due.
		files := append(slices.Clip(months[s.month]), l.fileOf(s))
		kept := len(files) - max(mergeable(files), 1)
		s.first, s.tally = files[kept].first, total(files[kept:])
		if err := c.replace(h, l, s, files[kept:len(files)-1]...); err != nil {
			return err
		}
		months[s.month] = append(files[:kept], l.fileOf(s))
	}
	return c.remove(h.ctx, obsolete...)
}

// sortFiles lists each month's files in order. Doubles are those that another covers; obsolete ones have another layout.
func sortFiles(files []file, stamp string) (months map[string][]file, doubles, obsolete []file) {
	months = map[string][]file{}
	for _, f := range slices.SortedFunc(slices.Values(files), func(a, b file) int { return cmp.Or(cmp.Compare(a.first, b.first), cmp.Compare(b.last, a.last)) }) {
		switch before := months[f.month]; {
		case f.layout != stamp:
			obsolete = append(obsolete, f)
		case len(before) > 0 && f.first <= before[len(before)-1].last:
			doubles = append(doubles, f)
		default:
			months[f.month] = append(before, f)
		}
	}
	return months, doubles, obsolete
}

// mend rewrites those of a month's files whose versions have been erased or closed, and fills what a crash left out.
func (c *Copy) mend(h history, l *layout, month span, files []file) (mended []file, err error) {
	if total(files) == month.tally {
		return files, nil
	}
	check := func(first, last int64, held ...file) {
		if err != nil || first > last {
			return
		}
		s := span{start: month.start, month: month.month, first: first, last: last}
		if s, err = h.recount(l, s); err == nil && s.tally != total(held) {
			err = c.replace(h, l, s, held...)
		}
		if s.rows > 0 {
			mended = append(mended, l.fileOf(s))
		}
	}
	next := month.first
	for _, f := range files {
		check(next, f.first-1)
		check(f.first, f.last, f)
		next = f.last + 1
	}
	check(next, month.last)
	return mended, err
}

func (l *layout) fileOf(s span) file {
	return file{dir: l.dir, month: s.month, first: s.first, last: s.last, tally: s.tally, layout: l.stamp()}
}

// replace writes a span's file, unless it has no versions, and then removes the files that it replaces.
func (c *Copy) replace(h history, l *layout, s span, replaced ...file) error {
	if f := l.fileOf(s); s.rows > 0 {
		if err := c.write(h, l, s); err != nil {
			return err
		}
		c.files[l.dir] = append(c.files[l.dir], f)
	}
	return c.remove(h.ctx, replaced...)
}

func (c *Copy) write(h history, l *layout, s span) error {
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
	rows, err := h.read(l, s)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriterSize(temp, 1<<20)
	err = writeParquet(buffered, l.columns, rows)
	rows.Close()
	flushErr := buffered.Flush()
	size, seekErr := temp.Seek(0, io.SeekCurrent)
	if err := errors.Join(err, flushErr, seekErr); err != nil {
		return err
	}
	return c.Store.Put(h.ctx, l.fileOf(s).name(), io.NewSectionReader(temp, 0, size), size)
}

func (c *Copy) remove(ctx context.Context, files ...file) error {
	for _, f := range slices.Clone(files) {
		if err := c.Store.Remove(ctx, f.name()); err != nil {
			return err
		}
		c.files[f.dir] = slices.DeleteFunc(c.files[f.dir], func(other file) bool { return other == f })
	}
	return nil
}
