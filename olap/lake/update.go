package lake

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/olap"
	"github.com/yoda-proxy/yoda/temporal"
)

const (
	// maxFileRows bounds a file, and so the work of writing it again. No merge goes beyond maxMergedBytes.
	maxFileRows    = 1 << 20
	maxMergedBytes = 256 << 20
	// Neighbouring files are merged once there are this many.
	mergeCount = 8
	// A tiny file is always worth merging, and is written again rather than given deletes.
	tinyFileBytes = 256 << 10
	// So is one of whose rows more than this part has ended.
	maxEndedShare = 1.0 / 8
)

// parts lists Past first, since what has come there tells which versions have left the others.
var parts = []olap.Part{olap.Past, olap.Live, olap.Graves}

// update writes the files that make a table hold exactly its versions in one snapshot of the mirror.
type update struct {
	*Copy
	ctx      context.Context
	dir      string
	versions olap.Versions
	evolution
	columns []column
	// endedSince is no later than any end that the lake does not have yet. It is the beginning if old versions have changed.
	endedSince temporal.Instant
}

// piece is a range of a part, with its versions as they are now.
type piece struct {
	olap.Slice
	// file had that range, and is nil for new versions. It stays if isKept, with those deletes if they are not nil.
	file    *file
	isKept  bool
	deletes []int64
}

func (p piece) bytes() int64 {
	if p.file == nil {
		return 0
	}
	return p.file.Size * p.Rows / p.file.Rows
}

// part returns a part's next files.
func (u *update) part(part olap.Part, files []*file) ([]*file, error) {
	pieces, after := make([]piece, len(files)+1), olap.FirstPlace
	for i, f := range files {
		pieces[i], after = piece{Slice: olap.Slice{Range: olap.Range{Part: part, After: after, Last: f.last}, Tally: f.remaining}, file: f}, f.last
	}
	old, fresh := pieces[:len(files)], &pieces[len(files)]
	fresh.Range = olap.Range{Part: part, After: after, Last: olap.LastPlace}
	err := u.recount(old)
	if err == nil {
		fresh.Tally, err = u.versions.Tally(fresh.Range)
	}
	for i := 0; err == nil && i < len(old); i++ {
		old[i].isKept, err = u.keep(&old[i])
	}
	if err != nil {
		return nil, err
	}
	if part == olap.Past && !u.isErased && !slices.ContainsFunc(old, func(p piece) bool { return p.Tally != p.file.remaining }) {
		u.endedSince = after.To
	}
	pieces = slices.DeleteFunc(pieces, func(p piece) bool { return p.Rows == 0 })
	merge(pieces)
	return u.write(pieces)
}

// recount brings the tallies of neighbouring pieces up to date. Where they are right, that takes one query for all.
func (u *update) recount(pieces []piece) error {
	if len(pieces) == 0 {
		return nil
	}
	var had olap.Tally
	for _, p := range pieces {
		had = had.Plus(p.Tally)
	}
	now, err := u.versions.Tally(span(pieces))
	if err != nil || now == had {
		return err
	}
	if len(pieces) == 1 {
		pieces[0].Tally = now
		return nil
	}
	if err := u.recount(pieces[:len(pieces)/2]); err != nil {
		return err
	}
	return u.recount(pieces[len(pieces)/2:])
}

func span(pieces []piece) olap.Range {
	return olap.Range{Part: pieces[0].Part, After: pieces[0].After, Last: pieces[len(pieces)-1].Last}
}

// keep reports whether a piece's file can stay, and finds the deletes that this takes.
func (u *update) keep(p *piece) (bool, error) {
	f := p.file
	// A row that is still there loses its values in dropped columns when it is forgotten.
	if p.Rows == 0 || u.isErased && f.part == olap.Live && u.hasDropped(f) {
		return false, nil
	}
	for _, position := range u.filled {
		if isFilled, err := u.versions.HasValues(p.Range, position); isFilled || err != nil {
			return false, err
		}
	}
	// A file's bytes include those of its ended versions, so it must go if one of them has been erased.
	if p.Tally == f.remaining && (f.deletes == nil || u.endedSince != temporal.Beginning) {
		return true, nil
	}
	if f.part == olap.Past || u.Once || f.Size <= tinyFileBytes || float64(f.Rows-p.Rows) > maxEndedShare*float64(f.Rows) {
		return false, nil
	}
	positions, remaining, err := u.findEnded(f, p.Range, u.endedSince)
	if errors.Is(err, errUnreadable) || errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if remaining != f.remaining {
		p.deletes = positions
	}
	return remaining == p.Tally, err
}

// merge gives up the files that should become one with their neighbours.
func merge(pieces []piece) {
	for end := len(pieces); end > 0; {
		count := mergeable(pieces[:end])
		for i := end - count; i < end; i++ {
			pieces[i].isKept = false
		}
		end -= max(count, 1)
	}
}

// mergeable returns how many of the last pieces should become one. A file joins only those of its own month and order
// of size, so that each version is written a few times in all.
func mergeable(pieces []piece) int {
	var count int
	var rows, bytes int64
	var later *file
	for _, p := range slices.Backward(pieces) {
		if rows+p.Rows > maxFileRows || bytes+p.bytes() > maxMergedBytes || p.bytes() > tinyFileBytes && p.Rows > 4*rows && count > 0 ||
			later != nil && later.Partition != p.file.Partition {
			break
		}
		count, rows, bytes, later = count+1, rows+p.Rows, bytes+p.bytes(), p.file
	}
	if count < mergeCount {
		return 0
	}
	return count
}

// write returns the files of the pieces. Neighbours that have none share theirs.
func (u *update) write(pieces []piece) (files []*file, err error) {
	for len(pieces) > 0 && err == nil {
		count := slices.IndexFunc(pieces, func(p piece) bool { return p.isKept })
		if count == 0 {
			var f *file
			f, err = u.carry(u.ctx, pieces[0], u.dir)
			files, pieces = append(files, f), pieces[1:]
			continue
		}
		if count < 0 {
			count = len(pieces)
		}
		var written []*file
		written, err = u.writeRange(span(pieces[:count]))
		files, pieces = append(files, written...), pieces[count:]
	}
	return files, err
}

func (u *update) writeRange(r olap.Range) (files []*file, err error) {
	cut, err := u.versions.Cut(r, maxFileRows)
	if err != nil {
		return nil, err
	}
	for _, s := range cut {
		f := newFile(u.dir, u.commit, s)
		err := u.upload(u.ctx, f.File, func(out io.Writer) error {
			return u.versions.Read(s.Range, func(rows pgtypes.Rows) error { return writeVersions(out, f, u.columns, rows) })
		})
		if err != nil {
			return nil, err
		}
		files = append(files, f)
	}
	return files, nil
}

// carry returns a kept piece's file as the table in a folder needs it: there, and with its deletes.
func (c *Copy) carry(ctx context.Context, p piece, dir string) (_ *file, err error) {
	f, deletes := new(*p.file), p.deletes
	if origin, _, _ := originOf(f.Name); origin != dir {
		f.File = new(*f.File)
		f.Name = newFile(dir, c.commit, olap.Slice{Range: olap.Range{Part: f.part, Last: f.last}, Tally: f.written}).Name
		if err = c.Store.Copy(ctx, p.file.Name, f.Name); err == nil && deletes == nil {
			deletes, err = c.deletedIn(ctx, p.file) // They name the file.
		}
	}
	if f.remaining = p.Tally; err == nil && deletes != nil {
		err = c.writeDeletes(ctx, f, dir, deletes)
	}
	return f, err
}
