package polling

import (
	"fmt"
	"strings"
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

var onBothSources = []scenario{
	threeVersions, softDeletes, deleteFlag, hardDeletes, ties, precision, epochUnits, textSpellings, futureRow, nullCursors,
	compositeKeyAndColumnList, columnsAreFollowed, tableMadeAgain, startUpNamesWhatIsMissing, badKeyStopsOneTable,
	randomSoftDeletes, randomHardDeletes,
	forgottenRowsLeaveTheFiles, deletesAreFoundUnasked, aLargeTableIsComparedOnlyIfItsCountIsOff,
}

func TestPostgres(t *testing.T) {
	t.Parallel()
	server := startPostgres(t)
	runAll(t, func(t *testing.T) source { return postgresSource(t, server) }, append(onBothSources,
		lateCommit, lateCommitAcrossARestart, lockedTable, viewsAndSchemas, pureSidecar, hybrid, nameClash, parityReads, behindTheRelay, localTimes, logPositionsAreNotNeeded)...)
}

// TestWatermarksOnPostgres has a server for each case, since any open transaction of a server holds watermarks back.
func TestWatermarksOnPostgres(t *testing.T) {
	t.Parallel()
	runAll(t, func(t *testing.T) source { return postgresSource(t, startPostgres(t)) }, lostWatermark, watermarkAheadOfMirror)
}

func TestSQLite(t *testing.T) {
	t.Parallel()
	runAll(t, sqliteSource, append(onBothSources, lostWatermark, watermarkAheadOfMirror, fileIsOnlyRead, valuesThatOutgrowTheirType, fileComesAndGoes)...)
}

const (
	softDelete = `delete_detection = "soft_delete:deleted_at"`
	// cursorsOnly is for the tests of cursors, whose misses a comparison of every row would hide.
	cursorsOnly = "delete_detection = 'disabled'\n"
)

func threeVersions(t *testing.T, s source) {
	s.createItems("bigint")
	s.run("INSERT INTO items VALUES (1, 'a', 1700000000, 1700000000, NULL)")
	c := s.follow(t, "", softDelete+itemsEntry)
	s.run("UPDATE items SET v = 'b', updated_at = 1700000100")
	c.expect("SELECT v FROM items", "b")
	s.run("UPDATE items SET deleted_at = 1700000200")
	want := []string{"1|a|I|1700000000|1700000100", "1|b|U|1700000100|1700000200", "1|b|D|1700000200|NULL"}
	c.expect(versions, want...)
	c.shows(ids)
	c.shows("SELECT v FROM items FOR SYSTEM_TIME AS OF to_timestamp(1700000150)", "b")
	c.restart(func() {})
	c.expect(versions, want...)
}

func softDeletes(t *testing.T, s source) {
	s.createItems("bigint")
	s.run(`INSERT INTO items VALUES (1, 'a', 1700000000, 1700000000, NULL), (2, 'b', 1700000000, 1700000100, 1700000200),
		(3, 'c', 1700009000, 1700009000, NULL); CREATE TABLE plain (id integer PRIMARY KEY, at bigint); INSERT INTO plain VALUES (7, 1)`)
	c := s.follow(t, "", softDelete+itemsEntry+"[[sidecar.tables]]\ntable_name = 'plain'\nupdated_at_column = 'at'")
	c.shows(versions, "1|a|I|1700000000|NULL", "2|b|U|1700000100|1700000200", "2|b|D|1700000200|NULL", "3|c|I|1700009000|NULL")
	c.shows("SELECT id FROM plain", "7")
	c.logged(`it has no column \"deleted_at\"`)

	s.run("UPDATE items SET deleted_at = NULL, updated_at = 1700009100 WHERE id = 2")
	c.expect(ids, "1", "2", "3")
	// From here on updated_at stands still.
	s.run("UPDATE items SET deleted_at = 1700009200 WHERE id = 2")
	c.expect(ids, "1", "3")
	s.run("UPDATE items SET deleted_at = 1700000050 WHERE id = 1")
	c.expect("SELECT _yoda_valid_from FROM items WHERE id = 1 AND _yoda_operation = 'D'", "1700000050")
	c.restart(func() { s.run("UPDATE items SET deleted_at = NULL") })
	c.expect(ids, "1", "2", "3")
	s.run("UPDATE items SET deleted_at = 1700000060 WHERE id = 1")
	c.expect(ids, "2", "3")
}

func deleteFlag(t *testing.T, s source) {
	s.run(`CREATE TABLE items (id integer PRIMARY KEY, created_at bigint, updated_at bigint, gone boolean NOT NULL);
		INSERT INTO items VALUES (1, 100, 100, false), (2, 900, 900, false), (3, 100, 200, true)`)
	c := s.follow(t, "", `delete_detection = "soft_delete:gone"`+itemsEntry)
	c.shows(ids, "1", "2")
	s.run("UPDATE items SET gone = NOT gone WHERE id <> 2")
	c.expect(ids, "2", "3")
}

func hardDeletes(t *testing.T, s source) {
	s.createItems("bigint")
	s.run("INSERT INTO items VALUES (4, 'a', 100, 100, NULL), (5, 'b', 100, 100, NULL), (6, 'c', 900, 900, NULL)")
	blind, comparing := s.follow(t, "", cursorsOnly+itemsEntry), s.follow(t, "", `delete_detection = "full_diff:2"`+itemsEntry)
	s.run("DELETE FROM items WHERE id = 5; UPDATE items SET v = 'unstamped' WHERE id = 4")
	blind.expect("SELECT id, v FROM items ORDER BY id", "4|a", "5|b", "6|c")
	comparing.sync()
	comparing.expect("SELECT id, v FROM items ORDER BY id", "4|unstamped", "6|c")
	comparing.shows("SELECT v, _yoda_operation FROM items WHERE id = 5 ORDER BY _yoda_seq", "b|I", "b|D")

	s.run("INSERT INTO items VALUES (5, 'again', 1000, 1000, NULL)")
	for _, c := range []*sidecar{blind, comparing} {
		c.expect("SELECT v FROM items WHERE id = 5 AND _yoda_valid_to IS NULL", "again")
	}
}

func ties(t *testing.T, s source) {
	s.createItems("timestamptz")
	insert := func(first int) {
		for id := first; id < first+25; id++ {
			s.run("INSERT INTO items VALUES (%d, 'x', '2024-05-01 12:00:00', '2024-05-01 12:00:00', NULL)", id)
		}
	}
	c := s.follow(t, "", cursorsOnly+"poll_batch_size = 7\nreread_window = '0s'"+itemsEntry)
	insert(26)
	c.expect("SELECT count(*) FROM items", "25")
	insert(1)
	c.expect("SELECT count(*), count(DISTINCT id) FROM items FOR SYSTEM_TIME ALL", "50|50")
}

func precision(t *testing.T, s source) {
	s.createItems("timestamp")
	s.run("INSERT INTO items VALUES (1, 'x', '2024-05-01 12:00:00.700', '2024-05-01 12:00:00.700', NULL)")
	c := s.follow(t, "", cursorsOnly+"reread_window = '0s'"+itemsEntry)
	c.restart(func() {})
	s.run("INSERT INTO items VALUES (2, 'x', '2024-05-01 12:00:00.900', '2024-05-01 12:00:00.900', NULL)")
	c.expect("SELECT id, _yoda_from FROM items ORDER BY id", "1|2024-05-01 12:00:00.7+00", "2|2024-05-01 12:00:00.9+00")
}

// arriveInTurn adds a row for each stamp, a minute apart from 1700000000 on, and checks that each poll dates it so.
func arriveInTurn(c *sidecar, s source, stamps ...string) {
	c.t.Helper()
	for i, stamp := range stamps {
		s.run("INSERT INTO items VALUES (%d, 'x', %s, %[2]s, NULL)", i, stamp)
		c.expect(fmt.Sprintf("SELECT _yoda_operation, _yoda_valid_from FROM items WHERE id = %d", i), fmt.Sprint("I|", 1700000000+60*i))
	}
}

func epochUnits(t *testing.T, s source) {
	s.createItems("bigint")
	s.run("CREATE TABLE early (id integer PRIMARY KEY, at bigint); INSERT INTO early VALUES (1, 86400000)")
	c := s.follow(t, "", cursorsOnly+itemsEntry+"[[sidecar.tables]]\ntable_name = 'early'\nupdated_at_column = 'at'\ntimestamp_unit = 'milliseconds'")
	arriveInTurn(c, s, "1700000000000", "1700000060000", "1700000120000000", "1700000180", "1700000240000000000", "1700000300000")
	c.shows("SELECT _yoda_valid_from FROM early", "86400")
}

func textSpellings(t *testing.T, s source) {
	s.createItems("text")
	arriveInTurn(s.follow(t, "", cursorsOnly+itemsEntry), s, "'2023-11-14T22:13:20Z'", "'2023-11-14 22:14:20'", "'2023-11-15T07:15:20.25+09:00'",
		"'2023-11-14 12:16:20-10'", "'2023-11-14 22:17:20.123456789 +0000 UTC m=+0.5'", "'1700000300'", "'2023-11-14 22:19:20'")
}

func futureRow(t *testing.T, s source) {
	s.createItems("bigint")
	s.run("INSERT INTO items VALUES (100, 'wrong clock', 4000000000, 4000000000, NULL)")
	arriveInTurn(s.follow(t, "", cursorsOnly+itemsEntry), s, "1700000000", "1700000060")
}

func nullCursors(t *testing.T, s source) {
	s.createItems("bigint")
	s.run("INSERT INTO items VALUES (1, 'a', 900, 900, NULL)")
	c := s.follow(t, "", cursorsOnly+itemsEntry)
	c.logged("no index starts with")
	s.run("INSERT INTO items VALUES (2, 'b', 100, NULL, NULL)")
	c.expect(versions, "1|a|I|900|NULL", "2|b|I|100|NULL")
	c.logged("is NULL or not a time")
	c.shows("SELECT state, reason LIKE '%is NULL%' FROM yoda.tables", "ready|t")
	s.run("UPDATE items SET updated_at = 1000 WHERE id = 2; CREATE INDEX items_cursor ON items (updated_at, id)")
	c.expect("SELECT reason FROM yoda.tables", "NULL")
}

func compositeKeyAndColumnList(t *testing.T, s source) {
	s.run(`CREATE TABLE "Order Lines" (shop text, n integer, qty integer, secret text, at bigint, deleted_at bigint, PRIMARY KEY (shop, n));
		INSERT INTO "Order Lines" VALUES ('a', 1, 1, 's', 5, NULL), ('a', 2, 1, 's', 5, NULL), ('o''b\', 1, 1, 's', 5, NULL), ('z', 1, 1, 's', 5, NULL)`)
	c := s.follow(t, "", softDelete+"\npoll_batch_size = 1\n[[sidecar.tables]]\ntable_name = 'Order Lines'\nupdated_at_column = 'at'\ncolumns = ['qty']")
	s.run(`UPDATE "Order Lines" SET qty = 2, at = 60 WHERE n = 1; UPDATE "Order Lines" SET deleted_at = 70 WHERE n = 2`)
	c.expect(`SELECT * FROM "Order Lines" ORDER BY 1`, "a|1|2", `o'b\|1|2`, "z|1|2")
	c.shows(`SELECT _yoda_operation FROM "Order Lines" WHERE shop = 'z' ORDER BY _yoda_seq`, "I", "U")
}

func columnsAreFollowed(t *testing.T, s source) {
	s.createItems("bigint")
	s.run("INSERT INTO items VALUES (1, 'a', 100, 100, NULL), (2, 'b', 900, 900, NULL)")
	c := s.follow(t, "", itemsEntry)
	s.run("ALTER TABLE items ADD tier integer NOT NULL DEFAULT 4")
	c.expect("SELECT sum(tier) FROM items", "8")
	c.restart(func() { s.run("ALTER TABLE items DROP COLUMN v") })
	c.expect("SELECT * FROM items ORDER BY id", "1|100|100|NULL|4", "2|900|900|NULL|4")
	s.run("ALTER TABLE items RENAME updated_at TO changed_at")
	c.expect("SELECT state FROM yoda.tables", "unmirrored")
	c.refuses(ids, "0A000", `no column "updated_at"`)
	s.run("ALTER TABLE items RENAME changed_at TO updated_at")
	c.expect(ids, "1", "2")
}

func tableMadeAgain(t *testing.T, s source) {
	s.createItems("bigint")
	s.run("INSERT INTO items VALUES (1, 'a', 900, 900, NULL)")
	c := s.follow(t, "", itemsEntry)
	s.run("DROP TABLE items")
	c.sync()
	c.refuses(ids, "0A000", "no such table")
	s.createItems("bigint")
	s.run("INSERT INTO items VALUES (1, 'a', 900, 900, NULL), (2, 'b', 100, 100, NULL)")
	c.expect(versions, "1|a|I|900|NULL", "2|b|I|100|NULL")
}

func startUpNamesWhatIsMissing(t *testing.T, s source) {
	s.createItems("bigint")
	s.run("CREATE TABLE keyless (at bigint)")
	entries := ""
	for _, entry := range []string{"table_name = 'absent'", "table_name = 'keyless'", "table_name = 'items'"} {
		entries += "[[sidecar.tables]]\nupdated_at_column = 'at'\n" + entry + "\n"
	}
	_, stderr, err := proxytest.Run(t, proxytest.WriteConfig(t, s.config("", entries)), "query", "SELECT 1")
	for _, want := range []string{`"absent": the source has no such table`, `"keyless": it has no primary key`, `"items": it has no column "at"`} {
		if err == nil || !strings.Contains(stderr, want) {
			t.Errorf("got %v, %s\nwant %s", err, stderr, want)
		}
	}
}

func badKeyStopsOneTable(t *testing.T, s source) {
	s.createItems("bigint")
	s.run("CREATE TABLE twins (k integer, at bigint); INSERT INTO twins VALUES (1, 1), (1, 2); INSERT INTO items VALUES (1, 'a', 1, 1, NULL)")
	c := s.follow(t, "", "[[sidecar.tables]]\ntable_name = 'twins'\nupdated_at_column = 'at'\nprimary_key = ['k']"+itemsEntry)
	c.refuses("SELECT * FROM twins", "0A000", "the same in several")
	c.shows(ids, "1")
	s.run("DELETE FROM twins WHERE at = 1")
	c.expect("SELECT * FROM twins", "1|2")
}
