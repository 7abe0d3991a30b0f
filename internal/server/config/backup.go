package config

// DefaultBackupsKept is how many scheduled backups are kept unless told otherwise.
const DefaultBackupsKept = 7

// Backup is the [backup] section: backups on a schedule.
type Backup struct {
	// Path is a folder, in which each backup is a folder of its own.
	Path  string   `toml:"path"`
	Every Duration `toml:"every"`
	Keep  int      `toml:"keep"`
}

func (b Backup) check(check section) {
	check.valid("every", b.Every.check())
	check.require("every", b.Every == "" || b.Path != "", "needs a path")
	check.require("path", b.Path == "" || b.Every.Or(0) > 0 || b.Every.check() != nil, `needs every, such as "6h"`)
	check.require("keep", b.Keep >= 0, "must be positive")
}
