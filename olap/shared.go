package olap

import (
	"fmt"
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/engine/duck"
	"github.com/yoda-proxy/yoda/temporal"
)

// Superseded versions share their large values, since a counter beside a document makes many versions of one text. Each
// distinct set of a row's large values is a row of the table shared. A version has NULL in their place, and that row's _digest.

func (t *Table) shared() string { return fmt.Sprintf("shared%d", t.ID) }

// superseded is past with all its values.
func (t *Table) superseded() string {
	if !t.Sharing {
		return t.past()
	}
	values := slices.DeleteFunc(slices.Concat(t.Stored, t.Retired), func(c duck.Column) bool { return len(t.Key) > 0 && slices.Contains(t.identity(), c) })
	return fmt.Sprintf(`(SELECT * EXCLUDE (_digest) FROM %s WHERE _digest IS NULL
		UNION ALL SELECT p.* EXCLUDE (_digest) REPLACE (%sp._op AS _op) FROM %[1]s p JOIN %[3]s v ON p._digest = v._digest)`,
		t.past(), each(values, "coalesce(p.@, v.@) AS @"), t.shared())
}

// largeColumns lists those in which some update has a large value, or has left one out.
func (t *Table) largeColumns(versions []temporal.Version) (large []duck.Column) {
	key := t.KeyPositions()
	for position, column := range t.Stored {
		if form := column.Rep.Form; form != duck.FormText && form != duck.FormBlob || slices.Contains(key, position) {
			continue
		}
		for i := range versions {
			v := &versions[i]
			if v.Op == temporal.Update && (len(v.Row[position].Text()) >= temporal.LargeValue || v.Missing != "" && v.Missing[position] == temporal.MissingMark) {
				large = append(large, column)
				break
			}
		}
	}
	return large
}

func (s *script) startSharing(t *Table) {
	if !t.Sharing {
		t.Sharing, s.writer.described[t.ID] = true, true
		s.run("ALTER TABLE %s ADD COLUMN _digest VARCHAR; CREATE TABLE %s AS FROM %[1]s LIMIT 0", t.past(), t.shared())
	}
}

// digestOf is NULL for a value that is not large.
func digestOf(alias string, column duck.Column) string {
	length := "strlen"
	if column.Rep.Form == duck.FormBlob {
		length = "octet_length"
	}
	return fmt.Sprintf("CASE WHEN %s(%s.%s) >= %d THEN sha256(%[2]s.%[3]s) END", length, alias, column.Name, temporal.LargeValue)
}

// rowDigest joins the digests of a row's values. An erasure may have emptied shared rows, so it starts a new series.
func (t *Table) rowDigest(large []duck.Column) string {
	return fmt.Sprintf("CASE WHEN coalesce(%sNULL) IS NOT NULL THEN sha256(concat(%s' %d')) END AS _digest",
		each(large, "_of_@"), each(large, "' @ ' || _of_@"), t.Erasures)
}

// shareHeld is the part of supersedeHeld that adds to past.
func (s *script) shareHeld(t *Table, large []duck.Column) {
	s.startSharing(t)
	var digests strings.Builder
	for _, column := range large {
		fmt.Fprintf(&digests, "%s AS _of_%s, ", digestOf("h", column), column.Name)
	}
	s.run("CREATE OR REPLACE TEMP TABLE digests AS SELECT *, %s FROM (SELECT %s_by FROM held h)", t.rowDigest(large), digests.String())
	const held = "(SELECT * EXCLUDE (_row, _by) FROM held JOIN %s USING (_by))"
	s.findFresh(t, "digests")
	s.share(t, large, fmt.Sprintf(held, "fresh"), fmt.Sprintf(held, "digests"))
}

// shareStaged is the part of addStaged that adds to past. No statement may gather the values that it fills in.
func (s *script) shareStaged(t *Table, c contents) {
	s.startSharing(t)
	var digests strings.Builder
	from := "stage s"
	for _, column := range c.large {
		digest := digestOf("s", column)
		if position := slices.Index(t.Stored, column); c.missing != nil && c.missing[position] {
			digest = fmt.Sprintf("CASE WHEN s._missing[%d] = '%c' THEN d._of_%s ELSE %s END", position+1, temporal.MissingMark, column.Name, digest)
			from = "stage s LEFT JOIN digests d ON d._by = s._base"
		}
		fmt.Fprintf(&digests, ", %s AS _of_%s", digest, column.Name)
	}
	s.run("CREATE OR REPLACE TEMP TABLE stage AS SELECT *, %s FROM (SELECT s.*%s FROM %s WHERE s._to IS NOT NULL)", t.rowDigest(c.large), digests.String(), from)
	s.findFresh(t, "stage")
	more := each(c.large, "s._of_@") + "s._digest, "
	s.share(t, c.large, stagedVersions(t, c, "fresh", more), stagedVersions(t, c, "stage", more))
}

// findFresh keeps one row of a table for each digest that is not shared yet.
func (s *script) findFresh(t *Table, from string) {
	s.run(`CREATE OR REPLACE TEMP TABLE fresh AS FROM %s WHERE rowid IN (
		SELECT min(n.rowid) FROM %[1]s n ANTI JOIN %s USING (_digest) WHERE _digest IS NOT NULL GROUP BY _digest)`, from, t.shared())
}

func (s *script) share(t *Table, large []duck.Column, fresh, all string) {
	s.run("INSERT INTO %s BY NAME SELECT %s_digest FROM %s", t.shared(), each(large, "CASE WHEN _of_@ IS NOT NULL THEN @ END AS @"), fresh)
	t.Superseded += s.run("INSERT INTO %s BY NAME SELECT * EXCLUDE (%s) REPLACE (%s) FROM %s",
		t.past(), each(large, "_of_@"), each(large, "CASE WHEN _of_@ IS NULL THEN @ END AS @"), all)
	s.run("DROP TABLE fresh")
}

// pruneShared erases the values that no version has any more.
func (s *script) pruneShared(t *Table) {
	if t.Sharing {
		s.run("DELETE FROM %s v WHERE NOT EXISTS (FROM %s p WHERE p._digest = v._digest)", t.shared(), t.past())
	}
}
