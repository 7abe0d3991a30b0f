package instance

import (
	"context"
	"fmt"
	"os"

	"github.com/yoda-proxy/yoda/oltp"
)

// closedMark is a file in the data directory that describes the SQLite file as the last clean stop left it.
const closedMark = "last-close"

// absence finds writes that were made to the SQLite file while no server had it open. The change log need not
// have them, since a program can turn triggers off.
type absence struct {
	sqlitePath, markPath string
	// unchecked is set from when such writes are suspected until the mirror has been compared with the file.
	unchecked bool
}

// noticeAbsence comes before the store is opened, so that its closer comes after the store's.
func (in *Instance) noticeAbsence(sqlitePath string) (*absence, error) {
	a := &absence{sqlitePath: sqlitePath, markPath: in.dir.Path(closedMark)}
	left, err := os.ReadFile(a.markPath)
	a.unchecked = err == nil && string(left) != a.describe()
	in.onClose(func() error {
		if a.unchecked {
			return nil
		}
		return os.WriteFile(a.markPath, []byte(a.describe()), 0o600)
	})
	if a.unchecked {
		return a, nil
	}
	return a, os.RemoveAll(a.markPath) // After a crash, the store's own writes must not count.
}

func (a *absence) describe() (text string) {
	for _, path := range []string{a.sqlitePath, a.sqlitePath + "-wal"} {
		if info, err := os.Stat(path); err == nil && info.Size() > 0 {
			text += fmt.Sprintln(info.Size(), info.ModTime().UnixNano())
		}
	}
	return text
}

// catchUp brings the mirror to the store's present, by comparing every row if need be.
func (in *Instance) catchUp(ctx context.Context, store *oltp.Store, a *absence) error {
	if a.unchecked {
		store.Disturb()
	}
	if err := in.pipeline.CatchUp(ctx, localSource); err != nil {
		return err
	}
	a.unchecked = false
	return os.RemoveAll(a.markPath)
}
