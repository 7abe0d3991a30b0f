package litecapture

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
)

// selectTriggers leaves out those that aid an index. They change no row, so they may fire in any place.
const selectTriggers = "SELECT lower(tbl_name), name, sql FROM sqlite_schema WHERE type = 'trigger' AND name NOT GLOB '_yoda_[0-9]*_aid_*'"

// Verify makes the capture fit a catalog again after another program has changed the schema. A table whose triggers
// were not all that they should be may have changed unseen, and is logged as needing a copy.
func Verify(ctx context.Context, conn *sqlite.Conn, cat *catalog.Catalog) error {
	captured, err := Tables(ctx, conn)
	if err != nil {
		return err
	}
	for _, table := range captured {
		if !capturable(cat.Relation(table.OID)) {
			if err := forget(ctx, conn, table.OID); err != nil {
				return err
			}
		}
	}
	rows, err := conn.Query(ctx, selectTriggers+" ORDER BY rowid")
	if err != nil {
		return err
	}
	existing := map[string][]trigger{}
	for _, row := range rows {
		name := strings.ToLower(row[0].Text())
		existing[name] = append(existing[name], trigger{row[1].Text(), row[2].Text()})
	}
	made, err := readIndexSQL(ctx, conn, sqlite.Null)
	if err != nil {
		return err
	}
	var renewals []renewal
	for _, table := range cat.Relations() {
		if !capturable(table) {
			continue
		}
		wanted, err := triggersOf(ctx, conn, table, made)
		if err != nil {
			return err
		}
		intact, err := verifyTable(ctx, conn, table, existing[strings.ToLower(table.StoredAs)], wanted)
		if err != nil {
			return err
		} else if !intact {
			renewals = append(renewals, renewal{table, wanted})
		}
	}
	return renewTriggers(ctx, conn, renewals)
}

// verifyTable does all but renew the triggers, and reports whether they can stay.
func verifyTable(ctx context.Context, conn *sqlite.Conn, table *catalog.Relation, existing, wanted []trigger) (intact bool, err error) {
	guarded, err := isGuarded(ctx, conn, table)
	if err != nil {
		return false, err
	}
	// The newest triggers fire first. If another fired before ours and changed the row again, the log would be out of order.
	newest, kind := existing[max(len(existing)-len(wanted), 0):], Invalidate
	switch same := slices.Equal(newest, wanted); {
	case same && guarded:
		return true, define(ctx, conn, table, Declare)
	case !same && !guarded && slices.EqualFunc(newest, wanted, func(a, b trigger) bool { return a.name == b.name }):
		kind = Declare // The first release had no guards, and worded its triggers otherwise. They have logged the same records.
	}
	if err := guard(ctx, conn, table); err != nil {
		return false, err
	}
	return false, define(ctx, conn, table, kind)
}

type renewal struct {
	table    *catalog.Relation
	triggers []trigger
}

// renewTriggers writes them into sqlite_schema itself, since each CREATE TRIGGER or DROP TRIGGER would scan all of that.
// The last is made in the usual way, which has SQLite parse them all before the commit, and tell other connections.
func renewTriggers(ctx context.Context, conn *sqlite.Conn, renewals []renewal) error {
	if len(renewals) == 0 {
		return nil
	}
	last := &renewals[len(renewals)-1].triggers
	final := (*last)[len(*last)-1]
	*last = (*last)[:len(*last)-1]
	err := conn.Exec(ctx, "PRAGMA writable_schema = ON")
	if err == nil {
		err = writeTriggers(ctx, conn, renewals)
	}
	if err = errors.Join(err, conn.Exec(context.WithoutCancel(ctx), "PRAGMA writable_schema = RESET")); err != nil {
		return err
	}
	return conn.Exec(ctx, final.sql)
}

func writeTriggers(ctx context.Context, conn *sqlite.Conn, renewals []renewal) error {
	var names []string
	for _, r := range renewals {
		for _, role := range triggerRoles {
			names = append(names, "'"+objectName(r.table.OID, role)+"'")
		}
	}
	if err := conn.Exec(ctx, "DELETE FROM sqlite_schema WHERE type = 'trigger' AND name IN ("+strings.Join(names, ", ")+")"); err != nil {
		return err
	}
	for _, r := range renewals {
		for _, t := range r.triggers {
			err := conn.Exec(ctx, "INSERT INTO sqlite_schema VALUES ('trigger', ?1, ?2, 0, ?3)", sqlite.Text(t.name), sqlite.Text(r.table.StoredAs), sqlite.Text(t.sql))
			if err != nil {
				return err
			}
		}
	}
	return nil
}
