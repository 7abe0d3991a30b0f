package instance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/yoda-proxy/yoda/internal/base/disk"
	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/internal/server/config"
	"github.com/yoda-proxy/yoda/internal/server/datadir"
)

const (
	// backupMark is a file in the data directory whose time is that of the last backup.
	backupMark = "last-backup"
	// backupName names scheduled backups, so that they sort by age.
	backupName = "20060102T150405.000Z"
	unfinished = ".unfinished"
	// backupRetry is the longest wait after a scheduled backup has failed.
	backupRetry = 5 * time.Minute
)

func init() {
	tasks["backup"] = func(in *Instance, ctx context.Context, task Task, out io.Writer) error {
		if err := in.backup(ctx, task.Dir); err != nil {
			return err
		}
		_, err := fmt.Fprintf(out, "backed up to %s; to restore, start with --data on it\n", task.Dir)
		return err
	}
}

// lastBackup is when the last complete backup began, or the zero time.
func (in *Instance) lastBackup() time.Time {
	info, err := os.Stat(in.dir.Path(backupMark))
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

// backup makes a data directory at a path that is free or an empty folder. Its files get their names only once all are whole.
func (in *Instance) backup(ctx context.Context, path string) error {
	further := in.databases()[1:]
	if in.mirror == nil && (len(further) == 0 || !in.relaysOnly()) {
		return errNoMirror
	}
	in.backingUp.Lock()
	defer in.backingUp.Unlock()
	if entries, err := os.ReadDir(path); len(entries) > 0 {
		return fmt.Errorf("%s is not empty", path)
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	target, err := datadir.Open(path)
	if err != nil {
		return err
	}
	began := time.Now()
	names, err := in.copyDatabases(ctx, target)
	if err == nil {
		names, err = in.copyLedger(target, names)
	}
	for _, db := range further {
		if err == nil && db.mirror != nil {
			err = db.backup(ctx, target.Path(datadir.OfDatabase(db.name())))
		}
	}
	if err != nil && len(further) > 0 {
		err = errors.Join(err, os.RemoveAll(target.Path(datadir.DatabasesFolder)))
	}
	for _, name := range names {
		if err == nil {
			err = os.Rename(target.Path(name+unfinished), target.Path(name))
		} else {
			_, _ = os.Remove(target.Path(name+unfinished)), os.Remove(target.Path(name+unfinished+".wal"))
		}
	}
	if err == nil {
		target.State = in.dir.StateForBackup()
		err = errors.Join(target.Save(), disk.SyncDirectory(path), disk.SyncDirectory(filepath.Dir(path)))
	}
	if err = errors.Join(err, target.Close(), os.Remove(target.Path("lock"))); err != nil {
		return fmt.Errorf("the backup failed: %w", err)
	}
	mark := in.dir.Path(backupMark)
	return errors.Join(os.WriteFile(mark, nil, 0o600), os.Chtimes(mark, began, began))
}

// copyDatabases copies the mirror first, and then SQLite with the log of all that the mirror's copy lacks.
func (in *Instance) copyDatabases(ctx context.Context, target *datadir.Dir) (names []string, err error) {
	if in.mirror == nil {
		return nil, nil
	}
	if in.sqlitePath != "" {
		defer in.pipeline.HoldAcknowledgements()()
	}
	// A source that is down is no reason to leave history without a copy.
	brief, cancel := context.WithTimeout(ctx, catchUpPatience)
	defer cancel()
	if err := in.pipeline.CatchUp(brief); err != nil {
		in.logger.Warn("the backup holds the mirror as it stands, behind its source", "error", err)
	}
	names = []string{"mirror.duckdb"}
	if err = in.mirror.BackupWhole(ctx, target.Path(names[0]+unfinished)); err == nil {
		err = os.Chmod(target.Path(names[0]+unfinished), 0o600)
	}
	if err != nil || in.sqlitePath == "" {
		return names, err
	}
	name := storeFile
	if ModeOf(in.config) == Pure {
		name = "catalog.db"
	}
	if err = os.WriteFile(target.Path(name+unfinished), nil, 0o600); err == nil {
		err = sqlite.Backup(ctx, in.sqlitePath, target.Path(name+unfinished))
	}
	return append(names, name), err
}

// copyLedger adds the record of erasures, if there is one, to the names of the files that have been copied.
func (in *Instance) copyLedger(target *datadir.Dir, names []string) ([]string, error) {
	ledger, err := os.ReadFile(in.ledger.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return names, nil
	} else if err != nil {
		return names, err
	}
	name := filepath.Base(in.ledger.Path)
	file, err := os.OpenFile(target.Path(name+unfinished), os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return names, err
	}
	_, err = file.Write(ledger)
	return append(names, name), errors.Join(err, file.Sync(), file.Close())
}

// scheduleBackups takes one whenever the last is older than the configured period.
func (in *Instance) scheduleBackups() {
	schedule := in.config.Backup
	if schedule.Path == "" {
		return
	}
	in.onStop(inBackground(func(ctx context.Context) {
		every := schedule.Every.Or(0)
		for wait := time.Until(in.lastBackup().Add(every)); ; {
			select {
			case <-ctx.Done():
				return
			case <-time.After(min(wait, every)):
			}
			wait = every
			in.fleet.openAll(ctx)
			if err := in.rotateBackups(ctx, cmp.Or(schedule.Keep, config.DefaultBackupsKept)); err != nil && ctx.Err() == nil {
				in.logger.Error("the scheduled backup failed", "error", err)
				wait = backupRetry
			}
		}
	}))
}

// rotateBackups takes a scheduled backup, and then removes all but the newest ones.
func (in *Instance) rotateBackups(ctx context.Context, keep int) error {
	path := filepath.Join(in.config.Backup.Path, time.Now().UTC().Format(backupName))
	if err := in.backup(ctx, path); err != nil {
		_ = os.Remove(path) // It is empty, if it is there.
		return err
	}
	in.logger.Info("backed up", "to", path)
	in.backingUp.Lock()
	defer in.backingUp.Unlock()
	whole, cutOff, err := scheduledBackups(in.config.Backup.Path)
	for _, path := range append(cutOff, whole[:max(len(whole)-keep, 0)]...) {
		err = errors.Join(err, os.RemoveAll(path))
	}
	return err
}

// replaceBackups puts a new one in the place of all the scheduled backups.
func (in *Instance) replaceBackups(ctx context.Context) error {
	if in.config.Backup.Path == "" {
		return nil
	} else if in.isFurther() {
		return in.main.replaceBackups(ctx)
	}
	return in.rotateBackups(ctx, 1)
}

// scheduledBackups lists them oldest first, apart from those that a crash has cut off. It leaves out those that have been
// started on, which are data by now.
func scheduledBackups(dir string) (whole, cutOff []string, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		_, misnamed := time.Parse(backupName, entry.Name())
		_, unused := os.Stat(filepath.Join(path, "lock"))
		switch parts, _ := fs.Glob(os.DirFS(path), "*"+unfinished+"*"); {
		case misnamed != nil:
		case len(parts) > 0:
			cutOff = append(cutOff, path)
		case unused != nil:
			whole = append(whole, path)
		}
	}
	return whole, cutOff, err
}
