package sequence

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/base/disk"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

// A journal entry is a record's id, stamp and value, a byte for called, and a checksum.
const (
	checkedSize = 25
	entrySize   = checkedSize + crc32.Size
)

// Journal is the file in which positions are safe until the database has them. It exists only between the
// first use of a sequence and a clean shutdown.
type Journal struct {
	path string
	// frozen is set once the next process may own the sequences.
	frozen atomic.Bool

	mu   sync.Mutex
	file *os.File
	size int64
	// unstored has the latest record of each counter that the database may lack.
	unstored map[int64]record
}

// OpenJournal reads what a crash has left at path, if anything.
func OpenJournal(path string) (*Journal, error) {
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	j := &Journal{path: path, size: int64(len(data) / entrySize * entrySize), unstored: map[int64]record{}}
	for entry := range slices.Chunk(data[:j.size], entrySize) {
		field := func(i int) int64 { return int64(binary.LittleEndian.Uint64(entry[8*i:])) }
		r := record{field(0), field(1), position{field(2), entry[checkedSize-1] != 0}}
		// An entry that a crash cut short was never relied on.
		if slices.Equal(r.encode(), entry) {
			j.unstored[r.id] = r
		}
	}
	return j, nil
}

// Freeze keeps all sequences where they are.
func (j *Journal) Freeze() { j.frozen.Store(true) }

var errFrozen = pgerr.New(codes.AdminShutdown, "the database is shutting down")

func (r record) encode() []byte {
	var entry []byte
	for _, field := range []int64{r.id, r.stamp, r.value} {
		entry = binary.LittleEndian.AppendUint64(entry, uint64(field))
	}
	entry = append(entry, byte(flag(r.called)))
	return binary.LittleEndian.AppendUint32(entry, crc32.ChecksumIEEE(entry))
}

func flag(b bool) int64 {
	if b {
		return 1
	}
	return 0
}

func (j *Journal) add(r record) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.frozen.Load() {
		return errFrozen
	}
	if j.file == nil {
		file, err := os.OpenFile(j.path, os.O_WRONLY|os.O_CREATE, 0o600)
		if err != nil {
			return pgerr.File(err)
		}
		if err := pgerr.File(disk.SyncDirectory(filepath.Dir(j.path))); err != nil {
			file.Close()
			return err
		}
		j.file = file
	}
	if _, err := j.file.WriteAt(r.encode(), j.size); err != nil {
		return pgerr.File(err)
	}
	if err := pgerr.File(disk.Sync(j.file)); err != nil {
		return err
	}
	j.size += entrySize
	j.unstored[r.id] = r
	return nil
}

func (j *Journal) pending() []record {
	j.mu.Lock()
	defer j.mu.Unlock()
	if len(j.unstored) == 0 {
		return nil
	}
	return slices.Collect(maps.Values(j.unstored))
}

func (j *Journal) forget(records []record) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, r := range records {
		if j.unstored[r.id] == r {
			delete(j.unstored, r.id)
		}
	}
}

// Close closes the file. With discard, which is for when the database durably has every position, it removes it.
func (j *Journal) Close(discard bool) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.file != nil {
		j.file.Close()
	}
	if !discard || j.file == nil && j.size == 0 {
		return nil
	}
	return os.Remove(j.path)
}
